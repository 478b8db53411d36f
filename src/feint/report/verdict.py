"""The audit in a few plain sentences."""

import math
from typing import Any

from feint.core.poisoner import Poisoner
from feint.core.record import Record
from feint.report.harms import Harm, breaking_point, poison_breaks, size_of
from feint.report.privacy_text import privacy_verdict
from feint.report.wording import amount, counted, percent


def verdict(record: Record) -> list[str]:
    return [sentence for sentences in verdict_by_section(record).values() for sentence in sentences]


def verdict_by_section(record: Record) -> dict[str, list[str]]:
    """Only those that ran."""
    sections = {"evasion": _of_evasion(record), "poisoning": _of_poisoning(record), "privacy": privacy_verdict(record)}
    return {name: sentences for name, sentences in sections.items() if sentences}


def _of_evasion(record: Record) -> list[str]:
    if not (figures := record.summary.get("evasion")):
        return []
    missed = percent(figures["missed"]) if figures["missed"] else "none"
    sentences = [f"Of {counted(figures['rows'], f'{record.malicious} row')} you miss {missed} today."]
    if "median_cost" in figures:
        sentences.append(_at_budget(figures) if "budget" in figures else _without_budget(record))
    return sentences


def _of_poisoning(record: Record) -> list[str]:
    if not (found := record.summary.get("poisoning")):
        return []
    fraction, attack = breaking_point(record)
    if not math.isfinite(fraction):
        return [
            f"No poisoning tried, of up to {percent(found['largest_fraction'])} of the rows, raised misses, false "
            f"alarms or a backdoor's success by {100 * found['tolerance']:g} points."
        ]
    named = f" ({attack})" if attack else ""
    opening = f"Poisoning {percent(fraction)} of the training rows breaks the detector{named}."
    return [opening, *map(_of_harm, poison_breaks(record))]


def _of_harm(harm: Harm) -> str:
    least, *more = harm.headlines
    effect = {
        "backdoor": "a backdoor lets {} through",
        "aimed": "an attack lets {} of the rows that it aims at through",
        "missed": "misses rise by {}",
        "alarms": "false alarms rise by {}",
    }[harm.kind].format(size_of(harm, least))
    worse = "".join(f"; at {percent(each)}, {size_of(harm, each)}" for each in more)
    return f"At {percent(least)}, {effect}{worse}."


def context(record: Record) -> list[str]:
    """What a reader needs beside the verdict, to weigh it."""
    figures, sentences = record.summary.get("evasion", {}), []
    if "median_cost" in figures and math.isfinite(figures["median_cost"]):
        cost, least = amount(figures["median_cost"]), amount(figures["median_cost_lower"])
        proof = f", and provably not under {least}" * (figures["median_cost_lower"] > 0)
        sentences.append(f"The median caught row evades at a cost of {cost}.")
        if figures["median_cost_lower"] < figures["median_cost"] * (1 - 1e-3):
            sentences[-1] = f"The median caught row evades at a cost of at most {cost}{proof}."
    if "false_positive_rate" in figures:
        flagged = percent(figures["false_positive_rate"]) if figures["false_positive_rate"] else "none"
        sentences.append(f"The detector flags {flagged} of {counted(figures['benign_rows'], 'benign row')}.")
    if record.evasion and (hair := len(record.evasion.hair_rows)):
        sample = record.evasion.sample
        rows = counted(hair, "row") if sample is None else f"{hair:,} of {counted(sample, 'sampled row')}"
        sentences.append(f"{rows} {'evades' if hair == 1 else 'evade'} by a hair, with no real change.")
    inferred = record.threat_inferred and bool(record.evasion or record.poisoning)
    if inferred and record.medium == "text":
        sentences.append(
            "No threat was given, so adding, removing or misspelling any word costs 1. Describe your attacker in a "
            "threat file (feint init) before you rely on these costs."
        )
    elif inferred:
        sentences.append(
            "No threat was given, so one was inferred: every column can change, and crossing its observed range "
            "costs 1. Describe your attacker in a threat file (feint init) before you rely on these costs."
        )
    return sentences


def protection(record: Record) -> str:
    advice = record.evasion.advice if record.evasion else None
    if not advice or not advice.plan:
        return ""
    step = advice.plan[:3][-1]
    columns = " and ".join(filter(None, [", ".join(step.columns[:-1]), step.columns[-1]]))
    return (
        f"If the attacker could not change {columns}, the share provably caught at {amount(advice.budget)} would "
        f"rise from {percent(advice.baseline.proved_safe)} to {percent(step.proved_safe)}, "
        f"on {counted(advice.rows, 'row')} tried."
    )


def poisoning_context(record: Record) -> list[str]:
    """What was assumed of both sides."""
    if not record.poisoning:
        return []
    found, poisoner = record.summary["poisoning"], Poisoner.from_dict(record.threat.get("poisoner", {}))
    rows = "training rows" + (f" labelled {' or '.join(map(str, poisoner.classes))}" if poisoner.classes else "")
    act = f"inserts changed copies of {rows}" if poisoner.mode == "insert" else f"alters {rows}"
    budget = "" if record.threat["budget"] is None else f" at a cost of up to {amount(record.threat['budget'], 6)} each"
    ranges = ", inside the observed ranges" * poisoner.ranges
    return [
        f"The attacker knows the recipe and the data, and {act}{budget}{ranges}.",
        "They choose the labels." if poisoner.labels else "They cannot change a label.",
        "After retraining, the threshold is re-tuned to the same false-positive rate."
        if found["retuned"]
        else "After retraining, the threshold is not re-tuned.",
        f"Broken means a rise of {100 * found['tolerance']:g} points in misses, in false alarms, or in the share let "
        "through of the rows that an attack aims at, as a backdoor does.",
    ]


def _at_budget(figures: dict[str, Any]) -> str:
    evaded, safe, undecided = figures["evaded"], figures["proved_safe"], figures["open"]
    opening = f"At a budget of {amount(figures['budget'], 6)}"
    more = "another " * (figures["missed"] > 0)
    if not evaded and not undecided:
        return f"{opening} none of the {'others' if more else 'rows'} can evade, and that is proved."
    clauses = [f"{more}{percent(evaded)} can evade" if evaded else "no evasion was found"]
    if safe:
        clauses.append(f"{'the other ' * (not undecided)}{percent(safe)} provably cannot{' evade' * (not evaded)}")
    if undecided:
        clauses.append(
            f"{percent(undecided)} {'remain undecided' if safe else 'are undecided, with no proof that they are safe'}"
        )
    return f"{opening}{',' * (not more)} {'; '.join(clauses)}."


def _without_budget(record: Record) -> str:
    assert record.evasion
    status, rows = record.evasion.rows.status, record.summary["evasion"]["rows"]
    found, never, unknown = (
        sum(map(status.count, names)) for names in (["exact", "bounded"], ["impossible"], ["unknown"])
    )
    clauses = [f"{'another ' * ('missed' in status)}{percent(found / rows)} can evade at some cost"] * (found > 0)
    clauses += [f"{percent(never / rows)} provably cannot evade at any"] * (never > 0)
    clauses += [f"{percent(unknown / rows)} are undecided"] * (unknown > 0)
    return f"With no budget set, {'; '.join(clauses)}{' cost' * (never > 0 and not found and not unknown)}."
