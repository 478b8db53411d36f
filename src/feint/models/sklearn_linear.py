"""scikit-learn's linear classifiers and regressors, and naive Bayes."""

from typing import Any

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB, ComplementNB

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.detector import both_sides
from feint.models.estimator import Estimator
from feint.models.forms import Form, LinearModel
from feint.models.links import Decided, Largest, Link, Logistic, Margin, Rising, sum_under
from feint.models.preprocessing import binarized
from feint.models.signals import Signal


def working_precision(weights: np.ndarray, table: Table) -> type[np.floating]:
    """scikit-learn works in float32 if the model and the rows both fit in it."""
    rows = np.result_type(np.float32, *set(table.dtypes) - {np.dtype(object)})
    return np.float32 if weights.dtype == np.float32 and rows == "f4" else np.float64


class Linear(Estimator):
    def _read(self, table: Table, inputs: list[Signal]) -> Form:
        model = self.model
        weights = np.atleast_2d(model.coef_.toarray() if hasattr(model.coef_, "toarray") else model.coef_)
        dtype = working_precision(weights, table)
        start = np.broadcast_to(model.intercept_, len(weights)).astype(np.float64)
        return LinearModel(
            inputs=inputs, weights=weights.astype(np.float64), start=start, link=self._link(dtype), dtype=dtype
        )

    def _link(self, dtype: Any) -> Link:
        if len(self.classes) > 2:
            is_softmax = isinstance(self.model, LogisticRegression | LinearDiscriminantAnalysis)
            kind: Any = "scores" if not self.gives_probabilities else "logits" if is_softmax else None
            return Largest(len(self.classes), kind, dtype=dtype)
        if not self.gives_probabilities:
            return Margin()
        link: Link = Logistic(dtype=dtype)
        if getattr(self.model, "loss", "") == "modified_huber":
            link = Rising(lambda at: sum_under(1, at), lambda sums: both_sides((np.clip(sums, -1, 1) + 1) / 2, 1))
        return Decided(link, 1, Margin().beats(0, [1]))


class NaiveBayes(Estimator):
    """Bernoulli, multinomial and complement."""

    def _raw(self, inputs: Any) -> np.ndarray:
        return self.model.predict_joint_log_proba(inputs)

    def _read(self, table: Table, inputs: list[Signal]) -> LinearModel:
        model = self.model
        weights, start = (model.feature_log_prob_, model.class_log_prior_ * (not isinstance(model, ComplementNB)))
        if isinstance(model, BernoulliNB):
            absent = np.log(1 - np.exp(weights))
            weights, start = weights - absent, start + absent.sum(axis=1)
            if model.binarize is not None:
                present = binarized(model.binarize, np.float32 if set(table.dtypes) == {np.dtype("f4")} else np.float64)
                inputs = [signal.then(present) for signal in inputs]
        if not np.isfinite(weights).all() or not np.isfinite(start).all():
            raise UnsupportedError(
                f"This {self.name} has probabilities of 0 or 1. For a proof, give it an alpha above 0."
            )
        return LinearModel(inputs=inputs, weights=weights, start=start, link=Largest(len(self.classes), "logits"))
