"""The detector with no attacker: its threshold, and its ROC and precision-recall curves."""

import math

import numpy as np
from sklearn.metrics import average_precision_score, roc_auc_score, roc_curve

from feint.core.errors import DataError, FeintError
from feint.core.record import Curves
from feint.core.validation import number

_POINTS = 300


def threshold_at(fpr: float, benign_scores: np.ndarray, highest: float) -> float:
    """The lowest threshold that flags at most this share of the benign rows."""
    if number("fpr", fpr, least=0, error=FeintError) >= 1:
        raise FeintError(f"fpr is a share, so it must be under 1. For {fpr:g}%, write {fpr / 100:g}.")
    if len(benign_scores) == 0:
        raise DataError(
            "fpr sets the threshold from benign rows, and the data has none. Add some, or give a threshold."
        )
    spared = np.sort(benign_scores)[::-1][math.floor(fpr * len(benign_scores) + 1e-9)]
    if spared >= highest:
        share = (benign_scores >= highest).mean()
        raise DataError(
            f"{share:.2%} of the benign rows have the highest possible score. Ask for an fpr of at least that."
        )
    # A model that scores in float32 needs a threshold that float32 can tell from that score.
    dtype = np.float32 if (benign_scores.astype(np.float32) == benign_scores).all() else np.float64
    return float(np.nextafter(dtype(spared), dtype(np.inf)))


def clean_curves(malicious: np.ndarray, suspicion: np.ndarray) -> Curves | None:
    if malicious.all():
        return None
    suspicion = np.nan_to_num(suspicion)
    false_positives, recall, _ = roc_curve(malicious, suspicion, drop_intermediate=False)
    flagged = recall * malicious.sum() + false_positives * (~malicious).sum()
    precision = np.divide(recall * malicious.sum(), flagged, out=np.ones(len(recall)), where=flagged > 0)
    # Points are spaced along the curve as it is drawn, with false positives on a log scale.
    along = recall + np.log1p(false_positives * (~malicious).sum()) / np.log1p((~malicious).sum())
    kept = np.unique(np.searchsorted(along, np.linspace(0, along[-1], _POINTS)))
    return Curves(
        false_positive_rate=false_positives[kept].tolist(),
        recall=recall[kept].tolist(),
        precision=precision[kept].tolist(),
        roc_auc=roc_auc_score(malicious, suspicion),
        average_precision=average_precision_score(malicious, suspicion),
    )
