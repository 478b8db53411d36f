"""ONNX models, scored by ONNX Runtime."""

from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import ModelError
from feint.core.extras import require
from feint.core.table import Table
from feint.models.detector import Detector, both_sides
from feint.models.forms import TreeEnsemble
from feint.models.onnx_trees import attributes, read_trees, sums_only
from feint.models.signals import Signal

_DTYPES = {
    "float": np.float32,
    "double": np.float64,
    "int64": np.int64,
    "int32": np.int32,
    "bool": bool,
    "string": object,
}


class Onnx(Detector):
    """A classifier's outputs are its labels and then its scores. Any other model's first output is its scores."""

    def __init__(self, model: Any) -> None:
        onnx = require("onnx", "onnx", "An ONNX model")
        if isinstance(model, onnx.ModelProto):
            self.proto, self.session = model, _session(model)
        else:
            saved = model._model_bytes
            self.proto, self.session = (onnx.load_from_string(saved) if saved else onnx.load(model._model_path), model)
        self.feeds = self.session.get_inputs()
        self.sums: Any = None
        nodes = [attributes(node) for node in self.proto.graph.node if node.domain == "ai.onnx.ml"]
        labels = [value for node in nodes for key, value in node.items() if key.startswith("classlabels_")]
        self.labelled = self.session.get_outputs()[0].type not in ("tensor(float)", "tensor(double)")
        shape = self.session.get_outputs()[-1 if self.labelled else 0].shape
        columns = shape[-1] if len(shape) > 1 and isinstance(shape[-1], int) else 1
        classes = labels[0] if labels else range(max(columns, 2))
        by_column = len(self.feeds) > 1
        width = self.feeds[0].shape[1] if len(self.feeds[0].shape) == 2 else None
        names = [feed.name for feed in self.feeds] if by_column else None
        super().__init__(
            model, classes, len(self.feeds) if by_column else width if isinstance(width, int) else None, names
        )
        self.gives_scores = not self.labelled or len(self.session.get_outputs()) > 1
        squashed = any(node.get("post_transform", 0) not in (0, "NONE") for node in nodes)
        self.gives_probabilities = self.gives_scores and (squashed or self.labelled)

    @property
    def name(self) -> str:
        return "ONNX model"

    def _run(self, session: Any, inputs: Any) -> list[Any]:
        inputs = inputs.toarray() if hasattr(inputs, "toarray") else inputs
        parts = [inputs] if len(self.feeds) == 1 else [column for _, column in pd.DataFrame(inputs).items()]
        feeds = {}
        for feed, part in zip(self.feeds, parts, strict=True):
            trailing = [size if isinstance(size, int) else -1 for size in feed.shape[1:]]
            feeds[feed.name] = np.asarray(part, dtype=_DTYPES[feed.type[7:-1]]).reshape(len(part), *trailing)
        return session.run(None, feeds)

    def _scores(self, inputs: Any) -> np.ndarray:
        scores = self._run(self.session, inputs)[1 if self.labelled else 0]
        if isinstance(scores, list):
            return np.array([[row[label] for label in self.classes] for row in scores])
        return both_sides(scores, int(self.gives_probabilities))

    def _decisions(self, inputs: Any) -> np.ndarray:
        return (
            self._places(self._run(self.session, inputs)[0]) if self.labelled else self._scores(inputs).argmax(axis=1)
        )

    def _raw(self, inputs: Any) -> np.ndarray:
        return self._run(self.sums, inputs)[0][:, -self.sum_count :]

    def _read(self, table: Table, inputs: list[Signal]) -> TreeEnsemble:
        ensemble = read_trees(self.proto, inputs)
        self.sums, self.sum_count = _session(sums_only(self.proto)), len(ensemble.start)
        return ensemble


def _session(proto: Any) -> Any:
    runtime = require("onnxruntime", "onnx", "An ONNX model")
    options = runtime.SessionOptions()
    options.log_severity_level = 3
    try:
        return runtime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise ModelError(f"ONNX Runtime cannot run this model: {str(error).strip().splitlines()[0]}") from error
