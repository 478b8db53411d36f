"""Weka's and OpenML's ARFF, through the parser that scikit-learn ships. SciPy's reads neither text nor sparse rows."""

import re
from pathlib import Path

import pandas as pd

from feint.core.errors import DataError, first_line
from feint.core.reading.columns import as_numbers, as_text, typed
from feint.core.reading.expansion import is_mostly_padding
from feint.core.reading.layout import Dialect, Sheet, blanked, opened

_ATTRIBUTE = re.compile(r"""\s*@attribute\s+('[^']*'|"[^"]*"|[^\s{]+)\s*(.*?)\s*""", re.IGNORECASE | re.DOTALL)
_NUMERIC = ("numeric", "real", "integer")


def read_arff(path: Path, label: str, dialect: Dialect) -> Sheet:
    from sklearn.externals import _arff

    lines, kinds = [], []
    with opened(path, dialect) as file:
        for line in file:
            if found := _ATTRIBUTE.fullmatch(line):
                kinds.append(kind := found[2] if found[2].startswith("{") else found[2].lower().partition(" ")[0])
                # The parser would cut the fraction off an `integer`, and knows no dates.
                line = f"@attribute {found[1]} {'string' if kind in (*_NUMERIC, 'date') else kind}"
            lines.append(re.sub(r"(?i)^\s*(@relation)\s.*", r"\1 rows", line.rstrip("\r\n")))
    if not kinds:
        raise DataError("It has no @attribute lines, so it is no ARFF. Check the file.")
    if is_mostly_padding(len(lines) - len(kinds), len(kinds), sum(map(len, lines))):
        raise DataError("Its sparse rows make too large a table. Save them in svmlight's format.")
    try:
        content = _arff.load(iter(lines))
    except _arff.ArffException as error:
        raise DataError(f"It is not well-formed ARFF: {first_line(error)[:300]}. Mend that line.") from None
    cells = pd.DataFrame(content["data"], columns=[name for name, _ in content["attributes"]], dtype=object)
    table = {name: _as_kind(blanked(cells[name], dialect), kind) for name, kind in zip(cells, kinds, strict=True)}
    return Sheet(pd.DataFrame(table), lambda: cells.fillna(""), has_null=True)


def _as_kind(column: pd.Series, kind: str) -> pd.Series:
    if kind in ("string", "date"):
        return as_text(column)
    if kind in _NUMERIC:
        return typed(column) if (numbers := as_numbers(column)) is None else numbers
    return typed(column, ())
