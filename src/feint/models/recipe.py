"""Training the user's learner again."""

import sys
import zlib
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from feint.core.containers import plain_container
from feint.core.errors import ModelError, UnsupportedError, first_line
from feint.models.private_parts import remove_budgets

_SEEDS = {"random_state", "random_seed", "seed"}


def learner_of(model: Any) -> Any:
    """The last step of a pipeline, or else the model itself."""
    return learner_of(model[-1]) if isinstance(model, Pipeline) else model


def steps_of(model: Any) -> list[Any]:
    """The transformers that rows pass on their way to the last step."""
    if not isinstance(model, Pipeline):
        return []
    return [step for _, step in model.steps[:-1] if applies(step)] + steps_of(model[-1])


def applies(step: Any) -> bool:
    """Whether a pipeline's step acts at prediction. imbalanced-learn's samplers act only in training."""
    is_sampler = hasattr(step, "fit_resample") and not hasattr(step, "transform")
    return step is not None and not isinstance(step, str) and not is_sampler


def library_of(model: Any) -> str:
    """That of the nearest ancestor outside the user's own code."""
    libraries = (kind.__module__.partition(".")[0] for kind in type(model).__mro__)
    return next((name for name in libraries if name in ("xgboost", "lightgbm", "catboost", "sklearn")), "")


def numbers_its_classes(model: Any) -> bool:
    """XGBoost takes only the labels 0, 1 and so on, even inside another estimator."""
    last = learner_of(model)
    held = list(last.get_params().values()) if isinstance(last, BaseEstimator) else []
    parts = [part for each in [last, *held] for part in (each if isinstance(each, list | tuple) else [each])]
    return any(library_of(part) == "xgboost" for part in parts)


def why_no_recipe(model: Any) -> str | None:
    learner = learner_of(model)
    remedy = "Pass the estimator that trains it; on the command line, name that as module:object."
    if library_of(learner) == "catboost":
        return None
    if isinstance(learner, BaseEstimator) and any(map(_is_frozen_model, [learner, *learner.get_params().values()])):
        return "It trains the model again, and this one is frozen, or holds one that is. Pass it unfrozen."
    if not isinstance(learner, BaseEstimator):
        return f"It trains the model again, and a {type(learner).__name__} does not hold its recipe. {remedy}"
    if not is_classifier(learner):
        return f"It trains a classifier on labelled rows, and a {type(learner).__name__} is none."
    # XGBoost's load_model fills in these two settings, and forgets all the others.
    if library_of(learner) == "xgboost" and learner.n_estimators is None and learner.booster and learner.base_score:
        return f"It trains the model again, and one loaded from XGBoost's own file has lost its settings. {remedy}"
    return None


def is_fitted(model: Any) -> bool:
    if why_no_recipe(model):
        return True
    learner = learner_of(model)
    if library_of(learner) == "catboost":
        return learner.is_fitted()
    try:
        check_is_fitted(learner)
    except NotFittedError:
        return False
    return True


def is_module(model: Any) -> bool:
    return (torch := sys.modules.get("torch")) is not None and isinstance(model, torch.nn.Module)


def _is_frozen_model(part: Any) -> bool:
    return isinstance(part, FrozenEstimator) and hasattr(part, "predict")


def cloned(model: Any) -> Any:
    """CatBoost copies the lists that it is given, which scikit-learn's `clone` takes for a fault."""
    if library_of(model) == "catboost":
        # Unless it is told not to, it leaves logs in the working folder.
        return type(model)(**{"allow_writing_files": False} | deepcopy(model.get_params()))
    if isinstance(model, Pipeline) and library_of(learner_of(model)) == "catboost":
        copy = clone(model[:-1])
        copy.steps.append((model.steps[-1][0], cloned(model[-1])))
        return copy
    try:
        return clone(model)
    except (RuntimeError, TypeError) as error:
        raise UnsupportedError(f"This {type(model).__name__} cannot be trained again: {first_line(error)}.") from error


def reseeded(model: Any, seed_for: Callable[[str], int]) -> Any:
    """A fresh copy in which every seed is replaced, by its setting's name."""
    copy = cloned(model)
    given = copy.get_params()
    settings = {name: seed_for(name) for name in given if name.rpartition("__")[2] in _SEEDS}
    for prefix, part in [("", copy), *((f"{name}__", value) for name, value in given.items())]:
        if library_of(part) == "catboost" and _SEEDS.isdisjoint(part.get_params()):
            settings[f"{prefix}random_seed"] = seed_for(prefix)  # it lists only the settings that were given
    return copy.set_params(**settings) if settings else copy


def uncharged(model: Any) -> Any:
    """A fresh copy for Feint's own fits, which must not spend a private learner's budget."""
    remove_budgets(copy := cloned(model))
    return copy


def as_rival(model: Any, seed: int) -> Any:
    """The recipe as an attacker has it: with their own seeds, and their own keys in place of the secret ones."""
    learner = reseeded(unfitted_copy(model, seed), lambda name: zlib.crc32(f"{seed} {name}".encode()) // 2)
    keys = {name: key.guess(f"{seed} {name}") for name, key in learner.get_params().items() if hasattr(key, "guess")}
    return learner.set_params(**keys) if keys else learner


def unfitted_copy(model: Any, seed: int) -> Any:
    """Open random choices are seeded, early stopping is replaced by where it stopped, and no budget is charged."""
    copy, learner = uncharged(model), learner_of(model)
    settings = copy.get_params()
    copy.set_params(**{key: seed for key, value in settings.items() if key.endswith("random_state") and value is None})
    for splitter in settings.values():
        if hasattr(splitter, "get_n_splits") and getattr(splitter, "random_state", 0) is None:
            splitter.random_state = seed
    if library_of(learner) == "xgboost" and hasattr(learner, "best_iteration"):
        learner_of(copy).set_params(early_stopping_rounds=None, n_estimators=learner.best_iteration + 1)
    elif library_of(learner) == "lightgbm" and getattr(learner, "best_iteration_", False):
        stopping = [key for key in learner.get_params() if key.startswith("early_stopping")]
        learner_of(copy).set_params(n_estimators=learner.best_iteration_, **dict.fromkeys(stopping))
    return copy


def refit(model: Any, X: Any, y: np.ndarray, seed: int, **settings: Any) -> Any:
    """A new model from the same recipe. `settings` go to its learner."""
    copy = unfitted_copy(model, seed)
    learner_of(copy).set_params(**settings)
    try:
        return copy.fit(X, y)
    except Exception as error:  # the user's learner may raise anything
        raise ModelError(
            f"{type(model).__name__} raised {type(error).__name__} in training: {first_line(error)[:300]}. "
            "Check that model.fit(X, y) works with no further arguments."
        ) from error


def retrained(model: Any, X: Any, y: np.ndarray, seed: int) -> Any:
    """The same, or the model itself if it has no recipe."""
    return model if why_no_recipe(model) else refit(model, X, y, seed)


def stacked(X: Any, *more: Any) -> Any:
    """The rows of all, in the first one's container. Categories keep their codes."""
    (first, export), rest = plain_container(X), [plain_container(each)[0] for each in more]
    if not isinstance(first, pd.DataFrame):
        return export(sparse.vstack([first, *rest], "csr") if sparse.issparse(first) else np.vstack([first, *rest]))
    joined = pd.concat([first, *rest], ignore_index=True)
    for name in first.select_dtypes("category"):
        joined[name] = pd.Categorical(
            joined[name].where(joined[name].isin(first[name].cat.categories)), dtype=first[name].dtype
        )
    return export(joined)
