"""Checks the request to harden, and parts its rows into those that teach and those that judge."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from feint.core.copies import copy_numbers
from feint.core.errors import DataError
from feint.core.labels import default_positive, position_of, read_labels
from feint.core.parts import parts_of
from feint.core.table import Table
from feint.defenses.judging import Fold, rows_of
from feint.defenses.method import Task
from feint.defenses.repeats import Sample
from feint.models.classes import in_model_classes, reconcile, swapped_labels
from feint.models.recipe import is_fitted, numbers_its_classes, refit, retrained
from feint.models.recognise import meet

FOLDS = 4
_ENOUGH_BENIGN = 3000  # held-out rows, after which further folds are not worth their time


def fitted(model: Any, X: Any, y: Any, positive: Any, benign: Any, seed: int) -> Any:
    """The model itself, or if it has not been trained, a trained copy."""
    if is_fitted(model):
        return model
    labels = np.array(read_labels(y, np.shape(X)[0]).tolist())
    present = np.unique(labels).tolist()
    if numbers_its_classes(model) and present != list(range(len(present))):
        # XGBoost takes only numbered classes, so malicious becomes 1.
        role, named = ("benign", benign) if benign is not None else ("positive", positive)
        named = present[position_of(default_positive(present) if named is None else named, present, role)]
        labels = ((labels == named) == (role == "positive")).astype(int)
    return refit(model, X, labels, seed)


def labelled(model: Any, X: Any, y: Any, named: dict[str, Any], thresholded: bool) -> tuple[Any, ...]:
    """The labels in the model's classes, which rows are malicious, the goal, and notes on how they were matched."""
    detector, source = meet(model, X)
    labels, positive, benign = read_labels(y, source.shape[0]), named["positive"], named["benign"]
    detector.introduce(source, positive, benign, list(dict.fromkeys(labels.tolist())), thresholded or None)
    classes = reconcile(detector, source, labels, positive, benign, named["model_class"])
    (own,) = classes.goal.values()
    if not (set(labels.tolist()) <= set(detector.classes) and own == classes.named):
        labels = in_model_classes(labels, classes.named, classes.goal, detector.classes)
    known = {label: label for label in detector.classes}  # 1 and True are one key, but libraries tell them apart
    flagged = (detector.decisions(source) == detector.classes.index(own)) == ("positive" in classes.goal)
    distinct = np.unique(copy_numbers(source), return_index=True)[1]
    notes = [*classes.notes, *filter(None, [swapped_labels(classes.malicious[distinct], flagged[distinct], "labels")])]
    return np.array([known[label] for label in labels.tolist()]), classes.malicious, classes.goal, notes


def copies_in(task: Task) -> np.ndarray:
    """By row: a number that it shares with those that the model sees alike. A column that it drops parts none."""
    detector, source = meet(task.model, task.X)
    return copy_numbers(detector.inputs(source))


def make_folds(whole: Task, copies: np.ndarray, is_recurring: np.ndarray, most_attacked: int) -> list[Fold]:
    """Each holds out a quarter of every class."""
    random = np.random.default_rng(whole.seed)
    distinct = {"malicious": len(set(copies[whole.malicious])), "benign": len(set(copies[~whole.malicious]))}
    for name, count in distinct.items():
        if count < 2 * FOLDS:
            raise DataError(
                f"Hardening needs at least {2 * FOLDS} distinct {name} rows, and there are {count}. Add more."
            )
    part = _parts(whole, copies, is_recurring, random)
    wanted = min(math.ceil(_ENOUGH_BENIGN * FOLDS / distinct["benign"]), FOLDS)
    folds = []
    for held in (part == k for k in range(wanted)):
        benign, malicious = np.flatnonzero(held & ~whole.malicious), np.flatnonzero(held & whole.malicious)
        if not (len(benign) and len(malicious)):
            continue
        X, y = rows_of(whole.X, np.flatnonzero(~held)), whole.y[~held]
        model = retrained(whole.model, X, y, whole.seed)
        task = replace(whole, model=model, X=X, y=y, malicious=whole.malicious[~held])
        sample = Sample.drawn(copies[benign], copies[malicious], math.ceil(most_attacked / wanted), random)
        folds.append(Fold(task, rows_of(whole.X, benign), rows_of(whole.X, malicious), sample))
    return folds


def _parts(whole: Task, copies: np.ndarray, is_recurring: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Copies of a row are held out together, so none is judged on itself.

    Those of a recurring row are dealt evenly, since any model in service has learnt that row and meets it again.
    """
    table, part = Table.of(whole.X), np.empty(len(copies), dtype=np.int64)
    dealt = np.flatnonzero(is_recurring)
    part[dealt[np.argsort(copies[dealt], kind="stable")]] = np.arange(len(dealt)) % FOLDS
    rest = np.flatnonzero(~is_recurring)
    # Every copy takes the values of the first, so that they are copies in the columns that the model drops too.
    numbers = table.numbers[np.unique(copies, return_index=True)[1][copies[rest]]]
    kinds = np.unique(whole.y[rest].astype(str), return_inverse=True)[1]
    part[rest] = parts_of(numbers, list(table.levels), kinds, FOLDS, random)
    return part
