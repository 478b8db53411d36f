"""The threshold for the model that is handed back, which is not one of those that the held-out rows judged."""

import math
from typing import Any

import numpy as np

from feint.core.thresholds import threshold_at
from feint.defenses.judging import Fold, Trial, taught_rows

_DRIFT, _DIFFERENT = 0.25, 0.03


def carried_over(model: Any, trial: Trial, folds: list[Fold]) -> float:
    """The trial's threshold, moved if training on more rows has moved the scores.

    Scores of the rows that both models learnt from are matched by rank, which puts the held-out ones on the new scale.
    """
    assert trial.scale is not None
    assert trial.scores is not None
    assert trial.threshold is not None
    held_out = np.split(trial.scores[0], np.cumsum([np.shape(fold.benign)[0] for fold in folds])[:-1])
    moved = np.concatenate(
        [
            _rescaled(scores, before, trial.scale.scores(model, taught_rows(fold.task)))
            for scores, before, fold in zip(held_out, trial.taught, folds, strict=True)
        ]
    )
    fpr, expected = folds[0].task.fpr, trial.false_alarms.sum()
    is_near = abs((moved >= trial.threshold).sum() - expected) <= _DRIFT * expected + 1
    threshold = trial.threshold if is_near else threshold_at(fpr, moved, math.inf)
    # Where many rows share a score, a threshold that is a little too low flags them all.
    own = np.concatenate([trial.scale.scores(model, fold.benign) for fold in folds])
    if (own >= threshold).sum() > (1 + _DRIFT) * fpr * len(own) + 1:
        return threshold_at(fpr, own, math.inf)
    return threshold


def differs_from_its_recipe(model: Any, original: Trial, folds: list[Fold]) -> bool:
    """Whether the user's model flags far more or fewer of the training rows than one trained anew on them."""
    if original.scale is None or original.scores is None:
        return False
    threshold = threshold_at(folds[0].task.fpr, original.scores[0], math.inf)
    given, again = (
        np.mean(np.concatenate(scores) >= threshold)
        for scores in ([original.scale.scores(model, taught_rows(fold.task)) for fold in folds], original.taught)
    )
    return bool(abs(given - again) > _DIFFERENT)


def _rescaled(scores: np.ndarray, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    values, which = np.unique(before, return_inverse=True)
    return scores + np.interp(scores, values, np.bincount(which, after - before) / np.bincount(which))
