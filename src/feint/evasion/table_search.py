"""Feint's own attacks by queries, for tables."""

from dataclasses import dataclass
from typing import ClassVar

from feint.core.cards import Card, evasion_card
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.bargains import Bargains
from feint.evasion.queries.pruning import Pruner
from feint.evasion.queries.seat import Asking, Seat


@dataclass(frozen=True)
class TableScores(QueryAttack):
    """Measures what single moves gain, shortens the good ones to their thresholds, and combines them. Needs scores."""

    card: ClassVar[Card] = evasion_card(
        "table-scores", "Combines the single moves that buy most score for their cost", "scores", "Feint's own"
    )

    def search(self, seat: Seat) -> Asking:
        return Bargains(seat).search()


@dataclass(frozen=True)
class TableDecisions(QueryAttack):
    """Swaps a dear move for many cheap ones, then takes back all that can go. Needs decisions only."""

    card: ClassVar[Card] = evasion_card(
        "table-decisions", "Trades dear moves for cheap ones, and prunes them", "decisions", "Feint's own"
    )

    def search(self, seat: Seat) -> Asking:
        return Pruner(seat).search()
