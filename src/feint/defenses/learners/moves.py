"""What the threat lets some rows do to a model's inputs, and the worst of that for a linear model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from feint.core.limits import Limits, within
from feint.models.front import Front

_ENDLESS = 1e29  # a room that nothing limits


@dataclass(frozen=True)
class Moves:
    """An *option* takes every column to one end of its room. The attacker mixes options, column by column."""

    front: Front
    signals: np.ndarray  # by row
    options: list[tuple[np.ndarray, np.ndarray]]  # the changes by row and signal, and the costs by row and column
    levels: dict[int, np.ndarray]  # by column of categories: the signals of each that it can be switched to
    endless: np.ndarray  # by signal: whether it can fall without end, and whether it can rise so

    @classmethod
    def of(cls, front: Front, rows: np.ndarray) -> Self:
        limits, encoding, numbers = front.limits, front.encoding, front.numbers[rows]
        down, up = limits.sliding_rooms(numbers, limits.threat.budget)
        least, most = np.fmin.reduce(front.numbers), np.fmax.reduce(front.numbers)
        ends = [np.where(down > _ENDLESS, least, numbers - down), np.where(up > _ENDLESS, most, numbers + up)]
        if (fillable := limits.fillable(numbers) & np.isnan(numbers)).any():
            fillable[:, list(limits.table.levels)] = False
            fills = limits.fill_range(np.arange(numbers.shape[1]), limits.threat.budget)
            for end, fill, seen in zip(ends, fills, (least, most), strict=True):
                np.copyto(end, np.where(np.abs(fill) > _ENDLESS, seen, fill), where=fillable)
        if (blanks := _may_blank(limits)).any():
            ends.append(np.where(blanks, np.nan, numbers))
        levels = {}
        for j in set(limits.table.levels) & set(encoding.by_column):
            if limits.rises[j] and within(limits.weight[j], limits.threat.budget):
                signals = encoding.traced(j, limits.values.get(j, np.arange(len(limits.table.levels[j]))))
                levels[j] = signals[np.isfinite(signals).all(axis=1)]
        endless = np.array([(room > _ENDLESS).any(axis=0) for room in (down, up)])[:, encoding.columns]
        endless = np.where(encoding.slope < 0, endless[::-1], endless) & ~np.isin(encoding.columns, encoding.bent)
        return cls._towards(front, numbers, ends, {j: own for j, own in levels.items() if len(own)}, endless)

    @classmethod
    def deletions(cls, front: Front, rows: np.ndarray) -> Self:
        """Only the moves that set a number to zero or, where the threat does not allow that, blank it."""
        limits, numbers = front.limits, front.numbers[rows]
        down, up = limits.sliding_rooms(numbers, limits.threat.budget)
        zeroed = within(np.abs(numbers), np.where(numbers > 0, down, up))
        zeroed[:, [j for j, listed in limits.values.items() if 0 not in listed] + list(limits.table.levels)] = False
        ends = np.where(zeroed, 0, np.where(_may_blank(limits), np.nan, numbers))
        return cls._towards(front, numbers, [ends], {}, np.zeros((2, len(front.encoding.columns)), dtype=bool))

    @classmethod
    def _towards(
        cls, front: Front, numbers: np.ndarray, ends: list[np.ndarray], levels: dict, endless: np.ndarray
    ) -> Self:
        signals, options = front.encoding.inputs(numbers), []
        for end in ends:
            with np.errstate(all="ignore"):
                changes = front.encoding.inputs(end) - signals
                if not np.isfinite(changes).all():
                    # An end outside a step's domain, such as a logarithm's, gives way to the furthest value seen.
                    seen = np.clip(end, np.fmin.reduce(front.numbers), np.fmax.reduce(front.numbers))
                    changes = np.where(np.isfinite(changes), changes, front.encoding.inputs(seen) - signals)
            options.append((np.nan_to_num(changes, posinf=0, neginf=0), front.limits.column_costs(numbers, end)))
        return cls(front, signals, options, levels, endless)

    def span(self) -> tuple[np.ndarray, np.ndarray]:
        """By row and input: the furthest that it can fall and rise, if the budget is not shared between columns."""
        changes = [0 * self.signals, *(own for own, _ in self.options)]
        down, up, mix = -np.min(changes, axis=0), np.max(changes, axis=0), self.front.mix
        for j, signals in self.levels.items():
            own = self.front.encoding.by_column[j]
            down[:, own] = np.maximum(down[:, own], self.signals[:, own] - signals.min(axis=0))
            up[:, own] = np.maximum(up[:, own], signals.max(axis=0) - self.signals[:, own])
        return _mixed(mix, down, up)

    def endless_inputs(self) -> tuple[np.ndarray, np.ndarray]:
        falls, rises = _mixed(self.front.mix, *self.endless.astype(np.float64))
        return falls > 0, rises > 0

    def worst(self, rows: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """By row: the change of the inputs that has the largest product with `wanted`.

        A switch may be bought in part, so the result is at least as bad as any real move.
        """
        limits, columns, pulls = self.front.limits, self.front.encoding.columns, wanted @ self.front.mix
        best, (gains, costs) = np.zeros(pulls.shape), np.zeros((2, len(rows), len(limits.weight)))
        for changes, price in self._offers(rows, pulls):
            gain = (changes * pulls) @ self._owners
            better = gain > gains
            gains, costs = np.maximum(gain, gains), np.where(better, price, costs)
            best = np.where(better[:, columns], changes, best)
        shares = affordable(gains, costs, limits.threat.norm, limits.threat.budget or 0.0)
        return (best * shares[:, columns]) @ self.front.mix.T

    def _offers(self, rows: np.ndarray, pulls: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        yield from ((changes[rows], costs[rows]) for changes, costs in self.options)
        if self.levels:
            changes, here = np.zeros(pulls.shape), self.signals[rows]
            for j, signals in self.levels.items():
                own = self.front.encoding.by_column[j]
                changes[:, own] = signals[(pulls[:, own] @ signals.T).argmax(axis=1)] - here[:, own]
            yield changes, self.front.limits.weight

    @cached_property
    def _owners(self) -> sparse.csr_array:
        return sparse.eye_array(len(self.front.limits.weight), format="csr")[self.front.encoding.columns]


def affordable(gains: np.ndarray, costs: np.ndarray, norm: str, budget: float) -> np.ndarray:
    """By row and column: the share of each move to make, for the largest total gain within the budget."""
    if norm == "linf":
        return np.ones(gains.shape)
    prices = np.where(gains > 0, costs**2 if norm == "l2" else costs, 0)
    worth = np.divide(gains, prices, out=np.full(gains.shape, np.inf), where=prices > 0)
    order = np.argsort(-worth, axis=1)
    ordered = np.take_along_axis(prices, order, axis=1)
    left = (budget**2 if norm == "l2" else budget) - (ordered.cumsum(axis=1) - ordered)
    if norm != "l2":
        shares = np.empty(gains.shape)
        np.put_along_axis(shares, order, np.divide(left, ordered, out=np.ones(left.shape), where=ordered > 0), axis=1)
        return shares.clip(0, 1)
    # The best buys are made in full, and the rest in proportion to their worth.
    appetite = np.take_along_axis(gains * np.where(prices > 0, worth, 0), order, axis=1)
    rest = appetite[:, ::-1].cumsum(axis=1)[:, ::-1]
    rate = np.sqrt(np.divide(left, rest, out=np.zeros(left.shape), where=rest > 0).max(axis=1, initial=0))
    return np.minimum(np.multiply(rate[:, None], worth, out=np.ones(gains.shape), where=prices > 0), 1)


def _may_blank(limits: Limits) -> np.ndarray:
    return within(limits.missing_cost, limits.threat.budget)


def _mixed(mix: sparse.csr_array, down: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    along, against = mix.maximum(0).T, (-mix).maximum(0).T
    return down @ along + up @ against, up @ along + down @ against
