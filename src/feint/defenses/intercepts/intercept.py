"""What each library's file gives."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Intercept(NamedTuple):
    """A place where constants might be added. The caller checks on rows that they had that effect."""

    add: Callable[[Any, np.ndarray], None]  # takes a copy of the model, which it edits, and an amount for each class
    votes: bool = False  # whether it adds to the probabilities themselves, and then scales them to a total of 1


def by_sum(amounts: np.ndarray, sums: int) -> np.ndarray:
    """A model with one sum for two classes scores the second."""
    return np.diff(amounts) if sums == 1 else amounts


def added_votes(amounts: np.ndarray) -> tuple[np.ndarray, float]:
    """What to add to each class's share so that none turns negative, and the new total of the shares."""
    added = amounts - amounts.min()
    return added, 1 + float(added.sum())
