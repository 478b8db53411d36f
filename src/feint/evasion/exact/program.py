"""One row's evasion as a mixed-integer program, for HiGHS.

Each feature makes one of its moves, and may go on from there. Trees add a binary for each cut and a flow for
each branch, as in Kantchelian et al.
"""

import math
import time
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import Bounds, LinearConstraint, milp
from scipy.sparse import coo_array

from feint.evasion.exact.moves import Moves
from feint.evasion.linear.knapsack import Lines
from feint.evasion.trees.layout import Problem

_SCALE = 1e4  # the objective at the dearest move
_TOLERANCE = 2e-6  # HiGHS stops within an absolute gap of 1e-6
_OPTIMAL, _INFEASIBLE = 0, 2


class Solution(NamedTuple):
    lower: float  # costs are not squared here
    costs: np.ndarray | None = None  # by feature
    picked: np.ndarray = np.empty(0, dtype=np.int64)  # by feature: its move
    further: np.ndarray = np.empty(0)
    precise: bool = True  # false if the cost is too small beside the dearest move's for the solver's tolerances


class Program:
    def __init__(self, moves: Moves, usable: np.ndarray, room: np.ndarray, steps: np.ndarray, norm: str) -> None:
        """`room` is how far each move may go on, and is finite."""
        self.highest: list[np.ndarray] = []
        self.whole: list[np.ndarray] = []
        self.entries: list[tuple[np.ndarray, ...]] = []
        self.sides: list[np.ndarray] = []
        self.moves, self.norm, self.features = moves, norm, len(steps)
        self.move = np.flatnonzero(usable)
        self.feature = np.searchsorted(moves.start, self.move, "right") - 1
        room, step = room[self.move], steps[self.feature]
        self.stride = np.where(step > 0, step, room)  # the length of one unit of `goes`
        most = np.floor(room / np.where(room > 0, self.stride, 1) + 1e-9)
        # The cuts imply that moves are whole, but left to work that out, HiGHS's presolve loses solutions.
        self.takes = self.variables(len(self.move), 1, True)
        self.goes = self.variables(len(self.move), most, step > 0)
        self.constrain(self.features, 1, 1, (self.feature, self.takes, 1))
        on = np.flatnonzero(most)
        self.constrain(
            len(on), -np.inf, 0, (np.arange(len(on)), self.goes[on], 1), (np.arange(len(on)), self.takes[on], -most[on])
        )
        cost, rate = moves.cost[self.move], moves.rate[self.move] * self.stride * (most > 0)
        self.scale = max((cost + rate * most).max(initial=0), 1e-300) / (_SCALE**0.5 if norm == "l2" else _SCALE)
        self.cost, self.rate = cost / self.scale, rate / self.scale
        self.slides = np.bincount(self.feature, self.rate > 0, self.features) > 0
        self.totals = self.variables({"linf": 1, "l2": self.features}.get(norm, 0), np.inf, False)
        if norm == "linf":
            self.constrain(self.features, -np.inf, 0, *self._costs(1), (np.arange(self.features), self.totals[0], -1))

    def variables(self, count: int, highest: Any, whole: Any) -> np.ndarray:
        first = sum(map(len, self.highest))
        self.highest.append(np.broadcast_to(highest, count).astype(float))
        self.whole.append(np.broadcast_to(whole, count).astype(float))
        return first + np.arange(count)

    def constrain(self, count: int, low: Any, high: Any, *entries: tuple[Any, Any, Any]) -> None:
        """Add `count` constraints from entries of row, variable and weight."""
        first = sum(side.shape[1] for side in self.sides)
        self.sides.append(np.array([np.broadcast_to(low, count), np.broadcast_to(high, count)], dtype=float))
        self.entries += [tuple(np.broadcast_arrays(np.add(rows, first), *rest)) for rows, *rest in entries]

    def add_tangents(self, costs: np.ndarray) -> None:
        """Under l2, bound each feature's squared cost from below by its tangent at these costs."""
        at = costs / self.scale * self.slides
        self.constrain(
            self.features,
            -np.inf,
            at**2,
            *self._costs(2 * at[self.feature]),
            (np.arange(self.features), self.totals, -1),
        )

    def add_rule(self, weights: np.ndarray, slack: float) -> None:
        """The features' changes, weighted, sum to at most `slack`, unless one of them is blanked."""
        weight, near = weights[self.feature], self.moves.near[self.move]
        with np.errstate(invalid="ignore"):
            change = weight * np.nan_to_num(near - self.moves.near[self.moves.start[self.feature]], posinf=0, neginf=0)
        slide = weight * self.moves.direction[self.move] * self.stride * (self.highest[1] > 0)
        change -= (np.abs(change).sum() + np.abs(slide) @ self.highest[1]) * (np.isnan(near) & (weight != 0))
        sizes = np.abs(np.append(change, slide))
        if sizes.any():
            # The solver's tolerances are absolute, so the smallest term is brought to 1 if the largest allows.
            unit = max(sizes[sizes > 0].min(), sizes.max() / 1e7) / 10
            self.constrain(1, -np.inf, slack / unit, (0, self.takes, change / unit), (0, self.goes, slide / unit))

    def add_line(self, lines: Lines, residuals: np.ndarray, need: float) -> None:
        """A linear score must fall by `need`."""
        cell, stay = self.moves.cell[self.move], self.move == self.moves.start[self.feature]
        term = lines.intercept[cell] + lines.slope[cell] * np.nan_to_num(self.moves.near[self.move])
        change = np.where(stay, 0, term + lines.doubt[cell] - (term[stay] + residuals)[self.feature])
        slide = lines.slope[cell] * self.moves.direction[self.move] * self.stride
        unit = max(abs(need), 1e-6 * np.abs(np.append(change, slide)).max(), 1e-300) / 100
        self.constrain(1, -np.inf, -need / unit, (0, self.takes, change / unit), (0, self.goes, slide / unit))

    def add_trees(self, trees: Problem, goal: float, excluded: list[np.ndarray]) -> None:
        """The leaves must sum to at most `goal`, and be none of the sets that some rows of cells reach."""
        used, which = np.unique(trees.cut[1:].astype(np.int64), return_inverse=True)
        cuts, flows = self.variables(len(used), 1, True), self.variables(len(trees.child), 1, False)
        nodes = np.arange(len(which))
        left, right, inner = flows[2::2], flows[3::2], np.flatnonzero(trees.child)
        is_root = np.isin(nodes + 1, trees.roots)
        self.constrain(
            len(nodes),
            is_root,
            is_root,
            (nodes, left, 1),
            (nodes, right, 1),
            (trees.child[inner] - 1, flows[inner], -1),
        )
        self.constrain(len(nodes), -np.inf, 0, (nodes, left, 1), (nodes, cuts[which], -1))
        self.constrain(len(nodes), -np.inf, 1, (nodes, right, 1), (nodes, cuts[which], 1))
        # A cut's binary is the one before it in its view, plus the moves into the cells between the two.
        views, following = trees.slot_view[used], np.searchsorted(used, np.arange(len(trees.slot_cell)))
        slots = np.flatnonzero(np.append(views, -1)[following] == trees.slot_view)
        between = coo_array(
            (np.ones(len(slots)), (following[slots], trees.slot_cell[slots])), (len(used), len(trees.cell_id))
        )
        entering = coo_array(
            (np.ones(len(self.move)), (self.moves.cell[self.move], self.takes)), (len(trees.cell_id), len(self.move))
        )
        joined, chained = (between @ entering).tocoo(), np.flatnonzero(views[1:] == views[:-1])
        self.constrain(
            len(used),
            0,
            0,
            (np.arange(len(used)), cuts, 1),
            (chained + 1, cuts[chained], -1),
            (joined.row, joined.col, -1),
        )
        edges = np.arange(2, len(flows))
        group = trees.group[np.searchsorted(trees.roots, edges // 2)]
        for own in range(1, len(trees.constant)) or [0]:
            members, constant = edges[np.isin(group, [0, own])], trees.constant[list({0, own})].sum()
            self.constrain(1, -np.inf, goal - constant, (0, flows[members], trees.leaf[members]))
        for cells in excluded:
            leaves = _leaves_reached(trees, cells)
            self.constrain(1, -np.inf, len(leaves) - 1, (0, flows[leaves], 1))

    def solve(self, nodes: int, deadline: float) -> Solution:
        spare = self.variables(1, 0, False)  # HiGHS needs one, even where no feature matters
        highest, (low, high) = np.concatenate(self.highest), np.hstack(self.sides)
        rows, columns, weights = (np.concatenate([np.ravel(e[k]) for e in self.entries]) for k in range(3))
        objective = np.zeros(spare[0] + 1)
        objective[self.totals] = 1
        if self.norm == "l2":
            objective[self.takes] = self.cost**2 * ~self.slides[self.feature]
        elif self.norm != "linf":
            objective[self.takes], objective[self.goes] = self.cost, self.rate
        matrix = coo_array((weights.astype(float), (rows.astype(int), columns.astype(int))), (len(low), len(highest)))
        options = {"node_limit": nodes, "mip_rel_gap": 1e-7, "time_limit": max(deadline - time.monotonic(), 1e-3)}
        options["presolve"] = not self.highest[1].any()  # trusted only where every choice is a plain binary
        constraints, whole = LinearConstraint(matrix, low, high), np.concatenate(self.whole)
        outcome = milp(
            objective, integrality=whole, bounds=Bounds(0, highest), constraints=constraints, options=options
        )
        if outcome.status == _INFEASIBLE:  # which is also SciPy's status for a model that HiGHS rejects
            return Solution(math.inf if "HiGHS Status 8" in outcome.message else 0)
        bound = outcome.get("mip_dual_bound")
        bound = max(((bound or 0) - _TOLERANCE) * (1 - 1e-7), 0)
        lower = (math.sqrt(bound) if self.norm == "l2" else bound) * self.scale
        if outcome.x is None:
            return Solution(lower)
        order = np.lexsort([outcome.x[self.takes], self.feature])
        taken = order[np.searchsorted(self.feature[order], np.arange(self.features), "right") - 1]
        units = np.where(self.whole[1], np.round(outcome.x[self.goes]), outcome.x[self.goes])[taken].clip(0)
        costs = (self.cost[taken] + self.rate[taken] * units) * self.scale
        precise = outcome.status != _OPTIMAL or not costs.any() or outcome.fun >= _SCALE / 100
        return Solution(
            lower if outcome.fun >= _SCALE / 100 else 0, costs, self.move[taken], units * self.stride[taken], precise
        )

    def _costs(self, factor: Any) -> list[tuple[Any, Any, Any]]:
        return [(self.feature, self.takes, self.cost * factor), (self.feature, self.goes, self.rate * factor)]


def _leaves_reached(trees: Problem, cells: np.ndarray) -> np.ndarray:
    own_slot = np.flatnonzero(np.isin(trees.slot_cell, cells))  # one for each view
    node, edge = trees.roots.astype(np.int64), np.zeros(len(trees.roots), dtype=np.int64)
    while node.any():
        edge = np.where(node > 0, 2 * node + (own_slot[trees.slot_view[trees.cut[node]]] > trees.cut[node]), edge)
        node = trees.child[edge].astype(np.int64)
    return edge
