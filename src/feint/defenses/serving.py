"""The threshold for the model that is handed back, which is not one of those that the held-out rows judged."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from feint.core.thresholds import threshold_at
from feint.defenses.judging import Fold, Trial, taught_rows
from feint.defenses.scoring import flagged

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


def lowered_to(model: Any, threshold: float | None, trial: Trial, folds: list[Fold]) -> Trial | None:
    """The trial without the rows that this model lets through, if it flags clearly fewer than the trial says.

    Where many rows share a score, a threshold can fall on one side of them in the folds, and on the other here.
    """
    caught = np.concatenate([flagged(model, fold.malicious, fold.task.goal, threshold) for fold in folds])
    if caught.mean() >= trial.caught.mean() - _DIFFERENT:
        return None
    still = caught[trial.sample.attacked]
    proved = None if trial.proved is None else trial.proved & still
    return replace(trial, caught=caught, unbeaten=trial.unbeaten & still, proved=proved)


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
