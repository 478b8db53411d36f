"""CatBoost's classifiers, regressors and rankers."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import catboost
import numpy as np

from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.models.detector import not_a_classifier, unfitted
from feint.models.floats import through_float32
from feint.models.forms import TreeEnsemble, join_trees
from feint.models.library import LibraryModel
from feint.models.links import Decided, Largest, Link, Logistic, Margin
from feint.models.signals import Signal

_CLASSIFYING = ("Logloss", "CrossEntropy", "MultiClass", "MultiClassOneVsAll")
_MULTILABEL = ("MultiLogloss", "MultiCrossEntropy")
_EXPONENTIAL = ("Poisson", "Tweedie")


class CatBoost(LibraryModel):
    def __init__(self, model: Any) -> None:
        if not model.is_fitted():
            raise unfitted(model)
        self.loss = model.get_all_params().get("loss_function", "").partition(":")[0]
        if self.loss in _MULTILABEL:
            raise not_a_classifier(model, "gives several labels to a row")
        names, labels = model.feature_names_, model.classes_
        # A CatBoostClassifier can load a regressor's file.
        is_classifier = isinstance(model, catboost.CatBoostClassifier)
        predicts_classes = is_classifier and (self.loss in _CLASSIFYING or len(labels) > 0)
        self._holds_regressor = is_classifier and not predicts_classes
        classes = labels if predicts_classes and len(labels) else [0, 1]
        super().__init__(model, classes, len(names), None if names == list(map(str, range(len(names)))) else names)
        if not predicts_classes:
            self.take_as_score()

    @property
    def name(self) -> str:
        return "CatBoost model" if self._holds_regressor else super().name

    @property
    def decides_by_scores(self) -> bool:
        if self.needs_threshold or not self.is_known:
            return False
        return len(self.classes) > 2 or self.model.get_probability_threshold() == 0.5

    def inputs(self, X: Any) -> Any:
        # CatBoost marks an array that it is given as read-only.
        inputs = super().inputs(X)
        return inputs.view() if isinstance(inputs, np.ndarray) else inputs

    def _predict(self, inputs: Any) -> np.ndarray:
        if not self._holds_regressor:
            return self.model.predict(inputs)
        return self.model.predict(inputs, prediction_type="Exponent" if self.loss in _EXPONENTIAL else "RawFormulaVal")

    def _raw(self, inputs: Any) -> np.ndarray:
        # A ranker's own predict takes no type.
        return catboost.CatBoost.predict(self.model, inputs, prediction_type="RawFormulaVal")

    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        model = self.model
        if model.get_cat_feature_indices() or model.get_text_feature_indices() or model.get_embedding_feature_indices():
            raise UnsupportedError(
                "This CatBoost model has categorical or text features, and keeps only hashes of their values. "
                "For a proof, encode them in a Pipeline."
            )
        if self.loss in _EXPONENTIAL:
            raise UnsupportedError(f"Feint cannot prove through CatBoost's {self.loss} loss.")
        with TemporaryDirectory() as folder:
            model.save_model(str(Path(folder, "model.json")), format="json")
            saved = json.loads(Path(folder, "model.json").read_bytes())
        scale, bias = saved["scale_and_bias"]
        sums = max(len(bias), 1)
        trees = [_symmetric(tree, sums) for tree in saved.get("oblivious_trees", ())]
        trees += [_nested(tree, sums) for tree in saved.get("trees", ())]
        left, right, feature, border, values = (np.concatenate(part) for part in zip(*trees, strict=True))
        features = saved["features_info"]["float_features"]
        return TreeEnsemble(
            **join_trees([len(tree[0]) for tree in trees], left, right),
            inputs=[inputs[each["flat_feature_index"]] for each in features],
            input=feature,
            threshold=through_float32(border.astype(np.float32)),
            missing_left=np.array([each["nan_value_treatment"] != "AsTrue" for each in features])[feature],
            values=scale * values,
            start=np.array(bias or [0.0], dtype=np.float64),
            link=self._link(sums),
        )

    def _link(self, sums: int) -> Link:
        if self.needs_threshold:
            return Margin()
        if sums > 1:
            return Largest(sums, "logits" if self.loss == "MultiClass" else None)
        # Its exponential is a fast approximation.
        link = Logistic(dtype=np.float32)
        cut = Logistic().below(1, self.model.get_probability_threshold())[0].blurred(1e-12)
        return Decided(link, 1, cut)


def _symmetric(tree: dict[str, Any], sums: int) -> tuple[np.ndarray, ...]:
    """Every level shares one split. The last split gives the highest bit of a leaf's number, so it goes on top."""
    splits = (tree["splits"] or [])[::-1]
    inner, widths = 2 ** len(splits) - 1, 2 ** np.arange(len(splits))
    left = np.append(2 * np.arange(inner) + 1, np.full(inner + 1, -1))

    def by_node(key: str) -> np.ndarray:
        return np.append(np.repeat([split[key] for split in splits], widths), np.zeros(inner + 1))

    values = np.vstack([np.zeros((inner, sums)), np.reshape(tree["leaf_values"], (-1, sums))])
    return left, left + 1, by_node("float_feature_index").astype(np.int64), by_node("border"), values


def _nested(root: dict[str, Any], sums: int) -> tuple[np.ndarray, ...]:
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        nodes += [node["left"], node["right"]] if "split" in node else []
    feature, border = (
        np.array([node.get("split", {}).get(key, 0) for node in nodes]) for key in ("float_feature_index", "border")
    )
    values = np.array([np.broadcast_to(node.get("value", 0.0), sums) for node in nodes])
    return np.array(left), np.array(left) + 1, feature, border, values
