"""What the readers of all libraries share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from feint.core.errors import ModelError
from feint.core.table import Table
from feint.models.detector import Detector, both_sides, not_a_classifier
from feint.models.forms import Form
from feint.models.known import require_known, why_unknown
from feint.models.scores import classes_of_score, score_needs_threshold
from feint.models.signals import Signal


class LibraryModel(Detector):
    """A subclass of a library's model is called as that library calls it, but only a known class is read."""

    needs_threshold = False  # whether its prediction is one score, as a regressor's is, and not a class
    _is_introduced = False

    @cached_property
    def is_known(self) -> bool:
        return why_unknown([self.model]) is None

    @property
    def decides_by_scores(self) -> bool:
        return self.is_known

    def introduce(self, X: Any, positive: Any, benign: Any, labels: Sequence[Any], thresholded: bool | None) -> None:
        if self.needs_threshold and not self._is_introduced:
            if thresholded is False:
                raise score_needs_threshold(f"This {self.name}")
            self.classes, self._is_introduced = classes_of_score(positive, benign, labels), True

    def decisions(self, X: Any) -> np.ndarray:
        if self.needs_threshold:
            raise ModelError(
                f"This {self.name} gives a score and no class, so it can only be attacked at a threshold. For "
                "anything else, pass a classifier."
            )
        return super().decisions(X)

    def read(self, table: Table, signals: Sequence[Signal] | None = None) -> Form:
        require_known(self.model)
        return super().read(table, signals)

    def _predict(self, inputs: Any) -> np.ndarray:
        return self.model.predict(self._handed(inputs))

    def _raw(self, inputs: Any) -> np.ndarray:
        return self._predict(inputs) if self.needs_threshold else super()._raw(inputs)

    def _scores(self, inputs: Any) -> np.ndarray:
        if not self.needs_threshold:
            return super()._scores(inputs)
        scores = np.asarray(self._predict(inputs), dtype=np.float64)
        if scores.size != inputs.shape[0]:
            raise not_a_classifier(self.model, "has several outputs")
        return both_sides(scores, int(self.gives_probabilities))

    def take_as_score(self, is_probability: bool = False) -> None:
        self.needs_threshold, self.gives_scores, self.gives_probabilities = True, True, is_probability
