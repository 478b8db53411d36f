"""scikit-learn's tree ensembles."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.tree import BaseDecisionTree

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.categories import encoded_categories
from feint.models.detector import both_sides
from feint.models.estimator import Estimator
from feint.models.floats import FLOAT64_MAX, through_float32
from feint.models.forms import TreeEnsemble, join_trees, set_bits
from feint.models.known import require_known
from feint.models.links import Largest, Link, Logistic, Margin, Rising, sum_under
from feint.models.signals import Signal, coded_by_value


class _Trees(Estimator):
    def _members(self) -> list[Any]:
        members = list(getattr(self.model, "estimators_", [self.model]))
        if others := [each for each in members if not isinstance(each, BaseDecisionTree)]:
            raise UnsupportedError(f"This {self.name} is made of {type(others[0]).__name__} models, not of trees.")
        return members

    def _ensemble(self, members: Sequence[Any], columns: Sequence[np.ndarray] | None, **more: Any) -> TreeEnsemble:
        """`columns` holds the inputs that each member was given, if not all."""
        require_known(*members)
        if any(getattr(each, "categorical_features", None) is not None for each in (self.model, *members)):
            raise UnsupportedError(f"Feint cannot read a {self.name} with categorical_features. One-hot encode them.")
        trees = [member.tree_ for member in members]

        def joined(name: str) -> np.ndarray:
            return np.concatenate([getattr(tree, name) for tree in trees])

        if columns is None:
            inputs = joined("feature")
        else:
            inputs = np.concatenate(
                [own[np.maximum(tree.feature, 0)] for tree, own in zip(trees, columns, strict=True)]
            )
        return TreeEnsemble(
            **join_trees([tree.node_count for tree in trees], joined("children_left"), joined("children_right")),
            input=inputs,
            threshold=through_float32(joined("threshold")),
            missing_left=joined("missing_go_to_left").astype(bool),
            accepts_missing=self.model.__sklearn_tags__().input_tags.allow_nan,
            **more,
        )

    def _boosting_link(self, scale: float = 1.0) -> Link:
        if self.needs_threshold:
            return Margin()
        return Logistic(scale) if len(self.classes) == 2 else Largest(len(self.classes), "logits")


class Forest(_Trees):
    """DecisionTree, RandomForest, ExtraTrees and Bagging."""

    def __init__(self, model: Any) -> None:
        # With several workers a forest adds its trees in whichever order they finish, and ties would waver.
        model = copy(model)
        model.n_jobs, model.verbose = None, 0
        super().__init__(model)

    def _raw(self, inputs: Any) -> np.ndarray:
        return self._predict(inputs) if self.needs_threshold else self._scores(inputs)

    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        members, count = self._members(), 1 if self.needs_threshold else len(self.classes)
        shares = [member.tree_.value[:, 0] for member in members]
        for i, member in enumerate(members):
            if shares[i].shape[1] < count:  # a bagged tree's sample can lack a class
                shares[i] = shares[i] @ np.eye(count)[member.classes_]
        return self._ensemble(
            members,
            getattr(self.model, "estimators_features_", None),
            inputs=inputs,
            values=np.concatenate(shares),
            link=Margin() if self.needs_threshold else Largest(count, "probabilities"),
            start=np.zeros(count),
            divisor=len(members),
            votes=not self.needs_threshold,
        )


class AdaBoost(_Trees):
    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        members, count, weights = self._members(), len(self.classes), self.model.estimator_weights_
        votes = np.concatenate(
            [
                np.where(
                    member.tree_.value[:, 0].argmax(axis=1)[:, None] == np.arange(count), weight, -weight / (count - 1)
                )
                for member, weight in zip(members, weights, strict=False)
            ]
        )
        return self._ensemble(
            members,
            None,
            inputs=inputs,
            values=2 * votes[:, 1:] if count == 2 else votes,
            link=Logistic() if count == 2 else Largest(count, "logits", 1 / (count - 1)),
            start=np.zeros(1 if count == 2 else count),
            divisor=weights.sum(),
        )


class IsolationForest(_Trees):
    """Its sum is a row's path lengths, which are short for an outlier."""

    @property
    def _typical_sum(self) -> float:
        from sklearn.ensemble._iforest import _average_path_length

        return len(self.model.estimators_) * float(_average_path_length([self.model.max_samples_])[0])

    def _raw(self, inputs: Any) -> np.ndarray:
        return -np.log2(-self.model.score_samples(inputs)) * self._typical_sum

    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        model, typical = self.model, self._typical_sum
        lengths = (
            np.concatenate(model._decision_path_lengths) + np.concatenate(model._average_path_length_per_tree) - 1.0
        )

        def scores(sums: np.ndarray) -> np.ndarray:
            return both_sides(-(2 ** -(sums / typical)) - model.offset_)

        link = Rising(lambda at: sum_under(1, at).blurred(1e-13 * typical), scores, lambda s: scores(s)[:, 1] >= 0)
        columns = model.estimators_features_ if model._max_features != self.width else None
        return self._ensemble(model.estimators_, columns, inputs=inputs, values=lengths[:, None], link=link)


