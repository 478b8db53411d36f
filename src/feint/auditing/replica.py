"""The replica of an attacker who has the recipe and the training data, and lacks only the seed and the key."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.frozen import FrozenEstimator

from feint.core.containers import plain_container, row_shape, take_rows
from feint.core.errors import DataError, ModelError, UnsupportedError, first_line, listing
from feint.core.labels import read_labels
from feint.core.spelling import one_spelling
from feint.models.classes import Classes, in_model_classes
from feint.models.detector import Detector
from feint.models.recipe import as_rival, why_no_recipe
from feint.models.recognise import as_detector
from feint.models.refusals import fill_answers
from feint.report.wording import counted


def train_replica(detector: Detector, train: tuple[Any, Any], classes: Classes, seed: int) -> Detector:
    """Raises a `FeintError` that says why, if there can be none."""
    finds_outliers = getattr(detector, "finds_outliers", False)
    learner, X = _recipe(detector.model, finds_outliers, seed), training_columns(detector, train[0])
    y = None if finds_outliers else _labels(detector, read_labels(train[1], X.shape[0]), classes)
    try:
        return as_detector(learner.fit(X, y))
    except Exception as error:  # the user's recipe may raise anything
        raise ModelError(
            f"{detector.name} raised {type(error).__name__} when trained again: {first_line(error)[:300]}. "
            "Check that model.fit(X, y) works with no further arguments."
        ) from error


def answered_rows(refit: Detector, source: Any) -> tuple[np.ndarray, list[str]]:
    """The rows that a model takes once it is trained again, and a note if it refuses any."""
    rows = np.arange(source.shape[0])
    refused = fill_answers(
        np.zeros(len(rows)), lambda part: refit.decisions(take_rows(source, rows[part])), lambda: None
    )
    if refused.all():
        refit.decisions(source)  # says why
    note = (
        f"Trained again, the model refuses {counted(int(refused.sum()), 'audited row')}, as it may a category that its "
        "training rows lack. The figures that need it are of the other rows."
    )
    return rows[~refused], [note] * bool(refused.any())


def _recipe(model: Any, finds_outliers: bool, seed: int) -> Any:
    if not finds_outliers and (reason := why_no_recipe(model)):
        raise UnsupportedError(reason)
    if any(isinstance(value, FrozenEstimator) for value in [model, *model.get_params().values()]):
        raise UnsupportedError("It trains the model again, and a part of this one is frozen. Pass it unfrozen.")
    return as_rival(model, seed)


def training_columns(detector: Detector, X: Any) -> Any:
    """A pipeline may pick columns by position, so it is trained on those that it drops too."""
    names = list(getattr(detector.model, "feature_names_in_", ()))
    if names and isinstance(X, pd.DataFrame) and set(names) <= set(X):
        return X[names]
    return X if row_shape(X) else detector.inputs(plain_container(X)[0])


def in_classes(detector: Detector, labels: np.ndarray, classes: Classes) -> np.ndarray:
    """The user's labels as the model's own classes."""
    labels, (own,) = one_spelling(labels), classes.goal.values()
    if len(detector.classes) == 2:
        labels = in_model_classes(labels, classes.named, classes.goal, detector.classes)
    if not set(labels) <= set(detector.classes) or (len(detector.classes) > 2 and own != classes.named):
        raise _other_labels(detector, labels)
    return np.array(detector.classes)[pd.Index(detector.classes, dtype=object).get_indexer(labels)]


def _labels(detector: Detector, labels: np.ndarray, classes: Classes) -> np.ndarray:
    taught = set((labels := in_classes(detector, labels, classes)).tolist())
    if not set(classes.goal.values()) < taught:
        raise _other_labels(detector, labels)
    return labels


def _other_labels(detector: Detector, labels: np.ndarray) -> DataError:
    return DataError(
        f"The rows' labels are {listing(dict.fromkeys(labels.tolist()))}, and the model's classes "
        f"{listing(detector.classes)}. Give the rows and labels that it was trained on."
    )
