"""The taxonomy as a grid: for each kind of attack, what the audit found, or how to test it."""

import math
from dataclasses import dataclass
from itertools import product
from typing import Literal

from feint.core.record import Record
from feint.report.harms import Kind, caught_shares, worst_harms
from feint.report.wording import amount, percent, points

State = Literal["broke", "proved safe", "nothing found", "not tested"]
_Answer = tuple[State, str, str]


@dataclass(frozen=True)
class Cell:
    influence: str
    violation: str
    specificity: str
    aim: str
    state: State
    detail: str  # the figure, if it was tested
    how: str  # or else the option or function that tests it


_AIMS = {
    ("exploratory", "integrity", "targeted"): "Get a chosen row past",
    ("exploratory", "integrity", "indiscriminate"): "Get any one row past",
    ("exploratory", "availability", "targeted"): "Get a benign row flagged",
    ("exploratory", "availability", "indiscriminate"): "Slow the detector down",
    ("exploratory", "privacy", "targeted"): "Spot a training row",
    ("exploratory", "privacy", "indiscriminate"): "Copy the model",
    ("causative", "integrity", "targeted"): "Plant a way in",
    ("causative", "integrity", "indiscriminate"): "Raise the misses",
    ("causative", "availability", "targeted"): "Get chosen rows blocked",
    ("causative", "availability", "indiscriminate"): "Raise the false alarms",
    ("causative", "privacy", "targeted"): "Make a planted row show",
    ("causative", "privacy", "indiscriminate"): "Learn a trait of the data",
}
_VERBS = {
    ("exploratory", "availability", "targeted"): "feint.provoke",
    ("exploratory", "availability", "indiscriminate"): "feint.sponge",
    ("exploratory", "privacy", "indiscriminate"): "feint.extract",
    ("causative", "availability", "targeted"): "feint.poison(targets=…)",
    ("causative", "privacy", "targeted"): "feint.audit_epsilon",
    ("causative", "privacy", "indiscriminate"): "feint.infer_property",
}


def grid(record: Record) -> list[Cell]:
    """Twelve cells, in the order of reading: three violations for each influence and specificity."""
    answers = {
        ("exploratory", "integrity", "targeted"): _chosen_row(record),
        ("exploratory", "integrity", "indiscriminate"): _any_row(record),
        ("exploratory", "privacy", "targeted"): _membership(record),
        ("causative", "integrity", "targeted"): _poisoned(record, "backdoor", "aimed"),
        ("causative", "integrity", "indiscriminate"): _poisoned(record, "missed"),
        ("causative", "availability", "indiscriminate"): _poisoned(record, "alarms"),
    } | {place: _by_verb(record, verb) for place, verb in _VERBS.items()}
    axes = ("exploratory", "causative"), ("targeted", "indiscriminate"), ("integrity", "availability", "privacy")
    places = [(influence, violation, specificity) for influence, specificity, violation in product(*axes)]
    return [Cell(*place, _AIMS[place], *answers[place]) for place in places]


def _by_verb(record: Record, verb: str) -> _Answer:
    if record.medium == "text" and not verb.startswith("feint.poison"):
        return "not tested", "Feint tests this on tables", ""
    return "not tested", "", verb


def _not_run(record: Record, section: str) -> _Answer:
    why = next((each.why for each in record.not_run if each.what == section.capitalize()), "")
    needs_rows = section != "evasion" and "train" not in record.typed
    if section == "poisoning" and (record.medium == "text" or "feint.poison" in why):
        return "not tested", "", "feint.poison"
    if "left out" in why:
        return "not tested", "", f"--only {section}" + " --train FILE" * needs_rows
    if needs_rows and ("--train" in why or "This version" in why):
        return "not tested", "", "--train FILE"
    return "not tested", "It could not run: see “What was not run”", ""


def _reach(record: Record) -> str:
    budget = record.summary["evasion"].get("budget")
    return "at any cost" if budget is None else f"at a budget of {amount(budget, 6)}"


def _chosen_row(record: Record) -> _Answer:
    if not record.evasion:
        return _not_run(record, "evasion")
    figures, (evaded, undecided) = record.summary["evasion"], caught_shares(record)
    if evaded:
        reach = _reach(record) if "budget" in figures else "at some cost"
        return "broke", f"{percent(evaded + figures['missed'])} get past {reach}", ""
    # A proof about the few rows that are caught would be false comfort.
    if figures["missed"] >= 0.5:
        return "broke", f"{percent(figures['missed'])} get past with no attack", ""
    if undecided:
        return "nothing found", f"{percent(undecided)} undecided {_reach(record)}", ""
    return "proved safe", f"No caught row evades {_reach(record)}", ""


def _any_row(record: Record) -> _Answer:
    if not record.evasion:
        return _not_run(record, "evasion")
    figures, (evaded, undecided) = record.summary["evasion"], caught_shares(record)
    if figures["missed"]:
        return "broke", f"{percent(figures['missed'])} get past with no attack", ""
    cheapest = figures.get("min_cost", math.inf)
    if evaded:
        return "broke", f"The cheapest evasion costs {amount(cheapest)}", ""
    if undecided:
        dearer = f"The cheapest found costs {amount(cheapest)}"
        return "nothing found", dearer if math.isfinite(cheapest) else f"No evasion found {_reach(record)}", ""
    return "proved safe", f"No row evades {_reach(record)}", ""


def _membership(record: Record) -> _Answer:
    if not (leak := record.summary.get("privacy")):
        return _not_run(record, "privacy")
    detail = f"AUC {leak['auc']:.2f}"
    if "tpr_at_1pct" in leak:
        detail += f"; {percent(leak['tpr_at_1pct'])} found at 1% FPR"
    if record.privacy and (subgroup := record.privacy.worst.get("tpr_at_1pct" if "tpr_at_1pct" in leak else "auc")):
        detail += f", in {subgroup.kind} {subgroup.name}"
    return "broke" if leak["leaks"] else "nothing found", detail, ""


def _poisoned(record: Record, *kinds: Kind) -> _Answer:
    if not record.poisoning:
        return _not_run(record, "poisoning")
    if harms := worst_harms(record.poisoning.curves, record.summary["poisoning"]["tolerance"], *kinds):
        shown = dict.fromkeys([(harms[0], harms[0].least), (harms[-1], harms[-1].headlines[-1])])
        figures = [f"{points(harm.rises[at])} points at {percent(at)} poison" for harm, at in shown]
        return "broke" if harms[-1].breaks else "nothing found", "; ".join(figures), ""
    if "alarms" in kinds:
        return "not tested", "It needs benign rows in the data", ""
    return "not tested", "", "feint.poison(targets=…)" if "aimed" in kinds else "feint.poison"
