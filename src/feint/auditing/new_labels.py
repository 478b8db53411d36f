"""Audited rows whose label no training row has, such as a new kind of attack."""

import numpy as np
import pandas as pd

from feint.auditing.replica import in_classes
from feint.auditing.subject import Subject
from feint.core.containers import take_rows
from feint.core.labels import read_labels
from feint.core.spelling import plain


def has_new_label(subject: Subject) -> np.ndarray:
    """By audited row. None has if the two files name the kinds in different words, as "attack" and "dos"."""
    assert subject.train is not None
    taught = {plain(label) for label in set(read_labels(subject.train[1], len(subject.train[1])).tolist())}
    codes, present = pd.factorize(subject.labels)
    is_new = np.array([plain(label) not in taught for label in present])[codes]
    is_binary, malicious = len(subject.detector.classes) == 2, subject.classes.malicious
    if is_binary and any(is_new[side].all() for side in (malicious, ~malicious) if side.any()):
        return np.zeros(len(is_new), dtype=bool)
    return is_new


def nearest_classes(subject: Subject, taught: np.ndarray) -> np.ndarray:
    """The audited labels as classes among `taught`, which holds those of the training rows.

    A new label stays malicious or benign. It takes the class that the model gives the row if that is of the same kind,
    so that only a miss or a false alarm counts as an error.
    """
    detector, classes = subject.detector, subject.classes
    if len(detector.classes) == 2:
        return in_classes(detector, subject.labels, classes)
    ((role, own),) = classes.goal.items()
    labels, is_new = subject.labels.copy(), has_new_label(subject)
    for side in (True, False):
        rows = np.flatnonzero(is_new & (classes.malicious == side))
        allowed = [each for each in np.unique(taught).tolist() if ((each == own) == (role == "positive")) == side]
        given = [detector.classes[place] for place in detector.decisions(take_rows(subject.source, rows))]
        labels[rows] = [each if each in allowed else allowed[0] for each in given]
    return in_classes(detector, labels, classes)
