"""The audit's section on evasion."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.advice import Adviser
from feint.auditing.coverage import attacks_not_run
from feint.auditing.evidence import Evidence
from feint.auditing.failure import failure_curve
from feint.auditing.ladder import access_ladder
from feint.auditing.operating_point import clean_curves
from feint.auditing.search import Searched, kept_rows
from feint.auditing.subject import Section, Stages, Subject
from feint.auditing.summary import Bounds, summarise
from feint.core.containers import plain_container, take_rows
from feint.core.errors import FeintError
from feint.core.labels import read_labels
from feint.core.metrics import median
from feint.core.record import Advice, Evasion, NotRun, Rows
from feint.core.validation import number
from feint.evasion.bounds import outcomes_at, statuses
from feint.evasion.cross_examination import BRIEF, THOROUGH
from feint.evasion.goal import Goal
from feint.evasion.job import Job
from feint.evasion.plan import check_proofs
from feint.evasion.runner import prepare, try_attacks
from feint.models.classes import in_model_classes

_REFERENCE_ROWS, _VALUES_AT_ONCE = 5000, 4_000_000


@dataclass(frozen=True, kw_only=True)
class EvasionPlan:
    """`feint.audit`'s arguments that bear on evasion alone, with groups and weights by malicious row."""

    gain: float | None
    groups: np.ndarray | None
    weights: np.ndarray | None
    advice: bool
    ladder: bool
    replica: bool
    attack: Any
    work: float
    limits: dict[str, Any]


def evasion_section(subject: Subject, goal: Goal, suspicion: np.ndarray | None, plan: EvasionPlan) -> Section:
    detector, source, classes, stage = subject.detector, subject.source, subject.classes, subject.stage
    malicious, harmless = np.flatnonzero(classes.malicious), np.flatnonzero(~classes.malicious)
    batches = np.array_split(harmless, 1 + len(harmless) * source.shape[1] // _VALUES_AT_ONCE)
    false_alarms = ~goal.met(
        np.concatenate([goal.classes_given(take_rows(source, rows)) for rows in batches]), goal.leave[0]
    )
    reference = (
        take_rows(source, np.random.default_rng(0).permutation(harmless)[:_REFERENCE_ROWS]) if len(harmless) else None
    )
    settings: dict[str, Any] = {
        "reference": reference,
        "train": subject.train,
        "seed": subject.seed,
        "n_jobs": subject.n_jobs,
    }
    kept = kept_rows(len(malicious), source.shape[1], subject.seed)
    job = prepare(goal.take(kept), take_rows(source, malicious[kept]), subject.threat, **settings, **plan.limits)
    job.effort = plan.work
    if job.train is not None:
        detector.positions(plain_container(job.train[0])[0])
        known = read_labels(job.train[1], np.shape(job.train[0])[0])
        job.train = job.train[0], in_model_classes(known, classes.named, classes.goal, detector.classes)
    budget = subject.threat.budget
    gain = budget if plan.gain is None else number("gain", plan.gain, least=0, error=FeintError)
    found = Searched.of(job, source, malicious, kept, plan.attack, stage("Searching", len(malicious)))
    failure, not_run = found.failure, list[NotRun]()
    if plan.ladder and not failure:
        stage("Attacking with less access", 0)
    rungs = access_ladder(job, budget, not_run) if plan.ladder and not failure else None
    examine = partial(check_proofs, effort=BRIEF if plan.work < 1 else THOROUGH)
    failure = failure or try_attacks(job, plan.attack, examine)
    advice = _advise(job, budget, plan.advice and not failure, not_run, stage)
    found.update(job)
    rates = false_alarms.mean() if len(harmless) else 0.0, 1 - found.missed.mean()
    afr, afr_figures = failure_curve(subject, goal, suspicion, rates, plan.replica and not failure, not_run)

    evidence, ends = Evidence(job), (found.missed, found.lower, found.upper)
    at_budget = None if budget is None else outcomes_at(*ends, budget)
    bounds = Bounds(statuses(*ends, job.threat.budget), found.lower, found.upper, at_budget)
    summary = summarise(bounds, false_alarms, budget, gain, plan.groups, plan.weights, subject) | afr_figures
    index, is_sample = source.index[malicious] if job.table.is_frame else None, len(kept) < len(malicious)
    part = Evasion(
        rows=rows_part(index, bounds, malicious, found.queries_used, found.methods),
        examples=evidence.examples(malicious[kept]),
        uses=evidence.uses(),
        sample=int((np.isfinite(job.upper) & ~job.missed).sum()) if is_sample else None,
        hair_rows=malicious[kept][evidence.found[evidence.by_a_hair]].tolist(),
        rule_breakers=malicious[found.rule_breakers].tolist(),
        curves=None if suspicion is None else clean_curves(classes.malicious, suspicion),
        advice=advice,
        ladder=rungs,
        failure_curve=afr,
    )
    sampled = (
        f"Every row was searched. The examples, and what is said of the columns, are of a sample of {len(kept):,} "
        "rows. For the evasions of others, use feint.evade."
    )
    return Section(part, summary, job.all_notes() + [sampled] * is_sample, attacks_not_run(job) + not_run, failure)


def rows_part(index: Any, bounds: Bounds, positions: np.ndarray, queries: np.ndarray, methods: np.ndarray) -> Rows:
    own = index is not None and not index.equals(pd.Index(positions))
    return Rows(
        row=positions.tolist(),
        index=[label if isinstance(label, int) else str(label) for label in index.tolist()] if own else None,
        status=bounds.status.tolist(),
        lower=bounds.lower.tolist(),
        upper=bounds.upper.tolist(),
        queries=queries.tolist(),
        method=methods.tolist(),
        at_budget=[""] * len(positions) if bounds.at_budget is None else bounds.at_budget.tolist(),
    )


def _advise(job: Job, budget: float | None, wanted: bool, not_run: list[NotRun], stage: Stages) -> Advice | None:
    caught = job.upper[~job.missed]
    if budget is None and np.isfinite(caught).any():
        budget = median(caught[np.isfinite(caught)])
    if wanted and budget is not None and job.lower.any() and not job.table.row_shape:
        stage("Measuring what to protect", 0)
        advice = Adviser(job, budget, job.at_budget(budget)).advise()
        if not job.withdrawal:
            return advice
    why = (
        "It needs a table, rows that can evade, and a model that Feint can prove things about."
        if wanted
        else "It was turned off."
    )
    not_run.append(NotRun(what="Advice on what to protect", why=why))
    return None
