"""What counts as an evasion."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from feint.core.errors import DataError, FeintError, listing
from feint.core.labels import default_positive, position_of, read_labels
from feint.core.validation import number
from feint.models.detector import Detector


@dataclass(frozen=True)
class Goal:
    """Each row must stop being given a class. Classes are positions in the detector's `classes`."""

    detector: Detector
    leave: np.ndarray  # by row
    positive: int  # the class whose probability meets the threshold
    threshold: float | None

    @classmethod
    def of(
        cls, detector: Detector, rows: int, y: Any, positive: Any, benign: Any, threshold: float | None
    ) -> Self:
        given = [
            name
            for name, value in (("y", y), ("positive", positive), ("benign", benign))
            if value is not None
        ]
        if len(given) > 1:
            raise FeintError(f"{given[0]} and {given[1]} state different goals. Give one of them.")
        classes = detector.classes
        if threshold is not None:
            threshold = float(number("threshold", threshold, error=FeintError))
            if detector.gives_probabilities and not 0 <= threshold <= 1:
                raise FeintError(f"threshold is a probability, so it must be from 0 to 1, not {threshold:g}.")
        if benign is not None:
            flagged = 1 - position_of(benign, classes, "benign")
        elif y is not None and threshold is None:
            flagged = 1
        else:
            flagged = position_of(
                default_positive(classes) if positive is None else positive, classes, "positive"
            )
        if y is None:
            return cls(detector, np.full(rows, flagged), flagged, threshold)
        labels = read_labels(y, rows)
        if strange := set(labels.tolist()) - set(classes):
            raise DataError(
                f"y holds {listing(strange)}, but the model's classes are {listing(classes)}. Use those."
            )
        return cls(detector, (labels == classes[1]).astype(np.int64), flagged, threshold)

    def classes_given(self, X: Any) -> np.ndarray:
        """What the user's own model makes of these rows."""
        if self.threshold is None:
            return self.detector.decisions(X)
        flagged = self.detector.probabilities(X)[:, self.positive] >= self.threshold
        return np.where(flagged, self.positive, 1 - self.positive)
