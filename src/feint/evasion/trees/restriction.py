"""Shrinks a problem to what can still be part of an evasion within the cost limit."""

import numpy as np

from feint.evasion.exact.compiling import entry_point, kernel, leaf_kernel
from feint.evasion.trees.layout import Problem, Proof

SUMMING = 1e-12
"""Relative allowance for the order in which costs are added."""

NO_CUT = -1


@kernel
def restrict(
    problem: Problem, proof: Proof, cut: int, side: int, cutoff: float, additive: bool, goal: float
) -> tuple[bool, Problem]:
    """The problem with cost at most `cutoff`, on one side of `cut` if there is one. False if it is hopeless."""
    limit = cutoff * (1 + SUMMING * additive) - problem.spent
    gap = goal - proof.bound - proof.rate * (proof.cutoff - cutoff)
    cells, proved = len(problem.cost), gap < np.inf
    cost, extra, excess = np.empty(cells), np.empty(cells), np.empty(cells * proved)
    for cell in range(cells):
        cost[cell] = problem.cost[cell] if problem.cost[cell] <= limit else np.inf
    if cut != NO_CUT:
        view = problem.slot_view[cut]
        for slot in range(problem.view_start[view], problem.view_start[view + 1]):
            if (slot > cut) != side:
                cost[problem.slot_cell[slot]] = np.inf
    room, slack, settled = limit, gap, False
    while not settled:
        room = limit - _above_least(problem.cell_start, cost, cost, 1.0 * additive, extra)
        if proved:
            slack = gap - _above_least(problem.cell_start, cost, proof.excess, 1.0, excess)
        if not (room >= 0 and slack >= 0):
            return False, problem
        settled = True
        for cell in range(cells * (proved or room < limit)):
            if cost[cell] < np.inf and (extra[cell] > room or (proved and excess[cell] > slack)):
                cost[cell], settled = np.inf, False
    toll = tolls(problem.view_start, problem.slot_cell, extra)
    proof_toll = tolls(problem.view_start, problem.slot_cell, excess) if proved else toll
    trees, least = _prune_trees(problem, proof, toll, proof_toll, room, slack)
    if worst_condition(least) > goal:
        return False, problem
    return True, _renumber(trees, cost, additive)


@entry_point
def reachable(problem: Problem, cutoff: float, additive: bool) -> Problem:
    """Only the nodes that a row can reach within the cutoff, on the same cells. Its own cells must cost 0."""
    limit, extra, nothing = cutoff * (1 + SUMMING), np.empty(len(problem.cost)), np.empty(0)
    for cell in range(len(extra)):
        extra[cell] = problem.cost[cell] * additive if problem.cost[cell] <= limit else np.inf
    toll = tolls(problem.view_start, problem.slot_cell, extra)
    return _prune_trees(
        problem, Proof(-np.inf, nothing, nothing, nothing, nothing, 0.0, 0.0), toll, toll, limit, np.inf
    )[0]


@leaf_kernel
def worst_condition(sums: np.ndarray) -> float:
    """The score, from the groups' sums."""
    worst = -np.inf if len(sums) > 1 else 0.0
    for group in range(1, len(sums)):
        worst = max(worst, sums[group])
    return sums[0] + worst


@leaf_kernel
def _above_least(
    cell_start: np.ndarray, cost: np.ndarray, amount: np.ndarray, factor: float, above: np.ndarray
) -> float:
    """How far each live cell's amount is above its feature's least, times a factor. Returns the leasts' sum."""
    total = 0.0
    for feature in range(len(cell_start) - 1):
        first, end, least = np.uint32(cell_start[feature]), np.uint32(cell_start[feature + 1]), np.inf
        for cell in range(first, end):
            least = min(least, amount[cell] if cost[cell] < np.inf else np.inf)
        if least == np.inf:
            return np.inf
        for cell in range(first, end):
            above[cell] = (amount[cell] - least) * factor if cost[cell] < np.inf else np.inf
        total += least * factor
    return total


@kernel
def tolls(view_start: np.ndarray, slot_cell: np.ndarray, by_cell: np.ndarray) -> np.ndarray:
    """At 2 * cut + side, the least entry among the cells on that side."""
    toll = np.empty(2 * len(slot_cell))
    for view in range(len(view_start) - 1):
        first, end = np.uint32(view_start[view]), np.uint32(view_start[view + 1])
        left = right = np.inf
        for slot in range(first, end):
            mirror = np.uint32(first + end - 1 - slot)
            left = min(left, by_cell[slot_cell[slot]])
            toll[2 * slot], toll[2 * mirror + 1] = left, right
            right = min(right, by_cell[slot_cell[mirror]])
    return toll


