"""What to act on, in order, each with the command that addresses it."""

import math
import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from feint.core.record import Record
from feint.report import commands
from feint.report.defenses import Trial, trials_against
from feint.report.harms import RATE_NAMES, Harm, caught_shares, poison_breaks, size_of
from feint.report.privacy_text import worst_rows
from feint.report.verdict import protection
from feint.report.wording import amount, counted, percent, points

RULE = "What broke comes first, by the share of rows that it harms. What is in doubt follows."
_BY_HAND = "Limit who can add training rows, and review the most suspicious."

# A record holds only the model's name.
_OUTLIER_DETECTOR = re.compile(r"(IsolationForest|OneClassSVM|LocalOutlierFactor|EllipticEnvelope)\)?$")
_TRAINABLE = re.compile(r"(Classifier|ClassifierCV|Regression|RegressionCV|SearchCV|SVC|SVM|NB|Booster)\)?$")


@dataclass(frozen=True)
class Finding:
    section: str
    state: Literal["broke", "in doubt"]
    share: float  # of the rows concerned; NaN if it is not about rows
    finding: str
    remedy: str
    command: str = ""  # empty where none applies
    language: Literal["sh", "python"] = "sh"


def findings(record: Record) -> list[Finding]:
    found = [*_of_evasion(record), *_of_poisoning(record), *_of_privacy(record), *_of_threat(record)]
    return sorted(found, key=lambda each: (each.state != "broke", 0 if math.isnan(each.share) else -each.share))


def _of_evasion(record: Record) -> Iterator[Finding]:
    if not record.evasion:
        return
    figures, (evaded, undecided) = record.summary["evasion"], caught_shares(record)
    rows = f"of the {record.malicious} rows"
    reach = f" at a budget of {amount(figures['budget'], 6)}" if "budget" in figures else ""
    if evaded:
        text = f"{percent(evaded)} {rows} are caught today, and can evade{reach or ' at some cost'}."
        yield Finding("evasion", "broke", evaded, text, *_hardening(record))
    if missed := figures["missed"]:
        text = f"{percent(missed)} {rows} are missed with no attack."
        yield Finding("evasion", "broke", missed, text, *_lower_threshold(record))
    if undecided:
        text = f"{percent(undecided)} {rows} are undecided{reach}: no evasion was found, and none is ruled out."
        remedy, command = "The search was already thorough. Count them as at risk.", ""
        if record.effort != "thorough":
            can_prove = any(record.evasion.rows.lower)
            remedy = "A longer search may " + ("settle them." if can_prove else "find evasions.")
            remedy += " Until then, count them as at risk."
            command = commands.audit_command(record, "--effort thorough")
        yield Finding("evasion", "in doubt", undecided, text, remedy, command)


def _hardening(record: Record) -> tuple[str, str]:
    assert record.evasion
    if record.medium == "text":
        return "Hardening is for tables. Train on the evasions, or read misspellings with InexactMatching.", ""
    # A detector from the literature has poisoning attacks of its own, and is no classifier either.
    if _OUTLIER_DETECTOR.search(record.model) or any("attacks of its own" in each.why for each in record.not_run):
        return f"Hardening is for classifiers, so make the columns harder to change. {protection(record)}".strip(), ""
    remedy = "Train a harder model."
    if not (as_audited := bool(_TRAINABLE.search(record.model))):
        remedy += f" As {commands.ESTIMATOR}, name the classifier or the PyTorch network behind this one."
    elif "Booster" in record.model:
        remedy += " A Booster can have its cuts moved. For the other methods, name its estimator as module:object."
    if not (budget := record.threat["budget"]):
        costs = [cost for cost in record.evasion.rows.upper if 0 < cost < math.inf]
        budget = float(f"{statistics.median(costs or [1]):.3g}")
        remedy += " The budget here is the median cost of the evasions found."
    return f"{remedy} {protection(record)}".strip(), commands.harden_command(record, budget, as_audited)


