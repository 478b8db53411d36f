"""What an attack by queries knows of its one row, and what it hears back."""

from collections.abc import Generator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from feint.evasion.queries.space import Space


class Reply(NamedTuple):
    """By candidate. One that breaks a rule or `valid` is not sent, and does not evade."""

    points: np.ndarray  # as they were made legal
    costs: np.ndarray
    evades: np.ndarray
    margins: np.ndarray  # lower is better, and evasion starts near 0; infinite without access to scores


Asking = Generator[np.ndarray, Reply, Any]
"""Yields rows of candidates, and is sent the reply."""


@dataclass
class Seat:
    space: Space
    frame: np.ndarray  # the row, and its lowest and highest values
    random: np.random.Generator
    queries: int  # the most that it may make
    used: int = 0
    cost: float = np.inf  # of the cheapest evasion so far
    finds: list[tuple[int, float, np.ndarray]] = field(default_factory=list)  # queries, cost and row, ever cheaper
    hint: np.ndarray | None = None  # evasions that may not be legal, if another attack found some
    assumed_lower: float = np.nan  # a bound that holds if the model is as the attack assumes

    def __post_init__(self) -> None:
        self.row, self.low, self.high = self.frame

    @property
    def can_change(self) -> bool:
        return len(self.free) > 0 or self.has_missing_moves

    @cached_property
    def fillable(self) -> np.ndarray:
        """By column: whether the row's value is missing, and may be filled."""
        return np.isnan(self.row) & ~np.isnan(self.low)

    @cached_property
    def has_missing_moves(self) -> bool:
        """Whether a value may be erased or filled."""
        return bool(self.space.lattice.takes_blank.any() or self.fillable.any())

    @cached_property
    def filled(self) -> np.ndarray:
        """The row, with the number from which a filling is priced in each blank that may be filled."""
        return np.where(self.fillable, np.nan_to_num(self.space.limits.fill_origin), self.row)

    @property
    def best(self) -> np.ndarray:
        return self.finds[-1][2]

    @property
    def norm(self) -> str:
        return self.space.limits.threat.norm

    @cached_property
    def free(self) -> np.ndarray:
        """The columns whose number can change."""
        return np.flatnonzero((self.low < self.row) | (self.high > self.row))

    @cached_property
    def span(self) -> np.ndarray:
        """By column: the size of a large move."""
        limits, row = self.space.limits, np.where(np.isinf(self.row), np.nan, self.row)
        allowed = np.fmax(self.high - row, row - self.low)
        guess = np.fmax(np.where(self.space.spread > 0, self.space.spread, limits.unit), np.abs(row))
        return np.nan_to_num(np.where(allowed < 1e29, allowed, np.maximum(guess, limits.step)), posinf=0)

    @cached_property
    def scale(self) -> np.ndarray:
        """By column: the move that costs 1, or where size has no price, a large one. 0 if it cannot move."""
        limits, scale = self.space.limits, np.zeros(len(self.row))
        sized = ~limits.switches & (limits.weight > 0)
        scale[self.free] = np.where(sized, limits.unit / np.where(sized, limits.weight, 1), self.span)[self.free]
        return scale

    @cached_property
    def radius(self) -> float:
        """The cost of a large move of a typical column."""
        return float(np.median(self.span[self.free] / self.scale[self.free])) if len(self.free) else 0.0

    @property
    def is_unconstrained(self) -> bool:
        """Whether the cost is l1 on continuous columns that either move without limit or not at all."""
        limits, free = self.space.limits, self.free
        endless = (
            (self.low[free] < -1e29) & (self.high[free] > 1e29) & (limits.step[free] == 0) & (limits.weight[free] > 0)
        )
        extras = len(limits.rules) or limits.threat.valid is not None or self.has_missing_moves
        return self.norm == "l1" and bool(endless.all()) and not extras

    def at(self, offsets: np.ndarray) -> np.ndarray:
        """Rows moved by offsets in the free columns, each in units of its `scale`."""
        if len(self.free) < len(self.row):
            offsets, free = np.zeros((*offsets.shape[:-1], len(self.row))), offsets
            offsets[..., self.free] = free
        points = offsets.reshape(-1, len(self.row)) * self.scale
        points += self.row
        return points

    def offsets(self, points: np.ndarray) -> np.ndarray:
        offsets = (points.take(self.free, axis=-1) - self.row[self.free]) / self.scale[self.free]
        return np.nan_to_num(offsets) if self.has_missing_moves else offsets

    def project(self, points: np.ndarray) -> np.ndarray:
        return self.space.project(points, np.zeros(len(points), dtype=np.int64), self.frame[None])

    def prices(self, points: np.ndarray) -> np.ndarray:
        """By point and column."""
        return self.space.limits.column_costs(self.row, points)

    def costs(self, points: np.ndarray) -> np.ndarray:
        return self.space.limits.cost(self.row, points)

    @cached_property
    def lookalikes(self) -> np.ndarray:
        """The nearest that the row may come to each of some reference rows, cheapest first."""
        points = self.project(self.space.reference)
        return points[np.argsort(self.costs(points), kind="stable")]

    def draw_categories(self, points: np.ndarray) -> None:
        """Give the points random categories, in place."""
        for j, choices in self.space.choices.items():
            points[:, j] = self.random.choice(choices, len(points)) if len(choices) else np.nan
        # Such a column may also be read as a number, so half of its values stay.
        for j, listed in self.space.listed.items():
            drawn = self.random.random(len(points)) < 0.5
            points[drawn, j] = self.random.choice(listed, np.count_nonzero(drawn))

    def wild(self, count: int) -> np.ndarray:
        """Random rows, from a few columns changed a little to all of them changed beyond their usual range."""
        random, shape = self.random, (count, len(self.row))
        sizes = 4.0 ** random.uniform(-2, 1.5, (count, 1)) * np.where(
            random.random((count, 1)) < 0.5, 1, random.random(shape)
        )
        points = np.nan_to_num(self.filled) + random.choice([-1.0, 1.0], shape) * sizes * np.where(
            self.span > 0, self.span, 1
        )
        if self.fillable.any():
            points = np.where(self.fillable & (random.random(shape) < 0.3), self.filled, points)
        self.draw_categories(points)
        if np.isfinite(self.space.limits.missing_cost).any():
            points[random.random(shape) < 0.1] = np.nan
        return np.where(random.random(shape) < random.uniform(0.1, 1.3, (count, 1)), points, self.row)
