"""Models in forms of Feint's own, whichever library trained them. Networks and kernel machines add to these."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from feint.models.floats import FLOAT32_MAX, FLOAT64_MAX
from feint.models.links import Link
from feint.models.signals import Signal


@dataclass(frozen=True, kw_only=True)
class Form:
    """A model that adds up one or more sums over its inputs, and classifies by them."""

    inputs: Sequence[Signal]
    link: Link
    start: np.ndarray = field(default_factory=lambda: np.zeros(1))  # by sum
    dtype: type[np.floating] = np.float64  # the precision of the sums
    accepts_missing: bool = True
    largest: float = FLOAT64_MAX  # the magnitude of an input from which the model may refuse it


@dataclass(frozen=True, kw_only=True)
class LinearModel(Form):
    weights: np.ndarray  # by sum and input
    accepts_missing: bool = False
    largest: float = 1e30  # leaves room for products and squares


@dataclass(frozen=True, kw_only=True)
class TreeEnsemble(Form):
    """All trees' nodes, end to end. Each sum is `(start + the leaves reached) / divisor`, added in tree order.

    At a split, an input goes left if it is at most the threshold, or for a split in `subsets`, if it is listed.
    A missing input follows `missing_left`.
    """

    roots: np.ndarray
    left: np.ndarray  # -1 at a leaf
    right: np.ndarray
    input: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    values: np.ndarray  # by node: what it adds to one sum, or to each of several in a row
    subsets: Mapping[int, np.ndarray] = field(default_factory=dict)  # by node
    output: np.ndarray | None = None  # by tree: the first sum that it adds to; 0 if not given
    divisor: float = 1.0
    votes: bool = False  # whether leaves are shares of a vote, whose sums often tie
    largest: float = FLOAT32_MAX


@dataclass(frozen=True, eq=False)
class Recode:
    """A step by which a tree library turns numbers into category codes, or into missing values."""

    function: Callable[[np.ndarray], np.ndarray]
    edges: np.ndarray

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return self.function(values.astype(np.float64))

    def pull(self, edges: np.ndarray) -> np.ndarray:
        return np.append(edges, self.edges)

    def slope(self, values: np.ndarray) -> float:
        return np.nan


def blanking(low: float, high: float) -> Recode:
    """Numbers from `low` to `high` count as missing."""
    edges = np.array([np.nextafter(low, -np.inf), high])
    return Recode(lambda numbers: np.where((low <= numbers) & (numbers <= high), np.nan, numbers), edges)


def join_trees(sizes: Sequence[int], left: np.ndarray, right: np.ndarray) -> dict[str, Any]:
    """Roots and children for trees laid end to end, from children numbered within each tree."""
    counts = np.asarray(sizes, dtype=np.int64)
    roots = np.cumsum(counts) - counts
    shift = np.repeat(roots, counts)
    return {
        "roots": roots,
        "left": np.where(left < 0, -1, left + shift),
        "right": np.where(left < 0, -1, right + shift),
    }


def set_bits(words: np.ndarray) -> np.ndarray:
    """The positions of the ones in a bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
