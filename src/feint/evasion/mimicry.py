"""Plain mimicry."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat


@dataclass(frozen=True)
class Mimicry(QueryAttack):
    """Copies all that the threat allows from a benign row, trying the cheapest copies first. Needs decisions."""

    card: ClassVar[Card] = evasion_card(
        "mimicry",
        "Copies the nearest benign row that gets through",
        "decisions",
        "Šrndić and Laskov (2014)",
        "reference",
    )

    def search(self, seat: Seat) -> Asking:
        for batch in np.split(seat.lookalikes, 2 ** np.arange(9) - 1):
            if len(batch) and (yield batch).evades.any():
                return
