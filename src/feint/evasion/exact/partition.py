"""Cuts each column that matters into cells: ranges of values on which the model is constant, or a straight line."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from feint.core.errors import UnsupportedError
from feint.core.limits import Limits
from feint.core.table import differs
from feint.evasion.exact.acceptance import Acceptance
from feint.evasion.exact.cells import Cells
from feint.evasion.exact.levels import more_levels
from feint.models.floats import FLOAT64_MAX, point_edges
from feint.models.forms import Form, TreeEnsemble
from feint.models.signals import NO_EDGES, Fill, Signal, Trace, pull_edges

_FURTHEST = 1e100


@dataclass(frozen=True)
class Partition:
    """A *feature* is a column that the model or a rule uses. Its cells ascend, with one for missing values last."""

    form: Form
    limits: Limits  # its table holds every category that matters
    accepts: Acceptance
    columns: np.ndarray  # by feature: its position in the table
    inputs: list[list[int]]  # by feature: the model's inputs that come from it
    traces: list[Trace]  # by feature: a value from each cell
    start: np.ndarray  # by feature: its first cell
    low: np.ndarray  # by cell; NaN for the cell of missing values
    high: np.ndarray
    odd: np.ndarray  # by cell: whether it is missing, unknown to an encoder, or overflows on its way to the model
    refused: np.ndarray  # by cell: whether the model raises an error on it
    first: np.ndarray  # by cell: its lowest legal value, or NaN
    last: np.ndarray

    @classmethod
    def of(
        cls,
        form: Form,
        limits: Limits,
        accepts: Acceptance,
        cuts: Mapping[int, np.ndarray],
        more: Mapping[int, np.ndarray] | None = None,
    ) -> Self:
        """`cuts` holds the edges of each input that matters, and `more` any others, by column."""
        by_column: dict[int, list[int]] = defaultdict(list)
        for i, signal in enumerate(form.inputs):
            by_column[signal.column].append(i)
        ruled = np.flatnonzero(limits.rules[:, :-1].any(axis=0)).tolist()
        columns = sorted({form.inputs[i].column for i in cuts} | set(ruled))
        inputs = [by_column[j] for j in columns]
        edges = [_edges(form, own, cuts) for own in inputs]
        signals = [[form.inputs[i] for i in own] for own in inputs]
        limits = limits.with_levels(
            {
                j: more_levels(form, limits, j, own, at, accepts)
                for j, own, at in zip(columns, signals, edges, strict=True)
                if j in limits.table.levels
            }
        )
        blanks = np.isnan(limits.table.numbers).any(axis=0) | np.isfinite(limits.missing_cost)
        ends, traces, oddities = [np.empty((2, 0))], [], [np.empty((2, 0), dtype=bool)]
        for j, own, at in zip(columns, signals, edges, strict=True):
            _check_names(limits, j, own)
            _check_none(limits, j, own)
            ends.append(_cut_column(limits, j, np.append(at, (more or {}).get(j, NO_EDGES)), blanks[j]))
            traces.append(Trace(limits.table.values(j, np.clip(0, *ends[-1]))))
            oddities.append(np.array(_oddities(form, traces[-1], own)))
        (low, high), (odd, undefined), sizes = np.hstack(ends), np.hstack(oddities), [len(t.values) for t in traces]
        positions = np.array(columns, dtype=np.int64)
        owners, furthest = (
            np.repeat(positions, sizes),
            np.repeat(list(map(partial(_furthest, form), signals, edges)), sizes),
        )
        first, last = limits.legal_range(owners, np.maximum(low, -furthest), np.minimum(high, furthest))
        is_second_blank = low == limits.second_blank[owners]
        first[is_second_blank] = last[is_second_blank] = low[is_second_blank]  # `values` need not list it
        odd |= np.isnan(low) | is_second_blank
        partition = cls(
            form, limits, accepts, positions, inputs, traces, starts(sizes), low, high, odd, odd, first, last
        )
        return partition._without_refused(undefined) if odd.any() else partition

    def _without_refused(self, undefined: np.ndarray) -> Self:
        """Asks the model about each odd cell that a move can reach. Others count as refused, unless they hold a row."""
        limits, features = self.limits, np.repeat(np.arange(len(self.columns)), np.diff(self.start))
        columns, accepted = self.columns[features], ~self.odd
        for feature in np.unique(features[self.odd]).tolist():
            accepted[self.locate(feature, limits.table.numbers[:, self.columns[feature]])] = True
        is_blank = np.isnan(self.low) | (self.low == limits.second_blank[columns])
        movable = (limits.rises | limits.falls | np.isfinite(limits.fill_cost))[columns] & ~np.isnan(self.first)
        asked = np.flatnonzero(~accepted & np.where(is_blank, np.isfinite(limits.missing_cost[columns]), movable))
        # An encoder takes all the values that it does not know alike, so one of them stands for the rest.
        unknown = np.concatenate([trace.undefined & ~trace.nonfinite for trace in self.traces]) & ~is_blank
        _, leaders, groups = np.unique(
            np.where(unknown[asked], -1 - features[asked], asked), return_index=True, return_inverse=True
        )
        tried = asked[leaders]
        values = np.clip(0, self.first[tried], self.last[tried])
        accepted[asked] = self.accepts(limits.table, columns[tried], values)[groups]
        if len(unread := np.flatnonzero(accepted & undefined)):
            column, number = columns[unread[0]], np.clip(0, self.low[unread[:1]], self.high[unread[:1]])
            raise UnsupportedError(
                f"The model accepts {limits.table.values(column, number).tolist()[0]!r} in column "
                f"{limits.table.names[column]!r}, and Feint cannot tell what it makes of that. For a proof, rule the "
                "value out in the threat, or impute it in a Pipeline."
            )
        first, last = np.where(accepted, [self.first, self.last], np.nan)
        return replace(self, refused=~accepted, first=first, last=last)

    def locate(self, feature: int, numbers: np.ndarray) -> np.ndarray:
        """The cell of each of a feature's numbers."""
        first, end = self.start[feature : feature + 2]
        return np.minimum(first + np.searchsorted(self.high[first:end], numbers), end - 1)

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
        return any(self.form.inputs[i].is_curved for i in self.inputs[feature])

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
    """Behind a curve, values that overflow get cells of their own, since the model may refuse just those."""
    wanted: dict[Signal, list[np.ndarray]] = defaultdict(list)
    for i in inputs:
        signal: Signal | None = form.inputs[i]
        wanted[form.inputs[i]].append(cuts.get(i, NO_EDGES))
        overflow = np.array([-form.largest, np.nextafter(form.largest, 0)])
        while signal and signal.is_curved:
            wanted[signal].append(overflow)
            signal, overflow = signal.parent, np.array([-FLOAT64_MAX, FLOAT64_MAX])
    return pull_edges({signal: np.concatenate(edges) for signal, edges in wanted.items()})


