"""Finds the table in a sheet of cells, and gives its columns the types that a clean file would."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from feint.core.errors import DataError, listing
from feint.core.spelling import plain

HEADER_LINES = 50
"""How far down the header is looked for."""


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    header: str | None = None  # for a file without one: the names with commas between, or "none"
    numbers: Sequence[str] | None = None  # the only columns that may be numbers with marks in them, if known
    text: Sequence[str] = ()  # columns that are not

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The decimal mark must be a point or a comma, not {self.decimal!r}.")

    def may_be_numeric(self, column: str) -> bool:
        wanted = self.numbers is None or plain(column) in map(plain, self.numbers)
        return wanted and plain(column) not in map(plain, self.text)


def find_header(rows: list[list[str]], label: str) -> int:
    """The first full-width row that names the label. Titles above it are narrower."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wide = [i for i, width in enumerate(widths) if width > max(widths) / 2]
    named = [i for i in wide if any(plain(cell) == plain(label) for cell in rows[i])]
    return (named or wide or [0])[0]


def tidy(table: pd.DataFrame, header: list[str], dialect: Dialect) -> tuple[pd.DataFrame, list[int]]:
    """Drop empty rows and columns, trim spaces, and return to NumPy's dtypes. Also returns the columns kept.

    It empties the table that it is given.
    """
    names = [name.strip() for name in header]
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(f"The header names {listing(repeated)} more than once. Rename or remove the repeats.")
    columns, kept, filled = {}, [], np.zeros(len(table), dtype=bool)
    for j, (name, own) in enumerate(zip(names + [""] * table.shape[1], list(table), strict=False)):
        if (column := table.pop(own)).dtype.kind == "O":
            column = column.astype("string").str.strip()
            column = column.mask(column.isin(["", *dialect.missing]))
        if name or column.notna().any():
            columns[name or own], filled = column, filled | column.notna().to_numpy()
            kept.append(j)
    # Columns are handed on one at a time, so that a large table is never held twice.
    narrowed = {name: _narrow(columns.pop(name)[filled]) for name in list(columns)}
    return pd.DataFrame(narrowed, copy=False), kept


def _narrow(column: pd.Series) -> pd.Series:
    if column.dtype.kind == "O" and column.notna().any():
        try:
            column = pd.to_numeric(column)
        except ValueError:
            flags = column.str.casefold().map({"true": True, "false": False})
            if flags.notna().all():
                return flags.astype(bool)
            return pd.Series(column.to_numpy(dtype=object, na_value=np.nan), index=column.index)
    if column.dtype.kind in "mM":
        return column
    return column.astype(np.float64 if column.isna().any() else getattr(column.dtype, "numpy_dtype", column.dtype))
