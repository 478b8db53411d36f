"""The values that a model accepts in each column, found by asking it. They guide attacks, and never a proof."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from feint.core.limits import Limits
from feint.core.table import differs
from feint.evasion.job import Job
from feint.evasion.queries.space import Space

_MOST_COLUMNS = 128  # asked about one by one
_FAR, _BISECTIONS, _NEIGHBOURS = 1e30, 24, 4


@dataclass(frozen=True)
class Domain:
    """By column."""

    lowest: np.ndarray
    highest: np.ndarray
    takes_missing: np.ndarray
    only: dict[int, np.ndarray]  # where it accepts just these values, in ascending order

    @classmethod
    def of(cls, job: Job, space: Space) -> Self:
        limits, prober = space.limits, _Prober(job, space)
        movable = np.flatnonzero(limits.rises | limits.falls)
        only = {
            j: choices[prober.accepts(np.full(len(choices), j), choices)]
            for j, choices in space.choices.items()
            if j in movable
        }
        numeric = movable[space.ordered[movable]]
        asked, others = numeric[:_MOST_COLUMNS], numeric[_MOST_COLUMNS:]
        only |= prober.finite_sets(asked)
        ranged = np.setdiff1d(asked, list(only)).astype(np.int64)
        lowest, highest = np.repeat([[-np.inf], [np.inf]], len(limits.weight), axis=1)
        for ends, side in ((lowest, -1), (highest, 1)):
            ends[ranged] = prober.ends(ranged, side)
            if len(set(ends[ranged])) == 1:  # a wide table's columns are mostly of one kind
                ends[others] = ends[ranged[0]]
        erasable, takes_missing = np.flatnonzero(np.isfinite(limits.missing_cost)), np.ones(len(lowest), dtype=bool)
        answers = prober.accepts(erasable[:_MOST_COLUMNS], np.full(len(erasable[:_MOST_COLUMNS]), np.nan))
        takes_missing[erasable] = np.append(answers, np.full(len(erasable) - len(answers), answers.any()))
        return cls(lowest, highest, takes_missing, only)

    def nearest(self, before: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Each changed value moved to the nearest that is accepted, or else put back."""
        moved = np.clip(points, self.lowest, self.highest)
        for j, values in self.only.items():
            nearest = np.append(values, np.nan)[np.searchsorted((values[1:] + values[:-1]) / 2, points[:, j])]
            moved[:, j] = np.where(np.isnan(nearest), before[:, j], nearest)
        moved = np.where(np.isnan(points), np.where(self.takes_missing, np.nan, before), moved)
        return np.where(differs(before, points), moved, before)

    def narrow(self, limits: Limits) -> Limits:
        """The limits of moves along a gradient."""
        lowest, highest = np.maximum(limits.lowest, self.lowest), np.minimum(limits.highest, self.highest)
        return replace(limits, lowest=lowest, highest=highest).frozen(list(self.only))


class _Prober:
    """Changes one column at a time of a row that the model accepts."""

    def __init__(self, job: Job, space: Space) -> None:
        self.job, self.space, self.limits = job, space, space.limits
        self.row = job.table.numbers[0]

    def accepts(self, columns: np.ndarray, values: np.ndarray, bases: np.ndarray | None = None) -> np.ndarray:
        points = np.tile(self.row, (len(columns), 1)) if bases is None else bases.copy()
        points[np.arange(len(columns)), columns] = values
        given = np.zeros(len(columns), dtype=np.int64)
        return ~self.job.ask(self.job.goal.classes_given, given.copy(), points, given)

    def known(self, column: int) -> np.ndarray:
        """The values of the attacked rows and the reference rows, and those that the model lists."""
        held = np.append(self.job.table.numbers[:, column], self.space.reference[:, column])
        values = np.union1d(held, self.space.listed.get(column, held))
        return values[np.isfinite(values)]

    def finite_sets(self, columns: np.ndarray) -> dict[int, np.ndarray]:
        """The known values of each column where the model refuses those just beside them."""
        known = {j: self.known(j) for j in columns.tolist()}
        beside = {j: self._beside(j, values) for j, values in known.items()}
        owners = np.repeat(columns, [len(values) for values in beside.values()])
        accepted = self.accepts(owners, np.concatenate([[], *beside.values()]))
        closed = np.setdiff1d(owners, owners[accepted]).tolist()
        return {j: known[j][self.accepts(np.full(len(known[j]), j), known[j])] for j in closed}

    def _beside(self, column: int, known: np.ndarray) -> np.ndarray:
        nudge = self.limits.step[column] or 1e-3 * np.abs(known) + 1e-6
        values = np.setdiff1d(np.append(known - nudge, known + nudge), known)
        values = values[(values >= self.limits.lowest[column]) & (values <= self.limits.highest[column])]
        spread = np.linspace(0, len(values) - 1, min(len(values), _NEIGHBOURS)).astype(np.int64)
        return self.limits.stored(np.full(len(spread), column), values[spread])

    def ends(self, columns: np.ndarray, side: int) -> np.ndarray:
        """Each column's furthest accepted value on one side, or an infinity."""
        far = self.limits.legal_range(columns, *np.repeat([[-_FAR], [_FAR]], len(columns), axis=1))[side > 0]
        ends, brackets = np.full(len(columns), side * np.inf), {}
        last = (0.0, side * 1e-30)
        for i in np.flatnonzero(~self.accepts(columns, far)).tolist():
            known = self.known(columns[i])
            start = side * np.max(side * known) if len(known) else 0.0
            brackets[i] = last = self._bracket(columns[i], side, start, far[i], last)
        # A value that is accepted once the other columns move too is no end of its own column.
        moved = self.row[None].copy()
        moved[0, columns] = far
        moved[0, columns[list(brackets)]] = [accepted for accepted, _ in brackets.values()]
        for i, (accepted, refused) in brackets.items():
            ends[i] = side * np.inf if self.accepts(columns[[i]], np.array([refused]), moved)[0] else accepted
        return ends

    def _bracket(
        self, column: int, side: int, accepted: float, refused: float, guess: tuple[float, float]
    ) -> tuple[float, float]:
        """An accepted value and a refused one that lie close together."""
        columns = np.array([column])
        for wanted in (*guess, 0.0, side * 1e-30, *[None] * _BISECTIONS):
            # On this scale a bisection is as quick near 1e30 as near 1.
            middle = np.sinh((np.arcsinh(accepted) + np.arcsinh(refused)) / 2) if wanted is None else wanted
            value = self.limits.legal_range(columns, *np.sort([[middle], [refused]], axis=0))[side < 0]
            if side * accepted < side * value[0] < side * refused:
                accepted, refused = (value[0], refused) if self.accepts(columns, value)[0] else (accepted, value[0])
            if (accepted, refused) == guess or abs(refused - accepted) <= max(self.limits.step[column], 2e-30):
                break
        return float(accepted), float(refused)
