"""A model that is only a function from rows to decisions or scores."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from feint.core.containers import as_array
from feint.core.errors import FeintError, ModelError, listing
from feint.core.labels import default_positive
from feint.core.spelling import match
from feint.models.detector import Detector, both_sides
from feint.models.scores import ScoreValues, are_labels, classes_of_score, score_needs_threshold

OTHER = "<other>"
"""Stands for any label that the function had not yet given when its classes were noted."""


class Function(Detector):
    """What its answers are is told from the first of them, so it must be introduced to some rows."""

    def __init__(self, model: Any, call: Callable[[Any], Any] | None = None, logit: bool = False) -> None:
        super().__init__(model, [0, 1], None, None)
        self.call, self.logit, self.columns = call or model, logit, 0
        self._values = ScoreValues()

    @property
    def decides_by_scores(self) -> bool:
        return True

    @property
    def name(self) -> str:
        return getattr(self.model, "__name__", type(self.model).__name__)

    @property
    def default_positive(self) -> Any:
        return default_positive([label for label in self.classes if label != OTHER])

    def introduce(self, X: Any, positive: Any, benign: Any, labels: Sequence[Any], thresholded: bool | None) -> None:
        named = [label for label in (positive, benign, *labels) if label is not None]
        if self.columns:
            return
        if X.shape[0] == 0:
            self.gives_scores, self.classes = True, list(dict.fromkeys([0, 1, *named]))
            return
        with self.explaining_errors(X := self.inputs(X)):
            first = self._answers(X)
        self.rows_asked += X.shape[0]
        self.columns, floats = first.shape[1], first.dtype.kind == "f"
        is_score = floats if thresholded is None else thresholded and not are_labels(first)
        self.gives_scores = self.columns > 1 or self.logit or is_score
        if self.columns > 1:
            self.classes = list(range(self.columns))
            self.gives_probabilities = bool((first >= 0).all() and np.allclose(first.sum(axis=1), 1, atol=1e-4))
        elif self.gives_scores and not self.logit:
            self.classes = classes_of_score(positive, benign, labels)
        elif floats and not self.logit:
            raise score_needs_threshold(self.name)
        elif not self.logit:
            seen = list(dict.fromkeys(first.ravel().tolist()))
            usual = [-1, 1] if -1 in seen + named else [0, 1]
            self.classes = [*dict.fromkeys((usual if set(seen) <= set(usual) else []) + seen), OTHER]
        if thresholded and self.gives_scores:
            self._values.probe(self.scores, X)

    def scores(self, X: Any) -> np.ndarray:
        self._check_scores()
        return super().scores(X)

    def check_threshold(self, threshold: float) -> None:
        self._check_scores()
        self._values.check(self.name, threshold)

    def _check_scores(self) -> None:
        if not self.gives_scores:
            raise ModelError(
                f"{self.name} gives decisions but no scores. Drop the threshold or the fpr, or return its scores, "
                "as floats."
            )

    def admit(self, labels: Sequence[Any]) -> None:
        """Note classes that the user named, and that it may give although it has not yet."""
        if self.gives_scores:
            return
        known = self.classes[:-1]
        for label in (label for label in labels if label not in known):
            if isinstance(label, str) != isinstance(known[0], str) or match(label, known) is not None:
                raise FeintError(f"{self.name} answers with {listing(known)}, and not {label!r}. Use its own labels.")
            self.classes.insert(-1, label)

    def _answers(self, inputs: Any) -> np.ndarray:
        answers, rows = as_array(self.call(self.export(inputs))), inputs.shape[0]
        columns = answers.shape[1] if answers.ndim == 2 else 1
        if answers.ndim not in (1, 2) or len(answers) != rows or columns != (self.columns or max(columns, 1)):
            raise ModelError(
                f"{self.name} answered {rows} rows in the shape {answers.shape}. It must always return a decision, a "
                "score or the same number of scores for each row."
            )
        if blanks := pd.isna(answers).reshape(rows, -1).any(axis=1).sum():
            raise ModelError(f"{self.name} returned NaN or None for {blanks} of {rows} rows. It must answer them all.")
        if answers.dtype.kind in "biuf":
            self._values.note(answers)
        return answers.reshape(rows, -1)

    def _scores(self, inputs: Any) -> np.ndarray:
        return both_sides(self._answers(inputs).astype(np.float64), int(self.gives_probabilities))

    def _decisions(self, inputs: Any) -> np.ndarray:
        if self.gives_scores:
            return self._scores(inputs).argmax(axis=1)
        answers = self._answers(inputs).ravel()
        if answers.dtype.kind in "biu" and self.classes[:2] == [0, 1] and len(self.classes) == 3:
            return np.where((answers == 0) | (answers == 1), answers, 2)
        places = {label: i for i, label in enumerate(self.classes)}
        return np.array([places.get(label, len(self.classes) - 1) for label in answers.tolist()])


class WithOwnDecision(Function):
    """An object with `predict_proba` and `predict`, but no `classes_`. Its classes are the columns' numbers."""

    def __init__(self, model: Any) -> None:
        super().__init__(model, model.predict_proba)

    @property
    def decides_by_scores(self) -> bool:
        return False

    def _decisions(self, inputs: Any) -> np.ndarray:
        labels = as_array(self.model.predict(self.export(inputs)))
        if labels.size > inputs.shape[0]:  # it predicts a score for each class
            return labels.argmax(axis=1)
        if strange := set(labels.ravel().tolist()) - set(self.classes):
            raise ModelError(
                f"{self.name} predicts {listing(strange, 3)}, and does not say which column of predict_proba that is. "
                "Give it a classes_ attribute, or pass its predict or its predict_proba alone."
            )
        return self._places(labels.ravel().tolist())


def as_function(model: Any) -> Function:
    """For a callable, or an object with `predict` that does not list its classes."""
    if callable(model):
        return Function(model)
    return WithOwnDecision(model) if hasattr(model, "predict_proba") else Function(model, model.predict)
