"""Plays a defender against replicas that differ only by their key, to choose a size or a mix."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from feint.core.afr import afr_curve
from feint.core.draws import Draws
from feint.core.errors import DataError, FeintError, ModelError
from feint.core.key import draws_from
from feint.core.labels import position_of, positive_among
from feint.core.validation import whole_number
from feint.defenses.keyed.training import named, rows_of, share, take, train
from feint.models.recipe import uncharged

SIZES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_HELD_OUT = 1 / 3


def model_matrix(
    estimators: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    key: Any = None,
    rows: float = 1.0,
    repeats: int = 5,
    match: str = "fpr",
    positive: Any = None,
) -> pd.DataFrame:
    """The mean AFR-AUC of each learner (rows) against a replica of each (columns), for `feint.solve_game`.

    `estimators` is a list, or a dict by name. Each side draws its own seeds, and its own share `rows` of X.
    """
    stage = Rehearsal(X, np.ravel(y), {}, X_test, np.ravel(y_test), positive, match, repeats, draws_from(key))
    return stage.matrix(estimators, rows)


def size_table(
    estimator: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    *,
    key: Any = None,
    sizes: Sequence[float] = SIZES,
    attacker_size: float | None = None,
    repeats: int = 5,
    match: str = "fpr",
    positive: Any = None,
) -> pd.DataFrame:
    """By share of X learnt from: the mean `roc_auc` and `afr_auc`, and the latter's deviation, `afr_auc_sd`.

    The attacker draws a subset of their own, of the same size unless `attacker_size` gives another.
    """
    stage = Rehearsal(X, np.ravel(y), {}, X_test, np.ravel(y_test), positive, match, repeats, draws_from(key))
    return stage.sizes(estimator, sizes, attacker_size)


class Rehearsal:
    def __init__(
        self,
        X: Any,
        y: np.ndarray,
        fit_params: dict[str, Any],
        X_test: Any,
        y_test: np.ndarray,
        positive: Any,
        match: str,
        repeats: int,
        draws: Draws,
    ) -> None:
        self.X, self.y, self.fit_params, self.X_test = X, y, fit_params, X_test
        classes = np.unique(y).tolist()
        positive = positive_among(classes, positive)
        self.column, self.malicious = position_of(positive, classes, "positive"), y_test == positive
        self.match, self.repeats, self.draws = match, whole_number("repeats", repeats, least=1), draws

    @classmethod
    def within(
        cls, X: Any, y: np.ndarray, fit_params: dict[str, Any], positive: Any, repeats: int, draws: Draws
    ) -> "Rehearsal":
        """On the training rows alone, with a third of each class held out."""
        order, held = draws.of("split").permutation(len(y)), np.zeros(len(y), dtype=bool)
        for label in np.unique(y):
            own = order[y[order] == label]
            held[own[: round(_HELD_OUT * len(own))]] = True
        if len(np.unique(y[held])) < 2:
            raise DataError(
                "An automatic choice needs more than one class, with two rows or more of each. Add rows, or fix "
                "the size or the mix."
            )
        X_test = take(X, np.flatnonzero(held))
        return cls(*rows_of(X, y, fit_params, np.flatnonzero(~held)), X_test, y[held], positive, "fpr", repeats, draws)

    def matrix(self, learners: Any, rows: float) -> pd.DataFrame:
        if not (learners := named(learners)):
            raise FeintError("There are no learners to choose from. Give a list of them.")
        defenders, attackers = (
            [self._scores(learner, share("rows", rows), side, i) for i, learner in enumerate(learners.values())]
            for side in ("defender", "attacker")
        )
        cells = [[self._areas(own, other)[:, 1].mean() for other in attackers] for own in defenders]
        return pd.DataFrame(cells, pd.Index(learners, name="defender"), pd.Index(learners, name="attacker"))

    def sizes(self, learner: Any, sizes: Sequence[float], attacker_size: float | None = None) -> pd.DataFrame:
        if np.ndim(sizes) != 1 or len(sizes) == 0:
            raise FeintError("sizes must list shares of the rows, such as [0.25, 0.5, 0.75].")
        sizes, lines = [share("size", size) for size in sizes], []
        fixed = None if attacker_size is None else self._scores(learner, share("attacker_size", attacker_size), "all")
        for i, size in enumerate(sizes):
            replicas = fixed or self._scores(learner, size, "attacker", i)
            roc, afr = self._areas(self._scores(learner, size, "defender", i), replicas).T
            lines.append({"roc_auc": roc.mean(), "afr_auc": afr.mean(), "afr_auc_sd": afr.std()})
        return pd.DataFrame(lines, pd.Index(sizes, name="size"))

    def _areas(self, defenders: list[np.ndarray], attackers: list[np.ndarray]) -> np.ndarray:
        # Training costs more than curves do, so each defender meets several replicas.
        pairs = product(range(self.repeats), range(min(self.repeats, 3)))
        curves = [afr_curve(self.malicious, defenders[i], attackers[i - j], self.match) for i, j in pairs]
        return np.array([(curve.roc_auc, curve.auc) for curve in curves])

    def _scores(self, learner: Any, rows: float, *labels: str | int) -> list[np.ndarray]:
        """Of the held-out rows, by repeat."""
        models = (
            train(uncharged(learner), self.X, self.y, self.draws.of(*labels, repeat), self.fit_params, rows)
            for repeat in range(self.repeats)
        )
        return [_suspicion(model, self.X_test, self.column) for model in models]


def _suspicion(model: Any, X: Any, column: int) -> np.ndarray:
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, column]
    if not hasattr(model, "decision_function"):
        raise ModelError(f"{type(model).__name__} gives no scores to draw a failure curve from. Fix the size or mix.")
    scores = model.decision_function(X)
    return scores[:, column] if scores.ndim == 2 else scores * (1 if column else -1)
