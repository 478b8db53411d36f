"""One evasion run: what the attacks are given, and the judge of what they hand back."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feint.core.limits import ROUNDING, Limits, within
from feint.core.table import Table
from feint.core.threat import Threat
from feint.core.workers import Progress
from feint.evasion.goal import Goal
from feint.models.detector import Detector

EXACT = 1e-6
"""Bounds that agree to this share of the cost count as exact."""


@dataclass
class Job:
    """Upper bounds fall only through `submit`, which replays each candidate on the user's model."""

    goal: Goal
    limits: Limits
    reference: Table | None
    queries: int | None
    seconds: float | None
    seed: int
    n_jobs: int
    progress: Progress
    method: str = ""  # the attack now running
    cache: dict[Any, Any] = field(default_factory=dict)  # what attacks share, such as the imported trees

    def __post_init__(self) -> None:
        self.given = self.goal.classes_given(self.table.source)
        self.missed = self.given != self.goal.leave
        self.lower = np.zeros(len(self.table))
        self.upper = np.where(self.missed, 0.0, np.inf)
        self.best = self.table.numbers.copy()
        self.queries_used = np.zeros(len(self.table), dtype=np.int64)
        self.methods = np.full(len(self.table), "", dtype=object)
        self.replays = 0

    @property
    def detector(self) -> Detector:
        return self.goal.detector

    @property
    def table(self) -> Table:
        return self.limits.table

    @property
    def threat(self) -> Threat:
        return self.limits.threat

    @property
    def open_rows(self) -> np.ndarray:
        """The rows that further search could tell more about."""
        status = self.status()
        return np.flatnonzero((status == "unknown") | ((status == "bounded") & (self.threat.budget is None)))

    def submit(self, rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Keep each candidate that is legal, evades and is its row's cheapest. Returns which are still flagged."""
        before = self.table.numbers[rows]
        candidates = self.table.rebuild(rows, numbers)
        flagged = self.goal.classes_given(candidates) == self.goal.leave[rows]
        self.replays += len(rows)
        legal = self.limits.allows(before, numbers) & self.threat.is_valid(candidates)
        # What is within the budget but for rounding is reported at the budget.
        cost = np.minimum(
            self.limits.cost(before, numbers), np.inf if self.threat.budget is None else self.threat.budget
        )
        better = legal & ~flagged & (cost < self.upper[rows])
        kept = rows[better]
        self.upper[kept], self.best[kept], self.methods[kept] = cost[better], numbers[better], self.method
        self._reconcile(kept)
        return flagged

    def prove(self, rows: np.ndarray, lower: np.ndarray) -> None:
        """Record that no evasion of these rows costs less than `lower`."""
        self.lower[rows] = np.maximum(self.lower[rows], lower)
        self._reconcile(rows)

    def status(self) -> np.ndarray:
        found, budget = np.isfinite(self.upper), self.threat.budget
        beyond = np.isinf(self.lower) if budget is None else ~within(self.lower, budget)
        conditions = [self.missed, found & (self.lower >= self.upper * (1 - EXACT)), found, beyond]
        return np.select(conditions, ["missed", "exact", "bounded", "impossible"], "unknown")

    def _reconcile(self, rows: np.ndarray) -> None:
        if (wrong := rows[self.lower[rows] > self.upper[rows] * (1 + 2 * ROUNDING)]).size:
            raise RuntimeError(
                f"Row {wrong[0]} evades at {self.upper[wrong[0]]!r}, under the bound of {self.lower[wrong[0]]!r} "
                "that was proved for it. This is a bug in Feint; please report it."
            )
        self.lower[rows] = np.minimum(self.lower[rows], self.upper[rows])
