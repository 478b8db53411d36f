"""XGBoost's JSON and UBJ."""

import json
from typing import Any

import numpy as np

from feint.models.integrity.trees import check_range, check_splits, ensure
from feint.models.integrity.ubjson import parse_ubjson

_NO_PARENT = (-1, 2**31 - 1)
_MOST_CATEGORIES = 2**24  # XGBoost's own limit


def check_xgboost(content: bytes) -> None:
    """A model's file, or a Booster's own state, which holds one."""
    document = parse_ubjson(content) if content[1:2] == b"L" else json.loads(content.decode("latin-1"))
    learner = document.get("Model", document)["learner"]
    shape, booster = learner["learner_model_param"], learner["gradient_booster"]
    width, sums = int(shape["num_feature"]), max(int(shape["num_class"]), int(shape.get("num_target", 1)), 1)
    model = booster.get("gbtree", booster)["model"]
    if "trees" not in model:
        ensure(len(model["weights"]) == (width + 1) * sums, "its weights do not match its features")
        return
    count = len(trees := model["trees"])
    ensure(sorted(tree["id"] for tree in trees) == list(range(count)), "its trees are misnumbered")
    stated = [int(model["gbtree_model_param"]["num_trees"]), len(model["tree_info"])]
    ensure({*stated, len(booster.get("weight_drop", trees))} == {count}, "it miscounts its trees")
    check_range(model["tree_info"], sums, "a tree's class")
    check_range(model.get("iteration_indptr", ()), count + 1, "a round's first tree")
    for tree in trees:
        _check_tree(tree, width)


def _check_tree(tree: dict[str, Any], width: int) -> None:
    keys = ("left_children", "right_children", "split_indices", "parents")
    left, right, features, parents = (np.asarray(tree[key], dtype=np.int64) for key in keys)
    nodes, is_split = int(tree["tree_param"]["num_nodes"]), left != -1
    ensure({len(left), len(right), len(features), len(parents)} == {nodes}, "a tree miscounts its nodes")
    check_splits(nodes, left[is_split], right[is_split], features[is_split], width)
    # XGBoost finds the right child by adding one to the left.
    ensure((right[is_split] == left[is_split] + 1).all(), "a tree's children are not side by side")
    check_range(parents[1:], nodes, "a tree's parent")
    ensure(parents[0] in _NO_PARENT, "a tree's root has a parent")
    if len(listed := tree.get("categories_nodes", ())):
        starts, sizes = np.asarray(tree["categories_segments"]), np.asarray(tree["categories_sizes"])
        ensure(len(listed) == len(starts) == len(sizes), "a tree miscounts its categories")
        check_range(listed, nodes, "a tree's categorical node")
        check_range([starts, sizes, starts + sizes], len(tree["categories"]) + 1, "a tree's list of categories")
        check_range(tree["categories"], _MOST_CATEGORIES, "a tree's category")
