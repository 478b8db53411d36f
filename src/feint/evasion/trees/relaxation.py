"""The Lagrangian bound: the lowest score that the cost limit allows if trees may disagree, at a price.

Each edge has a price, which a tree pays for taking it and which the feature earns for a cell on that side.
The budget has a rate, and the conditions have weights that sum to 1. For any of these at zero or above, trees
and features choose independently, and their total is a true lower bound. Subgradient steps raise it, so the
constants here affect speed alone.
"""

import numpy as np

from feint.evasion.exact.compiling import kernel, leaf_kernel
from feint.evasion.trees.layout import Problem, Proof

_TREE_MEMORY, _FEATURE_MEMORY = 0.67, 0.8  # steps follow running averages of both sides' choices
_REVIEW, _HORIZON = 10, 7  # give up once the last 10 steps' gain, 7 times over, would not reach the goal


@kernel
def relax(problem: Problem, start: Proof, cutoff: float, additive: bool, goal: float, steps: int) -> tuple[Proof, int]:
    """Raise the bound from the problem's prices, which change in place. Also returns the steps taken."""
    nodes, cells, slots, trees = (len(problem.cut), len(problem.cost), len(problem.slot_cell), len(problem.roots))
    subtree, turn, flow = np.zeros(nodes), np.zeros(nodes, np.uint8), np.zeros(2 * nodes)
    left_share, pull = np.zeros(slots), np.zeros(slots)
    excess, share, recent = np.empty(cells), np.zeros(cells), np.zeros(cells)
    weight, sums = start.weight.copy(), np.empty(len(start.weight))
    scale, spread = _step_scales(problem)
    room = cutoff - problem.spent
    free = room - _least_cost(problem.cell_start, problem.cost) if additive else 0.0
    rate = 0.5 * spread * trees / free if free > 0 and start.rate == 0 else start.rate
    rate_scale, damping, stalled = 0.3 * trees, 0.55, 0
    stride = overspend = tree_mass = feature_mass = 0.0
    best = reviewed = -np.inf
    step = 0
    while True:
        step += 1
        bound, norm = _price_trees(problem, weight, scale, left_share, stride, tree_mass, flow, pull, subtree, turn)
        _follow_trees(problem, turn, flow, sums)
        chosen, spent = _choose_cells(problem, rate, pull, step, excess, recent, share)
        bound += chosen - rate * room
        tree_mass, feature_mass = tree_mass * _TREE_MEMORY + 1, feature_mass * _FEATURE_MEMORY + 1
        if bound > best:
            best, stalled = bound, 0
        else:
            stalled += 1
            damping *= 0.7 if stalled % 3 == 0 else 1.0
        if bound > goal or step == steps or (step % _REVIEW == 0 and (best - reviewed) * _HORIZON < goal - best):
            break
        reviewed = best if step % _REVIEW == 0 else reviewed
        _share_sides(problem.view_start, problem.slot_cell, recent, feature_mass, left_share)
        if step == 1:
            norm = _first_norm(problem, scale, left_share, flow)
        if free > 0:
            overspend += ((spent - room) / free - overspend) / feature_mass
        # Polyak's step, aimed a little past the goal.
        shortfall = goal - bound + 0.2 * (spread + goal - best)
        stride = min(damping * shortfall / (norm + rate_scale * overspend**2 + 1e-3), 0.3 * spread)
        if free > 0:
            rate = min(max(rate + stride * rate_scale * overspend / free, rate * 0.7), rate * 1.4)
        _reweigh(weight, sums, damping / (spread * np.sqrt(trees)))
    _normalise(problem.cell_start, step * (step + 1) / 2, excess, share)
    return Proof(bound, subtree, excess, share, weight, rate, cutoff), step


@kernel
def _step_scales(problem: Problem) -> tuple[np.ndarray, float]:
    """Each node's step size, by how much hangs on it, and the mean range of a tree's leaves."""
    child, leaf, nodes = problem.child, problem.leaf, len(problem.cut)
    low, high, scale = np.zeros(nodes), np.zeros(nodes), np.empty(nodes)
    for node in range(1, nodes):
        left, right = 2 * node, 2 * node + 1
        low[node] = min(low[child[left]] + leaf[left], low[child[right]] + leaf[right])
        high[node] = max(
            high[child[left]] + leaf[left] if leaf[left] < np.inf else -np.inf,
            high[child[right]] + leaf[right] if leaf[right] < np.inf else -np.inf,
        )
    spread = 1e-9
    for tree in range(len(problem.roots)):
        spread += (high[problem.roots[tree]] - low[problem.roots[tree]]) / len(problem.roots)
    for node in range(nodes):
        scale[node] = 0.2 + (high[node] - low[node]) * (0.8 / spread)
    return scale, spread


@leaf_kernel
def _least_cost(cell_start: np.ndarray, cost: np.ndarray) -> float:
    total = 0.0
    for feature in range(len(cell_start) - 1):
        least = np.inf
        for cell in range(cell_start[feature], cell_start[feature + 1]):
            least = min(least, cost[cell])
        total += least
    return total


