"""The containers that rows come in, reduced to three: pandas, NumPy and CSR."""

import math
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError

_FROM_POLARS = "feint_from_polars"  # among the `attrs` of a frame that stands for a polars one


def plain_container(X: Any) -> tuple[Any, Callable[[Any], Any]]:
    """The rows in one of the three, and the way back from that to the user's own."""
    if isinstance(X, pd.DataFrame):
        return X, lambda rows: rows
    if hasattr(X, "tocsr"):
        return X.tocsr(), lambda rows: rows.asformat(X.format)
    if (frame := without_polars(X)) is not X:
        floats = (column for column in X if column.dtype.is_float() and not column.null_count())
        return frame, partial(_to_polars, X.schema, {column.name for column in floats if column.is_nan().any()})
    try:
        array = as_array(X)
    except ValueError:
        raise DataError("The rows of X differ in length. Give every row the same columns.") from None
    if array.ndim == 1 and len(array) and isinstance(array[0], str | bytes):
        raise DataError("This takes a table, and X is a list of texts. Those go to evade, audit, poison and sanitize.")
    if array.ndim < 2:
        raise DataError(
            f"X must be a table of rows and columns, but this {type(X).__name__} has the shape {array.shape}. "
            "For one row, pass X[[i]] or X.iloc[[i]]."
        )
    array, shape = array if array.dtype.kind in "biuf" else np.asarray(X, dtype=object), array.shape[1:]
    flat = array.reshape(len(array), math.prod(shape)) if len(shape) > 1 else array
    if _is_tensor(X):
        return flat, partial(_to_tensor, X.new_empty(0), shape)
    return flat, lambda rows: rows.reshape(len(rows), *shape) if len(shape) > 1 else rows


def as_given(rows: Any) -> Any:
    """A frame that stands for a polars one, as that again. scikit-learn reads its blanks and floats in other ways."""
    if not (stands_for_polars(rows) and all(isinstance(name, str) for name in rows.columns)):
        return rows
    return sys.modules["polars"].DataFrame([_polars_series(column) for _, column in rows.items()])


def stands_for_polars(rows: Any) -> bool:
    return isinstance(rows, pd.DataFrame) and _FROM_POLARS in rows.attrs


def without_polars(rows: Any) -> Any:
    """A transformer's output, with a polars frame as a pandas one that stands for it."""
    if not ((polars := sys.modules.get("polars")) and isinstance(rows, polars.DataFrame)):
        return rows
    frame = pd.DataFrame({column.name: _from_polars(column) for column in rows})
    frame.attrs[_FROM_POLARS] = True
    return frame


def row_shape(X: Any) -> tuple[int, ...]:
    """The shape of one row, if it has several axes, as an image does."""
    shape = tuple(np.shape(X)[1:])
    return shape if len(shape) > 1 else ()


def as_array(values: Any) -> np.ndarray:
    """Also for a PyTorch tensor that is on another device, or is tracked for gradients."""
    if not _is_tensor(values):
        return np.asarray(values)
    return (values.float() if values.dtype == sys.modules["torch"].bfloat16 else values).numpy(force=True)


def take_rows(rows: Any, positions: np.ndarray) -> Any:
    return rows.iloc[positions] if isinstance(rows, pd.DataFrame) else rows[positions]


def _is_tensor(values: Any) -> bool:
    return (torch := sys.modules.get("torch")) is not None and isinstance(values, torch.Tensor)


def _to_tensor(like: Any, shape: tuple[int, ...], rows: np.ndarray) -> Any:
    tensor = sys.modules["torch"].tensor(rows.reshape(len(rows), *shape), device=like.device)
    narrowed = tensor.to(like.dtype)
    return narrowed if tensor.dtype == like.dtype or (narrowed == tensor).all() else tensor


def _from_polars(column: Any) -> Any:
    polars = sys.modules["polars"]
    if column.dtype == polars.Enum:
        return pd.Categorical(column.to_list(), categories=column.dtype.categories.to_list())
    if column.dtype == polars.Categorical:
        return pd.Categorical(column.to_list())
    if column.dtype == polars.String:
        return pd.Series(column.to_numpy(), dtype=object)  # pandas's own dtype for text would turn None into NaN
    if column.null_count() and (column.dtype.is_integer() or column.dtype == polars.Boolean):
        blank = "Int64" if column.dtype.is_integer() else "boolean"  # nulls alone do not show their type
        return pd.array(column.to_list(), blank if column.null_count() == len(column) else None)
    return column.to_numpy()


def _polars_series(column: pd.Series) -> Any:
    polars = sys.modules["polars"]
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return polars.Series(column.name, column.to_numpy(), nan_to_null=True)
    series = polars.Series(column.name, column.to_numpy(dtype=object, na_value=None).tolist(), strict=False)
    if series.dtype == polars.Null:
        series = series.cast(polars.String if column.dtype.kind == "O" else polars.Float64)
    return series.cast(polars.Categorical) if column.dtype == "category" and series.dtype == polars.String else series


def _to_polars(schema: Any, with_nan: set[str], frame: pd.DataFrame) -> Any:
    """A missing float is a null, except in the columns that have only NaN for it."""

    def restore(name: str, series: Any) -> Any:
        cast = series.cast(schema[name], strict=False)
        series = cast if cast.to_list() == series.to_list() else series
        return series.fill_null(math.nan) if name in with_nan else series

    return sys.modules["polars"].DataFrame([restore(name, _polars_series(column)) for name, column in frame.items()])
