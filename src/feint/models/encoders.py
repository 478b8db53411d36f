"""scikit-learn's encoders of categories, as lookups."""

from typing import Any

import numpy as np
import pandas as pd

from feint.models.signals import UNDEFINED, Equals, Lookup, Signal

_NO_COLUMN = -1.0


def one_hot(encoder: Any, signals: list[Signal]) -> list[Signal]:
    outputs = []
    for j, signal in enumerate(signals):
        codes, rare = _grouped_codes(encoder, j)
        unknown = UNDEFINED if encoder.handle_unknown == "error" else _NO_COLUMN
        if encoder.handle_unknown in ("infrequent_if_exist", "warn") and rare:
            unknown = codes.max()
        coded = signal.then(_lookup(encoder.categories_[j], codes, unknown))
        dropped = None if encoder._drop_idx_after_grouping is None else encoder._drop_idx_after_grouping[j]
        outputs += [coded.then(Equals(code)) for code in range(int(codes.max()) + 1) if code != dropped]
    return outputs


def ordinal(encoder: Any, signals: list[Signal]) -> list[Signal]:
    unknown = UNDEFINED if encoder.handle_unknown == "error" else encoder.unknown_value
    outputs = []
    for j, signal in enumerate(signals):
        codes = _grouped_codes(encoder, j)[0]
        if j in encoder._missing_indices:
            codes = np.append(codes[: encoder._missing_indices[j]], encoder.encoded_missing_value)
        outputs.append(signal.then(_lookup(encoder.categories_[j], codes, unknown)))
    return outputs


def target(encoder: Any, signals: list[Signal]) -> list[Signal]:
    means = np.atleast_1d(encoder.target_mean_)
    return [
        signals[i // len(means)].then(_lookup(encoder.categories_[i // len(means)], values, means[i % len(means)]))
        for i, values in enumerate(encoder.encodings_)
    ]


def _grouped_codes(encoder: Any, j: int) -> tuple[np.ndarray, bool]:
    """Each category's code, and whether rare ones share the last."""
    grouped = encoder._default_to_infrequent_mappings[j] if encoder._infrequent_enabled else None
    return np.arange(len(encoder.categories_[j])) if grouped is None else grouped, grouped is not None


def _lookup(categories: np.ndarray, numbers: np.ndarray, unknown: float) -> Lookup:
    blank = np.array([category is not None and pd.isna(category) for category in categories.tolist()], dtype=bool)
    numbers = np.asarray(numbers, dtype=np.float64)
    table = dict(zip(categories[~blank].tolist(), numbers[~blank].tolist(), strict=True))
    return Lookup(table, float(unknown), float(numbers[blank][-1] if blank.any() else unknown))
