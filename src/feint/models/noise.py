"""A model's decisions under Gaussian noise, and the model that they vote for."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from feint.core.errors import ThreatError, UnsupportedError
from feint.core.limits import Limits
from feint.core.table import Table
from feint.core.threat import Threat
from feint.models.detector import Detector
from feint.models.encoding import Differentiable, gradients_of
from feint.models.links import Link
from feint.models.network import Pullback
from feint.models.signals import Signal

_CALL_VALUES = 2**19


def noisy_columns(limits: Limits) -> np.ndarray:
    return (limits.rises | limits.falls) & ~limits.switches


def spreads(threat: Threat, table: Table, sigma: float) -> tuple[Limits, np.ndarray]:
    """By column: the noise's standard deviation, which costs `sigma`. It is 0 where the value cannot slide."""
    limits = Limits.of(threat, table)
    noisy = noisy_columns(limits)
    if not noisy.any():
        raise ThreatError("No column of numbers can move under this threat, so noise has nothing to hide.")
    if len(free := np.flatnonzero(noisy & (limits.weight == 0))):
        raise ThreatError(f"Column {table.names[free[0]]!r} moves at no cost, which no noise can hide. Give it a cost.")
    return limits, np.where(noisy, sigma * limits.unit / np.where(noisy, limits.weight, 1), 0)


def gaussian(random: np.random.Generator, count: int) -> np.ndarray:
    """Box and Muller's transform, in float32 and from 32 bits each. It takes a third of the time of NumPy's own."""
    radius, angle = random.bit_generator.random_raw((count + 1) // 2).view(np.uint32).astype(np.float32).reshape(2, -1)
    radius += 0.5
    radius *= 2.0**-32
    np.log(radius, out=radius)
    radius *= -2
    np.sqrt(radius, out=radius)
    angle *= 2 * np.pi * 2.0**-32
    pairs = np.empty((2, len(angle)), np.float32)
    np.cos(angle, out=pairs[0])
    np.sin(angle, out=pairs[1])
    pairs *= radius
    return pairs.ravel()[:count]


def count_votes(voter: Any, table: Table, spread: np.ndarray, samples: int, random: np.random.Generator) -> np.ndarray:
    """By row and class. All rows share the noise, which is most of the work, and no row's count depends on others.

    `voter` has the `detector`, and gives `classes_given` rows as positions among its classes.
    """
    classes, width = len(voter.detector.classes), len(spread)
    plain = isinstance(table.source, np.ndarray) and table.source.dtype.kind != "O"
    dtype: Any = np.float32 if plain and table.source.dtype == np.float32 else np.float64
    votes, numbers = np.zeros((len(table), classes), np.int64), table.numbers.astype(dtype)
    room = max(_CALL_VALUES // width, 1)
    with voter.detector.borrowed():
        for done in range(0, samples if len(table) else 0, room):
            noise = gaussian(random, min(room, samples - done) * width).reshape(-1, width).astype(dtype, copy=False)
            noise *= spread.astype(dtype)
            for rows in np.array_split(np.arange(len(table)), -(-len(table) // (room // len(noise)))):
                points, owners = (numbers[rows, None] + noise).reshape(-1, width), np.repeat(rows, len(noise))
                given = voter.classes_given(points if plain else table.rebuild(owners, points))
                votes[rows] += (given.reshape(len(rows), -1, 1) == np.arange(classes)).sum(axis=1)
    return votes


class Votes(Detector):
    """A smoothed model, as an attacker meets it: its scores are shares of the vote, and it does not abstain."""

    def __init__(self, model: Any) -> None:
        from feint.models.recognise import as_detector  # which imports this file

        self.inner = as_detector(model.model)
        super().__init__(model, self.inner.classes, self.inner.width, self.inner.names)
        self.gives_probabilities = self.gives_scores = True
        self.random, self.wavers = np.random.default_rng(0), True

    @property
    def name(self) -> str:
        return f"smoothed {self.inner.name}"

    @property
    def decides_by_scores(self) -> bool:
        return True

    @property
    def default_positive(self) -> Any:
        return self.inner.default_positive

    def introduce(self, X: Any, positive: Any, benign: Any, labels: Any, thresholded: bool | None) -> None:
        self.inner.export, self.inner.row_shape = self.export, self.row_shape
        self.voter = self.model.voter(self.inner, X)
        self.classes = self.inner.classes

    def reseed(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def borrowed(self) -> Any:
        return self.inner.borrowed()

    def inputs(self, X: Any) -> Any:
        return X

    def gradients(self, table: Table) -> Differentiable:
        inner = self.inner.gradients(table) or gradients_of(self.inner.read(table), table)
        if self.model.threshold is not None:
            raise UnsupportedError("Feint has no gradients for a smoothed model with a threshold of its own.")
        return _Noisy(inner, spreads(self.model.threat, table, self.model.sigma)[1], self.random)

    def _scores(self, inputs: Any) -> np.ndarray:
        table, samples = Table.of(inputs), self.model.samples
        spread = spreads(self.model.threat, table, self.model.sigma)[1]
        return count_votes(self.voter, table, spread, samples, self.random) / samples

    def _decisions(self, inputs: Any) -> np.ndarray:
        return self._scores(inputs).argmax(axis=1)

    def _read(self, table: Table, inputs: list[Signal]) -> Any:
        raise UnsupportedError("A smoothed model's guarantee is probabilistic. Its `certify` gives that.")


@dataclass(frozen=True)
class _Noisy:
    """The mean of the sums under noise stands in for the vote."""

    model: Differentiable
    spread: np.ndarray
    random: np.random.Generator

    @property
    def link(self) -> Link:
        return self.model.link

    @property
    def dtype(self) -> type[np.floating]:
        return self.model.dtype

    def sums_at(self, inputs: np.ndarray) -> tuple[np.ndarray, Pullback]:
        # Draws in opposite pairs cancel the noise's first-order effect.
        noise = (self.random.standard_normal(len(self.spread)) * self.spread).astype(self.dtype)
        (one, pull_one), (other, pull_other) = self.model.sums_at(inputs + noise), self.model.sums_at(inputs - noise)
        return (one + other) / 2, lambda weights: (pull_one(weights) + pull_other(weights)) / 2
