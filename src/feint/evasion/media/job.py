"""One run on messages, traces or payloads: what the attacks are given, and the judge of what they hand back."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

import numpy as np

from feint.core.cards import Card
from feint.core.limits import within
from feint.core.threat import Threat
from feint.evasion.bounds import EXACT, statuses, withdrawal_note
from feint.models.refusals import REFUSED, fill_answers


class Target(Protocol):
    """The user's model at the user's threshold, under the user's threat."""

    model: Any

    def flags(self, items: Sequence[Any]) -> np.ndarray: ...

    def suspicion(self, items: Sequence[Any]) -> np.ndarray:
        """Higher is more suspicious."""

    def cost(self, before: Any, after: Any) -> float:
        """Worked out from the two items alone, and infinite if the threat does not allow the change."""

    def columns(self, items: Sequence[Any], best: Sequence[Any]) -> dict[str, Any]:
        """Any further columns of the result's table. `best` has None where no evasion was found."""


class Attack(Protocol):
    """A frozen dataclass of settings. It submits candidates to the job, which judges them."""

    card: ClassVar[Card]

    def obstacle(self, job: "MediaJob") -> str | None:
        """Why it does not apply, and the remedy. The access on its card is checked apart."""

    def run(self, job: "MediaJob") -> None: ...


class Medium(Protocol):
    defaults: Sequence[Attack]  # those that apply are run in this order, each on the rows still open

    def target(
        self, model: Any, threat: Threat, positive: Any, benign: Any, threshold: float | None, items: Sequence[Any] = ()
    ) -> Target:
        """Refuses any argument, and any part of the threat, that has no meaning here. `items` are the user's."""


@dataclass
class MediaJob:
    """Upper bounds fall only through `submit`, which prices each candidate and replays it on the user's model."""

    target: Any
    items: list[Any]
    threat: Threat
    reference: list[Any] | None = None  # benign items that the attacker has seen
    train: tuple[list[Any], Any] | None = None
    queries: int | None = None  # the most for one row; None leaves it to the attack
    seed: int = 0
    n_jobs: int = -1
    notes: list[str] = field(default_factory=list)
    cache: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.missed = ~self.target.flags(self.items) if self.items else np.zeros(0, dtype=bool)
        self.lower, self.upper = np.zeros(len(self.items)), np.where(self.missed, 0.0, np.inf)
        self.best = [item if missed else None for item, missed in zip(self.items, self.missed, strict=True)]
        self.queries_used = np.zeros(len(self.items), dtype=np.int64)  # attacks add to it
        self.method, self.methods = "", np.full(len(self.items), "", dtype=object)
        self.attacks_run: list[str] = []
        self.lesser: dict[str, np.ndarray] = {}  # by name: the costs found for a goal short of evasion
        self.checks = 0  # the queries that cross-examined its proofs
        self.withdrawal: str | None = None  # why the proofs were withdrawn, if they were

    @property
    def open_rows(self) -> np.ndarray:
        if self.threat.budget is None:
            return np.flatnonzero(self.lower < self.upper * (1 - EXACT))
        return np.flatnonzero(np.isinf(self.upper) & within(self.lower, self.threat.budget))

    def random(self, row: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, zlib.crc32(self.method.encode()), row])

    def run(self, attack: Attack) -> None:
        if len(rows := self.open_rows):
            self.method = attack.card.name
            self.methods[rows[np.isinf(self.upper[rows])]] = self.method
            self.attacks_run.append(self.method)
            attack.run(self)

    def flags(self, candidates: Sequence[Any]) -> np.ndarray:
        """One that the model refuses does not get through."""
        return self._ask(self.target.flags, candidates, np.ones(len(candidates), dtype=bool))

    def suspicion(self, candidates: Sequence[Any]) -> np.ndarray:
        """Infinite for one that the model refuses."""
        return self._ask(self.target.suspicion, candidates, np.full(len(candidates), np.inf))

    def _ask(
        self, question: Callable[[Sequence[Any]], np.ndarray], candidates: Sequence[Any], answers: np.ndarray
    ) -> np.ndarray:
        refused = fill_answers(answers, lambda part: question(candidates[part]), lambda: question(self.items[:1]))
        self.notes += [REFUSED] * bool(refused.any())
        return answers

    def submit(self, rows: Sequence[int] | np.ndarray, candidates: Sequence[Any]) -> np.ndarray:
        """Keep each candidate that is legal, evades and is its row's cheapest. Returns which are still flagged."""
        if len(rows) == 0:
            return np.zeros(0, dtype=bool)
        flagged, budget = self.flags(candidates), math.inf if self.threat.budget is None else self.threat.budget
        valid = self.threat.valid is None or self.threat.is_valid(list(candidates))
        for place in np.flatnonzero(~flagged & valid).tolist():
            row = int(rows[place])
            if within(cost := self.target.cost(self.items[row], candidates[place]), budget) and cost < self.upper[row]:
                self.upper[row], self.best[row], self.methods[row] = min(cost, budget), candidates[place], self.method
                self.prove(row, 0.0)
        return flagged

    def prove(self, row: int, lower: float) -> None:
        """Record that no evasion of the row costs less than `lower`."""
        self.lower[row] = 0 if self.withdrawal else max(self.lower[row], lower)
        if self.lower[row] > self.upper[row] * (1 + EXACT):
            self.withdraw_proofs(withdrawal_note(self.upper[row], self.lower[row]))
        self.lower[row] = min(self.lower[row], self.upper[row])

    def withdraw_proofs(self, why: str) -> None:
        """One false bound shows that the model was misread, so none stands, and no more are made."""
        self.withdrawal, self.lower[:] = why, 0
        self.notes.insert(0, why)

    def status(self) -> np.ndarray:
        return statuses(self.missed, self.lower, self.upper, self.threat.budget)
