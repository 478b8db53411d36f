"""Sponge examples: legal changes to rows that make the model work hardest."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from feint.core.cards import Card
from feint.core.errors import FeintError, PredictionError, UnsupportedError
from feint.core.threat import Threat
from feint.core.validation import whole_number
from feint.evasion.exact.target import imported
from feint.evasion.goal import Goal
from feint.evasion.job import Job
from feint.evasion.queries.driver import seat_of, space_of
from feint.evasion.queries.seat import Seat
from feint.evasion.runner import prepare
from feint.evasion.trees.grid import Grid
from feint.models.recognise import meet

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CARD = Card(
    name="sponge",
    summary="Breeds rows that make the model work hardest (feint.sponge)",
    family="sponge",
    influence="exploratory",
    violation="availability",
    specificity="indiscriminate",
    access="decisions",
    needs=(),
    proves=False,
    nist="Availability, energy-latency",
    paper="Shumailov et al. (2021)",
)
_PARENTS, _CHILDREN = 8, 32

Measure = Callable[[np.ndarray, np.ndarray], np.ndarray]


@dataclass(frozen=True, repr=False, eq=False)
class SpongeResult:
    """Attributes:
    table: On X's index: the work before and after, their ratio, the cost and the queries.
    examples: The changed rows, in X's container and dtypes.
    unit: What the work is counted in.
    """

    table: pd.DataFrame
    examples: Any
    unit: str

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        return self.table.plot.scatter("before", "after", ax=ax, title=f"Work, in {self.unit}")

    def __repr__(self) -> str:
        return (
            f"SpongeResult({len(self.table):,} rows; median {self.table['ratio'].median():.3g} times the {self.unit})"
        )

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.table.to_html(max_rows=12)}"


def sponge(
    model: Any,
    X: Any,
    threat: Threat,
    work: Callable[[Any], Any] | None = None,
    queries: int = 1000,
    reference: Any = None,
    seed: int = 0,
) -> SpongeResult:
    """Search, by a genetic algorithm, for the change to each row that makes the model do most work.

    Args:
        work: Takes rows, and returns the work for each. By default it is the splits passed, for a tree ensemble
            that the threat lets the attacker see, and otherwise the seconds that a row takes, which vary.
        queries: The most measurements for one row.
    """
    detector, source = meet(model, X)
    whole_number("queries", queries, least=1)
    rows = np.arange(source.shape[0])
    detector.introduce(source, None, None, [], thresholded=None)
    goal = Goal(detector, np.zeros(len(rows), dtype=np.int64), 0, None, None)
    job = prepare(goal, source, threat, reference=reference, queries=queries, seed=seed)
    unit, measure = _measure(job, work)
    space, best = space_of(job), job.table.numbers.copy()
    for row in rows.tolist():
        seat = seat_of(job, space, row, queries)
        best[row], job.queries_used[row] = _breed(job, row, seat, measure), seat.used
    # Measuring afresh keeps a lucky timing from being reported.
    before, after = (measure(rows, numbers) if len(rows) else np.empty(0) for numbers in (job.table.numbers, best))
    columns = {"before": before, "after": after, "ratio": after / np.where(before > 0, before, np.nan)}
    columns |= {"cost": job.limits.cost(job.table.numbers, best), "queries": job.queries_used}
    return SpongeResult(
        pd.DataFrame(columns, index=job.table.index), detector.export(job.table.rebuild(rows, best)), unit
    )


def _breed(job: Job, row: int, seat: Seat, measure: Measure) -> np.ndarray:
    random, parents, scores, children = seat.random, np.empty((0, len(seat.row))), np.empty(0), seat.row[None]
    for _ in range(10 * seat.queries // _CHILDREN + 1):
        children = children[: seat.queries - seat.used]
        if len(children):
            seat.used += len(children)
            parents, scores = (
                np.vstack([parents, children]),
                np.append(scores, measure(np.full(len(children), row), children)),
            )
            fittest = np.lexsort([seat.costs(parents), -scores])[:_PARENTS]
            parents, scores = parents[fittest], scores[fittest]
        if seat.used >= seat.queries:
            break
        mothers, fathers = parents[random.integers(len(parents), size=(2, _CHILDREN))]
        children = np.where(random.random(mothers.shape) < 0.5, mothers, fathers)
        nudged = children + random.normal(size=children.shape) * seat.span * 10 ** random.uniform(
            -3, -0.5, children.shape
        )
        mutants = np.where(random.random(children.shape) < 0.5, nudged, seat.wild(_CHILDREN))
        children = seat.project(np.where(random.random(children.shape) < 2 / max(len(seat.free), 3), mutants, children))
        if (budget := job.threat.budget) is not None:
            shares = np.minimum(budget / np.maximum(seat.costs(children), 1e-300), 1)[:, None]
            children = seat.project(
                np.where(seat.space.ordered & (shares < 1), seat.row + (children - seat.row) * shares, children)
            )
        children = children[job.limits.allows(np.broadcast_to(seat.row, children.shape), children)]
        children = children[job.is_valid(np.full(len(children), row), children)]
    return parents[0] if len(parents) else seat.row


def _measure(job: Job, work: Callable[[Any], Any] | None) -> tuple[str, Measure]:
    if work is not None:
        return "work", partial(_own_measure, job, work)
    try:
        if job.threat.access == "model" and len(job.table) and isinstance(grid := imported(job), Grid):
            depths = grid.counting_depth()
            return "splits passed", lambda rows, numbers: depths.sums(numbers)[0][:, 0]
    except UnsupportedError:
        pass
    return "seconds", partial(_seconds, job)


def _own_measure(job: Job, work: Callable[[Any], Any], rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    amounts = np.asarray(work(job.table.export(job.table.rebuild(rows, numbers))), dtype=np.float64)
    if amounts.shape != rows.shape or np.isnan(amounts).any():
        raise FeintError(f"work must return a number for each row, but gave the shape {amounts.shape} for {len(rows)}.")
    return amounts


def _seconds(job: Job, rows: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """A candidate that the model refuses is no move, so it counts for no time."""
    seconds = np.zeros(len(rows))
    for i in range(len(rows)):
        one, start = job.table.rebuild(rows[i : i + 1], numbers[i : i + 1]), time.perf_counter()
        try:
            job.detector.decisions(one)
            seconds[i] = time.perf_counter() - start
        except PredictionError:
            job.check_model()
    return seconds
