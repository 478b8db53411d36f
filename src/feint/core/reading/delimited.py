"""CSV and its relatives, compressed or not."""

import csv
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self

import pandas as pd

from feint.core.errors import DataError
from feint.core.reading.columns import has_leading_zeros
from feint.core.reading.expansion import is_mostly_padding
from feint.core.reading.layout import (
    HEADER_LINES,
    Dialect,
    Sheet,
    check_header,
    find_header,
    given_header,
    opened,
    tidy,
)
from feint.core.reading.numbers import hides_numbers, plain_numbers
from feint.core.reading.quoting import stray_quote
from feint.core.spelling import plain

_SEPARATORS = (",", ";", "\t", "|", " ")
_MOST_COLUMNS = 1_000_000
_LEADING_ZERO = re.compile(r"0[0-9](?<![\w.:/-]0.)")


@dataclass(frozen=True)
class _File:
    path: Path
    dialect: Dialect
    separator: str
    start: int  # the header's line or, if there is none, the first row's
    header: list[str]
    quoting: Literal[0, 3] = csv.QUOTE_MINIMAL

    def parse(self, **options: Any) -> pd.DataFrame:
        usual: dict[str, Any] = {
            "sep": self.separator,
            "quoting": self.quoting,
            "index_col": False,
            "skipinitialspace": True,
        }
        usual |= {"low_memory": False, "na_values": list(self.dialect.missing)}
        if self.dialect.header:
            usual |= {"header": None, "names": [name.strip() or f"Unnamed: {j}" for j, name in enumerate(self.header)]}
        with (
            opened(self.path, self.dialect) as file,
            warnings.catch_warnings(action="error", category=pd.errors.ParserWarning),
        ):
            for _ in range(self.start):
                file.readline()
            return pd.read_csv(file, **usual | options)

    @property
    def width(self) -> int:
        """Up to the last column that has a name."""
        return max((j + 1 for j, name in enumerate(self.header) if name.strip()), default=0)


@dataclass
class _Survey:
    """What one quick pass over the text tells. It spares most files the closer looks."""

    size: int = 0
    lines: int = 0
    has_quotes: bool = False
    has_zeros: bool = False  # leading ones
    needs_skipping: bool = False  # of the spaces before a value

    @classmethod
    def of(cls, file: _File) -> Self:
        found = cls(needs_skipping=file.separator == " ")
        with opened(file.path, file.dialect) as text:
            while piece := text.read(2**22) + text.readline():
                found.size += len(piece)
                found.lines += piece.count("\n")
                found.has_quotes |= '"' in piece
                found.has_zeros = found.has_zeros or bool(_LEADING_ZERO.search(piece))
                found.needs_skipping |= found.has_quotes and f'{file.separator} "' in piece
        return found


def read_delimited(path: Path, label: str, dialect: Dialect) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), 2**30))
    file = _layout(path, label, dialect)
    survey = _Survey.of(file)
    if survey.has_quotes:
        file = _with_quoting(file, label)
    if is_mostly_padding(survey.lines, len(file.header), survey.size):
        _check_row_lengths(file)
    try:
        table = _typed(file)
        if table.iloc[:, -1].isna().any():
            _check_row_lengths(file)
        hidden = (hides_numbers(each, file.separator) and dialect.may_be_numeric(name) for name, each in table.items())
        if file.separator == ";" or dialect.decimal or any(hidden):
            table = plain_numbers(file.parse(dtype="string"), file.separator, dialect)
        _restore_text(table, file, survey.has_zeros)
    except (pd.errors.ParserError, pd.errors.ParserWarning) as error:
        _check_row_lengths(file)
        raise DataError(f"It is not a well-formed table: {str(error).strip()}. Look for a stray quote.") from None
    table, kept = tidy(table, file.header, dialect)

    @cache
    def cells() -> pd.DataFrame:
        # Spaces may belong to a category, but a quote after one opens a value only if they are skipped.
        written = file.parse(dtype=object, na_filter=False, skipinitialspace=survey.needs_skipping)
        return written.iloc[table.index, kept].set_axis(table.columns, axis=1)

    return Sheet(table, cells)