class GradientBoosting(_Trees):
    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        model = self.model
        is_constant = isinstance(model.init_, DummyRegressor) or (
            isinstance(model.init_, DummyClassifier) and model.init_.strategy in ("prior", "constant")
        )
        if is_constant:
            require_known(model.init_)
        elif model.init_ != "zero":
            raise UnsupportedError(
                f"This {self.name} starts from a {type(model.init_).__name__}, whose score differs from row "
                "to row and is no tree. For a proof, train it with the default init."
            )
        members = model.estimators_.ravel()
        return self._ensemble(
            members,
            None,
            inputs=inputs,
            values=model.learning_rate * np.concatenate([member.tree_.value[:, 0] for member in members]),
            link=self._boosting_link(2.0 if model.loss == "exponential" else 1.0),
            start=model._raw_predict_init(np.zeros((1, len(inputs)), dtype=np.float32))[0],
            output=np.arange(len(members)) % model.estimators_.shape[1],
        )


class HistGradientBoosting(_Trees):
    def known_categories(self) -> dict[int, list[Any]]:
        return encoded_categories([self.model._preprocessor])

    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        if self.needs_threshold and self.model.loss not in ("squared_error", "absolute_error", "quantile"):
            raise UnsupportedError(f"Feint cannot read a {self.name} with the {self.model.loss} loss.")
        predictors = [predictor for stage in self.model._predictors for predictor in stage]
        nodes = np.concatenate([predictor.nodes for predictor in predictors])
        left = np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64))
        shape = join_trees([len(predictor.nodes) for predictor in predictors], left, nodes["right"].astype(np.int64))
        subsets = {}
        for node in np.flatnonzero(nodes["is_categorical"] & (left >= 0)).tolist():
            bitsets = predictors[np.searchsorted(shape["roots"], node, "right") - 1].raw_left_cat_bitsets
            subsets[node] = set_bits(bitsets[nodes["bitset_idx"][node]])
        if (categorical := self.model.is_categorical_) is not None:
            # The model moves categorical columns to the front before its trees see them.
            inputs = [inputs[j] for j in np.argsort(~categorical, kind="stable")]
            for j, known in enumerate(self.model._preprocessor.named_transformers_["encoder"].categories_):
                inputs[j] = inputs[j].then(coded_by_value(known[known == known].tolist(), np.nan))
        return TreeEnsemble(
            **shape,
            inputs=inputs,
            input=nodes["feature_idx"],
            threshold=nodes["num_threshold"],
            missing_left=nodes["missing_go_to_left"].astype(bool),
            values=nodes["value"][:, None],
            link=self._boosting_link(),
            start=self.model._baseline_prediction[0],
            output=np.arange(len(predictors)) % self.model.n_trees_per_iteration_,
            subsets=subsets,
            largest=FLOAT64_MAX,
        )