def _furthest(form: Form, signals: list[Signal], edges: np.ndarray) -> float:
    """The largest magnitude to search. Straight lines stop where their products and squares still fit a float."""
    if isinstance(form, TreeEnsemble) or any(signal.is_curved for signal in signals):
        return FLOAT64_MAX
    return max(_FURTHEST, float(np.abs(edges).max(initial=0)))


def _cut_column(limits: Limits, column: int, edges: np.ndarray, blanks: bool) -> np.ndarray:
    """The cells' lows and highs."""
    table = limits.table
    if column in table.levels:
        low = high = np.arange(len(table.levels[column]), dtype=np.float64)
    else:
        listed = point_edges(limits.values[column]) if column in limits.values else NO_EDGES
        high = np.unique(np.concatenate([edges, listed, [np.inf]]))
        low = np.concatenate([[-np.inf], np.nextafter(high[:-1], np.inf)])
    return np.array([np.append(low, np.nan), np.append(high, np.nan)] if blanks else [low, high])


def _check_names(limits: Limits, column: int, signals: list[Signal]) -> None:
    if column in limits.table.levels:
        return
    named = [value for signal in signals for value in signal.named_values]
    words = [value for value in named if isinstance(value, str)]
    rounded = [value for value in named if isinstance(value, int | float) and abs(value) >= 2**53]
    may_change = limits.rises[column] or limits.falls[column] or np.isfinite(limits.fill_cost[column])
    if words and may_change:
        raise UnsupportedError(
            f"The model looks for text such as {words[0]!r} in column {limits.table.names[column]!r}, where the "
            "rows have none. For a proof, give the column the type that it had in training."
        )
    if rounded and limits.long_integers[column]:
        raise UnsupportedError(
            f"The model looks for the value {rounded[0]} in column {limits.table.names[column]!r}, which float64 "
            "cannot tell from its neighbours. For a proof, make the column a pandas category, or use floats."
        )


def _check_none(limits: Limits, column: int, signals: list[Signal]) -> None:
    """A column of numbers has one cell for missing values, which stands for NaN."""
    if np.isinf(limits.missing_cost[column]) or column not in limits.table.numbers_with_none:
        return
    trace = Trace(np.array([None, np.nan], dtype=object))
    for signal in signals:
        is_marked = any(isinstance(step, Fill) and step.marker is None for step in signal.steps)
        if is_marked or (signal.categories and differs(*trace.numbers(signal))):
            raise UnsupportedError(
                f"The model tells None from NaN in column {limits.table.names[column]!r}, which holds numbers. For a "
                "proof, give the column a numeric dtype, or make it a pandas category."
            )


def _oddities(form: Form, trace: Trace, signals: list[Signal]) -> tuple[np.ndarray, np.ndarray]:
    """By cell: whether the model may well refuse it, and whether the form has no answer to it if not."""
    large, undefined = np.zeros((2, len(trace.values)), dtype=bool)
    for signal in signals:
        size = np.abs(trace.numbers(signal))
        large |= size >= form.largest
        if not form.accepts_missing:
            undefined |= np.isnan(size)
        if not isinstance(form, TreeEnsemble):
            undefined |= np.isinf(size)
    undefined |= trace.undefined
    return large | undefined | trace.nonfinite, undefined
