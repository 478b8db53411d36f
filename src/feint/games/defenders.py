"""The defender's moves: each turns training rows into a model in service."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from feint.core.errors import FeintError, ModelError, UnsupportedError
from feint.core.thresholds import threshold_at
from feint.defenses.folds import fitted, labelled
from feint.defenses.result import HardeningResult
from feint.defenses.runner import harden
from feint.defenses.sanitizers.runner import sanitize
from feint.defenses.scoring import flagged, suspicion
from feint.evasion.goal import Goal
from feint.games.board import Board, Labelled, Rules
from feint.models.classes import in_model_classes
from feint.models.recipe import (
    as_rival,
    is_module,
    learner_of,
    library_of,
    numbers_its_classes,
    unfitted_copy,
    why_no_recipe,
)
from feint.models.recognise import meet


@dataclass(frozen=True)
class Plain:
    """Trains the estimator as it is. A bare estimator stands for this."""

    model: Any

    def __post_init__(self) -> None:
        if reason := why_no_recipe(self.model):
            raise UnsupportedError(f"{type(self).__name__} cannot use this model. {reason}")

    def train(self, rows: Labelled, rules: Rules) -> Any:
        recipe = unfitted_copy(self.model, rules.seed)
        if rules.role == "positive" and getattr(learner_of(recipe), "positive", False) is None:
            learner_of(recipe).set_params(positive=rules.label)  # one that anticipates the attacker must know whose
        return fitted(recipe, rows.X, rows.y, **rules.named, seed=rules.seed)


@dataclass(frozen=True)
class Hardened(Plain):
    """Trains by `feint.harden`, against the game's threat. Its `method` is as there; trying them all takes minutes."""

    method: Any = None

    def train(self, rows: Labelled, rules: Rules) -> Any:
        model = super().train(rows, rules)
        settings: dict[str, Any] = {"threshold": rules.threshold, "fpr": rules.fpr, **rules.named}
        settings |= {"model_class": _numbered_class(model, rows, rules), "seed": rules.seed, "n_jobs": rules.n_jobs}
        return harden(model, rows.X, rows.y, rules.budgeted("Hardening"), self.method, **settings)


@dataclass(frozen=True)
class Sanitized(Plain):
    """Leaves out the rows that `feint.sanitize` would, and trains on the rest. `defense` and `trusted` are as there."""

    defense: Any = None
    trusted: tuple[Any, Any] | None = None

    def train(self, rows: Labelled, rules: Rules) -> Any:
        return super().train(rows.take(self._screened(rows, rules).keep), rules)

    def admits(self, rows: Labelled, rules: Rules) -> Callable[[Any, Any], Any]:
        """The filter on training rows that a poisoner has to pass."""
        return self._screened(rows, rules).passes

    def _screened(self, rows: Labelled, rules: Rules) -> Any:
        settings = {"seed": rules.seed, "n_jobs": rules.n_jobs, **rules.named}
        return sanitize(self.model, rows.X, rows.y, self.trusted, self.defense, **settings)


@dataclass(frozen=True)
class Own:
    """The user's function from rows and labels to a fitted model."""

    function: Callable[[Any, Any], Any]

    def train(self, rows: Labelled, rules: Rules) -> Any:
        return self.function(rows.X, rows.y)


@dataclass(frozen=True)
class Fixed:
    """A model that cannot be trained again."""

    model: Any

    def train(self, rows: Labelled, rules: Rules) -> Any:
        return self.model


Defender = Plain | Own | Fixed


def as_defender(given: Any) -> Defender:
    if isinstance(given, Plain):
        return given
    if isinstance(given, type):
        raise FeintError(f"A defense is the class {given.__name__}. Pass an instance, as in {given.__name__}().")
    if not why_no_recipe(given):
        return Plain(given)
    if hasattr(given, "predict") or is_module(given) or isinstance(given, HardeningResult) or library_of(given):
        return Fixed(given)
    if callable(given):
        return Own(given)
    raise FeintError(
        f"{given!r} is no defense. Give an estimator, feint.games.Hardened or Sanitized of one, or a function that "
        "takes rows and labels and returns a fitted model."
    )


def as_attacker_has(defender: Defender, seed: int) -> Defender:
    """With their own seeds and keys. Whatever a user's function keeps secret, they have too."""
    return replace(defender, model=as_rival(defender.model, seed)) if isinstance(defender, Plain) else defender


@dataclass(frozen=True, eq=False)
class Deployed:
    model: Any
    goal: dict[str, Any]  # `positive` or `benign`, and the model's own class
    threshold: float | None
    unhardened: bool  # whether hardening found nothing that helps, and so gave back the original

    @classmethod
    def of(cls, defender: Defender, board: Board, keep: "Deployed | None" = None, retune: bool = False) -> "Deployed":
        """`keep` is the model in service before. A threshold that was set by a rate stays its, unless retuned."""
        rules, rows = board.rules, board.evaluation
        model, threshold = defender.train(board.training.copy(), rules), rules.threshold
        if model is None:
            raise ModelError("The defense returned None. It must return the fitted model.")
        unhardened = isinstance(model, HardeningResult) and model.method is None
        if isinstance(model, HardeningResult):
            model, goal, threshold = model.model, model.goal, model.threshold
        elif keep is not None and not isinstance(defender, Plain):
            goal = keep.goal  # matching classes to labels by agreement would undo poison that swaps them
        else:
            own = _numbered_class(model, board.training, rules) if isinstance(defender, Plain) else None
            thresholded = threshold is not None or rules.fpr is not None
            goal = labelled(model, rows.X, rows.y, rules.named | {"model_class": own}, thresholded)[2]
            if not thresholded:  # refuses a function's scores, which would else be cut at 0
                Goal.of(*meet(model, rows.X), None, goal.get("positive"), goal.get("benign"), None)
        if rules.fpr is not None and keep is not None and not retune:
            threshold = keep.threshold
        elif rules.fpr is not None:
            threshold = _threshold_for(rules.fpr, model, goal, rows.take(~rules.malicious(rows.y)).X)
        return cls(model, goal, threshold, unhardened)

    def fresh(self) -> "Deployed":
        """So that nothing one attacker does, or that the model remembers of it, reaches the next."""
        return replace(self, model=deepcopy(self.model)) if isinstance(self.model, BaseEstimator) else self

    def flags(self, X: Any) -> np.ndarray:
        return flagged(self.model, X, self.goal, self.threshold)

    def in_own_classes(self, y: np.ndarray, rules: Rules) -> np.ndarray:
        classes = np.asarray(getattr(self.model, "classes_", [0, 1])).tolist()
        same_words = set(y.tolist()) <= set(classes) and rules.label in self.goal.values()
        return y if same_words else np.array(in_model_classes(y, rules.label, self.goal, classes).tolist())


def _threshold_for(fpr: float, model: Any, goal: dict[str, Any], benign: Any) -> float:
    return threshold_at(fpr, suspicion(model, benign, goal), 1 if hasattr(model, "predict_proba") else np.inf)


def _numbered_class(model: Any, rows: Labelled, rules: Rules) -> int | None:
    """Where Feint had to number the classes, it made the malicious one 1."""
    present = np.unique(rows.y).tolist()
    renumbered = numbers_its_classes(model) and present != list(range(len(present)))
    return int(rules.role == "positive") if renumbered else None
