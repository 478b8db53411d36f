"""LightGBM's estimators and Boosters."""

import re
from typing import Any

import lightgbm
import numpy as np
import pandas as pd

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.detector import both_sides, not_a_classifier, unfitted
from feint.models.floats import FLOAT64_MAX, below, through_float32
from feint.models.forms import Recode, TreeEnsemble, blanking, join_trees, set_bits
from feint.models.library import LibraryModel
from feint.models.links import Largest, Link, Logistic, Margin
from feint.models.signals import Signal, coded_by_value

_ZERO = float(np.float32(1e-35))  # smaller magnitudes are read as zero
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a split's decision type; the next two hold the missing type
_MISSING_NONE, _MISSING_ZERO = 0, 1
_WITH_PROBABILITIES = ("binary", "cross_entropy", "multiclass", "multiclassova")
# With these, and no option after the name, the prediction is the sum of the leaves itself.
_UNLINKED = frozenset("custom regression regression_l1 huber fair quantile mape lambdarank rank_xendcg".split())


class LightGBM(LibraryModel):
    def __init__(self, model: Any) -> None:
        self.is_booster = isinstance(model, lightgbm.Booster)
        self.booster: Any = model if self.is_booster else getattr(model, "booster_", None)
        if self.booster is None or self.booster.num_trees() == 0:
            raise unfitted(model)
        self.sums, names = self.booster.num_model_per_iteration(), self.booster.feature_name()
        named = names != [f"Column_{j}" for j in range(len(names))]
        # Like predict, the text model stops at the best iteration.
        header, _, rest = self.booster.model_to_string().partition("\nTree=")
        self.header = _fields(header)
        self.body, _, self.footer = rest.partition("end of trees")
        self.objective = self.header.get("objective", "custom").split()
        # With an objective of the user's own, even a classifier predicts raw scores.
        self.predicts_classes = isinstance(model, lightgbm.LGBMClassifier) and not callable(model.objective_)
        is_probability = self.objective[0] in _WITH_PROBABILITIES
        only_scores = self.sums == 1 and not (self.predicts_classes or (self.is_booster and is_probability))
        if self.sums > 1 and not (self.is_booster or isinstance(model, lightgbm.LGBMClassifier)):
            raise not_a_classifier(model, "has several outputs")
        classes = range(max(self.sums, 2)) if self.is_booster or only_scores else model.classes_
        super().__init__(model, classes, len(names), names if named else None)
        self.gives_scores, self.gives_probabilities = True, is_probability
        if only_scores:
            self.take_as_score(is_probability)

    def category_inputs(self) -> list[int]:
        listed = re.search(r"\[categorical_feature: ([\d,]+)\]", self.footer)
        inputs = sorted(map(int, listed[1].split(","))) if listed else []
        return inputs if len(inputs) == len(self.booster.pandas_categorical or ()) else []

    def known_categories(self) -> dict[int, list[Any]]:
        return dict(zip(self.category_inputs(), self.booster.pandas_categorical or (), strict=False))

    def spelling(self, column: Any) -> str:
        return str(column).replace(" ", "_")

    def inputs(self, X: Any) -> Any:
        inputs = super().inputs(X)
        if hasattr(inputs, "tocsr"):
            return inputs.tocsr()  # the layouts differ on whether -1e-35 is zero
        if self.is_booster or not isinstance(inputs, np.ndarray) or self.names is None or self.category_inputs():
            return inputs
        # The estimator warns about an array if it was fitted with names.
        return pd.DataFrame(inputs.astype("f4" if self._reads_as_float32(inputs.dtype) else "f8"), columns=self.names)

    def _reads_as_float32(self, dtype: np.dtype) -> bool:
        """It narrows an array that is not of floats, but the estimator first turns one of objects into float64."""
        return dtype != np.float64 and (self.is_booster or dtype.kind != "O")

    def _raw(self, inputs: Any) -> np.ndarray:
        return self.model.predict(inputs, raw_score=True)

    def _scores(self, inputs: Any) -> np.ndarray:
        if self.predicts_classes:
            return self.model.predict_proba(inputs)
        return both_sides(np.asarray(self._predict(inputs)), int(self.gives_probabilities))

    def _predict(self, inputs: Any) -> np.ndarray:
        is_raw = self.is_known and self.objective == ["custom"] and "average_output" not in self.header
        return self._raw(inputs) if is_raw else self.model.predict(inputs)  # which would warn at each call

    def _decisions(self, inputs: Any) -> np.ndarray:
        return super()._decisions(inputs) if self.predicts_classes else self._scores(inputs).argmax(axis=1)

    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        if "\nis_linear=1" in self.body:
            raise UnsupportedError("This LightGBM model has linear leaves. For a proof, use linear_tree=False.")
        if not self.is_booster and self.model.get_params().get("pred_early_stop"):
            raise UnsupportedError("This LightGBM model skips trees as it predicts. For a proof, drop pred_early_stop.")
        trees = [_fields(text) for text in self.body.split("\nTree=")]
        leaves = np.array([int(tree["num_leaves"]) for tree in trees])
        splits = leaves - 1
        # Each tree's splits come first and its leaves after them.
        is_split = np.repeat(np.tile([True, False], len(trees)), np.column_stack([splits, leaves]).ravel())

        def per_node(key: str, dtype: Any, where: np.ndarray = is_split) -> np.ndarray:
            spread = np.zeros(len(where), dtype=dtype)
            spread[where] = _numbers(" ".join(tree[key] for tree in trees), dtype)
            return spread

        def children(key: str) -> np.ndarray:
            child = per_node(key, np.int64)
            return np.where(is_split, np.where(child < 0, np.repeat(splits, splits + leaves) + ~child, child), -1)

        shape = join_trees(splits + leaves, children("left_child"), children("right_child"))
        feature, kinds = per_node("split_feature", np.int64), per_node("decision_type", np.int64)
        threshold = per_node("threshold", np.float64)
        categorical, missing_type = (kinds & _CATEGORICAL) > 0, kinds >> 2
        subsets = {}
        for node in np.flatnonzero(categorical).tolist():
            tree, which = trees[np.searchsorted(shape["roots"], node, "right") - 1], int(threshold[node])
            start, end = _numbers(tree["cat_boundaries"], np.int64)[which : which + 2]
            subsets[node] = set_bits(_numbers(tree["cat_threshold"], np.int64)[start:end])
        missing_left = np.where(missing_type == _MISSING_NONE, threshold >= 0, (kinds & _DEFAULT_LEFT) > 0)
        if not table.is_sparse:  # sparse rows keep their tiniest values
            threshold = np.where(
                threshold < 0, np.minimum(threshold, below(np.array(-_ZERO))), np.maximum(threshold, _ZERO)
            )
        numeric = is_split & ~categorical
        zero_is_missing = set(feature[numeric & (missing_type == _MISSING_ZERO)].tolist())
        if zero_is_missing & set(feature[numeric & (missing_type != _MISSING_ZERO)].tolist()):
            raise UnsupportedError(
                "Some of this LightGBM model's trees read zero as missing and others do not. For a proof, "
                "train it in one run, with one setting of zero_as_missing."
            )
        narrowed = not table.is_frame and self._reads_as_float32(table.source.dtype)
        return TreeEnsemble(
            **shape,
            inputs=self._coded(table, inputs, zero_is_missing, set(feature[categorical].tolist()), subsets),
            input=feature,
            threshold=through_float32(threshold) if narrowed else threshold,
            missing_left=missing_left & ~categorical,
            values=per_node("leaf_value", np.float64, ~is_split)[:, None],
            subsets=subsets,
            link=self._link(len(trees) // self.sums),
            start=np.zeros(self.sums),
            output=np.arange(len(trees)) % self.sums,
            largest=FLOAT64_MAX,
        )

    def _link(self, rounds: int) -> Link:
        if not self.gives_probabilities:
            objective = " ".join(self.objective)
            if objective not in _UNLINKED or "average_output" in self.header or self.predicts_classes:
                raise UnsupportedError(f"Feint cannot prove through this {self.name}'s objective, {objective}.")
            return Margin() if self.sums == 1 else Largest(self.sums, "scores")
        scale = float(dict(part.split(":") for part in self.objective[1:]).get("sigmoid", 1))
        scale /= rounds if "average_output" in self.header else 1
        if self.sums == 1:
            return Logistic(scale)
        return Largest(self.sums, "logits" if self.objective[0] == "multiclass" else None, scale, by_probability=True)

    def _coded(
        self,
        table: Table,
        inputs: list[Signal],
        zero_is_missing: set[int],
        categorical: set[int],
        subsets: dict[int, np.ndarray],
    ) -> list[Signal]:
        positions = self.positions(table.source)
        by_value = [j for j, position in enumerate(positions) if position in table.levels and table.is_frame]
        # A model that stores no categories reads the column's own codes.
        stored = self.booster.pandas_categorical
        for j, known in zip(by_value, stored or [table.levels[positions[j]] for j in by_value], strict=False):
            inputs[j] = inputs[j].then(coded_by_value(known, np.nan if stored else len(known)))
        codes = np.unique(np.concatenate([[], *subsets.values()]))
        truncated = Recode(np.trunc, np.append(below(np.append(codes, codes + 1)), -1))
        for j in categorical - set(by_value):
            inputs[j] = inputs[j].then(truncated)
        for j in zero_is_missing:
            inputs[j] = inputs[j].then(blanking(-_ZERO, _ZERO))
        return inputs


def _fields(text: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in text.split("\n"))


def _numbers(text: str, dtype: Any) -> np.ndarray:
    return np.array(text.split(), dtype=dtype)
