"""The trees inside scikit-learn's estimators. They load without being walked, so they are checked afterwards."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.ensemble._gb import BaseGradientBoosting
from sklearn.ensemble._hist_gradient_boosting.gradient_boosting import BaseHistGradientBoosting
from sklearn.neighbors import BallTree, KDTree
from sklearn.tree import BaseDecisionTree

from feint.models.integrity.trees import check_range, check_splits, ensure


def check_sklearn(parts: Iterable[Any]) -> None:
    for part in parts:
        if isinstance(part, BaseDecisionTree) and hasattr(part, "tree_"):
            _check_tree(part.tree_, part.n_features_in_)
        elif isinstance(part, BaseGradientBoosting) and hasattr(part, "estimators_"):
            # It walks all the trees itself, over rows that only the first has checked.
            ensure(len({tree.n_features_in_ for tree in part.estimators_.flat}) <= 1, "its trees differ in features")
            ensure(part.estimators_.shape[1] == part.n_trees_per_iteration_, "its trees do not match its classes")
        elif isinstance(part, BaseHistGradientBoosting):
            for predictor in (each for round_ in getattr(part, "_predictors", ()) for each in round_):
                _check_predictor(predictor, part.n_features_in_)
        elif isinstance(part, KDTree | BallTree):
            points, order, nodes, _ = part.get_arrays()
            check_range(order, len(points), "a neighbour")
            check_range([nodes["idx_start"], nodes["idx_end"]], len(order) + 1, "a neighbour")
            check_range(2 * np.flatnonzero(nodes["is_leaf"] == 0) + 2, len(nodes), "a tree's child")


def _check_tree(tree: Any, width: int) -> None:
    ensure(0 < tree.node_count <= tree.capacity, "a tree miscounts its nodes")
    left, right = tree.children_left, tree.children_right
    is_split = (left != -1) | (right != -1)
    check_splits(tree.node_count, left[is_split], right[is_split], tree.feature[is_split], min(width, tree.n_features))


def _check_predictor(predictor: Any, width: int) -> None:
    splits = predictor.nodes[predictor.nodes["is_leaf"] == 0]
    check_splits(len(predictor.nodes), splits["left"], splits["right"], splits["feature_idx"], width)
    sets = min(len(predictor.raw_left_cat_bitsets), len(predictor.binned_left_cat_bitsets))
    check_range(splits["bitset_idx"][splits["is_categorical"] != 0], sets, "a tree's list of categories")
