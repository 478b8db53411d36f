"""Moves the point at which a model's own `predict` flags a row, so that there is no threshold to carry by hand."""

import math
import sys
from copy import deepcopy
from dataclasses import dataclass
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from scipy.special import logit
from sklearn.base import BaseEstimator, is_classifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.model_selection._search import BaseSearchCV
from sklearn.pipeline import Pipeline

from feint.core.errors import FeintError
from feint.defenses.intercepts import estimators
from feint.defenses.intercepts.intercept import Intercept
from feint.defenses.learners.assembly import with_learner
from feint.defenses.scoring import aim_of, flagged
from feint.evasion.goal import Goal
from feint.models.known import why_unknown
from feint.models.recipe import cloned, is_module, learner_of
from feint.models.torch_recipe import TorchRecipe

# Rows often tie at a threshold or just under it, and rounding must not carry them across. These are shares of the
# margins' spread: up from a threshold that was set just over some rows' score, and down from the user's own.
_CLEARANCE_UP, _CLEARANCE_DOWN = 1e-4, 1e-6
_SATURATED = 7  # log-odds beyond which a float32 probability has lost digits
_TOLERANCE = 1e-2


class Served(NamedTuple):
    model: Any
    threshold: float | None  # the score at which its `predict` flags a row; None if no one score decides


@dataclass(frozen=True)
class Scale:
    """The number that models of one kind are compared with a threshold on.

    That is the suspicion if the model has one score. Where each class has its own, `predict` takes the largest, and no
    threshold on one of them can say the same. There it is the *lead* of the best flagged class over the best other.
    """

    goal: dict[str, Any]
    by_lead: bool = False
    votes: bool = False

    @classmethod
    def of(cls, model: Any, X: Any, goal: dict[str, Any]) -> "Scale | None":
        """None if the model's `predict` cannot be moved."""
        aim, source = aim_of(model, X, goal)
        if not aim.detector.gives_scores:
            return None
        scores, intercepts = aim.detector.scores(source), _intercepts(model, len(aim.detector.classes))
        totals = scores.sum(axis=1)
        has_one = scores.shape[1] == 2 and (aim.detector.gives_probabilities or np.ptp(totals) < 1e-5 * np.ptp(scores))
        scale = cls(goal, not has_one, any(each.votes for each in intercepts))
        if has_one and _takes_a_wrapper(model):
            return scale
        own = scale.scores(model, X)
        doubtful = own[np.abs(scale._margins(aim, own)).argmin()]
        return scale if scale._shifted(model, float(doubtful), X, _CLEARANCE_UP) else None

    def scores(self, model: Any, X: Any) -> np.ndarray:
        aim, source = aim_of(model, X, self.goal)
        scores = aim.detector.scores(source)
        if not self.by_lead:
            return aim.suspicion(scores)
        scores = np.log(np.maximum(scores, np.finfo(float).tiny)) if self._takes_logarithms(aim) else scores
        place, sign = _named_class(aim)
        return sign * (scores[:, place] - np.delete(scores, place, axis=1).max(axis=1))

    def served(self, model: Any, threshold: float, X: Any, is_given: bool = False) -> Served | None:
        """A copy whose `predict` flags from that threshold on, as checked on these rows. None if there can be none."""
        if shifted := self._shifted(model, threshold, X, -_CLEARANCE_DOWN if is_given else _CLEARANCE_UP):
            return shifted
        aim = aim_of(model, X, self.goal)[0]
        if self.by_lead or len(aim.detector.classes) > 2 or not _takes_a_wrapper(model):
            return None
        wrapper = _thresholded(learner_of(model), threshold, aim.detector.classes[_named_class(aim)[0]])
        return Served(with_learner(model, wrapper), threshold)

    def _takes_logarithms(self, aim: Goal) -> bool:
        return aim.detector.gives_probabilities and not self.votes

    def _margins(self, aim: Goal, scores: Any) -> Any:
        """In the units that an intercept adds."""
        if self.by_lead or not aim.detector.gives_probabilities:
            return scores
        return 2 * scores - 1 if self.votes else logit(np.clip(scores, 0, 1))

    def _shifted(self, model: Any, threshold: float, X: Any, clearance: float) -> Served | None:
        aim, source = aim_of(model, X, self.goal)
        before, classes = self._margins(aim, self.scores(model, X)), len(aim.detector.classes)
        known = before[np.isfinite(before)]
        spread = min(float(known.std()), 1.0) if len(known) and known.std() else 1.0
        if not math.isfinite(cut := self._margins(aim, threshold) + clearance * spread):
            return None
        # Two scores that add up to a constant are level at half of it.
        level = (
            0.5 if aim.detector.gives_probabilities else round(float(aim.detector.scores(source)[0].mean()), 3) + 0.0
        )
        amount = (0 if self.by_lead else self._margins(aim, level)) - cut
        place, sign = _named_class(aim)
        alone = sign * amount * np.eye(classes)[place]
        # Two outputs that mirror each other must move together.
        ways = [alone] if self.by_lead else [alone, alone - alone[::-1]]
        for intercept in _intercepts(model, classes):
            for amounts in ways:
                intercept.add(_holder(copy := deepcopy(model)), amounts)
                if self._has_moved(copy, X, aim, before, cut, amount, _TOLERANCE * spread):
                    return Served(copy, None if self.by_lead else level)
        return None

    def _has_moved(
        self, copy: Any, X: Any, aim: Goal, before: np.ndarray, cut: float, amount: float, tolerance: float
    ) -> bool:
        try:
            after, decisions = self._margins(aim, self.scores(copy, X)), flagged(copy, X, self.goal, None)
        except FeintError:  # it makes no decisions of its own, as a regressor does not
            return False
        if (decisions != (before >= cut))[np.abs(before - cut) > tolerance].any():
            return False
        limit = _SATURATED if self._takes_logarithms(aim) else math.inf
        exact = (np.abs(before) < limit) & (np.abs(after) < limit)
        return self.votes or np.allclose(after[exact], before[exact] + amount, rtol=1e-4, atol=tolerance)


