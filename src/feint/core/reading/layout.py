"""Finds the table in a sheet of cells, and gives its columns the types that a clean file would."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np
import pandas as pd
from pandas.io.common import get_handle

from feint.core.errors import DataError, listing
from feint.core.reading.columns import typed
from feint.core.spelling import plain

HEADER_LINES = 50
"""How far down the header is looked for."""

_NUMBER = re.compile(r"\s*[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class Dialect:
    """What a file cannot say about itself."""

    encoding: str = "utf-8-sig"
    decimal: str | None = None
    missing: tuple[str, ...] = ()
    header: str | None = None  # for a file without one: the names with commas between, or "none"
    numbers: Sequence[str] | None = None  # the only columns that may be numbers with marks in them, if known
    text: Sequence[str] = ()  # columns that are not
    classes: Sequence[Any] = ()  # labels that the model knows

    def __post_init__(self) -> None:
        try:
            "".encode(self.encoding)
        except LookupError:
            raise DataError(f"There is no encoding {self.encoding!r}. Try utf-8, cp1252 or utf-16.") from None
        if self.decimal not in (None, ".", ","):
            raise DataError(f"The decimal mark must be a point or a comma, not {self.decimal!r}.")

    @property
    def is_numbered(self) -> bool:
        """Whether the columns are known only by their positions."""
        return plain(self.header or "") == "none"

    def may_be_numeric(self, column: str) -> bool:
        wanted = self.numbers is None or self.is_numbered or plain(column) in map(plain, self.numbers)
        return wanted and plain(column) not in map(plain, self.text)


class Sheet(NamedTuple):
    table: pd.DataFrame
    cells: Callable[[], pd.DataFrame] | None = None  # the same as it is written, if the file does not keep types
    has_null: bool = False  # whether the format has a mark of its own for a missing value, so that NA is always text


@contextmanager
def opened(path: Path, dialect: Dialect) -> Iterator[TextIO]:
    with get_handle(path, "r", encoding=dialect.encoding, compression="infer") as handles:
        yield handles.handle


def find_header(rows: list[list[str]], label: str) -> int:
    """The first full-width row that names the label. Titles above it are narrower."""
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wide = [i for i, width in enumerate(widths) if width > max(widths) / 2]
    named = [i for i in wide if any(plain(cell) == plain(label) for cell in rows[i])]
    return (named or wide or [0])[0]


def given_header(dialect: Dialect, width: int, label: str) -> list[str]:
    """The names that the user gave to a file without a header."""
    if not dialect.is_numbered:
        if len(names := str(dialect.header).split(",")) != width:
            raise DataError(f"It has {width} columns, and --header names {len(names)}. Name each, or give none.")
        return names
    if not label.removeprefix("-").isdecimal() or not -width <= int(label) < width:
        raise DataError(f"Without a header, --label is a column's position, from 0 to {width - 1}, or -1 for the last.")
    return [label if j == int(label) % width else str(j) for j in range(width)]


def check_header(header: list[str], below: list[list[str]], label: str) -> None:
    """Refuse a header that looks like the rows below it, since it is the first of them."""
    names = {j: name.strip() for j, name in enumerate(header) if name.strip()}
    labels = {j for j, name in names.items() if plain(name) == plain(label)}
    is_whole = all(map(str.isdecimal, names.values()))
    if labels and is_whole and all(int(a) < int(b) for a, b in pairwise(names.values())):
        return  # numbered columns, as pandas writes them
    alike = {
        j
        for j, name in names.items()
        if _NUMBER.fullmatch(name) or any(j < len(row) and row[j].strip() == name for row in below if row != header)
    }
    if alike and 2 * len(alike) >= len(names) and labels <= alike:
        raise DataError(
            f"It seems to have no header, since it starts with {listing(names.values(), 4)}. Add one, name the columns "
            "with --header a,b,c, or give --header none and the label's position, as in --label=-1."
        )


def check_names(names: Sequence[str]) -> None:
    if repeated := [name for name, count in Counter(names).items() if name and count > 1]:
        raise DataError(f"The header names {listing(repeated)} more than once. Rename or remove the repeats.")


def tidy(table: pd.DataFrame, header: list[str], dialect: Dialect) -> tuple[pd.DataFrame, list[int]]:
    """Drop empty rows and columns, trim spaces, and return to NumPy's dtypes. Also returns the columns kept.

    It empties the table that it is given.
    """
    check_names(names := [name.strip() for name in header])
    columns, kept, filled = {}, [], np.zeros(len(table), dtype=bool)
    for j, (name, own) in enumerate(zip(names + [""] * table.shape[1], list(table), strict=False)):
        if (column := table.pop(own)).dtype.kind == "O":
            column = column.astype("string").str.strip()
            column = column.mask(column.isin(["", *dialect.missing]))
        if name or column.notna().any():
            columns[name or own], filled = column, filled | column.notna().to_numpy()
            kept.append(j)
    # Columns are handed on one at a time, so that a large table is never held twice.
    narrowed = {name: typed(columns.pop(name)[filled]) for name in list(columns)}
    return pd.DataFrame(narrowed, copy=False), kept


def blanked(column: pd.Series, dialect: Dialect) -> pd.Series:
    """Without the user's marks for a missing value, in a column whose cells have types."""
    if not dialect.missing or column.dtype.kind in "bmM":
        return column
    if column.dtype.kind == "O":
        return column.mask(column.astype("string").isin(dialect.missing))
    marked = column.isin([float(mark) for mark in dialect.missing if _NUMBER.fullmatch(mark) and "," not in mark])
    return column.mask(marked) if marked.any() else column
