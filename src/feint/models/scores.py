"""Models that give a score and no class, and labels that are passed off as scores."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import FeintError, ModelError

_LABEL_PAIRS = ({0, 1}, {-1, 1})
_ENOUGH_ANSWERS, _SHUFFLED_ROWS = 32, 128


def classes_of_score(positive: Any, benign: Any, labels: Sequence[Any]) -> list[Any]:
    """One column of scores is the malicious class's, whatever that is called. It comes second."""
    malicious = positive if positive is not None else int(benign != 1)
    named = [label for label in (benign, *labels, 0, 1) if label is not None]
    return [next(label for label in named if label != malicious), malicious]


def score_needs_threshold(model: str) -> FeintError:
    return FeintError(
        f"{model} returns one column of scores. Say at which it flags a row, with threshold= (--threshold)."
    )


def are_labels(answers: np.ndarray) -> bool:
    """Whether a function's answers are words, booleans, or whole numbers that name two classes."""
    values = set(answers.ravel().tolist())
    if any(isinstance(value, str | bytes) for value in values):
        return True
    return not any(isinstance(value, float) for value in values) and any(values <= pair for pair in _LABEL_PAIRS)


class ScoreValues:
    """Watches a model's answers for as long as they could be labels in the form of floats."""

    def __init__(self) -> None:
        self.seen: set[float] = set()
        self.rows = 0

    def note(self, answers: np.ndarray) -> None:
        if len(self.seen) <= 2:
            self.seen, self.rows = self.seen | set(np.unique(answers)[:3].tolist()), self.rows + len(answers)

    def probe(self, ask: Callable[[Any], Any], X: Any) -> None:
        """True scores can be 0 or 1 on all the user's rows, but seldom on mixtures of them."""
        if self.seen in _LABEL_PAIRS:
            with suppress(ModelError):
                ask(_shuffled(X))

    def check(self, model: str, threshold: float) -> None:
        """Only a threshold halfway between two labels means what it says."""
        if self.rows < _ENOUGH_ANSWERS or self.seen not in _LABEL_PAIRS:
            return
        low, high = sorted(self.seen)
        if threshold != (middle := (low + high) / 2):
            raise FeintError(
                f"{model} gave only {low:g} and {high:g} in {self.rows:,} answers. Those look like labels, on which "
                f"a threshold or an fpr has no effect. Return its scores, or use threshold={middle:g} (--threshold "
                f"{middle:g}) to attack the labels."
            )


def _shuffled(X: Any) -> Any:
    """Rows whose values each come from a random row of the same column."""
    picks = np.random.default_rng(0).integers(X.shape[0], size=(_SHUFFLED_ROWS, X.shape[1]))
    if isinstance(X, pd.DataFrame):
        return pd.concat([X.iloc[own, j].reset_index(drop=True) for j, own in enumerate(picks.T)], axis=1)
    if hasattr(X, "tocsr"):
        return type(X)(X[picks.ravel(), np.tile(np.arange(X.shape[1]), _SHUFFLED_ROWS)].reshape(picks.shape))
    return np.take_along_axis(X, picks, axis=0)