def _named_class(aim: Goal) -> tuple[int, int]:
    """Its position, and 1 if it is flagged or -1 if it is the benign one."""
    if aim.benign is not None:
        return aim.benign, -1
    assert aim.positive is not None
    return aim.positive, 1


def _holder(model: Any) -> Any:
    """The part whose scores and decisions are the model's."""
    if type(model) is TorchRecipe:
        return model.module_
    if isinstance(model, Pipeline | BaseSearchCV | FrozenEstimator) and not why_unknown([model]):
        return _holder(model[-1] if isinstance(model, Pipeline) else getattr(model, "best_estimator_", model.estimator))
    return model


def _intercepts(model: Any, classes: int) -> list[Intercept]:
    onnx = sys.modules.get("onnx")
    if is_module(holder := _holder(model)):
        return import_module("feint.defenses.intercepts.torch").intercepts_of(holder, classes)
    if onnx and isinstance(holder, onnx.ModelProto):
        return import_module("feint.defenses.intercepts.onnx").intercepts_of(holder, classes)
    return [] if why_unknown([holder]) else estimators.intercepts_of(holder)


def _takes_a_wrapper(model: Any) -> bool:
    return isinstance(learner := learner_of(model), BaseEstimator) and is_classifier(learner)


def _thresholded(learner: Any, threshold: float, positive: Any) -> Any:
    """It is put together fitted, and holds the recipe too, so that it can be trained again."""
    if type(learner) in (FixedThresholdClassifier, TunedThresholdClassifierCV):
        learner = getattr(learner, "estimator_", learner.estimator)
    wrapper = FixedThresholdClassifier(cloned(learner), threshold=threshold, pos_label=positive)
    wrapper.estimator_ = deepcopy(learner)
    for name in ("n_features_in_", "feature_names_in_"):
        if hasattr(learner, name):
            setattr(wrapper, name, getattr(learner, name))
    return wrapper
