"""The audit's section on privacy: who can be shown to be in the training data. It keeps no row's contents."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.coverage import grouped
from feint.auditing.new_labels import has_new_label
from feint.auditing.privacy_plan import PrivacyPlan
from feint.auditing.replica import in_classes, training_columns
from feint.auditing.subject import Section, Subject
from feint.auditing.text_section import texts_of
from feint.core.containers import plain_container, take_rows
from feint.core.errors import DataError
from feint.core.labels import read_labels
from feint.core.parts import mixed_order
from feint.core.record import SMALLEST_GROUP, Exposed, LeakCurve, Privacy, Subgroup
from feint.models.text import COLUMN
from feint.privacy.membership import MembershipResult, infer_membership
from feint.privacy.membership.pool import Pool
from feint.privacy.membership.result import figures_of, rate_name, with_interval
from feint.report.wording import counted

_ELSEWHERE = {
    "boundary": "The model's scores tell more than its decisions. For those alone, use feint.infer_membership.",
    "Reconstruction, attribute and property inference": "They need you to name the secret. See feint.infer_attribute.",
    "Model extraction": "It puts the model at risk, and not the rows. See feint.extract.",
}


def privacy_section(subject: Subject, plan: PrivacyPlan, groups: tuple[Any, Any] | None) -> Section:
    """The audited rows are the non-members. `groups` are by training row and by audited row.

    Raises a `FeintError` that says why, if it finds that it cannot run.
    """
    assert subject.train is not None
    # A row of a kind that no member has is told from the members by its label alone.
    if not len(alike := np.flatnonzero(~has_new_label(subject))):
        raise DataError("No audited row has a label that the training rows have. Add held-out rows like them.")
    audited = subject.detector.export(take_rows(subject.source, alike)), subject.labels[alike]
    whole = [_side(subject, *subject.train), _side(subject, *audited)]
    groups = None if groups is None else (groups[0], groups[1][alike])
    total = len(whole[0][1])
    members, others = _sample(subject, whole, plan.rows)
    X_in, y_in, X_out, y_out = *_taken(subject, *whole[0], members), *_taken(subject, *whole[1], others)
    progress = subject.stage("Training shadow models", plan.shadows)
    result = infer_membership(
        subject.detector.model,
        X_in,
        y_in,
        X_out,
        y_out,
        shadows=plan.shadows,
        groups=None if groups is None else (groups[0][members], groups[1][others]),
        seed=subject.seed,
        n_jobs=subject.n_jobs,
        progress=progress,
    )
    result = _in_own_words(result, audited[1], whole[1][1])
    worst = {rate_name(rate): result.worst(rate) for rate in filter(result.roc.can_measure, result.rates)}
    worst["auc"] = result.worst(None)
    part = Privacy(
        attack=result.attack,
        curves=[_curve(result, name) for name in result.rocs],
        exposed=[
            Exposed(row=members[row], score=score, found_at_fpr=rate)
            for row, score, rate in result.most_exposed().itertuples(index=False)
        ],
        worst={
            key: Subgroup(kind=subgroup.kind, name=str(subgroup.name), non_members=len(subgroup.roc.others))
            for key, each in worst.items()
            if (subgroup := each.subgroup) is not None
        },
    )
    summary: dict[str, Any] = {"members": len(result.roc.members), "non_members": len(result.roc.others)}
    summary |= {"shadows": result.shadows, "leaks": int(result.leaks), "shifted": int(bool(result.shifted))}
    for key, each in worst.items():
        summary |= with_interval(key, (each.value, each.low, each.high))
    summary |= {"overall": _measured(figures_of(result.roc, result.rates)), "by_class": _named(result.by_class)}
    notes = list(result.notes)
    if groups is not None:
        table = result.by(groups[0][members], groups[1][others])
        summary["by"] = _named(table)
        if small := len(table) - len(summary["by"]):
            notes.append(
                f"Privacy by group leaves out {counted(small, 'group')} with under {SMALLEST_GROUP} rows on a side."
            )
    if new := len(subject.labels) - len(alike):
        notes.append(f"Privacy leaves out {counted(new, 'audited row')} with a label that no training row has.")
    if len(members) < total:
        notes.append(f"Privacy was measured on a sample of {len(members):,} of the {total:,} training rows.")
    not_run = grouped({what: why for what, why in _ELSEWHERE.items() if what not in result.rocs})
    return Section(part, summary, notes, not_run)


def _side(subject: Subject, X: Any, y: Any) -> tuple[Any, np.ndarray]:
    """Rows, and their labels as the model knows them."""
    source = texts_of(X, []) if subject.is_text else plain_container(training_columns(subject.detector, X))[0]
    return source, in_classes(subject.detector, read_labels(y, source.shape[0]), subject.classes)


def _taken(subject: Subject, source: Any, labels: np.ndarray, rows: np.ndarray) -> tuple[Any, np.ndarray]:
    chosen = take_rows(source, rows)
    return chosen[COLUMN].tolist() if subject.is_text else subject.detector.export(chosen), labels[rows]


def _sample(subject: Subject, whole: list[tuple[Any, np.ndarray]], most: int) -> list[np.ndarray]:
    """By side, the positions of the rows that are used."""
    random, rows = np.random.default_rng(subject.seed), [np.arange(len(labels)) for _, labels in whole]
    if len(rows[0]) > most:
        # Copies are found first, or that of a training row which is not drawn would pass for a non-member.
        inside, outside = (_taken(subject, *side, each) for side, each in zip(whole, rows, strict=True))
        used = Pool.of(subject.detector.model, *inside, *outside).counted(subject.seed)
        rows = [np.flatnonzero(side) for side in np.split(used, [len(rows[0])])]
    orders = [mixed_order(pd.factorize(labels[each])[0], random) for (_, labels), each in zip(whole, rows, strict=True)]
    return [np.sort(each[order[:most]]) for each, order in zip(rows, orders, strict=True)]


def _in_own_words(result: MembershipResult, words: np.ndarray, classes: np.ndarray) -> MembershipResult:
    """A class of the model is called by its label in the audited rows, if it has just one."""
    labels = pd.Series(words, dtype=object).groupby(classes).unique()
    names = {each: own[0] for each, own in labels.items() if len(own) == 1}
    subgroups = [
        each._replace(name=names.get(each.name, each.name)) if each.kind == "class" else each
        for each in result.subgroups
    ]
    return replace(result, subgroups=subgroups)


def _named(table: pd.DataFrame) -> dict[str, dict[str, float]]:
    """The name of a smaller class or group would point at its training rows."""
    return {
        str(name): _measured(figures)
        for name, figures in table.to_dict("index").items()
        if min(figures["members"], figures["non_members"]) >= SMALLEST_GROUP
    }


def _curve(result: MembershipResult, attack: str) -> LeakCurve:
    false, true = result.rocs[attack].curve()
    figures = _measured(figures_of(result.rocs[attack], result.rates))
    return LeakCurve(attack=attack, false_positive_rate=false.tolist(), found=true.tolist(), figures=figures)


def _measured(figures: dict[str, float]) -> dict[str, float]:
    return {key: value for key, value in figures.items() if not math.isnan(value)}
