"""MultiLineSearch, and its K-step form."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.core.errors import FeintError
from feint.core.validation import number, whole_number
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import find_start

_FIRST_GAP = 1e6


@dataclass(frozen=True, kw_only=True)
class MultiLineSearch(QueryAttack):
    """Bisects the cost along both directions of every column at once. Needs decisions.

    If the flagged rows form a convex set, the norm is l1 and columns move freely, the cost is within 1 + epsilon
    of the least, and `assumed_lower` holds the bound. The first lower bound is a millionth of the first evasion's
    cost, and is checked.

    Attributes:
        steps: How often one direction is bisected before the others are tried. 1 is the plain search. The default
            is the root of the rounds needed, which gives the K-step form's bound on queries.
    """

    epsilon: float = 0.01
    steps: int | None = None

    card: ClassVar[Card] = evasion_card(
        "multi-line-search", "Bisects along every axis, for a convex flagged class", "decisions", "Nelson et al. (2012)"
    )

    def __post_init__(self) -> None:
        number("epsilon", self.epsilon, above=0, error=FeintError)
        if self.steps is not None:
            whole_number("steps", self.steps, least=1)

    def search(self, seat: Seat) -> Asking:
        axes, upper = np.eye(len(seat.free)), np.abs(seat.offsets((yield from find_start(seat))[0])).sum()
        directions = [*axes[(seat.high > seat.row)[seat.free]], *-axes[(seat.low < seat.row)[seat.free]]]
        if not directions or upper == 0:
            return
        lower = upper / _FIRST_GAP
        while lower > 1e-60 and (yield seat.at(np.array(directions) * lower)).evades.any():
            upper, lower = lower, lower / _FIRST_GAP
        rounds = math.ceil(math.log2(max(math.log(_FIRST_GAP) / math.log1p(self.epsilon), 2)))
        while upper / lower > 1 + self.epsilon:
            leader, low, high = directions[0], lower, upper
            for _ in range(self.steps or math.ceil(rounds**0.5)):
                middle = math.sqrt(low * high)
                low, high = (low, middle) if (yield seat.at(leader * middle)).evades[0] else (middle, high)
            upper = high
            if low == lower:
                continue
            # A direction still flagged at a cost where another passes can never be the best.
            for i, direction in enumerate(directions[1:], 1):
                if (yield seat.at(direction * low)).evades[0]:
                    directions, upper = directions[i:], low
                    break
            else:
                lower = low
        if seat.is_unconstrained:
            seat.assumed_lower = lower
