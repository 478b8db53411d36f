"""The containers that rows come in, reduced to three: pandas, NumPy and CSR."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError


def plain_container(X: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The rows in one of the three, and the way back from that to the user's own."""
    if isinstance(X, pd.DataFrame):
        return X, lambda rows: rows
    if hasattr(X, "tocsr"):
        return X.tocsr(), lambda rows: rows.asformat(X.format)
    if (polars := sys.modules.get("polars")) and isinstance(X, polars.DataFrame):
        return pd.DataFrame({column.name: _from_polars(column) for column in X}), partial(_to_polars, X.schema)
    try:
        array = np.asarray(X)
    except ValueError:
        raise DataError("The rows of X differ in length. Give every row the same columns.") from None
    if array.ndim != 2:
        raise DataError(
            f"X must be a table of rows and columns, but this {type(X).__name__} has the shape {array.shape}. "
            "For one row, pass X[[i]] or X.iloc[[i]]."
        )
    return array if array.dtype.kind in "biuf" else np.asarray(X, dtype=object), lambda rows: rows


def take_rows(rows: Any, positions: np.ndarray) -> Any:
    return rows.iloc[positions] if isinstance(rows, pd.DataFrame) else rows[positions]


def _from_polars(column: Any) -> Any:
    polars = sys.modules["polars"]
    if column.dtype == polars.Enum:
        return pd.Categorical(column.to_list(), categories=column.dtype.categories.to_list())
    if column.dtype == polars.Categorical:
        return pd.Categorical(column.to_list())
    if column.null_count() and (column.dtype.is_integer() or column.dtype == polars.Boolean):
        return pd.array(column.to_list())
    return column.to_numpy()


def _to_polars(schema: Any, frame: pd.DataFrame) -> Any:
    polars = sys.modules["polars"]

    def restore(name: str, column: pd.Series) -> Any:
        series = polars.Series(name, column.to_numpy(dtype=object, na_value=None).tolist(), strict=False)
        cast = series.cast(schema[name], strict=False)
        return cast if cast.to_list() == series.to_list() else series

    return polars.DataFrame([restore(name, column) for name, column in frame.items()])
