"""Cuts each column into cells: sets of values that every split of the model treats alike.

A *view* lists one column's cells in some order, each in a *slot*, and every split becomes a cut between two
slots of a view. A plain number needs one view. Where a cell counts as missing, one view has it first and
another has it last. Each subset of categories gets a view of its own. So the searches know only cuts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from feint.core.limits import Limits
from feint.core.table import Table
from feint.evasion.trees.cells import sum_rows
from feint.evasion.trees.layout import Cells, Trees
from feint.models.tally import Boundary
from feint.models.trees import PLAIN, Coding, TreeEnsemble

UNSEEN = "<unseen>"
"""Stands for every category that the model has not met."""


@dataclass(frozen=True)
class _Column:
    low: np.ndarray  # by cell; NaN for the cell of missing values, which comes last
    high: np.ndarray
    views: list[np.ndarray]  # each an order of the cells
    view: np.ndarray  # by split
    going_left: np.ndarray  # by split: how many of its view's slots


@dataclass(frozen=True)
class Grid:
    """A model's splits and a threat's legal values, cell by cell. Only columns that are split on appear."""

    ensemble: TreeEnsemble
    limits: Limits
    columns: np.ndarray  # by feature: its position in the table
    low: np.ndarray  # by cell
    high: np.ndarray
    refused: np.ndarray  # by cell: whether the model raises an error on it
    cells: Cells
    view_start: np.ndarray
    view_feature: np.ndarray
    slot_cell: np.ndarray
    cut: np.ndarray  # by node: the last slot that goes left
    children: np.ndarray  # by node and side

    @classmethod
    def of(cls, ensemble: TreeEnsemble, positions: list[int], limits: Limits) -> Self:
        table = limits.table
        splits = np.flatnonzero(ensemble.left >= 0)
        splits = splits[
            np.argsort(ensemble.input[splits].astype(np.min_scalar_type(len(positions))), kind="stable")
        ]
        inputs, firsts = np.unique(ensemble.input[splits], return_index=True)
        groups = np.split(splits, firsts[1:]) if len(splits) else []
        columns = np.array(positions, dtype=np.int64)[inputs]
        codings = [ensemble.codings.get(i, PLAIN) for i in inputs.tolist()]
        features = list(zip(columns.tolist(), codings, groups, strict=True))
        more = {
            j: _more_levels(table.levels[j], coding, ensemble.threshold[nodes])
            for j, coding, nodes in features
            if j in table.levels
        }
        limits = limits.with_levels(more)
        blanks = np.isnan(table.numbers).any(axis=0) | (
            np.isfinite(limits.missing_cost) & ensemble.accepts_missing
        )
        parts = [
            _cut_column(ensemble, nodes, coding, limits.table, j, blanks[j]) for j, coding, nodes in features
        ]

        sizes = [len(part.low) for part in parts]
        cell_start = _starts(sizes)
        view_feature = np.repeat(np.arange(len(parts), dtype=np.int32), [len(part.views) for part in parts])
        view_start = _starts(np.diff(cell_start)[view_feature])
        first_view = _starts([len(part.views) for part in parts])
        slot_cell = _joined(
            [view + cell_start[f] for f, part in enumerate(parts) for view in part.views], np.uint32
        )
        view = _joined([part.view + first_view[f] for f, part in enumerate(parts)], np.int64)
        going_left = _joined([part.going_left for part in parts], np.int64)
        # No cut comes before a view's first slot, so a split that sends everything right is mirrored.
        children = np.column_stack([ensemble.left, ensemble.right]).astype(np.int32)
        mirrored = splits[going_left == 0]
        children[mirrored] = children[mirrored, ::-1]
        cut = np.zeros(len(children), dtype=np.uint32)
        cut[splits] = np.where(going_left == 0, view_start[view + 1], view_start[view] + going_left) - 1

        low, high = (_joined([getattr(part, end) for part in parts], np.float64) for end in ("low", "high"))
        largest = ensemble.largest
        first, last = limits.legal_range(
            np.repeat(columns, sizes), np.maximum(low, -largest), np.minimum(high, largest)
        )
        refused = np.zeros(len(low), dtype=bool)
        for f, (j, coding, _) in enumerate(features):
            if not coding.accepts_unseen:
                known = set(coding.categories)
                refused[
                    cell_start[f] + np.flatnonzero([level not in known for level in limits.table.levels[j]])
                ] = True
        first[refused] = last[refused] = np.nan
        cells = Cells(
            start=cell_start,
            high=high,
            first=first,
            last=last,
            rises=limits.rises[columns],
            falls=limits.falls[columns],
            switches=limits.switches[columns],
            weight=limits.weight[columns],
            unit=limits.unit[columns],
            missing_cost=limits.missing_cost[columns],
            max_change=limits.max_change[columns],
            max_ratio=limits.max_ratio[columns],
        )
        return cls(
            ensemble,
            limits,
            columns,
            low,
            high,
            refused,
            cells,
            view_start,
            view_feature,
            slot_cell,
            cut,
            children,
        )

    @cached_property
    def is_leaf(self) -> np.ndarray:
        return self.ensemble.left < 0

    @cached_property
    def tree(self) -> np.ndarray:
        """By node."""
        return np.repeat(np.arange(len(self.output)), np.diff(self.ensemble.roots, append=len(self.cut)))

    @cached_property
    def output(self) -> np.ndarray:
        """By tree: the first sum that it adds to."""
        output = self.ensemble.tally.output
        return (np.zeros(len(self.ensemble.roots)) if output is None else output).astype(np.int32)

    @cached_property
    def leaf_sizes(self) -> np.ndarray:
        """By tree: the largest magnitude among its leaves."""
        sizes = np.where(self.is_leaf[:, None], np.abs(self.ensemble.tally.values), 0)
        return np.maximum.reduceat(sizes.ravel(), self.ensemble.roots * sizes.shape[1])

    def trees(self, boundary: Boundary | None = None) -> Trees:
        tally = self.ensemble.tally
        plus, minus, offset = (boundary.plus, boundary.minus, boundary.offset) if boundary else ((), (), ())
        return Trees(
            view_start=self.view_start,
            view_feature=self.view_feature,
            slot_cell=self.slot_cell,
            roots=self.ensemble.roots.astype(np.int32),
            cut=self.cut,
            children=self.children.ravel(),
            values=np.require(tally.values, np.float64, "CW"),
            start=tally.start.astype(np.float64),
            output=self.output,
            divisor=float(tally.divisor),
            single=tally.dtype is np.float32,
            plus=np.array(plus, dtype=np.int64),
            minus=np.array(minus, dtype=np.int64),
            offset=np.array(offset, dtype=np.float64),
        )

    def sums(self, numbers: np.ndarray) -> np.ndarray:
        """The model's sums for some rows, in the library's own arithmetic."""
        return sum_rows(self.cells, self.trees(), self.values(numbers))

    def values(self, numbers: np.ndarray) -> np.ndarray:
        """The table's numbers, by feature, laid out for the kernels."""
        return np.ascontiguousarray(numbers[:, self.columns])

    def move(self, numbers: np.ndarray, chosen: np.ndarray, inset: float = 0.0) -> np.ndarray:
        """Rows moved to the cheapest legal value in their chosen cells, or `inset` of the move further in."""
        old = numbers[:, self.columns]
        stays = ((self.low[chosen] <= old) & (old <= self.high[chosen])) | (
            np.isnan(old) & np.isnan(self.low[chosen])
        )
        rows, features = np.nonzero(~stays)
        columns, cells, old = self.columns[features], chosen[rows, features], old[rows, features]
        first, last = self.cells.first[cells], self.cells.last[cells]
        new = np.clip(np.nan_to_num(old), first, last)
        if inset:
            free = (self.limits.step[columns] == 0) & np.isfinite(old)
            free &= ~np.isin(columns, [*self.limits.values, *self.limits.table.levels])
            further = np.clip(
                self.limits.stored(columns, new + inset * (new - np.nan_to_num(old))), first, last
            )
            new = np.where(free & (np.abs(further - new) <= 2 * inset * np.abs(new - old)), further, new)
        moved = numbers.copy()
        moved[rows, columns] = new
        return moved


