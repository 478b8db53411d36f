"""Each library's casts and comparisons, restated as `x <= threshold` on the user's float64 value."""

from collections.abc import Callable

import numpy as np

FLOAT32_MAX = float(np.finfo(np.float32).max)
FLOAT64_MAX = float(np.finfo(np.float64).max)

_SIGN = np.uint64(1 << 63)


def below(numbers: np.ndarray) -> np.ndarray:
    """The next float down, in the array's own precision."""
    with np.errstate(over="ignore"):
        return np.nextafter(numbers, numbers.dtype.type(-np.inf))


def through_float32(thresholds: np.ndarray) -> np.ndarray:
    """For each threshold, the largest float64 that is at or below it once rounded to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        floor = thresholds.astype(np.float32)
        floor = np.where(floor > thresholds, below(floor), floor)
        middle = (floor.astype(np.float64) + np.nextafter(floor, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) > floor, below(middle), middle)


def under_float32(thresholds: np.ndarray) -> np.ndarray:
    """For each float32 threshold, the largest float64 that is strictly below it once rounded to float32."""
    return through_float32(below(thresholds.astype(np.float32)))


def point_edges(numbers: np.ndarray) -> np.ndarray:
    """The edges that set each number apart from its neighbours. An edge is the last float before a change."""
    return np.concatenate([below(numbers), numbers])


def last_true(
    holds: Callable[[np.ndarray], np.ndarray], count: int, low: float, high: float, guesses: np.ndarray | None = None
) -> np.ndarray:
    """For `count` conditions that hold up to a point, the last float from `low` to `high` at which each does.

    `holds` takes a row of ascending candidates for each condition, starting with any `guesses`. One that fails
    at `low` gives the float below that.
    """
    first, last = _ranks(np.array([low, high]))
    true, false = np.full(count, first - np.uint64(1)), np.full(count, last + np.uint64(1))
    parts = np.uint64(max(2, 1024 // max(count, 1)))
    rows, places = np.arange(count), np.arange(1, parts, dtype=np.uint64)
    while (false - true > 1).any():
        strides = np.maximum((false - true) // parts, np.uint64(1))
        ranks = np.minimum(true[:, None] + strides[:, None] * places, false[:, None] - np.uint64(1))
        ranks, guesses = ranks if guesses is None else _ranks(np.clip(guesses, low, high)), None
        held = np.logical_and.accumulate(holds(_floats(np.maximum(ranks, first))), axis=1).sum(axis=1)
        bounds, unsettled = np.column_stack([true, ranks, false]), false - true > 1
        true = np.where(unsettled, bounds[rows, held], true)
        false = np.where(unsettled, bounds[rows, held + 1], false)
    return _floats(true)


def _ranks(numbers: np.ndarray) -> np.ndarray:
    """Each float's place among all floats."""
    bits = numbers.view(np.uint64)
    return np.where(bits >= _SIGN, ~bits, bits | _SIGN)


def _floats(ranks: np.ndarray) -> np.ndarray:
    return np.where(ranks >= _SIGN, ranks ^ _SIGN, ~ranks).view(np.float64)


def spread_floats(low: np.ndarray, high: np.ndarray, parts: int) -> np.ndarray:
    """Numbers between each low and high, spaced evenly among the floats, and so by orders of magnitude."""
    first, last = _ranks(low), _ranks(high)
    return _floats((first + (last - first) // np.uint64(parts) * np.arange(1, parts, dtype=np.uint64)[:, None]).ravel())
