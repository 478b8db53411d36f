"""Whether audited rows were taken from the training rows, or only repeat them as any two samples of such data do."""

import numpy as np
from scipy.stats import binom

_LEAST_SHARE = 0.05  # of the rows; fewer change no rate by more than a twentieth of itself
_MOST_SHARE = 0.5  # of audited rows that repeat nothing, whatever the training rows repeat
_ALLOWANCE = 2  # times the matches that are expected, since two samples are seldom drawn quite alike
_CHANCE = 0.01
_FEWEST_UNEXPLAINED = 5  # shared rows, where neither sample repeats any


def taken_from_training(audited: np.ndarray, training: np.ndarray) -> bool:
    """Both hold a hash for each row. The repeats within a sample say how often a fresh one would match it."""
    if not (len(audited) and len(training)):
        return False
    which = np.unique(np.concatenate([audited, training]), return_inverse=True)[1]
    in_audited, in_training = (np.bincount(each, minlength=which.max() + 1) for each in np.split(which, [len(audited)]))
    # Where only one sample repeats every row alike, it was multiplied, and that says nothing of the data.
    if 1 in (factors := [np.gcd.reduce(in_audited), np.gcd.reduce(in_training)]):
        in_audited, in_training = in_audited // factors[0], in_training // factors[1]
    forwards, backwards = _matches_too_often(in_audited, in_training), _matches_too_often(in_training, in_audited)
    if in_training[in_audited > 0].all():
        is_same = np.array_equal(in_audited, in_training) and _distinct(in_audited) > 1
        return bool(is_same or backwards or _lacks_new_rows(in_audited, in_training))
    shared = in_training[which[: len(audited)]] > 0
    share = max(shared.mean(), _distinct(in_audited * in_training) / _distinct(in_audited))
    if share < _LEAST_SHARE:
        return False
    if in_audited.max() == in_training.max() == 1:
        return bool(shared.sum() >= _FEWEST_UNEXPLAINED)
    # Oversampling gives the training rows repeats that the data lack, and then only the audited rows can tell.
    if backwards and in_audited.max() == 1 and share >= _MOST_SHARE:
        return True
    # Training rows without any repeat may have had theirs removed, and then only the audited rows can tell.
    return (forwards and (backwards or in_training.max() > 1)) or _lacks_new_rows(in_training, in_audited)


def _matches_too_often(sample: np.ndarray, other: np.ndarray) -> bool:
    """Both count each distinct row.

    A fresh row matches one that occurs once in `other` with a chance of twice the number that occur twice there, over
    its size.
    """
    matched, pairs = ((other == 1) & (sample > 0)).sum(), (other == 2).sum()
    odds = _ALLOWANCE * 2 * sample.sum() / other.sum()
    return bool(binom.sf(matched - 1, matched + pairs, odds / (1 + odds)) < _CHANCE)


def _lacks_new_rows(sample: np.ndarray, other: np.ndarray) -> bool:
    """Whether all of the sample is in `other`, though a fresh one would almost surely hold something new.

    The share of `other` that occurs once is the chance that a fresh row is new to it (Good and Turing).
    """
    chance = (1 - (other == 1).sum() / other.sum()) ** (sample.sum() / _ALLOWANCE)
    return bool((sample <= other).all() and chance < _CHANCE)


def _distinct(counts: np.ndarray) -> int:
    return int(np.count_nonzero(counts))
