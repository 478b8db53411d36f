"""Checks an imported model against its source, on the user's rows and on rows at the edges of its cells."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.evasion.exact.partition import Partition
from feint.evasion.goal import Goal
from feint.models.links import Boundary
from feint.models.network import Network

_OWN_ROWS, _EDGE_ROWS = 128, 96


class Imported(Protocol):
    @property
    def partition(self) -> Partition: ...

    def sums(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's sums for some rows, and by row how far from them rounding could take the library's."""


class Check:
    """Scores are compared on the edge rows and some of the user's, and decisions on all. The user's come first."""

    def __init__(self, imported: Imported, partition: Partition, table: Table, goal: Goal, given: np.ndarray) -> None:
        sample = np.unique(np.linspace(0, len(table) - 1, _OWN_ROWS).astype(np.int64))
        rows = np.append(sample, np.resize(sample, _EDGE_ROWS))
        moved = _onto_edges(partition, table.numbers[rows[len(sample) :]])
        numbers = np.vstack([table.numbers[sample], _shaken(partition, moved)])
        final, inputs = goal.detector.last_stage(table.rebuild(rows, numbers))
        theirs, (ours, rounding) = final.raw(inputs), imported.sums(numbers)
        self.goal, self.given = (goal, np.concatenate([given, replace(goal, detector=final).classes_given(inputs)]))
        self.sums, self.rounding = map(np.concatenate, zip(imported.sums(table.numbers), (ours, rounding), strict=True))
        gaps = np.abs(ours - theirs).max(axis=1) if theirs.shape == ours.shape else np.inf
        if wrong := np.count_nonzero(~(gaps <= rounding)):
            raise mismatch(goal, f"its scores differ by up to {np.max(gaps):.3g}, on {wrong} rows")
        self.bit_exact = not np.any(gaps)

    def confirm(self, boundaries: list[Boundary], evades: np.ndarray) -> None:
        """The rows that evade must be those that meet one of the boundaries."""
        error = 0 if self.bit_exact else 2 * self.rounding
        scores = [(boundary.score(self.sums), boundary) for boundary in boundaries]
        may = np.any([score - error <= boundary.limit for score, boundary in scores], axis=0)
        must = np.any([score + error <= boundary.sure for score, boundary in scores], axis=0)
        if wrong := int(np.where(evades, ~may, must).sum()):
            raise mismatch(self.goal, f"it decides {wrong} rows otherwise than its scores say")


def mismatch(goal: Goal, evidence: str) -> UnsupportedError:
    return UnsupportedError(
        f"This {goal.detector.name} does not act as Feint read it: {evidence}. If it overrides predict, pass the "
        "plain model and a threshold for a proof; otherwise please report this."
    )


def _shaken(partition: Partition, numbers: np.ndarray) -> np.ndarray:
    """A network has no edges in most columns, so their floats move at random, by little and by much."""
    if not isinstance(partition.form, Network):
        return numbers
    limits, random = partition.limits, np.random.default_rng(0)
    free = np.setdiff1d(np.flatnonzero([dtype.kind == "f" for dtype in limits.table.dtypes]), partition.columns)
    own = numbers[:, free]
    sizes = np.geomspace(0.01, 2, len(own))[:, None] * (
        np.abs(own) + np.abs(np.nan_to_num(own)).sum() / max(own.size, 1) + 1e-3
    )
    numbers[:, free] = own + sizes * random.uniform(-1, 1, own.shape)
    return limits.stored(np.broadcast_to(np.arange(numbers.shape[1]), numbers.shape), numbers)


def _whole_range(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind in "iu":
        return float(np.iinfo(dtype).min), float(np.iinfo(dtype).max)
    return (0, 1) if dtype.kind == "b" else (-np.inf, np.inf)


def _onto_edges(partition: Partition, numbers: np.ndarray) -> np.ndarray:
    """Move a third of the values to an end of a random cell, as near as their column's dtype allows."""
    random, limits = np.random.default_rng(0), partition.limits
    rows, features = np.nonzero(random.random((len(numbers), len(partition.columns))) < 1 / 3)
    cells = random.integers(partition.start[features], partition.start[features + 1])
    columns, inwards = partition.columns[features], np.where(random.random(len(cells)) < 0.5, -1, 1)
    ends = np.where(inwards < 0, partition.high[cells], partition.low[cells])
    # Logarithms and powers can differ in their last bit from one call to another.
    curved = np.array([partition.is_curved(feature) for feature in range(len(partition.columns))], dtype=bool)
    ends = ends + np.where(curved[features] & np.isfinite(ends), inwards * 1e-9 * (np.abs(ends) + 1e-3), 0)
    ends = limits.stored_beside(columns, ends, inwards)
    kinds = np.array([dtype.kind for dtype in limits.table.dtypes], dtype="U1")[columns]
    ends = np.where(kinds == "f", ends, np.where(inwards < 0, np.floor(ends), np.ceil(ends)))
    # A value that its column cannot hold would widen the column, and with it the precision of some transforms.
    storable = np.array([_whole_range(dtype) for dtype in limits.table.dtypes]).reshape(-1, 2)[columns]
    ends = np.clip(ends, *storable.T)
    inside = ~(ends < partition.low[cells]) & ~(ends > partition.high[cells])
    # Where a curve is about to overflow, the library's own sums may do so.
    overflows = curved[features] & np.append(partition.odd & ~np.isnan(partition.low), False)[
        np.array([cells, cells - inwards])
    ].any(axis=0)
    usable = inside & ~overflows & ~partition.refused[cells] & ~(np.abs(ends) > np.where(kinds == "f", 1e29, 2.0**53))
    numbers = numbers.copy()
    numbers[rows[usable], columns[usable]] = ends[usable]
    return numbers
