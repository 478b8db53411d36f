"""The audit's section on evasion, for a filter of text."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.coverage import PASSED_OVER, grouped
from feint.auditing.evasion_section import EvasionPlan, rows_part
from feint.auditing.evidence import spread_evenly
from feint.auditing.operating_point import clean_curves
from feint.auditing.subject import Section, Subject
from feint.auditing.summary import Bounds, summarise
from feint.core.errors import DataError, FeintError, listing
from feint.core.labels import read_labels
from feint.core.record import Column, Evasion, Examples, NotRun, Showcase, Use
from feint.core.validation import number
from feint.evasion.bounds import outcomes_at
from feint.evasion.goal import Goal
from feint.evasion.media.job import MediaJob
from feint.evasion.media.runner import attacked, attacks_on, obstacle
from feint.evasion.media.text.draft import Draft, Edit
from feint.models.classes import in_model_classes
from feint.models.media import as_items
from feint.models.text import COLUMN, check_messages, message_bytes, text_frame

_REFERENCE_ROWS, _MOST_USES, _CONTEXT = 1000, 50, 120


def texts_of(X: Any, others: list[Any]) -> pd.DataFrame:
    """The one column of messages, on X's index. `others` may name columns that are not it."""
    if isinstance(X, pd.DataFrame) and X.shape[1] != 1:
        names = [
            name
            for name in X
            if X[name].dtype.kind == "O" and name not in [each for each in others if isinstance(each, str)]
        ]
        if len(names) != 1:
            raise DataError(
                f"The model reads one column of text, and the data has {listing(names) or 'none'}. "
                "Leave the others out (--ignore)."
            )
        X = X[names[0]]
    check_messages(messages := as_items(X), "X")
    if (
        messages
        and not any(len(each) for each in messages if isinstance(each, str | bytes))
        and isinstance(messages[0], str)
    ):
        raise DataError("Every message is blank. Check which column holds the text.")
    return text_frame(messages).set_axis(X.index) if isinstance(X, pd.Series | pd.DataFrame) else text_frame(messages)


def text_section(subject: Subject, goal: Goal, suspicion: np.ndarray | None, plan: EvasionPlan) -> Section:
    classes, messages, budget = subject.classes, subject.source[COLUMN], subject.threat.budget
    malicious, harmless = np.flatnonzero(classes.malicious), messages[~classes.malicious].tolist()
    subject.stage("Searching", 0)
    reference = [harmless[i] for i in np.random.default_rng(0).permutation(len(harmless))[:_REFERENCE_ROWS]]
    known: dict[str, Any] = {"reference": reference}
    if subject.train is not None:
        taught = texts_of(subject.train[0], [])[COLUMN]
        labels = in_model_classes(
            read_labels(subject.train[1], len(taught)), classes.named, classes.goal, goal.detector.classes
        )
        known = {"train": (taught, labels)}
    # An attacker with no access has one try, so they must know their budget when they choose it.
    threat = subject.threat if subject.threat.access == "none" else subject.threat.replace(budget=None)
    settings: dict[str, Any] = {
        "attack": plan.attack,
        "seed": subject.seed,
        "n_jobs": subject.n_jobs,
        **plan.limits,
        **classes.goal,
    }
    threshold = None if subject.threshold is None and subject.fpr is None else goal.threshold
    job = attacked(
        "text", subject.detector.model, messages.iloc[malicious], threat, threshold=threshold, **known, **settings
    )

    at_budget = None if budget is None else outcomes_at(job.missed, job.lower, job.upper, budget)
    bounds = Bounds(job.status(), job.lower, job.upper, at_budget)
    gain = budget if plan.gain is None else number("gain", plan.gain, least=0, error=FeintError)
    summary, notes = (
        summarise(bounds, job.target.flags(harmless), budget, gain, plan.groups, plan.weights, subject),
        list(job.notes),
    )
    if (unsure := job.lesser.get("unsure")) is not None:
        summary["unsure"] = float(np.mean(np.isfinite(unsure) if budget is None else unsure <= budget))
        notes.append(
            f"Only ham counts as an evasion, and unsure counts as flagged. {summary['unsure']:.0%} of the "
            f"{classes.noun} can reach at least unsure{' within the budget' * (budget is not None)}."
        )
    found = np.flatnonzero(np.isfinite(job.upper))
    edits = {row: job.target.edits(job.items[row], job.best[row]) for row in found[~job.missed[found]].tolist()}
    part = Evasion(
        rows=rows_part(messages.index[malicious], bounds, malicious, job.queries_used, job.methods).model_copy(
            update={"unsure": None if unsure is None else unsure.tolist()}
        ),
        examples=Examples(
            row=malicious[found].tolist(),
            columns=[_column([job.best[row] for row in found])],
            showcases=_showcases(job, edits, malicious),
        ),
        uses=_uses(job, edits),
        hair_rows=[],
        rule_breakers=[],
        curves=None if suspicion is None else clean_curves(classes.malicious, suspicion),
        advice=None,
    )
    unused = {
        name: obstacle(kind(), job) or PASSED_OVER
        for name, kind in attacks_on("text").items()
        if name not in job.attacks_run
    }
    for_tables = NotRun(what="Advice, the access ladder and the failure curve", why="They are for tables.")
    return Section(part, summary, list(dict.fromkeys(notes)), [*grouped(unused), for_tables])


