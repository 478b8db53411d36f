"""Solves one row's programs, under cost limits that rise until one holds the optimum."""

import math
import time
from dataclasses import dataclass, field

import numpy as np

from feint.evasion.bounds import EXACT
from feint.evasion.exact.cells import price_row
from feint.evasion.exact.moves import destinations, moves_of_row
from feint.evasion.exact.program import Program, Solution
from feint.evasion.exact.target import Target
from feint.evasion.networks.layered import Layered
from feint.evasion.networks.mixed_integer import add_network
from feint.evasion.trees.prepared import Prepared
from feint.evasion.trees.restriction import reachable
from feint.evasion.trees.scoring import score_cells

_ATTEMPTS, _EXCLUSIONS = 60, 12
_ABOVE_ZERO = 1e-150  # and still so when squared
_FURTHEST = 1e4  # times the values in play; much beyond that, the solver cannot tell a move from none
_NORM_ORDERS = {"l0": 1, "l1": 1, "l2": 2, "linf": np.inf}


@dataclass
class RowSolver:
    """Costs here are not squared."""

    target: Target
    trees: Prepared | None  # None for a linear model or a network
    i: int
    nodes: int
    lower: float = 0.0
    upper: float = math.inf
    values: np.ndarray | None = None
    chosen: np.ndarray | None = None
    excluded: list[np.ndarray] = field(default_factory=list)  # cells that pass only by the allowance for rounding
    tangents: list[np.ndarray] = field(default_factory=list)

    def __post_init__(self) -> None:
        target, limits = self.target, self.target.job.limits
        self.row = target.rows[self.i]
        self.moves = moves = moves_of_row(target.cells, target.values[self.i])
        self.feature = np.repeat(np.arange(len(moves.start) - 1), np.diff(moves.start))
        self.cost, self.rate, self.room = (each[: len(self.feature)] for each in (moves.cost, moves.rate, moves.room))
        self.rules, self.slack = self._binding_rules()
        self.steps = limits.step[target.partition.columns]
        self.valued = self.rules[:, self.feature].any(axis=0) | (self.trees is None)
        self.order = _NORM_ORDERS[limits.threat.norm]
        self.cost = np.nan_to_num(self.cost, nan=np.inf, posinf=np.inf)
        self.room = np.minimum(np.where(self.valued, self.room, 0), self._room_for_separate_rules())
        # A cost limit ends a move that has a price. A free one must be cut short, which is sure to lose nothing
        # only under rules of plain sums and differences.
        useful, size = self._useful_room()
        plain = np.isin(self.rules, [-1, 0, 1]).all() and np.isin(self.steps[self.rules.any(axis=0)], [0, 1]).all()
        enough = self.trees is not None and plain and (useful <= _FURTHEST * size).all()
        cut = np.where(enough | (self.rate == 0), np.minimum(useful if enough else np.inf, _FURTHEST * size), np.inf)
        self.complete, self.room = enough or not (self.room > cut).any(), np.minimum(self.room, cut)

    def _binding_rules(self) -> tuple[np.ndarray, np.ndarray]:
        """Their weights by feature, and how far each left side may rise. A blank that may be filled counts as 0."""
        limits, numbers = self.target.job.limits, self.target.job.numbers(self.row[None])
        (was,), _ = limits.rule_values(numbers)
        (values,), (noise,) = limits.rule_values(np.where(limits.fillable(numbers), 0.0, numbers))
        is_rounded = limits.rules[:, :-1][:, limits.long_integers & (np.abs(numbers[0]) >= 2**52)].any(axis=1)
        slack, binding = np.fmax(was, 0) - values + noise / np.where(is_rounded, 2, 4), ~np.isnan(values)
        return limits.rules[binding][:, self.target.partition.columns], slack[binding]

    def run(self) -> None:
        self._search()
        # A rule that is kept only to within rounding can hold in one program, and not in the next.
        self.lower = min(self.lower, self.upper)

    def _search(self) -> None:
        job = self.target.job
        deadline, known = time.monotonic() + (job.seconds or math.inf), job.lower[self.row]
        with np.errstate(over="ignore"):  # a ceiling that overflows is infinite, as it must be
            furthest = np.where(np.isinf(self.cost), 0, self.cost + self.rate * self.room)
            dearest = np.maximum.reduceat(furthest, self.moves.start[:-1])
            ceiling = float(np.linalg.norm(np.append(dearest, 0), self.order)) * (1 + 1e-9)
        top = min(ceiling, self.target.budget ** (1 / self.target.power), job.upper[self.row])
        if ceiling > 1e20:  # some move has no end, so the search must give up somewhere
            top = min(
                top,
                _FURTHEST
                * max(known, float(np.nan_to_num(self.cost + self.rate * self._useful_room()[1], posinf=0).max())),
            )
        cutoff = min(top, 1.5 * known if known > 0 else 1.0 if ceiling > 1e20 else top)
        hopeful = True
        for _ in range(_ATTEMPTS):
            if (program := self._program(cutoff, hopeful)) is None:
                return
            solution = program.solve(self.nodes, deadline)
            if hopeful and self.complete:
                beyond = math.inf if cutoff >= ceiling else max(math.nextafter(cutoff, math.inf), _ABOVE_ZERO)
                self.lower = max(self.lower, min(self._bound(program, solution, cutoff, deadline), beyond))
            cost = (
                math.inf if solution.costs is None else float(np.linalg.norm(np.append(solution.costs, 0), self.order))
            )
            if (
                self.order == 2
                and solution.costs is not None
                and solution.lower < cost * (1 - EXACT / 3)
                and self._slides(solution)
            ):
                self.tangents.append(solution.costs)
                self._keep(solution, cost)
                cutoff = min(top, max(cutoff if solution.precise else 0, cost * (1 + EXACT)))
            elif cost > cutoff * (1 + 1e-9):
                if (
                    cutoff >= top
                    or time.monotonic() > deadline
                    or (solution.costs is None and solution.lower < math.inf)
                ):
                    return
                cutoff = min(top, cost * (1 + EXACT), 30 * cutoff or top)
            elif not solution.precise and cost * (1 + 2 * EXACT) < cutoff:
                self._keep(solution, cost)
                cutoff = cost * (1 + EXACT)
            elif self._keep(solution, cost) or not hopeful:
                return
            elif self.trees is not None and len(self.excluded) < _EXCLUSIONS:
                self.excluded.append(self.moves.cell[solution.picked])
            else:
                hopeful, cutoff = False, min(top, 1.01 * cutoff)

    def _bound(self, program: Program, solution: Solution, cutoff: float, deadline: float) -> float:
        """A program whose rules mix tiny terms with large ones proves only what it also proves without them."""
        if not program.has_tiny_terms or solution.lower <= self.lower:
            return solution.lower
        # A network's own constraints span the same range, and cannot be made coarser.
        coarse = None if program.has_network else self._program(cutoff, hopeful=True, coarse=True)
        return 0.0 if coarse is None else min(solution.lower, coarse.solve(self.nodes, deadline).lower)

    def _slides(self, solution: Solution) -> bool:
        """Whether the program prices some of these moves by tangents, and has none at them yet."""
        known = any(np.allclose(costs, solution.costs, rtol=1e-9, atol=0) for costs in self.tangents)  # type: ignore[arg-type]
        return bool((self.rate * self.room).any()) and not known

    def _keep(self, solution: Solution, cost: float) -> bool:
        """Remember a solution if the model's own arithmetic should pass it."""
        target, chosen = self.target, self.moves.cell[solution.picked]
        values = destinations(target.cells, self.moves, solution.picked, solution.further)
        if self.trees is not None:
            passes = score_cells(self.trees.trees, chosen) <= self.trees.boundary.limit
        else:
            sums, rounding = target.model.sums(
                target.partition.with_values(target.job.numbers(self.row[None]), values[None])
            )
            passes = target.boundary.score(sums)[0] + rounding[0] <= target.boundary.sure
        if passes and cost < self.upper:
            self.upper, self.values, self.chosen = cost, values, chosen
        return bool(passes)

    def _program(self, cutoff: float, hopeful: bool, coarse: bool = False) -> Program | None:
        target, boundary = self.target, self.target.boundary
        stay = np.arange(len(self.cost)) == self.moves.start[self.feature]
        elsewhere = self.moves.cell[: len(stay)] != self.moves.cell[self.moves.start[self.feature]]
        usable = (self.cost <= cutoff * (1 + 1e-12)) & (stay | elsewhere | self.valued)
        with np.errstate(divide="ignore", invalid="ignore"):
            room = np.fmin(
                self.room, np.where(self.rate > 0, np.maximum(cutoff * (1 + 1e-12) - self.cost, 0) / self.rate, np.inf)
            )
        program = Program(self.moves, usable, room, self.steps, target.job.threat.norm)
        for weights, slack in zip(self.rules, self.slack, strict=True):
            program.add_rule(weights, slack, coarse)
        for costs in (
            [np.full(program.features, cutoff / 4**k) for k in range(4)] + self.tangents if self.order == 2 else ()
        ):
            program.add_tangents(costs)
        softness = math.log(len(boundary.plus)) * boundary.soft
        if self.trees is not None:
            whole, squared = self.trees.whole, target.power == 2
            cost = price_row(target.cells, target.values[self.i], squared)[1]
            trees = reachable(whole.problem._replace(cost=cost), min(cutoff**target.power, 1e300), target.additive)
            doubt = (
                2 * (whole.goal - whole.aim) + 1e-5 + softness + self.trees.boundary.limit - self.trees.boundary.sure
            )
            program.add_trees(trees, whole.goal - (0 if hopeful else doubt), self.excluded * hopeful)
            return program
        if isinstance(target.model, Layered):
            return self._with_network(program, cutoff, None if hopeful else softness + boundary.limit - boundary.sure)
        sums, slack = np.append(target.check.sums[self.row], 0), 2 * target.check.rounding[self.row]
        residuals = np.zeros((program.features, len(sums)))
        residuals[target.model.curved, :-1] = target.model.residuals(target.values[self.i : self.i + 1])[0]
        for plus, minus, offset in zip(boundary.plus, boundary.minus, boundary.offset, strict=True):
            score = sums[plus] - sums[minus] - offset
            need = (
                score - boundary.limit - slack
                if hopeful
                else score - boundary.sure + softness + slack + 1e-7 * abs(score)
            )
            program.add_line(target.model.lines(plus, minus, hopeful), residuals[:, plus] - residuals[:, minus], need)
        return program

    def _with_network(self, program: Program, cutoff: float, margin: float | None) -> Program | None:
        target, model = self.target, self.target.model
        with np.errstate(all="ignore"):
            region = target.regions.at(target.job.numbers(self.row[None]), np.array([cutoff * (1 + 1e-9)]))
        if margin is not None:
            lead = target.boundary.score(target.check.sums[self.row][None])[0] - target.boundary.limit
            margin += 2 * target.check.rounding[self.row] + 1e-6 * abs(lead)
        graph = model.graph([target.boundary])
        if (values := add_network(program, graph, region, margin)) is None:
            return None
        count, sizes = len(model.network.inputs), np.abs(values.floor) + values.width + graph.size
        program.add_inputs(model.terms, values, (graph.rounding * sizes)[:count] * (margin is None))
        return program

    def _room_for_separate_rules(self) -> np.ndarray:
        """By move: how far it can need to go on, behind trees, to offset all others in a rule that shares no column."""
        weights, near = np.abs(self.rules), self.moves.near[: len(self.feature)]
        room, first = np.full(weights.shape[1], np.inf), self.moves.start[:-1]
        is_shared = np.count_nonzero(weights, axis=0) > 1
        if self.trees is not None:
            with np.errstate(all="ignore"):
                changes = np.abs(np.nan_to_num(near) - np.nan_to_num(near[first])[self.feature])
                longest = np.maximum.reduceat(changes, first)
                for rule, slack in zip(weights, self.slack, strict=True):
                    if not is_shared[used := rule > 0].any():
                        room[used] = 2 * (rule[used] @ longest[used] + max(-slack, 0)) / rule[used] + self.steps[used]
        return room[self.feature]

    def _useful_room(self) -> tuple[np.ndarray, np.ndarray]:
        """By move: further than a chain of all the rules could push it, and the size of the values in play."""
        near = np.abs(np.nan_to_num(self.moves.near[: len(self.feature)], posinf=0, neginf=0))
        sizes, weights = np.maximum.reduceat(near, self.moves.start[:-1]) + 1, np.abs(self.rules)
        ruled = weights.any(axis=0)
        sizes = pushed = np.where(ruled, sizes[ruled].max(initial=0), sizes)
        for _ in weights:
            pushed = np.maximum(pushed, ((weights @ pushed + np.abs(self.slack))[:, None] * (weights > 0)).max(axis=0))
        return 2 * pushed[self.feature], sizes[self.feature]
