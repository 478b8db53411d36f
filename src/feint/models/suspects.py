"""Points to the cells that may have made a model reject some rows. It quotes none, since messages get published."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from feint.core.errors import listing

_MOST_NAMED = 5
_FLOAT32_MAX = float(np.finfo(np.float32).max)
_WITH_UNIT = r"\s*([^\w\s.+-]\s*[-+]?\d[\d.,]*|[-+]?\d[\d.,]*\s*[^\d\s.,]{1,12})\s*"
_NO_VALUES, _INFINITY, _HUGE, _UNITS = "no values at all", "infinity", "numbers beyond float32", "units beside numbers"
_STRAYS, _BLANKS, _TEXT = "text among numbers", "blanks", "text or categories"


def suspects(inputs: Any) -> str:
    """A sentence for each kind of odd cell, the likeliest first. A frame's rows go by their index."""
    kinds = (_NO_VALUES, _INFINITY, _HUGE, _UNITS, _STRAYS, _BLANKS, _TEXT)
    found: dict[str, list[tuple[Any, Any]]] = {kind: [] for kind in kinds}
    for kind, column, row in _in_sparse(inputs) if sparse.issparse(inputs) else _in_table(inputs):
        found[kind].append((column, row))
    return "".join(
        f" Columns with {kind}: {listing((column for column, _ in cells), _MOST_NAMED)}"
        + ("." if kind == _TEXT else f" (see row {cells[0][1]}, column {cells[0][0]!r}).")
        for kind, cells in found.items()
        if cells
    )


def _in_sparse(matrix: Any) -> Iterator[tuple[str, Any, Any]]:
    entries = matrix.tocoo()
    for kind, is_odd in _odd_numbers(entries.data.astype(np.float64)).items():
        columns, first = np.unique(entries.col[is_odd], return_index=True)
        yield from ((kind, j, i) for j, i in zip(columns.tolist(), entries.row[is_odd][first].tolist(), strict=True))


def _in_table(inputs: Any) -> Iterator[tuple[str, Any, Any]]:
    table = inputs if isinstance(inputs, pd.DataFrame) else pd.DataFrame(np.reshape(inputs, (len(inputs), -1)))
    table = table.infer_objects()
    is_numeric = np.array([dtype.kind in "biuf" for dtype in table.dtypes], dtype=bool)
    numbers = table.loc[:, is_numeric].to_numpy(np.float64, na_value=np.nan)
    names = table.columns[is_numeric].tolist()
    for kind, is_odd in _odd_numbers(numbers).items():
        for j in np.flatnonzero(is_odd.any(axis=0)):
            is_empty = kind == _BLANKS and len(table) > 1 and is_odd[:, j].all()
            yield _NO_VALUES if is_empty else kind, names[j], table.index[is_odd[:, j].argmax()]
    for name, column in table.loc[:, ~is_numeric].items():
        yield from ((kind, name, table.index[np.argmax(cells)]) for kind, cells in _odd_text(column) if cells.any())


def _odd_numbers(numbers: np.ndarray) -> dict[str, np.ndarray]:
    is_infinite = np.isinf(numbers)
    return {_INFINITY: is_infinite, _HUGE: (np.abs(numbers) > _FLOAT32_MAX) & ~is_infinite, _BLANKS: np.isnan(numbers)}


def _odd_text(column: pd.Series) -> Iterator[tuple[str, pd.Series]]:
    is_blank, text = column.isna(), column.astype(object).map(str).astype(object)
    yield _NO_VALUES if is_blank.all() and len(column) > 1 else _BLANKS, is_blank
    is_word = ~is_blank & pd.to_numeric(text, errors="coerce").isna()
    if is_word.any() and text[is_word].str.fullmatch(_WITH_UNIT).all():
        yield _UNITS, is_word
    elif 0 < is_word.sum() < (~is_blank).sum() / 2:
        yield _STRAYS, is_word
    else:
        yield _TEXT, ~is_blank