def _column(messages: list[Any]) -> Column:
    """Mail is stored as text with a character for each byte."""
    if all(isinstance(each, str) for each in messages):
        return Column(name=COLUMN, dtype="object", values=messages)
    raw = map(message_bytes, messages)
    return Column(name=COLUMN, dtype="bytes", values=[each.decode("latin-1") for each in raw])


def _uses(job: MediaJob, edits: dict[int, list[Edit]]) -> list[Use]:
    added, dropped = Counter[str](), Counter[str]()
    for row, own in edits.items():
        words = job.target.draft(job.items[row]).words
        added.update(dict.fromkeys((each.word.lower() for each in own if each.move == "add"), 1))
        dropped.update(dict.fromkeys((words[each.place].lower() for each in own if each.move != "add"), 1))
    return [
        Use(column=word, rows=rows, raised=added[word], lowered=dropped[word], by_a_hair=0)
        for word, rows in (added + dropped).most_common(_MOST_USES)
    ]


def _showcases(job: MediaJob, edits: dict[int, list[Edit]], positions: np.ndarray) -> list[Showcase]:
    rows, target, status = (
        spread_evenly(np.array(list(edits), dtype=np.int64), job.upper[list(edits)]).tolist(),
        job.target,
        job.status(),
    )
    scores = [
        target.suspicion([each[row] for row in rows]).tolist()
        if target.goal.detector.gives_scores
        else [None] * len(rows)
        for each in (job.items, job.best)
    ]
    return [
        Showcase(
            row=positions[row],
            cost=job.upper[row],
            exact=status[row] == "exact",
            score_before=before,
            score_after=after,
            changes=[],
            diff=_diff(target.draft(job.items[row]), edits[row]),
        )
        for row, before, after in zip(rows, *scores, strict=True)
    ]


def _diff(draft: Draft, edits: list[Edit]) -> list[Any]:
    """Pieces of the text, each kept, deleted or inserted. Long stretches without an edit are shortened."""
    pieces = []
    for part, text in enumerate(draft.texts):
        done = 0
        for edit in (each for each in edits if each.move != "add" and draft.spans[each.place][0] == part):
            _, start, end = draft.spans[edit.place]
            pieces += [("kept", text[done:start]), ("deleted", text[start:end]), ("inserted", edit.word)]
            done = end
        added = " ".join(each.word for each in edits if each.move == "add" and part == 0)
        pieces += [("kept", text[done:] + " "), ("inserted", added)]
    return [
        (
            kind,
            (f"{text[:_CONTEXT]} … {text[-_CONTEXT:]}" if kind == "kept" and len(text) > 3 * _CONTEXT else text)
            .encode(errors="replace")
            .decode(),
        )
        for kind, text in pieces
        if text
    ]
