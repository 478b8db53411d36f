"""Cuts each column that matters into cells: ranges of values on which the model is constant, or a straight line."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from feint.core.errors import UnsupportedError
from feint.core.limits import Limits
from feint.core.table import is_blank
from feint.evasion.exact.cells import Cells
from feint.models.floats import point_edges
from feint.models.forms import Form, LinearModel
from feint.models.signals import NO_EDGES, Monotone, Signal, Trace, pull_edges

UNSEEN = "<unseen>"
"""Stands for every category that the model has not met."""


@dataclass(frozen=True)
class Partition:
    """A *feature* is a column that the model or a rule uses. Its cells ascend, with one for missing values last."""

    form: Form
    limits: Limits  # its table holds every category that matters
    columns: np.ndarray  # by feature: its position in the table
    inputs: list[list[int]]  # by feature: the model's inputs that come from it
    traces: list[Trace]  # by feature: a value from each cell
    start: np.ndarray  # by feature: its first cell
    low: np.ndarray  # by cell; NaN for the cell of missing values
    high: np.ndarray
    refused: np.ndarray  # by cell: whether the model raises an error on it
    first: np.ndarray  # by cell: its lowest legal value, or NaN
    last: np.ndarray

    @classmethod
    def of(
        cls, form: Form, limits: Limits, cuts: Mapping[int, np.ndarray], more: Mapping[int, np.ndarray] | None = None
    ) -> Self:
        """`cuts` holds the edges of each input that matters, and `more` any others, by column."""
        by_column: dict[int, list[int]] = defaultdict(list)
        for i, signal in enumerate(form.inputs):
            by_column[signal.column].append(i)
        ruled = np.flatnonzero(limits.rules[:, :-1].any(axis=0)).tolist()
        columns = sorted({form.inputs[i].column for i in cuts} | set(ruled))
        inputs = [by_column[j] for j in columns]
        edges = [_edges(form, own, cuts) for own in inputs]
        limits = limits.with_levels(
            {
                j: _more_levels(form, limits, j, [form.inputs[i] for i in own], at)
                for j, own, at in zip(columns, inputs, edges, strict=True)
                if j in limits.table.levels
            }
        )
        table = limits.table
        blanks = np.isnan(table.numbers).any(axis=0) | np.isfinite(limits.missing_cost)
        parts = [
            _cut_column(form, limits, j, own, np.append(at, (more or {}).get(j, NO_EDGES)), blanks[j])
            for j, own, at in zip(columns, inputs, edges, strict=True)
        ]
        low, high = np.hstack([np.empty((2, 0)), *(ends for ends, _ in parts)])
        traces, sizes = [trace for _, trace in parts], [ends.shape[1] for ends, _ in parts]
        refused = np.concatenate([np.empty(0, dtype=bool), *(trace.refused for trace in traces)])
        positions = np.array(columns, dtype=np.int64)
        reach = np.maximum(low, -form.largest), np.minimum(high, form.largest)
        first, last = limits.legal_range(np.repeat(positions, sizes), *reach)
        is_second_blank = low == np.repeat(limits.second_blank[positions], sizes)
        first[is_second_blank] = last[is_second_blank] = low[is_second_blank]  # `values` need not list it
        first[refused] = last[refused] = np.nan
        return cls(form, limits, positions, inputs, traces, starts(sizes), low, high, refused, first, last)

    def cells(self, limits: Limits) -> Cells:
        """The cells at the prices of a threat, which may differ from the first in what is frozen, and in costs."""
        own = self.columns
        return Cells(
            start=self.start,
            high=self.high,
            first=self.first,
            last=self.last,
            rises=limits.rises[own],
            falls=limits.falls[own],
            switches=limits.switches[own],
            weight=limits.weight[own],
            unit=limits.unit[own],
            missing_cost=limits.missing_cost[own],
            fill_cost=limits.fill_cost[own],
            fill_origin=limits.fill_origin[own],
            second_blank=self.limits.second_blank[own],
            takes_blank=np.isnan(self.high[self.start[1:] - 1]) & ~self.refused[self.start[1:] - 1],
            max_change=limits.max_change[own],
            max_ratio=limits.max_ratio[own],
            step=self.limits.step_ratios[own],
            single=self.limits.precision[own] > np.finfo(np.float64).eps,
            long_integers=self.limits.long_integers[own],
        )

    def is_curved(self, feature: int) -> bool:
        steps = (step for i in self.inputs[feature] for step in self.form.inputs[i].steps)
        return any(isinstance(step, Monotone) and np.isnan(step.gradient) for step in steps)

    def values(self, numbers: np.ndarray) -> np.ndarray:
        """The table's numbers, by feature, laid out for the kernels."""
        values = np.ascontiguousarray(
            numbers if len(self.columns) == numbers.shape[1] else numbers[:, self.columns]
        ).view()
        values.flags.writeable = False
        return values

    def with_values(self, numbers: np.ndarray, values: np.ndarray) -> np.ndarray:
        if len(self.columns) == numbers.shape[1]:
            return values
        numbers = numbers.copy()
        numbers[:, self.columns] = values
        return numbers

    def nearest(self, values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The cheapest legal value in each chosen cell."""
        low, high = self.low[chosen], self.high[chosen]
        moves = np.nonzero(~(((low <= values) & (values <= high)) | (np.isnan(values) & np.isnan(low))))
        moved = values.copy()
        origins = np.nan_to_num(self._origins(values)[moves])
        moved[moves] = np.clip(origins, self.first[chosen[moves]], self.last[chosen[moves]])
        return moved

    def inset(self, values: np.ndarray, moved: np.ndarray, chosen: np.ndarray, share: float) -> np.ndarray:
        """The same moves, made longer by a share where the value is continuous and its cell has room."""
        values = self._origins(values)
        moves = np.nonzero((moved < values) | (moved > values))
        columns, cells, old, new = self.columns[moves[1]], chosen[moves], values[moves], moved[moves]
        further = np.clip(self.limits.stored(columns, new + share * (new - old)), self.first[cells], self.last[cells])
        fits = (self.limits.step[columns] == 0) & (np.abs(further - new) <= 2 * share * np.abs(new - old))
        moved = moved.copy()
        moved[moves] = np.where(fits & np.isfinite(old), further, new)
        return moved

    def _origins(self, values: np.ndarray) -> np.ndarray:
        """The values from which moves are priced."""
        return np.where(np.isnan(values), self.limits.fill_origin[self.columns], values)


def starts(sizes: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)


def _edges(form: Form, inputs: list[int], cuts: Mapping[int, np.ndarray]) -> np.ndarray:
    wanted: dict[Signal, np.ndarray] = {}
    for i in inputs:
        wanted[form.inputs[i]] = np.append(wanted.get(form.inputs[i], NO_EDGES), cuts.get(i, NO_EDGES))
    return pull_edges(wanted)


def _cut_column(
    form: Form, limits: Limits, column: int, inputs: list[int], edges: np.ndarray, blanks: bool
) -> tuple[np.ndarray, Trace]:
    """The cells' lows and highs, and what the model makes of the value nearest to zero in each."""
    table = limits.table
    if column in table.levels:
        low = high = np.arange(len(table.levels[column]), dtype=np.float64)
    else:
        listed = point_edges(limits.values[column]) if column in limits.values else NO_EDGES
        high = np.unique(np.concatenate([edges, listed, [np.inf]]))
        low = np.concatenate([[-np.inf], np.nextafter(high[:-1], np.inf)])
    if blanks:
        low, high = np.append(low, np.nan), np.append(high, np.nan)
    trace = Trace(table.values(column, np.minimum(np.maximum(low, 0), high)))
    _mark_refused(form, trace, [form.inputs[i] for i in inputs])
    return np.array([low, high]), trace


def _mark_refused(form: Form, trace: Trace, signals: list[Signal]) -> None:
    for signal in signals:
        size = np.abs(trace[signal].astype(np.float64, copy=False))
        trace.refused |= size > form.largest if form.accepts_missing else ~(size <= form.largest)


def _more_levels(form: Form, limits: Limits, column: int, signals: list[Signal], edges: np.ndarray) -> list[Any]:
    """Categories that no row holds, but that the model may treat in a way of their own."""
    levels = [level for level in limits.table.levels[column] if not is_blank(level)]
    known = [category for signal in signals for category in signal.categories or ()]
    numeric = all(isinstance(level, int | float) for level in levels + known)
    if all(signal.categories is not None for signal in signals):
        if all(isinstance(level, bool) for level in levels + known):
            return [False, True]
        # Attacks by queries draw on these too, so one that the model refuses is left out.
        unseen = Trace(np.array([max(levels + known, default=0) + 1 if numeric else UNSEEN], dtype=object))
        _mark_refused(form, unseen, signals)
        return known + unseen.values[~unseen.refused].tolist()
    if column in limits.values or not (limits.rises[column] or np.isfinite(limits.fill_cost[column])):
        return known
    if isinstance(form, LinearModel) or not numeric:
        raise UnsupportedError(
            f"The model reads the categories of column {limits.table.names[column]!r} as numbers, so there is no "
            "end of them to try. For a proof, list its values in the threat, or make the column numeric."
        )
    edges = edges[np.abs(edges) < 2**53]
    if all(isinstance(level, int) for level in levels):
        return known + np.append(np.floor(edges), np.floor(edges) + 1).astype(np.int64).tolist()
    return known + np.append(edges, np.nextafter(edges, np.inf)).tolist()
