"""Asks a model which values it accepts, where its reading alone cannot say."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feint.core.table import Table
from feint.models.refusals import fill_answers

_VALUES_AT_ONCE = 2**22


@dataclass(frozen=True)
class Acceptance:
    """Each value is tried once, in the table's first row."""

    predict: Callable[[Any], np.ndarray]
    answers: dict[tuple[int, str], bool] = field(default_factory=dict)

    def __call__(self, table: Table, columns: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        """Whether the model gives an answer when each of these columns holds its number."""
        keys = [(j, repr(table.values(j, numbers[[i]])[0])) for i, j in enumerate(columns.tolist())]
        new, size = (
            [i for i, key in enumerate(keys) if key not in self.answers],
            _VALUES_AT_ONCE // len(table.names) + 1,
        )
        for part in (new[start : start + size] for start in range(0, len(new), size)):
            accepted = ~self._refused(table, columns[part], numbers[part])
            self.answers.update(zip([keys[i] for i in part], accepted.tolist(), strict=True))
        return np.array([self.answers[key] for key in keys], dtype=bool)

    def _refused(self, table: Table, columns: np.ndarray, numbers: np.ndarray) -> np.ndarray:
        rows = np.zeros(len(columns), dtype=np.int64)
        points = table.numbers[rows]
        points[np.arange(len(rows)), columns] = numbers
        # These values are meant to be odd, and the model's warnings about them are of no use to its owner.
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return fill_answers(
                rows.copy(),
                lambda part: self.predict(table.rebuild(rows[part], points[part])),
                lambda: self.predict(table.take(rows[:1]).source),
            )
