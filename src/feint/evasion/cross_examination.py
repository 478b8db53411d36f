"""Attacks a sample of the proved rows on the user's own model, by a route that uses nothing that Feint read of it."""

import warnings
from dataclasses import dataclass
from functools import partial

import numpy as np

from feint.core.limits import ROUNDING
from feint.core.table import differs
from feint.evasion.bounds import CROSS_EXAMINATION, withdrawal_note
from feint.evasion.job import Job
from feint.evasion.queries.bargains import Bargains
from feint.evasion.queries.driver import drive
from feint.evasion.queries.seat import Asking, Seat

_INSIDE = 1 - 1e-5  # of a bound, so that rounding leaves a move under it
_SHORTER = np.array([1, 0.99, 0.9, 0.5])
_SHARES = np.array([1, 0.8, 0.6, 0.4, 0.2, 0.1, 0.03, 0.01, 1e-3, 1e-4])  # of the longest move under the bound
_MULTIPLES = np.array([0.01, 0.1, 0.3, 1, 2, 4, 10, 100, 1e4, 1e9])  # of a column's range, where no cost limits a move
_FAR, _FEWEST_CANDIDATES, _BORROWED = 1e30, 8, 3


@dataclass(frozen=True, kw_only=True)
class Effort:
    swept_rows: int
    values: int  # in all the candidates of the sweeps
    queried_rows: int
    turns: int  # of the query attack, each of two calls to the model


BRIEF = Effort(swept_rows=4, values=60_000, queried_rows=2, turns=1)
THOROUGH = Effort(swept_rows=48, values=600_000, queried_rows=8, turns=4)


def cross_examine(job: Job, effort: Effort = BRIEF) -> None:
    """An evasion under a proved bound withdraws every proof of the job."""
    if len(rows := _sample(job, effort.swept_rows)) == 0:
        return
    budget = np.inf if job.threat.budget is None else job.threat.budget
    ceilings = np.minimum(job.lower / (1 + ROUNDING), np.nextafter(budget, np.inf))
    examiner = job.variant(job.limits.with_budget(None), rows)
    # The limits on the user's attacker do not bind it.
    examiner.method, examiner.sequential = CROSS_EXAMINATION, False
    examiner.train = examiner.queries = examiner.seconds = None
    evaded = np.flatnonzero(np.isfinite(job.upper) & ~job.missed)
    random, most = np.random.default_rng(job.seed), effort.values // len(rows) // len(job.table.names)
    hints = {row: _directions(job, row, random.permutation(evaded)[:_BORROWED]) for row in rows.tolist()}
    # The model may warn of the odd values that it is sent.
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        drive(examiner, partial(_sweep, max(most, _FEWEST_CANDIDATES)), False, hints, ceilings=ceilings)
        if job.detector.gives_scores:
            few = dict(list(hints.items())[: effort.queried_rows])
            drive(examiner, lambda seat: Bargains(seat).undercut(effort.turns), True, few, ceilings=ceilings)
    if len(wrong := rows[examiner.upper[rows] < ceilings[rows]]):
        job.withdraw_proofs(withdrawal_note(examiner.upper[wrong[0]], job.lower[wrong[0]]))
        job.adopt(examiner)


def _sample(job: Job, count: int) -> np.ndarray:
    """Rows that were proved safe and rows that evade take turns, since each kind has its own faults."""
    rows = np.random.default_rng(job.seed).permutation(np.flatnonzero(job.lower > 0))
    evades = np.isfinite(job.upper[rows])
    turns = np.where(evades, np.cumsum(evades), np.cumsum(~evades) - 0.5)
    return rows[np.argsort(turns, kind="stable")[:count]]


@np.errstate(invalid="ignore")
def _directions(job: Job, row: int, others: np.ndarray) -> np.ndarray:
    """The row's own evasion, and the row with the changes that made others evade."""
    own, before, after = job.table.numbers[row], job.table.numbers[others], job.best[others]
    moved = np.where(job.limits.switches | np.isnan(own + after - before), after, own + after - before)
    borrowed = np.where(differs(before, after), moved, own)
    return np.vstack([job.best[row], borrowed]) if np.isfinite(job.upper[row]) else borrowed


def _sweep(most: int, seat: Seat) -> Asking:
    assert seat.hint is not None
    inside, (columns, values) = _just_inside(seat, seat.hint), _single_moves(seat)
    picks = seat.random.permutation(len(columns))[:most]
    singles = np.tile(seat.row, (len(picks), 1))
    singles[np.arange(len(picks)), columns[picks]] = values[picks]
    reply = yield np.vstack([inside, singles])
    # A rule can drag other columns along, and take a move past the bound.
    if (costly := reply.evades & (reply.costs >= seat.cost)).any() and len(seat.space.limits.rules):
        yield _just_inside(seat, reply.points[costly][np.argsort(reply.costs[costly])[:_FEWEST_CANDIDATES]])


def _just_inside(seat: Seat, evasions: np.ndarray) -> np.ndarray:
    """Known evasions, stretched or shrunk to the bound, and the first with one change undone."""
    limits, hints = seat.space.limits, seat.project(evasions)
    moves = np.where(limits.switches, 0, np.nan_to_num(hints - seat.row))
    shares = np.nan_to_num(_INSIDE * seat.cost / seat.costs(hints), posinf=10)[:, None] * _SHORTER
    scaled = np.where(moves[:, None] != 0, seat.row + shares[:, :, None] * moves[:, None], hints[:, None])
    changed = seat.random.permutation(np.nonzero(differs(seat.row, hints[:1]))[1])[:_FEWEST_CANDIDATES]
    undone = np.repeat(hints[:1], len(changed), axis=0)
    undone[np.arange(len(changed)), changed] = seat.row[changed]
    return np.vstack([scaled.reshape(-1, len(seat.row)), undone])


def _single_moves(seat: Seat) -> tuple[np.ndarray, np.ndarray]:
    """Columns and values that are cheaper than the bound: extremes, missing values and every known category."""
    space, limits = seat.space, seat.space.limits
    start = np.where(np.isfinite(seat.filled), seat.filled, 0)
    reach = np.where(
        limits.switches | (seat.fillable & np.isnan(limits.fill_origin)),
        np.inf,
        seat.cost * limits.unit / limits.weight,
    )
    lengths = np.where(reach < _FAR, np.outer(_SHARES, reach), np.outer(_MULTIPLES, seat.span))
    lengths = np.where(limits.step > 0, np.floor(lengths / limits.step) * limits.step, _INSIDE * lengths)
    special = np.outer([0, -1, 1, np.nan], np.ones(len(start)))
    table = seat.project(np.vstack([start - lengths, start + lengths, start, seat.low, seat.high, special]))
    table.sort(axis=0)
    fresh = np.vstack([np.ones(len(start), dtype=bool), differs(table[1:], table[:-1])])
    useful = fresh & differs(seat.row, table) & (seat.prices(table) < seat.cost) & (space.ordered | np.isnan(table))
    columns, values = [np.nonzero(useful)[1]], [table[useful]]
    for j, known in (space.choices | space.listed).items():
        if j in seat.free or seat.fillable[j]:
            columns.append(np.full(len(known), j))
            values.append(known)
    return np.concatenate(columns), np.concatenate(values)
