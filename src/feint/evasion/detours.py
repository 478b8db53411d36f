"""Looks for a way around the threat's `valid` condition, which the exact searches cannot see."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from feint.core.table import differs
from feint.evasion.job import Job

_ROUNDS = 6


def take_detours(job: Job, search: Callable[[Job], None]) -> None:
    """Search again without a column that the invalid evasion changed, and so on. Only upper bounds come of it."""
    frozen: dict[int, frozenset[int]] = dict.fromkeys(job.invalid, frozenset())
    invalid, job.invalid = job.invalid, {}
    for _ in range(_ROUNDS):
        rows = np.array(sorted(invalid), dtype=np.int64)
        if len(rows) == 0:
            return
        sharing = defaultdict(list)
        for row, column in zip(
            rows.tolist(), _culprits(job, rows, np.array([invalid[row] for row in rows])), strict=True
        ):
            frozen[row] |= {column}
            sharing[frozen[row]].append(row)
        invalid = {}
        for columns, members in sharing.items():
            variant = job.variant(job.limits.frozen(list(columns)), np.array(members))
            search(variant)
            job.adopt(variant)
            invalid |= {row: numbers for row, numbers in variant.invalid.items() if np.isinf(variant.upper[row])}


def _culprits(job: Job, rows: np.ndarray, numbers: np.ndarray) -> list[int]:
    """For each row, the cheapest change whose undoing makes it valid, or else the dearest."""
    before = job.numbers(rows)
    which, columns = np.nonzero(differs(before, numbers))
    undone = numbers[which]
    undone[np.arange(len(which)), columns] = before[which, columns]
    mends = job.is_valid(rows[which], undone)
    costs = job.limits.column_costs(before, numbers)[which, columns]
    order = np.lexsort([np.where(mends, costs, -costs), ~mends, which])
    return columns[order[np.searchsorted(which[order], np.arange(len(rows)))]].tolist()
