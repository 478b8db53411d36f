"""The audit's section on poisoning: harm against the poisoned fraction, the best defense, and suspicious rows."""

import math
from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.coverage import grouped
from feint.auditing.defense_trials import DefenseTrials
from feint.auditing.harm_curves import Campaign, curves_of
from feint.auditing.new_labels import nearest_classes
from feint.auditing.poisoning_plan import PoisoningPlan
from feint.auditing.replica import answered_rows, in_classes, training_columns
from feint.auditing.subject import Section, Subject
from feint.core.containers import take_rows
from feint.core.errors import DataError, ModelError, ThreatError
from feint.core.feature import Feature
from feint.core.labels import read_labels
from feint.core.parts import mixed_order
from feint.core.record import Estimate, HarmCurve, Poisoning, Suspect
from feint.core.spelling import one_spelling
from feint.core.threat import Threat
from feint.defenses.sanitizers import HighLoss
from feint.defenses.sanitizers.method import Case, Scaled
from feint.models.recognise import meet
from feint.poisoning.catalog import ATTACKS, obstacle
from feint.poisoning.exam import Exam
from feint.poisoning.intake import Course
from feint.poisoning.rehearsed import Rehearsed
from feint.poisoning.rows import Rows
from feint.poisoning.scene import Scene
from feint.report.harms import breaks

_REFERENCE, _MOST_TEST_ROWS = 0.05, 20_000
_TRUSTED, _FEWEST_TRUSTED, _MOST_TRUSTED = 0.1, 30, 1000
_SUSPECTS, _OTHER_MODEL = 20, 0.05


def poisoning_section(subject: Subject, plan: PoisoningPlan) -> Section:
    """Raises a `FeintError` that says why, if it finds that it cannot run."""
    assert subject.train is not None
    detector, random = subject.detector, np.random.default_rng(subject.seed)
    words = one_spelling(read_labels(subject.train[1], np.shape(subject.train[0])[0]))
    X, y = training_columns(detector, subject.train[0]), in_classes(detector, words, subject.classes)
    everything = Course.of(detector.model, X, y, **subject.classes.goal)
    sample = np.sort(mixed_order(everything.rows.labels, random)[: plan.rows])
    course = replace(everything, rows=Rows.of(everything.rows.table.take(sample), everything.rows.labels[sample]))
    test = course.beside(subject.source, nearest_classes(subject, y), "audited")
    judged = mixed_order(test.labels, random)[:_MOST_TEST_ROWS]
    test, own = test.take(judged), np.array(detector.classes)[detector.decisions(take_rows(subject.source, judged))]
    if not (fractions := [each for each in plan.fractions if each * len(sample) + 1e-9 >= 1]):
        raise DataError(f"No fraction of {len(sample):,} training rows comes to a whole row. Give more rows.")
    reference = min(fractions, key=lambda each: abs(each - _REFERENCE))
    policy = course.policy(subject.threshold, subject.fpr, plan.retune)
    try:
        scene = course.scene(_on_columns(subject, course), reference, policy, words[sample])
    except ThreatError as error:
        raise ThreatError(f"{error} Poisoned rows have only the columns that the model is trained on.") from error
    scene = replace(scene, learner=scene.learner.bulk(), seed=subject.seed, n_jobs=subject.n_jobs)

    subject.stage("Rehearsing poisoning", 0)
    left_out: list[str] = []
    if scene.learner.refuses_unknown:
        answered, left_out = answered_rows(*meet(scene.clean.model, test.X))
        test, own = test.take(answered), own[answered]
    exam = Exam.set_by(scene.clean, test, policy)
    disagreement = float(np.mean(np.array(course.learner.classes)[scene.clean.decisions(test.X)] != own))
    strategy, poison = Rehearsed().rehearse(scene)
    trusted = scene.training.mixed(random).take(
        slice(int(np.clip(_TRUSTED * len(sample), max(_FEWEST_TRUSTED, len(course.learner.classes)), _MOST_TRUSTED)))
    )

    attacks, unfit = _attacks(scene)
    campaign = Campaign.of(scene, test, plan.seeds, attacks | {Rehearsed.card.name: strategy})
    progress = subject.stage("Poisoning at each fraction", len(campaign.attacks) * plan.seeds)
    runs, failed = campaign.run(fractions, progress=progress)
    if runs.empty:
        raise ModelError(next(iter(failed.values())))
    curves = curves_of(runs)
    subject.stage("Finding the least poison that breaks it", 0)
    breaking, breaking_attack = campaign.breaking_fraction(runs, plan.tolerance)
    wanted = [(curve.attack, reference) for curve in curves]
    wanted += [(harm.curve.attack, harm.defended_at(reference)) for harm in breaks(curves, plan.tolerance)]
    trials = DefenseTrials.of(campaign, runs, list(dict.fromkeys(wanted)), trusted, subject.stage)
    best = trials.best(reference)
    defended = [] if best is None else curves_of(trials.behind(best, reference))
    subject.stage("Scoring the training rows", 0)
    screening = HighLoss().screen(Case(everything.learner, everything.rows, None, subject.seed, subject.n_jobs))
    assert isinstance(screening.score, Scaled)
    doubted = screening.suspicion * screening.score.limits[everything.rows.labels] > math.log(2)
    worst = np.argsort(-screening.suspicion, kind="stable")[:_SUSPECTS].tolist()

    part = Poisoning(
        training_rows=len(words),
        trusted_rows=len(trusted),
        strategy=poison.notes[0],
        defense=best,
        curves=curves + defended,
        defenses=trials.records,
        breaking_attack=breaking_attack,
        suspects=[Suspect(row=row, suspicion=screening.suspicion[row]) for row in worst],
    )
    summary = {"rows": len(sample), "seeds": plan.seeds, "retuned": int(plan.retune), "tolerance": plan.tolerance}
    summary |= {"fraction": reference, "largest_fraction": fractions[-1], "breaking_fraction": breaking}
    summary |= {"clean_error": exam.clean_marks["error"], "suspicious": float(doubted.mean())}
    summary |= _harms(curves, defended, reference)
    notes = _notes(part, len(sample), disagreement) + left_out
    return Section(part, summary, notes, grouped(unfit | failed | trials.not_run))


