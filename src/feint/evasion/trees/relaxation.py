"""The Lagrangian bound: the lowest score that the cost limit allows if trees may disagree, at a price.

Each edge has a price, which a tree pays for taking it and which the feature earns for a cell on that side.
The budget has a rate. For any prices and rate of zero or more, trees and features then choose independently,
and their total is a true lower bound. Subgradient steps raise it; their tuning affects speed alone.
"""

import numpy as np

from feint.evasion.trees.compiling import kernel
from feint.evasion.trees.layout import Problem, Proof


@kernel
def relax(
    problem: Problem, cutoff: float, additive: bool, goal: float, rate: float, steps: int, P: np.ndarray
) -> tuple[Proof, int]:
    cut, child, leaf, price, roots = problem.cut, problem.child, problem.leaf, problem.price, problem.roots
    cell_start, cost = problem.cell_start, problem.cost
    view_start, slot_cell = problem.view_start, problem.slot_cell
    nodes, cells, slots = len(cut), len(cost), len(slot_cell)
    subtree, turn = np.zeros(nodes), np.zeros(nodes, np.uint8)
    flow, left_share, pull = np.zeros(2 * nodes), np.zeros(slots), np.zeros(slots)
    excess, share, recent = np.empty(cells), np.zeros(cells), np.zeros(cells)
    room = cutoff - problem.spent
    scale = np.empty(nodes)
    lo, hi = np.zeros(nodes), np.zeros(nodes)
    spread = 0.0
    for n in range(1, nodes):
        a, b = child[2 * n], child[2 * n + 1]
        la, lb = lo[a] + leaf[2 * n], lo[b] + leaf[2 * n + 1]
        lo[n] = min(la, lb)
        hi[n] = max(hi[a] + leaf[2 * n] if la < np.inf else lb, hi[b] + leaf[2 * n + 1] if lb < np.inf else la)
    for t in range(len(roots)):
        spread += hi[roots[t]] - lo[roots[t]]
    spread = spread / len(roots) + 1e-9
    for n in range(1, nodes):
        scale[n] = P[0] * (hi[n] - lo[n]) / spread + (1 - P[0])
    free = room
    if additive:
        for f in range(len(cell_start) - 1):
            c = np.inf
            for cell in range(cell_start[f], cell_start[f + 1]):
                c = min(c, cost[cell])
            free -= c
    if additive and free > 0 and rate == 0:
        rate = P[11] * spread * len(roots) / free
    keep = P[1]
    keepx = P[2]
    stride, best, damping, stalled, overspend = 0.0, -np.inf, P[3], 0, 0.0
    mass = 0.0
    massx = 0.0
    total = 0.0
    mark = -np.inf
    bound = 0.0
    step = 0
    weight = P[4] * len(roots)
    while step < steps:
        step += 1
        earned = norm = 0.0
        inv = 1 / mass if mass else 0.0
        for node in range(1, nodes):
            slot = cut[node]
            want_left, want_right = flow[2 * node] * inv - left_share[slot], flow[2 * node + 1] * inv - 1 + left_share[slot]
            flow[2 * node] *= keep
            flow[2 * node + 1] *= keep
            sc = scale[node]
            left = max(price[2 * node] + stride * sc * want_left, 0.0)
            right = max(price[2 * node + 1] + stride * sc * want_right, 0.0)
            price[2 * node], price[2 * node + 1] = left, right
            norm += sc * (want_left * want_left * (left > 0) + want_right * want_right * (right > 0))
            earned += left
            pull[slot] += left - right
            left += leaf[2 * node] + subtree[child[2 * node]]
            right += leaf[2 * node + 1] + subtree[child[2 * node + 1]]
            subtree[node], turn[node] = min(left, right), right < left
        bound = problem.constant - earned - rate * room
        for tree in range(len(roots)):
            node = roots[tree]
            bound += subtree[node]
            while node:
                edge = 2 * node + turn[node]
                flow[edge] += 1
                node = child[edge]
        mass = mass * keep + 1
        massx = massx * keepx + 1
        for cell in range(cells):
            excess[cell] = rate * cost[cell]
            recent[cell] *= keepx
        for view in range(len(view_start) - 1):
            running = 0.0
            for slot in range(view_start[view], view_start[view + 1]):
                excess[slot_cell[slot]] += running
                running += pull[slot]
                pull[slot] = 0
        spent = 0.0
        total += step
        for feature in range(len(cell_start) - 1):
            choice, least = 0, np.inf
            for cell in range(cell_start[feature], cell_start[feature + 1]):
                if excess[cell] < least or (excess[cell] == least and cost[cell] < cost[choice]):
                    choice, least = cell, excess[cell]
            bound += least
            spent += cost[choice]
            recent[choice] += 1
            share[choice] += step
        if bound > goal or step == steps:
            break
        if bound > best:
            best, stalled = bound, 0
        else:
            stalled += 1
            if stalled >= P[5]:
                damping, stalled = damping * P[6], 0
        if step % int(P[7]) == 0:
            if (best - mark) * P[8] < goal - best:
                break
            mark = best
        for view in range(len(view_start) - 1):
            running = 0.0
            for slot in range(view_start[view], view_start[view + 1]):
                running += recent[slot_cell[slot]]
                left_share[slot] = running / massx
        if additive and free > 0:
            overspend += ((spent - room) / free - overspend) / massx
            norm += weight * overspend * overspend
        if step == 1:
            norm = 0.0
            for node in range(1, nodes):
                for s in range(2):
                    d = flow[2 * node + s] - abs(s - left_share[cut[node]])
                    if d > 0 or price[2 * node + s] > 0:
                        norm += scale[node] * d * d
            norm += weight * overspend * overspend
        stride = damping * (goal + P[9] * spread - bound + P[12] * (goal - best)) / (norm + 1e-3)
        stride = min(stride, P[10] * spread)
        if additive and free > 0:
            rate = min(max(rate + stride * weight * overspend / free, rate * 0.7), rate * 1.4)
    for cell in range(cells):
        share[cell] /= total
    for feature in range(len(cell_start) - 1):
        least = np.inf
        for cell in range(cell_start[feature], cell_start[feature + 1]):
            least = min(least, excess[cell])
        for cell in range(cell_start[feature], cell_start[feature + 1]):
            excess[cell] -= least
    return Proof(bound, subtree, excess, share, rate, cutoff), step


@kernel
def choose_cut(problem: Problem, proof: Proof, history: np.ndarray, P: np.ndarray) -> tuple[int, float]:
    """The cut to branch on, and the share of the relaxation that lies left of it."""
    weight = np.zeros(len(problem.slot_cell))
    for node in range(1, len(problem.cut)):
        weight[problem.cut[node]] += problem.price[2 * node] + problem.price[2 * node + 1] + 1e-9
    best, best_merit, best_share = 0, -1.0, 0.0
    for view in range(len(problem.view_feature)):
        first, last = problem.view_start[view], problem.view_start[view + 1]
        left = total = 0.0
        for slot in range(first, last):
            left += proof.share[problem.slot_cell[slot]]
            total += weight[slot] * (min(left, 1 - left) + 1e-3)
        left = before = 0.0
        for slot in range(first, last):
            left += proof.share[problem.slot_cell[slot]]
            if weight[slot] > 0:
                doubt = min(left, 1 - left) + 1e-3
                own = weight[slot] * doubt
                centre = min(before, total - before - own) + own
                merit = (P[13] * total + P[14] * own + P[15] * centre) * doubt ** P[16]
                before += own
                if merit > best_merit:
                    best, best_merit, best_share = slot, merit, left
    return best, best_share
