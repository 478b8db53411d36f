"""The tree ensembles in an ONNX graph."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from feint.models.integrity.trees import check_range, ensure
from feint.models.onnx_runtime import attributes


def check_onnx(proto: Any) -> None:
    """ONNX Runtime compares the largest feature with the rows' width by itself."""
    for node in (node for graph in (proto.graph, *proto.functions) for node in _nodes(graph)):
        if node.op_type.startswith("TreeEnsemble"):
            given = attributes(node)
            (_check_by_position if node.op_type == "TreeEnsemble" else _check_by_id)(given)


def _nodes(graph: Any) -> Iterator[Any]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            for inner in (attribute.g, *attribute.graphs):
                yield from _nodes(inner)


def _check_by_id(given: dict[str, Any]) -> None:
    trees, ids = given["nodes_treeids"], given["nodes_nodeids"]
    places = {key: i for i, key in enumerate(zip(trees, ids, strict=True))}
    splits = [i for i, mode in enumerate(given["nodes_modes"]) if mode != "LEAF"]
    sides = (given["nodes_truenodeids"], given["nodes_falsenodeids"])
    children = [places.get((trees[i], side[i]), -1) for side in sides for i in splits]
    _check_edges(len(ids), splits * 2, children, np.asarray(given["nodes_featureids"])[splits])
    classes = given.get("classlabels_strings") or given.get("classlabels_int64s")
    outputs = len(classes) if classes else given.get("n_targets", 1)
    check_range(given.get("class_ids", given.get("target_ids", ())), outputs, "a leaf's class")


def _check_by_position(given: dict[str, Any]) -> None:
    nodes, parents, children = len(given["nodes_featureids"]), [], []
    for side in ("true", "false"):
        targets, is_leaf = np.asarray(given[f"nodes_{side}nodeids"]), np.asarray(given[f"nodes_{side}leafs"], bool)
        check_range(targets[is_leaf], len(given["leaf_targetids"]), "a tree's leaf")
        parents += np.flatnonzero(~is_leaf).tolist()
        children += targets[~is_leaf].tolist()
    check_range(given["tree_roots"], nodes, "a tree's root")
    check_range(given["leaf_targetids"], given.get("n_targets", 1), "a leaf's class")
    _check_edges(nodes, parents, children, given["nodes_featureids"])


def _check_edges(nodes: int, parents: list[int], children: list[int], features: Any) -> None:
    """Converters share a subtree among the tests of a set of categories, so a node may have several parents."""
    check_range(children, nodes, "a tree's child")
    check_range(features, 2**31, "a tree's feature")
    edges = coo_array((np.ones(len(parents)), (np.array(parents, int), np.array(children, int))), (nodes, nodes))
    is_acyclic = connected_components(edges, connection="strong")[0] == nodes and not edges.diagonal().any()
    ensure(is_acyclic, "a tree has a cycle")
