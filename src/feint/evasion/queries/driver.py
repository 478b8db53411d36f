"""Runs one generator for each row, and puts all their candidates to the model in one call."""

import math
import time
import zlib
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from feint.core.errors import ModelError, PredictionError
from feint.core.limits import within
from feint.core.table import differs
from feint.evasion.job import Job
from feint.evasion.queries.domain import Domain
from feint.evasion.queries.judging import hand_in
from feint.evasion.queries.oracle import Oracle
from feint.evasion.queries.seat import Asking, Reply, Seat
from feint.evasion.queries.space import Space
from feint.models.categories import listed_categories

DEFAULT_QUERIES = 2000
_LIVE_VALUES, _MOST_LIVE, _CALL_VALUES = 20_000, 256, 400_000
_REFERENCE_ROWS = 500
_UNSENT = 10  # times its queries that an attack may propose in vain, since illegal candidates are not counted


@dataclass
class _Live:
    row: int
    seat: Seat
    asking: Asking
    deadline: float
    wanted: np.ndarray = field(default_factory=lambda: np.empty(0))
    is_done: bool = True
    proposed: int = 0

    def advance(self, reply: Reply | None) -> None:
        try:
            with np.errstate(invalid="ignore"):  # a row may hold blanks and infinities, which projection restores
                self.wanted = next(self.asking) if reply is None else self.asking.send(reply)
            self.is_done = False
        except StopIteration:
            self.is_done = True


def space_of(job: Job) -> Space:
    """The job's table gains the categories that the model lists, and those of the reference rows."""
    listed = job.once("categories", lambda: listed_categories(job.detector, job.table))
    # An encoder tells None from NaN, so a value can be erased in either way.
    erasable = [j for j in job.table.either_blank if np.isfinite(job.limits.missing_cost[j])]
    blanks = {j: [np.nan if j in job.table.nones else None] for j in erasable if np.isnan(job.limits.second_blank[j])}
    job.limits = job.limits.with_levels(listed).with_levels(blanks)
    reference = np.empty((0, len(job.table.names)))
    if job.reference is None and job.train is not None:
        table, places = job.training_rows()
        job.reference = table.take(np.flatnonzero(job.goal.met(places[:, None], np.unique(job.goal.leave)).any(axis=1)))
    if job.reference is not None and len(job.reference):
        rows = np.sort(np.random.default_rng(job.seed).permutation(len(job.reference))[:_REFERENCE_ROWS])
        table, reference = job.table.align(job.reference.take(rows))
        job.limits = job.limits.with_levels(table.levels)
    # Changing a column that the model does not take gains nothing, unless a condition ties it to one that it does.
    idle = np.setdiff1d(np.flatnonzero(~job.limits.rules[:, :-1].any(axis=0)), job.detector.positions(job.table.source))
    limits = job.limits.frozen(idle.tolist()) if len(idle) and job.threat.valid is None else job.limits
    numeric = listed.keys() - job.table.levels.keys() - limits.values.keys()
    return Space(limits, reference, {j: np.unique(np.array(listed[j], dtype=np.float64)) for j in sorted(numeric)})


def domain_of(job: Job) -> Domain:
    """For a model that has refused a candidate. Raises `ModelError` if it has in fact failed."""
    job.check_model()
    job.note_refusals()
    return job.once("domain", lambda: Domain.of(job, space_of(job)))


def seat_of(job: Job, space: Space, row: int, queries: int) -> Seat:
    """Its draws depend on the seed, the attack and the row's values, and so not on which rows run beside it."""
    numbers = job.table.numbers[row]
    random = np.random.default_rng([job.seed, zlib.crc32(job.method.encode()), zlib.crc32(numbers[space.ordered])])
    return Seat(space, space.frames(numbers[None])[0], random, queries)


