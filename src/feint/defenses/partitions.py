"""Partition aggregation: a vote whose every prediction provably survives some number of poisoned rows."""

from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from feint.core.cards import Card, antidote_card
from feint.core.errors import UnsupportedError
from feint.core.table import Table
from feint.core.validation import whole_number, worker_count
from feint.core.workers import spread
from feint.models.private_parts import refuse_private
from feint.models.recipe import reseeded, unfitted_copy, why_no_recipe
from feint.poisoning.intake import Course
from feint.poisoning.learner import Fitted, Learner
from feint.poisoning.rows import Rows


class PartitionAggregation(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Each training row goes to one partition, by a hash of its own values, and each partition trains one voter.

    A row that is inserted, removed or relabelled can so change only one vote. One whose values are altered counts as
    two. The proof needs a learner that gives the same model for the same rows and seed, and columns whose types the
    poison does not change.

    Args:
        estimator: A classifier or Pipeline. Its preprocessing is fitted on each partition too.
        partitions: More prove more, and leave each voter fewer rows.
        random_state: Seeds the voters. It is a fixed number, since the proof compares runs.
        n_jobs: Worker processes.
    """

    card: ClassVar[Card] = antidote_card(
        "partition-aggregation",
        "Votes over disjoint parts of the data, and proves how much poison each vote survives",
        "targeted",
        "Levine and Feizi (2021)",
        "recipe",
        proves=True,
    )

    def __init__(self, estimator: Any, partitions: int = 50, random_state: int = 0, n_jobs: int = -1) -> None:
        self.estimator, self.partitions, self.random_state, self.n_jobs = estimator, partitions, random_state, n_jobs

    def fit(self, X: Any, y: Any) -> Self:
        if reason := why_no_recipe(self.estimator):
            raise UnsupportedError(reason)
        refuse_private(
            self.estimator,
            "Partition aggregation deals the rows by their values, and trains one voter twice",
            "Give it a learner that is not private.",
        )
        partitions, seed = (
            whole_number("partitions", self.partitions, least=1),
            whole_number("random_state", self.random_state, least=0),
        )
        # A generator in place of a seed would carry one partition's draws over to the next.
        course = Course.of(reseeded(unfitted_copy(self.estimator, seed), lambda _: seed), X, y)
        rows, hashes = course.rows, _hashes(course.rows.table)
        order = np.lexsort((rows.labels, hashes))
        members = pd.Series(order).groupby(hashes[order] % np.uint64(partitions))
        parts = [rows.take(own.to_numpy()) for _, own in members]
        train = partial(_voter, course.learner.bulk(), seed)
        first, again = train(parts[0]), train(parts[0])
        if not np.array_equal(first.scores(parts[0].X), again.scores(parts[0].X), equal_nan=True):
            raise UnsupportedError(
                "The learner gives different models for the same rows and seed, so nothing can be proved."
            )
        self.voters_ = [
            first,
            *spread(train, [_detached(part) for part in parts[1:]], worker_count(self.n_jobs), first.seconds),
        ]
        self.classes_, self.n_features_in_ = np.array(course.learner.classes), len(rows.table.names)
        if rows.table.is_frame and all(isinstance(name, str) for name in rows.table.names):
            self.feature_names_in_ = np.array(rows.table.names, dtype=object)
        return self

    def votes(self, X: Any) -> np.ndarray:
        """By row and class. A partition with no rows does not vote."""
        check_is_fitted(self)
        return np.sum(
            [np.eye(len(self.classes_), dtype=np.int64)[voter.decisions(X)] for voter in self.voters_], axis=0
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.votes(X) / len(self.voters_)

    def predict(self, X: Any) -> np.ndarray:
        """A tie goes to the earlier class."""
        return self.classes_[self.votes(X).argmax(axis=1)]

    def certify(self, X: Any) -> np.ndarray:
        """By row: how many training rows can be inserted, removed or relabelled without changing its prediction."""
        votes = self.votes(X)
        winner, places = votes.argmax(axis=1)[:, None], np.arange(votes.shape[1])
        # The poison may also bring a class of its own, with no votes yet, that wins ties.
        rival = np.where(places == winner, 1, votes + (places < winner)).max(axis=1)
        return (votes.max(axis=1) - rival) // 2


def _hashes(table: Table) -> np.ndarray:
    """Of each row's own values alone: not of a category's position, nor of the type that its column happens to have."""
    columns = {}
    for j, numbers in enumerate(table.numbers.T):
        if j in table.levels:
            by_level = np.concatenate([*map(_level_hash, table.levels[j]), _number_hashes([np.nan])])
            columns[j] = by_level[np.nan_to_num(numbers, nan=-1).astype(np.int64)]
        else:
            columns[j] = _number_hashes(numbers)
    return pd.util.hash_pandas_object(pd.DataFrame(columns), index=False).to_numpy()


def _level_hash(level: Any) -> np.ndarray:
    try:
        return _number_hashes([float(level)])
    except (TypeError, ValueError):
        return pd.util.hash_array(np.array([str(level).encode(errors="backslashreplace")], dtype=object))


def _number_hashes(numbers: Any) -> np.ndarray:
    return pd.util.hash_array(np.where(np.isnan(numbers), np.nan, np.add(numbers, 0.0)))


def _detached(rows: Rows) -> Rows:
    """Without the other partitions' rows, which a worker has no use for."""
    return Rows.of(rows.table.take(rows.origin), rows.labels)


def _voter(learner: Learner, seed: int, rows: Rows) -> Fitted:
    return learner.fit(rows, seed)
