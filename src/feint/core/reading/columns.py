"""Tells from a column's cells whether it holds numbers, flags or text."""

from collections.abc import Collection
from contextlib import suppress

import numpy as np
import pandas as pd
from pandas._libs.parsers import STR_NA_VALUES

MISSING_WORDS = frozenset(STR_NA_VALUES) - {""}
"""NA, None, null and the like. Among numbers they mark a missing value, and among text they are text."""

_FLAGS = {"true": True, "false": False}


def typed(column: pd.Series, missing_words: Collection[str] = MISSING_WORDS) -> pd.Series:
    """In the NumPy dtype that its cells call for. Digits with leading zeros are codes, and stay text."""
    if column.dtype.kind in "mM":
        return column
    if column.dtype.kind == "O" and column.notna().any():
        rest = column.mask(column.isin(missing_words))
        if rest.isna().all() and column.nunique() > 1:
            return as_text(column)
        if as_numbers(first := rest.dropna().head(1)) is None and not first.str.casefold().isin(_FLAGS).all():
            return as_text(column)  # most text is told by one cell
        if (numbers := as_numbers(rest)) is not None:
            return as_text(rest) if has_leading_zeros(rest) else numbers
        flags = rest.str.casefold().map(_FLAGS)
        if (flags.isna() != rest.isna()).any():
            return as_text(column)
        column = flags.astype("boolean")
    return _in_numpy(column)


def as_text(column: pd.Series) -> pd.Series:
    return pd.Series(column.to_numpy(dtype=object, na_value=np.nan), index=column.index)


def as_numbers(column: pd.Series) -> pd.Series | None:
    """None unless every cell is a number or is blank."""
    with suppress(ValueError, TypeError):
        cells = as_text(column).astype(object)
        numbers = pd.to_numeric(cells)
        if numbers.dtype.kind in "iuf" and (numbers.isna() == cells.isna()).all():
            return cells.astype(np.float64) if numbers.dtype.kind == "f" else numbers  # to the last digit
    return None


def has_leading_zeros(column: pd.Series) -> bool:
    cells = pd.Series(column.dropna().unique(), dtype="string").str.strip()
    return bool(cells.str.fullmatch(r"0\d+").any() and cells.str.fullmatch(r"\d*").all())


def from_objects(column: pd.Series) -> pd.Series:
    """Cells that have types of their own. A mix of text and others is left as text, for `typed` to settle."""
    kind = pd.api.types.infer_dtype(column, skipna=True)
    if kind == "boolean":
        return column.astype("boolean")
    if kind in ("integer", "floating", "mixed-integer-float", "empty", "datetime"):
        return column.where(column.notna(), np.nan).infer_objects()
    return column.astype("string")


def _in_numpy(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "O" and column.isna().all():
        return pd.Series(np.nan, index=column.index)
    return column.astype(np.float64 if column.isna().any() else getattr(column.dtype, "numpy_dtype", column.dtype))
