"""Restates every split of an ensemble as a cut, so that the searches know no other kind.

A *view* lists one feature's cells in some order, each in a *slot*, and a cut lies between two slots of a view.
A plain number needs one view. Where a cell counts as missing, one view has it first and another has it last.
Each subset of categories, and each further input made from the column, gets a view of its own.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from feint.core.limits import Limits
from feint.evasion.exact.acceptance import Acceptance
from feint.evasion.exact.partition import Partition, starts
from feint.evasion.trees.layout import Trees
from feint.evasion.trees.scoring import sum_rows
from feint.models.forms import TreeEnsemble
from feint.models.links import Boundary


@dataclass(frozen=True)
class Grid:
    ensemble: TreeEnsemble
    partition: Partition
    view_start: np.ndarray
    view_feature: np.ndarray
    slot_cell: np.ndarray
    cut: np.ndarray  # by node: the last slot that goes left
    children: np.ndarray  # by node and side

    @classmethod
    def of(cls, ensemble: TreeEnsemble, limits: Limits, accepts: Acceptance) -> Self:
        splits = np.flatnonzero(ensemble.left >= 0)
        small = ensemble.input[splits].astype(np.min_scalar_type(len(ensemble.inputs)))  # which sorts by radix
        splits = splits[np.argsort(small, kind="stable")]
        inputs, firsts = np.unique(ensemble.input[splits], return_index=True)
        nodes_of = dict(zip(inputs.tolist(), np.split(splits, firsts[1:]), strict=False))
        by_subset = np.zeros(len(ensemble.left), dtype=bool)
        by_subset[list(ensemble.subsets)] = True
        cuts = {i: ensemble.threshold[nodes[~by_subset[nodes]]] for i, nodes in nodes_of.items()}
        partition = Partition.of(ensemble, limits, accepts, cuts)

        views = [np.empty(0, dtype=np.int64)]
        view_feature: list[int] = []
        view, going_left = np.zeros((2, len(ensemble.left)), dtype=np.int64)
        for feature, (own, trace) in enumerate(zip(partition.inputs, partition.traces, strict=True)):
            for i in filter(nodes_of.__contains__, own):
                nodes, codes = nodes_of[i], trace.numbers(ensemble.inputs[i])
                orders, which, going_left[nodes] = _views(ensemble, nodes, by_subset[nodes], codes)
                view[nodes] = which + len(view_feature)
                views += [order + partition.start[feature] for order in orders]
                view_feature += [feature] * len(orders)
        view_start, view, going_left = (starts([len(order) for order in views[1:]]), view[splits], going_left[splits])
        # No cut comes before a view's first slot, so a split that sends everything right is mirrored.
        children = np.column_stack([ensemble.left, ensemble.right]).astype(np.int32)
        mirrored = splits[going_left == 0]
        children[mirrored] = children[mirrored, ::-1]
        cut = np.zeros(len(children), dtype=np.uint32)
        cut[splits] = np.where(going_left == 0, view_start[view + 1], view_start[view] + going_left) - 1
        slot_cell = np.concatenate(views).astype(np.uint32)
        return cls(ensemble, partition, view_start, np.array(view_feature, dtype=np.int32), slot_cell, cut, children)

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
        output = self.ensemble.output
        return (np.zeros(len(self.ensemble.roots)) if output is None else output).astype(np.int32)

    @cached_property
    def leaf_sizes(self) -> np.ndarray:
        """By tree: the largest magnitude among its leaves."""
        sizes = np.where(self.is_leaf[:, None], np.abs(self.ensemble.values), 0).astype(np.float64)
        return np.maximum.reduceat(sizes.ravel(), self.ensemble.roots * sizes.shape[1])

    @cached_property
    def rounding(self) -> float:
        """The most by which the library's leaves, added up, can be off: half a unit of each partial sum."""
        unit = float(np.finfo(self.ensemble.dtype).eps) / 2
        partial_sums = (
            abs(self.ensemble.start[output]) + np.cumsum(self.leaf_sizes[self.output == output])
            for output in np.unique(self.output)
        )
        return max(unit * float(sums.sum()) * float(np.exp(unit * len(sums))) for sums in partial_sums)

    def counting_depth(self) -> "Grid":
        """The same trees, with one sum: the number of splits that a row passes."""
        depth, level = np.zeros((len(self.cut), 1)), self.ensemble.roots
        while len(level := level[~self.is_leaf[level]]):
            depth[self.children[level]] = depth[level, None] + 1
            level = self.children[level].ravel()
        counting = replace(self.ensemble, values=depth, start=np.zeros(1), output=None, divisor=1.0, dtype=np.float64)
        return replace(self, ensemble=counting)

    def trees(self, boundary: Boundary | None = None) -> Trees:
        model = self.ensemble
        plus, minus, offset = (boundary.plus, boundary.minus, boundary.offset) if boundary else ((), (), ())
        return Trees(
            view_start=self.view_start,
            view_feature=self.view_feature,
            slot_cell=self.slot_cell,
            roots=model.roots.astype(np.int32),
            cut=self.cut,
            children=self.children.ravel(),
            values=np.require(model.values, np.float64, ["C", "W"]),
            start=model.start.astype(np.float64),
            output=self.output,
            divisor=float(model.divisor),
            single=model.dtype is np.float32,
            plus=np.array(plus, dtype=np.int64),
            minus=np.array(minus, dtype=np.int64),
            offset=np.array(offset, dtype=np.float64),
            soft=bool(boundary and boundary.soft),
        )

    def sums(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's sums for some rows, and by row how far from them the library's could be."""
        partition = self.partition
        sums = sum_rows(partition.cells(partition.limits), self.trees(), partition.values(numbers))
        return sums, np.full(len(sums), 4 * self.rounding / self.ensemble.divisor)


def _views(
    ensemble: TreeEnsemble, nodes: np.ndarray, by_subset: np.ndarray, codes: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """One input's orders of the cells, and for each of its splits, the order and how many cells go left."""
    order = np.argsort(codes, kind="stable")  # missing codes sort last
    going_left = np.searchsorted(codes[order], ensemble.threshold[nodes], "right")
    views, view = [order], np.zeros(len(nodes), dtype=np.int64)
    missing = np.isnan(codes)
    if (count := np.count_nonzero(missing)) and ensemble.missing_left[nodes].any():
        views.append(np.roll(order, count))
        view += ensemble.missing_left[nodes]
        going_left += count * view
    known: dict[bytes, int] = {}
    for i in np.flatnonzero(by_subset).tolist():
        listed = (codes[:, None] == ensemble.subsets[nodes[i]]).any(axis=1)
        left = np.where(missing, ensemble.missing_left[nodes[i]], listed)
        view[i], going_left[i] = known.setdefault(left.tobytes(), len(views)), np.count_nonzero(left)
        if view[i] == len(views):
            views.append(np.argsort(~left, kind="stable"))
    return views, view, going_left
