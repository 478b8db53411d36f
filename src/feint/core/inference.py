"""A first guess at each column's feature, from the data alone."""

from typing import Any

import numpy as np
import pandas as pd

from feint.core.feature import Feature
from feint.core.table import Table

_VALUES_AT_ONCE = 8_000_000


def infer_features(source: Any, ranges: bool) -> dict[Any, Feature]:
    """A large frame is read a few columns at a time, to spare a copy of it."""
    if isinstance(source, pd.DataFrame) and source.size > _VALUES_AT_ONCE and not source.columns.has_duplicates:
        width = max(_VALUES_AT_ONCE // len(source), 1)
        parts = [source.iloc[:, start : start + width] for start in range(0, source.shape[1], width)]
    else:
        parts = [source]
    return {name: _infer(table, j, ranges) for table in map(Table.of, parts) for j, name in enumerate(table.names)}


def _infer(table: Table, j: int, ranges: bool) -> Feature:
    seen = table.numbers[:, j]
    seen = seen[np.isfinite(seen)]
    if len(seen) == 0:
        return Feature()
    if j in table.levels:
        values = [value for value in table.values(j, np.unique(seen)).tolist() if value is not None]
        return Feature(
            values=values if ranges and all(isinstance(value, str | int | float) for value in values) else None
        )
    whole = bool((seen == np.round(seen)).all())
    low, high = (int(end) if whole and abs(end) < 2**53 else float(end) for end in (seen.min(), seen.max()))
    # A column that is always 0 may well be a count, so it takes both values to make a flag.
    flag = whole and (low, high) == (0, 1)
    return Feature(
        step=1 if whole else None,
        unit=high - low or 1,
        min=low if ranges else 0 if low >= 0 else None,
        max=high if ranges or flag else None,
    )
