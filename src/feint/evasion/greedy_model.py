"""The model-based greedy attack on forests."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from feint.core.cards import Card, evasion_card
from feint.evasion.exact.target import targets
from feint.evasion.job import Job
from feint.evasion.trees.greedy import satisfy_trees
from feint.evasion.trees.prepared import Prepared


@dataclass(frozen=True, kw_only=True)
class GreedyModel:
    """Sends one tree after another down its cheapest benign path, until the row passes. Needs the model.

    Later trees must keep to the paths already taken. A leaf is benign if it is within its tree's equal share
    of a passing score, which extends the attack from forests to boosting.
    """

    card: ClassVar[Card] = evasion_card(
        "greedy-model",
        "Satisfies one tree after another by its cheapest benign path",
        "model",
        "Yang, Chen and Gangopadhyay, weighted random forests",
        "trees",
    )

    def run(self, job: Job) -> None:
        for ways in targets(job):
            for trees in map(Prepared, ways):
                whole = trees.whole.problem
                share = (trees.whole.aim - whole.constant.sum()) / max(len(whole.roots), 1)
                trees.submit_each(partial(satisfy_trees, trees.trees, whole, share, trees.boundary.sure))
