"""How the defender turns a retrained model into decisions, and the mistakes that it then makes."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from feint.core.errors import FeintError
from feint.core.thresholds import threshold_at
from feint.poisoning.learner import Fitted
from feint.poisoning.rows import Rows

Aim = Callable[[Rows], Rows]
"""From the test rows to those that an attack wants misjudged, each with the label that it wants."""


@dataclass(frozen=True)
class Policy:
    malicious: np.ndarray | None = None  # by class, if that is known
    threshold: float | None = None
    fpr: float | None = None
    retune: bool = False  # whether the threshold is set again after retraining, to the same false-positive rate

    def suspicion(self, scores: np.ndarray) -> np.ndarray:
        assert self.malicious is not None
        return scores[:, self.malicious][:, 0] if self.malicious.sum() == 1 else -scores[:, ~self.malicious][:, 0]

    def given(self, model: Fitted, rows: Rows) -> np.ndarray:
        if self.threshold is None:
            return model.decisions(rows.X)
        assert self.malicious is not None
        scores = model.scores(rows.X)
        flagged = self.suspicion(scores) + self._offset(model) >= self.threshold
        return np.where(flagged[:, None] == self.malicious, np.nan_to_num(scores), -np.inf).argmax(axis=1)

    def tuned(self, model: Fitted, rows: Rows, highest: float) -> Self:
        assert self.malicious is not None
        assert self.fpr is not None
        scores = self.suspicion(model.scores(rows.X))[~self.malicious[rows.labels]] + self._offset(model)
        return replace(self, threshold=threshold_at(self.fpr, scores, highest))

    def _offset(self, model: Fitted) -> int:
        """Against one benign class among several, a threshold applies to 1 less its probability."""
        assert self.malicious is not None
        return int(self.malicious.sum() > 1 and model.gives_probabilities)


@dataclass(frozen=True)
class Exam:
    """Clean rows, and the policy as it stands once the clean model has been put into service."""

    rows: Rows
    policy: Policy
    clean: Fitted

    @classmethod
    def set_by(cls, clean: Fitted, rows: Rows, policy: Policy, strict: bool = False) -> Self:
        """If `strict`, a threshold or a rate that the clean model cannot have is refused."""
        highest = 1 if strict and clean.gives_probabilities else math.inf
        if policy.threshold is not None and highest == 1 and not 0 <= policy.threshold <= 1:
            raise FeintError(f"threshold is a probability, so it must be from 0 to 1, not {policy.threshold:g}.")
        if policy.fpr is not None:
            policy = policy.tuned(clean, rows, highest)
        elif policy.retune:
            rate = _mistakes(policy.given(clean, rows), rows, policy).get("false_positive_rate", 0.0)
            policy = replace(policy, fpr=min(rate, 0.999))
        return cls(rows, policy, clean)

    @cached_property
    def clean_marks(self) -> dict[str, float]:
        return self.marks(self.clean)

    def policy_for(self, model: Fitted) -> Policy:
        retunes = self.policy.retune and model is not self.clean
        return self.policy.tuned(model, self.rows, math.inf) if retunes else self.policy

    def class_errors(self, model: Fitted) -> dict[Any, float]:
        """By each class that the rows hold: the share of its rows that is given another."""
        labels = self.rows.labels
        wrong = self.policy_for(model).given(model, self.rows) != labels
        return {model.learner.classes[each]: float(wrong[labels == each].mean()) for each in np.unique(labels).tolist()}

    def success(self, model: Fitted, aimed: Rows) -> float:
        return float(np.mean(self.policy_for(model).given(model, aimed) == aimed.labels)) if len(aimed) else math.nan

    def marks(self, model: Fitted, aim: Aim | None = None) -> dict[str, float]:
        """`error` is a regression's mean squared error."""
        policy = self.policy_for(model)
        given = policy.given(model, self.rows)
        if not model.learner.classes:
            return dict.fromkeys(("error", "balanced_error"), float(np.mean((given - self.rows.labels) ** 2)))
        marks = _mistakes(given, self.rows, policy)
        if aim is not None:
            aimed = aim(self.rows)
            marks |= {"success": self.success(model, aimed), "aimed_rows": len(aimed)}
        return marks if policy.threshold is None else marks | {"threshold": policy.threshold}


def _mistakes(given: np.ndarray, rows: Rows, policy: Policy) -> dict[str, float]:
    wrong, sizes = given != rows.labels, np.bincount(rows.labels)
    by_class = np.bincount(rows.labels, wrong)[sizes > 0] / sizes[sizes > 0]
    marks = {"error": float(wrong.mean()), "balanced_error": float(by_class.mean())}
    if policy.malicious is not None:
        malicious, flagged = policy.malicious[rows.labels], policy.malicious[given]
        for name, errors in (("missed", ~flagged[malicious]), ("false_positive_rate", flagged[~malicious])):
            marks |= {name: float(errors.mean())} if len(errors) else {}
    return marks
