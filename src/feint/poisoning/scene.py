"""All that a poisoning attack knows, and the one way for it to make rows. The test rows are not in it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

import numpy as np

from feint.core.cards import Card
from feint.core.errors import DataError, FeintError
from feint.core.labels import position_of
from feint.core.parts import count_within
from feint.core.poisoner import Poisoner
from feint.core.seeds import random_for
from feint.poisoning.exam import Aim, Policy
from feint.poisoning.geometry import Geometry
from feint.poisoning.learner import Fitted, Learner
from feint.poisoning.reach import Filter, Reach
from feint.poisoning.rows import Rows

_Kept = TypeVar("_Kept")
_NEAREST_ROUNDS = 4


class Poison(NamedTuple):
    rows: Rows  # each one's origin is a training row
    aim: Aim | None = None  # None if the attack is after any mistakes at all
    trigger: Any = None
    notes: tuple[str, ...] = ()


class Attack(Protocol):
    """A frozen dataclass of settings."""

    card: ClassVar[Card]

    def obstacle(self, scene: "Scene") -> str | None:
        """Why it does not apply, and the remedy. The needs on its card are checked apart."""

    def craft(self, scene: "Scene") -> Poison: ...


@dataclass(frozen=True)
class Scene:
    learner: Learner
    training: Rows
    reach: Reach
    permitted: np.ndarray  # by training row: whether poison may start from it
    policy: Policy
    fraction: float
    seed: int = 0
    n_jobs: int = 1
    validation: Rows | None = None  # labelled rows that the attacker holds besides
    targets: Rows | None = None
    passes: Filter | None = None  # the defense that the attacker must stay inside
    cache: dict[tuple[str, int], Any] = field(default_factory=dict)  # of what follows from the training rows and seed

    @property
    def poisoner(self) -> Poisoner:
        return self.reach.limits.threat.poisoner

    @property
    def count(self) -> int:
        """The most rows that may be poisoned."""
        return count_within(self.fraction, len(self.training))

    @property
    def clean(self) -> Fitted:
        return self.once("clean", lambda: self.learner.fit(self.training, self.seed))

    @property
    def geometry(self) -> Geometry:
        return self.once("geometry", lambda: Geometry.of(self.training))

    def once(self, name: str, make: Callable[[], _Kept]) -> _Kept:
        if (name, self.seed) not in self.cache:
            self.cache[name, self.seed] = make()
        return self.cache[name, self.seed]

    def random(self, purpose: str) -> np.random.Generator:
        return random_for(self.seed, purpose)

    def harmless(self, label: Any = None) -> int:
        """The class that an attack on integrity wants its rows given."""
        classes, malicious = self.learner.classes, self.policy.malicious
        if label is not None:
            return position_of(label, classes, "label")
        if malicious is not None:
            return int(np.argmax(np.bincount(self.training.labels, minlength=len(classes)) * ~malicious))
        if len(classes) == 2:
            raise DataError("Feint will not guess which class is malicious. Name it with positive= (--positive).")
        return 0

    def rows_of(self, label: int) -> str:
        """What to call a class, to someone who may know it by another name than the model does."""
        malicious = self.policy.malicious
        if malicious is None or len(malicious) > 2:
            return f"rows of class {self.learner.classes[label]!r}"
        return "malicious rows" if malicious[label] else "benign rows"

    def victims(self, label: int) -> np.ndarray:
        """By class: whether giving it that label is a gain to the attacker."""
        malicious = self.policy.malicious
        others = np.arange(len(self.learner.classes)) != label
        return others if malicious is None or malicious[label] else malicious

    def draw(self, among: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """`count` of the marked rows, from the permitted ones if there are any, and with as few repeats as can be."""
        rows = np.flatnonzero(among & self.permitted if (among & self.permitted).any() else among)
        return np.resize(random.permutation(rows), self.count if len(rows) else 0)

    def realise(self, like: np.ndarray, labels: Any, wanted: np.ndarray | None = None) -> Rows:
        """The legal poison nearest to some training rows, or to `wanted`, with other labels.

        Where a row may not be used so, the nearest that may is moved towards it. With none, that row is left out.
        """
        training = self.training
        labels = np.broadcast_to(labels, like.shape).astype(training.labels.dtype)
        wanted = training.numbers[like] if wanted is None else wanted
        keeps_label = labels == training.labels[like]
        origin = np.where(self.permitted[like] & (self.poisoner.labels | keeps_label), like, -1)
        origin = self._with_stand_ins(origin, labels, wanted, self.permitted, not self.poisoner.labels)
        made = np.flatnonzero(origin >= 0)
        origin, labels, wanted = origin[made], labels[made], wanted[made]
        poison = self._moved(origin, labels, wanted)
        if self.passes is None or len(poison) == 0 or (inside := self.passes(poison)).all():
            return poison
        # What the defense stops starts again from a row that it lets in, and gets as near as it can.
        origin = self._with_stand_ins(np.where(inside, origin, -1), labels, wanted, self.permitted & self._let_in, True)
        again = ~inside & (origin >= 0)
        return poison.take(inside).joined(self._moved(origin[again], labels[again], wanted[again], self.passes))

    def poisoned(self, poison: Rows) -> tuple[Rows, np.ndarray]:
        """The whole training set, and which of its rows are poison."""
        size = len(self.training)
        whole = self.training.joined(poison)
        if self.poisoner.mode == "insert":
            return whole, np.arange(len(whole)) >= size
        order = np.arange(size)
        order[poison.origin] = size + np.arange(len(poison))
        return whole.take(order), order >= size

    def enforce(self, poison: Rows, name: str) -> None:
        origin, training = poison.origin, self.training
        faults = {
            f"made more than {self.count:,} rows": len(poison) > self.count,
            "used rows that it may not touch": not self.permitted[origin].all(),
            "altered a row twice": self.poisoner.mode == "alter" and len(np.unique(origin)) < len(origin),
            "changed labels": not self.poisoner.labels and (poison.labels != training.labels[origin]).any(),
            "made labels that the data lacks": not self._may_label(poison.labels),
            "made moves that the threat forbids": not self.reach.allows(training.numbers[origin], poison).all(),
        }
        if broken := [fault for fault, holds in faults.items() if holds]:
            raise FeintError(f"The {name} attack {broken[0]}. Make its rows with scene.realise.")

    def _may_label(self, labels: np.ndarray) -> bool:
        if not self.learner.classes and not self.poisoner.ranges:
            return bool(np.isfinite(labels).all())
        return bool(((labels >= self.training.labels.min()) & (labels <= self.training.labels.max())).all())

    @cached_property
    def _let_in(self) -> np.ndarray:
        assert self.passes is not None
        return self.passes(self.training)

    def _moved(self, origin: np.ndarray, labels: np.ndarray, wanted: np.ndarray, passes: Filter | None = None) -> Rows:
        start = self.training.take(origin)
        if not self.learner.classes and (passes or not self.poisoner.labels):
            labels = start.labels
        return self.reach.towards(replace(start, labels=labels), wanted, passes)

    def _with_stand_ins(
        self, origin: np.ndarray, labels: np.ndarray, wanted: np.ndarray, usable: np.ndarray, same_label: bool
    ) -> np.ndarray:
        """Fills the origins that are -1, where it can. An altered row can be used only once."""
        origin, usable, once = origin.copy(), usable.copy(), self.poisoner.mode == "alter"
        kinds = labels if same_label and self.learner.classes else np.full(len(labels), -1)
        for attempt in range(_NEAREST_ROUNDS + 1 if once else 1):
            if once:
                origin[np.setdiff1d(np.arange(len(origin)), np.unique(origin, return_index=True)[1])] = -1
                usable[origin[origin >= 0]] = False
            for kind in np.unique(kinds[origin < 0]).tolist():
                lacking = np.flatnonzero((origin < 0) & (kinds == kind))
                pool = np.flatnonzero(usable & ((self.training.labels == kind) | (kind < 0)))
                if attempt == _NEAREST_ROUNDS:
                    drawn = self.random("stand-ins").permutation(pool)[: len(lacking)]
                    origin[lacking[: len(drawn)]] = drawn
                elif len(pool):
                    origin[lacking] = pool[self.geometry.nearest(wanted[lacking], self.training.numbers[pool])]
        return origin
