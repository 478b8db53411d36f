"""Turns the grid and a boundary into the problem that every row's search starts from.

The problem uses real-number arithmetic in place of the library's, and moves the boundary to zero.
"""

import math
from typing import NamedTuple

import numpy as np

from feint.evasion.trees.grid import Grid
from feint.evasion.trees.layout import Problem
from feint.models.links import Boundary

_EXACT_GRAIN = 2.0**-20  # shares of a vote that are multiples of this add up without rounding


class Whole(NamedTuple):
    problem: Problem
    aim: float  # a score at most this evades, but for rounding
    goal: float  # a score above this does not evade


def whole_problem(grid: Grid, boundary: Boundary) -> Whole:
    model = grid.ensemble
    size = 2 * (float(grid.leaf_sizes.sum()) + float(np.abs(model.start).max()))
    guard = 1e-10 * size  # for the rounding of the bound's own float64 arithmetic
    start = np.append(model.start, 0)
    # Where each tree serves one class, the conditions share the winner's trees.
    sharing = len(boundary.plus) > 1 and model.values.shape[1] == 1
    groups = [-_leaves_of(grid, boundary.minus[0]) * sharing] * (len(boundary.plus) > 1)
    constants = [0.0] * len(groups)
    for plus, minus, offset in zip(boundary.plus, boundary.minus, boundary.offset, strict=True):
        rising, falling = _leaves_of(grid, plus), _leaves_of(grid, minus) * (not sharing)
        limit = float(np.clip(boundary.limit + offset, -size - 1, size + 1))
        values, most = rising - falling, limit * model.divisor - start[plus] + start[minus]
        if model.votes:
            values, most = _count_votes(grid, rising, falling, limit)
        groups.append(values)
        constants.append(-most)
    slack = 0 if model.votes else grid.rounding * (1 if boundary.decides_alone else 2)
    return Whole(_problem(grid, groups, constants), guard / 2, guard + slack)


def _leaves_of(grid: Grid, output: int) -> np.ndarray:
    """What each node adds to one sum."""
    values, added = grid.ensemble.values, np.zeros(len(grid.cut))
    for column in range(values.shape[1]):
        if (adds := grid.output + column == output).any():
            added += np.where(adds[grid.tree] & grid.is_leaf, values[:, column], 0)
    return added


def _count_votes(grid: Grid, rising: np.ndarray, falling: np.ndarray, limit: float) -> tuple[np.ndarray, float]:
    """A forest's leaves, and the most that they may sum to.

    Forests tie often. An allowance for rounding would leave all tied rows to be tried one by one, so it goes
    only to the leaves whose sums can round, and the other sums are judged exactly.
    """
    values, trees = rising - falling, grid.ensemble.divisor
    inexact = (rising / _EXACT_GRAIN != np.round(rising / _EXACT_GRAIN)) | (
        falling / _EXACT_GRAIN != np.round(falling / _EXACT_GRAIN)
    )
    grain, offset = _EXACT_GRAIN, 0.0
    if not inexact.any() and (values == np.round(values)).all():
        grain, offset = (2.0, len(grid.output) % 2) if (np.abs(values[grid.is_leaf]) == 1).all() else (1.0, 0.0)
    most = offset + (math.floor((limit * trees - offset) / grain) + 1) * grain
    while most / trees > limit:
        most -= grain
    return values - inexact * (grain + 4 * grid.rounding), most


def _problem(grid: Grid, groups: list[np.ndarray], constants: list[float]) -> Problem:
    roots, group, cut, child, leaf = [], [], [np.zeros(1, np.uint32)], [np.zeros(2, np.uint32)], [np.zeros(2)]
    all_roots, constant = grid.ensemble.roots, np.array(constants)
    for g, values in enumerate(groups):
        matters = np.logical_or.reduceat(values != 0, all_roots)
        splits = matters[grid.tree] & ~grid.is_leaf
        number = np.where(splits, np.cumsum(splits) + sum(map(len, cut)) - 1, 0).astype(np.uint32)
        children = grid.children[splits].ravel()
        roots.append(number[all_roots[splits[all_roots]]])
        group.append(np.full(len(roots[-1]), g, dtype=np.int32))
        cut.append(grid.cut[splits])
        child.append(number[children])
        leaf.append(values[children])
        constant[g] += values[all_roots].sum()
    return Problem(
        feature_id=np.arange(len(grid.partition.columns), dtype=np.int32),
        cell_start=grid.partition.start,
        cell_id=np.arange(len(grid.partition.low), dtype=np.int32),
        cost=np.empty(len(grid.partition.low)),
        view_start=grid.view_start,
        view_feature=grid.view_feature,
        slot_cell=grid.slot_cell,
        slot_view=np.repeat(np.arange(len(grid.view_feature), dtype=np.uint32), np.diff(grid.view_start)),
        roots=np.concatenate(roots),
        group=np.concatenate(group),
        cut=np.concatenate(cut),
        child=np.concatenate(child),
        leaf=np.concatenate(leaf),
        price=np.zeros(sum(map(len, leaf))),
        cheapest=np.empty(len(grid.partition.columns), dtype=np.int32),
        constant=constant,
        spent=0.0,
    )
