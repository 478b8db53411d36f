"""A model's suspicion of each row, and whether it flags it."""

from typing import Any

import numpy as np

from feint.evasion.goal import Goal
from feint.models.recognise import meet


def aim_of(model: Any, X: Any, goal: dict[str, Any], threshold: float | None = None) -> tuple[Goal, Any]:
    """The goal on this model, and the rows in a container that it takes."""
    detector, source = meet(model, X)
    detector.introduce(source, goal.get("positive"), goal.get("benign"), [], None)
    return Goal.of(detector, source, None, goal.get("positive"), goal.get("benign"), threshold), source


def suspicion(model: Any, X: Any, goal: dict[str, Any]) -> np.ndarray:
    """What a threshold is compared with."""
    aim, source = aim_of(model, X, goal)
    return aim.suspicion(aim.detector.scores(source))


def flagged(model: Any, X: Any, goal: dict[str, Any], threshold: float | None) -> np.ndarray:
    aim, source = aim_of(model, X, goal, threshold)
    return ~aim.met(aim.classes_given(source), aim.leave)
