"""Lowd and Meek's reverse engineering of linear classifiers."""

from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.core.errors import FeintError
from feint.core.validation import number
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import find_start, to_the_edge

_PAPER = "Lowd and Meek (2005)"


@dataclass(frozen=True, kw_only=True)
class Acre(QueryAttack):
    """Learns a linear model's weights relative to one another, and moves the column with most weight for its cost.

    Needs decisions. For a linear model, l1 and columns that move freely, the cost is within 1 + epsilon of the
    least, and `assumed_lower` holds the bound.
    """

    epsilon: float = 0.01

    card: ClassVar[Card] = evasion_card(
        "acre", "Learns a linear model's best column by line searches", "decisions", _PAPER
    )

    def __post_init__(self) -> None:
        number("epsilon", self.epsilon, above=0, error=FeintError)

    def search(self, seat: Seat) -> Asking:
        start, width, precision = seat.offsets((yield from find_start(seat))[0]), len(seat.free), self.epsilon / 8
        # Two rows that differ in one column and fall on either side witness the sign of its weight.
        flagged, passed = 0, width
        while passed - flagged > 1:
            middle = (flagged + passed) // 2
            evades = (yield seat.at(start * (np.arange(width) < middle))).evades[0]
            flagged, passed = (flagged, middle) if evades else (middle, passed)
        if width == 0 or start[flagged] == 0:
            return
        witness, axis, size = start * (np.arange(width) < flagged), np.eye(width)[flagged], np.abs(start).sum()
        low, high = 0.0, start[flagged]
        while abs(high - low) > precision * size:
            evades = (yield seat.at(witness + axis * (low + high) / 2)).evades[0]
            low, high = (low, (low + high) / 2) if evades else ((low + high) / 2, high)
        # From a known distance short of the boundary, how far another column must go gives its relative weight.
        base, best, shortest = witness + axis * (high - np.sign(high) * size), axis * np.sign(high), 1.0
        for direction in np.vstack([np.eye(width), -np.eye(width)]):
            if (yield seat.at(base + direction * size * shortest * (1 - precision))).evades[0]:
                best, shortest = (
                    direction,
                    shortest * (yield from to_the_edge(seat, direction * size * shortest, precision, origin=base)),
                )
        for _ in range(40):
            if (yield seat.at(best * size)).evades[0]:
                reach = size * (yield from to_the_edge(seat, best * size, precision))
                if seat.is_unconstrained:
                    seat.assumed_lower = min(reach, seat.cost) / (1 + self.epsilon)
                return
            size *= 2


@dataclass(frozen=True)
class BooleanAcre(QueryAttack):
    """From a row that passes, undoes single changes and swaps pairs of them for one, while it can. Needs decisions.

    For a linear model of 0/1 columns with equal costs, the cost is within twice the least.
    """

    card: ClassVar[Card] = evasion_card(
        "acre-boolean", "Trades pairs of changed flags for single ones", "decisions", _PAPER
    )

    def search(self, seat: Seat) -> Asking:
        point = (yield from find_start(seat))[0]
        flipped = seat.project(np.where(seat.high > seat.row, seat.row + seat.span, seat.row - seat.span)[None])[0]
        while True:
            for j in np.flatnonzero(point != seat.row).tolist():
                trial = np.where(np.arange(len(point)) == j, seat.row, point)
                point = trial if (yield trial[None]).evades[0] else point
            spare = seat.free[point[seat.free] == seat.row[seat.free]]
            for pair in combinations(seat.free[point[seat.free] != seat.row[seat.free]].tolist(), 2):
                trials = np.tile(point, (len(spare), 1))
                trials[:, pair], trials[np.arange(len(spare)), spare] = seat.row[list(pair)], flipped[spare]
                if (reply := (yield trials)).evades.any():
                    point = reply.points[reply.evades.argmax()]
                    break
            else:
                break
        flags = (seat.high - seat.low == 1) & (seat.space.limits.step == 1)
        if (
            seat.norm in ("l0", "l1")
            and flags[seat.free].all()
            and np.ptp(seat.prices(flipped[None])[0, seat.free]) == 0
        ):
            seat.assumed_lower = seat.cost / 2
