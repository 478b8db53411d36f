"""The defense that `feint.poison` is given as `inside`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from feint.core.errors import FeintError
from feint.poisoning.rows import Rows

RowFilter = Callable[[Any, Any], Any]
"""From rows and labels, as the user holds them, to a boolean for each row."""


@dataclass(frozen=True)
class LearntFilter:
    """A filter that is learnt from the training rows, and so from any poison among them.

    Attributes:
        passes: The filter as it stands. Calling this object calls it.
        keeps: Learns it anew from a whole training set, and says which of those rows it keeps.
    """

    passes: RowFilter
    keeps: RowFilter

    def __call__(self, X: Any, y: Any) -> Any:
        return self.passes(X, y)


def let_in(inside: RowFilter, classes: tuple[Any, ...], rows: Rows) -> np.ndarray:
    answers = np.asarray(inside(rows.X, np.array(classes)[rows.labels] if classes else rows.labels))
    if answers.shape != (len(rows),) or answers.dtype != bool:
        raise FeintError(f"inside must return one boolean per row, not {answers.dtype} of shape {answers.shape}.")
    return answers
