"""The cost of evasion for an attacker with the model, its scores, its decisions, or nothing."""

from dataclasses import replace
from typing import get_args

import numpy as np

from feint.core.cards import Access
from feint.core.errors import FeintError
from feint.core.limits import within
from feint.core.masking import own_words
from feint.core.metrics import median
from feint.core.record import Ladder, NotRun, Rung
from feint.evasion.job import Job
from feint.evasion.plan import run_attacks

LADDER_ROWS, LADDER_QUERIES, _POINTS = 24, 600, 40


def access_ladder(job: Job, budget: float | None, not_run: list[NotRun]) -> Ladder | None:
    """On a sample of the caught rows, from the threat's own access down."""
    caught = np.flatnonzero(~job.missed)
    rows = np.sort(np.random.default_rng(job.seed).permutation(caught)[:LADDER_ROWS])
    if len(rows) == 0:
        return None
    # The audit's own run is the top rung, at the most access that its attacks used.
    levels = get_args(Access)
    top = levels.index(job.access_used)
    runs = {levels[top]: job}
    for access in (access for access in levels[:top] if access != "scores" or job.detector.gives_scores):
        # An attacker with no access has one try, so they must know their budget when they choose it.
        threat = job.threat.replace(access=access, budget=budget if access == "none" else None)
        run = job.variant(replace(job.limits, threat=threat), rows)
        run.queries = LADDER_QUERIES if job.queries is None else min(job.queries, LADDER_QUERIES)
        try:
            run_attacks(run)
            runs[access] = run
            job.attacks_run += run.attacks_run
        except FeintError as error:
            not_run.append(NotRun(what=f"The attacker with access {access!r}", why=own_words(error)))
    rungs, cheapest = [], np.full(len(rows), np.inf)
    for access in filter(runs.__contains__, levels):
        # Whatever an attacker can do with less access, they can do with more.
        cheapest = np.minimum(cheapest, runs[access].upper[rows])
        success = np.isfinite(cheapest) if budget is None else within(cheapest, budget)
        queries, costs = _progress(runs[access], rows) if access in ("scores", "decisions") else ([], [])
        rungs.append(
            Rung(access=access, success=success.mean(), median_cost=median(cheapest), queries=queries, costs=costs)
        )
    for run in runs.values():
        job.adopt(run)
    return Ladder(rows=len(rows), rungs=rungs[::-1])


def _progress(job: Job, rows: np.ndarray) -> tuple[list[int], list[float]]:
    """The median of the rows' best costs, as queries are spent."""
    most = int(job.queries_used[rows].max())
    spent = np.unique(np.geomspace(1, most, _POINTS).round().astype(int)) if most else np.empty(0, dtype=int)
    best = np.full((len(rows), len(spent)), np.inf)
    for i, row in enumerate(rows.tolist()):
        for queries, cost in job.history.get(row, ()):
            best[i, spent >= queries] = max(cost, job.upper[row])
    return spent.tolist(), [median(costs) for costs in best.T]
