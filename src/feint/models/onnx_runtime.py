"""Opening and feeding ONNX Runtime, and reading a node's settings."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from feint.core.errors import ModelError, UnsupportedError
from feint.core.extras import require

_DTYPES = {
    "float": np.float32,
    "float16": np.float16,
    "double": np.float64,
    "int64": np.int64,
    "int32": np.int32,
    "uint8": np.uint8,
    "bool": bool,
    "string": object,
}


def open_session(proto: Any, threads: int = 0) -> Any:
    runtime = require("onnxruntime", "onnx", "An ONNX model")
    options = runtime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, threads
    try:
        return runtime.InferenceSession(proto.SerializeToString(), options, providers=["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise ModelError(f"ONNX Runtime cannot run this model: {str(error).strip().splitlines()[0]}") from error


def dtype_of(feed: Any) -> Any:
    return _DTYPES[feed.type[7:-1]]


def row_shape(sizes: Sequence[Any], width: int) -> tuple[int, ...]:
    """The shape in which an input of these sizes takes one row. A size that the model leaves open is no integer."""
    known = [size if isinstance(size, int) else -1 for size in sizes]
    if known and min(known) > 0 and math.prod(known) == width:
        return tuple(known)
    return (1, *known[1:]) if known else (1, width)


def run_rows(session: Any, parts: Sequence[Any]) -> list[Any]:
    """The outputs, by row, for one part of the rows for each input. A model may take only batches of one size."""
    feeds, rows = session.get_inputs(), len(parts[0])
    arrays = [np.asarray(part, dtype=dtype_of(feed)).reshape(rows, -1) for feed, part in zip(feeds, parts, strict=True)]
    if not feeds[0].shape or not isinstance(feeds[0].shape[0], int):
        shapes = [(rows, *row_shape(feed.shape, array.shape[1])[1:]) for feed, array in zip(feeds, arrays, strict=True)]
        return session.run(None, {f.name: a.reshape(s) for f, a, s in zip(feeds, arrays, shapes, strict=True)})
    size = max(math.prod(size for size in feeds[0].shape if isinstance(size, int)) // arrays[0].shape[1], 1)
    shapes, answers = [tuple(each if isinstance(each, int) else -1 for each in feed.shape) for feed in feeds], []
    for start in range(0, rows, size):
        batch = np.arange(start, start + size) % rows
        answers.append(
            session.run(None, {f.name: a[batch].reshape(s) for f, a, s in zip(feeds, arrays, shapes, strict=True)})
        )
    return [_joined(list(batches), size)[:rows] for batches in zip(*answers, strict=True)]


def attributes(node: Any) -> dict[str, Any]:
    from onnx import TensorProto, helper, numpy_helper

    def plain(value: Any) -> Any:
        if isinstance(value, TensorProto):
            return numpy_helper.to_array(value)
        if isinstance(value, list) and value and isinstance(value[0], bytes):
            return [item.decode() for item in value]
        return value.decode() if isinstance(value, bytes) else value

    return {each.name.removesuffix("_as_tensor"): plain(helper.get_attribute_value(each)) for each in node.attribute}


def scores_and_label(graph: Any) -> tuple[int | None, int | None]:
    """Their places among the outputs. Scores are floats or a map of them, and a label is anything else."""
    from onnx import TensorProto

    floats = (TensorProto.UNDEFINED, TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16)
    kinds = [each.type.tensor_type for each in graph.output]
    scores = next((i for i, kind in enumerate(kinds) if kind.elem_type in floats), None)
    labels = (
        i
        for i, kind in enumerate(kinds)
        if kind.elem_type not in floats and (i == 0 or all(size.dim_value == 1 for size in kind.shape.dim[1:]))
    )
    return scores, next(labels, None)


def require_standard(proto: Any) -> None:
    """Operators are read by name, and one of another domain, or a function in the model, may share a name."""
    defined = {(function.domain, function.name) for function in proto.functions}
    for node in proto.graph.node:
        if node.domain not in ("", "ai.onnx", "ai.onnx.ml") or (node.domain, node.op_type) in defined:
            raise UnsupportedError(
                f"Feint cannot prove through this ONNX model's {node.op_type} operator, which is not ONNX's own."
            )


def _joined(batches: list[Any], size: int) -> Any:
    if isinstance(batches[0], list):
        return [row for batch in batches for row in batch]
    return np.concatenate([batch.reshape(size, -1) for batch in batches])


def ancestors(graph: Any, name: str) -> list[Any]:
    """The nodes that a value depends on, in order."""
    wanted, nodes = {name}, []
    for node in reversed(graph.node):
        if not wanted.isdisjoint(node.output):
            nodes.append(node)
            wanted.update(node.input)
    return nodes[::-1]
