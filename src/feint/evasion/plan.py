"""Which attacks run, and in what order."""

from functools import partial
from typing import Any

import numpy as np

from feint.evasion.catalog import Attack, choose, obstacle
from feint.evasion.detours import take_detours
from feint.evasion.exact.target import imported
from feint.evasion.job import Job
from feint.evasion.linear_exact import LinearExact
from feint.evasion.milp import Milp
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
    if chosen is not None:
        _run(chosen, job)
    elif job.threat.access != "model":
        _without_the_model(job)
    elif reason := obstacle(Milp.card, job):
        job.notes.append(f"There are no proofs, and the model was attacked by queries. {reason}")
        _without_the_model(job)
    else:
        _exact_cascade(job, work)
        blocked = np.array(sorted(job.invalid), dtype=np.int64)
        take_detours(job, partial(_exact_cascade, work=work))
        with job.only(blocked[np.isinf(job.upper[blocked])]):
            _without_the_model(job)


def _without_the_model(job: Job) -> None:
    if job.threat.access == "none":
        _run(choose(Transfer(), job), job)
    else:
        _run(TableDecisions() if obstacle(TableScores.card, job) else TableScores(), job)


def _exact_cascade(job: Job, work: float | None) -> None:
    """The fast searches ignore rules, and meet a linear model's conditions one at a time. The MILP does neither."""
    trees = isinstance(imported(job), Grid)
    _run(TreeExact(work=work) if trees else LinearExact(work=work), job)
    rows = job.open_rows
    if len(job.limits.rules) or (not trees and job.goal.benign is not None):
        # With two classes, a row whose evasion kept the rules has nothing to gain from the MILP.
        rows = rows[np.isinf(job.upper[rows])] if trees and len(job.detector.classes) == 2 else rows
        with job.only(np.setdiff1d(rows, list(job.invalid)).astype(np.int64)):
            _run(Milp(), job)


def _run(attack: Attack, job: Job) -> None:
    if len(rows := job.open_rows):
        job.method = attack.card.name
        job.methods[rows[np.isinf(job.upper[rows])]] = job.method
        job.access_used = job.access_used if attack.card.works_with(job.access_used) else attack.card.access
        job.attacks_run.append(job.method)
        attack.run(job)
