"""The user's model, reduced to what a client of its service sees."""

from typing import Any

import numpy as np
from scipy.special import expit, softmax

from feint.core.errors import DataError, FeintError, UnsupportedError, listing
from feint.core.labels import positive_among
from feint.evasion.goal import Goal
from feint.models.detector import Detector, both_sides
from feint.models.floats import last_true
from feint.models.function import OTHER, Function


class Victim:
    """Classes are sorted, as scikit-learn's are, and decisions are positions among them."""

    def __init__(
        self, detector: Detector, sample: Any, positive: Any, threshold: float | None, access: str | None
    ) -> None:
        named = [] if positive is None else [positive]
        detector.introduce(sample, positive, None, named, threshold is not None)
        detector.admit(named)
        labels = np.array([label for label in detector.classes if label != OTHER])
        if len(labels) < 2:
            raise DataError(f"{detector.name} gives every row of X the same label. Add rows of another class.")
        if threshold is not None and len(labels) > 2:
            raise FeintError("threshold needs a model with two classes. Leave it out.")
        if threshold is not None:
            positive_among(labels.tolist(), positive)  # the goal's own refusal would offer benign=
        if access == "scores" and not detector.gives_scores:
            raise UnsupportedError(f"This {detector.name} gives no scores. Use access='decisions'.")
        self.detector, self.order, self.classes = detector, labels.argsort(), np.sort(labels)
        self.goal = None if threshold is None else Goal.of(detector, sample, None, positive, None, threshold)
        self.shows_scores = access != "decisions" and detector.gives_scores
        self.lone_probability = False
        if isinstance(detector, Function) and detector.columns == 1 and self.shows_scores and not detector.logit:
            scores = detector.scores(sample)[:, 1]
            self.lone_probability = bool(((scores >= 0) & (scores <= 1)).all())
        self.shows_probabilities = detector.gives_probabilities or self.lone_probability

    def decisions(self, rows: Any) -> np.ndarray:
        places = self.goal.classes_given(rows) if self.goal else self.detector.decisions(rows)
        if (places >= len(self.classes)).any():
            raise DataError(
                f"{self.detector.name} gave a label other than {listing(self.classes.tolist())}, which are all that "
                "it gives the rows of X. Add rows of every class to X."
            )
        return self.order.argsort()[places]

    def answers(self, rows: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Decisions, probabilities and logits. Without scores, the last two only restate the first."""
        if not self.shows_scores:
            certain = np.eye(len(self.classes))[decisions := self.decisions(rows)]
            return decisions, certain, certain
        scores = self.detector.scores(rows)
        decisions = self._decide(scores) if self.goal or self.detector.decides_by_scores else self.decisions(rows)
        scores = (both_sides(scores[:, 1], 1) if self.lone_probability else scores)[:, self.order]
        if self.shows_probabilities:
            return decisions, scores, np.log(np.maximum(scores, np.finfo(np.float64).tiny))
        logits = scores / 2 if len(self.classes) == 2 else scores  # one margin comes as two opposite columns
        return decisions, softmax(logits, axis=1), logits

    def cut(self) -> float | None:
        """The least probability that gets the second of two classes, if the rule is not to take the likelier."""
        if not self.shows_scores or len(self.classes) > 2:
            return None

        def gets_first(seconds: np.ndarray) -> np.ndarray:
            scores = both_sides(seconds.ravel(), int(self.shows_probabilities))[:, self.order.argsort()]
            scores = both_sides(scores[:, 1]) if self.lone_probability else scores
            return self._decide(scores).reshape(seconds.shape) == 0

        if self.shows_probabilities:
            cut = np.nextafter(last_true(gets_first, 1, 0.0, 1.0)[0], 2)
        else:
            cut = expit(last_true(gets_first, 1, -700.0, 700.0)[0])
        return float(cut) if self.goal or abs(cut - 0.5) > 1e-9 else None

    def _decide(self, scores: np.ndarray) -> np.ndarray:
        return self.order.argsort()[self.goal.classes_at(scores) if self.goal else self.detector.decisions_from(scores)]
