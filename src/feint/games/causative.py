"""An attacker who alters the training rows, and may then alter the rows that are sent too."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from feint.core.errors import DataError, FeintError, UnsupportedError, listing
from feint.core.parts import distinct_rows
from feint.core.table import Table
from feint.core.validation import one_of, proper_share
from feint.games.aims import Aimed
from feint.games.board import Board, Labelled, Rules
from feint.games.defenders import Defender, Deployed, Fixed, Plain, Sanitized
from feint.games.exploratory import Exploratory
from feint.models.recipe import as_rival, why_no_recipe
from feint.poisoning.catalog import ATTACKS, choose
from feint.poisoning.intake import Course
from feint.poisoning.runner import as_given, crafted, set_scene


class Poisoned(NamedTuple):
    training: Labelled
    trigger: Any = None


@dataclass(frozen=True, eq=False)
class Causative(Aimed):
    """Attributes:
    attack: A poisoning attack's name or instance, None for `feint.poison`'s default, or your function `(X, y)` that
        returns all the training rows and labels, poisoned. Feint's attacks know the learner. A sanitizer faces
        them both ignoring it and staying inside it, and the worse counts.
    fraction: The most rows that may be added, changed or removed, as a share of the training rows.
    then: An `Exploratory` attacker who goes on to attack the poisoned model. A backdoor's trigger is always used.
    """

    attack: Any = None
    fraction: float = 0.05
    then: Exploratory | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        proper_share("fraction", self.fraction)
        if isinstance(self.attack, str):
            one_of("attack", self.attack, ATTACKS, FeintError)
        elif not (self.attack is None or self.is_own or hasattr(self.attack, "craft")):
            raise FeintError(f"{self.attack!r} is no poisoning attack, and no function of (X, y).")
        if self.then is not None and not (isinstance(self.then, Exploratory) and self.then.targets is None):
            raise FeintError("then must be a feint.games.Exploratory. Give any targets to the Causative attack.")
        if self.then is not None and self.then.violation not in (None, self.aim):
            raise FeintError("The two stages have different violations. Give one, to the Causative attack.")

    @property
    def aim(self) -> str:
        if self.violation or self.then or self.is_own or self.targets is not None:
            return self.violation or (self.then.aim if self.then else "integrity")
        # Such poison is after any mistakes, and often gains misses by giving up false alarms.
        return "both" if self._card.violation == "availability" else self._card.violation

    @property
    def _card(self) -> Any:
        attack = self.attack or ("rehearsed" if self.targets is None else "targeted")
        return ATTACKS[attack].card if isinstance(attack, str) else attack.card

    def check(self, rules: Rules) -> None:
        if self.then:
            self.then.check(rules)

    def attackers(self, defender: Defender) -> tuple[str, ...]:
        """Poison that ignores a sanitizer can do more than poison that stays inside it, so both are played."""
        return ("naive", "adaptive") if isinstance(defender, Sanitized) and not self.is_own else ("naive",)

    def poisoned(self, defender: Defender, clean: Deployed, board: Board, attacker: str) -> Poisoned:
        if isinstance(defender, Fixed):
            raise UnsupportedError("The defense is a model that cannot be trained again. Give its estimator.")
        adapts = attacker == "adaptive"
        # Defenses of one learner face the same naive poison. A model that a function returned may be freed and its id
        # used again, so the key holds only what the game keeps alive.
        learner = defender.model if isinstance(defender, Plain) and not adapts else defender
        if (key := (self, None if self.is_own else id(learner))) not in board.made:
            made = self._own(board.training) if self.is_own else self._crafted(defender, clean, board, adapts)
            board.made[key] = made
        return board.made[key]

    def _crafted(self, defender: Defender, clean: Deployed, board: Board, adapts: bool) -> Poisoned:
        recipe = defender.model if isinstance(defender, Plain) else clean.model
        if reason := why_no_recipe(recipe):
            raise UnsupportedError(f"The poisoner must know the learner. {reason}")
        rules, training = board.rules, board.training
        aims = self.targets is not None and "targets" in self._card.needs
        course = Course.of(as_rival(recipe, rules.seed + 1), training.X, training.y, **rules.named)
        scene = set_scene(
            course,
            course.policy(rules.threshold, rules.fpr, retune=False),
            rules.threat,
            self.fraction,
            rules.seed,
            rules.n_jobs,
            targets=board.evaluation.take(self.counted(board)).X if aims else None,
            inside=defender.admits(training, rules) if adapts and isinstance(defender, Sanitized) else None,
        )
        attack = choose(self.attack, scene)
        made = crafted(attack, scene, attack.card.name)
        return Poisoned(Labelled.of(*as_given(scene.poisoned(made.rows)[0], scene, training.y)), made.trigger)

    def _own(self, training: Labelled) -> Poisoned:
        given = training.copy()
        if not (isinstance(made := self.attack(given.X, given.y), tuple | list) and len(made) == 2):
            raise DataError("It must return a pair: all the training rows, poisoned, and their labels.")
        rows = Labelled.of(*made)
        if strange := set(rows.y.tolist()) - set(training.y.tolist()):
            raise DataError(f"It returned labels that no training row has: {listing(strange)}. Use the rows' own.")
        if (changed := _rows_changed(training, rows)) > self.fraction * len(training) + 1e-9:
            raise DataError(
                f"It changed {changed:,} of the {len(training):,} training rows, which is over its fraction of "
                f"{self.fraction:g}. Change fewer, or raise that."
            )
        return Poisoned(rows)


def _rows_changed(before: Labelled, after: Labelled) -> int:
    """Whatever their order: the more of those that are new and those that are gone."""
    table = Table.of(before.X)
    labels = np.unique(np.concatenate([before.y, after.y]), return_inverse=True)[1]
    kinds = distinct_rows(np.column_stack([np.vstack([table.numbers, table.align(Table.of(after.X))[1]]), labels]))[1]
    surplus = np.bincount(kinds, np.where(np.arange(len(kinds)) < len(before), -1, 1))
    return int(max(surplus.clip(0).sum(), (-surplus).clip(0).sum()))