def _layout(path: Path, label: str, dialect: Dialect) -> _File:
    """The separator and the header: those that find the label, and else the most columns."""
    with opened(path, dialect) as file:
        lines = list(islice(file, HEADER_LINES))
    if not any(map(str.strip, lines)):
        raise DataError("It is empty.")
    if any("\0" in line for line in lines):
        raise UnicodeError
    if any(sum(map(line.count, _SEPARATORS)) > _MOST_COLUMNS for line in lines[:1]):
        raise DataError(f"Its first line has over {_MOST_COLUMNS:,} columns. Check that it is a table.")
    guesses = []
    for separator in _SEPARATORS:
        rows = [_cells(line, separator) for line in lines]
        start = next(i for i, line in enumerate(lines) if line.strip()) if dialect.header else find_header(rows, label)
        width = len(rows[start])
        named = not dialect.header and width > 1 and any(plain(name) == plain(label) for name in rows[start])
        regular = sum(len(row) == width for row in rows[start:]) * (width > 1)
        guesses.append(((named, regular, separator != " ", width), separator, start, rows))
    _, separator, start, rows = max(guesses, key=lambda guess: guess[0])
    if dialect.header:
        return _File(path, dialect, separator, start, given_header(dialect, len(rows[start]), label))
    check_header(rows[start], rows[start + 1 :], label)
    return _File(path, dialect, separator, start, rows[start])


def _cells(line: str, separator: str) -> list[str]:
    quoting: Literal[0, 3] = csv.QUOTE_NONE if separator == "\t" and line.count('"') % 2 else csv.QUOTE_MINIMAL
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True, quoting=quoting), [])


def _with_quoting(file: _File, label: str) -> _File:
    """In a TSV whose quotes do not pair up, they are part of the text. In any other file that is a fault."""
    position = next((j for j, name in enumerate(file.header) if plain(name) == plain(label)), None)
    with opened(file.path, file.dialect) as text:
        first = next(islice(text, file.start, None))
    with opened(file.path, file.dialect) as text:
        line = stray_quote(islice(text, file.start, None), file.separator, file.width, position)
    if line is None:
        return file
    if file.separator == "\t" and (file.dialect.header or '"' not in first):
        with suppress(DataError):
            _check_row_lengths(literal := replace(file, quoting=csv.QUOTE_NONE))
            return literal
    raise DataError(
        f"Line {file.start + line + 1} has a stray quote, which would join it to what follows. Remove the quote, or "
        'write its value in quotes with the inner ones doubled, as in "a 5"" disk".'
    )


def _typed(file: _File) -> pd.DataFrame:
    """Read in parts, a file takes a third of the memory, but they may not agree on what a column holds."""
    with suppress(pd.errors.DtypeWarning), warnings.catch_warnings(action="error", category=pd.errors.DtypeWarning):
        return file.parse(dtype_backend="numpy_nullable", low_memory=True)
    return file.parse(dtype_backend="numpy_nullable")


def _restore_text(table: pd.DataFrame, file: _File, has_zeros: bool) -> None:
    """pandas blanks NA and None even among text, and reads 02139 as a number."""
    columns = [column for _, column in table.items()]
    blanked = {j for j, each in enumerate(columns) if each.hasnans and (each.dtype.kind == "O" or each.isna().all())}
    whole = {j for j, each in enumerate(columns) if has_zeros and each.dtype.kind in "iu"}
    if not (doubtful := sorted(blanked | whole)):
        return
    written = file.parse(usecols=doubtful, dtype=object, keep_default_na=False)
    for j, (_, column) in zip(doubtful, written.items(), strict=True):
        if j in blanked or has_leading_zeros(column[columns[j].notna()]):
            table.isetitem(j, column)


def _check_row_lengths(file: _File) -> None:
    """pandas pads a short row with blanks, which would shift its values into the wrong columns unseen."""
    width, separator = file.width, file.separator
    with opened(file.path, file.dialect) as text:
        rows = csv.reader(
            islice(text, file.start, None), delimiter=separator, skipinitialspace=True, quoting=file.quoting
        )
        for row in rows:
            if "".join(row).strip() and (len(row) < width or "".join(row[len(file.header) :]).strip()):
                raise DataError(
                    f"Line {file.start + rows.line_num} has {len(row)} values, and the header has {width}. Mend or "
                    f"remove that line; a value that holds {separator!r} needs quotes."
                )
