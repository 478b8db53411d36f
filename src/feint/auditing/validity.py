"""Faults in an audit's inputs that make its figures say less than they seem to. No gate passes on such a figure."""

import tomllib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from feint.auditing.coverage import SECTIONS
from feint.auditing.intake import model_inputs
from feint.auditing.overlap import taken_from_training
from feint.auditing.subject import Subject
from feint.auditing.text_section import texts_of
from feint.core.containers import plain_container, take_rows
from feint.core.copies import row_hashes
from feint.core.errors import FeintError
from feint.core.labels import read_labels
from feint.core.limits import Limits, within
from feint.core.record import Flaw
from feint.core.threat import Threat
from feint.evasion.goal import Goal
from feint.models.classes import in_model_classes, swapped_labels
from feint.report.wording import counted

_WITHOUT_AN_ATTACKER = ["rows", "benign_rows", "total", "missed", "false_positive_rate", "roc_auc"]
ROWS_ASKED = 200  # of each side, to see whether the labels are swapped

STOPPED_EARLY = Flaw(why="The model failed before the audit was finished.", sections=list(SECTIONS))


def flaws_of(
    subject: Subject, goal: Goal, suspicion: np.ndarray | None, limits: Limits | None, evading: bool
) -> list[Flaw]:
    """`suspicion` is by audited row. `limits` are those of malicious rows, or None for texts.

    `evading` says whether the section on evasion runs.
    """
    flaws = [Flaw(why=subject.classes.doubt, sections=list(SECTIONS))] if subject.classes.doubt else []
    if reason := _swapped(goal, subject.source, subject.classes.malicious, subject.copies, "labels", suspicion):
        flaws.append(Flaw(why=reason, sections=list(SECTIONS)))
    if evading and not (_words_can_change(subject.threat) if limits is None else _rows_can_move(subject, limits)):
        why = (
            "The threat lets the attacker change nothing within the budget, so every caught row only looks safe. Check "
            "the budget, the units and which moves are allowed."
        )
        flaws.append(Flaw(why=why, sections=["evasion"], spared=_WITHOUT_AN_ATTACKER))
    if subject.train is not None:
        with suppress(FeintError):  # a section that cannot use the training rows says why
            flaws += [Flaw(why=why, sections=list(SECTIONS)) for why in _of_training(subject, goal, *subject.train)]
    return flaws


def threat_file_flaws(path: Path) -> list[Flaw]:
    """Of a file that `Threat.from_file` has accepted."""
    settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    stated = {key for key, value in settings.items() if _states_anything(value)}
    if stated - {"access", "poisoner"}:
        return []
    why = (
        f"The threat file {path} states no moves, costs or budget, so one unit of any column, or one word, was taken "
        "to cost 1. Describe your attacker there; `feint init` prints a start."
    )
    return [Flaw(why=why, sections=["evasion"] if "poisoner" in stated else ["evasion", "poisoning"])]


def _states_anything(value: Any) -> bool:
    return any(map(_states_anything, value.values())) if isinstance(value, dict) else value != []


def _words_can_change(threat: Threat) -> bool:
    words = threat.words
    prices = [words.remove, words.obfuscate, None if words.addable == () else words.add]
    if not (allowed := [price for price in prices if price is not None]):
        return False
    return threat.budget is None or within(min(allowed) * min([1, *words.factors.values()]), threat.budget)


def _rows_can_move(subject: Subject, limits: Limits) -> bool:
    numbers, budget = limits.table.numbers, np.inf if limits.threat.budget is None else limits.threat.budget
    down, up = limits.rooms(numbers, budget)
    erased = np.isfinite(limits.missing_cost) & within(limits.missing_cost, budget)
    first, last = limits.fill_range(np.arange(numbers.shape[1]), budget)
    # Filling in a 0 costs nothing by default, which does not make a budget of 0 a threat.
    filled = limits.fillable(numbers) & (first <= last) & ((budget > 0) | (first < last))
    return bool(((down > 0) | (up > 0) | erased | filled)[:, subject.detector.positions(subject.source)].any())


def _of_training(subject: Subject, goal: Goal, X: Any, y: Any) -> Iterator[str]:
    detector, classes = subject.detector, subject.classes
    source = texts_of(X, []) if subject.is_text else plain_container(X)[0]
    ((role, own),) = classes.goal.items()
    is_named = in_model_classes(read_labels(y, source.shape[0]), classes.named, classes.goal, detector.classes) == own
    malicious = is_named == (role == "positive")
    # A file may have been written from single precision, or read into it.
    audited, training = (
        row_hashes(model_inputs(detector, each, subject.is_text), np.float32) for each in (subject.source, source)
    )
    sides = [(audited[classes.malicious == side], training[malicious == side]) for side in (True, False)]
    if any(taken_from_training(*pair) for pair in [(audited, training), *sides]):
        yield (
            f"The training rows hold {np.isin(audited, training).sum():,} of the {counted(len(audited), 'audited row')}"
            ", which is more than the data's own repeats explain. A model does better on rows that it has learnt, so "
            "audit rows that were held out."
        )
    # Asking such a model more would count against its limits, or change what it remembers.
    if not (detector.wavers or getattr(detector, "is_served", False)):
        yield from filter(None, [_swapped(goal, source, malicious, training, "training labels")])


def _swapped(
    goal: Goal, source: Any, malicious: np.ndarray, copies: np.ndarray, labels: str, suspicion: np.ndarray | None = None
) -> str | None:
    """Each distinct row counts once, since a flood of one missed row is a weak detector, and no swap."""
    rows = np.random.default_rng(0).permutation(np.unique(copies, return_index=True)[1])
    if suspicion is not None:
        return swapped_labels(malicious[rows], suspicion[rows], labels)
    rows = np.concatenate([rows[malicious[rows] == side][:ROWS_ASKED] for side in (True, False)])
    return swapped_labels(
        malicious[rows], ~goal.met(goal.classes_given(take_rows(source, rows)), goal.leave[0]), labels
    )
