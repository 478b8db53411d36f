"""A tree ensemble in one form, whichever library trained it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from feint.models.floats import FLOAT32_MAX, below
from feint.models.tally import Tally


@dataclass(frozen=True)
class Coding:
    """How a model turns a column's values into the numbers that it splits on. NaN means missing."""

    encode: Callable[[np.ndarray], np.ndarray]
    edges: np.ndarray = field(default_factory=lambda: np.empty(0))  # the code may jump just above each
    categories: Sequence[Any] = ()  # those that the model knows by value
    accepts_unseen: bool = True

    @classmethod
    def by_value(cls, categories: Sequence[Any], accepts_unseen: bool) -> Self:
        """Each category is its position in the list, and anything else is missing."""
        codes = {category: code for code, category in enumerate(categories)}
        numbers = np.array([c for c in categories if isinstance(c, int | float)], dtype=np.float64)

        def encode(values: np.ndarray) -> np.ndarray:
            return np.array([codes.get(value, np.nan) for value in values.tolist()], dtype=np.float64)

        return cls(encode, np.concatenate([below(numbers), numbers]), categories, accepts_unseen)

    def blanking(self, low: float, high: float) -> "Coding":
        """The same coding, except that numbers from `low` to `high` count as missing."""

        def encode(values: np.ndarray) -> np.ndarray:
            numbers = values.astype(np.float64)
            return np.where((low <= numbers) & (numbers <= high), np.nan, self.encode(numbers))

        return Coding(encode, np.append(self.edges, [np.nextafter(low, -np.inf), high]))


PLAIN = Coding(lambda values: values.astype(np.float64))


@dataclass(frozen=True)
class TreeEnsemble:
    """All trees' nodes, end to end. At a split, an input's code goes left if it is at most the threshold.

    A split in `subsets` sends the listed codes left instead. Missing codes follow `missing_left`.
    """

    roots: np.ndarray
    left: np.ndarray  # -1 at a leaf
    right: np.ndarray
    input: np.ndarray  # position among the model's inputs
    threshold: np.ndarray
    missing_left: np.ndarray
    tally: Tally
    subsets: Mapping[int, np.ndarray] = field(default_factory=dict)  # by node
    codings: Mapping[int, Coding] = field(default_factory=dict)  # by input; PLAIN where absent
    accepts_missing: bool = True
    largest: float = FLOAT32_MAX  # the largest magnitude that the model takes


def join_trees(sizes: Sequence[int], left: np.ndarray, right: np.ndarray) -> tuple[np.ndarray, ...]:
    """Roots and children for trees laid end to end, from children numbered within each tree."""
    counts = np.asarray(sizes, dtype=np.int64)
    roots = np.cumsum(counts) - counts
    shift = np.repeat(roots, counts)
    return roots, np.where(left < 0, -1, left + shift), np.where(left < 0, -1, right + shift)


def set_bits(words: np.ndarray) -> np.ndarray:
    """The positions of the ones in a bitset of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