def _lower_threshold(record: Record) -> tuple[str, str]:
    assert record.evasion
    if curves := record.evasion.curves:
        wanted = 1 - record.summary["evasion"]["missed"] / 2
        pairs = zip(curves.false_positive_rate, curves.recall, strict=True)
        # Rounded up, so that the threshold is no higher than that of the curve's point.
        rate = math.ceil(1e4 * min((rate for rate, recall in pairs if recall >= wanted), default=1)) / 1e4
        if rate < 0.5:
            command = commands.audit_command(record, f"--fpr {rate:g}", at_threshold=False)
            return f"Flagging {percent(rate)} of the benign rows would catch half of them or more.", command
    return "Train on more rows like them. They have the status “missed” in evasion.csv.", ""


def _of_poisoning(record: Record) -> Iterator[Finding]:
    for harm in poison_breaks(record):
        (least, *more), trials = harm.headlines, trials_against(record, harm)
        text = f"Poisoning {percent(least)} of the training rows {_effect(harm, least)} ({harm.curve.attack})."
        text += "".join(f" At {percent(each)} it is {size_of(harm, each)}." for each in more)
        if not trials:
            text += " No defense was tried against it."
        elif not trials[0].stops:
            tried = f"of the {len(trials)} tried" if len(trials) > 1 else f"but only {trials[0].defense} was tried"
            text += f" No defense was seen to stop it, {tried}."
        yield Finding("poisoning", "broke", harm.rise, text, *_sanitizing(record, harm, trials))


def _effect(harm: Harm, fraction: float) -> str:
    if harm.kind in RATE_NAMES:
        return f"raises {RATE_NAMES[harm.kind]} by {size_of(harm, fraction)}"
    rows = "the rows with a trigger" if harm.curve.has_trigger else "the rows that it aims at"
    before = max(harm.success(fraction) - harm.rises[fraction], 0)
    return f"lets {size_of(harm, fraction)} of {rows} through, up from {percent(before)}"


def _sanitizing(record: Record, harm: Harm, trials: list[Trial]) -> tuple[str, str]:
    assert record.poisoning
    if not trials or not (best := trials[0]).helps:
        return _BY_HAND, commands.sanitize_command(record, None)
    attackers = "whether or not the attacker adapts" if best.faced_adaptive else "for an attacker who ignores it"
    sentences = [
        f"Given {counted(record.poisoning.trusted_rows, 'clean row')} (--trusted), the {best.defense} defense held the "
        f"rise to {points(best.rise)} points at {percent(harm.defended_at(record.summary['poisoning']['fraction']))} "
        f"poison, {attackers}."
    ]
    if others := [each.defense for each in trials[1:] if each.stops]:
        sentences.append(f"It was also stopped by {', '.join(others)}.")
    if (other := best.other) and other.size >= harm.tolerance:
        rose = f"{RATE_NAMES[other.kind]} rose by {points(other.size)[1:]} points"
        sentences.append(f"But behind {best.defense}, {rose} under the {other.attack} attack.")
    sentences.append("A better attack may do more." if best.stops else _BY_HAND)
    return " ".join(sentences), commands.sanitize_command(record, best.defense if best.faced_adaptive else None)


def _of_privacy(record: Record) -> Iterator[Finding]:
    if not (leak := record.summary.get("privacy")) or not leak["leaks"]:
        return
    share = leak.get("tpr_at_1pct", math.nan)
    text = f"Training rows can be told from others (AUC {leak['auc']:.2f})"
    rows = f" of the {named}" if (named := worst_rows(record, "tpr_at_1pct")) else ""
    text += "." if math.isnan(share) else f": {percent(share)}{rows} are picked out, with 1% of others wrongly named."
    remedy = "The training rows differ from the audited ones, which can pass for a leak. " * leak["shifted"]
    remedy += "Train with differential privacy, on numeric columns whose bounds you state. It costs some accuracy."
    call = f"PrivateLogisticRegression(1.0, bounds=(low, high), classes={record.classes!r})"
    yield Finding("privacy", "broke", share, text, remedy, f"feint.defenses.{call}.fit(X_train, y_train)", "python")


def _of_threat(record: Record) -> Iterator[Finding]:
    if record.threat_inferred and (record.evasion or record.poisoning):
        text = "The threat was inferred, so the costs may not be your attacker's."
        remedy = "Save what this prints, edit it, and give it to the audit with --threat."
        yield Finding("threat", "in doubt", math.nan, text, remedy, commands.init_command(record))
