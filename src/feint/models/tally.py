"""How an ensemble adds up its leaves, and where that sum stops flagging a row."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Boundary:
    """A row's score is `(start + sum of for_flag) / divisor - (sum of against_flag) / divisor`.

    The sums run in tree order and in the precision of `dtype`, as the library's do. A row that scores
    above `limit` is flagged, and one at or below `sure` is not. In between, only the model can tell.
    """

    for_flag: np.ndarray  # by node
    against_flag: np.ndarray
    start: float
    divisor: float
    dtype: type[np.floating]
    limit: float
    sure: float
    votes: bool = False  # whether leaves are shares of a vote, whose sums often tie

    def reversed(self) -> "Boundary":
        """The boundary of the opposite goal, which is met exactly where this one is not."""
        limit, sure = (math.nextafter(-score, -math.inf) for score in (self.sure, self.limit))
        flipped = (-self.for_flag, -self.against_flag, -self.start)
        return Boundary(*flipped, self.divisor, self.dtype, limit, sure, self.votes)


@dataclass(frozen=True)
class Margin:
    """Boosting: the second class's probability is the logistic of `scale` times the sum, or the sum itself."""

    values: np.ndarray  # by node
    base: float = 0.0
    scale: float | None = 1.0
    dtype: type[np.floating] = np.float64

    def raw(self) -> Boundary:
        """The boundary whose scores are the model's raw output."""
        return self.boundary(1, None)

    def boundary(self, flagged: int, threshold: float | None) -> Boundary:
        sign = 1 if flagged else -1
        level = 0.5 if threshold is None else threshold
        # The link function is rounded differently from platform to platform, and 1 - p loses digits.
        size = abs(level) if flagged and self.scale else max(abs(level), 1)
        blur = 4 * float(np.finfo(self.dtype).eps) * size + float(np.finfo(self.dtype).tiny) * (level > 0)
        limit, sure = (self._score_at(level + shift, flagged) for shift in (blur, -blur))
        values = sign * self.values
        return Boundary(values, np.zeros_like(values), sign * self.base, 1.0, self.dtype, limit, sure)

    def _score_at(self, probability: float, flagged: int) -> float:
        if self.scale is None:
            return probability if flagged else probability - 1
        if not 0 < probability < 1:
            return math.copysign(math.inf, probability - 0.5)
        score = (math.log(probability) - math.log1p(-probability)) / self.scale
        return score * (1 + math.copysign(4 * float(np.finfo(self.dtype).eps), score))


@dataclass(frozen=True)
class Votes:
    """Forests: each class's probability is the mean of its leaf shares, and a tie goes to the first class."""

    shares: np.ndarray  # by node and class
    trees: int

    def raw(self) -> Boundary:
        """The boundary whose scores are the model's raw output."""
        return self.boundary(1, 0.5)

    def boundary(self, flagged: int, threshold: float | None) -> Boundary:
        for_flag = np.ascontiguousarray(self.shares[:, flagged])
        if threshold is None:
            against = np.ascontiguousarray(self.shares[:, 1 - flagged])
            limit = 0.0 if flagged else math.nextafter(0.0, -math.inf)
        else:
            against, limit = np.zeros_like(for_flag), math.nextafter(threshold, -math.inf)
        return Boundary(for_flag, against, 0.0, float(self.trees), np.float64, limit, limit, votes=True)
