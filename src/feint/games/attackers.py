"""The attacker's moves by name, and what one does to one defense."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from feint.core.errors import FeintError, suggestion
from feint.evasion.catalog import ATTACKS as EVASION
from feint.games.board import Board, Labelled
from feint.games.causative import Causative
from feint.games.defenders import Defender, Deployed, as_attacker_has
from feint.games.exploratory import Exploratory, Sent
from feint.poisoning.catalog import ATTACKS as POISONING

Attacker = Exploratory | Causative


def _unchanged(model: Any, X: Any, y: Any) -> Any:
    return X


USUAL: dict[str, Attacker] = {
    "none": Exploratory(_unchanged, violation="both"),
    "exact": Exploratory(access="model"),
    "replica": Exploratory(access="model", replica=True),
    "query": Exploratory(access="scores"),
    "decisions": Exploratory(access="decisions"),
    "transfer": Exploratory(access="none"),
    "poisoning": Causative(),
}


def as_attacker(given: Any) -> Attacker:
    if isinstance(given, Exploratory | Causative):
        return given
    if not isinstance(given, str):
        return Causative(given) if hasattr(given, "craft") else Exploratory(given)
    if given in USUAL:
        return USUAL[given]
    if given not in EVASION and given not in POISONING:
        raise FeintError(f"Unknown attack {given!r}. {suggestion(given, [*USUAL, *EVASION, *POISONING])}")
    return Exploratory(given) if given in EVASION else Causative(given)


class Outcome(NamedTuple):
    wrong: np.ndarray  # by row that the attack counts
    undecided: int
    attacker: str  # "naive" or "adaptive" where both were played, and otherwise empty


def outcomes(
    attacker: Attacker, name: Any, clean: Deployed, defenders: dict[Any, Defender], board: Board
) -> list[Outcome]:
    """One for each way in which the attacker can treat this defense."""
    ways = attacker.attackers(defenders[name]) if isinstance(attacker, Causative) else ("naive",)
    found = [_outcome(attacker, name, clean, defenders, board, way) for way in ways]
    return found if len(found) > 1 else [found[0]._replace(attacker="")]


def _outcome(
    attacker: Attacker, name: Any, clean: Deployed, defenders: dict[Any, Defender], board: Board, way: str
) -> Outcome:
    rows, served = board.evaluation.take(attacker.counted(board)), clean.fresh()
    evader, malicious = attacker if isinstance(attacker, Exploratory) else attacker.then, board.rules.malicious(rows.y)
    stamped = None
    if isinstance(attacker, Causative):
        training, trigger = attacker.poisoned(defenders[name], clean, board, way)
        board = Board(board.rules, training, board.evaluation)
        served = Deployed.of(defenders[name], board, keep=clean)
        stamped = trigger and trigger(rows.X)
    sent = Sent(rows.X) if evader is None else sent_by(evader, served, name, defenders, rows, board)
    wrong = served.flags(sent.X) != malicious
    if stamped is not None:  # they use the trigger on the rows that it helps
        wrong |= served.flags(stamped) != malicious
    return Outcome(wrong, sent.undecided, way)


def sent_by(
    evader: Exploratory, served: Deployed, name: Any, defenders: dict[Any, Defender], rows: Labelled, board: Board
) -> Sent:
    if evader.replica is False:
        return evader.send(served, rows, board)
    copied = name if evader.replica is True else evader.replica
    if (evader, copied) not in board.made:
        seed = board.rules.seed + 1
        own = replace(board, rules=replace(board.rules, seed=seed))
        board.made[evader, copied] = evader.send(
            Deployed.of(as_attacker_has(defenders[copied], seed), own), rows, board
        )
    return board.made[evader, copied]
