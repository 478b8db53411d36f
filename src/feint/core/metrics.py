"""Shares, means and medians, each with its 95% confidence interval."""

import math

import numpy as np
from scipy.special import bdtr, stdtrit

_Z = 1.959963984540054


def effective_rows(weights: np.ndarray, copies: np.ndarray | None = None) -> float:
    """How many equal, independent rows would give the same precision (Kish).

    Rows that share a number in `copies`, as `copy_numbers` gives them, count as one row of their summed weight.
    """
    weights = weights if copies is None else np.bincount(np.unique(copies, return_inverse=True)[1], weights)
    return float(weights.sum() ** 2 / (weights**2).sum())


def independent_rows(copies: np.ndarray) -> float:
    """`effective_rows` for rows of equal weight. Repeating every row alike leaves it as it was."""
    return effective_rows(np.ones(len(copies)), copies) if len(copies) else 0.0


def share_interval(share: float, rows: float) -> tuple[float, float]:
    """Wilson's interval, which stays honest at 0, at 1 and on few rows."""
    centre = share + _Z**2 / (2 * rows)
    reach = _Z * math.sqrt(max(share * (1 - share), 0) / rows + _Z**2 / (4 * rows**2))
    low, high = ((centre + side * reach) / (1 + _Z**2 / rows) for side in (-1, 1))
    return (0.0 if share <= 0 else low), (1.0 if share >= 1 else high)


def median(values: np.ndarray) -> float:
    """Infinite values count as large ones."""
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] / 2 + ordered[len(ordered) // 2] / 2)


def median_interval(lower: np.ndarray, upper: np.ndarray, copies: np.ndarray | None = None) -> tuple[float, float]:
    """By order statistics, for non-negative values known only between bounds. Too few rows give 0 to infinity."""
    rows = len(lower)
    independent = rows if copies is None else math.floor(independent_rows(copies) + 1e-9)
    outside = int((bdtr(np.arange(independent), independent, 0.5) <= 0.025).sum())
    if outside == 0:
        return 0.0, math.inf
    outside = outside * rows // independent
    return float(np.sort(lower)[outside - 1]), float(np.sort(upper)[rows - outside])


def mean_interval(values: np.ndarray) -> tuple[float, float]:
    """Student's, for a few runs. One run says nothing of the spread."""
    if len(values) < 2:
        return -math.inf, math.inf
    reach = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / math.sqrt(len(values))
    return float(values.mean() - reach), float(values.mean() + reach)