def _on_columns(subject: Subject, course: Course) -> Threat:
    """The threat was stated for the audited rows, which may have columns that the learner does not take."""
    if not (course.rows.table.is_frame and isinstance(subject.source, pd.DataFrame)):
        return subject.threat
    stated = dict(zip(subject.source.columns, subject.threat.features_of(subject.source.columns), strict=True))
    return subject.threat.replace(
        features={
            name: feature
            for name in course.rows.table.names
            if (feature := stated.get(name, Feature(move="fixed"))) is not subject.threat.default
        }
    )


def _attacks(scene: Scene) -> tuple[dict[str, Any], dict[str, str]]:
    every = {name: kind() for name, kind in ATTACKS.items()}
    reasons = {name: reason for name, attack in every.items() if (reason := obstacle(attack, scene))}
    return {name: attack for name, attack in every.items() if name not in reasons}, reasons


def _harms(plain: list[HarmCurve], defended: list[HarmCurve], fraction: float) -> dict[str, float]:
    """Where no defense helps, the figures behind the best are those with none."""
    figures: dict[str, float] = {}
    for key, (estimate, clean) in _worst(plain, fraction).items():
        figures |= _with_interval(key, estimate) | ({} if clean is None else {f"{key}_clean": clean.mean})
    return figures | {f"defended_{key}": each.mean for key, (each, _) in _worst(defended or plain, fraction).items()}


def _worst(curves: list[HarmCurve], fraction: float) -> dict[str, tuple[Estimate, Estimate | None]]:
    """By summary key: the worst figure of any attack, which need not use all its poison, and a backdoor's with none."""
    found: dict[str, list[tuple[Estimate, Estimate | None]]] = defaultdict(list)
    for curve in curves:
        for at in (at for at, each in enumerate(curve.fractions) if each <= fraction):
            for measure in ("added_error", "added_missed", "added_false_positive_rate"):
                if estimates := getattr(curve, measure):
                    found[measure].append((estimates[at], None))
            if curve.has_trigger and curve.success:
                found["backdoor_success"].append((curve.success[at], curve.clean_success[at]))
    return {key: max(pairs, key=lambda pair: pair[0].mean) for key, pairs in found.items()}


def _with_interval(key: str, estimate: Estimate) -> dict[str, float]:
    return {key: estimate.mean, f"{key}_ci_low": estimate.low, f"{key}_ci_high": estimate.high}


def _notes(part: Poisoning, rows: int, disagreement: float) -> list[str]:
    notes = []
    if disagreement > _OTHER_MODEL:
        notes.append(
            f"Trained again, the recipe disagrees with your model on {disagreement:.0%} of the audited rows, "
            "as if that had other rows or sample weights. The figures for poisoning are the recipe's."
        )
    if rows < part.training_rows:
        notes.append(f"Poisoning was measured on a sample of {rows:,} of the {part.training_rows:,} training rows.")
    if not any(curve.added_false_positive_rate for curve in part.curves):
        notes.append("The audited rows hold no benign ones, so false alarms that poison causes were not measured.")
    return notes
