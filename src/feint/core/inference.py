"""A first guess at each column's feature, from the data alone."""

from typing import Any

import numpy as np

from feint.core.feature import Feature
from feint.core.table import Table


def infer_features(table: Table, ranges: bool) -> dict[Any, Feature]:
    return {name: _infer(table, j, ranges) for j, name in enumerate(table.names)}


def _infer(table: Table, j: int, ranges: bool) -> Feature:
    seen = table.numbers[:, j]
    seen = seen[np.isfinite(seen)]
    if len(seen) == 0:
        return Feature()
    if j in table.levels:
        values = table.values(j, np.unique(seen)).tolist()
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
