"""The exact search for one row: branch and bound under a cost limit that closes in on the minimum."""

from typing import NamedTuple

import numpy as np

from feint.evasion.trees.cells import locate, price_cells, score
from feint.evasion.trees.compiling import entry_point, kernel
from feint.evasion.trees.layout import Cells, Problem, Proof, Trees
from feint.evasion.trees.local_search import improve
from feint.evasion.trees.relaxation import choose_cut, relax
from feint.evasion.trees.restriction import SUMMING, restrict

GAP = 1e-9
"""Summed costs that differ by less than this share count as equal."""


class Task(NamedTuple):
    """What is the same for all rows."""

    additive: bool
    squared: bool
    grain: float  # every total cost is a multiple of this, or it is 0
    budget: float
    limit: float  # a row evades if the model's own sum is at most this
    aim: float  # the same, for the problem's leaves
    goal: float  # no row evades whose leaves sum to more than this
    work: float
    seconds: float


@entry_point
def search_rows(
    cells: Cells,
    trees: Trees,
    whole: Problem,
    task: Task,
    rows: np.ndarray,
    clock: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    chosen: np.ndarray,
    P: np.ndarray,
    stats: np.ndarray,
) -> None:
    """Bound each row's cheapest evasion. `whole.cost` and `whole.cheapest` are this call's to overwrite."""
    for i in range(len(rows)):
        locate(cells, rows[i], whole.cheapest)
        price_cells(cells, rows[i], whole.cheapest, task.squared, whole.cost)
        lower[i], upper[i] = _search_row(trees, whole, task, clock, chosen[i], P, stats[i])


@kernel
def _search_row(
    trees: Trees, whole: Problem, task: Task, clock: np.ndarray, best: np.ndarray, P: np.ndarray, stats: np.ndarray
) -> tuple[float, float]:
    cost, started = whole.cost, clock[0]
    ceiling = 0.0
    for feature in range(len(whole.feature_id)):
        dearest = 0.0
        for cell in range(whole.cell_start[feature], whole.cell_start[feature + 1]):
            if cost[cell] < np.inf:
                dearest = max(dearest, cost[cell])
        ceiling = ceiling + dearest * (1 + GAP) if task.additive else max(ceiling, dearest)
    top = min(ceiling, task.budget)
    nothing = Proof(-np.inf, np.zeros(1), np.zeros(len(cost)), np.zeros(1), 0.0, 0.0)
    lower, upper, work = 0.0, np.inf, 0.0
    tried, rank, phase = -1.0, P[20], 0
    base = whole
    hard = np.inf
    while True:
        final = min(_just_under(upper, task), top)  # ruling out this cost settles the row
        if lower > final or work >= task.work or clock[0] >= started + task.seconds:
            return min(lower, upper), upper
        allowance, deadline = 0.0, started + task.seconds
        if phase == 0:
            cutoff = _cost_at(cost, tried, np.inf, rank)
            if task.additive:
                cutoff = min(max(cutoff, P[21] * tried), P[32] * tried if tried > 1e-4 * ceiling else np.inf)
            cutoff, rank = min(max(cutoff, lower), top), rank * P[22]
        elif phase == 1:
            cutoff = np.inf if task.additive else _cost_at(base.cost, tried, upper, 0.5)
            if cutoff == np.inf:
                phase = 2
                continue
        elif phase == 2:
            cutoff, allowance, deadline = final, max(P[23] * task.work - work, 1), started + P[23] * task.seconds
        elif hard > lower * 1.001:
            cutoff = lower + (hard - lower) * 0.4
            allowance, deadline = (task.work - work) / 2, (clock[0] + deadline) / 2
        else:
            return lower, upper
        alive, root = restrict(base, nothing, -1, 0, cutoff, task.additive, task.goal)
        work += len(base.cost) + 4 * len(root.cut) * alive
        stats[3] += 1
        closed, found = True, np.inf
        if alive:
            closed, found, used = _branch_and_bound(
                trees, cost, root, task, cutoff, allowance, clock, deadline, best, P, stats
            )
            work += used
        stats[0] = work
        if found < upper:
            if task.budget < np.inf:
                return min(lower, found), found
            upper, cutoff = found, _just_under(found, task)
            base, phase = root, max(phase, 1)
            nothing = Proof(-np.inf, nothing.subtree, nothing.excess[: len(root.cost)], nothing.share, 0.0, 0.0)
        else:
            tried = cutoff
            if phase == 0 and cutoff >= top:
                phase = 2
        if closed:
            lower = max(lower, _just_over(cutoff, cost, task))
            if lower > ceiling:
                lower = np.inf
        elif allowance:
            phase, hard = 3, cutoff


@kernel
def _just_under(cost: float, task: Task) -> float:
    return np.nextafter(min(cost - task.grain * (1 - 1e-6), cost * (1 - GAP * task.additive)), -np.inf) if cost < np.inf else cost


