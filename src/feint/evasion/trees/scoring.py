"""Kernels that score a choice of cells with the library's own arithmetic."""

import numpy as np

from feint.evasion.exact.cells import Cells, locate
from feint.evasion.exact.compiling import entry_point, kernel, leaf_kernel
from feint.evasion.trees.layout import Trees


@leaf_kernel
def mark_sides(
    view_start: np.ndarray, view_feature: np.ndarray, slot_cell: np.ndarray, chosen: np.ndarray, side: np.ndarray
) -> None:
    """For each cut, whether the chosen cells go left (0) or right (1)."""
    for view in range(len(view_feature)):
        cell, right = chosen[view_feature[view]], 1
        for slot in range(np.uint32(view_start[view]), np.uint32(view_start[view + 1])):
            if slot_cell[slot] == cell:
                right = 0
            side[slot] = right


@kernel
def add_leaves(trees: Trees, chosen: np.ndarray) -> np.ndarray:
    """The model's sums for the chosen cells, and a last one that is always zero."""
    side, sums = np.empty(len(trees.slot_cell), np.uint8), np.zeros(len(trees.start) + 1)
    mark_sides(trees.view_start, trees.view_feature, trees.slot_cell, chosen, side)
    children, cut = trees.children, trees.cut
    for output in range(len(trees.start)):
        sums[output] = trees.start[output]
    for tree in range(len(trees.roots)):
        node = np.uint32(trees.roots[tree])
        while children[2 * node] >= 0:
            node = np.uint32(children[2 * node + side[cut[node]]])
        for column in range(trees.values.shape[1]):
            total = sums[trees.output[tree] + column] + trees.values[node, column]
            sums[trees.output[tree] + column] = np.float64(np.float32(total)) if trees.single else total
    for output in range(len(trees.start)):
        sums[output] /= trees.divisor
    return sums


@kernel
def score(trees: Trees, chosen: np.ndarray) -> float:
    sums, worst = add_leaves(trees, chosen), -np.inf
    for i in range(len(trees.plus)):
        worst = max(worst, sums[trees.plus[i]] - sums[trees.minus[i]] - trees.offset[i])
    total = 0.0
    for i in range(len(trees.plus) * trees.soft):
        total += np.exp(sums[trees.plus[i]] - sums[trees.minus[i]] - trees.offset[i] - worst)
    return worst + np.log(total) if trees.soft else worst


@entry_point
def sum_rows(cells: Cells, trees: Trees, rows: np.ndarray) -> np.ndarray:
    sums, home = np.empty((len(rows), len(trees.start))), np.empty(rows.shape[1], np.int32)
    for i in range(len(rows)):
        locate(cells, rows[i], home)
        added = add_leaves(trees, home)
        for output in range(sums.shape[1]):
            sums[i, output] = added[output]
    return sums


@entry_point
def score_cells(trees: Trees, chosen: np.ndarray) -> float:
    return score(trees, chosen)
