"""`feint.evade`: checks the request, runs the attacks and gathers what they found and proved."""

from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import FeintError, ThreatError
from feint.core.limits import Limits
from feint.core.table import Table
from feint.core.threat import Threat
from feint.core.validation import number, whole_number
from feint.core.workers import Progress
from feint.evasion.catalog import choose
from feint.evasion.goal import Goal
from feint.evasion.job import Job
from feint.evasion.result import EvasionResult
from feint.models.recognise import as_detector


def evade(
    model: Any,
    X: Any,
    threat: Threat,
    y: Any = None,
    positive: Any = None,
    benign: Any = None,
    threshold: float | None = None,
    attack: Any = None,
    reference: Any = None,
    queries: int | None = None,
    seconds: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Progress | None = None,
) -> EvasionResult:
    """Find, and where possible prove, the cheapest evasion of every row.

    Args:
        model: Your fitted model, as it is.
        X: The rows to attack, in the container and dtypes that the model takes.
        threat: What the attacker may change, and at what cost.
        y: Each row's class, if the goal is to be given any other.
        positive: The class that must not be given. It defaults to 1 for 0/1, -1/+1 and boolean labels.
        benign: The class that must be given. State at most one of `y`, `positive` and `benign`.
        threshold: Flag a row when the positive class's probability is at least this, not by `predict`.
        attack: A name from `feint list`, or an instance from `feint.evasion`. The default is the strongest.
        reference: Benign rows that the attacker has seen.
        queries: The most model queries for one row. Attacks that read the model make none.
        seconds: The most time for one row, in place of the default limit on work. Such runs may not repeat.
        seed: Seeds every random choice.
        n_jobs: Threads; -1 uses every core.
        progress: Is called with the number of rows finished since its last call.
    """
    if not isinstance(threat, Threat):
        raise ThreatError(
            f"threat must be a feint.Threat, not {type(threat).__name__}. Try feint.Threat.infer(X), or "
            "feint.Threat.from_file(path)."
        )
    if whole_number("n_jobs", n_jobs) == 0:
        raise FeintError("n_jobs is 0. Give a number of threads, or -1 for every core.")
    detector, table = as_detector(model), Table.of(X)
    detector.positions(table.source)
    job = Job(
        goal=Goal.of(detector, len(table), y, positive, benign, threshold),
        limits=Limits.of(threat, table),
        reference=None if reference is None else Table.of(reference),
        queries=None if queries is None else whole_number("queries", queries, least=0),
        seconds=None if seconds is None else number("seconds", seconds, above=0, error=FeintError),
        seed=whole_number("seed", seed, least=0),
        n_jobs=n_jobs,
        progress=progress or (lambda done: None),
    )
    chosen = choose(attack, job)
    rows = job.open_rows
    job.progress(len(table) - len(rows))
    if len(rows):
        job.method = job.methods[rows] = chosen.card.name
        chosen.run(job)
    found = np.isfinite(job.upper)
    columns = {
        "status": job.status(),
        "lower": job.lower,
        "upper": job.upper,
        "queries": job.queries_used,
        "method": job.methods.astype(str),
    }
    return EvasionResult(
        table=pd.DataFrame(columns, index=table.index.copy()),
        found=found,
        examples=job.table.rebuild(np.flatnonzero(found), job.best[found]),
        threat=threat,
        replays=job.replays,
    )