@kernel
def _prune_trees(
    problem: Problem, proof: Proof, toll: np.ndarray, proof_toll: np.ndarray, room: float, gap: float
) -> tuple[Problem, np.ndarray]:
    """The problem with only the nodes that the budget reaches, and the least that each group can sum to.

    A path that costs more than `room` is never taken, so its split disappears. One that lifts the bound by
    more than `gap` could be taken but evades nothing, so it ends in an infinite leaf.
    """
    cuts, old_child, old_leaf, price = problem.cut, problem.child, problem.leaf, problem.price
    slot_view, view_feature, subtree = problem.slot_view, problem.view_feature, proof.subtree
    size, proved = len(cuts), gap < np.inf
    roots, groups = np.empty(len(problem.roots), np.uint32), np.empty(len(problem.roots), np.int32)
    new_cut, new_price = np.empty(size, np.uint32), np.empty(2 * size)
    child, leaf, lowest = np.empty(2 * size, np.uint32), np.empty(2 * size), np.empty(size)
    new_cut[0] = child[0] = child[1] = leaf[0] = leaf[1] = new_price[0] = new_price[1] = lowest[0] = 0
    # Cuts on one feature overlap, so a path pays only for the dearest of them.
    paid, proof_paid = np.zeros(len(problem.feature_id)), np.zeros(len(problem.feature_id))
    open_edge, left_child, saved = np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty((size, 5))
    count, trees, constant, least = 1, 0, problem.constant.copy(), problem.constant.copy()

    for tree in range(len(problem.roots)):
        node, depth, spent, lift, value = np.int64(problem.roots[tree]), 0, 0.0, 0.0, 0.0
        group = problem.group[tree]
        while node or depth:
            if node:
                cut = cuts[node]
                feature = np.uint32(view_feature[slot_view[cut]])
                afford = room - spent + paid[feature]
                left_closed, right_closed = toll[2 * cut] > afford, toll[2 * cut + 1] > afford
                edge = 2 * node + (left_closed and toll[2 * cut] > 0)
                forks = not (left_closed or right_closed)
                if forks:
                    open_edge[depth] = edge
                    saved[depth, 0], saved[depth, 1] = spent, paid[feature]
                    saved[depth, 2], saved[depth, 3] = lift, proof_paid[feature]
                    depth += 1
            else:
                result = 0
                while depth:
                    edge = np.int64(open_edge[depth - 1])
                    node = edge >> 1
                    cut = cuts[node]
                    feature = np.uint32(view_feature[slot_view[cut]])
                    spent, paid[feature] = saved[depth - 1, 0], saved[depth - 1, 1]
                    lift, proof_paid[feature] = saved[depth - 1, 2], saved[depth - 1, 3]
                    if not edge & 1:
                        break
                    depth -= 1
                    first, first_value = left_child[depth], saved[depth, 4]
                    if first or result or first_value != value:
                        new_cut[count] = cut
                        if proved:
                            new_price[2 * count], new_price[2 * count + 1] = (price[2 * node], price[2 * node + 1])
                        else:
                            new_price[2 * count] = new_price[2 * count + 1] = 0
                        child[2 * count], child[2 * count + 1] = first, result
                        leaf[2 * count], leaf[2 * count + 1] = first_value, value
                        lowest[count] = min(lowest[first] + first_value, lowest[result] + value)
                        result, value = count, 0.0
                        count += 1
                if not depth:
                    node = -result
                    break
                left_child[depth - 1], saved[depth - 1, 4] = result, value
                edge += 1
                open_edge[depth - 1], forks = edge, True
            if forks:
                due = max(toll[2 * cut + (edge & 1)] - paid[feature], 0.0)
                spent, paid[feature] = spent + due, paid[feature] + due
                if proved:
                    due = max(proof_toll[2 * cut + (edge & 1)] - proof_paid[feature], 0.0)
                    lift, proof_paid[feature] = lift + due, proof_paid[feature] + due
            below, value = old_child[edge], old_leaf[edge]
            if proved:
                lift += price[edge] + proof.weight[group] * value + subtree[below] - subtree[node]
                if lift > gap:
                    below, value = np.uint32(0), np.inf
            node = np.int64(below)
        least[group] += lowest[-node] + value
        if node:
            roots[trees], groups[trees] = -node, group
            trees += 1
        else:
            constant[group] += value
    edges = 2 * count
    by_tree = (roots[:trees], groups[:trees], new_cut[:count], child[:edges], leaf[:edges], new_price[:edges])
    return Problem(*problem[:8], *by_tree, problem.cheapest, constant, problem.spent), least


