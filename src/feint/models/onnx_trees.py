"""ONNX's tree operators: TreeEnsemble, and the older TreeEnsembleClassifier and TreeEnsembleRegressor."""

from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import UnsupportedError
from feint.models.floats import FLOAT32_MAX, FLOAT64_MAX, below, point_edges, through_float32
from feint.models.forms import Recode, TreeEnsemble
from feint.models.links import Decided, Largest, Link, Logistic, Margin, sum_under
from feint.models.onnx_runtime import attributes
from feint.models.signals import Signal

_MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ", "BRANCH_MEMBER", "LEAF"]
_LEQ, _LT, _GTE, _GT, _EQ, _NEQ, _MEMBER, _LEAF = range(8)
_TRANSFORMS = ["NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"]
_DOUBLE = 11


def sums_only(proto: Any, node: Any) -> Any:
    """The same trees, with their sums as the only output."""
    from onnx import helper

    copy, node = deepcopy(proto), deepcopy(node)
    kept = [each for each in node.attribute if each.name != "post_transform"]
    del node.attribute[:], copy.graph.node[:], copy.graph.output[:], copy.graph.value_info[:]
    node.attribute.extend(kept)
    copy.graph.node.append(node)
    copy.graph.output.append(helper.make_empty_tensor_value_info(node.output[-1]))
    return copy


def read_trees(proto: Any, node: Any, inputs: list[Signal]) -> TreeEnsemble:
    """`node` is the ensemble's, which takes the graph's input."""
    given, double = attributes(node), proto.graph.input[0].type.tensor_type.elem_type == _DOUBLE
    if given.get("aggregate_function", 1) not in (0, 1, "AVERAGE", "SUM"):
        raise UnsupportedError("This ONNX ensemble takes the least or largest of its trees, and not their sum.")
    nodes, values, roots = _nodes(given) if node.op_type == "TreeEnsemble" else _older_nodes(given)
    classes = len(given.get("classlabels_int64s", given.get("classlabels_strings", ())))
    single = classes == 2 and len(set(given["class_ids"])) == 1
    values = values.sum(axis=1, keepdims=True) if single else values
    divisor = len(roots) if given.get("aggregate_function") in (0, "AVERAGE") else 1
    start = np.zeros(values.shape[1]) + np.asarray(given.get("base_values", [0.0]))[-values.shape[1] :] * divisor
    mode, at = nodes["mode"].to_numpy(), nodes["at"].to_numpy(dtype=np.float64)
    stored = at if double else at.astype(np.float32)
    threshold = np.where((mode == _LT) | (mode == _GTE), below(stored), stored)
    true_left = ~np.isin(mode, [_GTE, _GT, _NEQ])
    subsets = {i: at[i : i + 1] for i in np.flatnonzero((mode == _EQ) | (mode == _NEQ)).tolist()}
    if (mode == _MEMBER).any():
        members = given["membership_values"].astype(np.float64)
        if not np.isin(members[~np.isnan(members)], np.arange(1, 33)).all():
            raise UnsupportedError("ONNX Runtime matches sets of values outside 1 to 32 in a way of its own.")
        sets = np.split(members, np.flatnonzero(np.isnan(members)))
        subsets |= {i: sets[k][~np.isnan(sets[k])] for i, k in nodes.loc[mode == _MEMBER, "set"].items()}
    feature, inputs = nodes["feature"].to_numpy(copy=True), list(inputs)
    for j in np.unique(feature[list(subsets)]).tolist():
        points = np.unique(np.concatenate([listed for i, listed in subsets.items() if feature[i] == j]))
        edges = point_edges(points) if double else through_float32(point_edges(points.astype(np.float32)))
        inputs[j] = inputs[j].then(Recode(_exactly if double else _rounded, edges))
    # A comparison with NaN is false, but for "not equal".
    missing_true = nodes["missing_true"].to_numpy(dtype=bool) | (mode == _NEQ)
    return TreeEnsemble(
        inputs=inputs,
        roots=roots,
        left=np.where(mode == _LEAF, -1, np.where(true_left, nodes["true"], nodes["false"])),
        right=np.where(mode == _LEAF, -1, np.where(true_left, nodes["false"], nodes["true"])),
        input=feature,
        threshold=threshold.astype(np.float64) if double else through_float32(threshold),
        missing_left=missing_true == true_left,
        values=values,
        subsets=subsets,
        start=start,
        divisor=divisor,
        dtype=np.float64 if double and not classes else np.float32,
        link=_link(given, values, classes),
        largest=FLOAT64_MAX if double else FLOAT32_MAX,
    )


