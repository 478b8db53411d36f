"""Which candidate to hand back."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from feint.core.thresholds import threshold_at
from feint.defenses.judging import Trial
from feint.defenses.method import Method
from feint.defenses.repeats import resampled

ORIGINAL = "original"
DEFAULT_LOSS = 0.03
_STANDARD_ERRORS, _RESAMPLES = 2, 200


@dataclass(frozen=True)
class Entry:
    method: str
    setting: str
    own_kind: bool
    trial: Trial
    maker: Method | None = None
    position: int = 0  # among its maker's candidates

    @property
    def name(self) -> str:
        return f"{self.method} ({self.setting})" if self.setting else self.method


def held(trial: Trial, original: Trial) -> np.ndarray:
    """The rows that count as detected under attack. Where the original has proofs, only a proof counts."""
    if original.proved is None:
        return trial.unbeaten
    return np.zeros_like(trial.unbeaten) if trial.proved is None else trial.proved


def held_share(trial: Trial, original: Trial) -> float:
    return trial.share(held(trial, original))


def helps(trial: Trial, original: Trial) -> bool:
    """Whether it holds a larger share, and wins more distinct rows than it loses by more than chance would."""
    gains = pd.Series(1.0 * held(trial, original) - held(original, original))
    gains = gains.groupby(trial.sample.attacked_copies).mean()
    is_clear = gains.sum() > _STANDARD_ERRORS * math.sqrt((gains**2).sum())  # McNemar's test
    # With no threshold, nothing holds the false positives level.
    noisier = trial.threshold is None and trial.false_alarms.sum() > original.false_alarms.sum()
    return bool(is_clear) and held_share(trial, original) > held_share(original, original) and not noisier


def loss(trial: Trial, original: Trial) -> float:
    return float(original.caught.mean() - trial.caught.mean())


def loss_error(trial: Trial, original: Trial, fpr: float) -> float:
    """The standard error of the loss, by the bootstrap. Most of it is from the few benign rows that set thresholds."""
    random, losses, sample = np.random.default_rng(0), [], trial.sample
    for _ in range(_RESAMPLES):
        good, bad = resampled(sample.benign_copies, random), resampled(sample.malicious_copies, random)
        old, new = (
            each.caught[bad].mean()
            if each.scores is None
            else (each.scores[1][bad] >= threshold_at(fpr, each.scores[0][good], math.inf)).mean()
            for each in (original, trial)
        )
        losses.append(old - new)
    return float(np.std(losses))


def best_of(entries: list[Entry], fpr: float, max_loss: float | None, named: bool) -> Entry:
    """The first entry is the original. Unless methods were `named`, the user's own kind of model comes first."""
    original = entries[0].trial

    def affordable(trial: Trial) -> bool:
        lost = loss(trial, original) - 1e-12
        if max_loss is not None:
            return lost <= max_loss
        # By default a candidate is not thrown out for what may be noise, unless it is twice over the limit.
        return (
            named or lost <= DEFAULT_LOSS or lost <= DEFAULT_LOSS + min(loss_error(trial, original, fpr), DEFAULT_LOSS)
        )

    fit = [each for each in entries if helps(each.trial, original) and affordable(each.trial)]
    return max(
        fit or entries[:1],
        key=lambda each: (named or each.own_kind, held_share(each.trial, original), each.trial.caught.mean()),
    )