@kernel
def _renumber(old: Problem, old_cost: np.ndarray, additive: bool) -> Problem:
    """Keep the cheapest of each run of cells that the splits treat alike. `old.cut` changes in place."""
    used, cut = np.zeros(len(old.slot_cell), np.uint8), old.cut
    for node in range(1, len(cut)):
        used[cut[node]] = 1
    starts_run, view_used = _runs(old, old_cost, used)

    features, cells = len(old.feature_id), len(old_cost)
    feature_id, cell_start = np.empty(features, np.int32), np.empty(features + 1, np.int32)
    cell_id, cost = np.empty(cells, np.int32), np.empty(cells)
    new_cell, new_feature = np.zeros(cells, np.uint32), np.empty(features, np.int32)  # new_cell counts from 1
    cheapest, spent = old.cheapest.copy(), old.spent
    kept = count = 0
    for feature in range(features):
        first, keeper, best = count, -1, -1
        for cell in range(old.cell_start[feature], old.cell_start[feature + 1]):
            if old_cost[cell] == np.inf:
                continue
            if keeper < 0 or starts_run[cell]:
                count += 1
            elif old_cost[cell] < old_cost[keeper]:
                new_cell[keeper] = 0
            else:
                continue
            keeper = cell
            new_cell[cell], cell_id[count - 1], cost[count - 1] = count, old.cell_id[cell], old_cost[cell]
            if best < 0 or old_cost[cell] < old_cost[best]:
                best = cell
        cheapest[old.feature_id[feature]] = old.cell_id[best]
        if count - first > 1:
            new_feature[feature], feature_id[kept], cell_start[kept] = kept, old.feature_id[feature], first
            kept += 1
        else:
            count, spent = first, spent + old_cost[best] * additive
    cell_start[kept] = count

    view_start, view_feature = np.empty(len(old.view_start), np.int32), np.empty(len(view_used), np.int32)
    slot_cell, slot_view = np.empty(len(used), np.uint32), np.empty(len(used), np.uint32)
    new_slot = np.empty(len(used), np.uint32)
    views = slots = 0
    for view in range(len(view_used)):
        if view_used[view]:
            view_start[views], view_feature[views] = slots, new_feature[old.view_feature[view]]
            for slot in range(old.view_start[view], old.view_start[view + 1]):
                if new_cell[old.slot_cell[slot]]:
                    slot_cell[slots], slot_view[slots] = new_cell[old.slot_cell[slot]] - 1, views
                    slots += 1
                new_slot[slot] = slots - 1
            views += 1
    view_start[views] = slots

    for node in range(1, len(cut)):
        cut[node] = new_slot[cut[node]]
    return Problem(
        feature_id[:kept],
        cell_start[: kept + 1],
        cell_id[:count],
        cost[:count],
        view_start[: views + 1],
        view_feature[:views],
        slot_cell[:slots],
        slot_view[:slots],
        old.roots,
        old.group,
        cut,
        old.child,
        old.leaf,
        old.price,
        cheapest,
        old.constant,
        spent,
    )


@kernel
def _runs(problem: Problem, cost: np.ndarray, used: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which cells a used cut separates from the live cell before them, and which views hold a used cut."""
    starts_run, view_used = np.zeros(len(cost), np.uint8), np.zeros(len(problem.view_feature), np.uint8)
    cuts_before = np.empty(len(cost), np.int32)
    for view in range(len(view_used)):
        passed = 0
        for slot in range(problem.view_start[view], problem.view_start[view + 1]):
            cuts_before[problem.slot_cell[slot]] = passed
            passed += used[slot]
        if passed:
            view_used[view] = 1
            feature, previous = problem.view_feature[view], -1
            for cell in range(problem.cell_start[feature], problem.cell_start[feature + 1]):
                if cost[cell] < np.inf:
                    starts_run[cell] |= cuts_before[cell] != previous
                    previous = cuts_before[cell]
    return starts_run, view_used
