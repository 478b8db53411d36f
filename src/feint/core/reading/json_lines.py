"""JSON Lines: an object on each line. pandas' own reader would turn "02139" into a number, and guess at dates."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from feint.core.errors import DataError
from feint.core.reading.columns import as_text, from_objects, typed
from feint.core.reading.expansion import is_mostly_padding
from feint.core.reading.layout import Dialect, Sheet, blanked, opened


def read_json_lines(path: Path, label: str, dialect: Dialect) -> Sheet:
    with opened(path, dialect) as file:
        rows = [_row(line, number) for number, line in enumerate(file, 1) if line.strip()]
    if not rows:
        raise DataError("It is empty.")
    names = {name for row in rows for name in row}
    if is_mostly_padding(len(rows), len(names), sum(map(len, rows))):
        raise DataError(f"Its rows have {len(names):,} different keys, which makes too large a table. Keep to a few.")
    values = pd.DataFrame(rows, dtype=object)
    return Sheet(pd.DataFrame({name: _column(values[name], dialect) for name in values}), has_null=True)


def _row(line: str, number: int) -> dict[str, Any]:
    remedy = "JSON Lines has one whole object on each line, as to_json(orient='records', lines=True) writes."
    try:
        if not isinstance(row := json.loads(line), dict):
            raise DataError(f"Line {number} is no object. {remedy}")
        return dict(_flattened(row, ""))
    except json.JSONDecodeError as error:
        raise DataError(f"Line {number} is not JSON: {error.msg}. {remedy}") from None
    except RecursionError:
        raise DataError(f"Line {number} nests too deeply. Mend or remove that line.") from None


def _flattened(row: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """An inner object's keys follow the outer one's, after a dot."""
    for key, value in row.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _column(values: pd.Series, dialect: Dialect) -> pd.Series:
    kinds = set(map(type, values.dropna()))
    if list in kinds:
        return values
    column = blanked(from_objects(values), dialect)
    return as_text(column) if kinds == {str} else typed(column)