def _more_levels(levels: tuple[Any, ...], coding: Coding, thresholds: np.ndarray) -> list[Any]:
    """Categories that no row holds, but that the model would treat in a way of their own."""
    if coding.categories:
        everything = [*levels, *coding.categories]
        if not coding.accepts_unseen:
            return everything
        if all(isinstance(level, int | float) for level in everything):
            return [*everything, max(everything) + 1]
        return [*everything, UNSEEN]
    # The model reads this column's categories as plain numbers.
    edges = np.unique(np.append(thresholds, coding.edges))
    edges = edges[np.abs(edges) < 2**53]
    if all(isinstance(level, int) for level in levels):
        return np.append(np.floor(edges), np.floor(edges) + 1).astype(np.int64).tolist()
    return np.append(edges, np.nextafter(edges, np.inf)).tolist()


def _cut_column(
    ensemble: TreeEnsemble, nodes: np.ndarray, coding: Coding, table: Table, column: int, blanks: bool
) -> _Column:
    thresholds = ensemble.threshold[nodes]
    by_subset = (
        [i for i, node in enumerate(nodes.tolist()) if node in ensemble.subsets] if ensemble.subsets else []
    )
    if column in table.levels:
        low = high = np.arange(len(table.levels[column]), dtype=np.float64)
    else:
        cuts = np.delete(thresholds, by_subset) if by_subset else thresholds
        high = np.unique(np.concatenate([cuts, coding.edges, [np.inf]]))
        low = np.concatenate([[-np.inf], np.nextafter(high[:-1], np.inf)])
    codes = coding.encode(table.values(column, high))
    if blanks:
        low, high, codes = (np.append(array, np.nan) for array in (low, high, codes))

    order = np.argsort(codes, kind="stable")  # missing codes sort last
    going_left = np.searchsorted(codes[order], thresholds, "right")
    views, view = [order], np.zeros(len(nodes), dtype=np.int64)
    missing = np.isnan(codes)
    if count := np.count_nonzero(missing):
        views.append(np.roll(order, count))
        view += ensemble.missing_left[nodes]
        going_left += count * view
    known: dict[bytes, int] = {}
    for i in by_subset:
        left = np.where(
            missing, ensemble.missing_left[nodes[i]], (codes[:, None] == ensemble.subsets[nodes[i]]).any(1)
        )
        view[i], going_left[i] = known.setdefault(left.tobytes(), len(views)), np.count_nonzero(left)
        if view[i] == len(views):
            views.append(np.argsort(~left, kind="stable"))
    return _Column(low, high, views, view, going_left)


def _starts(sizes: Any) -> np.ndarray:
    return np.concatenate([[0], np.cumsum(sizes)]).astype(np.int32)


def _joined(arrays: list[np.ndarray], dtype: Any) -> np.ndarray:
    return np.concatenate(arrays).astype(dtype, copy=False) if arrays else np.empty(0, dtype)
