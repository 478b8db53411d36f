"""Columns that describe rows without being features: groups to break results down by, and amounts at stake."""

from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError, suggestion
from feint.core.spelling import one_spelling

MOST_GROUPS = 1000


def group_column(X: Any, by: Any, rows: np.ndarray) -> tuple[str | None, np.ndarray | None]:
    if by is None:
        return None, None
    name, column = _column(X, by, "by", rows)
    groups = np.array(
        ["(blank)" if pd.isna(value) else str(value) for value in one_spelling(column.to_numpy(dtype=object))],
        dtype=object,
    )
    if (count := len(set(groups))) > MOST_GROUPS:
        raise DataError(
            f"{name!r} has {count:,} values, over the limit of {MOST_GROUPS:,} groups. Break down by a coarser column."
        )
    return name, groups


def weight_column(X: Any, weight: Any, rows: np.ndarray) -> tuple[str | None, np.ndarray | None]:
    if weight is None:
        return None, None
    name, column = _column(X, weight, "weight", rows)
    weights = pd.to_numeric(column, errors="coerce").to_numpy(dtype=np.float64, na_value=np.nan)
    if len(wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))):
        raise DataError(
            f"The weight {name!r} is {column.tolist()[wrong[0]]!r} in row {rows[wrong[0]]}. Give every malicious row "
            "a number of 0 or more."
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
