"""The kernel that every candidate passes through on its way to the model."""

from typing import NamedTuple

import numpy as np

from feint.evasion.exact.compiling import entry_point


class Lattice(NamedTuple):
    """By column: the values that it may take, apart from its bounds."""

    step: np.ndarray  # as a numerator and a denominator
    single: np.ndarray  # whether it holds float32
    takes_blank: np.ndarray
    choice_start: np.ndarray
    choices: np.ndarray  # ascending for each column


@entry_point
def nearest_legal(lattice: Lattice, points: np.ndarray, owners: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """`frames[owners[i]]` holds the row that point i stands in for, and its lowest and highest values."""
    legal, choices = np.empty(points.shape), lattice.choices
    for i in range(len(points)):
        owner = np.uint32(owners[i])
        for j in range(points.shape[1]):
            wanted, own = points[i, j], frames[owner, 0, j]
            value = min(max(wanted, frames[owner, 1, j]), frames[owner, 2, j])
            top, first, end = lattice.step[j, 0], lattice.choice_start[j], lattice.choice_start[j + 1]
            if top > 0 and value != own:
                value = np.rint(value * lattice.step[j, 1] / top) * top / lattice.step[j, 1] + 0.0
            if first < end and value != own:
                while first + 1 < end and value > (choices[first] + choices[first + 1]) / 2:
                    first += 1
                value = choices[first]
            if lattice.single[j]:
                value = np.float64(np.float32(value))
            if np.isnan(wanted):
                value = np.nan if lattice.takes_blank[j] and not np.isinf(own) else own
            # Staying put is always legal, and is better than a legal value that is no nearer.
            elif abs(wanted - own) <= abs(wanted - value) or np.isnan(frames[owner, 1, j]):
                value = own
            legal[i, j] = value
    return legal
