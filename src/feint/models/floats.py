"""Each library's casts and comparisons, restated as `x <= threshold` on the user's float64 value."""

import numpy as np

FLOAT32_MAX = float(np.finfo(np.float32).max)
FLOAT64_MAX = float(np.finfo(np.float64).max)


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
