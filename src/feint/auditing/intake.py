"""Meets the model and the rows: which are malicious, and where the model flags them."""

from dataclasses import replace
from typing import Any

import numpy as np

from feint.auditing.text_section import texts_of
from feint.core.containers import take_rows
from feint.core.limits import Limits
from feint.core.table import Table
from feint.core.threat import Threat
from feint.core.thresholds import threshold_at
from feint.evasion.column_kinds import with_known_categories
from feint.evasion.goal import Goal
from feint.models.classes import Classes, reconcile
from feint.models.detector import Detector
from feint.models.media import medium_of
from feint.models.recognise import meet
from feint.models.text import COLUMN, cutoffs, message_bytes, text_detector, text_frame

_ENOUGH_ROWS = 20_000  # to show what kind of rows they are


def met(model: Any, X: Any, side_columns: list[Any]) -> tuple[Detector, Any, bool]:
    """The detector, the rows as it takes them, and whether they are texts."""
    if medium_of(model, X) == "text":
        return text_detector(model), texts_of(X, side_columns), True
    return *meet(model, X), False


def classes_of(
    detector: Detector, source: Any, labels: np.ndarray, named: dict[str, Any], thresholded: bool
) -> Classes:
    positive, benign, present = named["positive"], named["benign"], list(dict.fromkeys(labels.tolist()))
    detector.introduce(source, positive, benign, present, thresholded)
    if positive is None and benign is None and cutoffs(detector.model) and detector.classes[1] in present:
        positive = detector.classes[1]  # a spam filter knows which class is spam
    return reconcile(detector, source, labels, positive, benign, named["model_class"])


def operating_goal(
    detector: Detector, source: Any, classes: Classes, threshold: float | None, fpr: float | None
) -> tuple[Goal, np.ndarray | None]:
    """The goal of the malicious rows, and every row's suspicion if the model gives scores."""
    if threshold is None and fpr is None and (ends := cutoffs(detector.model)):
        threshold = ends[0]
    attacked = take_rows(source, _some_malicious(classes))
    goal = Goal.of(detector, attacked, None, classes.goal.get("positive"), classes.goal.get("benign"), threshold)
    goal = goal.take(np.zeros(classes.malicious.sum(), dtype=np.int64))  # it is the same for every row
    suspicion = goal.suspicion(detector.scores(source)) if detector.gives_scores or fpr is not None else None
    if suspicion is not None and fpr is not None:
        highest = 1 if detector.gives_probabilities else np.inf
        goal = replace(goal, threshold=threshold_at(fpr, suspicion[~classes.malicious], highest))
    return goal, suspicion


def model_inputs(detector: Detector, source: Any, is_text: bool) -> Any:
    """What the model sees of the rows, in which copies are equal whatever their ids."""
    return text_frame([message_bytes(each) for each in source[COLUMN]]) if is_text else detector.inputs(source)


def malicious_limits(detector: Detector, source: Any, classes: Classes, threat: Threat) -> Limits:
    table = Table.of(take_rows(source, _some_malicious(classes)))
    if table.empty_columns:
        benign = Table.of(take_rows(source, np.flatnonzero(~classes.malicious)[:_ENOUGH_ROWS]))
        table = with_known_categories(table, threat, detector, [benign])
    return Limits.of(threat, table)


def settings_by_column(detector: Detector, source: Any, limits: Limits) -> dict[str, dict[str, Any]]:
    return {str(limits.table.names[j]): limits.settings(j) for j in detector.positions(source)}


def _some_malicious(classes: Classes) -> np.ndarray:
    return np.flatnonzero(classes.malicious)[:_ENOUGH_ROWS]
