"""Settings by which training a model again would reach other files or machines."""

import re
from collections.abc import Iterable
from typing import Any

from sklearn.pipeline import Pipeline

from feint.core.errors import ModelError

# Caches and logs, which leave the trained model as it is. A Pipeline's cache is of pickles.
_BY_PRODUCTS = re.compile(
    r"memory|train_dir|allow_writing_files|\w*snapshot\w*|output_borders|(json|profile)_log|roc_file"
    r"|(learn_error|test_error|time_left|meta|result|eval|fstr_\w+)_file(_name)?|(is_)?save_binary(_file)?"
)
_OUTWARD = re.compile(r"file|_dir$|input_borders|machine|mlist|workers|^nodes$|^fs$|forced_?(splits|bins)")


def reaches_outside(name: str, value: Any) -> bool:
    """`name` may be a nested one, as in a search."""
    name = name.lower().rpartition("__")[2]
    if name == "input":  # a vectorizer's, which opens the files that the rows name
        return any(isinstance(each, str) and each == "filename" for each in _choices(value))
    is_named = _BY_PRODUCTS.fullmatch(name) or _OUTWARD.search(name)
    return bool(is_named) and any(each is not None and each is not False and each != "" for each in _choices(value))


def confine(parts: Iterable[Any], source: Any, trust: bool) -> None:
    """Turn off the caches and logs of a model from a file. Any other such setting needs trust."""
    for part in parts:
        if not isinstance(part, Pipeline) and not (hasattr(type(part), "fit") and _is_a_librarys(part)):
            continue  # in the user's own class, such a name may mean anything
        held = vars(part)
        own = [held.get(name) for name in ("_init_params", "_other_params", "_canonized_params")]
        searched = [each for name in ("param_grid", "param_distributions") for each in _choices(held.get(name))]
        for settings in (each for each in own + searched if isinstance(each, dict)):
            for name in [name for name in settings if _is_by_product(name)]:
                del settings[name]
        held.update(dict.fromkeys(filter(_is_by_product, held)))
        if "_init_params" in held:  # CatBoost keeps logs unless it is told not to
            part._init_params["allow_writing_files"] = False
        named = {name: value for name, value in held.items() if "_" not in (name[0], name[-1])}
        for settings in (each for each in (named, *own, *searched) if isinstance(each, dict) and not trust):
            if outward := [name for name, value in settings.items() if reaches_outside(str(name), value)]:
                raise ModelError(
                    f"{source} has the setting {outward[0]}, which reaches other files or machines. If you made it or "
                    "trust whoever did, add --trust."
                )


def _is_a_librarys(part: Any) -> bool:
    return type(part).__module__.partition(".")[0] in ("sklearn", "imblearn", "xgboost", "lightgbm", "catboost")


def _is_by_product(name: Any) -> bool:
    return _BY_PRODUCTS.fullmatch(str(name).lower().rpartition("__")[2]) is not None


def _choices(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1 else [value]
