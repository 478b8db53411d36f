"""What a row's bounds say about it."""

import numpy as np

from feint.core.limits import within

EXACT = 1e-6
"""Bounds that agree to this share of the cost count as exact."""

CROSS_EXAMINATION = "cross-examination"
"""The method of an evasion that was found by attacking a proof."""


def statuses(missed: np.ndarray, lower: np.ndarray, upper: np.ndarray, budget: float | None) -> np.ndarray:
    found, beyond = np.isfinite(upper), np.isinf(lower) if budget is None else ~within(lower, budget)
    conditions = [missed, found & (lower >= upper * (1 - EXACT)), found, beyond]
    names = np.array(["missed", "exact", "bounded", "impossible", "unknown"], dtype=object)
    return names[np.select(conditions, range(4), 4)]


def outcomes_at(missed: np.ndarray, lower: np.ndarray, upper: np.ndarray, budget: float) -> np.ndarray:
    conditions = [missed, within(upper, budget), ~within(lower, budget)]
    return np.array(["missed", "evaded", "proved_safe", "open"], dtype=object)[np.select(conditions, range(3), 3)]


def withdrawal_note(cost: float, bound: float) -> str:
    claim = "that it cannot evade" if np.isinf(bound) else f"a least cost of {bound:.6g}"
    return (
        f"Every proof of this run was withdrawn. A row evades the model at a cost of {cost:.6g}, where Feint had "
        f"proved {claim}, so the model does not act as Feint read it. Please report this."
    )
