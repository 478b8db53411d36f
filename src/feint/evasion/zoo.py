"""ZOO."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.core.errors import FeintError
from feint.core.validation import number, whole_number
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import to_the_edge

_SEARCHES, _WIDEST = 4, 2.0**24


@dataclass(frozen=True, kw_only=True)
class Zoo(QueryAttack):
    """Coordinate-wise Adam on squared l2 plus a hinge on the score, with differences for gradients. Needs scores.

    The hinge's weight is searched as in the paper. A difference is never smaller than a column's step, and each
    search ends by pulling back to the boundary. Where the score is flat, as that of trees is, the differences widen.

    Attributes:
        columns: How many to estimate at a time.
        probe: The size of a difference, as a share of a typical column's range.
        rate: Adam's step, likewise.
    """

    columns: int = 16
    probe: float = 1e-3
    rate: float = 0.05

    card: ClassVar[Card] = evasion_card(
        "zoo", "Descends gradients estimated by differences", "scores", "Chen et al. (2017)"
    )

    def __post_init__(self) -> None:
        whole_number("columns", self.columns, least=1)
        number("probe", self.probe, above=0, error=FeintError)
        number("rate", self.rate, above=0, error=FeintError)

    def search(self, seat: Seat) -> Asking:
        width, count = len(seat.free), min(self.columns, len(seat.free))
        steps = np.maximum(seat.space.limits.step, ~seat.space.ordered)[seat.free] / seat.scale[seat.free]
        probe, (low, high) = np.maximum(self.probe * seat.radius, steps), seat.offsets(np.array([seat.low, seat.high]))
        weight, failed, passed = seat.radius**2, 0.0, np.inf
        offset, widening = np.zeros(width), 1.0
        for search in range(_SEARCHES if width else 0):
            mean, spread, visits, before = (
                np.zeros(width),
                np.zeros(width),
                np.zeros(width),
                len(seat.finds) and seat.finds[-1][0],
            )
            rate, evaded = self.rate * (seat.radius if not seat.finds else np.abs(seat.offsets(seat.best)).max()), False
            while seat.used < (search + 1) / _SEARCHES * seat.queries - 16 - 2 * count:
                picked, nudges = seat.random.permutation(width)[:count], np.zeros((count, width))
                nudges[np.arange(count), picked] = sizes = probe[picked] * widening
                reply = yield seat.at(offset + np.vstack([nudges, -nudges, np.zeros(width)]))
                rises = np.nan_to_num(np.subtract(*np.minimum(reply.margins[:-1], 1e9).reshape(2, count))) / (2 * sizes)
                gradient, evaded = 2 * offset[picked] + weight * rises * ~reply.evades[-1], evaded or reply.evades[-1]
                if not (rises.any() or reply.evades.any()):
                    widening = 2 * widening if widening < _WIDEST else 1.0
                visits[picked] += 1
                mean[picked] = 0.9 * mean[picked] + 0.1 * gradient
                spread[picked] = 0.999 * spread[picked] + 0.001 * gradient**2
                size = np.sqrt(spread[picked] / (1 - 0.999 ** visits[picked])) + 1e-300
                offset[picked] -= rate * mean[picked] / (1 - 0.9 ** visits[picked]) / size
                offset = np.clip(offset, low, high)
            if seat.finds and seat.finds[-1][0] != before:
                yield from to_the_edge(seat, seat.offsets(seat.best), 1e-4)
            failed, passed = (failed, weight) if evaded else (weight, passed)
            weight = 10 * weight if passed == np.inf else (failed + passed) / 2
