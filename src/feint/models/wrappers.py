"""Estimators that hold another: pipelines, searches, frozen models, thresholds and calibration."""

import sys
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline as SklearnPipeline

from feint.core.containers import as_given, without_polars
from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.blends import first_blend
from feint.models.categories import encoded_categories
from feint.models.detector import Detector, both_sides, unfitted
from feint.models.estimator import Estimator
from feint.models.forms import Form, LinearModel, TreeEnsemble
from feint.models.known import require_known
from feint.models.links import Boundary, Decided, Link, Margin, Rising
from feint.models.preprocessing import follow, is_dropped
from feint.models.recipe import applies
from feint.models.recognise import as_detector
from feint.models.signals import Signal
from feint.models.tracing import as_network


class Wrapper(Estimator):
    """It answers for itself, and takes its sums from the model inside."""

    inner: Detector

    def _hold(self, held: Any) -> None:
        self.inner = as_detector(held)
        self.width, self.names = self.inner.width, self.inner.names

    @property
    def decides_by_scores(self) -> bool:
        return self.is_known and self.inner.decides_by_scores

    def category_inputs(self) -> list[int]:
        return self.inner.category_inputs()

    def known_categories(self) -> dict[int, list[Any]]:
        return self.inner.known_categories()

    def spelling(self, column: Any) -> str:
        return self.inner.spelling(column)

    def decisions_from(self, scores: np.ndarray) -> np.ndarray:
        return self.inner.decisions_from(scores)

    def positions(self, X: Any) -> list[int]:
        return self.inner.positions(X)

    def inputs(self, X: Any) -> Any:
        return self.inner.inputs(X)

    def _handed(self, inputs: Any) -> Any:
        return self.inner._handed(inputs)

    def _raw(self, inputs: Any) -> np.ndarray:
        return self.inner.raw(inputs)

    def read(self, table: Table, signals: Any = None) -> Form:
        require_known(self.model)
        form = self.inner.read(table, signals)
        return replace(form, link=self._link(form))

    def _link(self, form: Form) -> Link:
        return form.link

    def _response_under(self, form: Form, method: str, flagged: int, threshold: float) -> Boundary:
        """Where the inner model's `decision_function` or `predict_proba` is under a threshold."""
        if method == "predict_proba" or not self.inner.gives_probabilities:
            return form.link.below(flagged, threshold)[0]
        return Margin().below(flagged, threshold)[0]


class Holder(Wrapper):
    """A search over settings, or a frozen model."""

    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._hold(getattr(model, "best_estimator_", model.estimator))
        _share_need_of_threshold(self, self.inner)


class Thresholded(Wrapper):
    def __init__(self, model: Any) -> None:
        held = getattr(model, "estimator_", model.estimator)
        inner = as_detector(held)
        Detector.__init__(self, model, inner.classes, inner.width, inner.names)
        self.inner, self.finds_outliers = inner, False

    @property
    def decides_by_scores(self) -> bool:
        return self.is_known and (self._rule()[0] == "predict_proba") == self.gives_probabilities

    def decisions_from(self, scores: np.ndarray) -> np.ndarray:
        method, positive, threshold = self._rule()
        if method == "decision_function" and self.gives_probabilities:
            threshold = float(expit(threshold))
        return np.where(scores[:, positive] >= threshold, positive, 1 - positive)

    def _link(self, form: Form) -> Link:
        method, positive, threshold = self._rule()
        return Decided(form.link, positive, self._response_under(form, method, positive, threshold))

    def _rule(self) -> tuple[str, int, float]:
        model, method = self.model, self.model.response_method
        if method == "auto":
            method = "predict_proba" if self.inner.gives_probabilities else "decision_function"
        if hasattr(model, "best_threshold_"):
            threshold, label = model.best_threshold_, model._curve_scorer._get_pos_label()
        else:
            threshold, label = model.threshold, model.pos_label
        if isinstance(threshold, str):
            threshold = 0.5 if method == "predict_proba" else 0.0
        return method, 1 if label is None else self.classes.index(label), float(threshold)


class Calibrated(Wrapper):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._hold(model.calibrated_classifiers_[0].estimator)

    @property
    def decides_by_scores(self) -> bool:
        return self.is_known

    def decisions_from(self, scores: np.ndarray) -> np.ndarray:
        return scores.argmax(axis=1)

    def _link(self, form: Form) -> Link:
        members = self.model.calibrated_classifiers_
        if len(members) > 1 or len(self.classes) > 2:
            raise UnsupportedError(
                f"This {self.name} blends several calibrated scores, which is no condition on sums. For a proof, "
                "calibrate one two-class model, with ensemble=False or a FrozenEstimator."
            )
        calibrator = members[0].calibrators[0]
        require_known(members[0], calibrator)
        # From 1.10, scikit-learn prefers probabilities, and calibrates their logits.
        to_logits = getattr(sys.modules["sklearn.calibration"], "_ensure_logits", None)
        methods = ("predict_proba", "decision_function")[:: 1 if to_logits else -1]
        method = next(each for each in methods if hasattr(members[0].estimator, each))

        def probabilities(responses: np.ndarray) -> np.ndarray:
            responses = responses.astype(form.dtype)
            if to_logits:
                logits = to_logits(responses, response_method_name=method, method=self.model.method)
                if self.model.method == "temperature":
                    return calibrator.predict(logits)
                responses = logits[:, 0]
            if self.model.method == "temperature":
                return calibrator.predict(both_sides(responses, 1) if method == "predict_proba" else responses[:, None])
            return both_sides(calibrator.predict(responses).astype(np.float64), 1)

        span = (0.0, 1.0) if method == "predict_proba" else (-1e30, 1e30)
        if np.diff(probabilities(np.array(span))[:, 1])[0] < 0:
            raise UnsupportedError(f"This {self.name} turns its model's scores upside down. Check how it was trained.")
        return Rising(lambda at: self._response_under(form, method, 1, at), probabilities, span=span)


