"""SimBA."""

from dataclasses import dataclass
from typing import ClassVar

from feint.core.cards import Card, evasion_card
from feint.core.errors import FeintError
from feint.core.validation import number
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import to_the_edge


@dataclass(frozen=True, kw_only=True)
class SimBA(QueryAttack):
    """Steps along one random column at a time, either way, and keeps the step if the score falls. Needs scores.

    Unlike the paper, it goes over the columns again until it evades, doubles its step after a pass that gains
    nothing, and ends by pulling back to the boundary.

    Attributes:
        step: As a share of a typical column's range.
    """

    step: float = 0.05

    card: ClassVar[Card] = evasion_card("simba", "Steps along one column at a time", "scores", "Guo et al. (2019)")

    def __post_init__(self) -> None:
        number("step", self.step, above=0, error=FeintError)

    def search(self, seat: Seat) -> Asking:
        point, size, margin = seat.row, self.step * seat.radius, (yield seat.row[None]).margins[0]
        while len(seat.free) and size < 1e6 * seat.radius:
            before = margin
            for j in seat.random.permutation(seat.free).tolist():
                for side in (1, -1):
                    trial = point.copy()
                    trial[j] += side * max(size * seat.scale[j], seat.space.limits.step[j], not seat.space.ordered[j])
                    reply = yield trial[None]
                    if reply.evades[0]:
                        yield from to_the_edge(seat, seat.offsets(reply.points[0]), 1e-4)
                        return
                    if reply.margins[0] < margin:
                        point, margin = reply.points[0], reply.margins[0]
                        break
            size *= 1 if margin < before else 2
