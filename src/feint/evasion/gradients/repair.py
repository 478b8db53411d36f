"""From a relaxed evasion to a legal one, by queries: round it, and then prune what rounding added."""

import numpy as np

from feint.core.limits import Limits
from feint.evasion.job import Job
from feint.evasion.queries.driver import drive
from feint.evasion.queries.pruning import Pruner
from feint.evasion.queries.seat import Asking, Seat

_QUERIES = 400
_STRETCHES = np.array([1.0, 1.02, 1.06, 1.15, 1.3, 1.6, 2.0, 3.0, 5.0, 10.0])[:, None, None]


def is_rough(limits: Limits, numbers: np.ndarray) -> bool:
    """Whether the legal moves are anything but a box, or their cost anything but a norm."""
    odd = (limits.step > 0) | limits.switches | (limits.weight == 0)
    everyone = np.arange(len(odd))
    outside = (numbers < limits.stored(everyone, limits.lowest)) | (numbers > limits.stored(everyone, limits.highest))
    blanks = np.isfinite(limits.missing_cost).any() or limits.fillable(numbers).any()
    conditions = len(limits.rules) or limits.threat.valid is not None or blanks
    return bool(conditions or ((limits.rises | limits.falls) & (odd | outside.any(axis=0))).any())


def repair(job: Job, hints: dict[int, np.ndarray]) -> None:
    if hints:
        drive(job, _search, job.detector.gives_scores, hints, _QUERIES)


def _search(seat: Seat) -> Asking:
    assert seat.hint is not None
    moves, pruner = (_STRETCHES * np.nan_to_num(seat.hint - seat.row)).reshape(-1, len(seat.row)), Pruner(seat)
    nearest = seat.row + moves
    reply = yield nearest
    crowd, costs = reply.points[reply.evades], reply.costs[reply.evades]
    if seat.space.limits.step.any():
        reply = yield nearest + 0.499 * np.sign(moves) * seat.space.limits.step
        crowd, costs = np.vstack([crowd, reply.points[reply.evades]]), np.append(costs, reply.costs[reply.evades])
    yield from pruner.finish(crowd[np.argsort(costs, kind="stable")]) if len(crowd) else pruner.search()
