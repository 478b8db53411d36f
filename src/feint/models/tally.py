"""How a model's sums become a class, and which sums change that class."""

import math
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from feint.core.errors import UnsupportedError

NOTHING = -1
"""Stands for a sum that is always zero."""


@dataclass(frozen=True)
class Boundary:
    """A row's score is the largest of `sums[plus] - sums[minus] - offset`, over the conditions listed.

    A row that scores above `limit` does not evade, and one at or below `sure` does. In between, only the
    model can tell.
    """

    plus: tuple[int, ...]
    minus: tuple[int, ...]
    limit: float
    sure: float
    offset: tuple[float, ...] = (0.0,)

    @property
    def decides_alone(self) -> bool:
        """Whether the model's verdict depends on nothing but the score, and never improves as that rises."""
        return len(self.plus) == 1 and NOTHING in (*self.plus, *self.minus)

    def score(self, sums: np.ndarray) -> np.ndarray:
        padded = np.column_stack([sums, np.zeros(len(sums))])
        return (padded[:, self.plus] - padded[:, self.minus] - self.offset).max(axis=1)

    def reversed(self) -> "Boundary":
        """For one condition, the boundary that is met exactly where this one is not."""
        return Boundary(self.minus, self.plus, _under(-self.sure), _under(-self.limit), (-self.offset[0],))


class Link(Protocol):
    """Classes are positions in the model's list of them."""

    def beats(self, winner: int, losers: list[int]) -> Boundary:
        """Where `predict` prefers one class to each of some others."""

    def below(self, flagged: int, threshold: float) -> Boundary:
        """Where a class's probability is under a threshold."""


@dataclass(frozen=True)
class Logistic:
    """One sum. The second class's probability is the logistic of `scale` times it, or else the sum itself."""

    scale: float | None = 1.0
    dtype: type[np.floating] = np.float64

    def beats(self, winner: int, losers: list[int]) -> Boundary:
        return self.below(1 - winner, 0.5)

    def below(self, flagged: int, threshold: float) -> Boundary:
        # The link is rounded differently from platform to platform, and 1 - p loses digits.
        precision = np.finfo(self.dtype)
        size = threshold if flagged and self.scale else max(abs(threshold), 1)
        blur = 4 * float(precision.eps) * size + float(precision.tiny) * (threshold > 0)
        limit, sure = (self._score_at(threshold + shift, flagged) for shift in (blur, -blur))
        return Boundary((0,), (NOTHING,), limit, sure) if flagged else Boundary((NOTHING,), (0,), limit, sure)

    def _score_at(self, probability: float, flagged: int) -> float:
        if self.scale is None:
            return probability if flagged else probability - 1
        if not 0 < probability < 1:
            return math.copysign(math.inf, probability - 0.5)
        return (math.log(probability) - math.log1p(-probability)) / self.scale


@dataclass(frozen=True)
class Largest:
    """A sum for each class. The largest wins, and of equals the first.

    Attributes:
        blur: How close two sums can be before rounding, as in a softmax, makes them tie.
        probabilities: Whether the sums are themselves the probabilities.
    """

    blur: float = 0.0
    probabilities: bool = False

    def beats(self, winner: int, losers: list[int]) -> Boundary:
        ties = tuple(0.0 if winner < loser else _under(0.0) for loser in losers)
        return Boundary(tuple(losers), (winner,) * len(losers), self.blur, -self.blur, ties)

    def below(self, flagged: int, threshold: float) -> Boundary:
        if not self.probabilities:
            raise UnsupportedError(
                "A threshold on one of several softmax probabilities is not a condition on sums of leaves. "
                "Leave the threshold out for a proof."
            )
        return Boundary((flagged,), (NOTHING,), _under(threshold), _under(threshold))


@dataclass(frozen=True)
class Tally:
    """Each sum is `(start + the leaves reached) / divisor`, added in tree order and in `dtype`'s precision."""

    values: np.ndarray  # by node: what it adds to one sum, or to each of several in a row
    link: Link
    start: np.ndarray = field(default_factory=lambda: np.zeros(1))  # by sum
    output: np.ndarray | None = None  # by tree: the first sum that it adds to; 0 if not given
    divisor: float = 1.0
    dtype: type[np.floating] = np.float64
    votes: bool = False  # whether leaves are shares of a vote, whose sums often tie


def _under(number: float) -> float:
    return math.nextafter(number, -math.inf)
