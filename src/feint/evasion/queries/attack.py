"""What every attack by queries has in common."""

from abc import ABC, abstractmethod
from typing import ClassVar

from feint.core.cards import Card
from feint.evasion.job import Job
from feint.evasion.queries.driver import drive
from feint.evasion.queries.seat import Asking, Seat


class QueryAttack(ABC):
    """Subclasses are frozen dataclasses of settings, and write `search` for one row."""

    card: ClassVar[Card]

    @abstractmethod
    def search(self, seat: Seat) -> Asking:
        """Yield candidates. The driver stops the search at the limit on queries, and keeps its best."""

    def run(self, job: Job) -> None:
        drive(job, self.search, scores=self.card.access == "scores")
