"""A checked tree model, made ready for the rows that share a goal. Every tree attack starts here."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from feint.core.limits import ROUNDING
from feint.core.workers import run_in_batches
from feint.evasion.job import Job
from feint.evasion.trees.cells import price_row
from feint.evasion.trees.checking import Check, mismatch
from feint.evasion.trees.grid import Grid
from feint.evasion.trees.layout import Trees
from feint.evasion.trees.whole import Whole, whole_problem
from feint.models.tally import Boundary

_INSET = 2e-7
"""Examples go this share of their move past a split, so that they survive being written out as text."""


@dataclass(frozen=True)
class Target:
    job: Job
    grid: Grid
    boundary: Boundary
    rows: np.ndarray
    predictable: bool  # whether a score that the model flags rules out all higher ones

    @cached_property
    def trees(self) -> Trees:
        return self.grid.trees(self.boundary)

    @cached_property
    def whole(self) -> Whole:
        return whole_problem(self.grid, self.boundary)

    @cached_property
    def values(self) -> np.ndarray:
        return self.grid.values(self.job.table.numbers[self.rows])

    @property
    def additive(self) -> bool:
        return self.job.threat.norm != "linf"

    @property
    def power(self) -> int:
        """Cells' costs are raised to this, so that l2 adds up as l1 does."""
        return 2 if self.job.threat.norm == "l2" else 1

    @property
    def budget(self) -> float:
        """The most that cells may cost together."""
        budget = self.job.threat.budget
        return math.inf if budget is None else (budget * (1 + ROUNDING + 1e-13)) ** self.power

    def costs(self, i: int) -> tuple[np.ndarray, np.ndarray]:
        """The i-th row's own cells, and every cell's cost; infinite where the budget forbids it."""
        home, cost = price_row(self.grid.cells, self.values[i], self.power == 2)
        cost[cost > self.budget] = np.inf
        return home, cost

    def prove(self, lower: np.ndarray) -> None:
        self.job.prove(self.rows, lower ** (1 / self.power))

    def submit(self, found: np.ndarray, chosen: np.ndarray) -> list["Target"]:
        """Hand in the chosen cells of the rows that have some.

        The model may still flag a row whose score is within rounding of the boundary. Such rows come back
        as new targets, whose boundary leaves that score out.
        """
        rows, chosen = self.rows[found], chosen[found]
        before = self.job.table.numbers[rows]
        moved = self.grid.move(before, chosen, _INSET)
        if (tight := ~self.job.limits.allows(before, moved)).any():
            moved[tight] = self.grid.move(before[tight], chosen[tight])
        if not (flagged := self.job.submit(rows, moved)).any():
            return []
        scores = self.boundary.score(self.grid.sums(moved[flagged]))
        if (scores <= self.boundary.sure).any():
            raise mismatch(self.job.goal, "it flags a row that its trees let pass")
        return [
            replace(self.under(math.nextafter(score, -math.inf)), rows=rows[flagged][scores == score])
            for score in np.unique(scores).tolist()
        ]

    def submit_each(self, search: Callable[[np.ndarray, np.ndarray], bool]) -> None:
        """Run `search(chosen, cost)` on each row: it moves the row's cells in place and says if they pass."""
        found, chosen = np.zeros(len(self.rows), dtype=bool), np.zeros(self.values.shape, np.int32)

        def run(batch: slice, clock: np.ndarray) -> None:
            for i in range(batch.start, batch.stop):
                chosen[i], cost = self.costs(i)
                found[i] = search(chosen[i], cost)

        run_in_batches(run, len(self.rows), self.job.n_jobs, self.job.progress, largest=8)
        self.submit(found, chosen)

    def under(self, limit: float) -> "Target":
        return replace(self, boundary=replace(self.boundary, limit=limit))


def targets(job: Job) -> Iterator[Target]:
    if Grid not in job.cache:
        grid = Grid.of(job.detector.trees(job.table), job.detector.positions(job.table.source), job.limits)
        job.limits = grid.limits
        job.cache[Grid] = grid, Check(grid, job.goal, job.given)
    grid, check = job.cache[Grid]
    goal, rows, link = job.goal, job.open_rows, grid.ensemble.tally.link
    for leave in np.unique(goal.leave[rows]).tolist():
        if goal.threshold is None:
            boundary = link.beats(1 - leave, [leave])
        else:
            boundary = link.below(goal.positive, goal.threshold)
            boundary = boundary if leave == goal.positive else boundary.reversed()
        boundary = replace(
            boundary, limit=boundary.limit + 2 * check.error, sure=boundary.sure - 2 * check.error
        )
        check.confirm([boundary], check.given != leave)
        yield Target(
            job, grid, boundary, rows[goal.leave[rows] == leave], boundary.decides_alone and not check.error
        )
