"""`feint.audit`: one detector, one data set and one threat, from end to end."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing import provenance
from feint.auditing.checkpoints import Identity, identity_of, long_run
from feint.auditing.coverage import SECTIONS, sample_notes, sections_wanted, skipped
from feint.auditing.disclosure import common_labels, inferred_columns
from feint.auditing.effort import level_of
from feint.auditing.evasion_section import EvasionPlan, evasion_section
from feint.auditing.intake import classes_of, malicious_limits, met, model_inputs, operating_goal, settings_by_column
from feint.auditing.poisoning_plan import PoisoningPlan, poisoning_obstacle, refit_obstacle
from feint.auditing.privacy_plan import PrivacyPlan
from feint.auditing.result import AuditResult
from feint.auditing.sides import group_column, groups_of_both, weight_column
from feint.auditing.subject import Section, Stages, Subject
from feint.auditing.text_section import text_section
from feint.auditing.validity import STOPPED_EARLY, flaws_of
from feint.core.copies import copy_numbers
from feint.core.errors import FeintError, UnsupportedError
from feint.core.labels import read_labels
from feint.core.masking import own_words
from feint.core.record import NotRun, Record
from feint.core.threat import Threat, checked_threat
from feint.core.validation import check_pair, one_threshold, refuse_given, whole_number, worker_count
from feint.models.text import message_bytes

_NO_GROUPS = "The training rows need a column of that name, or in Python, train_by=."


def audit(
    model: Any,
    X: Any,
    y: Any,
    threat: Threat | None = None,
    train: tuple[Any, Any] | None = None,
    *,
    positive: Any = None,
    benign: Any = None,
    model_class: Any = None,
    threshold: float | None = None,
    fpr: float | None = None,
    budget: float | None = None,
    gain: float | None = None,
    by: Any = None,
    train_by: Any = None,
    weight: Any = None,
    effort: str = "standard",
    advice: bool | None = None,
    ladder: bool | None = None,
    replica: bool = True,
    only: Sequence[str] | None = None,
    poisoning: PoisoningPlan | None = None,
    privacy: PrivacyPlan | None = None,
    attack: Any = None,
    queries: int | None = None,
    seconds: float | None = None,
    sequential: bool = False,
    repeats: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    checkpoint: str | PathLike[str] | None = None,
    scheduler: Any = None,
    progress: Stages | None = None,
) -> AuditResult:
    """Measure what it costs to get each malicious row past a detector, and say what to protect.

    Args:
        model: Your fitted model, as it is.
        X: Malicious and benign rows that the model was not trained on.
        y: Their true labels.
        threat: What the attacker may change, and at what cost. The default is `Threat.infer(X)`.
        train: The training rows and labels, for poisoning and privacy, and for an attacker with no access.
        positive: The malicious label. It defaults to 1 for 0/1, -1/+1 and boolean labels.
        benign: Or else the harmless label. Every other is malicious, and evades only by being given this one.
        model_class: The model's own class for that label, if the two differ and its scores leave it in doubt.
        threshold: Flag a row when the malicious class's probability is at least this, not by `predict`.
        fpr: Or else set the threshold to flag at most this share of the benign rows.
        budget: Overrides the threat's.
        gain: What one evasion is worth to the attacker, in the threat's costs. The default is the budget.
        by: A column of X, or a value for each row, to break the results down by.
        train_by: The same for each training row, unless those have the column.
        weight: A column of X, or a number for each row, that says what is at stake.
        effort: "quick", "standard" or "thorough". It sets the default of each limit below.
        advice: Whether to measure which columns are most worth protecting.
        ladder: Whether to measure what attackers with less access pay.
        replica: Whether to train the model again on `train`, for the adversarial failure curve.
        only: The sections to run: "evasion", "poisoning" and "privacy". The default is all that can.
        poisoning: The settings of that section, and `privacy` of that one.
        attack: As in `feint.evade`, and so are `queries`, `seconds`, `sequential`, `repeats`, `seed` and `n_jobs`.
        checkpoint: A folder that keeps finished work. The same call then goes on from where it was stopped.
        scheduler: A Dask scheduler's address, or a client. The default is the active client; False stays local.
        progress: Is called with each stage's name and size, and returns a function to call as parts of it finish.
    """
    wanted, level, seed = sections_wanted(only), level_of(effort), whole_number("seed", seed, least=0)
    one_threshold(threshold, fpr)
    check_pair("train", train)
    plans: dict[str, Any] = {"poisoning": poisoning, "privacy": privacy}
    for (name, plan), kind in zip(plans.items(), (PoisoningPlan, PrivacyPlan), strict=True):
        if plan is not None and not isinstance(plan, kind):
            raise FeintError(f"{name} must be a feint.{kind.__name__}, not {plan!r}.")
    limits: dict[str, Any] = {"queries": queries, "seconds": seconds, "sequential": sequential, "repeats": repeats}
    left_out = "belongs to a section that is left out. Add that section, or drop this."
    if "evasion" not in wanted:
        refuse_given(
            left_out, attack=attack, gain=gain, by=None if "privacy" in wanted else by, weight=weight, **limits
        )
    unwanted = {name.capitalize(): plan for name, plan in plans.items() if name not in wanted}
    refuse_given(f"settings were given, and each {left_out}", **unwanted)
    insisted = [name for name, plan in plans.items() if plan is not None or (only is not None and name in wanted)]
    detector, source, is_text = met(model, X, [by, weight])
    obstacles = {"poisoning": poisoning_obstacle(detector, train, is_text), "privacy": refit_obstacle(detector, train)}
    for name in insisted:
        if obstacles[name]:
            raise UnsupportedError(f"The section on {name} cannot run. {obstacles[name]}")

    labels, named = (
        read_labels(y, source.shape[0]),
        {"positive": positive, "benign": benign, "model_class": model_class},
    )
    classes = classes_of(detector, source, labels, named, threshold is not None or fpr is not None)
    malicious, sides = np.flatnonzero(classes.malicious), X if is_text and isinstance(X, pd.DataFrame) else source
    (by_name, groups), (weight, weights) = group_column(sides, by, malicious), weight_column(sides, weight, malicious)
    both_groups = groups_of_both(sides, by, train, train_by) if "privacy" in wanted else None
    if by is not None and both_groups is None and "evasion" not in wanted:
        raise FeintError(f"Privacy cannot be broken down by {by_name!r}. {_NO_GROUPS}")
    if inferred := threat is None:
        threat = Threat() if is_text else Threat.infer(X)
    threat = checked_threat(threat) if budget is None else checked_threat(threat).replace(budget=budget)
    goal, suspicion = operating_goal(detector, source, classes, threshold, fpr)
    moves = None if is_text else malicious_limits(detector, source, classes, threat)
    copies = copy_numbers(model_inputs(detector, source, is_text))
    stage: Stages = progress or (lambda name, rows: lambda done: None)
    subject = Subject(
        detector,
        source,
        is_text,
        labels,
        classes,
        copies,
        threat,
        train,
        threshold,
        fpr,
        seed,
        worker_count(n_jobs),
        stage,
    )

    extras = {
        name: level.extras if given is None else given for name, given in (("advice", advice), ("ladder", ladder))
    }
    limits["queries"] = level.queries if queries is None else queries
    evading = EvasionPlan(
        gain=gain,
        groups=groups,
        weights=weights,
        attack=attack,
        work=level.work,
        limits=limits,
        replica=replica,
        **extras,
    )
    poisoning, privacy = poisoning or level.poisoning, privacy or level.privacy
    runs: dict[str, Callable[[], Section]] = {
        "evasion": partial(text_section if is_text else evasion_section, subject, goal, suspicion, evading),
        "poisoning": partial(_poisoning, subject, poisoning),
        "privacy": partial(_privacy, subject, privacy, both_groups),
    }
    hashes = provenance.hashes(detector.model, source.map(message_bytes) if is_text else source, labels)

    def identify() -> Identity:
        answers = goal.classes_given(source) if suspicion is None else suspicion
        settings = replace(evading, attack=None), poisoning, privacy, both_groups
        return identity_of(subject, hashes, None if detector.wavers else answers, attack, settings)

    flaws = flaws_of(subject, goal, suspicion, moves, "evasion" in wanted)
    sections = {name: skipped(name, obstacles.get(name) or "") for name in SECTIONS}
    with long_run(checkpoint, scheduler, identify, stage) as run:
        for name in SECTIONS:
            if name not in wanted or sections["evasion"].failure:
                sections[name] = skipped(name, "The model failed first." if name in wanted else "It was left out.")
            elif not obstacles.get(name):
                try:
                    sections[name] = run.section(name, runs[name], is_text)
                except FeintError as error:
                    if name == "evasion" or name in insisted:
                        raise
                    sections[name] = skipped(name, own_words(error))

    if by is not None and both_groups is None and sections["privacy"].part:
        sections["privacy"].not_run.append(NotRun(what="Privacy by group", why=_NO_GROUPS))

    notes = [note for section in sections.values() for note in section.notes]
    if (method := getattr(detector.model, "hardened_by_", None)) and train is not None:
        notes.append(
            f"The model was hardened by {method}, which training it again may not repeat. The figures for poisoning, "
            "and the attacker's replica and shadow models, are of its recipe alone."
        )
    if wanted != ["privacy"]:
        notes += sample_notes(len(malicious), len(labels) - len(malicious), fpr)
    not_run = [item for each in sorted(sections.values(), key=lambda each: bool(each.part)) for item in each.not_run]
    record = Record(
        versions=provenance.versions(),
        hashes=hashes,
        effort=effort,
        seed=seed,
        model=detector.name,
        data=None,
        classes=detector.classes,
        malicious=classes.noun,
        goal=classes.goal,
        threshold=goal.threshold,
        threat=threat.to_dict(),
        threat_inferred=inferred,
        threat_has_valid=threat.valid is not None,
        features={} if moves is None else settings_by_column(detector, source, moves),
        medium="text" if is_text else "table",
        by=by_name,
        weight=weight,
        summary={name: section.summary for name, section in sections.items() if section.part},
        evasion=sections["evasion"].part,
        poisoning=sections["poisoning"].part,
        privacy=sections["privacy"].part,
        notes=list(dict.fromkeys([*(flaw.why for flaw in flaws), *classes.notes, *notes])),
        not_run=not_run,
        flaws=[*flaws, STOPPED_EARLY] if sections["evasion"].failure else flaws,
        common_labels=common_labels(subject),
        inferred_columns=inferred_columns(subject),
    )
    if failure := sections["evasion"].failure:
        failure.partial = AuditResult(record)
        raise failure
    return AuditResult(record)


def _poisoning(subject: Subject, plan: PoisoningPlan) -> Section:
    from feint.auditing.poisoning_section import poisoning_section  # it loads every defense

    return poisoning_section(subject, plan)


def _privacy(subject: Subject, plan: PrivacyPlan, groups: tuple[Any, Any] | None) -> Section:
    from feint.auditing.privacy_section import privacy_section  # and this every attack on privacy

    return privacy_section(subject, plan, groups)
