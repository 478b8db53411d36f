"""What a model leaks, in plain sentences."""

from feint.core.record import Record
from feint.report.wording import counted, percent


def rows_named(kind: str, name: object) -> str:
    return f"training rows of {kind} {name}"


def leak_sentences(leaks: bool, found: tuple[float, ...] | None, auc: float, rows: str | None, overall: float) -> str:
    """`found` is a false-positive rate, the worst share of members found at it, and that share's interval.

    `rows` names the class or group that the share is of, if any, and `overall` is the share for all rows. With nothing
    `found`, both are about the AUC.
    """
    if found is None:
        outcome = "can be told from others" if leaks else "could not be told from others, on too few rows to be sure"
        beside = f" Over all rows it is {overall:.2f}." if rows else ""
        return f"{f'The {rows}' if rows else 'Training rows'} {outcome} (AUC {auc:.2f}).{beside}"
    rate, share, low, high = map(percent, found)
    figures = f"{share} of the {rows or 'training rows'} ({low} to {high}) while wrongly naming {rate} of others"
    figures += f" like them. Over all rows it is {percent(overall)}." if rows else "."
    if not leaks:
        return f"No leak of membership was found: the attack picks out {figures}"
    if found[2] > found[0]:
        return f"An attacker can pick out {figures}"
    return f"Membership leaks (AUC {auc:.2f}): the attack picks out {figures}"


def worst_rows(record: Record, key: str) -> str | None:
    """The class or group that a figure of the summary is of, if any."""
    subgroup = record.privacy.worst.get(key) if record.privacy else None
    return None if subgroup is None else rows_named(subgroup.kind, subgroup.name)


def privacy_verdict(record: Record) -> list[str]:
    if not (leak := record.summary.get("privacy")):
        return []
    key = "tpr_at_1pct" if "tpr_at_1pct" in leak else "auc"
    found = None if key == "auc" else (0.01, leak[key], leak[f"{key}_ci_low"], leak[f"{key}_ci_high"])
    text = leak_sentences(leak["leaks"], found, leak["auc"], worst_rows(record, key), leak.get("overall", leak)[key])
    return [text] + ["The training rows differ from the audited ones, so that may be off."] * int(leak["shifted"])


def privacy_context(record: Record) -> list[str]:
    if not (leak := record.summary.get("privacy")):
        return []
    return [
        "The attacker holds a row and its label, and asks whether the model was trained on it. They see the model's "
        f"answer, and train {counted(leak['shadows'], 'shadow model')} by its recipe.",
        f"They were tried on {counted(leak['members'], 'training row')} and {leak['non_members']:,} others.",
        *["Each headline is that of the class or group that leaks most."] * ("overall" in leak),
        "A better attack may find more.",
    ]
