"""Which rows are copies of one another."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from feint.core.containers import plain_container

_ODD = np.uint64(0x9E3779B97F4A7C15)
_VALUES_AT_ONCE = 1_000_000


def copy_numbers(X: Any) -> np.ndarray:
    """By row: a number from 0 that it shares with the rows of the same values. Texts are a frame of str or bytes."""
    return pd.factorize(row_hashes(X))[0]


def row_hashes(X: Any, precision: type[np.floating] = np.float64) -> np.ndarray:
    """By row: a hash of its values in column order, which is the same in any container and dtype.

    Numbers are first rounded to `precision`.
    """
    source = plain_container(X)[0]
    hashes = np.zeros(source.shape[0], dtype=np.uint64)
    if hasattr(source, "tocsr"):
        entries = source.tocoo(copy=True)
        entries.sum_duplicates()
        np.add.at(hashes, entries.row, _placed(_of_numbers(entries.data, precision), entries.col))
        return hashes
    if isinstance(source, np.ndarray) and source.dtype.kind != "O":
        columns, size = np.arange(source.shape[1]), max(_VALUES_AT_ONCE // max(source.shape[1], 1), 1)
        for start in range(0, len(source), size):
            block = source[start : start + size]
            placed = _placed(_of_numbers(block.ravel(), precision), np.tile(columns, len(block)))
            hashes[start : start + size] = placed.reshape(block.shape).sum(axis=1)
        return hashes
    for j in range(source.shape[1]):
        column = source.iloc[:, j] if isinstance(source, pd.DataFrame) else source[:, j]
        hashes += _placed(_of_column(column, precision), np.array([j]))
    return hashes


def _placed(hashes: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """A zero adds nothing, as in a sparse row."""
    return pd.util.hash_array(hashes * ((2 * columns.astype(np.uint64) + np.uint64(1)) * _ODD))


def _of_numbers(numbers: np.ndarray, precision: type[np.floating]) -> np.ndarray:
    with np.errstate(over="ignore"):
        rounded = numbers.astype(precision).astype(np.float64)
    # Adding 0 turns -0 into 0, and blanks are made one value whatever their bits.
    return pd.util.hash_array(np.where(np.isnan(rounded), np.nan, rounded + 0.0))


def _of_column(column: pd.Series | np.ndarray, precision: type[np.floating]) -> np.ndarray:
    if column.dtype.kind in "biuf":
        return _of_numbers(pd.Series(column).to_numpy(dtype=np.float64, na_value=np.nan), precision)
    if not isinstance(column.dtype, np.dtype):  # categories or strings, of which there are often few
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        return _of_column(np.asarray(distinct, dtype=object), precision)[codes]
    values = np.asarray(column, dtype=object)
    is_blank = pd.isna(values)
    is_number = np.array([not isinstance(each, str) and isinstance(each, Real | np.bool_) for each in values], bool)
    hashes = _of_numbers(np.where(is_number & ~is_blank, values, np.nan), precision)
    others = ~is_number & ~is_blank
    # A repr can always be encoded, which text with a lone surrogate cannot.
    texts = [repr(str(each) if isinstance(each, str) else each) for each in values[others]]
    hashes[others] = pd.util.hash_array(np.array(texts, dtype=object))
    return hashes
