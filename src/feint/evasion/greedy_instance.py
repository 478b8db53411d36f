"""The instance-based greedy attack on forests."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.core.errors import DataError
from feint.evasion.exact.target import targets
from feint.evasion.job import Job
from feint.evasion.queries.driver import space_of
from feint.evasion.trees.greedy import copy_features
from feint.evasion.trees.prepared import Prepared


@dataclass(frozen=True, kw_only=True)
class GreedyInstance:
    """Copies features from the least suspicious reference row until the row passes. Needs the model.

    It copies first what lowers the score most for its cost, skips what the threat forbids, and moves a value
    only as far as the trees can tell it from the reference's.
    """

    card: ClassVar[Card] = evasion_card(
        "greedy-instance",
        "Copies features from the least suspicious row, one at a time",
        "model",
        "Yang, Chen and Gangopadhyay, weighted random forests",
        "trees",
        "reference",
    )

    def run(self, job: Job) -> None:
        for ways in targets(job):
            for trees in map(Prepared, ways):
                model = trees.target.cells, trees.trees, trees.whole.problem
                trees.submit_each(partial(copy_features, *model, _least_suspicious(trees), trees.boundary.sure))


def _least_suspicious(trees: Prepared) -> np.ndarray:
    job = trees.target.job
    numbers = space_of(job).reference
    if len(numbers) == 0:
        raise DataError("reference holds no rows. Give some benign ones.")
    # A category that neither the model nor the attacked rows know cannot be copied.
    for j, levels in trees.grid.partition.limits.table.levels.items():
        numbers[:, j] = np.minimum(numbers[:, j], len(levels) - 1)
    return trees.grid.partition.values(numbers)[np.argmin(trees.boundary.score(trees.grid.sums(numbers)[0]))]
