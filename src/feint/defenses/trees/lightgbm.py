"""Rewrites a LightGBM model through its text."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from feint.defenses.intercepts.intercept import by_sum
from feint.defenses.trees.growing import Growth
from feint.defenses.trees.writing import Grown, Plan, unlike_recipe

_CATEGORICAL, _DEFAULT_LEFT, _MISSING_IS_NAN = 1, 2, 8  # bits of a split's decision type


def set_thresholds(model: Any, thresholds: np.ndarray) -> None:
    start = 0

    def rewrite(found: re.Match[str]) -> str:
        nonlocal start
        old = np.array(found[1].split(), dtype=np.float64)
        # In the form, a tree's splits are followed by its leaves, of which there is one more.
        new, start = thresholds[start : start + len(old)], start + 2 * len(old) + 1
        return f"\nthreshold={_line(np.where(np.isnan(new), old, new))}"

    _edit(model, lambda text: re.sub(r"\nthreshold=(.*)", rewrite, text))


def add_to_margins(model: Any, amounts: np.ndarray) -> None:
    """To the leaves of each class's first tree."""
    sums = getattr(model, "booster_", model).num_model_per_iteration()

    def added(tree: str, amount: float) -> str:
        def rewrite(found: re.Match[str]) -> str:
            return found[1] + _line(np.array(found[2].split(), dtype=np.float64) + amount)

        return re.sub(r"(\nleaf_(?:value|const)=)(.*)", rewrite, tree)

    def change(text: str) -> str:
        header, *trees = text.split("\nTree=")
        sigmoid = re.search(r"\nobjective=.* sigmoid:(\S+)", header)
        scale = (float(sigmoid[1]) if sigmoid else 1) / (len(trees) // sums if "\naverage_output" in header else 1)
        trees[:sums] = map(added, trees, by_sum(amounts, sums) / scale)
        return "\nTree=".join([header, *trees])

    _edit(model, change)


def plan(model: Any) -> Plan:
    text = model.booster_.model_to_string()
    given = dict(re.findall(r"^\[(\w+): (.*)\]$", text, re.MULTILINE))
    if given["boosting"] != "gbdt" or "\nobjective=binary sigmoid:1\n" not in text:
        raise unlike_recipe("anything but gbdt and the plain binary objective")
    if given["monotone_constraints"] or given["interaction_constraints"] or given["zero_as_missing"] == "1":
        raise unlike_recipe("monotone or interaction constraints, or zero_as_missing")
    if model.class_weight or given["is_unbalance"] == "1":
        raise unlike_recipe("class weights other than scale_pos_weight")
    depth = math.ceil(math.log2(int(given["num_leaves"])))
    depth = min(depth, int(given["max_depth"])) if int(given["max_depth"]) > 0 else depth
    growth = Growth(depth, ridge=max(float(given["lambda_l2"]), 1.0))
    rows = float(given["bagging_fraction"]) if int(given["bagging_freq"]) else 1.0
    return Plan(model.booster_.num_trees(), growth, True, rows, float(given["scale_pos_weight"]))


def set_trees(model: Any, trees: Sequence[Grown]) -> None:
    body = "".join(f"Tree={i}\n{_text(grown)}\n\n\n" for i, grown in enumerate(trees))
    _edit(model, lambda text: text[: text.index("Tree=0\n")] + body + text[text.index("end of trees") :])


def _text(grown: Grown) -> str:
    tree, splits = grown.tree, grown.tree.left >= 0
    number = np.where(splits, np.cumsum(splits) - 1, -np.cumsum(~splits, dtype=np.int64))
    by_category, codes = grown.category[splits] >= 0, grown.category[grown.category >= 0]
    left, right = number[tree.left[splits]], number[tree.right[splits]]
    words = [[0] * (code // 32) + [1 << code % 32] for code in codes.tolist()]
    counts = np.ceil(tree.cover * 4).astype(int) + 1
    fields = {
        "num_leaves": [(~splits).sum()],
        "num_cat": [len(codes)],
        "split_feature": tree.input[splits],
        "split_gain": tree.gain[splits],
        "threshold": np.where(by_category, np.cumsum(by_category) - 1, grown.threshold[splits]),
        "decision_type": _MISSING_IS_NAN
        + np.where(by_category, _CATEGORICAL, _DEFAULT_LEFT * tree.missing_left[splits]),
        # LightGBM sends the listed categories left.
        "left_child": np.where(by_category, right, left),
        "right_child": np.where(by_category, left, right),
        "leaf_value": tree.value[~splits],
        "leaf_weight": tree.cover[~splits],
        "leaf_count": counts[~splits],
        "internal_value": tree.value[splits],
        "internal_weight": tree.cover[splits],
        "internal_count": _added_up(counts, grown)[splits],
        "is_linear": [0],
        "shrinkage": [1],
    }
    if words:
        fields |= {"cat_boundaries": np.cumsum([0, *map(len, words)]), "cat_threshold": np.concatenate(words)}
    return "\n".join(f"{key}={_line(values)}" for key, values in fields.items())


def _added_up(counts: np.ndarray, grown: Grown) -> np.ndarray:
    """LightGBM's explanations need each split to count as many rows as its two sides."""
    counts = counts.copy()
    for node in np.flatnonzero(grown.tree.left >= 0)[::-1]:
        counts[node] = counts[grown.tree.left[node]] + counts[grown.tree.right[node]]
    return counts


def _line(values: Any) -> str:
    return " ".join(map(repr, np.asarray(values).tolist()))


def _edit(model: Any, change: Callable[[str], str]) -> None:
    booster = getattr(model, "booster_", model)
    # The sizes index the trees' text, and are optional.
    booster.model_from_string(change(re.sub(r"\ntree_sizes=.*", "", booster.model_to_string(), count=1)))
