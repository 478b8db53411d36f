"""The categories that no row holds, but that a model may treat in a way of their own."""

from typing import Any

import numpy as np

from feint.core.errors import UnsupportedError
from feint.core.limits import Limits
from feint.core.table import is_blank
from feint.evasion.exact.acceptance import Acceptance
from feint.models.forms import Form, TreeEnsemble
from feint.models.signals import Lookup, Signal, Trace

UNSEEN = "<unseen>"
"""Stands for every category that the model has not met."""


def more_levels(
    form: Form, limits: Limits, column: int, signals: list[Signal], edges: np.ndarray, accepts: Acceptance
) -> list[Any]:
    """Attacks by queries draw on these too, so a guess that the model refuses is left out."""
    levels = [level for level in limits.table.levels[column] if not is_blank(level)]
    known = [value for signal in signals for value in signal.named_values]
    numeric = all(isinstance(level, int | float) for level in levels + known)
    is_open = column not in limits.values and (limits.rises[column] or np.isfinite(limits.fill_cost[column]))
    guesses = _other_blank(limits, column, signals, accepts)
    if not all(signal.categories is not None for signal in signals):
        known += _numbers_beside(form, limits, column, edges, levels, numeric) if is_open else []
    elif levels + known and all(isinstance(level, bool) for level in levels + known):
        known = [False, True]
    elif is_open and not any(isinstance(step, Lookup) and step.is_complete for s in signals for step in s.steps):
        guesses.append(max(levels + known, default=0) + 1 if numeric else UNSEEN)
    table = limits.table.with_levels({column: guesses})
    positions = np.array([table.levels[column].index(guess) for guess in guesses], dtype=np.float64)
    accepted = accepts(table, np.full(len(guesses), column), positions)
    return known + [guess for guess, kept in zip(guesses, accepted, strict=True) if kept]


def _other_blank(limits: Limits, column: int, signals: list[Signal], accepts: Acceptance) -> list[Any]:
    """NaN where the rows' blanks are None, or the reverse, if values can be erased and the model tells them apart."""
    table = limits.table
    if column not in table.either_blank or np.isinf(limits.missing_cost[column]) or limits.second_blank[column] >= 0:
        return []
    trace = Trace(np.array([None, np.nan], dtype=object))
    none, nan = np.array([trace.numbers(signal) for signal in signals]).reshape(-1, 2).T
    if np.array_equal(none, nan, equal_nan=True) and accepts(table, np.array([column]), np.full(1, np.nan))[0]:
        return []
    return [np.nan if column in table.nones else None]


def _numbers_beside(
    form: Form, limits: Limits, column: int, edges: np.ndarray, levels: list[Any], numeric: bool
) -> list[Any]:
    """For categories that are read as numbers: one on either side of each edge."""
    if not (isinstance(form, TreeEnsemble) and numeric and levels):
        raise UnsupportedError(
            f"The model reads the categories of column {limits.table.names[column]!r} as numbers, so there is no "
            "end of them to try. For a proof, list its values in the threat, or make the column numeric."
        )
    edges = edges[np.abs(edges) < 2**53]
    if all(isinstance(level, int) for level in levels):
        return np.append(np.floor(edges), np.floor(edges) + 1).astype(np.int64).tolist()
    return np.append(edges, np.nextafter(edges, np.inf)).tolist()
