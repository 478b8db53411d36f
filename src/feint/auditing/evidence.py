"""What the evasions found have in common, and the examples that the report shows."""

from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import ModelError
from feint.core.record import Change, Column, Examples, Picture, Showcase, Use
from feint.core.table import differs
from feint.evasion.job import Job

SHOWCASES = 6


def spread_evenly(pool: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """A few of the pool to show, from the cheap to the dear."""
    places = np.unique(((np.arange(SHOWCASES) + 0.5) / SHOWCASES * len(pool)).astype(int))
    return pool[np.argsort(costs, kind="stable")[places[: len(pool)]]]


def _nans(column: pd.Series) -> list[int] | None:
    """JSON has one missing value, but an encoder tells NaN from None."""
    if column.dtype != np.dtype(object):
        return None
    return [i for i in np.flatnonzero(column.isna()).tolist() if isinstance(column.iloc[i], float | np.floating)]


class Evidence:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.found = np.flatnonzero(np.isfinite(job.upper))
        self.before, self.after = job.table.numbers[self.found], job.best[self.found]
        self.changed = differs(self.before, self.after)
        # A move that float32 can barely store is no real change, unless the threat's own step makes it one.
        with np.errstate(invalid="ignore"):
            barely = np.abs(self.after - self.before) <= 1e-6 * np.abs(self.before) + 1e-7 * job.limits.unit
        barely &= (job.limits.step == 0) & ~np.isin(np.arange(barely.shape[1]), [*job.table.levels, *job.limits.values])
        self.by_a_hair = self.changed.any(axis=1) & (barely | ~self.changed).all(axis=1)

    def uses(self) -> list[Use]:
        """None for an image, whose single pixels say little."""
        table = self.job.table
        counts = self.changed.sum(axis=0) * (not table.row_shape)
        return [
            Use(
                column=str(table.names[j]),
                rows=counts[j],
                raised=0 if j in table.levels else (self.after[:, j] > self.before[:, j]).sum(),
                lowered=0 if j in table.levels else (self.after[:, j] < self.before[:, j]).sum(),
                by_a_hair=(self.changed[self.by_a_hair, j]).sum(),
            )
            for j in np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
        ]

    def examples(self, positions: np.ndarray) -> Examples:
        """`positions` says where the job's rows are in the input."""
        rows = self.job.table.rebuild(self.found, self.after)
        rows = rows.toarray() if self.job.table.is_sparse else rows
        frame = rows if self.job.table.is_frame else pd.DataFrame(rows, dtype=rows.dtype)
        columns = [
            Column(
                name=name if isinstance(name, int) else str(name),
                dtype=str(column.dtype),
                categories=column.cat.categories.tolist() if column.dtype == "category" else None,
                values=column.to_numpy(dtype=object, na_value=None, copy=True).tolist()
                if column.hasnans
                else column.tolist(),
                nans=_nans(column),
            )
            for name, column in frame.items()
        ]
        return Examples(row=positions[self.found].tolist(), columns=columns, showcases=self._showcases(positions))

    def _showcases(self, positions: np.ndarray) -> list[Showcase]:
        """Evasions spread evenly from the cheap to the dear, leaving out those by a hair if there are others."""
        job, evaded = self.job, self.changed.any(axis=1)
        pool = np.flatnonzero(evaded & ~self.by_a_hair if (evaded & ~self.by_a_hair).any() else evaded)
        picks = spread_evenly(pool, job.upper[self.found[pool]])
        rows, before, after = self.found[picks], self.before[picks], self.after[picks]
        scores = [self._suspicion(rows, numbers) for numbers in (before, after)]
        costs, shape = job.limits.column_costs(before, after), job.table.row_shape
        return [
            Showcase(
                row=positions[row],
                cost=job.upper[row],
                exact=bool(job.is_exact(row)),
                score_before=scores[0][i],
                score_after=scores[1][i],
                changes=[
                    Change(
                        column=str(job.table.names[j]),
                        before=self._value(j, before[i, j]),
                        after=self._value(j, after[i, j]),
                        cost=costs[i, j],
                    )
                    for j in np.argsort(-costs[i], kind="stable").tolist()
                    if self.changed[picks[i], j] and not shape
                ],
                picture=Picture(shape=list(shape), before=before[i].tolist(), after=after[i].tolist())
                if shape
                else None,
            )
            for i, row in enumerate(rows.tolist())
        ]

    def _suspicion(self, rows: np.ndarray, numbers: np.ndarray) -> list[Any]:
        if not self.job.detector.gives_scores:
            return [None] * len(rows)
        try:
            return self.job.goal.suspicion(self.job.detector.scores(self.job.table.rebuild(rows, numbers))).tolist()
        except ModelError:  # a model that has just failed should not take a finished audit with it
            return [None] * len(rows)

    def _value(self, column: int, number: float) -> Any:
        if np.isnan(number):
            return None
        value = self.job.table.values(column, np.array([number])).tolist()[0]
        return bool(value) if self.job.table.dtypes[column].kind == "b" else value