@leaf_kernel
def _price_trees(
    problem: Problem,
    weight: np.ndarray,
    scale: np.ndarray,
    left_share: np.ndarray,
    stride: float,
    mass: float,
    flow: np.ndarray,
    pull: np.ndarray,
    subtree: np.ndarray,
    turn: np.ndarray,
) -> tuple[float, float]:
    """Raise the prices of edges that trees take more than features do, then find each node's cheapest path.

    Returns the trees' part of the bound, and the squared length of the step's direction.
    """
    cut, child, leaf, price, roots = problem.cut, problem.child, problem.leaf, problem.price, problem.roots
    bound, norm, per_mass, first, tree = 0.0, 0.0, 1 / max(mass, 1.0), 1, 0
    for group in range(len(weight)):
        worth, begin = weight[group], tree
        while tree < len(roots) and problem.group[tree] == group:
            tree += 1
        end = np.int64(roots[tree - 1]) + 1 if tree else 1
        for node in range(np.uint32(first), np.uint32(end)):
            slot, size = cut[node], scale[node]
            wants_left = flow[2 * node] * per_mass - left_share[slot]
            wants_right = flow[2 * node + 1] * per_mass - 1 + left_share[slot]
            flow[2 * node] *= _TREE_MEMORY
            flow[2 * node + 1] *= _TREE_MEMORY
            left = max(price[2 * node] + stride * size * wants_left, 0.0)
            right = max(price[2 * node + 1] + stride * size * wants_right, 0.0)
            price[2 * node], price[2 * node + 1] = left, right
            norm += size * (wants_left * wants_left * (left > 0) + wants_right * wants_right * (right > 0))
            # A feature earns every left price, and gives up `pull` for each cut that it passes.
            bound -= left
            pull[slot] += left - right
            left += worth * leaf[2 * node] + subtree[child[2 * node]]
            right += worth * leaf[2 * node + 1] + subtree[child[2 * node + 1]]
            subtree[node], turn[node] = min(left, right), right < left
        first = end
        bound += worth * problem.constant[group]
        for member in range(begin, tree):
            bound += subtree[roots[member]]
    return bound, norm


@leaf_kernel
def _follow_trees(problem: Problem, turn: np.ndarray, flow: np.ndarray, sums: np.ndarray) -> None:
    for group in range(len(sums)):
        sums[group] = problem.constant[group]
    for tree in range(len(problem.roots)):
        node, edge = problem.roots[tree], 0
        while node:
            edge = 2 * node + turn[node]
            flow[edge] += 1
            node = problem.child[edge]
        sums[problem.group[tree]] += problem.leaf[edge]


@leaf_kernel
def _choose_cells(
    problem: Problem,
    rate: float,
    pull: np.ndarray,
    step: int,
    excess: np.ndarray,
    recent: np.ndarray,
    share: np.ndarray,
) -> tuple[float, float]:
    """Give each feature its best cell at these prices. Returns the features' part of the bound, and their cost."""
    cost, cell_start, view_start = problem.cost, problem.cell_start, problem.view_start
    for cell in range(len(cost)):
        excess[cell] = rate * cost[cell]
        recent[cell] *= _FEATURE_MEMORY
    for view in range(len(view_start) - 1):
        running = 0.0
        for slot in range(np.uint32(view_start[view]), np.uint32(view_start[view + 1])):
            excess[problem.slot_cell[slot]] += running
            running += pull[slot]
            pull[slot] = 0
    total = spent = 0.0
    for feature in range(len(cell_start) - 1):
        choice, least, price = np.uint32(0), np.inf, np.inf
        for cell in range(np.uint32(cell_start[feature]), np.uint32(cell_start[feature + 1])):
            if (excess[cell] < least) | ((excess[cell] == least) & (cost[cell] < price)):
                choice, least, price = np.uint32(cell), excess[cell], cost[cell]
        total, spent = total + least, spent + price
        recent[choice] += 1
        share[choice] += step
    return total, spent


@leaf_kernel
def _share_sides(
    view_start: np.ndarray, slot_cell: np.ndarray, recent: np.ndarray, mass: float, left: np.ndarray
) -> None:
    per_mass = 1 / mass
    for view in range(len(view_start) - 1):
        running = 0.0
        for slot in range(np.uint32(view_start[view]), np.uint32(view_start[view + 1])):
            running += recent[slot_cell[slot]]
            left[slot] = running * per_mass


@leaf_kernel
def _first_norm(problem: Problem, scale: np.ndarray, left_share: np.ndarray, flow: np.ndarray) -> float:
    """Later steps reuse the length of the direction before them, but the first has none."""
    norm = 0.0
    for edge in range(2, len(flow)):
        wants = flow[edge] - abs((edge & 1) - left_share[problem.cut[edge >> 1]])
        norm += scale[edge >> 1] * wants * wants * ((wants > 0) | (problem.price[edge] > 0))
    return norm


@leaf_kernel
def _reweigh(weight: np.ndarray, sums: np.ndarray, size: float) -> None:
    """Shift weight to the conditions that the trees' choices leave furthest from being met."""
    mean = total = 0.0
    for group in range(1, len(weight)):
        mean += weight[group] * sums[group]
    for group in range(1, len(weight)):
        weight[group] = max(weight[group] * (1 + min(max(size * (sums[group] - mean), -0.5), 1.0)), 1e-4)
        total += weight[group]
    for group in range(1, len(weight)):
        weight[group] /= total


@leaf_kernel
def _normalise(cell_start: np.ndarray, mass: float, excess: np.ndarray, share: np.ndarray) -> None:
    for feature in range(len(cell_start) - 1):
        least = np.inf
        for cell in range(cell_start[feature], cell_start[feature + 1]):
            least = min(least, excess[cell])
        for cell in range(cell_start[feature], cell_start[feature + 1]):
            excess[cell] -= least
            share[cell] /= mass
