"""The leaves, intercepts or last bias of an ONNX graph. No node is added, so that it can be read as before."""

from functools import partial
from typing import Any

import numpy as np
from onnx import TensorProto, numpy_helper

from feint.defenses.intercepts.intercept import Intercept, added_votes, by_sum
from feint.models.onnx_runtime import attributes

_TRIED = 3


def intercepts_of(proto: Any, classes: int) -> list[Intercept]:
    for place, node in enumerate(proto.graph.node):
        given = attributes(node)
        if node.op_type == "TreeEnsembleClassifier" and _fields(node).get("class_weights"):
            votes = given.get("post_transform", "NONE") == "NONE" and min(given["class_weights"]) >= 0
            return [Intercept(partial(_leaves, place, "class", votes), votes)]
        if node.op_type == "TreeEnsembleRegressor" and _fields(node).get("target_weights"):
            return [Intercept(partial(_leaves, place, "target", False))]
        if node.op_type == "LinearClassifier" and "intercepts" in given:
            return [Intercept(partial(_linear, place))]
    sizes = (1, 2) if classes == 2 else (classes,)
    biases = {
        each.name: place
        for place, each in enumerate(proto.graph.initializer)
        if each.data_type in (TensorProto.FLOAT, TensorProto.DOUBLE) and np.prod(each.dims) in sizes
    }
    added = [node.input[-1] for node in proto.graph.node if node.op_type in ("Add", "Conv", "Gemm")]
    added += [node.input[0] for node in proto.graph.node if node.op_type == "Add" and node.input[0] in biases]
    return [Intercept(partial(_bias, biases[name])) for name in added[::-1] if name in biases][:_TRIED]


def _fields(node: Any) -> dict[str, Any]:
    return {each.name: each for each in node.attribute}


def _leaves(place: int, kind: str, votes: bool, proto: Any, amounts: np.ndarray) -> None:
    fields = _fields(proto.graph.node[place])
    weights = np.array(fields[f"{kind}_weights"].floats)
    trees, outputs = (np.array(fields[f"{kind}_{key}"].ints) for key in ("treeids", "ids"))
    sums = np.unique(outputs)
    added, total = added_votes(amounts) if votes else (by_sum(amounts, len(sums)), 1.0)
    for output, amount in zip(sums, added[-len(sums) :], strict=False):
        weights[(outputs == output) & (trees == trees[outputs == output].min())] += amount
    fields[f"{kind}_weights"].floats[:] = (weights / total).tolist()


def _linear(place: int, proto: Any, amounts: np.ndarray) -> None:
    intercepts = _fields(proto.graph.node[place])["intercepts"].floats
    intercepts[:] = (np.array(intercepts) + by_sum(amounts, len(intercepts))).tolist()


def _bias(place: int, proto: Any, amounts: np.ndarray) -> None:
    stored = proto.graph.initializer[place]
    bias = numpy_helper.to_array(stored)
    moved = bias + by_sum(amounts, bias.size).reshape(bias.shape)
    stored.CopyFrom(numpy_helper.from_array(np.asarray(moved, bias.dtype), stored.name))
