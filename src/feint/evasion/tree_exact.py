"""Feint's exact search for tree ensembles."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import ClassVar

import numpy as np

from feint.core.cards import Card
from feint.core.errors import FeintError
from feint.core.validation import number
from feint.core.workers import run_in_batches
from feint.evasion.job import Job
from feint.evasion.trees.layout import Task
from feint.evasion.trees.search import search_rows
from feint.evasion.trees.target import Target, targets

DEFAULT_WORK = 3e8
_RETRIES = 8


@dataclass(frozen=True, kw_only=True)
class TreeExact:
    """Branch and bound with a Lagrangian bound and local search. Needs the model.

    At its limit it stops with true lower and upper bounds.

    Attributes:
        work: The limit for one row, in visits to a node or a cell. The default is one to two seconds' worth.
    """

    work: float | None = None

    card: ClassVar[Card] = Card(
        name="tree-exact",
        summary="Finds and proves the cheapest evasion of a tree ensemble",
        family="evasion",
        influence="exploratory",
        violation="integrity",
        specificity="targeted",
        access="model",
        needs=("trees",),
        proves=True,
        nist="Evasion, white-box",
        paper="Feint's own, for the problem of Kantchelian, Tygar and Joseph (2016)",
    )

    def __post_init__(self) -> None:
        if self.work is not None:
            number("work", self.work, above=0, error=FeintError)

    def run(self, job: Job) -> None:
        pending = [(target, 0) for target in targets(job)]
        while pending:
            target, retries = pending.pop()
            lower, upper, chosen = self._search(target, first=retries == 0)
            if retries == 0 or (target.predictable and retries < _RETRIES):
                target.prove(lower)
            for again in target.submit(np.isfinite(upper), chosen):
                give_up = retries + 1 == _RETRIES
                pending.append((again.under(again.boundary.sure) if give_up else again, retries + 1))

    def _search(self, target: Target, first: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        job, values, whole = target.job, target.values, target.whole.problem
        task = Task(
            additive=target.additive,
            squared=target.power == 2,
            grain=_grain(target),
            budget=float(target.budget),
            limit=float(target.boundary.limit),
            aim=float(target.whole.aim),
            goal=float(target.whole.goal),
            work=float(self.work or (math.inf if job.seconds else DEFAULT_WORK)),
            seconds=float(job.seconds or math.inf),
        )
        lower, upper, chosen = (
            np.zeros(len(values)),
            np.full(len(values), np.inf),
            np.zeros(values.shape, np.int32),
        )

        def search(batch: slice, clock: np.ndarray) -> None:
            own = whole._replace(cost=whole.cost.copy(), cheapest=whole.cheapest.copy())
            outputs = lower[batch], upper[batch], chosen[batch]
            search_rows(target.grid.cells, target.trees, own, task, values[batch], clock, *outputs)

        search(slice(0, 0), np.zeros(1))  # compiles here, where Ctrl-C can reach it
        run_in_batches(search, len(values), job.n_jobs, job.progress if first else lambda done: None)
        return lower, upper, chosen


def _grain(target: Target) -> float:
    """A number of which every total cost is a multiple, or 0. Knowing one saves ruling out the costs between."""
    cells, steps = target.grid.cells, target.grid.limits.step[target.grid.columns]
    moves = cells.rises | cells.falls
    by_size = moves & ~cells.switches
    if (
        not target.additive
        or not steps[by_size].all()
        or (np.nan_to_num(target.values[:, by_size]) % 1).any()
    ):
        return 0.0
    if (steps[by_size] % 1).any():
        return 0.0
    prices = [np.where(cells.switches, cells.weight, cells.weight / cells.unit)[moves], cells.missing_cost]
    grain = Fraction(0)
    for price in np.unique(np.concatenate(prices)).tolist():
        if math.isfinite(price):
            exact = Fraction(price).limit_denominator(10**6)
            if abs(float(exact) - price) > 1e-15 * price:
                return 0.0
            numerator = math.gcd(grain.numerator * exact.denominator, exact.numerator * grain.denominator)
            grain = Fraction(numerator, grain.denominator * exact.denominator)
    return float(grain) ** target.power if grain.denominator <= 10**6 else 0.0
