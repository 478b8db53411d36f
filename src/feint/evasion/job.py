"""One evasion run: what the attacks are given, and the judge of what they hand back."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
import pandas as pd

from feint.core.cards import Access
from feint.core.errors import DataError, UnsupportedError, listing
from feint.core.labels import read_labels
from feint.core.limits import ROUNDING, Limits, within
from feint.core.table import Table
from feint.core.threat import Threat
from feint.core.workers import Progress
from feint.evasion.bounds import EXACT, outcomes_at, statuses, withdrawal_note
from feint.evasion.goal import Goal
from feint.models.detector import Detector
from feint.models.forms import Form
from feint.models.function import Function
from feint.models.refusals import REFUSED, fill_answers

if TYPE_CHECKING:
    from feint.evasion.catalog import Attack

REPEATS, _PASSING = 20, 0.9
"""A randomized model replays each evasion this often, and must pass this share of them."""

_BLOCK = 2**16  # values judged at a time, so that the arithmetic stays in the processor's cache


def _unreported(done: float) -> None:
    pass


@dataclass
class Job:
    """Upper bounds fall only through `submit`, which replays each candidate on the user's model."""

    goal: Goal
    limits: Limits
    given: np.ndarray  # the class that the model gives each row
    reference: Table | None = None
    train: tuple[Any, Any] | None = None
    queries: int | None = None
    seconds: float | None = None
    sequential: bool = False  # whether the model must see one row's queries at a time, and one query at a time
    repeats: int | None = None  # replays of each evasion; None until the model is seen to waver
    effort: float = 1  # times each exact search's default limit on work
    seed: int = 0
    n_jobs: int = -1
    progress: Progress = _unreported
    active: np.ndarray | None = None  # the rows to attack, if not all
    cache: dict[str, Any] = field(default_factory=dict)  # what attacks share, such as the imported model

    def __post_init__(self) -> None:
        rows = len(self.table)
        self.missed = self.goal.met(self.given, self.goal.leave)
        self.lower, self.upper = np.zeros(rows), np.where(self.missed, 0.0, np.inf)
        self.best = np.empty(self.table.numbers.shape)  # holds only the rows with an evasion
        self.best[self.missed] = self.table.numbers[self.missed]
        self.queries_used = np.zeros(rows, dtype=np.int64)
        self.method = ""  # the attack now running
        self.methods = np.full(rows, "", dtype=object)
        self.invalid: dict[int, np.ndarray] = {}  # by row: an evasion that failed only the threat's `valid`
        self.access_used: Access = "none"
        self.attacks_run: list[str] = []
        self.assumed_lower = np.full(rows, np.nan)
        self.history: dict[int, list[tuple[int, float]]] = {}  # by row: the queries after which each cost was reached
        self.notes: list[str] = []
        # What attacks on networks tell each other:
        self.relaxed = np.full(rows, np.inf)  # the cheapest evasion by gradients, before any repair
        self.shortfall = np.full(rows, np.nan)  # the share of a row's lead that they could not take away
        self.unstable = np.zeros(rows)  # the most ReLUs that a bound left open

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
        rows = np.arange(len(self.table)) if self.active is None else self.active
        return rows[~self.is_settled(rows)]

    @property
    def withdrawal(self) -> str | None:
        """Why the proofs of this job and its variants were withdrawn, if they were."""
        return self.cache.get("withdrawal")

    @property
    def met_refusals(self) -> bool:
        """Whether the model has refused a candidate of this job or its variants."""
        return "refusals" in self.cache

    def form(self) -> Form:
        """The model as Feint reads it, once. Raises `UnsupportedError` if it cannot."""
        return self.once("form", lambda: self.detector.read(self.table))

    def once(self, name: str, make: Callable[[], Any]) -> Any:
        """Keep what all attacks and variants share, or the reason that it cannot be had."""
        if name not in self.cache:
            try:
                self.cache[name] = make()
            except UnsupportedError as error:
                self.cache[name] = error
        if isinstance(self.cache[name], UnsupportedError):
            raise self.cache[name].with_traceback(None)
        return self.cache[name]

    def is_exact(self, rows: Any) -> np.ndarray:
        """Whether the bounds have met."""
        return self.lower[rows] >= self.upper[rows] * (1 - EXACT)

    def is_valid(self, rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """What the threat's `valid` says of each row, changed to `numbers`."""
        if self.threat.valid is None:
            return np.ones(len(rows), dtype=bool)
        return self.threat.is_valid(self.table.export(self.table.rebuild(rows, numbers)))

    def is_settled(self, rows: np.ndarray) -> np.ndarray:
        """Whether more search would add nothing that was asked for."""
        if self.threat.budget is None:
            return self.is_exact(rows)
        return np.isfinite(self.upper[rows]) | ~within(self.lower[rows], self.threat.budget)

    def numbers(self, rows: np.ndarray) -> np.ndarray:
        """Some rows' numbers, which must not be written to."""
        everything = len(rows) == len(self.table) and (rows == np.arange(len(rows))).all()
        return self.table.numbers if everything else self.table.numbers[rows]

    def variant(self, limits: Limits, rows: np.ndarray) -> "Job":
        """A fresh run on some of the rows, under other costs or another budget. The model is not read again."""
        variant = replace(self, limits=limits, active=rows, progress=_unreported)
        lucky = variant.missed & ~self.missed
        variant.missed[lucky], variant.upper[lucky] = False, np.inf
        return variant

    @contextmanager
    def only(self, rows: np.ndarray) -> Iterator[None]:
        """Narrow the job to some rows that its progress has already counted."""
        active, progress = self.active, self.progress
        self.active, self.progress = rows, _unreported
        try:
            yield
        finally:
            self.active, self.progress = active, progress

    def run(self, attack: "Attack") -> None:
        """On the rows that are still open."""
        if len(rows := self.open_rows):
            self.method = attack.card.name
            self.methods[rows[np.isinf(self.upper[rows])]] = self.method
            self.note_access(attack.card.access)
            self.attacks_run.append(self.method)
            attack.run(self)

    def note_access(self, access: Access) -> None:
        self.access_used = max(self.access_used, access, key=get_args(Access).index)

    def submit(self, rows: np.ndarray, numbers: np.ndarray, replay: bool = True) -> np.ndarray:
        """Keep each candidate that is legal, evades and is its row's cheapest. Returns which are still flagged.

        One that the model refuses is not among those, since it says nothing of the model's scores.
        """
        before, budget = self.numbers(rows), self.threat.budget
        evades, refused = self.replay(rows, numbers) if replay else (np.ones(len(rows), dtype=bool), False)
        # What is within the budget but for rounding is reported at the budget.
        cost = np.minimum(_in_blocks(self.limits.cost, before, numbers), np.inf if budget is None else budget)
        better = evades & _in_blocks(self.limits.allows, before, numbers) & (cost < self.upper[rows])
        if self.threat.valid is not None:
            invalid = better & ~self.is_valid(rows, numbers)
            self.invalid |= zip(rows[invalid].tolist(), numbers[invalid], strict=True)
            better &= ~invalid
        kept = rows[better]
        self.upper[kept], self.methods[kept] = cost[better], self.method
        self.best[kept] = numbers if better.all() else numbers[better]
        self._reconcile(kept)
        return ~(evades | refused)

    def reopen_lucky_rows(self) -> np.ndarray:
        """A randomized model misses a row only if it does so steadily. Returns those that it does not."""
        rows = np.flatnonzero(self.missed & ((self.repeats or 1) > 1))
        lucky = rows[~self.replay(rows, self.numbers(rows))[0]] if len(rows) else rows
        self.missed[lucky], self.upper[lucky] = False, np.inf
        return lucky

    def training_rows(self) -> tuple[Table, np.ndarray]:
        """The training data, with its labels as positions among the classes."""
        assert self.train is not None
        table, classes = Table.of(self.train[0]), self.detector.classes
        labels = read_labels(self.train[1], len(table))
        places = pd.Index(classes, dtype=object).get_indexer(labels)
        if (places < 0).any():
            # A function may know by name only the class that the user named.
            unnamed = sorted(set(range(len(classes))) - set(places.tolist()))
            if not isinstance(self.detector, Function) or len(unnamed) in (0, len(classes)):
                raise DataError(
                    f"train holds the label {labels[places < 0][0]!r}, but the model's classes are {listing(classes)}."
                )
            places[places < 0] = unnamed[0]
        return table, places

    def adopt(self, variant: "Job") -> None:
        """Take over the cheaper evasions of a variant whose costs are the same, and whose moves are all legal here."""
        rows = np.flatnonzero(variant.upper < self.upper)
        self.limits = self.limits.with_levels(variant.table.levels)
        self.upper[rows], self.best[rows], self.methods[rows] = (
            variant.upper[rows],
            variant.best[rows],
            variant.methods[rows],
        )
        self._reconcile(rows)

    def prove(self, rows: np.ndarray, lower: np.ndarray) -> None:
        """Record that no evasion of these rows costs less than `lower`."""
        self.lower[rows] = np.maximum(self.lower[rows], lower)
        self._reconcile(rows)

    def withdraw_proofs(self, why: str) -> None:
        """One false bound shows that the model was misread, so none stands, and no more are made."""
        self.cache.setdefault("withdrawal", why)
        self.lower[:] = 0

    def status(self) -> np.ndarray:
        return statuses(self.missed, self.lower, self.upper, self.threat.budget)

    def all_notes(self) -> list[str]:
        repeated = (
            f"Each evasion passed at least {_PASSING:.0%} of {self.repeats} replays, since the model's answers vary."
        )
        notes = [self.withdrawal, *self.notes, REFUSED * self.met_refusals, repeated * ((self.repeats or 1) > 1)]
        return list(dict.fromkeys(filter(None, notes)))

    def at_budget(self, budget: float) -> np.ndarray:
        return outcomes_at(self.missed, self.lower, self.upper, budget)

    def ask(
        self, question: Callable[[Any], np.ndarray], rows: np.ndarray, numbers: np.ndarray, answers: np.ndarray
    ) -> np.ndarray:
        """Fill in the model's answers for the rows changed to `numbers`. Returns which of them it refused."""
        refused = fill_answers(
            answers, lambda part: question(self.table.rebuild(rows[part], numbers[part])), self.check_model
        )
        if refused.any():
            self.note_refusals()
        return refused

    def check_model(self) -> None:
        """Raises `ModelError` if the model no longer answers one of the user's own rows."""
        self.goal.classes_given(self.table.take(np.zeros(1, dtype=np.int64)).source)

    def note_refusals(self) -> None:
        self.cache["refusals"] = True

    def replay(self, rows: np.ndarray, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which of the rows, changed to `numbers`, the model lets through, and which it refuses."""
        given = np.zeros((self.repeats or 1, len(rows)), dtype=np.int64)
        refused = np.array([self.ask(self.goal.classes_given, rows, numbers, answers) for answers in given])
        passed = self.goal.met(given, self.goal.leave[rows]) & ~refused
        return passed.mean(axis=0) >= _PASSING, refused.sum(axis=0) == len(given)

    def _reconcile(self, rows: np.ndarray) -> None:
        if self.withdrawal:
            self.lower[:] = 0
        elif (wrong := rows[self.lower[rows] > self.upper[rows] * (1 + 2 * ROUNDING)]).size:
            self.withdraw_proofs(withdrawal_note(self.upper[wrong[0]], self.lower[wrong[0]]))
        self.lower[rows] = np.minimum(self.lower[rows], self.upper[rows])


def _in_blocks(
    judge: Callable[[np.ndarray, np.ndarray], np.ndarray], before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    size = max(_BLOCK // max(before.shape[1], 1), 64)
    return np.concatenate([judge(before[i : i + size], after[i : i + size]) for i in range(0, len(before), size)])
