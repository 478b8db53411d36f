"""What each mistake costs the defender, and a cell's loss with its interval."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from feint.core.errors import DataError, listing, suggestion
from feint.core.metrics import effective_rows, share_interval
from feint.games.board import Labelled


def read_costs(costs: Any, rows: Labelled) -> np.ndarray:
    """By row, from nothing, a column's name, a cost for each label, or one for each row."""
    if costs is None:
        return np.ones(len(rows))
    if isinstance(costs, str):
        if costs not in (names := list(getattr(rows.X, "columns", []))):
            hint = suggestion(costs, names) if names else "Give a cost for each row instead."
            raise DataError(f"costs names {costs!r}, which is no column. {hint}")
        costs = rows.X[costs]
    elif isinstance(costs, Mapping):
        if absent := set(rows.y.tolist()) - set(costs):
            raise DataError(f"costs has none for the label {listing(absent)}. Give one for each label.")
        costs = [costs[label] for label in rows.y.tolist()]
    if np.shape(costs := np.asarray(costs, dtype=object)) != (len(rows),):
        raise DataError(f"costs must be a column's name, a dict by label, or a number for each of {len(rows):,} rows.")
    numbers = pd.to_numeric(pd.Series(costs), errors="coerce").to_numpy(np.float64, na_value=np.nan)
    if len(odd := np.flatnonzero(~(np.isfinite(numbers) & (numbers >= 0)))):
        raise DataError(f"The cost of row {odd[0]} is {costs[odd[0]]!r}. Give numbers of 0 or more.")
    if not numbers.any():
        raise DataError("Every cost is 0, so no defense is better than another. Give some mistakes a cost.")
    return numbers


@dataclass(frozen=True, eq=False)
class Stake:
    """The rows that one attack's loss is taken over."""

    rows: np.ndarray  # positions among the evaluation rows
    costs: np.ndarray
    weights: np.ndarray  # how many test rows each stands for
    malicious: np.ndarray
    copies: np.ndarray  # a number that equal rows share

    def loss(self, wrong: np.ndarray) -> float:
        """The mean cost for one of these rows."""
        return float(np.average(self.costs * wrong, weights=self.weights))

    def rates(self, wrong: np.ndarray) -> dict[str, float]:
        """Whatever the costs. A rate is NaN if none of its rows count."""
        sides = {"missed": self.malicious, "false_positive_rate": ~self.malicious}
        return {
            name: float(np.average(wrong[side], weights=self.weights[side])) if side.any() else math.nan
            for name, side in sides.items()
        }

    @property
    def worst(self) -> float:
        return self.loss(np.ones(len(self.rows)))

    def interval(self, wrong: np.ndarray) -> tuple[float, float]:
        """The loss is the share of the cost that is lost, times the mean cost. Both are known only from a sample."""
        if self.worst == 0:
            return 0.0, 0.0
        loss, rows = self.loss(wrong), effective_rows(self.weights, self.copies)
        shares = share_interval(loss / self.worst, effective_rows(self.costs * self.weights, self.copies))
        spread = math.sqrt(np.average((self.costs / self.worst - 1) ** 2, weights=self.weights) / rows)
        return self.widened(loss, self.worst * shares[0], self.worst * shares[1], loss * spread * ndtri(0.975))

    def widened(self, loss: float, low: float, high: float, reach: float) -> tuple[float, float]:
        """With another, independent error added in squares."""
        low, high = loss - math.hypot(loss - low, reach), loss + math.hypot(high - loss, reach)
        return max(low, 0.0), min(high, float(self.costs.max()))
