"""Turns the grid into the problem that every row's search starts from."""

import math
from typing import NamedTuple

import numpy as np

from feint.evasion.trees.grid import Grid
from feint.evasion.trees.layout import Problem
from feint.models.tally import Boundary

_EXACT_GRAIN = 2.0**-20  # leaf shares that are multiples of this add up without rounding


class Relaxed(NamedTuple):
    """Real-number arithmetic in place of the library's: only leaves that sum to at most `goal` can evade."""

    values: np.ndarray  # by node
    aim: float  # the boundary itself, without the allowance for rounding
    goal: float


def leaf_sizes(grid: Grid, values: np.ndarray) -> np.ndarray:
    """Each tree's largest leaf magnitude."""
    return np.maximum.reduceat(np.where(grid.ensemble.left < 0, np.abs(values), 0), grid.ensemble.roots)


def rounding(grid: Grid, boundary: Boundary) -> float:
    """The most by which the library's sum can differ from the true one: half a unit of each partial sum."""
    partial_sums = abs(boundary.start) + np.cumsum(leaf_sizes(grid, boundary.for_flag))
    unit = float(np.finfo(boundary.dtype).eps) / 2
    return unit * float(partial_sums.sum()) * math.exp(unit * len(partial_sums))


def relaxed(grid: Grid, boundary: Boundary) -> Relaxed:
    values, leaves = boundary.for_flag - boundary.against_flag, grid.ensemble.left < 0
    size = float(leaf_sizes(grid, values).sum()) + abs(boundary.start)
    guard = 1e-10 * size  # for the rounding of the bound's own float64 arithmetic
    aim = float(np.clip(boundary.limit * boundary.divisor - boundary.start, -2 * size - 1, 2 * size + 1))
    if not boundary.votes:
        return Relaxed(values, aim, aim + rounding(grid, boundary) + guard)
    # Forests tie often. An allowance for rounding would leave all tied rows to be tried one by one, so it goes
    # only to the leaves whose sums can round, and the other sums are judged exactly.
    grain, offset = 1.0 if (values[leaves] % 1 == 0).all() else _EXACT_GRAIN, 0.0
    inexact = (boundary.for_flag % grain != 0) | (boundary.against_flag % grain != 0)
    if inexact[leaves].any():
        grain = _EXACT_GRAIN
    elif (np.abs(values[leaves]) == 1).all():
        grain, offset = 2.0, boundary.divisor % 2
    votes = offset + (math.floor((aim - offset) / grain) + 1) * grain
    while votes / boundary.divisor > boundary.limit and votes > -size - 1:
        votes -= grain
    bonus = grain + 8 * np.finfo(np.float64).eps * boundary.divisor**2
    return Relaxed(values - inexact * bonus, votes + guard / 2, votes + guard)


def whole_problem(grid: Grid, values: np.ndarray) -> Problem:
    splits, roots = grid.children[:, 0] >= 0, grid.ensemble.roots
    number = np.where(splits, np.cumsum(splits), 0).astype(np.uint32)
    children = grid.children[splits].ravel()
    views = np.arange(len(grid.view_feature), dtype=np.uint32)
    return Problem(
        feature_id=np.arange(len(grid.columns), dtype=np.int32),
        cell_start=grid.cells.start,
        cell_id=np.arange(len(grid.low), dtype=np.int32),
        cost=np.empty(len(grid.low)),
        view_start=grid.view_start,
        view_feature=grid.view_feature,
        slot_cell=grid.slot_cell,
        slot_view=np.repeat(views, np.diff(grid.view_start)),
        roots=number[roots[splits[roots]]],
        cut=np.append(np.uint32(0), grid.cut[splits]),
        child=np.append(np.zeros(2, np.uint32), number[children]),
        leaf=np.append(np.zeros(2), np.where(splits[children], 0, values[children])),
        price=np.zeros(len(children) + 2),
        cheapest=np.empty(len(grid.columns), dtype=np.int32),
        constant=float(values[roots[~splits[roots]]].sum()),
        spent=0.0,
    )
