"""The exact search for each row: picks the cost limits that close in on its cheapest evasion."""

import numpy as np

from feint.evasion.exact.cells import Cells, locate, price_cells
from feint.evasion.exact.compiling import entry_point, kernel, leaf_kernel
from feint.evasion.trees.branching import branch_and_bound, just_under
from feint.evasion.trees.layout import Problem, Task, Trees

# Quick looks widen the limit until one finds an evasion, and then narrow it. A full search follows. If that
# runs out, what is left of the allowance goes to lower limits, which are easier to rule out.
_WIDEN, _NARROW, _PROVE, _SALVAGE = range(4)
_PROVING_SHARE = 0.85
_SAMPLE = 64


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
) -> None:
    """Bound each row's cheapest evasion. A row's `upper` falls, and its `chosen` cells change, if one is found.

    `whole.cost` and `whole.cheapest` are this call's to overwrite.
    """
    cost = whole.cost
    for i in range(len(rows)):
        locate(cells, rows[i], whole.cheapest)
        price_cells(cells, rows[i], whole.cheapest, task.squared, cost)
        ceiling = _dearest_row(whole.cell_start, cost, task.additive)
        base, stage, started, work = whole, _WIDEN, clock[0], 0.0
        tried, rank, unproved, lower[i] = -1.0, 0.025, np.inf, 0.0
        while work < task.work and clock[0] < started + task.seconds:
            final = min(just_under(upper[i], task), ceiling, task.budget)  # ruling this out settles the row
            if lower[i] > final or (stage == _SALVAGE and unproved <= lower[i] * 1.001):
                break
            allowance, deadline = 0.0, started + task.seconds
            if stage == _WIDEN:
                cutoff, rank = _cost_between(cost, tried, np.inf, rank), rank * 1.65
                if task.additive:
                    cutoff = min(max(cutoff, 1.9 * tried), 5 * tried if tried > 1e-4 * ceiling else np.inf)
                cutoff = min(max(cutoff, lower[i]), final)
            elif stage == _NARROW:
                cutoff = np.inf if task.additive else _cost_between(base.cost, tried, upper[i], 0.5)
                if cutoff == np.inf:
                    stage = _PROVE
                    continue
            elif stage == _PROVE:
                cutoff, allowance = final, max(_PROVING_SHARE * task.work - work, 1.0)
                deadline = started + _PROVING_SHARE * task.seconds
            else:
                cutoff, allowance = lower[i] + 0.4 * (unproved - lower[i]), (task.work - work) / 2
                deadline = (clock[0] + deadline) / 2
            closed, found, used, root = branch_and_bound(
                trees, base, cost, task, cutoff, allowance, clock, deadline, chosen[i]
            )
            work += used
            if found < np.inf:
                upper[i], cutoff, base, stage = found, just_under(found, task), root, max(stage, _NARROW)
                if task.budget < np.inf:
                    break
            else:
                tried, stage = cutoff, _PROVE if stage == _WIDEN and cutoff >= final else stage
            if closed:
                lower[i] = max(lower[i], _just_over(cutoff, cost, task))
            elif allowance:
                stage, unproved = _SALVAGE, cutoff
        lower[i] = min(lower[i] if lower[i] <= ceiling else np.inf, upper[i])


@leaf_kernel
def _dearest_row(cell_start: np.ndarray, cost: np.ndarray, additive: bool) -> float:
    total = 0.0
    for feature in range(len(cell_start) - 1):
        dearest = 0.0
        for cell in range(np.uint32(cell_start[feature]), np.uint32(cell_start[feature + 1])):
            dearest = max(dearest, cost[cell] if cost[cell] < np.inf else 0.0)
        total = total + dearest * (1 + 1e-9) if additive else max(total, dearest)
    return total


@leaf_kernel
def _just_over(cutoff: float, cost: np.ndarray, task: Task) -> float:
    """The least that an evasion can cost, given that none costs `cutoff` or less."""
    if cutoff < 0:
        return 0.0
    above, least = 0.0 if task.additive else cutoff, np.inf
    if cutoff == 0 or not task.additive:
        for cell in range(len(cost)):
            least = min(least, cost[cell] if cost[cell] > above else np.inf)
        return least
    return max(np.nextafter(cutoff, np.inf), (np.floor(cutoff / task.grain) + 1) * task.grain if task.grain else 0.0)


@kernel
def _cost_between(cost: np.ndarray, low: float, high: float, share: float) -> float:
    """A cell's cost strictly between `low` and `high`, about `share` of the way through them; else infinity."""
    sample, count = np.empty(len(cost)), 0
    for cell in range(0, len(cost), len(cost) // (8 * _SAMPLE) + 1 if high == np.inf else 1):
        sample[count] = cost[cell]
        count += (cost[cell] > max(low, 0.0)) & (cost[cell] < high)
    kept = 0
    for i in range(0, count, count // _SAMPLE + 1):
        value, place = sample[i], kept
        while place and sample[place - 1] > value:
            sample[place], place = sample[place - 1], place - 1
        sample[place], kept = value, kept + 1
    return sample[min(int(share * kept), kept - 1)] if kept else np.inf
