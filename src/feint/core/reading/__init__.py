"""Reads a labelled table from a file, as people save one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from feint.core.errors import DataError, FeintError, suggestion
from feint.core.extras import require
from feint.core.reading.arrays import read_numpy, read_svmlight
from feint.core.reading.delimited import read_delimited
from feint.core.reading.layout import HEADER_LINES, Dialect, find_header, tidy
from feint.core.spelling import match, plain

__all__ = ["Dialect", "Labelled", "read_labelled"]

MOST_BYTES = 4 * 2**30

_COMPRESSIONS = (".gz", ".bz2", ".xz", ".zip")


@dataclass(frozen=True)
class Labelled:
    X: Any  # a DataFrame, or for files without column names an array or a sparse matrix
    y: np.ndarray


def read_labelled(path: Path, label: str, dialect: Dialect) -> Labelled:
    if not path.is_file():
        raise DataError(f"There is no data file {path}. Check the path.")
    if path.stat().st_size > MOST_BYTES:
        raise DataError(f"{path} is over the limit of {MOST_BYTES // 2**30} GiB. Audit a sample of its rows.")
    kind = Path(path.stem).suffix.lower() if path.suffix.lower() in _COMPRESSIONS else path.suffix.lower()
    try:
        if kind in (".npy", ".npz"):
            return Labelled(*read_numpy(path, label))
        if kind in (".svm", ".svmlight", ".libsvm"):
            return Labelled(*read_svmlight(path))
        if kind in (".parquet", ".pq"):
            require("pyarrow", "parquet", "Reading Parquet")
            table = pd.read_parquet(path)
        else:
            table = _read_workbook(path, label, dialect) if kind == ".xlsx" else read_delimited(path, label, dialect)
    except FeintError as error:
        raise DataError(f"{path}: {error}") from None
    except (OSError, ValueError, EOFError, BadZipFile) as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
        raise DataError(
            f"Cannot read {path}: {reason}. Check that it is whole, and of the kind its name says."
        ) from None
    column = match(label, table.columns)
    if column is None:
        raise DataError(f"{path} has no label column {label!r}. {suggestion(label, table.columns)}")
    if len(table) == 0:
        raise DataError(f"{path} has a header but no rows. Add some.")
    return Labelled(table.drop(columns=column), _one_spelling(table[column]))


def _read_workbook(path: Path, label: str, dialect: Dialect) -> pd.DataFrame:
    require("openpyxl", "excel", "Reading a workbook")
    with pd.ExcelFile(path, engine="openpyxl") as book:
        heads = {
            name: pd.read_excel(book, name, header=None, nrows=HEADER_LINES, dtype=object) for name in book.sheet_names
        }
        rows = {name: head.fillna("").astype(str).to_numpy().tolist() for name, head in heads.items()}
        sheets = [name for name in rows if any(plain(cell) == plain(label) for row in rows[name] for cell in row)]
        if len(sheets) > 1:
            raise DataError(f"Sheets {sheets[0]!r} and {sheets[1]!r} both have a column {label!r}. Keep one of them.")
        sheet = sheets[0] if sheets else book.sheet_names[0]
        line = find_header(rows[sheet], label)
        table = pd.read_excel(book, sheet, header=line, na_values=list(dialect.missing), dtype_backend="numpy_nullable")
    return tidy(table, rows[sheet][line] if rows[sheet] else [], dialect)


def _one_spelling(labels: pd.Series) -> np.ndarray:
    """ "Spam" and "spam " are one class, spelt as most rows spell it."""
    spellings: dict[str, Any] = {}
    for value in labels.value_counts().index.tolist():
        spellings.setdefault(plain(value), value)
    usual = {value: spellings[plain(value)] for value in labels.dropna().unique().tolist()}
    return np.array([usual.get(value) for value in labels.tolist()], dtype=object)
