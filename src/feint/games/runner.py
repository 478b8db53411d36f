"""`feint.play`: every defense against every attack, and the mix that holds up best."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from feint.core.copies import copy_numbers
from feint.core.errors import DataError, FeintError, ModelError, first_line
from feint.core.parts import distinct_rows, parts_of
from feint.core.table import Table
from feint.core.threat import Threat
from feint.core.validation import check_pair, whole_number
from feint.games.attackers import Attacker, as_attacker, outcomes
from feint.games.board import Board, Labelled, Rules
from feint.games.cells import Cells
from feint.games.defenders import Deployed, Fixed, as_defender
from feint.games.losses import Stake, read_costs
from feint.games.players import check_attacker, named
from feint.games.result import PlayResult

_PARTS = 3


def play(
    defenses: Any,
    attacks: Any,
    X: Any,
    y: Any,
    threat: Threat | None = None,
    *,
    test: tuple[Any, Any] | None = None,
    positive: Any = None,
    benign: Any = None,
    threshold: float | None = None,
    fpr: float | None = None,
    costs: Any = None,
    rows: int = 1000,
    repeats: int = 1,
    seed: int = 0,
    n_jobs: int = -1,
    progress: Callable[[str, int], Any] | None = None,
) -> PlayResult:
    """Play each defense against each attack, and find the secret mix of defenses whose worst loss is least.

    Args:
        defenses: By name, or in a list: estimators, `feint.games.Hardened` or `Sanitized` of one, or functions
            `(X, y)` that return a fitted model.
        attacks: Likewise: "exact", "replica", "query", "decisions", "transfer", "poisoning" or "none"; an attack from
            `feint list`; `feint.games.Exploratory` or `Causative`; or functions `(model, X, y)` that return the rows
            altered.
        X: The rows that the defenses learn from, and `y` their labels. Without `test`, a third is held out.
        threat: What an attacker may change. Feint's evasion and hardening need one, with a budget.
        test: The rows and labels that losses are measured on.
        positive: The malicious label, as in `feint.audit`, and so are `benign` and `threshold`.
        fpr: Sets each defense's threshold to flag at most this share of the benign test rows, before any attack.
        costs: Of a mistake: by label in a dict, in a column, or for each row of `test`, or else of X. The default is 1.
        rows: The most test rows of each kind, malicious and benign. More are sampled down, except for targets.
        repeats: Each loss is the mean of so many runs, with new seeds and draws from keys on both sides.
        seed: Seeds every random choice.
        n_jobs: Workers; -1 uses every core.
        progress: Is called with each stage's name, and 0.
    """
    defenders, attackers = named(defenses, "defense", as_defender), named(attacks, "attack", as_attacker)
    check_pair("test", test)
    given, stage = Labelled.of(X, y), progress or (lambda name, rows: None)
    rules, judged = Rules.of(given.y, threat, positive, benign, threshold, fpr, seed, n_jobs), given
    if test is not None:
        judged = Labelled.of(*test)
    board, weights = _set_board(rules, given, judged, attackers, whole_number("rows", rows, least=1))
    prices, stakes = read_costs(costs, judged)[board.evaluation.places], {}
    malicious, copies = rules.malicious(board.evaluation.y), copy_numbers(board.evaluation.X)
    for name, attacker in attackers.items():
        try:
            check_attacker(attacker, list(defenders), rules)
            counted = attacker.counted(board)
        except FeintError as error:
            raise type(error)(f"The attack {name!r}: {error}") from None
        stakes[name] = Stake(counted, prices[counted], weights[counted], malicious[counted], copies[counted])

    cells = Cells(list(defenders), stakes, {name: each.aim for name, each in attackers.items()})
    for run in range(whole_number("repeats", repeats, least=1)):
        # Each run takes two seeds, of which the second is the attacker's.
        again = Board(replace(rules, seed=rules.seed + 2 * run), board.training, board.evaluation)
        for defense in defenders:
            _play_row(defense, defenders, attackers, again, cells, stage)
    if not cells.outcomes:
        (defense, attack), why = next(iter(cells.failures.items()))
        raise ModelError(f"Every cell of the game failed. The first was {attack!r} against {defense!r}: {why}")
    fixed = [name for name, each in defenders.items() if isinstance(each, Fixed)] if test is None else []
    notes = [f"{name!r} was not trained here, so it may have met the held-out rows. Give test=." for name in fixed]
    return PlayResult.of(cells, notes)


def _play_row(
    defense: Any, defenders: dict[Any, Any], attackers: dict[Any, Attacker], board: Board, cells: Cells, stage: Any
) -> None:
    stage(f"Training {defense}", 0)
    try:
        clean, malicious = Deployed.of(defenders[defense], board), board.rules.malicious(board.evaluation.y)
        flagged = clean.fresh().flags(board.evaluation.X)
    except Exception as error:  # a user's defense may raise anything
        for attack in attackers:
            cells.fail(defense, attack, f"Training failed. {_reason(error)}")
        return
    cells.served.setdefault(defense, clean)
    cells.clean.setdefault(defense, []).append((1 - flagged[malicious].mean(), flagged[~malicious].mean()))
    for attack, attacker in attackers.items():
        if (defense, attack) in cells.failures:
            continue
        stage(f"Playing {attack} against {defense}", 0)
        try:
            found = outcomes(attacker, defense, clean, defenders, board)
        except Exception as error:  # and so may their attack
            cells.fail(defense, attack, _reason(error))
        else:
            cells.add(defense, attack, found)


def _set_board(
    rules: Rules, given: Labelled, judged: Labelled, attackers: dict[Any, Attacker], most: int
) -> tuple[Board, np.ndarray]:
    """And by evaluation row, how many test rows it stands for."""
    random, malicious = np.random.default_rng(rules.seed), rules.malicious(judged.y)
    aimed = np.concatenate([each.target_places(len(judged)) for each in attackers.values()])
    held, training = np.ones(len(judged), dtype=bool), given
    if judged is given:
        table = Table.of(given.X)
        copy_of = distinct_rows(table.numbers)[1]
        held = parts_of(table.numbers, list(table.levels), pd.factorize(given.y)[0], _PARTS, random) == 0
        training = given.take(~held & ~np.isin(copy_of, copy_of[aimed]))
        held[aimed] = True
    elif len(known := set(given.y.tolist())) == 2 and (strange := set(judged.y.tolist()) - known):
        # Among several classes, a new one is rather a family of attacks that came later than a slip.
        raise DataError(f"The test rows have the label {strange.pop()!r}, and no training row has. Leave them out.")
    weights = np.zeros(len(judged))
    for kind, side in (("malicious", True), ("benign", False)):
        if not (rules.malicious(training.y) == side).any() or not (held & (malicious == side)).any():
            raise DataError(f"There are too few {kind} rows to both train and test on. Add more.")
        pool = np.setdiff1d(np.flatnonzero(held & (malicious == side)), aimed)
        weights[random.permutation(pool)[:most]] = max(len(pool) / most, 1)
    # Every target is held out, but only one in three of the other rows, and targets must not count thrice for that.
    weights[aimed] = 1 / _PARTS if judged is given else 1
    return Board(rules, training, judged.take(weights > 0)), weights[weights > 0]


def _reason(error: Exception) -> str:
    return str(error) if isinstance(error, FeintError) else f"{type(error).__name__}: {first_line(error)[:300]}."
