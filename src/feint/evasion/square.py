"""The Square attack."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import to_the_edge

_HALVINGS = np.array([10, 50, 200, 500, 1000, 2000, 4000, 6000, 8000]) / 10_000  # the paper's schedule


@dataclass(frozen=True)
class Square(QueryAttack):
    """Random search among the corners of an linf ball, a shrinking block at a time. Needs scores.

    A block is a run of neighbouring columns. The paper fixes the radius; here it shrinks after each evasion, and
    grows while there is none.
    """

    card: ClassVar[Card] = evasion_card(
        "square", "Random search among the corners of a box", "scores", "Andriushchenko et al. (2020)"
    )

    def search(self, seat: Seat) -> Asking:
        width, random, limits = len(seat.free), seat.random, seat.space.limits
        signs, margin, stuck = random.choice([-1.0, 1.0], width), np.inf, 0
        radius = (limits.threat.budget if seat.norm == "linf" else None) or 0.25 * seat.radius
        while width:
            size = max(round(0.8 * width * 0.5 ** np.searchsorted(_HALVINGS, seat.used / seat.queries)), 1)
            trial, start = signs.copy(), random.integers(width - size + 1)
            block = trial[start : start + size]
            block[:] = -block[0] if (block == block[0]).all() else random.choice([-1.0, 1.0])
            reply = yield seat.at(trial * radius)
            stuck += 1
            if reply.evades[0]:
                radius *= (yield from to_the_edge(seat, trial * radius, 1e-3)) * 0.99
                signs, margin = trial, (yield seat.at(trial * radius)).margins[0]
            elif reply.margins[0] < margin:
                signs, margin, stuck = trial, reply.margins[0], 0
            elif not seat.finds and stuck > min(2 * width, seat.queries / 20) and radius < 1e6 * seat.radius:
                radius, margin, stuck = 2 * radius, np.inf, 0
