"""Kernels on a partition's cells: where a row is, and what each cell costs it."""

from typing import NamedTuple

import numpy as np

from feint.core.limits import ROUNDING
from feint.evasion.exact.compiling import entry_point, leaf_kernel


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
    takes_blank: np.ndarray  # whether the model accepts a missing value
    max_change: np.ndarray
    max_ratio: np.ndarray
    step: np.ndarray  # as a numerator and a denominator
    single: np.ndarray  # whether the column holds float32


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
            elif (
                cells.takes_blank[feature]
                if np.isnan(cells.high[cell])
                else np.isnan(value) and not np.isnan(cells.first[cell])
            ):
                price = cells.missing_cost[feature]
            if np.isnan(price):
                price = np.inf
            cost[cell] = price * price if squared else price
        cost[here] = 0.0


@entry_point
def price_row(cells: Cells, row: np.ndarray, squared: bool) -> tuple[np.ndarray, np.ndarray]:
    """A row's own cells, and the cost of every cell."""
    home, cost = np.empty(len(row), np.int32), np.empty(len(cells.high))
    locate(cells, row, home)
    price_cells(cells, row, home, squared, cost)
    return home, cost
