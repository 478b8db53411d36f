"""Zeek's own logs, whose first lines give the separator, and the columns' names and types."""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from feint.core.errors import DataError
from feint.core.reading.columns import as_numbers, as_text, typed
from feint.core.reading.layout import Dialect, Sheet, blanked, check_names, opened

OPENING = "#separator "

_DIRECTIVE = re.compile(r"#(separator|set_separator|empty_field|unset_field|path|open|close|fields|types)\b.?(.*)")
_NUMERIC = ("count", "int", "double", "interval", "time", "port")
_LABEL_GAP = "   "  # the IoT-23 logs append their labels to the last column with this, and no tab


def read_zeek(path: Path, label: str, dialect: Dialect) -> Sheet:
    separator, stated, skipped = _directives(path, dialect)
    names, kinds = stated["fields"].split(separator), stated["types"].split(separator)
    with opened(path, dialect) as file:
        options = {"quoting": csv.QUOTE_NONE, "dtype": object, "na_filter": False, "index_col": False}
        cells = pd.read_csv(file, sep=separator, names=range(len(names)), skiprows=skipped, **options)
    if len(appended := names[-1].split(_LABEL_GAP)) > 1:
        last = cells.pop(len(names) - 1).str.split(_LABEL_GAP, n=len(appended) - 1, expand=True)
        cells = pd.concat([cells, last.reindex(columns=range(len(appended))).fillna("")], axis=1)
        names, kinds = names[:-1] + appended, kinds[:-1] + kinds[-1].split(_LABEL_GAP)
    check_names(names)
    if len(names) != len(kinds):
        raise DataError(f"It has {len(names)} #fields and {len(kinds)} #types. Give each column its type.")
    cells.columns, unset = names, ["", stated.get("unset_field", "-")]
    table = {
        name: _as_kind(blanked(cells[name].mask(cells[name].isin(unset)), dialect), kind)
        for name, kind in zip(names, kinds, strict=True)
    }
    return Sheet(pd.DataFrame(table), lambda: cells, has_null=True)


def _directives(path: Path, dialect: Dialect) -> tuple[str, dict[str, str], set[int]]:
    """The separator, what the other directives state, and their lines. Logs that were joined repeat them."""
    stated: dict[str, str] = {}
    skipped, separator, gaps = set(), "\t", -1
    with opened(path, dialect) as file:
        for i, line in enumerate(file):
            if found := _DIRECTIVE.match(line := line.rstrip("\r\n")):
                skipped.add(i)
                key, value = found[1], found[2].rstrip(" ")
                if stated.setdefault(key, value) != value and key not in ("open", "close", "path"):
                    raise DataError(f"Line {i + 1} changes #{key}, so it joins unlike logs. Audit them one by one.")
                separator = re.sub(r"\\x(\w\w)", lambda code: chr(int(code[1], 16)), stated["separator"])
                gaps = stated["fields"].count(separator) if "fields" in stated else -1
            elif not line.strip(" "):
                skipped.add(i)
            elif gaps >= 0 and line.count(separator) != gaps:
                raise DataError(
                    f"Line {i + 1} has {line.count(separator) + 1} values, and #fields has {gaps + 1}. Mend or remove "
                    "that line."
                )
    if not {"fields", "types"} <= stated.keys():
        raise DataError("It starts as a Zeek log, but lacks the lines #fields and #types. Put them back.")
    return separator, stated, skipped


def _as_kind(column: pd.Series, kind: str) -> pd.Series:
    if kind == "bool":
        return typed(column.replace({"T": "true", "F": "false"}), ())
    if kind in _NUMERIC and (numbers := as_numbers(column)) is not None:
        return numbers if kind in ("count", "int", "port") else numbers.astype(np.float64)
    return as_text(column)
