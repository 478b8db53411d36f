"""Kernels of the two greedy attacks. Each changes `chosen` in place, and says whether it passes."""

import numpy as np

from feint.evasion.exact.cells import Cells, locate
from feint.evasion.exact.compiling import entry_point, kernel
from feint.evasion.trees.layout import Problem, Trees
from feint.evasion.trees.local_search import score_moves
from feint.evasion.trees.restriction import tolls
from feint.evasion.trees.scoring import score


@entry_point
def copy_features(
    cells: Cells, trees: Trees, whole: Problem, template: np.ndarray, limit: float, chosen: np.ndarray, cost: np.ndarray
) -> bool:
    wanted, change = np.empty(len(chosen), np.int32), np.empty(len(cost))
    locate(cells, template, wanted)
    while score(trees, chosen) > limit:
        score_moves(whole, chosen, change)
        best, best_merit = -1, -np.inf
        for feature in range(len(chosen)):
            cell = wanted[feature]
            if cell != chosen[feature] and cost[cell] < np.inf:
                # Where nothing helps by itself, take the least harmful: it may help with the next.
                merit = -change[cell] / (cost[cell] + 1e-300) if change[cell] < -1e-12 else -change[cell]
                if merit > best_merit:
                    best, best_merit = feature, merit
        if best < 0:
            return False
        chosen[best] = wanted[best]
    return True


@entry_point
def satisfy_trees(
    trees: Trees, whole: Problem, share: float, limit: float, chosen: np.ndarray, cost: np.ndarray
) -> bool:
    toll = tolls(whole.view_start, whole.slot_cell, cost)
    for root in whole.roots:
        path = _cheapest_benign_path(whole, root, share, toll, chosen, cost)
        narrowed = cost.copy()
        for edge in path:
            cut = whole.cut[edge >> 1]
            view = whole.slot_view[cut]
            for slot in range(whole.view_start[view], whole.view_start[view + 1]):
                if (slot > cut) != (edge & 1):
                    narrowed[whole.slot_cell[slot]] = np.inf
        moved, possible = chosen.copy(), True
        for edge in path:
            feature = whole.view_feature[whole.slot_view[whole.cut[edge >> 1]]]
            for cell in range(whole.cell_start[feature], whole.cell_start[feature + 1]):
                if narrowed[cell] < narrowed[moved[feature]]:
                    moved[feature] = cell
            possible &= narrowed[moved[feature]] < np.inf
        if possible and len(path):
            cost, toll = narrowed, tolls(whole.view_start, whole.slot_cell, narrowed)
            for feature in range(len(chosen)):
                chosen[feature] = moved[feature]
            if score(trees, chosen) <= limit:
                return True
    return False


@kernel
def _cheapest_benign_path(
    whole: Problem, root: int, share: float, toll: np.ndarray, chosen: np.ndarray, cost: np.ndarray
) -> np.ndarray:
    """The edges to the cheapest leaf of at most `share`, or to the lowest leaf if there is none."""
    path, best = np.empty(len(whole.cut), np.int64), np.empty(0, np.int64)
    best_excess = best_price = np.inf
    pending = [(2 * np.int64(root) + 1, 0, 0.0), (2 * np.int64(root), 0, 0.0)]
    while len(pending):
        edge, depth, price = pending.pop()
        path[depth] = edge
        feature = whole.view_feature[whole.slot_view[whole.cut[edge >> 1]]]
        paid = cost[chosen[feature]]
        for earlier in path[:depth]:
            if whole.view_feature[whole.slot_view[whole.cut[earlier >> 1]]] == feature:
                paid = max(paid, toll[2 * whole.cut[earlier >> 1] + (earlier & 1)])
        price += max(toll[2 * whole.cut[edge >> 1] + (edge & 1)] - paid, 0.0)
        if price == np.inf or (best_excess == 0 and price >= best_price):
            continue
        below = np.int64(whole.child[edge])
        if below:
            pending.append((2 * below + 1, depth + 1, price))
            pending.append((2 * below, depth + 1, price))
        else:
            excess = max(whole.leaf[edge] - share, 0.0)
            if excess < best_excess or (excess == best_excess and price < best_price):
                best, best_excess, best_price = path[: depth + 1].copy(), excess, price
    return best
