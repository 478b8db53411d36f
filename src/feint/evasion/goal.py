"""What counts as an evasion."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from feint.core.errors import DataError, FeintError, UnsupportedError, listing
from feint.core.labels import position_of, read_labels
from feint.core.validation import number
from feint.models.detector import Detector
from feint.models.links import Boundary, Largest, Link

ANOTHER = -1
"""Among several classes, any but the one that a threshold is about."""


@dataclass(frozen=True)
class Goal:
    """Each row must leave a class, or all must reach the benign one. Classes are positions in `detector.classes`."""

    detector: Detector
    leave: np.ndarray  # by row; ANOTHER if the goal is `benign`
    positive: int | None  # the class whose score meets the threshold
    benign: int | None  # set only where there are more than two classes
    threshold: float | None

    def __post_init__(self) -> None:
        self.check_threshold()

    def check_threshold(self) -> None:
        """Raises a `FeintError` if the model's answers so far show that a threshold has no meaning for it."""
        if self.threshold is not None:
            self.detector.check_threshold(self.threshold)

    @classmethod
    def of(cls, detector: Detector, X: Any, y: Any, positive: Any, benign: Any, threshold: float | None) -> Self:
        stated = [name for name, value in (("y", y), ("positive", positive), ("benign", benign)) if value is not None]
        if len(stated) > 1:
            raise FeintError(f"{stated[0]} and {stated[1]} state different goals. Give one of them.")
        rows = X.shape[0]
        named = (
            [label for label in (positive, benign) if label is not None] if y is None else read_labels(y, rows).tolist()
        )
        detector.introduce(X, positive, benign, list(dict.fromkeys(named)), threshold is not None)
        detector.admit(list(dict.fromkeys(named)))
        classes = detector.classes
        if threshold is not None:
            threshold = float(number("threshold", threshold, error=FeintError))
            detector.check_threshold(threshold)
            if detector.gives_probabilities and not 0 <= threshold <= 1:
                raise FeintError(f"threshold is a probability, so it must be from 0 to 1, not {threshold:g}.")
        if benign is not None:
            harmless = position_of(benign, classes, "benign")
            if len(classes) > 2:
                return cls(detector, np.full(rows, ANOTHER), None, harmless, threshold)
            return cls(detector, np.full(rows, 1 - harmless), 1 - harmless, None, threshold)
        flagged = None
        if y is None or threshold is not None:
            flagged = position_of(detector.default_positive if positive is None else positive, classes, "positive")
        if y is None:
            return cls(detector, np.full(rows, flagged), flagged, None, threshold)
        labels, places = named, {label: i for i, label in enumerate(classes)}
        if strange := set(labels) - set(classes):
            raise DataError(f"y holds {listing(strange)}, but the model's classes are {listing(classes)}. Use those.")
        return cls(detector, np.array([places[label] for label in labels], dtype=np.int64), flagged, None, threshold)

    def reversed(self) -> Self:
        """The goal of being flagged."""
        if len(self.detector.classes) == 2:
            return replace(self, leave=1 - self.leave)
        if self.threshold is not None:
            raise FeintError("With more than two classes, leave the threshold out to push rows into a class.")
        return replace(self, leave=np.full(len(self.leave), ANOTHER), positive=None, benign=self.positive)

    def take(self, rows: Any) -> Self:
        return replace(self, leave=self.leave[rows])

    def suspicion(self, scores: np.ndarray) -> np.ndarray:
        """What the threshold is compared with, from the model's scores."""
        if self.benign is None:
            return scores[:, self.positive]
        return self.detector.gives_probabilities - scores[:, self.benign]

    def classes_given(self, X: Any) -> np.ndarray:
        """What the user's own model makes of these rows."""
        return self.detector.decisions(X) if self.threshold is None else self.classes_at(self.detector.scores(X))

    def classes_at(self, scores: np.ndarray) -> np.ndarray:
        flagged = self.suspicion(scores) >= self.threshold
        if self.positive is None:
            return np.where(flagged, ANOTHER, self.benign)  # type: ignore[arg-type]
        return np.where(flagged, self.positive, 1 - self.positive if len(self.detector.classes) == 2 else ANOTHER)

    def met(self, given: np.ndarray, leave: Any) -> np.ndarray:
        return given != leave if self.benign is None else given == self.benign

    def boundaries(self, link: Link, leave: int) -> list[Boundary]:
        """A row meets the goal where it meets any of these."""
        classes = range(len(self.detector.classes))
        if self.benign is not None:
            if self.threshold is None:
                return [link.beats(self.benign, [other for other in classes if other != self.benign])]
            if not isinstance(link, Largest):
                raise UnsupportedError(
                    "This model's benign score is no condition on its sums. Leave the threshold out."
                )
            return [link.unsuspected(self.benign, self.threshold)]
        if self.threshold is None or self.positive is None:
            return [link.beats(other, [leave]) for other in classes if other != leave]
        below = link.below(self.positive, self.threshold)
        return below if leave == self.positive else [below[0].reversed()]
