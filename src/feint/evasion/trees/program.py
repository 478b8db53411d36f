"""The mixed-integer program of a tree ensemble.

Its variables are a flow for each edge, an indicator for each cell, a binary for each cut (1 if the row goes
left of it), and last the largest cost, which only linf uses.
"""

import math
import time
from typing import NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array, vstack

from feint.evasion.trees.layout import Problem

_SCALE = 1e4  # the dearest cell's coefficient
_TOLERANCE = 2e-6  # HiGHS stops within an absolute gap of 1e-6
_INFEASIBLE = 2


class Solution(NamedTuple):
    lower: float
    upper: float = math.inf
    chosen: np.ndarray | None = None
    leaves: np.ndarray = np.empty(0, dtype=np.int64)  # the edges that end in the leaves reached
    precise: bool = True  # false if the cost is too small beside the dearest cell's for the tolerances


class Program:
    def __init__(self, whole: Problem, additive: bool) -> None:
        self.whole, self.additive = whole, additive
        edges, cells, slots = len(whole.child), len(whole.cell_id), len(whole.slot_cell)
        self.cells, self.width = edges + np.arange(cells), edges + cells + slots + 1
        self.feature = np.repeat(np.arange(len(whole.feature_id)), np.diff(whole.cell_start))
        cuts, nodes = edges + cells + np.arange(slots), np.arange(len(whole.cut) - 1)
        left, right, cut = 2 * nodes + 2, 2 * nodes + 3, cuts[whole.cut[1:]]
        inner = np.flatnonzero(whole.child)
        is_root = np.isin(nodes + 1, whole.roots).astype(float)
        follows = np.setdiff1d(np.arange(slots), whole.view_start)
        blocks = [
            # What enters a node leaves it, on the side that its cut allows.
            (
                self._rows(
                    len(nodes), (nodes, left, 1), (nodes, right, 1), (whole.child[inner] - 1, inner, -1)
                ),
                is_root,
                is_root,
            ),
            (self._rows(len(nodes), (nodes, left, 1), (nodes, cut, -1)), -np.inf, 0),
            (self._rows(len(nodes), (nodes, right, 1), (nodes, cut, 1)), -np.inf, 1),
            # A feature is in one cell, and a cut's binary sums the cells on its left.
            (self._rows(len(whole.feature_id), (self.feature, self.cells, 1)), 1, 1),
            (
                self._rows(
                    slots,
                    (np.arange(slots), cuts, 1),
                    (np.arange(slots), self.cells[whole.slot_cell], -1),
                    (follows, cuts[follows - 1], -1),
                ),
                0,
                0,
            ),
        ]
        self.structure = [LinearConstraint(*block) for block in blocks if block[0].shape[0]]
        first_edges = 2 * whole.roots.astype(np.int64)
        group = np.append(0, whole.group)[np.searchsorted(first_edges, np.arange(edges), "right")]
        members = [np.flatnonzero((group == 0) | (group == g)) for g in range(1, max(len(whole.constant), 2))]
        self.conditions = self._rows(
            len(members), *((0 * e + g, e, whole.leaf[e]) for g, e in enumerate(members))
        )
        self.integrality = np.zeros(self.width)
        self.integrality[cuts] = 1

    def solve(
        self, cost: np.ndarray, goal: float, excluded: list[np.ndarray], nodes: int, deadline: float
    ) -> Solution:
        """The cheapest cells whose leaves sum to at most `goal`, and are none of the excluded sets."""
        whole, legal = self.whole, np.isfinite(cost)
        scale = _SCALE / max(cost[legal].max(initial=0), 1e-300)
        scaled = np.where(legal, cost, 0) * scale
        objective, highest = np.zeros(self.width), np.ones(self.width)
        highest[:2], highest[self.cells], highest[-1] = 0, legal, np.inf
        edges, features = np.arange(len(whole.leaf)), np.arange(len(whole.feature_id))
        rows = [self.conditions] + [self._rows(1, (0 * leaves, leaves, 1)) for leaves in excluded]
        constants = whole.constant[0] + (whole.constant[1:] if len(whole.constant) > 1 else np.zeros(1))
        limits = [*(goal - constants), *(len(leaves) - 1 for leaves in excluded)]
        if self.additive:
            objective[self.cells] = scaled
        else:
            objective[-1] = 1
            largest = np.full(len(features), self.width - 1)
            rows.append(
                self._rows(len(features), (self.feature, self.cells, scaled), (features, largest, -1))
            )
            limits += [0] * len(features)
        options = {
            "node_limit": nodes,
            "mip_rel_gap": 1e-7,
            "time_limit": max(deadline - time.monotonic(), 1e-3),
        }
        outcome = milp(
            objective,
            integrality=self.integrality,
            bounds=Bounds(0, highest),
            constraints=[*self.structure, LinearConstraint(vstack(rows), -np.inf, limits)],
            options=options,
        )
        # Cells left out cost more than the budget, or than an evasion already found.
        if outcome.status == _INFEASIBLE:
            return Solution(math.inf)
        lower = max(((outcome.get("mip_dual_bound") or 0) - _TOLERANCE) * (1 - 1e-7) / scale, 0)
        if outcome.x is None:
            return Solution(lower)
        chosen = np.flatnonzero(outcome.x[self.cells] > 0.5).astype(np.int32)
        upper = cost[chosen].sum() if self.additive else cost[chosen].max(initial=0)
        precise = upper == 0 or upper * scale >= _SCALE / 100 or outcome.status != 0
        leaves = np.flatnonzero((outcome.x[edges] > 0.5) & (whole.child == 0))
        return Solution(lower if upper * scale >= _SCALE / 100 else 0, upper, chosen, leaves, precise)

    def _rows(self, count: int, *entries: tuple[np.ndarray, np.ndarray, np.ndarray | float]) -> coo_array:
        rows, columns, values = (
            np.concatenate(part) for part in zip(*(np.broadcast_arrays(*e) for e in entries), strict=True)
        )
        return coo_array(
            (values.astype(float), (rows.astype(np.int64), columns.astype(np.int64))),
            shape=(count, self.width),
        )
