"""Which attacks run, and in what order."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from feint.core.errors import UnsupportedError
from feint.evasion.catalog import Attack, choose, obstacle
from feint.evasion.detours import take_detours
from feint.evasion.exact.target import imported
from feint.evasion.job import Job
from feint.evasion.linear_exact import LinearExact
from feint.evasion.milp import Milp
from feint.evasion.tree_exact import TreeExact
from feint.evasion.trees.grid import Grid


def run_attacks(job: Job, attack: Any = None, work: float | None = None) -> None:
    """Run the attack asked for, or else the strongest that apply, each on the rows that are still open."""
    chosen = None if attack is None else choose(attack, job)
    rows = job.open_rows
    job.progress((len(job.table) if job.active is None else len(job.active)) - len(rows))
    if len(rows) == 0:
        return
    search: Callable[[Job], None] = partial(_exact_cascade, work=work) if chosen is None else partial(_run, chosen)
    if chosen is None and (reason := obstacle(Milp.card, job)):
        raise UnsupportedError(reason)
    search(job)
    if chosen is None:
        take_detours(job, search)


def _exact_cascade(job: Job, work: float | None) -> None:
    """The fast searches ignore rules, and meet a linear model's conditions one at a time. The MILP does neither."""
    trees = isinstance(imported(job), Grid)
    _run(TreeExact(work=work) if trees else LinearExact(work=work), job)
    rows = job.open_rows
    if len(job.limits.rules) or (not trees and job.goal.benign is not None):
        wanted = np.setdiff1d(
            rows[np.isinf(job.upper[rows])] if trees and job.goal.leave.max() < 2 else rows, list(job.invalid)
        )
        active, progress = job.active, job.progress
        job.active, job.progress = wanted, lambda done: None
        _run(Milp(), job)
        job.active, job.progress = active, progress


def _run(attack: Attack, job: Job) -> None:
    if len(rows := job.open_rows):
        job.method = attack.card.name
        job.methods[rows[np.isinf(job.upper[rows])]] = job.method
        job.attacks_run.append(job.method)
        attack.run(job)
