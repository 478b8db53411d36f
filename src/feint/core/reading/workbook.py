"""Excel's workbooks."""

from contextlib import closing
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from feint.core.errors import DataError
from feint.core.extras import require
from feint.core.reading.columns import MISSING_WORDS, from_objects
from feint.core.reading.expansion import is_mostly_padding
from feint.core.reading.layout import (
    HEADER_LINES,
    Dialect,
    Sheet,
    blanked,
    check_header,
    find_header,
    given_header,
    tidy,
)
from feint.core.reading.numbers import hides_numbers, plain_numbers
from feint.core.spelling import plain
from feint.core.table import MOST_VALUES

_MOST_ROWS = 2**20  # Excel's own limit


def read_workbook(path: Path, label: str, dialect: Dialect) -> Sheet:
    openpyxl = require("openpyxl", "excel", "Reading a workbook")
    with closing(openpyxl.load_workbook(path, read_only=True, data_only=True, keep_links=False)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some writers state them wrongly
        named = [] if dialect.header else [sheet for sheet in book.worksheets if _names(sheet, label)]
        if len(named) > 1:
            first, second = (sheet.title for sheet in named[:2])
            raise DataError(f"Sheets {first!r} and {second!r} both have a column {label!r}. Keep one of them.")
        grid = _grid((named or book.worksheets)[0])
    head = _written(grid.head(HEADER_LINES)).to_numpy().tolist()
    if dialect.header:
        header = given_header(dialect, grid.shape[1], label)
    else:
        header, grid = head[line := find_header(head, label)], grid.iloc[line + 1 :].reset_index(drop=True)
        check_header(header, head[line + 1 :], label)
    values = _with_plain_numbers(grid, header, dialect)
    columns = {f"Unnamed: {j}": blanked(from_objects(values[j]), dialect) for j in grid}
    table, kept = tidy(pd.DataFrame(columns), header, dialect)
    return Sheet(table, lambda: _written(grid.iloc[table.index, kept]).set_axis(table.columns, axis=1))


def _names(sheet: Any, label: str) -> bool:
    rows = islice(sheet.iter_rows(values_only=True), HEADER_LINES)
    return any(cell is not None and plain(cell) == plain(label) for row in rows for cell in row)


def _grid(sheet: Any) -> pd.DataFrame:
    """The rows and columns that hold anything. An error such as #DIV/0! is a blank."""
    from openpyxl.cell.cell import ERROR_CODES
    from openpyxl.utils import get_column_letter

    rows, filled, seen, width, corner = [], 0, 0, 0, (0, 0)
    for number, row in enumerate(sheet.iter_rows(values_only=True), 1):
        if (seen := seen + len(row)) > MOST_VALUES or number > _MOST_ROWS:
            raise DataError(f"Sheet {sheet.title!r} is too large by row {number:,}. Copy its table to a new sheet.")
        if row.count(None) < len(row):
            rows.append(cells := {j: cell for j, cell in enumerate(row) if cell is not None})
            filled, width = filled + len(cells), max(width, max(cells) + 1)
            corner = max(corner, (number, max(cells) + 1), key=lambda cell: cell[0] * cell[1])
    if not rows:
        raise DataError("It is empty.")
    if is_mostly_padding(corner[0], width, filled) or is_mostly_padding(len(rows), width, filled):
        raise DataError(
            f"Cell {get_column_letter(corner[1])}{corner[0]} of sheet {sheet.title!r} lies far outside the table, and "
            "makes the sheet too large. Clear it."
        )
    grid = pd.DataFrame(rows, dtype=object).sort_index(axis=1)
    return grid.mask(grid.isin(ERROR_CODES))


def _with_plain_numbers(grid: pd.DataFrame, header: list[str], dialect: Dialect) -> pd.DataFrame:
    """Numbers that were typed as text may have a decimal comma, or marks between thousands."""
    texts = {}
    for j, name in zip(grid, header, strict=True):
        text = grid[j][grid[j].map(type).isin([str])].astype("string").str.strip()
        text = text[~text.isin([*MISSING_WORDS, *dialect.missing])]
        if dialect.may_be_numeric(name) and hides_numbers(text, ",") and not text.str.isdecimal().all():
            texts[j] = text
    if not texts:
        return grid
    grid = grid.copy()
    for j, numbers in plain_numbers(pd.DataFrame(texts), ";", replace(dialect, numbers=None, text=())).items():
        grid.loc[numbers.dropna().index, j] = numbers.dropna().astype(object)
    return grid


def _written(grid: pd.DataFrame) -> pd.DataFrame:
    return grid.map(lambda cell: "" if pd.isna(cell) else str(cell)).astype(object)
