"""The instance-based greedy attack on forests."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from feint.core.cards import Card
from feint.core.errors import DataError
from feint.evasion.job import Job
from feint.evasion.trees.greedy import copy_features
from feint.evasion.trees.target import Target, targets


@dataclass(frozen=True, kw_only=True)
class GreedyInstance:
    """Copies features from the least suspicious reference row until the row passes. Needs the model.

    It copies first what lowers the score most for its cost, skips what the threat forbids, and moves a value
    only as far as the trees can tell it from the reference's.
    """

    card: ClassVar[Card] = Card(
        name="greedy-instance",
        summary="Copies features from the least suspicious row, one at a time",
        family="evasion",
        influence="exploratory",
        violation="integrity",
        specificity="targeted",
        access="model",
        needs=("trees", "reference"),
        proves=False,
        nist="Evasion, white-box",
        paper="Yang, Chen and Gangopadhyay, weighted random forests",
    )

    def run(self, job: Job) -> None:
        for target in targets(job):
            model = target.grid.cells, target.trees, target.whole.problem
            target.submit_each(
                partial(copy_features, *model, _least_suspicious(target), target.boundary.sure)
            )


def _least_suspicious(target: Target) -> np.ndarray:
    job, reference = target.job, target.job.reference
    if reference is None or len(reference) == 0:
        raise DataError("reference holds no rows. Give some benign ones.")
    suspicion = job.detector.probabilities(reference.source)[:, job.goal.leave[target.rows[0]]]
    _, numbers = job.table.align(reference.take(np.argmin(suspicion, keepdims=True)))
    return target.grid.values(numbers)[0]
