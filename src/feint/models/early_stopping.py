"""Which trees of an early-stopped model are served.

LightGBM's and CatBoost's files hold just the trees that are used. XGBoost's keep the later ones too.
"""

import json
import sys
from pathlib import Path
from typing import Any

from feint.core.errors import ModelError


def with_served_trees(model: Any, trees: str | None, source: Any) -> Any:
    """Either of two classes may serve a file, so the user must say. A Booster in code follows its own `predict`."""
    if trees not in (None, "best", "all"):
        raise ModelError(f"--trees must be best or all, not {trees!r}.")
    xgboost = sys.modules.get("xgboost")
    if not (xgboost and isinstance(model, xgboost.Booster)):
        if trees == "all":
            raise ModelError("--trees all is for an XGBoost Booster or its file. Other models choose their own trees.")
        return model
    best, rounds = model.attr("best_iteration"), model.num_boosted_rounds()
    if best is None or int(best) + 1 >= rounds or _is_linear(model):
        return model
    if trees is None and not Path(source).is_file():
        return model
    if trees is None:
        raise ModelError(
            f"{source} was stopped early, and does not say which trees you serve. XGBClassifier.predict uses the first "
            f"{int(best) + 1} rounds, and Booster.predict all {rounds}. Add --trees best for the one, or --trees all "
            'for the other (in a game, trees = "best" or "all").'
        )
    served = _first_rounds(model, int(best) + 1) if trees == "best" else model.copy()
    served.set_attr(best_iteration=None, best_score=None)  # so that a file saved from it is in no doubt
    return served


def _first_rounds(booster: Any, rounds: int) -> Any:
    """A slice by itself forgets the categories' names, and would take each column's codes for those of training."""
    part = booster[:rounds]
    whole, stored = (json.loads(each.save_raw("json")) for each in (booster, part))
    source, target = (each["learner"]["gradient_booster"] for each in (whole, stored))
    target.get("gbtree", target)["model"]["cats"] = source.get("gbtree", source)["model"]["cats"]
    part.load_model(bytearray(json.dumps(stored, ensure_ascii=False).encode()))
    return part


def _is_linear(booster: Any) -> bool:
    return json.loads(booster.save_config())["learner"]["gradient_booster"]["name"] == "gblinear"
