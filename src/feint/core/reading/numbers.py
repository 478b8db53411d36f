"""Numbers that are written with a decimal comma, or with marks between thousands."""

import re

import pandas as pd

from feint.core.errors import DataError
from feint.core.reading.layout import Dialect

_GROUPS = {".": ",' \u00a0\u202f", ",": ".' \u00a0\u202f"}  # what may part thousands, by decimal mark


def hides_numbers(column: pd.Series, separator: str) -> bool:
    return column.dtype.kind == "O" and _is_numeric(column.dropna().head(200).astype("string").str.strip(), separator)


def _is_numeric(text: pd.Series, separator: str) -> bool:
    """Whether all of a column is numbers, written with either decimal mark. IP addresses are not."""
    text = text[(text != "") & ~text.str.fullmatch("(?i)[-+]?inf(inity)?")]
    if separator == "," and (text.str.count(r"\.") > 2).any():
        return False
    return len(text) > 0 and bool((_fits(text, ".") | _fits(text, ",")).all())


def _fits(text: pd.Series, mark: str) -> pd.Series:
    whole = rf"(\d*|[1-9]\d{{0,2}}([{_GROUPS[mark]}]\d{{3}})+)"
    return text.str.fullmatch(rf"[-+\u2212]?(?=.*\d){whole}({re.escape(mark)}\d*)?([eE][-+]?\d+)?")


def plain_numbers(table: pd.DataFrame, separator: str, dialect: Dialect) -> pd.DataFrame:
    """Rewrite the numeric columns with a decimal point, once the whole file agrees on what its marks mean."""
    text = {name: column.str.strip() for name, column in table.items()}
    numeric = {
        name: column
        for name, column in text.items()
        if _is_numeric(column.dropna(), separator) and dialect.may_be_numeric(name)
    }
    values = pd.concat([pd.Series([], dtype="string"), *numeric.values()]).dropna().drop_duplicates()
    marked = values[values.str.contains("[.,]")]
    marks = [mark for mark in ([dialect.decimal] if dialect.decimal else ".,") if _fits(marked, mark).all()]
    if not marks:
        odd = [marked[~_fits(marked, mark)].iloc[0] for mark in dialect.decimal or ".,"]
        raise DataError(f"Its numbers do not share one decimal mark: see {' and '.join(map(repr, odd))}. Use one.")
    if len(marks) > 1 and len(marked) and (separator == ";" or marked.str.contains(",").any()):
        raise DataError(
            f"The number {marked.iloc[0]!r} could have a decimal mark or a thousands mark. "
            "Say which is the decimal mark, with --decimal . or --decimal ,"
        )
    rewrite = str.maketrans({**dict.fromkeys(_GROUPS[marks[0]]), marks[0]: ".", "\u2212": "-"})
    for name, column in numeric.items():
        column = column.mask(column == "").str.translate(rewrite)
        whole = column.dropna().str.fullmatch(r"[-+]?\d{1,18}").all()
        table[name] = column.map(int if whole else float, na_action="ignore").astype("Int64" if whole else "Float64")
    return table
