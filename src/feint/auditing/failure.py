"""The audit's adversarial failure curve: what is caught of the malicious rows that an attacker's replica misses."""

from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.replica import answered_rows, train_replica
from feint.auditing.subject import Subject
from feint.core.afr import AfrCurve, afr_curve
from feint.core.containers import take_rows
from feint.core.errors import FeintError
from feint.core.masking import own_words
from feint.core.metrics import independent_rows, share_interval
from feint.core.record import FailureCurve, NotRun
from feint.evasion.goal import Goal
from feint.report.wording import counted

_POINTS, _FEW_ROWS, _OTHER_MODEL = 300, 30, 0.05


def failure_curve(
    subject: Subject,
    goal: Goal,
    suspicion: np.ndarray | None,
    rates: tuple[float, float],
    wanted: bool,
    not_run: list[NotRun],
) -> tuple[FailureCurve | None, dict[str, Any]]:
    """The curve, and its figures for the summary. If there can be none, `not_run` is told why.

    `rates` are the false-positive rate and the recall at the operating point.
    """
    detector, classes, train = subject.detector, subject.classes, subject.train
    if not wanted:
        why = "It was turned off."
    elif train is None:
        why = "It needs the training data, to build the attacker's replica. Give it with train= (--train)."
    elif suspicion is None or classes.malicious.all():
        why = "It needs a model that gives scores, and benign rows among those audited."
    else:
        subject.stage("Training the attacker's replica", 0)
        try:
            replica = train_replica(detector, train, classes, subject.seed)
            rows, left_out = answered_rows(replica, inputs := detector.inputs(subject.source))
            # Its classes may be fewer than the model's, and so stand in other places.
            by_class = pd.DataFrame(replica.scores(take_rows(inputs, rows)), columns=replica.classes)
            theirs = goal.suspicion(by_class.reindex(columns=detector.classes).to_numpy())
            scores = np.nan_to_num([suspicion[rows], theirs])
        except FeintError as error:
            why = own_words(error)
        else:
            curve, figures = _findings(classes.malicious[rows], subject.copies[rows], scores[0], scores[1], *rates)
            return curve.model_copy(update={"notes": left_out + curve.notes}), figures
    not_run.append(NotRun(what="The adversarial failure curve", why=why))
    return None, {}


def _findings(
    malicious: np.ndarray, copies: np.ndarray, own: np.ndarray, replica: np.ndarray, fpr: float, recall: float
) -> tuple[FailureCurve, dict[str, Any]]:
    curve = afr_curve(malicious, own, replica, "fpr")
    point = int(np.argmin(np.abs(curve.fpr - fpr) + np.abs(curve.tpr - recall)))
    sent, rate = int(curve.sent[point]), float(curve.afr[point])
    # The attacker sends the rows that the replica suspects least.
    sent_copies = copies[malicious][np.argsort(replica[malicious], kind="stable")[:sent]]
    low, high = share_interval(rate, independent_rows(sent_copies)) if sent else (0.0, 1.0)
    figures = {"afr": rate, "afr_ci_low": low, "afr_ci_high": high, "afr_rows": sent}
    figures |= {"afr_auc": curve.auc, "afr_auc_copy": curve.copy_auc, "roc_auc": curve.roc_auc}
    notes = curve.notes + _doubts(curve, sent, afr_curve(malicious, replica, replica).roc_auc)
    # Points are spaced along the curve as it is drawn, with false positives on a log scale.
    benign = (~malicious).sum()
    along = np.cumsum(np.abs(np.diff(curve.afr, prepend=0)))
    along = along / max(along[-1], 1) + np.log1p(curve.fpr * benign) / np.log1p(benign)
    kept = np.union1d(np.searchsorted(along, np.linspace(0, along[-1], _POINTS)), [point])
    lines = {"false_positive_rate": curve.fpr[kept], "afr": curve.afr[kept], "recall": curve.tpr[kept]}
    return FailureCurve(**{name: line.tolist() for name, line in lines.items()}, notes=notes), figures


def _doubts(curve: AfrCurve, sent: int, replica_roc_auc: float) -> list[str]:
    notes = []
    if curve.sent.any() and (curve.evaded == curve.sent).all():
        notes.append(
            "Every row that the replica misses gets through, at every threshold. The recipe and the training data "
            "are enough to foretell this model."
        )
    if sent == 0:
        notes.append("At the operating point the replica misses no row, which counts as failure by definition.")
    elif sent < _FEW_ROWS:
        notes.append(f"At the operating point the replica misses only {counted(sent, 'row')}, too few to trust a rate.")
    if replica_roc_auc < curve.roc_auc - _OTHER_MODEL:
        notes.append(
            f"The replica's ROC area is only {replica_roc_auc:.2f}, and a poor replica flatters the defender. Check "
            "that the training data and the recipe are the model's own."
        )
    return notes
