"""`feint.play_rounds`: the defender retrains, round after round, while the attacker evades and poisons."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from feint.core.copies import copy_numbers
from feint.core.errors import DataError, FeintError
from feint.core.metrics import independent_rows, share_interval
from feint.core.parts import mixed_order
from feint.core.threat import Threat
from feint.core.validation import number, one_of, whole_number
from feint.games.attackers import as_attacker, sent_by
from feint.games.board import Board, Labelled, Rules
from feint.games.causative import Causative
from feint.games.defenders import Defender, Deployed, as_defender
from feint.games.exploratory import Exploratory
from feint.games.players import check_attacker, named
from feint.games.rounds_result import RoundsResult
from feint.models.recipe import stacked

_FIRST = 1 / 3
_WORSE = {"detected": min, "detected_clean": min, "false_positive_rate": max}


def play_rounds(
    defenses: Any,
    X: Any,
    y: Any,
    threat: Threat | None = None,
    *,
    evasion: Any = "exact",
    poisoning: Any = None,
    rounds: int = 10,
    discovered: float = 1.0,
    unnoticed: str = "dropped",
    window: int | None = None,
    shuffle: bool = True,
    positive: Any = None,
    benign: Any = None,
    threshold: float | None = None,
    fpr: float | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Callable[[str, int], Any] | None = None,
) -> RoundsResult:
    """Simulate an arms race. A third of the rows train the first model, and the rest arrive in batches.

    In each round the attacker alters the batch's malicious rows, the model judges the batch, and the defender trains
    again with what arrived and any poison.

    Args:
        defenses: One or several, as in `feint.play`. Each plays a race of its own.
        evasion: An exploratory attack, as in `feint.play`, or None.
        poisoning: A causative attack, or None. Its fraction is of each batch. A sanitizer races a poisoner who ignores
            it and one who stays inside it, and each figure is the worse of the two.
        rounds: How many batches there are.
        discovered: The share of the missed malicious rows whose true label the defender learns.
        unnoticed: What becomes of the others: "dropped", or learnt as "benign".
        window: Train on the rows of only so many of the last rounds. The first rows count as a round.
        shuffle: Whether to deal the rows at random. If not, they arrive in their order, with any drift that it has.
        fpr: Sets each round's threshold to flag at most this share of that round's benign rows.
    """
    defenders, given = named(defenses, "defense", as_defender), Labelled.of(X, y)
    rules = Rules.of(given.y, threat, positive, benign, threshold, fpr, seed, n_jobs)
    if number("discovered", discovered, least=0, error=FeintError) > 1:
        raise FeintError(f"discovered is a share, so it must be at most 1, not {discovered:g}.")
    one_of("unnoticed", unnoticed, ("dropped", "benign"), FeintError)
    window = None if window is None else whole_number("window", window, least=1)
    race = _Race(rules, defenders, _evader(evasion), _poisoner(poisoning), discovered, unnoticed, window)
    for attacker in (race.evader, race.poisoner):
        if attacker is None:
            continue
        if attacker.targets is not None:
            raise FeintError("A race has new rows in each round, so its attacks take no targets.")
        check_attacker(attacker, list(defenders), rules)
    batches, stage = (
        _deal(given, whole_number("rounds", rounds, least=1), shuffle, rules),
        progress or (lambda *_: None),
    )
    rows = []
    for name, defender in defenders.items():
        attackers = race.poisoner.attackers(defender) if race.poisoner else ("naive",)
        races = [race.run(name, batches, stage, attacker) for attacker in attackers]
        rows += [{"defense": name} | _worst_of(same_round) for same_round in zip(*races, strict=True)]
    return RoundsResult(pd.DataFrame(rows))


@dataclass(frozen=True)
class _Race:
    rules: Rules
    defenders: dict[Any, Defender]
    evader: Exploratory | None
    poisoner: Causative | None
    discovered: float
    unnoticed: str
    window: int | None

    def run(
        self, name: Any, batches: list[Labelled], stage: Callable[[str, int], Any], attacker: str
    ) -> Iterator[dict[str, Any]]:
        training, arrived = batches[0], np.zeros(len(batches[0]), dtype=np.int64)
        served: Deployed | None = None
        for turn, batch in enumerate(batches[1:], 1):
            stage(f"Playing round {turn} for {name}", 0)
            board, malicious = Board(self.rules, training, batch), self.rules.malicious(batch.y)
            served, attacks = Deployed.of(self.defenders[name], board, served, retune=True), batch.take(malicious)
            untouched = served.flags(batch.X)
            if self.evader:
                attacks = replace(attacks, X=sent_by(self.evader, served, name, self.defenders, attacks, board).X)
            caught = served.flags(attacks.X)
            copies = copy_numbers(batch.X)
            yield (
                {"round": turn, "training_rows": len(training)}
                | _with_interval("detected", caught, copies[malicious])
                | _with_interval("detected_clean", untouched[malicious], copies[malicious])
                | _with_interval("false_positive_rate", untouched[~malicious], copies[~malicious])
            )
            if turn < len(batches) - 1:
                lessons = self._lessons(batch.take(~malicious), attacks, caught, turn)
                board = replace(board, training=_joined(training, lessons))
                training = self._poisoned(name, served, board, turn, attacker)
                # Rows keep their places, and any that are new come last.
                arrived = np.append(arrived, np.full(len(training), turn))[: len(training)]
                if self.window:
                    training, arrived = training.take(recent := arrived > turn - self.window), arrived[recent]

    def _lessons(self, harmless: Labelled, attacks: Labelled, caught: np.ndarray, turn: int) -> Labelled:
        known = caught | (np.random.default_rng([self.rules.seed, turn]).random(len(caught)) < self.discovered)
        if self.unnoticed == "dropped":
            return _joined(attacks.take(known), harmless)
        return _joined(replace(attacks, y=np.where(known, attacks.y, harmless.y[0])), harmless)

    def _poisoned(self, name: Any, served: Deployed, board: Board, turn: int, attacker: str) -> Labelled:
        if self.poisoner is None:
            return board.training
        fraction = min(self.poisoner.fraction * len(board.evaluation) / len(board.training), self.poisoner.fraction)
        board = replace(board, rules=replace(self.rules, seed=self.rules.seed + turn))
        poisoner = replace(self.poisoner, fraction=fraction)
        training, trigger = poisoner.poisoned(self.defenders[name], served, board, attacker)
        if trigger is not None:
            raise FeintError("A race sends no triggers, so a backdoor would look harmless. Measure it with feint.play.")
        return training


def _evader(given: Any) -> Exploratory | None:
    if not isinstance(attacker := None if given is None else as_attacker(given), Exploratory | None):
        raise FeintError("evasion must be an attack on the rows that are sent. Give this one as poisoning=.")
    if attacker and attacker.aim != "integrity":
        raise FeintError("In a race, evasion alters the malicious rows. Leave its violation out.")
    return attacker


def _poisoner(given: Any) -> Causative | None:
    attacker = None if given is None else Causative(given) if callable(given) else as_attacker(given)
    if not isinstance(attacker, Causative | None) or (attacker and attacker.then):
        raise FeintError("poisoning must be an attack on the training rows alone. Give the other as evasion=.")
    return attacker


def _deal(rows: Labelled, rounds: int, shuffle: bool, rules: Rules) -> list[Labelled]:
    order = np.arange(len(rows))
    if shuffle:
        order = mixed_order(pd.factorize(rows.y)[0], np.random.default_rng(rules.seed))
    first, rest = np.split(order, [round(_FIRST * len(rows))])
    batches = [rows.take(part) for part in (first, *np.array_split(rest, rounds))]
    for turn, batch in enumerate(batches):
        if len(np.unique(rules.malicious(batch.y))) < 2:
            raise DataError(
                f"The {len(batch):,} rows of round {turn} are not both malicious and benign. Play fewer rounds"
                f"{'' if shuffle else ', or shuffle'}."
            )
    return batches


def _joined(first: Labelled, second: Labelled) -> Labelled:
    return Labelled(stacked(first.X, second.X), np.append(first.y, second.y), np.append(first.places, second.places))


def _with_interval(name: str, marks: np.ndarray, copies: np.ndarray) -> dict[str, float]:
    low, high = share_interval(float(marks.mean()), independent_rows(copies))
    return {name: float(marks.mean()), f"{name}_ci_low": low, f"{name}_ci_high": high}


def _worst_of(same_round: tuple[dict[str, Any], ...]) -> dict[str, Any]:
    """Each figure, and each end of its interval, from the race that went worse by it."""
    return same_round[0] | {
        name + end: worse(each[name + end] for each in same_round)
        for name, worse in _WORSE.items()
        for end in ("", "_ci_low", "_ci_high")
    }
