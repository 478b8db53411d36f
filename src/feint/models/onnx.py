"""ONNX models, scored by ONNX Runtime."""

import math
from collections.abc import Sequence
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from feint.core.containers import take_rows
from feint.core.errors import ModelError, UnsupportedError
from feint.core.extras import require
from feint.core.table import Table
from feint.models.detector import both_sides, not_a_classifier
from feint.models.forms import Form
from feint.models.heads import head_link, may_be_probability, threshold_needed
from feint.models.library import LibraryModel
from feint.models.onnx_runtime import ancestors, attributes, open_session, require_standard, run_rows, scores_and_label
from feint.models.onnx_trees import read_trees, sums_only
from feint.models.scores import ScoreValues
from feint.models.signals import Signal

_REGRESSORS = ("LinearRegressor", "SVMRegressor", "TreeEnsembleRegressor", "TreeEnsemble")
_COMPARED_ROWS = 256


class Onnx(LibraryModel):
    """Its first output of floats is its scores. An output of whole numbers or words is its label, and decides."""

    def __init__(self, model: Any) -> None:
        onnx = require("onnx", "onnx", "An ONNX model")
        from feint.models.onnx_head import find_head, labels_of

        if isinstance(model, onnx.ModelProto):
            self.proto, self.session = model, open_session(model)
        else:
            saved = model._model_bytes
            self.proto, self.session = (onnx.load_from_string(saved) if saved else onnx.load(model._model_path), model)
        graph, self.feeds = self.proto.graph, self.session.get_inputs()
        self.sums: Any = None
        self.score_output, self.label_output = scores_and_label(graph)
        self.labelled, place = self.label_output is not None, self.score_output or 0
        columns = _entries(self.session.get_outputs()[place].shape[1:]) or 1
        labels = next(filter(None, map(labels_of, graph.node)), None)
        classes = labels or self._listed_labels() or range(max(columns, 2))
        by_column = len(self.feeds) > 1
        width = len(self.feeds) if by_column else _entries(self.feeds[0].shape[1:] or self.feeds[0].shape)
        super().__init__(model, classes, width, [feed.name for feed in self.feeds] if by_column else None)
        self.head = find_head(
            graph, place, self.label_output, self.classes, len(self.classes) if self.labelled else columns
        )
        self.operators = [node.op_type for node in graph.node]
        is_one_score = columns == 1 and not self.labelled and not self.head.function
        self._is_doubtful = is_one_score and may_be_probability(self.operators)
        self.gives_scores = self.score_output is not None
        squashed = any(attributes(node).get("post_transform", 0) not in (0, "NONE") for node in graph.node)
        squashed |= self.head.function in ("softmax", "sigmoid")
        self.gives_probabilities = self.gives_scores and (squashed or self.labelled)
        # scikit-learn's converter gives every classifier a label.
        is_regressor = self.proto.producer_name == "skl2onnx" or not set(self.operators).isdisjoint(_REGRESSORS)
        if is_one_score and is_regressor and not squashed:
            self.take_as_score()
        self._values, self._is_compared, self._is_negated, self._contradicts_labels = ScoreValues(), False, False, False

    @property
    def name(self) -> str:
        return "ONNX model"

    @property
    def decides_by_scores(self) -> bool:
        return not self.labelled

    def introduce(self, X: Any, positive: Any, benign: Any, labels: Sequence[Any], thresholded: bool | None) -> None:
        super().introduce(X, positive, benign, labels, thresholded)
        if self._is_compared or X.shape[0] == 0 or not self.gives_scores:
            return
        self._is_compared = True
        sample = take_rows(X, np.unique(np.linspace(0, X.shape[0] - 1, _COMPARED_ROWS).astype(np.int64)))
        if self.labelled:
            self._compare_with_labels(sample)
        elif self._is_doubtful and thresholded is False and (self.scores(sample)[:, 1] >= 0).all():
            raise threshold_needed(f"This {self.name}")
        elif thresholded:
            self.scores(sample)
            self._values.probe(self.scores, sample)

    def check_threshold(self, threshold: float) -> None:
        self._check_scores()
        if not self.labelled:
            self._values.check(f"This {self.name}", threshold)

    def scores(self, X: Any) -> np.ndarray:
        self._check_scores()
        return super().scores(X)

    def _check_scores(self) -> None:
        if self._contradicts_labels:
            raise ModelError(
                f"This {self.name}'s scores run against its labels, or are not one for each class, so a threshold on "
                "them has no meaning. Drop the threshold or the fpr to attack its labels, or mend the export."
            )

    def _compare_with_labels(self, rows: Any) -> None:
        """Only the answers show whether its scores are probabilities, and whether they rise with their class."""
        labels, inputs = self.decisions(rows), self.inputs(rows)
        with self.explaining_errors(inputs):
            given = self._score_columns(inputs)
        is_single = given.shape[1] == 1
        if not is_single and given.shape[1] != len(self.classes):
            self._contradicts_labels = True
        else:
            are_shares = bool((given >= -1e-6).all() and (given <= 1 + 1e-6).all())
            # A lone score may be a margin, however small it is on these rows.
            is_margin = is_single and not self.head.function and not may_be_probability(self.operators)
            self.gives_probabilities = are_shares and not is_margin
            self._contradicts_labels = _run_against(both_sides(given, int(self.gives_probabilities)), labels)
        # For two classes without probabilities, ONNX Runtime's SVMClassifier gives each the other's score.
        is_svm = "SVMClassifier" in self.operators and given.shape[1] == len(self.classes) == 2
        if self._contradicts_labels and is_svm and not self.gives_probabilities:
            self._is_negated, self._contradicts_labels = True, _run_against(-given, labels)
        if self._contradicts_labels:
            self.gives_scores = self.gives_probabilities = False

    def _listed_labels(self) -> list[Any]:
        """Those that a converted network looks up by its largest output."""
        from onnx.numpy_helper import to_array

        graph = self.proto.graph
        lists = [node.input[0] for node in graph.node if node.op_type == "ArrayFeatureExtractor" and self.labelled]
        return next((to_array(each).tolist() for each in graph.initializer if each.name in lists[-1:]), [])

    def _run(self, session: Any, inputs: Any) -> list[Any]:
        inputs = inputs.toarray() if hasattr(inputs, "toarray") else inputs
        if len(self.feeds) > 1:
            return run_rows(session, [column for _, column in pd.DataFrame(inputs).items()])
        return run_rows(session, [inputs])

    def _score_columns(self, inputs: Any) -> np.ndarray:
        scores = self._run(self.session, inputs)[self.score_output or 0]
        if isinstance(scores, list):
            return np.array([[row[label] for label in self.classes] for row in scores])
        return scores.reshape(len(scores), -1).astype(np.float64)

    def _scores(self, inputs: Any) -> np.ndarray:
        scores = self._score_columns(inputs)
        if self.needs_threshold and scores.shape[1] > 1:
            raise not_a_classifier(self.model, "has several outputs")
        self._values.note(scores)
        return both_sides(-scores if self._is_negated else scores, int(self.gives_probabilities))

    def _decisions(self, inputs: Any) -> np.ndarray:
        if self.label_output is None:
            return self._scores(inputs).argmax(axis=1)
        return self._places(self._run(self.session, inputs)[self.label_output].ravel().tolist())

    def _raw(self, inputs: Any) -> np.ndarray:
        return self._run(self.sums, inputs)[0].reshape(inputs.shape[0], -1)[:, -self.sum_count :]

    def _read(self, table: Table, inputs: list[Signal]) -> Form:
        from onnx.helper import make_empty_tensor_value_info

        from feint.models.onnx_layers import trace_graph

        require_standard(self.proto)
        if trees := next((node for node in self.proto.graph.node if node.op_type.startswith("TreeEnsemble")), None):
            if self.head.function or self.head.logits != trees.output[-1]:
                after = self.head.function or ancestors(self.proto.graph, self.head.logits)[-1].op_type
                raise UnsupportedError(f"Feint cannot prove through the {after} after this ONNX model's trees.")
            self._require_nothing_else([trees])
            if trees.input[0] != self.feeds[0].name:
                raise UnsupportedError("Feint proves only ONNX trees that take the model's input as it is.")
            ensemble = read_trees(self.proto, trees, inputs)
            self.sums, self.sum_count = open_session(sums_only(self.proto, trees)), len(ensemble.start)
            return ensemble
        logits, headless = trace_graph(self.proto, self.head.logits, inputs), deepcopy(self.proto)
        self._require_nothing_else(ancestors(self.proto.graph, self.head.logits))
        del headless.graph.output[:]
        headless.graph.output.append(make_empty_tensor_value_info(self.head.logits))
        self.sums, self.sum_count = open_session(headless), math.prod(logits.shape)
        return logits.network(head_link(self.head.function, self.sum_count, logits.tracer.dtype))

    def _require_nothing_else(self, read: list[Any]) -> None:
        """A node after or beside those that are read may make the answer that the user acts on."""
        graph = self.proto.graph
        values = self.head.values | {name for node in read for name in node.output}
        # The shape that a Reshape is given does not alter any value.
        for node in graph.node:
            if node.op_type in ("Reshape", "Squeeze", "Unsqueeze") and node.output[0] in self.head.values:
                values |= {made for name in node.input[1:] for each in ancestors(graph, name) for made in each.output}
        if others := [node for node in graph.node if values.isdisjoint(node.output) and node.op_type != "Constant"]:
            raise UnsupportedError(f"Feint cannot prove through this ONNX model's {others[0].op_type} operator.")
        if not self.head.decides:
            raise UnsupportedError("This ONNX model's label is not simply the class that scores highest.")


def _run_against(scores: np.ndarray, labels: np.ndarray) -> bool:
    """A cut-off of the model's own may part the label from the highest score, but keeps the order of the rows."""
    if scores.shape[1] == 2 and 0 < labels.mean() < 1:
        return bool(scores[labels == 1, 1].mean() < scores[labels == 0, 1].mean())
    is_outscored = scores[np.arange(len(labels)), labels] < scores.max(axis=1)
    return bool(is_outscored.all() if scores.shape[1] == 2 else is_outscored.mean() > 0.5)


def _entries(sizes: list[Any]) -> int | None:
    return math.prod(sizes) if sizes and all(isinstance(size, int) for size in sizes) else None
