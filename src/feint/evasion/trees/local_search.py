"""Finds evasions by changing one feature at a time, in and out of the budget."""

import numpy as np

from feint.evasion.exact.compiling import kernel, leaf_kernel
from feint.evasion.trees.layout import Problem
from feint.evasion.trees.restriction import worst_condition
from feint.evasion.trees.scoring import mark_sides

_PATIENCE = 6


@kernel
def score_moves(problem: Problem, chosen: np.ndarray, change: np.ndarray) -> tuple[float, int]:
    """The score of the chosen cells, and in `change` what moving any one feature to each cell adds to it.

    Where a feature has several views the changes are estimates. Also returns the nodes visited.
    """
    cut, child, leaf, slot_view = problem.cut, problem.child, problem.leaf, problem.slot_view
    view_start = problem.view_start
    side, jump = np.empty(len(slot_view), np.uint8), np.zeros((len(problem.constant), len(slot_view) + 1))
    mark_sides(view_start, problem.view_feature, problem.slot_cell, chosen, side)
    low, high = view_start[:-1].copy(), view_start[1:].copy()  # the slots that stay on the path so far
    path, pending = np.empty(len(cut), np.int64), np.empty((len(cut) + 1, 3), np.int64)
    sums, visited = problem.constant.copy(), 0
    for tree in range(len(problem.roots)):
        node, depth, now = problem.roots[tree], 0, 0.0
        while node:
            edge = 2 * node + side[cut[node]]
            path[depth], node, now = edge, child[edge], leaf[edge]
            depth += 1
        group = np.uint32(problem.group[tree])
        sums[group] += now
        for level in range(depth):
            edge = path[level] ^ 1
            slot = np.int64(cut[edge >> 1])
            view = slot_view[slot]
            start, end = np.int64(low[view]), np.int64(high[view])
            if edge & 1:
                start, high[view] = max(start, slot + 1), min(end, slot + 1)
            else:
                end, low[view] = min(end, slot + 1), max(start, slot + 1)
            waiting = 0
            while start < end:
                node = child[edge]
                visited += 1
                if node:
                    slot = np.int64(cut[node])
                    edge = 2 * node + side[slot]
                    if slot_view[slot] == view:
                        edge = 2 * node + (slot < start)
                        if start <= slot < end - 1:
                            pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = (edge + 1, slot + 1, end)
                            waiting, end = waiting + 1, slot + 1
                    continue
                jump[group, start] += leaf[edge] - now
                jump[group, end] -= leaf[edge] - now
                if not waiting:
                    break
                waiting -= 1
                edge, start, end = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        for level in range(depth):
            view = slot_view[cut[path[level] >> 1]]
            low[view], high[view] = view_start[view], view_start[view + 1]
    return _combine_groups(sums, jump, problem.slot_cell, change), visited


@kernel
def _combine_groups(sums: np.ndarray, jump: np.ndarray, slot_cell: np.ndarray, change: np.ndarray) -> float:
    score, own = worst_condition(sums), np.empty(len(change))
    for cell in range(len(change)):
        change[cell] = -np.inf if len(sums) > 1 else 0.0
    for group in range(len(sums) - 1, -1, -1):
        running = 0.0
        for cell in range(len(change)):
            own[cell] = sums[group]
        for slot in range(len(slot_cell)):
            running += jump[group, slot]
            own[slot_cell[slot]] += running
        for cell in range(len(change)):
            change[cell] = max(change[cell], own[cell]) if group else change[cell] + own[cell] - score
    return score


@kernel
def improve(problem: Problem, grid_cells: np.ndarray, cutoff: float, additive: bool, aim: float) -> tuple[bool, int]:
    """Search from `grid_cells` for a score of at most `aim` within the cutoff, and leave the cheapest there.

    A feature that moved rests for a few steps, which keeps the search from circling. Also returns the work done.
    """
    cost, features = problem.cost, len(problem.feature_id)
    current, change, rests_until = (np.empty(features, np.int32), np.empty(len(cost)), np.zeros(features, np.int64))
    for feature in range(features):
        current[feature] = problem.cell_start[feature]
        while problem.cell_id[current[feature]] != grid_cells[problem.feature_id[feature]]:
            current[feature] += 1
    found, work, step, last_gain, lowest = False, 0, 0, 0, np.inf
    while step - last_gain < _PATIENCE:
        step += 1
        score, visited = score_moves(problem, current, change)
        work += visited + len(cost)
        spent = problem.spent
        for feature in range(features):
            spent = spent + cost[current[feature]] if additive else max(spent, cost[current[feature]])
        if spent <= cutoff and score <= aim:
            found, cutoff, last_gain, lowest = True, spent * (1 - 1e-9) - 1e-300, step, np.inf
            for feature in range(features):
                grid_cells[problem.feature_id[feature]] = problem.cell_id[current[feature]]
        elif spent <= cutoff and score < lowest:
            lowest, last_gain = score, step
        over, best_feature, best_cell, best_merit = spent - cutoff, -1, -1, -np.inf
        for feature in range(features):
            paid = cost[current[feature]]
            if not additive and over > 0 and paid <= cutoff:
                continue
            resting = rests_until[feature] > step and (additive or over <= 0)
            for cell in range(np.uint32(problem.cell_start[feature]), np.uint32(problem.cell_start[feature + 1])):
                gain, dearer = -change[cell], cost[cell] - paid
                if cost[cell] > cutoff or (gain <= 1e-12 and over <= 0 and (additive or gain >= -1e-12)):
                    continue
                evades = score - gain <= aim and (over + dearer <= 0 or not additive)
                merit = _merit(gain, dearer, over, cutoff + 1e-300, additive, evades)
                if merit > best_merit and cell != current[feature] and (evades or not resting):
                    best_feature, best_cell, best_merit = feature, np.int64(cell), merit
        if best_feature < 0:
            break
        current[best_feature] = best_cell
        rests_until[best_feature] = step + 1 + (step * 7 + best_cell) % 3
    return found, work


@leaf_kernel
def _merit(gain: float, dearer: float, over: float, cutoff: float, additive: bool, evades: bool) -> float:
    """Within the cutoff, buy the most score for the cost; over it, give back what is least worth its cost."""
    if evades and (additive or over > 0):
        return 1e12 * (3 - dearer / max(cutoff, abs(over)))
    if not additive:
        return gain - 1e-6 * dearer / cutoff
    if over > 0:
        return (gain - 1e-9) / min(-dearer, over + 0.05 * cutoff) if dearer < 0 else -np.inf
    return gain / (max(dearer, 0.0) + 0.007 * cutoff)
