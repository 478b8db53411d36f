"""Depth-first branch and bound under one cost limit, which falls with each evasion found."""

import numpy as np

from feint.evasion.exact.compiling import inlined, kernel, leaf_kernel
from feint.evasion.trees.layout import Problem, Proof, Task, Trees
from feint.evasion.trees.local_search import improve
from feint.evasion.trees.relaxation import relax
from feint.evasion.trees.restriction import NO_CUT, SUMMING, restrict
from feint.evasion.trees.scoring import score

_GAP = 1e-9  # summed costs that differ by less than this share count as equal
_LOOK_STEPS, _ROOT_STEPS, _NODE_STEPS = 10, 300, 26
_LOCAL_SEARCH_SHARE = 0.2


@leaf_kernel
def just_under(cost: float, task: Task) -> float:
    """The cost limit that admits only evasions worth preferring to one at `cost`."""
    if cost == np.inf:
        return cost
    return np.nextafter(min(cost - task.grain * (1 - 1e-6), cost * (1 - _GAP * task.additive)), -np.inf)


@inlined
def branch_and_bound(
    trees: Trees,
    base: Problem,
    grid_cost: np.ndarray,
    task: Task,
    cutoff: float,
    allowance: float,
    clock: np.ndarray,
    deadline: float,
    best: np.ndarray,
) -> tuple[bool, float, float, Problem]:
    """Search `base` within `cutoff`, writing each better evasion to `best`. With no allowance, only look at the root.

    Returns whether nothing cheaper remains, the cost of the best evasion, the work done, and the root problem.
    """
    weight = np.empty(len(base.constant))
    for group in range(len(weight)):
        weight[group] = 1 / (len(weight) - 1) if group else 1.0
    nothing = np.empty(0)
    stack = [(base, Proof(-np.inf, nothing, nothing, nothing, weight, 0.0, 0.0), np.int64(NO_CUT), np.int64(0))]
    root, upper, work, local_work, nodes = base, np.inf, 0.0, 0.0, 0
    while len(stack):
        if nodes and (work >= allowance or clock[0] >= deadline):
            return False, upper, work, root
        parent, proof, cut, side = stack.pop()
        alive, problem = restrict(parent, proof, cut, side, cutoff, task.additive, task.goal)
        work += len(parent.cost) + 4 * (len(problem.cut) if alive else len(parent.roots)) + 200
        nodes += 1
        if not alive:
            continue
        if nodes == 1:
            root = problem
        candidate, hopeful = problem.cheapest, True
        if len(problem.roots):
            most = _NODE_STEPS if nodes > 1 else _ROOT_STEPS if allowance else _LOOK_STEPS
            proof, steps = relax(problem, proof, cutoff, task.additive, task.goal, most)
            work += steps * (len(problem.cut) + len(problem.cost) + 20)
            if proof.bound > task.goal:
                continue
            hopeful = local_work <= _LOCAL_SEARCH_SHARE * work
            if hopeful:
                candidate = _favourites(problem, proof.share)
                hopeful, visits = improve(root, candidate, cutoff, task.additive, task.aim)
                work, local_work = work + visits, local_work + visits
        price = 0.0
        for feature in range(len(candidate) * hopeful):
            cost = grid_cost[candidate[feature]]
            price = price + cost if task.additive else max(price, cost)
        if hopeful and price <= cutoff * (1 + SUMMING * task.additive) and score(trees, candidate) <= task.limit:
            upper, cutoff = price, just_under(price, task)
            for feature in range(len(candidate)):
                best[feature] = candidate[feature]
            if task.budget < np.inf:
                return False, upper, work, root
            if len(problem.roots):
                stack.append((problem, proof, np.int64(NO_CUT), np.int64(0)))
        elif len(problem.roots):
            cut, likely = _choose_cut(problem, proof.share)
            stack.append((problem, proof, cut, 1 - likely))
            stack.append((problem, proof, cut, likely))
    return True, upper, work, root


@kernel
def _favourites(problem: Problem, share: np.ndarray) -> np.ndarray:
    """The grid cells that the relaxation chose most often."""
    favourite = problem.cheapest.copy()
    for feature in range(len(problem.feature_id)):
        choice = np.int64(problem.cell_start[feature])
        for cell in range(problem.cell_start[feature], problem.cell_start[feature + 1]):
            if share[cell] > share[choice]:
                choice = cell
        favourite[problem.feature_id[feature]] = problem.cell_id[choice]
    return favourite


@kernel
def _choose_cut(problem: Problem, share: np.ndarray) -> tuple[int, int]:
    """The cut that best halves the prices on which the relaxation wavers, and the side that it leans to."""
    at_stake = np.zeros(len(problem.slot_cell))
    for node in range(1, len(problem.cut)):
        at_stake[problem.cut[node]] += problem.price[2 * node] + problem.price[2 * node + 1] + 1e-9
    best, best_merit, likely = np.int64(problem.cut[1]), -1.0, 0
    for view in range(len(problem.view_feature)):
        left = total = 0.0
        for slot in range(problem.view_start[view], problem.view_start[view + 1]):
            left += share[problem.slot_cell[slot]]
            at_stake[slot] *= min(left, 1 - left) + 1e-3
            total += at_stake[slot]
        left = before = 0.0
        for slot in range(problem.view_start[view], problem.view_start[view + 1]):
            left += share[problem.slot_cell[slot]]
            merit = total + 4 * at_stake[slot] + 3.4 * min(before, total - before - at_stake[slot])
            before += at_stake[slot]
            if at_stake[slot] > 0 and merit > best_merit:
                best, best_merit, likely = slot, merit, np.int64(left < 0.5)
    return best, likely