@kernel
def _just_over(cutoff: float, cost: np.ndarray, task: Task) -> float:
    """The least that an evasion can cost, given that none costs `cutoff` or less."""
    above = 0.0 if task.additive else cutoff
    least = np.inf
    for cell in range(len(cost)):
        least = min(least, cost[cell] if cost[cell] > above else np.inf)
    if task.grain:
        least = max(least, (np.floor(cutoff / task.grain) + 1) * task.grain)
    return max(least, np.nextafter(cutoff, np.inf)) if cutoff >= 0 else 0.0


@kernel
def _cost_at(cost: np.ndarray, low: float, high: float, share: float) -> float:
    """A cell cost strictly between `low` and `high`, about `share` of the way through them; else infinity."""
    sample, count = np.empty(len(cost)), 0
    for cell in range(len(cost)):
        sample[count] = cost[cell]
        count += (cost[cell] > max(low, 0.0)) & (cost[cell] < high)
    stride, kept = count // 64 + 1, 0
    for i in range(0, count, stride):
        value, place = sample[i], kept
        while place and sample[place - 1] > value:
            sample[place], place = sample[place - 1], place - 1
        sample[place], kept = value, kept + 1
    return sample[min(int(share * kept), kept - 1)] if kept else np.inf


@kernel
def _branch_and_bound(
    trees: Trees,
    grid_cost: np.ndarray,
    root: Problem,
    task: Task,
    cutoff: float,
    allowance: float,
    clock: np.ndarray,
    deadline: float,
    best: np.ndarray,
    P: np.ndarray,
    stats: np.ndarray,
) -> tuple[bool, float, float]:
    """Depth first, lowering the cutoff at each evasion found. With no allowance, only the root is examined."""
    nothing = Proof(-np.inf, np.zeros(1), np.zeros(len(root.cost)), np.zeros(1), 0.0, 0.0)
    stack = [(root, nothing, -2, 0)]
    upper, work, polish_work, nodes = np.inf, 0.0, 0.0, 0
    history = np.zeros(1)
    while stack:
        if nodes and (work >= allowance or clock[0] >= deadline):
            return False, upper, work
        problem, proof, cut, side = stack.pop()
        nodes += 1
        stats[1] += 1
        if cut != -2:
            work += 4 * len(problem.cut) + len(problem.cost) + 200
            stats[4] += len(problem.cut)
            alive, problem = restrict(problem, proof, cut, side, cutoff, task.additive, task.goal)
            if not alive:
                continue
        candidate, hopeful = problem.cheapest, True
        if len(problem.roots):
            proof, steps = relax(problem, cutoff, task.additive, task.goal, proof.rate, int(P[24] if nodes > 1 else P[25] if allowance else P[26]), P)
            work += steps * (len(problem.cut) + len(problem.cost) + 20)
            stats[2] += steps * len(problem.cut)
            stats[6] += steps
            if proof.bound > task.goal:
                continue
            hopeful = False
            if polish_work <= P[27] * work:
                chosen = _round(root, problem, proof)
                hopeful, used = improve(root, chosen, cutoff, task.additive, task.aim, int(P[28] if allowance else P[29]), P)
                work, polish_work = work + used, polish_work + used
                stats[5] += used
                candidate = root.cheapest.copy()
                for feature in range(len(chosen)):
                    candidate[root.feature_id[feature]] = root.cell_id[chosen[feature]]
        if hopeful:
            price = 0.0
            for feature in range(len(candidate)):
                cell_cost = grid_cost[candidate[feature]]
                price = price + cell_cost if task.additive else max(price, cell_cost)
            if price < upper and price <= cutoff * (1 + SUMMING * task.additive) and score(trees, candidate) <= task.limit:
                upper, cutoff = price, _just_under(price, task)
                stats[7] = stats[0] + work
                for feature in range(len(candidate)):
                    best[feature] = candidate[feature]
                if task.budget < np.inf:
                    return False, upper, work
                if len(problem.roots):
                    stack.append((problem, proof, -1, 0))
                    continue
        if len(problem.roots):
            cut, left_share = choose_cut(problem, proof, history, P)
            likely = int(left_share < 0.5)
            stack.append((problem, proof, cut, 1 - likely))
            stack.append((problem, proof, cut, likely))
    return True, upper, work


@kernel
def _round(root: Problem, problem: Problem, proof: Proof) -> np.ndarray:
    """The relaxation's favourite cells, as cells of the root problem."""
    favourite = problem.cheapest.copy()
    for feature in range(len(problem.feature_id)):
        choice = problem.cell_start[feature]
        for cell in range(problem.cell_start[feature], problem.cell_start[feature + 1]):
            if proof.share[cell] > proof.share[choice]:
                choice = cell
        favourite[problem.feature_id[feature]] = problem.cell_id[choice]
    chosen = np.empty(len(root.feature_id), np.int32)
    for feature in range(len(chosen)):
        cell = root.cell_start[feature]
        while root.cell_id[cell] != favourite[root.feature_id[feature]]:
            cell += 1
        chosen[feature] = cell
    return chosen
