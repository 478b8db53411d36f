"""`feint.evade`, for a detector of messages, traces or payloads."""

from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import FeintError, UnsupportedError
from feint.core.threat import Threat, checked_threat
from feint.core.validation import check_pair, one_of, refuse_given, whole_number, worker_count
from feint.evasion.bounds import CROSS_EXAMINATION, EXACT
from feint.evasion.media.job import Attack, MediaJob, Medium
from feint.evasion.result import EvasionResult
from feint.models.media import as_items

MEDIA = ("text", "sequences", "payloads")
_EXAMINED_ROWS, _EXAMINING_QUERIES, _EXAMPLES = 4, 300, 20


def attacks_on(medium: str) -> dict[str, type[Attack]]:
    package = import_module(f"feint.evasion.media.{medium}")
    return {kind.card.name: kind for kind in (getattr(package, name) for name in package.__all__)}


def obstacle(attack: Attack, job: MediaJob) -> str | None:
    return attack.card.access_obstacle(job.threat.access) or attack.obstacle(job)


def attacked(
    medium: str,
    model: Any,
    X: Any,
    threat: Threat,
    *,
    positive: Any = None,
    benign: Any = None,
    threshold: float | None = None,
    attack: Any = None,
    reference: Any = None,
    train: tuple[Any, Any] | None = None,
    queries: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    **others: Any,
) -> MediaJob:
    refuse_given(f"has no meaning for a detector of {medium}. Leave it out.", **others)
    check_pair("train", train)
    kind: Medium = import_module(f"feint.evasion.media.{medium}").MEDIUM
    items = as_items(X)
    job = MediaJob(
        target=kind.target(model, checked_threat(threat), positive, benign, threshold, items),
        items=items,
        threat=threat,
        reference=None if reference is None else as_items(reference, "reference"),
        train=None if train is None else (as_items(train[0], "train"), train[1]),
        queries=None if queries is None else whole_number("queries", queries, least=0),
        seed=whole_number("seed", seed, least=0),
        n_jobs=worker_count(n_jobs),
    )
    if isinstance(attack, str):
        one_of("attack", attack, attacks_on(medium), FeintError)
        attack = attacks_on(medium)[attack]()
    if attack is not None and (isinstance(attack, type) or not hasattr(attack, "obstacle")):
        raise FeintError(f"attack must be the name or an instance of an attack on {medium}, not {attack!r}.")
    _run(job, attacks := kind.defaults if attack is None else [attack])
    if any(each.card.proves and each.card.name in job.attacks_run for each in attacks):
        _cross_examine(job, kind.defaults)
    if job.withdrawal and attack is None:
        _run_unproving(job, kind.defaults)
    if goal := getattr(job.target, "goal", None):
        goal.check_threshold()  # only the search may have shown that its scores are labels
    if lesser := getattr(job.target, "halfway", lambda: None)():
        other = replace(job, target=lesser[1], notes=[], cache={})
        other.queries_used = job.queries_used  # one allowance covers both searches
        _run(other, attacks)
        job.lesser[lesser[0]] = np.minimum(other.upper, job.upper)
    return job


def _run(job: MediaJob, attacks: Sequence[Attack]) -> None:
    reasons = {}
    for attack in attacks:
        if reason := obstacle(attack, job):
            reasons[attack.card.name] = reason
        else:
            job.run(attack)
    if len(reasons) == len(attacks):
        raise UnsupportedError(" ".join(f"The {name} attack does not apply. {why}" for name, why in reasons.items()))
    provers = [each.card.name for each in attacks if each.card.proves]
    if job.threat.access == "model" and provers and set(provers) <= set(reasons):
        job.notes.append(f"There is no proof by {provers[0]}. {reasons[provers[0]]}")
    job.notes += [
        f"The {each.card.name} attack was not run. {reasons[each.card.name]}"
        for each in attacks
        if each.card.name in reasons
        and not each.card.proves
        and each.card.works_with(job.threat.access)
        and not (getattr(each, "fallback", False) and job.attacks_run)
    ] * (len(job.open_rows) > 0)


def _cross_examine(job: MediaJob, attacks: Sequence[Attack]) -> None:
    """Attack a sample of the proved items by queries alone. An evasion under a bound withdraws every proof."""
    rows = np.random.default_rng(job.seed).permutation(np.flatnonzero(job.lower > 0))[:_EXAMINED_ROWS]
    if len(rows) == 0:
        return
    evasions = [job.best[row] for row in np.flatnonzero(np.isfinite(job.upper) & ~job.missed)[:_EXAMPLES].tolist()]
    examiner = replace(
        job,
        items=[job.items[row] for row in rows.tolist()],
        threat=job.threat.replace(access="scores"),
        reference=evasions + (job.reference or [])[:_EXAMPLES],
        train=None,
        queries=_EXAMINING_QUERIES,
        notes=[],
        cache={},
    )
    _run_unproving(examiner, attacks)
    job.checks += int(examiner.queries_used.sum())
    cheaper = np.flatnonzero(examiner.upper < job.lower[rows] * (1 - EXACT))
    job.method = CROSS_EXAMINATION
    job.submit(rows[cheaper], [examiner.best[i] for i in cheaper.tolist()])


def _run_unproving(job: MediaJob, attacks: Sequence[Attack]) -> None:
    for attack in attacks:
        if not attack.card.proves and not obstacle(attack, job):
            job.run(attack)


def result_of(job: MediaJob, X: Any) -> EvasionResult:
    """The examples are a list, or keep the index of a Series or DataFrame."""
    columns = {"status": job.status(), "lower": job.lower, "upper": job.upper, "queries": job.queries_used}
    columns |= {"method": job.methods, **job.lesser, **job.target.columns(job.items, job.best)}
    table, found = (
        pd.DataFrame(columns, X.index if isinstance(X, pd.Series | pd.DataFrame) else None),
        np.isfinite(job.upper),
    )
    examples: Any = [job.best[row] for row in np.flatnonzero(found)]
    if isinstance(X, pd.Series | pd.DataFrame):
        column = X if isinstance(X, pd.Series) else X.iloc[:, 0]
        examples = pd.Series(
            examples, X.index[found], column.dtype if column.dtype != "category" else object, column.name
        )
        examples = examples if column is X else examples.to_frame()
    return EvasionResult(
        table,
        found,
        examples,
        job.threat,
        len(job.items) + int(found.sum()) + job.checks,
        list(dict.fromkeys(job.notes)),
    )
