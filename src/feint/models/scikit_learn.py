"""scikit-learn's tree classifiers."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.detector import Detector, multiclass, unfitted
from feint.models.floats import FLOAT64_MAX, through_float32
from feint.models.tally import Largest, Logistic, Tally
from feint.models.trees import Coding, TreeEnsemble, join_trees, set_bits


class _Estimator(Detector):
    def __init__(self, model: Any) -> None:
        if not hasattr(model, "classes_"):
            raise unfitted(model)
        if getattr(model, "n_outputs_", 1) > 1:
            raise multiclass(model, model.n_outputs_)
        super().__init__(
            model, model.classes_, model.n_features_in_, getattr(model, "feature_names_in_", None)
        )

    def _inputs(self, X: Any) -> Any:
        # scikit-learn warns when one of fitting and predicting has column names and the other has none.
        inputs = super()._inputs(X)
        if self.names is None:
            return inputs.set_axis(range(self.width), axis=1) if isinstance(inputs, pd.DataFrame) else inputs
        return inputs if isinstance(inputs, pd.DataFrame) else pd.DataFrame(inputs, columns=self.names)

    def _raw(self, inputs: Any) -> np.ndarray:
        return self.model.decision_function(inputs)


class Forest(_Estimator):
    """DecisionTree, RandomForest and ExtraTrees."""

    def __init__(self, model: Any) -> None:
        # With several workers a forest adds its trees in whichever order they finish, and ties would waver.
        model = copy(model)
        model.n_jobs, model.verbose = None, 0
        super().__init__(model)

    def _raw(self, inputs: Any) -> np.ndarray:
        return self._probabilities(inputs)

    def trees(self, table: Table) -> TreeEnsemble:
        trees = [member.tree_ for member in getattr(self.model, "estimators_", [self.model])]
        shares = np.concatenate([tree.value[:, 0] for tree in trees])
        tally = Tally(
            shares, Largest(probabilities=True), np.zeros(shares.shape[1]), divisor=len(trees), votes=True
        )
        return _ensemble(trees, tally, self.model)


class GradientBoosting(_Estimator):
    def trees(self, table: Table) -> TreeEnsemble:
        model = self.model
        if model.init_ != "zero" and getattr(model.init_, "strategy", None) not in ("prior", "constant"):
            raise UnsupportedError(
                f"This {self.name} starts from a {type(model.init_).__name__}, whose score differs from row "
                "to row and is no tree. Train it with the default init."
            )
        trees = [member.tree_ for member in model.estimators_[:, 0]]
        tally = Tally(
            values=model.learning_rate * np.concatenate([tree.value[:, 0] for tree in trees]),
            link=Logistic(2.0 if model.loss == "exponential" else 1.0),
            start=model._raw_predict_init(np.zeros((1, self.width), dtype=np.float32))[0],
        )
        return _ensemble(trees, tally, model)


class HistGradientBoosting(_Estimator):
    def trees(self, table: Table) -> TreeEnsemble:
        predictors = [stage[0] for stage in self.model._predictors]
        nodes = np.concatenate([predictor.nodes for predictor in predictors])
        roots, left, right = join_trees(
            [len(predictor.nodes) for predictor in predictors],
            np.where(nodes["is_leaf"], -1, nodes["left"].astype(np.int64)),
            nodes["right"].astype(np.int64),
        )
        subsets = {}
        for node in np.flatnonzero(nodes["is_categorical"] & (left >= 0)).tolist():
            bitsets = predictors[np.searchsorted(roots, node, "right") - 1].raw_left_cat_bitsets
            subsets[node] = set_bits(bitsets[nodes["bitset_idx"][node]])
        inputs, codings = np.arange(self.width), {}
        if (categorical := self.model.is_categorical_) is not None:
            # The model moves categorical columns to the front before its trees see them.
            inputs = np.argsort(~categorical, kind="stable")
            known = self.model._preprocessor.named_transformers_["encoder"].categories_
            for position, categories in zip(inputs.tolist(), known, strict=False):
                codings[position] = Coding.by_value(categories[~pd.isna(categories)].tolist(), True)
        return TreeEnsemble(
            roots=roots,
            left=left,
            right=right,
            input=inputs[nodes["feature_idx"]],
            threshold=nodes["num_threshold"],
            missing_left=nodes["missing_go_to_left"].astype(bool),
            tally=Tally(nodes["value"][:, None], Logistic(), self.model._baseline_prediction[0]),
            subsets=subsets,
            codings=codings,
            largest=FLOAT64_MAX,
        )


def _ensemble(trees: Sequence[Any], tally: Tally, model: Any) -> TreeEnsemble:
    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    sizes = [tree.node_count for tree in trees]
    roots, left, right = join_trees(sizes, joined("children_left"), joined("children_right"))
    return TreeEnsemble(
        roots=roots,
        left=left,
        right=right,
        input=joined("feature"),
        threshold=through_float32(joined("threshold")),
        missing_left=joined("missing_go_to_left").astype(bool),
        tally=tally,
        accepts_missing=model.__sklearn_tags__().input_tags.allow_nan,
    )