def drive(
    job: Job,
    search: Callable[[Seat], Asking],
    scores: bool,
    hints: Mapping[int, np.ndarray] | None = None,
    most: int | None = None,
    ceilings: np.ndarray | None = None,
) -> None:
    """Run a search on every open row, or on those with hints, with at `most` some of the queries that they have left.

    Only evasions that cost less than a row's entry in `ceilings` are kept. If the model fails, what was found is kept
    before the error goes on.
    """
    space, waiting, live = space_of(job), deque(hints or job.open_rows.tolist()), list[_Live]()
    oracle, done = Oracle(job, scores), dict[int, Seat]()
    room = 1 if job.sequential else min(max(_LIVE_VALUES // max(len(job.table.names), 1), 4), _MOST_LIVE)
    cap = DEFAULT_QUERIES if job.queries is None else job.queries
    try:
        while waiting or live:
            while waiting and len(live) < room:
                row = waiting.popleft()
                seat = seat_of(job, space, row, min(cap - int(job.queries_used[row]), most or cap))
                seat.hint = hints.get(row, seat.row) if hints else None
                seat.cost = np.inf if ceilings is None else float(ceilings[row])
                # Rows take turns, so each row's time is its share of the time of all that run with it.
                seconds = (job.seconds or math.inf) * min(room, len(waiting) + len(live) + 1)
                live.append(_Live(row, seat, search(seat), time.monotonic() + seconds))
                if seat.queries > 0 and seat.can_change:
                    live[-1].advance(None)
            for call in _calls([each for each in live if not each.is_done]):
                _ask(job, space, oracle, call)
            finished = {each.row: each.seat for each in live if each.is_done}
            live, done = [each for each in live if not each.is_done], done | finished
            job.progress(len(finished))
            if len(done) >= room or not (live or waiting):
                steady = job.repeats is None
                hand_in(job, done, scores)
                waiting.extend(job.reopen_lucky_rows().tolist() if steady and job.repeats else ())
                done = {}
    except ModelError:
        hand_in(job, done | {each.row: each.seat for each in live}, scores, replay=False)
        raise


def _calls(asking: list[_Live]) -> list[list[_Live]]:
    calls: list[list[_Live]] = []
    values = _CALL_VALUES
    for each in asking:
        if values >= _CALL_VALUES:
            calls, values = [*calls, []], 0
        calls[-1].append(each)
        values += each.wanted.size
    return calls


def _ask(job: Job, space: Space, oracle: Oracle, call: list[_Live]) -> None:
    wanted = [each.wanted[: each.seat.queries - each.seat.used] for each in call]
    counts = [len(points) for points in wanted]
    owners, frames = np.repeat(np.arange(len(call)), counts), np.array([each.seat.frame for each in call])
    rows, before = np.array([each.row for each in call])[owners], frames[:, 0].take(owners, axis=0)
    asked = partial(_answers, job, space, oracle, rows, np.concatenate(wanted), owners, frames)
    try:
        points, sent, evades, margins = asked()
    except PredictionError:
        if oracle.skips_refused:
            raise
        domain_of(job)
        points, sent, evades, margins = asked()
    costs = job.limits.cost(before, points)
    start, now, budget, offers = 0, time.monotonic(), job.threat.budget, np.where(evades, costs, np.inf)
    for each, count in zip(call, counts, strict=True):
        seat, part, start = each.seat, slice(start, start + count), start + count
        seat.used, each.proposed = seat.used + int(np.count_nonzero(sent[part])), each.proposed + max(count, 1)
        if count and offers[cheapest := part.start + offers[part].argmin()] < seat.cost:
            seat.cost = float(offers[cheapest])
            seat.finds.append((seat.used, seat.cost, points[cheapest].copy()))
            if len(seat.finds) > 2 and seat.finds[-3][1] < 1.05 * seat.cost:
                del seat.finds[-2]
        enough = seat.cost == 0 or (budget is not None and job.repeats in (None, 1) and within(seat.cost, budget))
        if enough or count < len(each.wanted) or each.proposed > _UNSENT * seat.queries or now > each.deadline:
            each.is_done = True
        else:
            each.advance(Reply(points[part], costs[part], evades[part], margins[part]))


def _answers(
    job: Job, space: Space, oracle: Oracle, rows: np.ndarray, wanted: np.ndarray, owners: np.ndarray, frames: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The candidates as they were made legal, which of them were sent, which evade, and their margins."""
    points, before = space.project(wanted, owners, frames), frames[:, 0].take(owners, axis=0)
    if domain := job.cache.get("domain"):
        accepted = domain.nearest(before, points)
        points = np.where(differs(accepted, space.project(accepted, owners, frames)), before, accepted)
    sent = np.ones(len(rows), dtype=bool)
    if len(job.limits.rules):
        points = space.mend_rules(points, owners, frames)
        sent &= job.limits.keeps_rules(before, points)
    sent &= job.is_valid(rows, points)
    evades, margins = np.zeros(len(rows), dtype=bool), np.full(len(rows), np.inf)
    if sent.all():
        evades, margins = oracle.ask(rows, points)
    elif sent.any():
        evades[sent], margins[sent] = oracle.ask(rows[sent], points[sent])
    return points, sent, evades, margins
