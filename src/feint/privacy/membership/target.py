"""The model under attack, and the recipe that its shadows are trained by."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import softmax
from sklearn.base import BaseEstimator, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from feint.core.errors import DataError, UnsupportedError, listing
from feint.core.noise_seed import insecure_seed
from feint.models.detector import Detector
from feint.models.function import OTHER
from feint.models.recipe import is_fitted, learner_of
from feint.models.recognise import meet
from feint.models.text import text_detector
from feint.poisoning.intake import learner_for
from feint.poisoning.learner import Fitted, Learner, why_not_trainable
from feint.privacy.membership.pool import Pool


@dataclass(frozen=True, eq=False)
class Target:
    model: Any
    learner: Learner  # with no recipe, it only names the classes
    why_no_shadows: str | None
    labels: np.ndarray  # positions among the learner's classes, or a regression's targets
    answers: np.ndarray  # by row and class, probabilities; for a regression, its predictions
    gives_scores: bool
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, model: Any, recipe: Any, pool: Pool, seed: int) -> Self:
        if recipe is not None and (reason := why_not_trainable(recipe)):
            raise UnsupportedError(f"The recipe cannot be trained. {reason}")
        recipe, last = model if recipe is None else recipe, learner_of(model)
        if not _is_trained(model):
            learner, labels, _ = learner_for(model, pool.labels)
            with insecure_seed(seed):
                fitted = learner.fit_to(pool.X(np.arange(pool.members)), labels[: pool.members], seed)
            target = cls.of(fitted.model, recipe, pool, seed)
            return replace(target, notes=["The model was not fitted, so a copy was trained on the members."])
        if isinstance(last, BaseEstimator) and is_regressor(last):
            learner, labels, _ = learner_for(recipe, pool.labels)
            return cls(model, learner, None, labels, Fitted(learner, model, 0).decisions(pool.X()), True)

        detector, classes, answers = _answers(model, pool)
        labels, notes = _positions(pool, classes, answers)
        learner = learner_for(recipe, np.array(classes, dtype=object))[0]
        order = [classes.index(label) for label in learner.classes]
        reason = why_not_trainable(recipe)
        return cls(model, learner, reason, np.argsort(order)[labels], answers[:, order], detector.gives_scores, notes)


def _is_trained(model: Any) -> bool:
    last = learner_of(model)
    if not (isinstance(last, BaseEstimator) and (is_regressor(last) or is_outlier_detector(last))):
        return is_fitted(model)
    try:
        check_is_fitted(last)
    except NotFittedError:
        return False
    return True


def _answers(model: Any, pool: Pool) -> tuple[Detector, list[Any], np.ndarray]:
    detector, source = (text_detector(model), pool.source) if pool.is_text else meet(model, pool.X())
    present = list(dict.fromkeys(pool.labels.tolist()))
    detector.introduce(source, None, None, present, None)
    if detector.gives_scores:
        scores = detector.scores(source).astype(np.float64)
        # A function's one column of scores is taken for probabilities if it could be.
        is_share = detector.gives_probabilities and scores.min() >= 0
        answers = scores if is_share else softmax(scores, axis=1)
    else:
        answers = np.eye(len(detector.classes))[detector.decisions(source)]
    known = [label != OTHER for label in detector.classes]
    return detector, [label for label in detector.classes if label != OTHER], answers[:, known]


def _positions(pool: Pool, classes: list[Any], answers: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Labels may be words where the model knows only numbers. Its answers then show which is which."""
    codes, present = pd.factorize(pool.labels)
    if set(present) <= set(classes):
        return np.array([classes.index(label) for label in present])[codes], []
    if len(present) != len(classes) or (len(classes) > 2 and set(present) & set(classes)):
        raise DataError(
            f"The rows' labels are {listing(present)}, and the model's classes {listing(classes)}. Give the labels "
            "that it was trained on, and leave out rows of a class that it has not met."
        )
    places = linear_sum_assignment(pd.DataFrame(answers).groupby(codes).mean(), maximize=True)[1]
    pairs = ", ".join(f"{label!r} as {classes[place]!r}" for label, place in zip(present, places, strict=True))
    return places[codes], [f"The labels were matched to the model's classes by its answers: {pairs}."]
