"""CatBoost's own file, and its JSON."""

import json

import numpy as np

from feint.models.integrity.flatbuffers import FlatTable
from feint.models.integrity.trees import check_range, ensure

CBM = b"CBM1"

# The fields of TModelTrees, in CatBoost's model.fbs.
_SUMS, _SPLITS, _SIZES, _STARTS, _CATEGORICAL, _NUMERIC, _ONE_HOT, _COUNTERS, _VALUES = range(9)
_STEPS, _LEAVES, _TEXT, _ESTIMATED, _EMBEDDING = 10, 11, 12, 13, 18
_CONDITIONS = {_NUMERIC: 3, _ONE_HOT: 1, _COUNTERS: 1, _ESTIMATED: 3}  # each kind's field of borders or values
_DEEPEST = 16


def check_catboost(content: bytes) -> None:
    (_check_cbm if content.startswith(CBM) else _check_json)(content)


def _check_cbm(content: bytes) -> None:
    trees = FlatTable.at_offset(content, len(CBM) + 4).table(1)
    splits, sizes, starts, leaves = (
        trees.numbers(field, "<i4").astype(np.int64) for field in (_SPLITS, _SIZES, _STARTS, _LEAVES)
    )
    conditions = sum(len(each.numbers(at, "<f4")) for kind, at in _CONDITIONS.items() for each in trees.tables(kind))
    check_range(splits, max(conditions, 1), "a tree's split")
    is_counted = (sizes >= 0).all() and sizes.sum() == len(splits) and np.array_equal(starts, sizes.cumsum() - sizes)
    ensure(is_counted, "a tree miscounts its nodes")
    width = sum(len(trees.tables(kind)) for kind in (_CATEGORICAL, _NUMERIC, _TEXT, _EMBEDDING))
    check_range([each.integer(field, -1) for each in trees.tables(_NUMERIC) for field in (1, 2)], width, "a feature")
    sums, values = trees.integer(_SUMS, 0), len(trees.numbers(_VALUES, "<f8"))
    if len(steps := trees.numbers(_STEPS, "<u4")) == 0:
        ensure((sizes <= _DEEPEST).all() and sums * (2**sizes).sum() == values, "a tree miscounts its leaves")
        return
    # Each child lies a step further on, so there are no cycles. A step of 0 ends at a leaf.
    left, right = steps & 0xFFFF, steps >> 16
    ensure(len(steps) == len(splits) == len(leaves), "a tree miscounts its nodes")
    check_range(np.arange(len(steps)) + np.maximum(left, right), np.repeat(starts + sizes, sizes), "a tree's child")
    check_range(leaves[(left == 0) | (right == 0)], values - sums + 1, "a tree's leaf")


def _check_json(content: bytes) -> None:
    document = json.loads(content.decode("latin-1"))
    features = document["features_info"]
    numeric = features.get("float_features", ())
    width = sum(len(features.get(f"{kind}_features", ())) for kind in ("float", "categorical", "text", "embedding"))
    check_range([each["flat_feature_index"] for each in numeric], width, "a feature")
    check_range([each["feature_index"] for each in numeric], len(numeric), "a feature")
    borders, sums = sum(len(each.get("borders") or ()) for each in numeric), max(len(document["scale_and_bias"][1]), 1)
    for tree in document.get("oblivious_trees", ()):
        splits = tree["splits"] or ()
        ensure(len(tree["leaf_values"]) == sums * 2 ** len(splits), "a tree miscounts its leaves")
        indices = [each["split_index"] for each in splits if each["split_type"] == "FloatFeature"]
        check_range(indices, borders, "a tree's split")
