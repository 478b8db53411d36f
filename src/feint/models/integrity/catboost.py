"""CatBoost's JSON."""

import json

from feint.models.integrity.trees import check_range, ensure


def check_catboost(content: bytes) -> None:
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
