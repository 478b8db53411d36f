"""Held-out rows that are copies of one another: they weigh as much as they occur, and are evidence only once."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

_RECURRING = 10  # times the copies of an ordinary row of its class


def recurring(copies: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """By row: whether it repeats so much more than the others that fresh rows would hold it too, as a flood's does.

    Oversampling repeats all the rows of a class, and says nothing of fresh ones.
    """
    rows = pd.DataFrame({"kind": kinds, "copy": copies})
    ordinary = rows.value_counts().groupby("kind").quantile(0.25)
    return rows.groupby(["kind", "copy"]).transform("size").to_numpy() >= _RECURRING * ordinary[kinds].to_numpy()


@dataclass(frozen=True)
class Sample:
    """Which held-out rows are copies, and which are attacked."""

    benign_copies: np.ndarray  # by row: a number that it shares with its copies
    malicious_copies: np.ndarray
    attacked: np.ndarray  # positions among the malicious rows, of which no two in one fold are copies
    weights: np.ndarray  # by attacked row: how many malicious rows it stands for

    @classmethod
    def drawn(cls, benign: np.ndarray, malicious: np.ndarray, most: int, random: np.random.Generator) -> Self:
        """A row that is a large part of the whole is always attacked. A draw from the others stands for them all."""
        _, first, counts = np.unique(malicious, return_index=True, return_counts=True)
        is_large = counts * most > len(malicious)
        others = np.flatnonzero(~is_large)
        drawn, weights = random.permutation(others)[: most - is_large.sum()], counts.astype(np.float64)
        weights[drawn] *= counts[others].sum() / max(counts[drawn].sum(), 1)
        chosen = np.append(np.flatnonzero(is_large), drawn)
        chosen = chosen[np.argsort(first[chosen])]
        return cls(benign, malicious, first[chosen], weights[chosen])

    @classmethod
    def joined(cls, samples: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(each.malicious_copies) for each in samples)])
        return cls(
            np.concatenate([each.benign_copies for each in samples]),
            np.concatenate([each.malicious_copies for each in samples]),
            np.concatenate([each.attacked + start for each, start in zip(samples, starts, strict=False)]),
            np.concatenate([each.weights for each in samples]),
        )

    @property
    def attacked_copies(self) -> np.ndarray:
        return self.malicious_copies[self.attacked]


def resampled(copies: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The positions of a bootstrap sample in which a row's copies are drawn together."""
    which, distinct = pd.factorize(copies)
    times = np.bincount(random.integers(len(distinct), size=len(distinct)), minlength=len(distinct))
    return np.repeat(np.arange(len(copies)), times[which])
