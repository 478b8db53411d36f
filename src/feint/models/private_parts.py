"""The differentially private learners inside a model, however they are wrapped.

Feint's own fits are experiments. They charge no budget, and so what comes of them must not pass for private.
"""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import is_dataclass
from typing import Any

from sklearn.frozen import FrozenEstimator

from feint.core.errors import UnsupportedError

EXPERIMENT_NOTE = (
    "The private learner was trained many times on these rows, and its budget was not charged. Nothing in this result "
    "is private, so its models have epsilon=inf. To release a model, fit your own estimator once."
)


def is_private(model: Any) -> bool:
    return any(map(_is_private_learner, _parts(model, set(), with_frozen=True)))


def refuse_private(model: Any, why: str, remedy: str) -> None:
    """Raises `UnsupportedError` if any part of the model is private."""
    if is_private(model):
        raise UnsupportedError(f"{why}, so a private model would keep its epsilon in name only. {remedy}")


def remove_budgets(clone: Any) -> None:
    """In place, so give it a fresh clone. A frozen part is shared with the original, and is never trained."""
    for part in _parts(clone, set(), with_frozen=False):
        for name, value in _contents(part).items():
            if _is_budget(value) and isinstance(part, dict | list):
                part[name] = None
            elif _is_budget(value) and not isinstance(part, tuple):
                setattr(part, name, None)
            elif isinstance(value, tuple) and any(map(_is_budget, value)) and isinstance(part, dict):
                part[name] = (None,)  # a search's choices of budget


def without_epsilon(model: Any) -> Any:
    """For handing back an experiment's model: a copy whose private parts claim nothing. It predicts as before."""
    if not is_private(model):
        return model
    copy = deepcopy(model)
    for part in filter(_is_private_learner, _parts(copy, set(), with_frozen=True)):
        part.epsilon = math.inf
    return copy


def _is_budget(value: Any) -> bool:
    """Feint's, or another library's accountant."""
    return hasattr(type(value), "remaining") and hasattr(type(value), "spend")


def _is_private_learner(part: Any) -> bool:
    return hasattr(type(part), "get_params") and (
        isinstance(getattr(part, "neighbours", None), str)
        or (hasattr(part, "epsilon") and any(map(_is_budget, _contents(part).values())))
    )


def _contents(part: Any) -> dict[Any, Any]:
    """`get_params` would miss fitted members, and learners in a list or in a search's grid."""
    if isinstance(part, dict):
        return dict(part)
    if isinstance(part, list | tuple):
        return dict(enumerate(part))
    return dict(getattr(part, "__dict__", {})) if hasattr(type(part), "get_params") or is_dataclass(part) else {}


def _parts(part: Any, seen: set[int], with_frozen: bool) -> Iterator[Any]:
    if isinstance(part, str | int | float) or id(part) in seen:
        return
    if isinstance(part, FrozenEstimator) and not with_frozen:
        return
    seen.add(id(part))
    yield part
    for each in _contents(part).values():
        yield from _parts(each, seen, with_frozen)
