"""Steps that several attacks share."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from feint.evasion.queries.seat import Asking, Reply, Seat


def find_start(seat: Seat, most: float = np.inf) -> Asking:
    """Try the reference rows, nearest first, and then random ones. Returns the first batch's evasions, if any."""
    stop, size, known = seat.used + most, 4, seat.lookalikes
    batch = known[np.unique(np.geomspace(1, len(known), size).astype(int)) - 1] if len(known) else seat.wild(size)
    while seat.used < stop:
        reply = yield batch
        if reply.evades.any():
            return reply.points[reply.evades][np.argsort(reply.costs[reply.evades], kind="stable")]
        size = min(2 * size, 64)
        batch, known = np.vstack([known[:size], seat.wild(size)]), known[size:]
    return np.empty((0, len(seat.row)))


def to_the_edge(seat: Seat, offset: np.ndarray, precision: float, origin: np.ndarray | float = 0.0) -> Asking:
    """The least share of an evading offset that still evades, to a relative precision."""
    low, high = 0.0, 1.0
    while high - low > precision * high and high > 1e-15:
        middle = (low + high) / 2
        low, high = (low, middle) if (yield seat.at(origin + middle * offset)).evades[0] else (middle, high)
    return high


def together(searches: Iterable[Asking]) -> Asking:
    """Run several searches of one row side by side, so that their queries share calls."""
    replies: dict[Asking, Reply | None] = dict.fromkeys(searches)
    while True:
        wanted = {}
        for search, reply in replies.items():
            try:
                wanted[search] = next(search) if reply is None else search.send(reply)
            except StopIteration:
                continue
        if not wanted:
            return
        points, costs, evades, margins = yield np.concatenate(list(wanted.values()))
        ends = pairwise(np.cumsum([0, *map(len, wanted.values())]).tolist())
        replies = {
            each: Reply(points[a:b], costs[a:b], evades[a:b], margins[a:b])
            for each, (a, b) in zip(wanted, ends, strict=True)
        }
