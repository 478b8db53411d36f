"""Checks an imported model against its source, on the user's rows and on rows that sit on the splits."""

import numpy as np

from feint.core.errors import UnsupportedError
from feint.evasion.goal import Goal
from feint.evasion.trees.grid import Grid
from feint.evasion.trees.whole import rounding
from feint.models.tally import Boundary

_BOUNDARY_ROWS = 96


class Check:
    """The source model's answers for those rows, beside our own sums."""

    def __init__(self, grid: Grid, goal: Goal, given: np.ndarray) -> None:
        table = grid.limits.table
        rows = np.resize(np.arange(len(table)), _BOUNDARY_ROWS)
        probes = _onto_splits(grid, table.numbers[rows])
        numbers = np.vstack([table.numbers, probes])
        self.goal, self.sums = goal, grid.sums(numbers)
        self.given = np.concatenate([given, goal.classes_given(table.rebuild(rows, probes))])
        theirs = goal.detector.raw(table.rebuild(np.append(np.arange(len(table)), rows), numbers))
        gaps = np.abs(self.sums - theirs.reshape(self.sums.shape)).max(axis=1)
        allowed = 4 * rounding(grid) / grid.ensemble.tally.divisor
        if not (gaps <= allowed).all():
            raise mismatch(
                goal, f"its scores differ by up to {gaps.max():.3g} on {(~(gaps <= allowed)).sum()} rows"
            )
        self.error = allowed if gaps.any() else 0.0
        """How far our sums may be from the library's: 0 if they agree to the bit."""

    def confirm(self, boundaries: list[Boundary], evades: np.ndarray) -> None:
        """The rows that evade must be those that meet one of the boundaries."""
        scores = [boundary.score(self.sums) for boundary in boundaries]
        may = np.any([score <= b.limit for score, b in zip(scores, boundaries, strict=True)], axis=0)
        must = np.any([score <= b.sure for score, b in zip(scores, boundaries, strict=True)], axis=0)
        if wrong := int(np.where(evades, ~may, must).sum()):
            raise mismatch(self.goal, f"it decides {wrong} rows otherwise than its trees do")


def mismatch(goal: Goal, evidence: str) -> UnsupportedError:
    return UnsupportedError(
        f"This {goal.detector.name} does not act as Feint read it: {evidence}. Nothing can be proved about it. "
        "If it overrides predict, pass the plain model and a threshold; otherwise please report this."
    )


def _onto_splits(grid: Grid, numbers: np.ndarray) -> np.ndarray:
    """Move a third of the values to an end of a random cell, as near as their column's dtype allows."""
    random = np.random.default_rng(0)
    rows, features = np.nonzero(random.random((len(numbers), len(grid.columns))) < 1 / 3)
    cells = random.integers(grid.cells.start[features], grid.cells.start[features + 1])
    columns, upper_end = grid.columns[features], random.random(len(cells)) < 0.5
    ends = np.where(upper_end, grid.high[cells], grid.low[cells])
    ends = grid.limits.stored_beside(columns, ends, np.where(upper_end, -1, 1))
    kinds = np.array([dtype.kind for dtype in grid.limits.table.dtypes], dtype="U1")[columns]
    ends = np.where(kinds == "f", ends, np.where(upper_end, np.floor(ends), np.ceil(ends)))
    ends = np.where(kinds == "b", np.clip(ends, 0, 1), ends)
    usable = ~grid.refused[cells] & ~(np.abs(ends) > np.where(kinds == "f", 1e38, 2.0**53))
    numbers = numbers.copy()
    numbers[rows[usable], columns[usable]] = ends[usable]
    return numbers