class Pipeline(Estimator):
    def __init__(self, model: Any) -> None:
        self.inner = as_detector(model.steps[-1][1])
        self.steps = [step for _, step in model.steps[:-1] if applies(step)]
        first = self.steps[0] if self.steps else None
        while isinstance(first, SklearnPipeline):
            first = next((step for _, step in first.steps if applies(step)), None)
        width, names = getattr(first, "n_features_in_", None), getattr(first, "feature_names_in_", None)
        if isinstance(first, ColumnTransformer):
            if width is None:
                raise unfitted(model)
            names = _columns_used(first)
        if not self.steps:
            width, names = self.inner.width, self.inner.names
        Detector.__init__(self, model, self.inner.classes, width, names)
        self.first, self.finds_outliers = first, getattr(self.inner, "finds_outliers", False)
        _share_need_of_threshold(self, self.inner)

    @property
    def decides_by_scores(self) -> bool:
        return self.is_known and self.inner.decides_by_scores

    @property
    def name(self) -> str:
        return f"Pipeline ending in {self.inner.name}"

    def category_inputs(self) -> list[int]:
        return [] if self.steps else self.inner.category_inputs()

    def known_categories(self) -> dict[int, list[Any]]:
        known = encoded_categories(self.steps) if self.steps else self.inner.known_categories()
        if isinstance(self.first, ColumnTransformer) and self.names:
            return {self.names.index(self.first.feature_names_in_[j]): each for j, each in known.items()}
        return known

    def spelling(self, column: Any) -> str:
        return str(column) if self.steps else self.inner.spelling(column)

    def inputs(self, X: Any) -> Any:
        if not self.steps:
            return self.inner.inputs(X)
        if isinstance(self.first, ColumnTransformer) and self.names and not hasattr(X, "tocsr"):
            if isinstance(X, pd.DataFrame) and not self._is_unnamed(X):
                return super().inputs(X)
            self.positions(X)
            return pd.DataFrame(X).set_axis(self.first.feature_names_in_, axis=1).infer_objects()
        return super().inputs(X)

    def decisions_from(self, scores: np.ndarray) -> np.ndarray:
        return self.inner.decisions_from(scores)

    def _handed(self, inputs: Any) -> Any:
        return super()._handed(inputs) if self.steps else self.inner._handed(inputs)

    def last_stage(self, X: Any) -> tuple[Detector, Any]:
        with self.explaining_errors(inputs := self.inputs(X)):
            for step in self.steps:
                inputs = without_polars(step.transform(as_given(inputs)))
        return self.inner, inputs

    def _raw(self, inputs: Any) -> np.ndarray:
        final, inputs = self.last_stage(inputs)
        return final.raw(inputs)

    def _read(self, table: Table, inputs: list[Signal]) -> Form:
        sample = self.inputs(table.take(np.arange(min(len(table), 1))).source)
        for step in self.steps:
            inputs, sample = follow(step, inputs, sample)
        if not (blend := first_blend(inputs)):
            return self.inner.read(Table.of(sample), inputs)
        if isinstance(self.inner.read(Table.of(sample)), TreeEnsemble):
            raise UnsupportedError(
                f"Feint cannot prove trees through the pipeline's {blend.maker} step, which mixes columns. For a "
                "proof, audit the model on that step's output."
            )
        form = self.inner.read(Table.of(sample), inputs)
        return as_network(form) if isinstance(form, LinearModel) else form


def _share_need_of_threshold(outer: Estimator, inner: Detector) -> None:
    if getattr(inner, "needs_threshold", False):
        outer.classes = [0, 1]
        outer.take_as_score(inner.gives_probabilities)


def _columns_used(transformer: ColumnTransformer) -> list[str] | None:
    """A column that it drops need not be in the data."""
    if not hasattr(transformer, "feature_names_in_"):
        return None
    kept = [name for name, member, _ in transformer.transformers_ if not is_dropped(member)]
    used = sorted({j for name in kept for j in transformer._transformer_to_input_indices[name]})
    return transformer.feature_names_in_[used].tolist()
