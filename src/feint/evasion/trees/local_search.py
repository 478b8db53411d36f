"""Finds evasions by changing one feature at a time, in and out of the budget."""

import numpy as np

from feint.evasion.trees.cells import mark_sides
from feint.evasion.trees.compiling import kernel
from feint.evasion.trees.layout import Problem


@kernel
def score_moves(problem: Problem, chosen: np.ndarray, change: np.ndarray) -> tuple[float, int]:
    """The score of the chosen cells, and in `change` what moving any one feature to each cell adds to it.

    Where a feature has several views the changes are estimates. Also returns the nodes visited.
    """
    cut, child, leaf, slot_view = problem.cut, problem.child, problem.leaf, problem.slot_view
    view_start = problem.view_start
    side, jump = np.empty(len(slot_view), np.uint8), np.zeros(len(slot_view) + 1)
    mark_sides(view_start, problem.view_feature, problem.slot_cell, chosen, side)
    low, high = view_start[:-1].copy(), view_start[1:].copy()  # the slots that stay on the path so far
    path, pending = np.empty(len(cut), np.int64), np.empty((len(cut) + 1, 3), np.int64)
    score, visited = problem.constant, 0
    for tree in range(len(problem.roots)):
        node, depth, now = problem.roots[tree], 0, 0.0
        while node:
            edge = 2 * node + side[cut[node]]
            path[depth], node, now = edge, child[edge], leaf[edge]
            depth += 1
        score += now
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
                            pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = edge + 1, slot + 1, end
                            waiting, end = waiting + 1, slot + 1
                    continue
                jump[start] += leaf[edge] - now
                jump[end] -= leaf[edge] - now
                if not waiting:
                    break
                waiting -= 1
                edge, start, end = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
        for level in range(depth):
            view = slot_view[cut[path[level] >> 1]]
            low[view], high[view] = view_start[view], view_start[view + 1]
    for cell in range(len(change)):
        change[cell] = 0
    running = 0.0
    for slot in range(len(slot_view)):
        running += jump[slot]
        change[problem.slot_cell[slot]] += running
    return score, visited


@kernel
def improve(
    problem: Problem, chosen: np.ndarray, cutoff: float, additive: bool, aim: float, patience: int, P: np.ndarray
) -> tuple[bool, int]:
    """Search from `chosen` for cells that score at most `aim` within the cutoff, and leave the cheapest there.

    Within the cutoff it buys the best score for its cost; over it, it gives back what is least worth its cost.
    A feature that moved rests for a few steps, which keeps the search from circling.
    """
    cell_start, cost = problem.cell_start, problem.cost
    features = len(chosen)
    current, change = chosen.copy(), np.empty(len(cost))
    rests_until = np.zeros(features, np.int64)
    found, work, step, last_gain, lowest = False, 0, 0, 0, np.inf
    while step - last_gain < patience:
        step += 1
        score, visited = score_moves(problem, current, change)
        work += visited + len(cost)
        spent = problem.spent
        for feature in range(features):
            spent = spent + cost[current[feature]] if additive else max(spent, cost[current[feature]])
        if spent <= cutoff and score <= aim:
            found, cutoff, last_gain, lowest = True, spent * (1 - 1e-9) - 1e-300, step, np.inf
            for feature in range(features):
                chosen[feature] = current[feature]
        elif spent <= cutoff and score < lowest:
            lowest, last_gain = score, step
        over = spent - cutoff
        best_feature, best_cell, best_merit = -1, -1, -np.inf
        for feature in range(features):
            here = current[feature]
            if not additive and over > 0 and cost[here] <= cutoff:
                continue
            resting = rests_until[feature] > step and (additive or over <= 0)
            for cell in range(cell_start[feature], cell_start[feature + 1]):
                gain, dearer = -change[cell], cost[cell] - cost[here]
                if cell == here or cost[cell] > cutoff:
                    continue
                if resting and not (score - gain <= aim and (over + dearer <= 0 or not additive)):
                    continue
                if not additive:
                    merit = gain - 1e-6 * dearer / (cutoff + 1e-300)
                    if over <= 0 and abs(gain) < 1e-12:
                        continue
                    if over > 0 and score - gain <= aim:
                        merit = 1e12 * (1 - cost[cell] / (cutoff + 1e-300)) + 1e6
                elif score - gain <= aim and over + dearer <= 0:
                    merit = 1e12 * (2 - (over + dearer) / (cutoff + 1e-300))
                elif over > 0:
                    if dearer >= 0:
                        continue
                    merit = (gain - 1e-9) / min(-dearer, over + P[17] * cutoff)
                else:
                    if gain <= 1e-12:
                        continue
                    merit = gain / (max(dearer, 0.0) + P[18] * cutoff + 1e-300)
                if merit > best_merit:
                    best_feature, best_cell, best_merit = feature, cell, merit
        if best_feature < 0:
            break
        current[best_feature] = best_cell
        rests_until[best_feature] = step + int(P[19]) + (step * 7 + best_cell) % 3
    return found, work
