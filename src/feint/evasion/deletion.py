"""Feature deletion."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat


@dataclass(frozen=True)
class Deletion(QueryAttack):
    """Deletes one column after another, the best buy first. Needs scores.

    Deleting is setting to zero, or blanking where the threat allows that and not zero.
    """

    card: ClassVar[Card] = evasion_card(
        "deletion", "Zeroes the columns that count most against the row", "scores", "Globerson and Roweis (2006)"
    )

    def search(self, seat: Seat) -> Asking:
        zeros, blanks = seat.project(np.outer([0, np.nan], np.ones(len(seat.row))))
        deleted = np.where((zeros == 0) & seat.space.ordered, 0, blanks)
        prices, point = seat.prices(deleted[None])[0], seat.row
        left, margin = np.flatnonzero((deleted != seat.row) & ~np.isnan(seat.row)), (yield point[None]).margins[0]
        while len(left):
            trials = np.tile(point, (len(left), 1))
            trials[np.arange(len(left)), left] = deleted[left]
            if (reply := (yield trials)).evades.any():
                return
            best = ((reply.margins - min(margin, 1e9)) / (prices[left] + 1e-12)).argmin()
            point, margin, left = reply.points[best], reply.margins[best], np.delete(left, best)
