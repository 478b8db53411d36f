"""Checks an imported model against its source, on the user's rows and on rows that sit on the splits."""

import numpy as np

from feint.core.errors import UnsupportedError
from feint.evasion.goal import Goal
from feint.evasion.trees.cells import score_rows
from feint.evasion.trees.grid import Grid
from feint.evasion.trees.whole import rounding
from feint.models.tally import Boundary

_BOUNDARY_ROWS = 96


class Check:
    """The source model's answers for those rows."""

    def __init__(self, grid: Grid, goal: Goal) -> None:
        self.grid, self.goal = grid, goal
        table = grid.limits.table
        rows = np.resize(np.arange(len(table)), _BOUNDARY_ROWS)
        self.probe_numbers = _onto_splits(grid, table.numbers[rows])
        self.probes = table.rebuild(rows, self.probe_numbers)
        self.values = grid.values(np.vstack([table.numbers, self.probe_numbers]))

    def error(self) -> float:
        """How far our sums may be from the library's: 0 if they agree to the bit, else a bound on rounding."""
        raw = self.grid.ensemble.tally.raw()
        ours = score_rows(self.grid.cells, self.grid.trees(raw), self.values)
        ask = self.goal.detector.raw
        gaps = np.abs(ours - np.concatenate([ask(self.grid.limits.table.source), ask(self.probes)]))
        allowed = 4 * rounding(self.grid, raw) / raw.divisor
        if not (gaps <= allowed).all():
            raise mismatch(self.goal, f"its scores differ by up to {gaps.max():.3g} on {(gaps > allowed).sum()} rows")
        return allowed if gaps.any() else 0.0

    def confirm(self, boundary: Boundary, leave: int, given: np.ndarray) -> None:
        """The boundary must agree with the classes given to the user's rows, and to the probes."""
        ours = score_rows(self.grid.cells, self.grid.trees(boundary), self.values)
        flagged = np.concatenate([given, self.goal.classes_given(self.probes)]) == leave
        if wrong := int(np.where(flagged, ours <= boundary.sure, ours > boundary.limit).sum()):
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
