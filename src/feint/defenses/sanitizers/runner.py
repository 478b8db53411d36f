"""`feint.sanitize`: how suspicious each training row is."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError, UnsupportedError, listing
from feint.core.validation import whole_number, worker_count
from feint.defenses.sanitizers.catalog import choose
from feint.defenses.sanitizers.mail_roni import MailPanel, spam_label
from feint.defenses.sanitizers.method import Case, Sanitizer, Screening
from feint.defenses.sanitizers.result import SanitizingResult
from feint.defenses.sanitizers.roni import Roni
from feint.defenses.sanitizers.texts import TextFront, Texts
from feint.detectors.spambayes import SpamBayes, ham_and_spam, spam_among
from feint.models.media import medium_of
from feint.models.private_parts import is_private
from feint.poisoning.filters import LearntFilter, RowFilter
from feint.poisoning.intake import Course
from feint.poisoning.rows import Rows

_HEAVY_LOSS = 0.25
NOT_PRIVATE = (
    "Which rows are kept depends on all the rows, so a private learner that is trained on them does not have its "
    "stated epsilon. Train it on all the rows."
)


def sanitize(
    model: Any,
    X: Any,
    y: Any,
    trusted: tuple[Any, Any] | None = None,
    defense: Any = None,
    *,
    positive: Any = None,
    benign: Any = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> SanitizingResult:
    """Score how suspicious each training row is, and say which to leave out. Nothing is deleted.

    Args:
        model: Your estimator or Pipeline, fitted or not. Only its recipe is used.
        X: The training rows, or for SpamBayes or a Pipeline with a vectorizer, the messages.
        y: Their labels.
        trusted: Other rows and labels that are known to be clean. Without them the data is its own yardstick, and
            poison that comes in numbers can pass for normal.
        defense: A name from `feint list`, or an instance from `feint.defenses`. The default is high-loss, or for
            SpamBayes, roni.
        positive: The malicious label, for a learner that must be told, such as an outlier detector.
        benign: Or else the harmless one.
        seed: Seeds every random choice.
        n_jobs: Worker processes for refits; -1 uses every core.
    """
    if medium := medium_of(model, X):
        if medium != "text":
            raise UnsupportedError(f"The sanitizers read tables and text, and are not for {type(model).__name__}.")
        seed, n_jobs = whole_number("seed", seed, least=0), worker_count(n_jobs)
        texts, known = Texts.of(X, y, "training"), Texts.pair(trusted)
        if isinstance(model := getattr(model, "best_estimator_", model), SpamBayes):
            return _of_mail(model, texts, known, defense, positive, benign, seed)
        front = TextFront.fitted(model, texts, known, seed)
        settings = {"positive": positive, "benign": benign, "seed": seed, "n_jobs": n_jobs}
        result = sanitize(
            front.rest, *front.pair(texts), None if known is None else front.pair(known), defense, **settings
        )
        return replace(result, table=result.table.set_axis(texts.index), passes=partial(front.then, result.passes))
    course = Course.of(model, X, y, positive, benign)
    case = case_of(course, course.pair(trusted, "trusted"), seed, n_jobs)
    defense = choose(defense, case)
    screening, classes = defense.screen(case), course.learner.classes
    labels = np.array(classes)[course.rows.labels] if classes else course.rows.labels
    passes: RowFilter = partial(_passes, course, case.trusted, screening)
    columns = {"label": labels, "suspicion": screening.suspicion, "keep": screening.keep}
    return SanitizingResult(
        table=pd.DataFrame(columns, index=course.rows.table.index),
        defense=defense.card.name,
        passes=passes if screening.is_fixed else LearntFilter(passes, partial(_keeps, course, case, defense)),
        notes=_notes(classes, course.rows.kinds, screening.keep) + [NOT_PRIVATE] * is_private(model),
    )


def case_of(course: Course, trusted: Rows | None, seed: int, n_jobs: int) -> Case:
    classes = course.learner.classes
    if trusted is not None and (absent := [each for i, each in enumerate(classes) if i not in trusted.labels]):
        raise DataError(f"No trusted row is labelled {listing(absent)}. Give trusted rows of every class.")
    return Case(course.learner, course.rows, trusted, whole_number("seed", seed, least=0), worker_count(n_jobs))


def _passes(course: Course, trusted: Rows | None, screening: Screening, X: Any, y: Any) -> np.ndarray:
    return screening.passes(course.beside(X, y, "new", trusted))


def _keeps(course: Course, case: Case, defense: Sanitizer, X: Any, y: Any) -> np.ndarray:
    return defense.screen(replace(case, rows=course.beside(X, y, "new", case.trusted))).keep


def _of_mail(
    model: SpamBayes, mail: Texts, trusted: Texts | None, defense: Any, positive: Any, benign: Any, seed: int
) -> SanitizingResult:
    roni = defense if isinstance(defense, Roni) else Roni()
    if defense not in (None, roni, roni.card.name):
        raise UnsupportedError(f"The sanitizer for SpamBayes is 'roni', not {defense!r}. The others read tables.")
    classes = ham_and_spam(mail.y, spam_label(mail.y, model.positive, positive, benign))
    panel = MailPanel.of(roni, model, mail if trusted is None else trusted, classes, seed)
    keep = (suspicion := panel.suspicion(mail)) <= 1
    return SanitizingResult(
        table=pd.DataFrame({"label": mail.y.tolist(), "suspicion": suspicion, "keep": keep}, index=mail.index),
        defense=roni.card.name,
        passes=panel.passes,
        notes=_notes(classes.tolist(), spam_among(mail.y, classes).astype(int), keep),
    )


def _notes(classes: Sequence[Any], kinds: np.ndarray, keep: np.ndarray) -> list[str]:
    lost = np.bincount(kinds, ~keep) / np.maximum(np.bincount(kinds), 1)
    return [
        f"It would leave out {share:.0%} of the rows labelled {label!r}. Look at some before you drop them."
        for label, share in zip(classes, lost.tolist(), strict=False)
        if share > _HEAVY_LOSS
    ]
