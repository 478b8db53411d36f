"""HopSkipJump."""

import math
from dataclasses import dataclass
from itertools import count
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.core.validation import whole_number
from feint.evasion.queries.attack import QueryAttack
from feint.evasion.queries.seat import Asking, Seat
from feint.evasion.queries.tactics import find_start

_LINE = np.arange(1, 6) / 6


@dataclass(frozen=True, kw_only=True)
class HopSkipJump(QueryAttack):
    """Estimates the boundary's normal from random probes, steps along it, and returns to the boundary. Needs decisions.

    It minimizes linf if that is the threat's norm, and l2 otherwise, in the threat's units. Unlike the paper, its
    line searches try several points in one call, since a call costs more than a query.

    Attributes:
        probes: Probes for the first estimate. Later ones grow with the root of the iteration.
    """

    probes: int = 100

    card: ClassVar[Card] = evasion_card(
        "hop-skip-jump",
        "Walks along the boundary by its estimated normal",
        "decisions",
        "Chen, Jordan and Wainwright (2020)",
    )

    def __post_init__(self) -> None:
        whole_number("probes", self.probes, least=2)

    def search(self, seat: Seat) -> Asking:
        width, flat, starts = len(seat.free), seat.norm == "linf", (yield from find_start(seat))
        if width == 0:
            return
        offset, precision = seat.offsets(starts[0]), max(min(width**-1.5, 0.01), 1e-3)
        for iteration in count(1):
            offset = yield from _to_boundary(seat, offset, flat, precision)
            distance = np.abs(offset).max() if flat else math.sqrt(offset @ offset)
            # Random signs serve as well as Gaussian noise, and are far cheaper to draw.
            probes = min(int(self.probes * iteration**0.5), max(seat.queries - seat.used - 24, 2))
            size = probes * len(seat.row)
            bits = np.unpackbits(np.frombuffer(seat.random.bytes(size // 8 + 1), np.uint8), count=size)
            reach = distance * (precision * width if flat else max(precision * width**0.5, 0.03)) / width**0.5
            centre, jump = seat.at(offset - reach)[0], 2 * reach * seat.scale
            reply = yield bits.reshape(probes, len(jump)) * jump + centre
            hits = np.count_nonzero(reply.evades)
            votes = reply.evades - (hits / probes if 0 < hits < probes else 0.5)
            # The probes count as they were sent, after projection.
            normal = seat.offsets(votes @ reply.points + (1 - votes.sum()) * seat.row) - votes.sum() * offset
            normal = np.sign(normal) if flat else normal / (math.sqrt(normal @ normal) or 1)
            reply = yield seat.at(offset + distance / iteration**0.5 * 0.5 ** np.arange(4)[:, None] * normal)
            if reply.evades.any():
                offset = seat.offsets(reply.points[reply.evades.argmax()])


def _to_boundary(seat: Seat, offset: np.ndarray, flat: bool, precision: float) -> Asking:
    """Under linf the offset is clipped to a smaller radius, and under l2 scaled."""
    low, high, radius, best = 0.0, 1.0, np.abs(offset).max(), offset
    for _ in range(12):
        shares = (low + (high - low) * _LINE)[:, None]
        offsets = np.clip(offset, -radius * shares, radius * shares) if flat else shares * offset
        first = [*(yield seat.at(offsets)).evades.tolist(), True].index(True)
        low = shares[first - 1, 0] if first else low
        if first < len(_LINE):
            high, best = shares[first, 0], offsets[first]
        if high - low <= 3 * precision * high:
            break
    return best
