"""Kernels on the whole grid: where a row is, what each cell costs it, and what a choice of cells scores."""

import numpy as np

from feint.core.limits import ROUNDING
from feint.evasion.trees.compiling import entry_point, kernel, leaf_kernel
from feint.evasion.trees.layout import Cells, Trees


@leaf_kernel
def locate(cells: Cells, row: np.ndarray, home: np.ndarray) -> None:
    for feature in range(len(row)):
        low, high = np.int64(cells.start[feature]), cells.start[feature + 1] - 1
        if np.isnan(row[feature]):
            low = high
        while low < high:
            middle = (low + high) // 2
            if cells.high[middle] < row[feature]:
                low = middle + 1
            else:
                high = middle
        home[feature] = low


@leaf_kernel
def price_cells(cells: Cells, row: np.ndarray, home: np.ndarray, squared: bool, cost: np.ndarray) -> None:
    """The cheapest legal move into each cell, or infinity. This is `Limits` for one row, compiled."""
    for feature in range(len(row)):
        value, here = row[feature], home[feature]
        weight, unit, switches = cells.weight[feature], cells.unit[feature], cells.switches[feature]
        reach = np.fmin(cells.max_change[feature], cells.max_ratio[feature] * abs(value)) * (1 + ROUNDING)
        reach_up = reach if cells.rises[feature] else -1.0
        reach_down = reach if cells.falls[feature] else -1.0
        for cell in range(np.uint32(cells.start[feature]), np.uint32(cells.start[feature + 1])):
            size = cells.first[cell] - value if cell > here else value - cells.last[cell]
            price = np.inf
            if size <= (reach_up if cell > here else reach_down):
                price = weight if switches else weight * size / unit
            elif np.isnan(cells.high[cell]) or (np.isnan(value) and not np.isnan(cells.first[cell])):
                price = cells.missing_cost[feature]
            if np.isnan(price):
                price = np.inf
            cost[cell] = price * price if squared else price
        cost[here] = 0.0


@leaf_kernel
def mark_sides(
    view_start: np.ndarray,
    view_feature: np.ndarray,
    slot_cell: np.ndarray,
    chosen: np.ndarray,
    side: np.ndarray,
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
    return worst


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


@entry_point
def price_row(cells: Cells, row: np.ndarray, squared: bool) -> tuple[np.ndarray, np.ndarray]:
    """A row's own cells, and the cost of every cell."""
    home, cost = np.empty(len(row), np.int32), np.empty(len(cells.high))
    locate(cells, row, home)
    price_cells(cells, row, home, squared, cost)
    return home, cost
