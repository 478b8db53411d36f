"""What an audit's labels and threat show of its rows, so that a redacted copy can leave that out."""

from collections import Counter
from contextlib import suppress
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.subject import Subject
from feint.core.containers import plain_container
from feint.core.errors import DataError
from feint.core.feature import Feature
from feint.core.labels import read_labels
from feint.core.record import SMALLEST_GROUP


def common_labels(subject: Subject) -> list[Any]:
    counts = Counter(subject.labels.tolist())
    if subject.train is not None:
        with suppress(DataError):  # a section that cannot use them says why
            counts.update(read_labels(subject.train[1], len(subject.train[1])).tolist())
    return pd.Series([label for label, rows in counts.items() if rows >= SMALLEST_GROUP]).tolist()


def inferred_columns(subject: Subject) -> list[str]:
    """Those whose unit, bounds or categories are the rows' own, as `Threat.infer` and `feint init` leave them."""
    if subject.is_text:
        return []
    tables = [subject.source]
    if subject.train is not None:
        with suppress(DataError):
            tables.append(plain_container(subject.train[0])[0])
    names = list(subject.source.columns if isinstance(subject.source, pd.DataFrame) else range(tables[0].shape[1]))
    features = subject.threat.features_of(names)
    tables = [each.tocsc() if hasattr(each, "tocsc") else each for each in tables]
    # The entries of an image are inferred as one column, which is the default.
    pooled = subject.threat.default if subject.detector.row_shape else None
    is_pooled_inferred = pooled is not None and _is_inferred(pooled, [pd.Series(np.ravel(each)) for each in tables])

    def is_inferred(position: int, feature: Feature) -> bool:
        if feature is pooled:
            return is_pooled_inferred
        could_be = feature.unit != 1 or feature.max is not None or feature.values is not None
        return could_be and _is_inferred(feature, [_column(table, names[position], position) for table in tables])

    return [str(names[j]) for j, feature in enumerate(features) if is_inferred(j, feature)]


def _column(table: Any, name: Any, position: int) -> pd.Series:
    if isinstance(table, pd.DataFrame):
        return table[name].infer_objects() if name in table else pd.Series()
    column = table[:, position : position + 1]
    return pd.Series(np.ravel(column.toarray() if hasattr(column, "toarray") else column)).infer_objects()


def _is_inferred(feature: Feature, columns: list[pd.Series]) -> bool:
    """From the audited rows, the training rows, or both."""
    if feature.values is not None:
        held = [set(column.dropna()) for column in columns]
        return set(feature.values) in [*held, set.union(*held)]
    numbers = [each.to_numpy(np.float64, na_value=np.nan) for each in columns if each.dtype.kind in "iuf"]
    numbers = [finite for each in numbers if len(finite := each[np.isfinite(each)])]
    return any(
        (feature.unit != 1 and np.isclose(feature.unit, high - low, rtol=1e-5, atol=0))
        or ((feature.min, feature.max) == (low, high) and not {low, high} <= {0, 1})
        for low, high in product([0, *(each.min() for each in numbers)], [each.max() for each in numbers])
    )
