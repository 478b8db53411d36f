"""Reads a labelled table from a file, as people save one."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError, FeintError, first_line, suggestion
from feint.core.reading import zeek
from feint.core.reading.arff import read_arff
from feint.core.reading.arrays import read_numpy, read_svmlight
from feint.core.reading.columns import MISSING_WORDS
from feint.core.reading.delimited import read_delimited
from feint.core.reading.expansion import MOST_BYTES, check_archive, check_compressed
from feint.core.reading.json_lines import read_json_lines
from feint.core.reading.layout import Dialect, Sheet, opened
from feint.core.reading.parquet import read_parquet
from feint.core.reading.workbook import read_workbook
from feint.core.spelling import match, one_spelling

__all__ = ["Dialect", "Labelled", "read_labelled"]

_COMPRESSIONS = (".gz", ".gzip", ".bz2", ".xz", ".zip", ".snappy")
_NUMPY, _SVMLIGHT = (".npy", ".npz"), (".svm", ".svmlight", ".libsvm")
_READERS = {".parquet": read_parquet, ".pq": read_parquet, ".xlsx": read_workbook, ".arff": read_arff}
_READERS |= dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines)


@dataclass(frozen=True)
class Labelled:
    X: Any  # a DataFrame, or for files without column names an array or a sparse matrix
    y: np.ndarray
    cells: Callable[[], pd.DataFrame] | None = None  # X as it is written, if the file does not keep types
    has_null: bool = True  # whether the format has a mark of its own for a missing value, so that NA is always text


def read_labelled(path: Path, label: str, dialect: Dialect) -> Labelled:
    if not path.is_file():
        raise DataError(f"There is no data file {path}. Check the path.")
    if not label:
        raise DataError(f"Name the column of true labels in {path} with --label.")
    if path.stat().st_size > MOST_BYTES:
        raise DataError(f"{path} is over the limit of {MOST_BYTES // 2**30} GiB. Audit a sample of its rows.")
    try:
        found = _read(path, label, dialect)
    except FeintError as error:
        raise DataError(f"{path}: {error}") from None
    except UnicodeError:
        raise DataError(
            f"{path}: It is not {dialect.encoding.removesuffix('-sig').upper()} text. Save it as UTF-8, or name its "
            "encoding, as in --encoding cp1252 or --encoding utf-16."
        ) from None
    except Exception as error:  # each format and compression has its own errors for a damaged file
        reason = first_line(error)
        raise DataError(
            f"Cannot read {path}: {reason}. Check that it is whole, and of the kind its name says."
        ) from None
    if isinstance(found, Labelled):
        return found
    table, cells, has_null = found
    column = match(label, table.columns)
    if column is None:
        raise DataError(f"{path} has no label column {label!r}. {suggestion(label, table.columns)}")
    if len(table) == 0:
        raise DataError(f"{path} has a header but no rows. Add some.")
    X, y = table.drop(columns=column).reset_index(drop=True), one_spelling(_labels(found, column, dialect).to_numpy())
    return Labelled(X, y, None if cells is None else lambda: cells().drop(columns=column), has_null)


def _read(path: Path, label: str, dialect: Dialect) -> Labelled | Sheet:
    kind = Path(path.stem).suffix.lower() if path.suffix.lower() in _COMPRESSIONS else path.suffix.lower()
    if kind in (*_NUMPY, ".xlsx"):
        check_archive(path)
    elif _READERS.get(kind) is not read_parquet:  # its name may end in that of the compression inside it
        check_compressed(path)
    reader = None if kind in _NUMPY + _SVMLIGHT else _READERS.get(kind) or _reader_by_opening(path, kind, dialect)
    if dialect.header and reader not in (read_delimited, read_workbook):
        raise DataError("--header is for delimited text and workbooks. Leave it out.")
    if reader:
        return reader(path, label, dialect)
    if kind in _SVMLIGHT:
        return Labelled(*read_svmlight(path))
    X, y = read_numpy(path, label)
    return Labelled(X, (y.astype(str) if y.dtype.kind == "S" else y).reshape(len(y), -1).squeeze(axis=1))


def _reader_by_opening(path: Path, kind: str, dialect: Dialect) -> Callable[[Path, str, Dialect], Sheet]:
    """Zeek's logs have many names, and may be in JSON."""
    with opened(path, dialect) as file:
        opening = file.read(len(zeek.OPENING))
    if opening == zeek.OPENING:
        return zeek.read_zeek
    return read_json_lines if opening.startswith('{"') and kind not in (".csv", ".tsv") else read_delimited


def _labels(sheet: Sheet, column: Any, dialect: Dialect) -> pd.Series:
    """NA or null beside two classes marks a row without a label, unless the model has such a class."""
    labels = sheet.table[column].astype(object)
    if sheet.has_null or sheet.cells is None:
        return labels.mask(labels.isin([""]))
    if labels.isna().any():
        written = sheet.cells()[column].str.strip()
        labels = labels.mask(labels.isna() & written.isin(MISSING_WORDS - set(dialect.missing)), written)
    doubtful = labels.isin(MISSING_WORDS - {"None", *dialect.classes})
    is_class = labels[~doubtful].nunique() == 1 and isinstance(labels[~doubtful].dropna().iloc[0], str)
    return labels if is_class else labels.mask(doubtful)
