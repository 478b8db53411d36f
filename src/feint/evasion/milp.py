"""Kantchelian's mixed-integer program, solved by HiGHS."""

import math
import time
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feint.core.cards import Card
from feint.core.validation import whole_number
from feint.core.workers import run_in_batches
from feint.evasion.job import Job
from feint.evasion.trees.cells import score_cells
from feint.evasion.trees.target import Target, targets

_ATTEMPTS = 12


@dataclass(frozen=True, kw_only=True)
class Milp:
    """One binary per cut, one flow per branch, and a leaf sum that must cross the boundary. Needs the model.

    It shares no search code with `TreeExact`, and so serves to check it. Unlike the paper, it takes its costs
    from the threat. Its lower bounds hold to the solver's tolerances.

    Attributes:
        nodes: The solver's limit on branch-and-bound nodes, for one row.
    """

    nodes: int = 10_000

    card: ClassVar[Card] = Card(
        name="milp",
        summary="Solves the same problem as a mixed-integer program, as a slow second opinion",
        family="evasion",
        influence="exploratory",
        violation="integrity",
        specificity="targeted",
        access="model",
        needs=("trees",),
        proves=True,
        nist="Evasion, white-box",
        paper="Kantchelian, Tygar and Joseph (2016)",
    )

    def __post_init__(self) -> None:
        whole_number("nodes", self.nodes, least=1)

    def run(self, job: Job) -> None:
        pending = [(target, True) for target in targets(job)]
        while pending:
            target, first = pending.pop()
            lower, found, chosen = self._solve_rows(target, first)
            if first or target.predictable:
                target.prove(lower)
            pending += [(again, False) for again in target.submit(found, chosen)]

    def _solve_rows(self, target: Target, first: bool) -> tuple[np.ndarray, ...]:
        from feint.evasion.trees.program import Program  # SciPy's optimizers are slow to import

        job, program = target.job, Program(target.whole.problem, target.additive)
        lower, found = np.zeros(len(target.rows)), np.zeros(len(target.rows), dtype=bool)
        chosen = np.zeros(target.values.shape, np.int32)

        def solve(batch: slice, clock: np.ndarray) -> None:
            i, goal, excluded = batch.start, target.whole.goal, []
            cost, deadline = target.costs(i)[1], time.monotonic() + (job.seconds or math.inf)
            for attempt in range(_ATTEMPTS):
                proving = attempt < _ATTEMPTS - 1
                margin = 0 if proving else 2 * (goal - target.whole.aim) + 1e-5
                solution = program.solve(cost, goal - margin, excluded, self.nodes, deadline)
                lower[i] = max(lower[i], solution.lower if proving else 0)
                if solution.chosen is None:
                    return
                if score_cells(target.trees, solution.chosen) > target.boundary.limit:
                    excluded.append(solution.leaves)  # they pass only by the allowance for rounding
                    continue
                found[i], chosen[i] = True, solution.chosen
                if solution.precise:
                    return
                cost = np.where(cost <= solution.upper, cost, np.inf)

        run_in_batches(solve, len(lower), job.n_jobs, job.progress if first else lambda done: None, largest=1)
        # Cells over the budget were left out, so nothing is known of evasions that use them.
        return np.minimum(lower, np.nextafter(target.budget, np.inf)), found, chosen
