"""Which attacks run, and in what order."""

from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from feint.core.errors import PredictionError, UnsupportedError
from feint.evasion.auto_pgd import AutoPgd
from feint.evasion.catalog import Attack, choose, obstacle
from feint.evasion.cross_examination import BRIEF, Effort, cross_examine
from feint.evasion.detours import take_detours
from feint.evasion.exact.target import imported
from feint.evasion.job import Job
from feint.evasion.linear.terms import Terms
from feint.evasion.linear_exact import LinearExact
from feint.evasion.masking import by_scores
from feint.evasion.milp import Milp
from feint.evasion.network_plan import gradient_cascade
from feint.evasion.queries.driver import domain_of
from feint.evasion.table_search import TableDecisions, TableScores
from feint.evasion.transfer import Transfer
from feint.evasion.tree_exact import TreeExact
from feint.evasion.trees.grid import Grid


def run_attacks(job: Job, attack: Any = None, work: float | None = None) -> None:
    """Run the attack asked for, or else the strongest that apply, each on the rows that are still open."""
    chosen = None if attack is None else choose(attack, job)
    rows = job.open_rows
    job.progress((len(job.table) if job.active is None else len(job.active)) - len(rows))
    if len(rows) == 0:
        return
    try:
        _attack(job, chosen, work)
    except PredictionError:
        _attack_within_domain(job, chosen, work)
    job.goal.check_threshold()  # only the search may have shown that its scores are labels


def check_proofs(job: Job, attack: Any = None, effort: Effort = BRIEF) -> None:
    """Cross-examine the proofs. If they are withdrawn, the rows that they had closed get the default attacks."""
    cross_examine(job, effort)
    if job.withdrawal:
        job.withdraw_proofs(job.withdrawal)
        if attack is None:
            with job.only(job.open_rows):
                run_attacks(job)


def _attack_within_domain(job: Job, chosen: Attack | None, work: float | None) -> None:
    """Attacks by gradients cannot skip a refused candidate, so they go on among the values that the model accepts."""
    limits = domain_of(job).narrow(job.limits)
    narrowed = job.variant(limits, job.open_rows)
    narrowed.cache = {"domain": job.cache["domain"]}  # what is read under these limits must prove nothing for the job
    with suppress(PredictionError):
        _attack(narrowed, chosen, work)
    job.check_model()
    job.adopt(narrowed)
    job.queries_used += narrowed.queries_used
    if chosen is None:
        with job.only(job.open_rows):
            _without_the_model(job)


def _attack(job: Job, chosen: Attack | None, work: float | None) -> None:
    if chosen is not None:
        job.run(chosen)
    elif job.threat.access != "model":
        _without_the_model(job)
    elif not (reason := _why_no_proof(job)) and isinstance(imported(job), Grid | Terms):
        _exact_cascade(job, work)
        blocked = np.array(sorted(job.invalid), dtype=np.int64)
        take_detours(job, partial(_exact_cascade, work=work))
        blocked = job.open_rows if job.met_refusals else blocked
        with job.only(blocked[np.isinf(job.upper[blocked])]):
            _without_the_model(job)
    elif not job.sequential and not obstacle(AutoPgd.card, job):
        job.notes += [f"There are no proofs, and the model was attacked by gradients. {reason}"] * bool(reason)
        gradient_cascade(job, not reason, work)
    else:
        reason = reason or obstacle(AutoPgd.card, job) or "A model with a memory gets one query at a time."
        job.notes.append(f"There are no proofs, and the model was attacked by queries. {reason}")
        _without_the_model(job)


def _why_no_proof(job: Job) -> str | None:
    if job.withdrawal:
        return "Its proofs were withdrawn."
    try:
        imported(job)
    except UnsupportedError as error:
        return str(error)
    return None


def _without_the_model(job: Job) -> None:
    if job.threat.access == "none":
        job.run(choose(Transfer(), job))
    elif obstacle(TableScores.card, job):
        job.run(TableDecisions())
    else:
        job.run(by_scores(job) if job.table.row_shape else TableScores())


def _exact_cascade(job: Job, work: float | None) -> None:
    """The fast searches ignore rules, and meet a linear model's conditions one at a time. The MILP does neither."""
    trees = isinstance(imported(job), Grid)
    job.run(TreeExact(work=work) if trees else LinearExact(work=work))
    rows = job.open_rows
    if len(job.limits.rules) or (not trees and job.goal.benign is not None):
        # With two classes, a row whose evasion kept the rules has nothing to gain from the MILP.
        rows = rows[np.isinf(job.upper[rows])] if trees and len(job.detector.classes) == 2 else rows
        with job.only(np.setdiff1d(rows, list(job.invalid)).astype(np.int64)):
            job.run(Milp())
