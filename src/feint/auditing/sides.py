"""Columns that describe rows without being features: groups to break results down by, and amounts at stake."""

from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError, suggestion
from feint.core.spelling import one_spelling
from feint.core.validation import refuse_given

MOST_GROUPS = 1000


def group_column(X: Any, by: Any, rows: np.ndarray, role: str = "by") -> tuple[str | None, np.ndarray | None]:
    if by is None:
        return None, None
    name, column = _column(X, by, role, rows)
    groups = _names(column)
    if (count := len(set(groups))) > MOST_GROUPS:
        raise DataError(
            f"{name!r} has {count:,} values, over the limit of {MOST_GROUPS:,} groups. Break down by a coarser column."
        )
    return name, groups


def groups_of_both(X: Any, by: Any, train: tuple[Any, Any] | None, train_by: Any) -> tuple[Any, Any] | None:
    """By training row, and by row of X. Without `train_by`, only a column's name gives the training rows' groups."""
    if train is None or by is None:
        refuse_given("gives the training rows' groups. Give train and by too, or leave it out.", train_by=train_by)
        return None
    name = by if isinstance(by, str) else getattr(by, "name", None)
    if train_by is None and isinstance(train[0], pd.DataFrame) and name in train[0].columns:
        train_by = train[0][name]
    if train_by is None:
        return None
    if np.shape(train_by) != (len(train[1]),):
        raise DataError(f"The training rows' groups must be one value for each of the {len(train[1]):,} rows.")
    return _names(pd.Series(np.asarray(train_by, dtype=object))), group_column(X, by, np.arange(X.shape[0]))[1]


def _names(column: pd.Series) -> np.ndarray:
    spelt = one_spelling(column.to_numpy(dtype=object))
    # One blank turns a column of whole numbers into floats, and both sides must name a group alike.
    values = [int(value) if isinstance(value, float) and value.is_integer() else value for value in spelt]
    return np.array(["(blank)" if pd.isna(value) else str(value) for value in values], dtype=object)


def weight_column(X: Any, weight: Any, rows: np.ndarray) -> tuple[str | None, np.ndarray | None]:
    if weight is None:
        return None, None
    name, column = _column(X, weight, "weight", rows)
    weights = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise DataError(
            f"The weight {name!r} is {str(column.tolist()[wrong[0]])!r} in row {rows[wrong[0]]}. Give every "
            "malicious row a number of 0 or more."
        )
    if not weights.any():
        raise DataError(f"The weight {name!r} is 0 in every malicious row. Weigh by another column.")
    return name, weights


def _column(X: Any, given: Any, role: str, rows: np.ndarray) -> tuple[str, pd.Series]:
    if isinstance(given, str):
        names = X.columns.tolist() if isinstance(X, pd.DataFrame) else []
        if given not in names:
            hint = suggestion(given, names) if names else "Pass a value for each row instead."
            raise DataError(f"{role} names {given!r}, which is no column. {hint}")
        return given, X[given].iloc[rows]
    if np.shape(given) != (X.shape[0],):
        raise DataError(f"{role} must be a column's name, or one value for each of the {X.shape[0]:,} rows.")
    return str(getattr(given, "name", None) or role), pd.Series(np.asarray(given, dtype=object)[rows])
