"""Which rows are malicious, and which of the model's classes that is."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.stats import rankdata

from feint.core.errors import DataError, listing, suggestion
from feint.core.labels import default_positive, position_of
from feint.core.spelling import match, one_spelling, plain
from feint.core.validation import one_goal
from feint.models.detector import Detector
from feint.models.function import OTHER

_DECISIVE, _PLAUSIBLE = 0.7, 0.4  # areas under the ROC curve
_SURE = 2.33  # standard errors, which chance passes once in a hundred times


@dataclass(frozen=True)
class Classes:
    malicious: np.ndarray  # by row
    goal: dict[Any, Any]  # "positive" or "benign", and the model's class
    named: Any  # the label of the goal's class
    noun: str
    notes: list[str]
    doubt: str | None = None  # why the match of the label to the goal's class may hide swapped labels


def reconcile(detector: Detector, X: Any, labels: np.ndarray, positive: Any, benign: Any, model_class: Any) -> Classes:
    """The labels may be words where the model knows only 0 and 1. Then its scores show which is which."""
    one_goal(positive, benign)
    labels = one_spelling(labels)
    present, classes = list(dict.fromkeys(labels.tolist())), detector.classes
    if not present:
        raise DataError("There are no rows to audit.")
    same_words = set(present) <= set(classes)
    role, named = ("benign", benign) if benign is not None else ("positive", positive)
    if named is None:
        named = (
            detector.default_positive
            if same_words and model_class is None
            else default_positive(sorted(present, key=str))
        )
    elif isinstance(named, str):
        named = match(named, present) or named
    if positive is None and named == -1 and present == [1]:
        raise DataError(
            "Every label is 1, which to an outlier detector means normal. For malicious, use -1, or say model_class=-1."
        )
    if named not in present and (role == "positive" or named not in classes):
        raise DataError(f"No row has the label {named!r}, so there is nothing to audit. {suggestion(named, present)}")
    has_label, notes, doubt = labels == named, [], None
    if has_label.all() and role == "benign":
        raise DataError(f"Every row is labelled {named!r}, so there is nothing to audit. Add malicious rows.")
    if model_class is not None:
        own = classes[position_of(model_class, classes, "model_class")]
    elif (
        OTHER in classes and all(isinstance(label, str) for label in [named, *classes]) and set(present) & set(classes)
    ):
        detector.admit([own := named])
    elif named in classes and (same_words or isinstance(named, str) or _numbers_more(classes, present)):
        own = classes[classes.index(named)]
    else:
        own, reason = _by_agreement(detector, X, has_label, named, role, present)
        notes.append(f"The label {named!r} was matched to the model's class {own!r}, {reason}.")
        doubt = _unusual_match(detector, own, named, role, present)
    if len(present) > len(classes) - (OTHER in classes):
        others = listing((str(label) for label in present if label != named), 5)
        notes.append(
            f"Every label but {named!r} was taken as {'benign' if role == 'positive' else 'malicious'}: {others}."
        )
    noun = named if role == "positive" and isinstance(named, str) else "malicious"
    return Classes(
        has_label == (role == "positive"), {role: own}, named, noun, [*notes, doubt] if doubt else notes, doubt
    )


def in_model_classes(labels: np.ndarray, named: Any, goal: dict[Any, Any], classes: list[Any]) -> np.ndarray:
    """Other labels, such as the training data's, as the goal's class or else as another of the model's."""
    (own,) = goal.values()
    other = next(label for label in classes if label != own)
    return np.array(
        [own if label == named or plain(label) == plain(named) else other for label in labels.tolist()], dtype=object
    )


def swapped_labels(malicious: np.ndarray, suspicion: np.ndarray, labels: str) -> str | None:
    """A warning if the model suspects the benign rows more than the malicious ones, beyond chance."""
    bad, good = int(malicious.sum()), int((~malicious).sum())
    if not (bad and good):
        return None
    area = _agreement(suspicion, malicious)
    if area > min(_PLAUSIBLE, 0.5 - _SURE * math.sqrt((bad + good + 1) / (12 * bad * good))):
        return None
    return (
        f"The {labels} look swapped: the model suspects the benign rows more than the malicious ones (the ROC area is "
        f"{area:.2f}). Check which label is malicious, in the data and in the model."
    )


def _agreement(scores: np.ndarray, marked: np.ndarray) -> Any:
    """The area under the ROC curve, for each column of scores."""
    return (rankdata(scores, axis=0)[marked].mean(axis=0) - (marked.sum() + 1) / 2) / (~marked).sum()


def _unusual_match(detector: Detector, own: Any, named: Any, role: str, present: list[Any]) -> str | None:
    """Matching by scores would turn a model round to fit swapped labels, so a convention must agree with it."""
    classes = [label for label in detector.classes if label != OTHER]
    if len(classes) != 2 or getattr(detector, "finds_outliers", False) or isinstance(own, str):
        return None
    alphabetical = sorted(present, key=str).index(named) if len(present) == 2 else None
    if classes.index(own) in (int(role == "positive"), alphabetical):
        return None
    return (
        f"The labels look swapped: a model seldom has {named!r} as its class {own!r}. If this one "
        f"does, confirm it with model_class={own!r} (--model-class {own})."
    )


def _numbers_more(classes: list[Any], present: list[Any]) -> bool:
    """Whether the labels number the model's classes and more, such as attack families that it has not met."""
    return set(classes) <= set(present) and len(classes) > 2


def _by_agreement(
    detector: Detector, X: Any, has_label: np.ndarray, named: Any, role: str, present: list[Any]
) -> tuple[Any, str]:
    classes = detector.classes
    if getattr(detector, "finds_outliers", False):
        return -1 if role == "positive" else 1, "since it flags outliers"
    usual = int(role == "positive") if len(classes) - (OTHER in classes) == 2 else None
    if has_label.all():
        if usual is not None and (detector.decisions(X) == usual).mean() >= 0.5:
            return classes[usual], "as is usual, though its scores do not settle it"
    else:
        scores = detector.scores(X) if detector.gives_scores else np.eye(len(classes))[detector.decisions(X)]
        agreement = _agreement(scores, has_label)
        agreement[[label == OTHER for label in classes]] = 0
        second, best = np.argsort(agreement)[-2:]
        if agreement[best] >= _DECISIVE and agreement[best] - agreement[second] >= 0.1:
            return classes[best], "which its scores agree with"
        # A weak model is still audited, if encoding the labels in alphabetical order gives the usual class too.
        if (
            usual is not None
            and len(present) == 2
            and sorted(present, key=str).index(named) == usual
            and agreement[usual] >= _PLAUSIBLE
        ):
            return classes[usual], "as is usual, though its scores do not settle it"
    raise DataError(
        f"The model's classes are {listing(classes)}, and its scores do not show which of them the label {named!r} "
        "is. Name it with model_class= (--model-class)."
    )
