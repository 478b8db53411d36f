"""Rows as JSON values, and JSON values as answers."""

import json
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError
from feint.models.served.faults import Fault
from feint.models.suspects import suspects


def plain(values: Any) -> list[Any]:
    """A column or an array as Python's own values, with None for a blank."""
    objects = np.array(values.astype(object))
    objects[pd.isna(objects)] = None
    return objects.tolist()


def as_json(request: dict[str, Any], rows: Any) -> bytes:
    """Python writes the shortest digits that give a float back exactly, where pandas would round it."""
    try:
        return json.dumps(request, allow_nan=False, separators=(",", ":"), default=_simpler).encode()
    except TypeError as error:
        raise DataError(f"The rows hold {error}, which JSON cannot carry. Convert them to text or numbers.") from None
    except ValueError:
        raise DataError(
            f"The rows hold infinity, which JSON cannot carry.{suspects(rows)} Use a number or a blank for it."
        ) from None


def _simpler(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, np.bool_ | np.integer | np.floating):
        return value.item()
    raise TypeError(f"values of the type {type(value).__name__}")


def as_answers(values: Any, rows: int) -> np.ndarray:
    """A label, a score or several scores for each row."""
    fix = "It must give each row a label, a score or the same number of scores."
    answers = np.array(values, dtype=object)
    if answers.ndim == 0 or len(answers) != rows:
        raise Fault(f"gave {len(answers) if answers.ndim else 'no list of'} answers to {rows} rows", fix)
    kinds = set(map(type, answers.ravel()))
    if kinds == {str} and answers.size == rows:
        return answers.ravel()
    if not kinds or not kinds <= {bool, int, float} or answers.ndim > 2:
        raise Fault("gave answers that are blank, nested, uneven or of mixed types", fix)
    return np.array(values)
