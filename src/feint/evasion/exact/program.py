"""One row's evasion as a mixed-integer program, for HiGHS.

Each feature makes one of its moves, and may go on from there. Trees add a binary for each cut and a flow for
each branch, as in Kantchelian et al.
"""

import math
import time
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import coo_array

from feint.evasion.exact.linear_program import OPTIMAL, LinearProgram
from feint.evasion.exact.moves import Moves
from feint.evasion.linear.knapsack import Lines
from feint.evasion.linear.terms import Terms
from feint.evasion.networks.mixed_integer import Values
from feint.evasion.trees.layout import Problem

_SCALE = 1e4  # the objective at the dearest move
_TOLERANCE = 2e-6  # HiGHS stops within an absolute gap of 1e-6
_SMALLEST_TERM = 1e-5  # of a rule's largest. With smaller ones, HiGHS was seen to lose solutions.


class Solution(NamedTuple):
    lower: float  # costs are not squared here
    costs: np.ndarray | None = None  # by feature
    picked: np.ndarray = np.empty(0, dtype=np.int64)  # by feature: its move
    further: np.ndarray = np.empty(0)
    precise: bool = True  # false if the cost is too small beside the dearest move's for the solver's tolerances


class Program(LinearProgram):
    def __init__(self, moves: Moves, usable: np.ndarray, room: np.ndarray, steps: np.ndarray, norm: str) -> None:
        """`room` is how far each move may go on, and is finite."""
        super().__init__()
        self.moves, self.norm, self.features, self.has_network = moves, norm, len(steps), False
        self.has_tiny_terms = False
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

    def add_rule(self, weights: np.ndarray, slack: float, coarse: bool = False) -> None:
        """The features' changes, weighted, sum to at most `slack`, unless one of them ends up blank.

        A `coarse` rule leaves its tiny terms out, in the attacker's favour.
        """
        weight, near = weights[self.feature], self.moves.near[self.move]
        with np.errstate(invalid="ignore"):
            own = self.moves.near[self.moves.start[self.feature]]
            change = weight * np.nan_to_num(near - np.where(np.isnan(own), 0, own), posinf=0, neginf=0)
        slide = weight * self.moves.direction[self.move] * self.stride * (self.highest[1] > 0)
        release = np.abs(change).sum() + np.abs(slide) @ self.highest[1] + max(-slack, 0)
        change -= release * (np.isnan(near) & (weight != 0))
        terms = np.array([change, slide])
        is_tiny = (terms != 0) & (np.abs(terms) < _SMALLEST_TERM * np.abs(terms).max(initial=0))
        self.has_tiny_terms |= bool(is_tiny.any())
        if coarse:
            slack -= (terms * self.highest[:2])[is_tiny & (terms < 0)].sum()
            change, slide = np.where(is_tiny, 0, terms)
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

    def add_inputs(self, terms: Terms, values: Values, rounding: np.ndarray) -> None:
        """Tie a network's inputs, which are the sums of `terms`, to the moves."""
        cell, count, self.has_network = self.moves.cell[self.move], len(rounding), True
        floor, unit = (
            values.floor[:count],
            np.maximum(values.width[:count], 1e-9 * np.abs(values.floor[:count]) + 1e-30),
        )
        own = np.array([signal.column for signal in terms.model.inputs]) == terms.partition.columns[self.feature, None]
        moves, inputs = np.nonzero(own)
        slope, doubt = terms.slope[cell[moves], inputs], terms.error[cell[moves], inputs] + rounding[inputs]
        level = terms.intercept[cell[moves], inputs] + slope * np.nan_to_num(self.moves.near[self.move[moves]])
        slide = slope * (self.moves.direction[self.move] * self.stride * (self.highest[1] > 0))[moves]
        shared = (
            (inputs, self.goes[moves], slide / unit[inputs]),
            (np.arange(count), values.variables[:count], -values.width[:count] / unit),
        )
        for side, ends in ((-1, (-np.inf, 0)), (1, (0, np.inf))):
            self.constrain(
                count,
                *ends,
                (inputs, self.takes[moves], (level + side * doubt - floor[inputs]) / unit[inputs]),
                *shared,
            )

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
        objective = np.zeros(spare[0] + 1)
        objective[self.totals] = 1
        if self.norm == "l2":
            objective[self.takes] = self.cost**2 * ~self.slides[self.feature]
        elif self.norm != "linf":
            objective[self.takes], objective[self.goes] = self.cost, self.rate
        # Presolve is trusted only where every choice is a plain binary.
        presolve = not (self.highest[1].any() or self.has_network)
        outcome = self.minimize(
            objective, deadline - time.monotonic(), node_limit=nodes, mip_rel_gap=1e-7, presolve=presolve
        )
        if outcome.infeasible:
            return Solution(math.inf)
        bound = outcome.get("mip_dual_bound")
        bound = max(((bound or 0) - _TOLERANCE) * (1 - 1e-7), 0)
        lower = (math.sqrt(bound) if self.norm == "l2" else bound) * self.scale
        if outcome.x is None:
            return Solution(lower)
        order = np.lexsort([outcome.x[self.takes], self.feature])
        taken = order[np.searchsorted(self.feature[order], np.arange(self.features), "right") - 1]
        units = np.where(self.whole[1], np.round(outcome.x[self.goes]), outcome.x[self.goes])[taken].clip(0)
        costs = (self.cost[taken] + self.rate[taken] * units) * self.scale
        precise = outcome.status != OPTIMAL or not costs.any() or outcome.fun >= _SCALE / 100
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
