"""Rewrites an XGBoost model through its JSON."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from feint.defenses.intercepts.intercept import by_sum
from feint.defenses.trees.growing import Growth
from feint.defenses.trees.writing import Grown, Plan, unlike_recipe

_NO_PARENT = 2**31 - 1


def set_thresholds(model: Any, thresholds: np.ndarray) -> None:
    start = 0
    with _editing(model) as booster:
        for tree in _held(booster)["trees"]:
            old = np.array(tree["split_conditions"])
            new, start = thresholds[start : start + len(old)], start + len(old)
            if len(new):  # the form leaves out the trees after an early stop
                tree["split_conditions"] = np.where(np.isnan(new), old, new).tolist()


def add_to_margins(model: Any, amounts: np.ndarray) -> None:
    """To the leaves of each class's first tree. The base score is a float32 probability, which is too coarse."""
    with _editing(model) as booster:
        if "weights" in (held := _held(booster)):  # gblinear keeps its biases last
            added = by_sum(amounts, 1 if len(amounts) == 2 else len(amounts))
            held["weights"][-len(added) :] = (held["weights"][-len(added) :] + added).tolist()
            return
        for output, amount in enumerate(by_sum(amounts, max(held["tree_info"]) + 1)):
            tree = held["trees"][first := held["tree_info"].index(output)]
            weight = booster["weight_drop"][first] if "weight_drop" in booster else 1
            is_leaf = np.array(tree["left_children"]) < 0
            tree["split_conditions"] = (tree["split_conditions"] + is_leaf * amount / weight).tolist()


def plan(model: Any) -> Plan:
    learner = json.loads(model.get_booster().save_config())["learner"]
    booster = learner["gradient_booster"]
    if booster["name"] != "gbtree" or int(booster["gbtree_model_param"]["num_parallel_tree"]) > 1:
        raise unlike_recipe("dart or parallel trees")
    if learner["objective"]["name"] != "binary:logistic":
        raise unlike_recipe(f"the objective {learner['objective']['name']}")
    if model.monotone_constraints or model.interaction_constraints:
        raise unlike_recipe("monotone or interaction constraints")
    given = booster["tree_train_param"]
    depth = int(given["max_depth"]) or int(np.log2(int(given["max_leaves"]) or 1024))
    growth = Growth(depth, ridge=max(float(given["lambda"]), 1.0))
    trees = model.get_booster().num_boosted_rounds()
    return Plan(trees, growth, True, float(given["subsample"]), model.scale_pos_weight or 1.0)


def set_trees(model: Any, trees: Sequence[Grown]) -> None:
    with _editing(model) as booster:
        for old, grown in zip(_held(booster)["trees"], trees, strict=True):
            old |= _arrays(grown)
            old["tree_param"] |= {"num_nodes": str(len(grown.threshold)), "num_deleted": "0"}


def _arrays(grown: Grown) -> dict[str, Any]:
    tree, by_category = grown.tree, np.flatnonzero(grown.category >= 0)
    is_split, parents = tree.left >= 0, np.full(len(tree.left), _NO_PARENT)
    parents[tree.left[is_split]] = parents[tree.right[is_split]] = np.flatnonzero(is_split)
    arrays = {
        "left_children": tree.left,
        "right_children": tree.right,
        "parents": parents,
        "split_indices": tree.input,
        "split_conditions": np.where(is_split, grown.threshold, tree.value),
        "split_type": (grown.category >= 0).astype(int),
        "default_left": tree.missing_left.astype(int),
        "base_weights": tree.value,
        "loss_changes": tree.gain * is_split,
        "sum_hessian": tree.cover,
        "categories": grown.category[by_category],
        "categories_nodes": by_category,
        "categories_segments": np.arange(len(by_category)),
        "categories_sizes": np.ones(len(by_category), dtype=int),
    }
    return {key: array.tolist() for key, array in arrays.items()}


def _held(booster: dict[str, Any]) -> dict[str, Any]:
    return booster.get("gbtree", booster)["model"]


@contextmanager
def _editing(model: Any) -> Iterator[dict[str, Any]]:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    stored, config = json.loads(booster.save_raw("json")), booster.save_config()
    yield stored["learner"]["gradient_booster"]
    booster.load_model(bytearray(json.dumps(stored, ensure_ascii=False).encode()))
    booster.load_config(config)
