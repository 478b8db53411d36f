"""LightGBM's text."""

import numpy as np

from feint.models.integrity.trees import check_range, check_splits, ensure

_PER_SPLIT = ("left_child", "right_child", "split_feature", "threshold")


def check_lightgbm(text: str) -> None:
    body, end, _ = text.partition("\nend of trees")
    ensure(end, "it is cut short")
    first, *trees = body.split("\nTree=")
    header = _fields(first)
    width, sums = int(header["max_feature_idx"]) + 1, int(header["num_class"])
    stated = [word.partition(":")[2] for word in header.get("objective", "").split() if word.startswith("num_class:")]
    counts = {sums, int(header.get("num_tree_per_iteration", sums)), *map(int, stated)}
    ensure(len(counts) == 1 and sums > 0 and len(trees) % sums == 0, "its trees do not match its classes")
    if "tree_sizes" in header:  # LightGBM then reads the trees on threads, where any fault aborts the process
        sizes = [len(f"Tree={tree}\n".encode()) for tree in trees]
        ensure(list(map(int, header["tree_sizes"].split())) == sizes, "its trees are not of the stated sizes")
    for tree in trees:
        _check_tree(_fields(tree), width)


def _fields(text: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in text.splitlines())}


def _check_tree(fields: dict[str, str], width: int) -> None:
    def numbers(key: str) -> np.ndarray:
        return np.array(fields.get(key, "").split(), dtype=np.float64)

    splits = (leaves := int(fields["num_leaves"])) - 1
    left, right, features, thresholds = arrays = [numbers(key) for key in _PER_SPLIT]
    kinds = numbers("decision_type") if "decision_type" in fields else np.zeros(len(left))
    sizes = {*map(len, arrays), len(kinds), len(numbers("leaf_value")) - 1}
    ensure(sizes == {splits}, "a tree miscounts its nodes")
    check_range(np.concatenate([left, right]) + leaves, leaves + splits, "a tree's child")
    # A negative child is a leaf, counted from -1.
    left, right = (np.where(child < 0, splits - child - 1, child) for child in (left, right))
    check_splits(splits + leaves, left, right, features, width)
    check_range(thresholds[kinds % 2 == 1], int(fields["num_cat"]), "a tree's list of categories")
    check_range(numbers("cat_boundaries"), len(numbers("cat_threshold")) + 1, "a tree's list of categories")
    check_range(numbers("leaf_features"), width, "a leaf's feature")