def _exactly(numbers: np.ndarray) -> np.ndarray:
    return numbers


def _rounded(numbers: np.ndarray) -> np.ndarray:
    return np.clip(numbers, -FLOAT32_MAX, FLOAT32_MAX).astype(np.float32).astype(np.float64)


def _link(given: dict[str, Any], values: np.ndarray, classes: int) -> Link:
    transform = given.get("post_transform", 0)
    transform = transform if isinstance(transform, str) else _TRANSFORMS[transform]
    if values.shape[1] > 1:
        kind: Any = {"NONE": "probabilities" if classes else "scores", "SOFTMAX": "logits"}.get(transform)
        return Largest(values.shape[1], kind, dtype=np.float32, by_probability=not classes and transform != "NONE")
    if transform not in ("NONE", "LOGISTIC"):
        raise UnsupportedError(f"Feint cannot prove through this ONNX ensemble's {transform} transform.")
    if not classes:
        return Logistic(dtype=np.float32) if transform == "LOGISTIC" else Margin()
    # ONNX Runtime reads leaves that are all positive as probabilities, and others as margins.
    shares = bool((values >= 0).all())
    link = Logistic(1.0, np.float32) if transform == "LOGISTIC" else Logistic(None, np.float32) if shares else Margin()
    return Decided(link, 1, sum_under(-1, -0.5 if shares else 0.0).reversed())


def _older_nodes(given: dict[str, Any]) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Nodes are named by tree and number, and leaves' weights are listed apart."""
    order = np.argsort(given["nodes_treeids"], kind="stable")

    def listed(key: str) -> np.ndarray:
        return np.asarray(given.get(f"nodes_{key}", np.zeros(len(order), dtype=int)))[order]

    trees, kind = listed("treeids"), "class" if "class_ids" in given else "target"
    find = pd.MultiIndex.from_arrays([trees, listed("nodeids")]).get_indexer
    nodes = {
        "mode": pd.Index(_MODES).get_indexer(listed("modes")),
        "feature": listed("featureids"),
        "at": listed("values"),
        "true": find(pd.MultiIndex.from_arrays([trees, listed("truenodeids")])),
        "false": find(pd.MultiIndex.from_arrays([trees, listed("falsenodeids")])),
        "missing_true": listed("missing_value_tracks_true"),
    }
    width = given.get("n_targets") or len(given.get("classlabels_int64s", given.get("classlabels_strings", ())))
    values = np.zeros((len(order), width))
    leaves = find(pd.MultiIndex.from_arrays([given[f"{kind}_treeids"], given[f"{kind}_nodeids"]]))
    np.add.at(values, (leaves, given[f"{kind}_ids"]), given[f"{kind}_weights"])
    return pd.DataFrame(nodes), values, np.unique(trees, return_index=True)[1]


def _nodes(given: dict[str, Any]) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """Splits and leaves are listed apart, and trees may share them, so each tree is walked and copied."""
    modes = given["nodes_modes"].tolist()
    sets = np.cumsum(np.array(modes) == _MEMBER) - 1
    missing = given.get("nodes_missing_value_tracks_true", [0] * len(modes))
    rows: list[tuple[Any, ...]] = []
    roots, leaves = [], {}
    for root in given["tree_roots"]:
        roots.append(len(rows))
        queue = [(root, False)]
        for i, is_leaf in queue:
            if is_leaf:
                leaves[len(rows)] = i
                rows.append((_LEAF, 0, 0.0, -1, -1, 0, 0))
                continue
            first = roots[-1] + len(queue)
            rows.append(
                (
                    modes[i],
                    given["nodes_featureids"][i],
                    given["nodes_splits"][i],
                    first,
                    first + 1,
                    missing[i],
                    sets[i],
                )
            )
            queue += [(given[f"nodes_{side}nodeids"][i], given[f"nodes_{side}leafs"][i]) for side in ("true", "false")]
    values, which = np.zeros((len(rows), given["n_targets"])), list(leaves.values())
    values[list(leaves), np.array(given["leaf_targetids"])[which]] = given["leaf_weights"][which]
    return (
        pd.DataFrame(rows, columns=["mode", "feature", "at", "true", "false", "missing_true", "set"]),
        values,
        np.array(roots),
    )
