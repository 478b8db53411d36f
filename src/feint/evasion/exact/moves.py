"""Kernels that list a row's legal moves, for the searches in which the value inside a cell matters."""

from typing import NamedTuple

import numpy as np

from feint.core.limits import ROUNDING
from feint.evasion.exact.cells import Cells, locate, nearest_fill, uncertainty
from feint.evasion.exact.compiling import entry_point, kernel, leaf_kernel


class Moves(NamedTuple):
    """Each move goes to `near`, and may go on for up to `room` in its direction. A feature's first is to stay."""

    start: np.ndarray  # by feature: its first move
    cell: np.ndarray
    near: np.ndarray
    direction: np.ndarray
    room: np.ndarray
    cost: np.ndarray  # of reaching `near`
    rate: np.ndarray  # the cost of each further unit


@kernel
def empty_moves(cells: Cells) -> Moves:
    most = 2 * len(cells.high) + len(cells.start)
    start, cell = np.empty(len(cells.start), np.int32), np.empty(most, np.int32)
    return Moves(start, cell, np.empty(most), np.empty(most), np.empty(most), np.empty(most), np.empty(most))


@leaf_kernel
def snap(cells: Cells, feature: int, value: float, side: float) -> float:
    """The nearest value on the feature's steps and in its precision: on one side of `value`, or if 0, on either."""
    top, bottom, single = cells.step[feature, 0], cells.step[feature, 1], cells.single[feature]
    if top > 0 and abs(value) < 1e15 * top / bottom:
        count = np.rint(value * bottom / top)
        nearest = np.float64(np.float32(count * top / bottom)) if single else count * top / bottom
        value = (count + side * (side * nearest < side * value)) * top / bottom
        return np.float64(np.float32(value)) if single else value
    if not single:
        return value
    stored = np.float32(value)
    return np.float64(np.nextafter(stored, np.float32(side * np.inf)) if side * stored < side * value else stored)


@leaf_kernel
def list_moves(cells: Cells, row: np.ndarray, home: np.ndarray, moves: Moves) -> None:
    count = 0
    for feature in range(len(row)):
        value, switches = row[feature], cells.switches[feature]
        rate = 0.0 if switches else cells.weight[feature] / cells.unit[feature]
        reach = np.fmin(cells.max_change[feature], cells.max_ratio[feature] * abs(value)) * (1 + ROUNDING / 2)
        blur, second_blank = uncertainty(cells, feature, value), cells.second_blank[feature]
        moves.start[feature] = count
        count = _add(moves, count, home[feature], value, 0.0, 0.0, 0.0, 0.0)
        for cell in range(cells.start[feature], cells.start[feature + 1]):
            first, last, blank_cost = cells.first[cell], cells.last[cell], cells.missing_cost[feature]
            if np.isnan(value) or value == second_blank:
                near, cost = nearest_fill(cells, feature, cell)
                if cost < np.inf:
                    fill_rate = 0.0 if np.isnan(cells.fill_origin[feature]) else rate
                    count = _add(moves, count, cell, near, 1.0, last - near, cost, fill_rate)
                    count = _add(moves, count, cell, near, -1.0, near - first, cost, fill_rate)
            elif first == second_blank or (np.isnan(cells.high[cell]) and cells.takes_blank[feature]):
                if blank_cost < np.inf:
                    count = _add(moves, count, cell, first, 0.0, 0.0, blank_cost, 0.0)
            elif not np.isnan(first):
                for side in (1.0, -1.0):
                    near, far = (first, last) if side > 0 else (last, first)
                    if side * far <= side * value or not (cells.rises[feature] if side > 0 else cells.falls[feature]):
                        continue
                    if side * near <= side * value:
                        near = (
                            snap(cells, feature, np.nextafter(value, side * np.inf), side)
                            if cells.step[feature, 0]
                            else value
                        )
                    if side * (far - value) > reach + blur:
                        far = snap(cells, feature, value + side * (reach + 2 * blur), -side)
                    if side * near <= side * far:
                        cost = cells.weight[feature] if switches else rate * max(abs(near - value) - blur, 0.0)
                        count = _add(moves, count, cell, near, side, side * (far - near), cost, rate)
    moves.start[len(row)] = count


@leaf_kernel
def _add(moves: Moves, i: int, cell: int, near: float, direction: float, room: float, cost: float, rate: float) -> int:
    moves.cell[i], moves.near[i], moves.direction[i] = cell, near, direction
    moves.room[i], moves.cost[i], moves.rate[i] = room, cost, rate
    return i + 1


@leaf_kernel
def destination(cells: Cells, moves: Moves, feature: int, move: int, further: float) -> float:
    """The value reached by going on for about `further`: at least that far, unless steps or the room forbid."""
    near, side, room = moves.near[move], moves.direction[move], moves.room[move]
    if further <= 0:
        return near
    value = snap(cells, feature, near + side * further, 0.0 if cells.step[feature, 0] else side)
    if side * (value - near) >= room:
        value = snap(cells, feature, near + side * room, 0.0)
    return min(max(value, cells.first[moves.cell[move]]), cells.last[moves.cell[move]])


@entry_point
def moves_of_row(cells: Cells, row: np.ndarray) -> Moves:
    home, moves = np.empty(len(row), np.int32), empty_moves(cells)
    locate(cells, row, home)
    list_moves(cells, row, home, moves)
    return moves


@entry_point
def destinations(cells: Cells, moves: Moves, picked: np.ndarray, further: np.ndarray) -> np.ndarray:
    values = np.empty(len(picked))
    for feature in range(len(picked)):
        values[feature] = destination(cells, moves, feature, picked[feature], further[feature])
    return values
