"""Feint's exact search for tree ensembles."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.core.workers import run_in_batches
from feint.evasion.exact.effort import Effort
from feint.evasion.exact.target import Target, prove_all, targets
from feint.evasion.job import Job
from feint.evasion.trees.layout import Task
from feint.evasion.trees.prepared import Prepared
from feint.evasion.trees.search import search_rows

_GLANCE = 1e5


@dataclass(frozen=True, kw_only=True)
class TreeExact(Effort):
    """Branch and bound with a Lagrangian bound and local search. Needs the model.

    At its limit it stops with true lower and upper bounds.

    Attributes:
        work: The limit for one row, in visits to a node or a cell. The default is one to two seconds' worth.
    """

    default_work: ClassVar[float] = 3e8
    card: ClassVar[Card] = evasion_card(
        "tree-exact",
        "Finds and proves the cheapest evasion of a tree ensemble",
        "model",
        "Feint's own, for the problem of Kantchelian, Tygar and Joseph (2016)",
        "trees",
        proves=True,
    )

    def run(self, job: Job) -> None:
        for ways in targets(job):
            # A glance at each way finds the cheap ones, whose costs then limit the search of the others.
            for target in ways if len(ways) > 1 else ():
                replace(self, work=_GLANCE)._search(target.only(slice(None)))
            prove_all(ways, self._search)

    def _search(self, target: Target) -> np.ndarray:
        return Prepared(target).until_passed(self._search_rows)

    def _search_rows(self, trees: Prepared) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        target, whole = trees.target, trees.whole.problem
        job, values = target.job, target.values
        task = Task(
            additive=target.additive,
            squared=target.power == 2,
            grain=target.grain,
            budget=float(target.budget),
            limit=float(trees.boundary.limit),
            aim=float(trees.whole.aim),
            goal=float(trees.whole.goal),
            **self.limits(job),
        )
        known = job.upper[target.rows] ** target.power
        lower, upper, chosen = np.zeros(len(values)), known.copy(), np.zeros(values.shape, np.int32)

        def search(batch: slice, clock: np.ndarray) -> None:
            own = whole._replace(cost=whole.cost.copy(), cheapest=whole.cheapest.copy())
            search_rows(
                target.cells, trees.trees, own, task, values[batch], clock, lower[batch], upper[batch], chosen[batch]
            )

        search(slice(0, 0), np.zeros(1))  # compiles here, where Ctrl-C can reach it
        run_in_batches(search, len(values), job.n_jobs, target.progress)
        return lower, upper < known, chosen
