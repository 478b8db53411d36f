"""A checked model, made ready for the rows that share a goal. Every attack that reads the model starts here."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Generic, Self, TypeVar

import numpy as np

from feint.core.errors import UnsupportedError
from feint.core.limits import ROUNDING, Limits
from feint.core.workers import Progress
from feint.evasion.exact.acceptance import Acceptance
from feint.evasion.exact.cells import Cells
from feint.evasion.exact.checking import Check, Imported
from feint.evasion.exact.partition import Partition
from feint.evasion.job import Job
from feint.evasion.linear.terms import Terms
from feint.evasion.networks.layered import Layered
from feint.evasion.networks.regions import Regions
from feint.evasion.trees.grid import Grid
from feint.models.forms import Form, LinearModel, TreeEnsemble
from feint.models.links import Boundary
from feint.models.network import Network
from feint.models.tracing import as_network

Model = TypeVar("Model", bound=Imported)


@dataclass(frozen=True)
class Target(Generic[Model]):
    """One way for some rows to evade. Costs here are raised to `power`, so that l2 adds up as l1 does."""

    job: Job
    model: Model
    check: Check
    boundary: Boundary
    rows: np.ndarray
    progress: Progress

    @property
    def partition(self) -> Partition:
        return self.model.partition

    @cached_property
    def cells(self) -> Cells:
        return self.partition.cells(self.job.limits)

    @cached_property
    def regions(self) -> Regions:
        return Regions(layered(self.job).bent, self.job.limits)

    @cached_property
    def values(self) -> np.ndarray:
        return self.partition.values(self.job.numbers(self.rows))

    @property
    def additive(self) -> bool:
        return self.job.threat.norm != "linf"

    @property
    def power(self) -> int:
        return 2 if self.job.threat.norm == "l2" else 1

    @property
    def budget(self) -> float:
        budget = self.job.threat.budget
        return math.inf if budget is None else (budget * (1 + ROUNDING + 1e-13)) ** self.power

    @cached_property
    def grain(self) -> float:
        """A number of which every total cost is a multiple, or 0. Knowing one saves ruling out the costs between."""
        cells, steps = self.cells, self.job.limits.step[self.partition.columns]
        moves = cells.rises | cells.falls
        by_size = moves & ~cells.switches
        if not self.additive or not steps[by_size].all() or (steps[by_size] % 1).any():
            return 0.0
        origins = np.nan_to_num(np.append(self.values[:, by_size], cells.fill_origin))
        if (origins % 1).any() or np.abs(origins).max(initial=0) >= 2**52:
            return 0.0
        rates = np.where(cells.switches, cells.weight, cells.weight / cells.unit)[moves]
        prices = np.concatenate([rates, cells.missing_cost, cells.fill_cost])
        fractions = {
            price: Fraction(price).limit_denominator(10**6) for price in set(prices[np.isfinite(prices)].tolist())
        }
        denominator = math.lcm(*(fraction.denominator for fraction in fractions.values()))
        if denominator > 10**6 or any(abs(float(f) - price) > 1e-15 * price for price, f in fractions.items()):
            return 0.0
        return (math.gcd(*(int(f * denominator) for f in fractions.values())) / denominator) ** self.power

    def only(self, which: np.ndarray | slice) -> Self:
        """Some of the rows, for a further search that reports no progress."""
        return replace(self, rows=self.rows[which], progress=lambda done: None)

    def submit(self, found: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Hand in the features' new values, for the rows that have some. Returns which are still flagged."""
        rows, flagged = self.rows[found], np.zeros(len(found), dtype=bool)
        if len(rows):
            values = values if found.all() else values[found]
            flagged[found] = self.job.submit(rows, self.partition.with_values(self.job.numbers(rows), values))
        return flagged


def imported(job: Job) -> Grid | Terms | Layered:
    """The job's model, read and checked once. Raises `UnsupportedError` if it cannot be."""
    model = job.once("model", lambda: _prepared(job.form(), job.limits, Acceptance(job.goal.classes_given)))
    job.limits = job.limits.with_levels(_cut_up(model).limits.table.levels)
    job.once("check", lambda: _checked(model, job))
    return model


def layered(job: Job) -> Layered:
    """The same as a network, which a linear model is too."""
    model = imported(job)
    if isinstance(model, Terms):
        return job.once("layered", lambda: Layered.of(as_network(model.model), job.limits, model.partition.accepts))
    assert isinstance(model, Layered)
    return model


def _prepared(form: Form, limits: Limits, accepts: Acceptance) -> Grid | Terms | Layered:
    if isinstance(form, LinearModel):
        return Terms.of(form, limits, accepts)
    if isinstance(form, TreeEnsemble):
        return Grid.of(form, limits, accepts)
    if isinstance(form, Network):
        return Layered.of(form, limits, accepts)
    raise UnsupportedError("Feint proves an SVM only with a linear kernel, two classes and no probabilities.")


def _cut_up(model: Grid | Terms | Layered) -> Partition:
    return model.bent if isinstance(model, Layered) else model.partition


def _checked(model: Grid | Terms | Layered, job: Job) -> Check:
    check = Check(model, _cut_up(model), job.table, job.goal, job.given)
    for leave in np.unique(job.goal.leave).tolist():
        check.confirm(job.goal.boundaries(job.form().link, leave), job.goal.met(check.given, leave))
    return check


def targets(job: Job) -> Iterator[list[Target]]:
    """For each set of open rows that share a goal, the ways to meet it."""
    model, rows = imported(job), job.open_rows
    for leave in np.unique(job.goal.leave[rows]).tolist():
        boundaries = job.goal.boundaries(job.form().link, leave)
        own = rows[job.goal.leave[rows] == leave]

        def progress(done: float, ways: int = len(boundaries)) -> None:
            job.progress(done / ways)

        yield [Target(job, model, job.cache["check"], boundary, own, progress) for boundary in boundaries]


def prove_all(ways: list[Target], search: Callable[[Target], np.ndarray]) -> None:
    """`search` submits what it finds and returns lower bounds. A row is only as safe as its weakest way."""
    job, lower = ways[0].job, np.full(len(ways[0].rows), np.inf)
    for target in ways:
        wanted = ~job.is_settled(target.rows)
        target.progress((~wanted).sum())
        bounds = job.lower[target.rows]
        if wanted.any():
            bounds[wanted] = search(replace(target, rows=target.rows[wanted])) ** (1 / target.power)
        lower = np.minimum(lower, bounds)
    job.prove(ways[0].rows, lower)
