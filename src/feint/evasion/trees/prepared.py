"""A target whose model is a tree ensemble, laid out for the kernels."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from feint.core.workers import run_in_batches
from feint.evasion.exact.cells import price_row
from feint.evasion.exact.checking import mismatch
from feint.evasion.exact.target import Target
from feint.evasion.trees.grid import Grid
from feint.evasion.trees.whole import Whole, whole_problem
from feint.models.links import Boundary

Outcome = tuple[np.ndarray, ...]
"""By row: the lower bounds, and then the arguments of `Prepared.submit`."""

_RETRIES = 8
_INSET = 2e-7
"""Examples go this share of their move past a split, so that they survive being written out as text."""


class Prepared:
    def __init__(self, target: Target[Grid], boundary: Boundary | None = None) -> None:
        check = target.check
        self.target, self.grid = target, target.model
        self.boundary = boundary or target.boundary.blurred(0.0 if check.bit_exact else 2 * float(check.rounding[0]))
        self.trees = self.grid.trees(self.boundary)
        self.predictable = check.bit_exact and self.boundary.decides_alone
        """Whether a score that the model flags rules out all higher ones."""

    @cached_property
    def whole(self) -> Whole:
        cache, key = self.target.job.cache.setdefault("problems", {}), self.boundary
        if key not in cache:
            cache[key] = whole_problem(self.grid, self.boundary)
        return cache[key]

    def submit(
        self, found: np.ndarray, chosen: np.ndarray, values: np.ndarray | None = None
    ) -> list[tuple[np.ndarray, float]]:
        """Hand in the chosen cells of the rows that have some, at their cheapest values unless others are given.

        The model may still flag a row whose score is too near the boundary to tell. Returns each such score,
        and which rows had it.
        """
        target, partition, job = self.target, self.grid.partition, self.target.job
        old, before = target.values[found], job.numbers(target.rows[found])
        nearest = partition.nearest(old, chosen[found]) if values is None else values[found]
        inset = partition.inset(old, nearest, chosen[found], _INSET)
        moved = target.values.copy()
        moved[found] = np.where(
            job.limits.allows(before, partition.with_values(before, inset))[:, None], inset, nearest
        )
        if not (flagged := target.submit(found, moved)).any():
            return []
        scores = np.full(len(found), np.nan)
        numbers = partition.with_values(job.numbers(target.rows[flagged]), moved[flagged])
        scores[flagged] = self.boundary.score(self.grid.sums(numbers)[0])
        if (scores <= self.boundary.sure).any():
            raise mismatch(job.goal, "it flags a row that its trees let pass")
        return [(scores == score, score) for score in np.unique(scores[flagged]).tolist()]

    def until_passed(self, search: Callable[["Prepared"], Outcome], retries: int = 0) -> np.ndarray:
        """Search and submit, again for rows that the model still flags. Returns the lower bounds."""
        lower, *found = search(self)
        for which, score in self.submit(*found):
            sure, last = self.boundary.sure, retries + 1 == _RETRIES
            limit = sure if last else math.nextafter(score, -math.inf) if self.predictable else (score + sure) / 2
            again = Prepared(self.target.only(which), replace(self.boundary, limit=limit))
            higher = again.until_passed(search, retries + 1)
            if self.predictable and not last:
                lower[which] = np.maximum(lower[which], higher)
        return lower

    def submit_each(self, search: Callable[[np.ndarray, np.ndarray], bool]) -> None:
        """Run `search(chosen, cost)` on each row: it moves the row's cells in place, and says if they pass."""
        target = self.target
        found, chosen = np.zeros(len(target.rows), dtype=bool), np.zeros(target.values.shape, np.int32)

        def run(batch: slice, clock: np.ndarray) -> None:
            for i in range(batch.start, batch.stop):
                chosen[i], cost = price_row(target.cells, target.values[i], target.power == 2)
                found[i] = search(chosen[i], np.where(cost <= target.budget, cost, np.inf))

        run_in_batches(run, len(found), target.job.n_jobs, target.progress, largest=8)
        self.submit(found, chosen)
