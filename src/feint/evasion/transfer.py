"""Evasion with no access: attack replicas of the detector, and send the result once."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from feint.core.cards import Card, evasion_card
from feint.core.errors import DataError, FeintError, UnsupportedError
from feint.core.labels import read_labels
from feint.core.table import Table
from feint.core.validation import number, whole_number
from feint.evasion.goal import Goal
from feint.evasion.job import Job
from feint.evasion.queries.driver import space_of
from feint.models.function import Function
from feint.models.recognise import as_detector

_TRAINING_ROWS = 5000
_WORK, _QUERIES = 2e6, 600


@dataclass(frozen=True, kw_only=True)
class Transfer:
    """Trains replicas on what the attacker knows, and sends each row's evasion of them. Needs no access.

    An evasion on the very edge of a replica seldom carries over, so it aims well inside the benign side.

    Attributes:
        features: Whether they know which columns the detector uses. If not, a replica sees a random half.
        data: Whether they have the training data; by default, if `train` is given. If not, they learn from the
            rows attacked and the reference rows.
        learner: Whether they know the learner and its settings, though not its seed. If not, they use a forest.
        replicas: How many to train, on resamples, and to evade together.
        suspicion: The probability of being malicious to aim under. With a budget, a row may settle for more.
        overshoot: How many times longer to make the moves then, if the budget allows.
    """

    features: bool = True
    data: bool | None = None
    learner: bool = False
    replicas: int = 1
    suspicion: float = 0.2
    overshoot: float = 2.0

    card: ClassVar[Card] = evasion_card(
        "transfer", "Evades replicas, and sends the result once", "none", "Šrndić and Laskov (2014)", "reference"
    )

    def __post_init__(self) -> None:
        whole_number("replicas", self.replicas, least=1)
        number("overshoot", self.overshoot, least=1, error=FeintError)
        if number("suspicion", self.suspicion, above=0, error=FeintError) > 0.5:
            raise FeintError(f"suspicion must be at most 0.5, not {self.suspicion}.")

    def run(self, job: Job) -> None:
        from feint.evasion.plan import run_attacks  # which imports this file

        space_of(job)
        for leave in np.unique(job.goal.leave[job.open_rows]).tolist():
            rows = job.open_rows[job.goal.leave[job.open_rows] == leave]
            replica = self._replicate(job, rows, leave)
            limits = replace(job.limits, threat=job.threat.replace(access="model"))
            candidates: dict[int, np.ndarray] = {}
            for aim in dict.fromkeys([self.suspicion, (self.suspicion + 0.5) / 2, 0.5]):
                goal = Goal(replica, np.ones(len(job.table), dtype=np.int64), 1, None, aim)
                wanting = np.setdiff1d(rows, list(candidates)).astype(np.int64)
                practice = Job(
                    goal,
                    limits,
                    goal.classes_given(job.table.source),
                    job.reference,
                    queries=_QUERIES,
                    repeats=1,
                    seed=job.seed,
                    n_jobs=job.n_jobs,
                    active=wanting,
                )
                run_attacks(practice, work=_WORK)
                limits = limits.with_levels(practice.table.levels)
                candidates |= {
                    row: practice.best[row] for row in wanting[np.isfinite(practice.upper[wanting])].tolist()
                }
            job.limits = job.limits.with_levels(limits.table.levels)
            if candidates:
                sent = np.array(sorted(candidates))
                job.submit(
                    sent, self._overshot(job, replica, sent, np.array([candidates[row] for row in sent.tolist()]))
                )
            job.progress(len(rows))

    def _overshot(self, job: Job, replica: Any, rows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The same moves made longer, as far as the threat allows and the replica still passes them."""
        space, before, chosen = space_of(job), job.numbers(rows), points.copy()
        frames = np.array([space.frame(row) for row in before])
        for factor in np.linspace(1, self.overshoot, 5)[1:]:
            longer = np.where(space.ordered & np.isfinite(points - before), before + factor * (points - before), points)
            longer = space.project(longer, np.arange(len(rows)), frames)
            candidates = job.table.rebuild(rows, longer)
            fine = job.limits.allows(before, longer) & job.threat.is_valid(job.table.export(candidates))
            fine &= replica.scores(candidates)[:, 1] < 0.5
            chosen[fine] = longer[fine]
        return chosen

    def _replicate(self, job: Job, rows: np.ndarray, leave: int) -> Any:
        table, numbers, malicious = self._lessons(job, leave)
        if malicious.all() or not malicious.any():
            raise DataError(
                "A replica needs both malicious and benign rows to learn from. Add some to reference or train."
            )
        random, replicas = np.random.default_rng(job.seed), []
        for i in range(self.replicas):
            picked = np.concatenate(
                [
                    random.choice(own, min(len(own), _TRAINING_ROWS // 2), replace=self.replicas > 1)
                    for own in (np.flatnonzero(malicious), np.flatnonzero(~malicious))
                ]
            )
            lessons = numbers[picked]
            if not self.features:
                unknown = random.permutation(lessons.shape[1])[: lessons.shape[1] // 2]
                lessons[:, unknown] = lessons[0, unknown]
            X = table.rebuild(np.full(len(picked), rows[0]), lessons)
            learner = _recipe(job, job.seed + i) if self.learner else _forest(table, job.seed + i)
            replicas.append(
                as_detector(learner.fit(job.detector.inputs(X) if self.learner else X, malicious[picked].astype(int)))
            )
        if len(replicas) == 1 and replicas[0].gives_probabilities:
            return replicas[0]
        crowd = Function(lambda X: np.max([_suspicion(replica, X) for replica in replicas], axis=0))
        crowd.introduce(table.source, None, [], thresholded=True)
        return crowd

    def _lessons(self, job: Job, leave: int) -> tuple[Table, np.ndarray, np.ndarray]:
        """The rows that the attacker learns from, and which are malicious."""
        if job.train is None and self.data:
            raise FeintError("Transfer(data=True) needs the training data. Pass it as train=(X, y).")
        if job.train is not None and self.data is not False:
            table, numbers = job.table.align(Table.of(job.train[0]))
            places = pd.Index(job.detector.classes, dtype=object).get_indexer(read_labels(job.train[1], len(numbers)))
            return table, numbers, ~job.goal.met(places, leave)
        if job.reference is None:
            raise FeintError("An attacker without the training data needs benign rows. Pass them as reference=.")
        table, benign = job.table.align(job.reference)
        own = job.table.numbers[job.goal.leave == leave]
        return table, np.vstack([own, benign]), np.arange(len(own) + len(benign)) < len(own)


def _suspicion(replica: Any, X: Any) -> np.ndarray:
    if not replica.gives_scores:
        return replica.decisions(X).astype(np.float64)
    scores = replica.scores(X)[:, 1]
    return scores if replica.gives_probabilities else (1 + np.tanh(scores)) / 2


def _recipe(job: Job, seed: int) -> Any:
    from sklearn.base import clone, is_classifier

    model = job.detector.model
    if not hasattr(model, "get_params") or not is_classifier(model):
        raise UnsupportedError(
            f"{job.detector.name} does not hold the recipe that trained it, so the attacker cannot be given its "
            "learner. Pass the scikit-learn estimator, or on the command line module:object."
        )
    learner = clone(model)
    seeds = [key for key in learner.get_params() if key.rpartition("__")[2] == "random_state"]
    return learner.set_params(**dict.fromkeys(seeds, seed + 1_000_003))


def _forest(table: Table, seed: int) -> Any:
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    forest = RandomForestClassifier(30, max_depth=10, random_state=seed)
    if not table.levels:
        return forest
    encoder = OneHotEncoder(handle_unknown="ignore", max_categories=30, sparse_output=False)
    return make_pipeline(make_column_transformer((encoder, sorted(table.levels)), remainder="passthrough"), forest)
