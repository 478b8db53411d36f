"""RayS."""

from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import to_the_edge


@dataclass(frozen=True)
class RayS(QueryAttack):
    """Flips ever smaller blocks of a vector of signs, keeping those that meet the boundary sooner. Needs decisions.

    Its moves have the shape of linf whatever the norm. Where columns have no bounds, the first rays grow longer
    each time that all fail.
    """

    card: ClassVar[Card] = evasion_card(
        "rays", "Searches rays of signs for the nearest boundary", "decisions", "Chen and Gu (2020)"
    )

    def search(self, seat: Seat) -> Asking:
        width = len(seat.free)
        signs, radius = np.ones(width), np.inf
        for sweep in count() if width else ():
            longest, before = (seat.span[seat.free] / seat.scale[seat.free]).max() * 2.0 ** min(sweep, 20), radius
            for blocks in [1, *(2**stage for stage in range((width - 1).bit_length() + 1))]:
                for block in np.array_split(np.arange(width), min(blocks, width)):
                    trial = signs.copy()
                    trial[block] *= -1
                    reach = longest if radius == np.inf else radius * (1 - 1e-3)
                    if (yield seat.at(trial * reach)).evades[0]:
                        signs, radius = trial, reach * (yield from to_the_edge(seat, trial * reach, 1e-3))
            if radius == before < np.inf:
                return
            signs = signs if radius < np.inf else seat.random.choice([-1.0, 1.0], width)
