"""`feint.evade`: checks the request, runs the attacks and gathers what they found and proved."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from feint.core.containers import plain_container
from feint.core.errors import FeintError, ThreatError
from feint.core.limits import Limits
from feint.core.table import Table
from feint.core.threat import Threat
from feint.core.validation import number, whole_number
from feint.core.workers import Progress
from feint.evasion.goal import Goal
from feint.evasion.job import Job
from feint.evasion.plan import run_attacks
from feint.evasion.result import EvasionResult
from feint.models.recognise import as_detector

_DENSE_VALUES = 20_000_000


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
    source, export = plain_container(X)
    goal = Goal.of(as_detector(model), source.shape[0], y, positive, benign, threshold)
    # A sparse matrix is made dense a part at a time.
    size = max(_DENSE_VALUES // max(source.shape[1], 1), 1) if hasattr(source, "tocsr") else max(source.shape[0], 1)
    parts = [slice(start, start + size) for start in range(0, max(source.shape[0], 1), size)]
    jobs, examples = [], []
    for part in parts:
        table = replace(Table.of(source if len(parts) == 1 else source[part]), export=export)
        job = prepare(goal.take(part), table, threat, reference, queries, seconds, seed, n_jobs, progress)
        run_attacks(job, attack)
        jobs.append((result_columns(job), job.replays, job.notes))
        found = np.flatnonzero(np.isfinite(job.upper))
        examples.append(job.table.rebuild(found, job.best if len(found) == len(table) else job.best[found]))
    columns = {name: np.concatenate([each[0][name] for each in jobs]) for name in jobs[0][0]}
    return EvasionResult(
        table=pd.DataFrame(columns, index=table.index.copy() if len(parts) == 1 else None),
        found=np.isfinite(columns["upper"]),
        examples=export(examples[0] if len(parts) == 1 else sparse.vstack(examples, format="csr")),
        threat=threat,
        replays=sum(each[1] for each in jobs),
        notes=list(dict.fromkeys(note for each in jobs for note in each[2])),
    )


def prepare(
    goal: Goal,
    table: Table,
    threat: Threat,
    reference: Any,
    queries: int | None,
    seconds: float | None,
    seed: int,
    n_jobs: int,
    progress: Progress | None,
) -> Job:
    if not isinstance(threat, Threat):
        raise ThreatError(
            f"threat must be a feint.Threat, not {type(threat).__name__}. Try feint.Threat.infer(X), or "
            "feint.Threat.from_file(path)."
        )
    if whole_number("n_jobs", n_jobs) == 0:
        raise FeintError("n_jobs is 0. Give a number of threads, or -1 for every core.")
    goal.detector.positions(table.source)
    job = Job(
        goal=goal,
        limits=Limits.of(threat, table),
        reference=None if reference is None else Table.of(reference),
        queries=None if queries is None else whole_number("queries", queries, least=0),
        seconds=None if seconds is None else number("seconds", seconds, above=0, error=FeintError),
        seed=whole_number("seed", seed, least=0),
        n_jobs=n_jobs,
        progress=progress or (lambda done: None),
        given=goal.classes_given(table.source),
    )
    if len(breakers := rule_breakers(job)):
        job.notes.append(
            f"{len(breakers):,} of the rows attacked already break a rule. They were attacked like the rest, and "
            "may not break it further."
        )
    return job


def rule_breakers(job: Job) -> np.ndarray:
    return np.flatnonzero(job.limits.rule_excess(job.table.numbers).any(axis=1))


def result_columns(job: Job) -> dict[str, np.ndarray]:
    columns = {"status": job.status(), "lower": job.lower, "upper": job.upper}
    columns |= {"queries": job.queries_used, "method": job.methods}
    if len(job.limits.rules):
        columns["breaks_rule"] = np.isin(np.arange(len(job.table)), rule_breakers(job))
    return columns
