"""The cost of evasion for an attacker with the model, its scores, its decisions, or nothing."""

from dataclasses import replace
from typing import get_args

import numpy as np

from feint.core.cards import Access
from feint.core.errors import FeintError, ModelError
from feint.core.limits import within
from feint.core.metrics import median
from feint.core.record import Ladder, NotRun, Rung
from feint.evasion.job import Job
from feint.evasion.plan import run_attacks

_ROWS, _QUERIES, _POINTS = 24, 600, 40


def access_ladder(job: Job, budget: float | None, not_run: list[NotRun]) -> Ladder | None:
    """On a sample of the caught rows, from the threat's own access down."""
    caught = np.flatnonzero(~job.missed)
    rows = np.sort(np.random.default_rng(job.seed).permutation(caught)[:_ROWS])
    if len(rows) == 0:
        return None
    levels = get_args(Access)[: get_args(Access).index(job.threat.access) + 1]
    # The audit's own run is the top rung, at whatever access its attacks really used.
    own = "model" if not job.history else "scores" if job.detector.gives_scores and "scores" in levels else "decisions"
    own = "none" if job.threat.access == "none" else own
    rungs, cheapest = [], np.full(len(rows), np.inf)
    for access in levels[: levels.index(own) + 1]:
        run = job
        if access == "scores" and not job.detector.gives_scores:
            continue
        if access != own:
            run = job.variant(replace(job.limits, threat=job.threat.replace(access=access)), rows)
            run.queries = min(job.queries or _QUERIES, _QUERIES)
            try:
                run_attacks(run)
            except FeintError as error:
                if type(error) is ModelError:
                    raise
                not_run.append(NotRun(what=f"The attacker with access {access!r}", why=str(error)))
                continue
        # Whatever an attacker can do with less access, they can do with more.
        cheapest = np.minimum(cheapest, run.upper[rows])
        success = np.isfinite(cheapest) if budget is None else within(cheapest, budget)
        queries, costs = _progress(run, rows)
        rungs.append(
            Rung(access=access, success=success.mean(), median_cost=median(cheapest), queries=queries, costs=costs)
        )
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
