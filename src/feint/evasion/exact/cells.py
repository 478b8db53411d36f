"""Kernels on a partition's cells: where a row is, and what each cell costs it."""

from typing import NamedTuple

import numpy as np

from feint.core.limits import ROUNDING
from feint.evasion.exact.compiling import entry_point, leaf_kernel

_EPSILON = 2.0**-52


class Cells(NamedTuple):
    """Where each cell lies, and what a move into it costs. Settings are by feature, as in `Limits`."""

    start: np.ndarray  # by feature: its first cell
    high: np.ndarray  # by cell; NaN for the cell of missing values
    first: np.ndarray  # by cell: its lowest legal value, or NaN
    last: np.ndarray
    rises: np.ndarray
    falls: np.ndarray
    switches: np.ndarray
    weight: np.ndarray
    unit: np.ndarray
    missing_cost: np.ndarray
    fill_cost: np.ndarray
    fill_origin: np.ndarray
    second_blank: np.ndarray
    takes_blank: np.ndarray  # whether the model accepts a missing value
    max_change: np.ndarray
    max_ratio: np.ndarray
    step: np.ndarray  # as a numerator and a denominator
    single: np.ndarray  # whether the column holds float32
    long_integers: np.ndarray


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
def uncertainty(cells: Cells, feature: int, value: float) -> float:
    """How much shorter a move may be between whole numbers than between the floats that stand for them."""
    return abs(value) * _EPSILON if abs(value) * _EPSILON >= 1 and cells.long_integers[feature] else 0.0


@leaf_kernel
def nearest_fill(cells: Cells, feature: int, cell: int) -> tuple[float, float]:
    """The cheapest value in a cell with which to fill a blank, and its cost, which is infinite if there is none."""
    first, origin = cells.first[cell], cells.fill_origin[feature]
    if np.isnan(first) or first == cells.second_blank[feature]:
        return np.nan, np.inf
    if np.isnan(origin):
        return min(max(0.0, first), cells.last[cell]), cells.fill_cost[feature]
    near = min(max(origin, first), cells.last[cell])
    return near, cells.fill_cost[feature] + cells.weight[feature] * abs(near - origin) / cells.unit[feature]


@leaf_kernel
def price_cells(cells: Cells, row: np.ndarray, home: np.ndarray, squared: bool, cost: np.ndarray) -> None:
    """The cheapest legal move into each cell, or infinity. This is `Limits` for one row, compiled."""
    for feature in range(len(row)):
        value, here = row[feature], home[feature]
        first, end = np.uint32(cells.start[feature]), np.uint32(cells.start[feature + 1])
        second_blank, blur = cells.second_blank[feature], uncertainty(cells, feature, value)
        if np.isnan(value) or value == second_blank:
            for cell in range(first, end):
                price = nearest_fill(cells, feature, cell)[1]
                cost[cell] = price * price if squared else price
            cost[here] = 0.0
            continue
        weight, unit, switches = cells.weight[feature], cells.unit[feature], cells.switches[feature]
        reach = np.fmin(cells.max_change[feature], cells.max_ratio[feature] * abs(value)) * (1 + ROUNDING)
        reach_up = reach if cells.rises[feature] else -1.0
        reach_down = reach if cells.falls[feature] else -1.0
        for cell in range(first, end):
            size = (cells.first[cell] - value if cell > here else value - cells.last[cell]) - blur
            size = 0.0 if size < 0 else size
            price = np.inf
            if size <= (reach_up if cell > here else reach_down):
                price = weight if switches else weight * size / unit
            if np.isnan(price):
                price = np.inf
            cost[cell] = price * price if squared else price
        erasing = cells.missing_cost[feature] ** 2 if squared else cells.missing_cost[feature]
        if cells.takes_blank[feature]:
            cost[cells.start[feature + 1] - 1] = erasing
        if second_blank >= 0 and not np.isnan(cells.first[first + np.uint32(second_blank)]):
            cost[first + np.uint32(second_blank)] = erasing
        cost[here] = 0.0


@entry_point
def price_row(cells: Cells, row: np.ndarray, squared: bool) -> tuple[np.ndarray, np.ndarray]:
    """A row's own cells, and the cost of every cell."""
    home, cost = np.empty(len(row), np.int32), np.empty(len(cells.high))
    locate(cells, row, home)
    price_cells(cells, row, home, squared, cost)
    return home, cost
