"""What an audit does not cover: sections and methods that did not run, and samples too small to trust."""

from collections.abc import Sequence

from feint.core.errors import FeintError, suggestion
from feint.core.record import NotRun
from feint.evasion.catalog import ATTACKS, obstacle
from feint.evasion.job import Job
from feint.report.wording import counted

_SECTIONS = ("evasion", "poisoning", "privacy")
_FEW_ROWS = 30


def check_sections(only: Sequence[str] | None) -> None:
    for section in [only] if isinstance(only, str) else only or ():
        if section not in _SECTIONS:
            raise FeintError(f"Unknown section {section!r}. {suggestion(section, _SECTIONS)}")
        if section != "evasion":
            raise FeintError(f"This version of Feint has no {section} methods. Ask for evasion only.")


def what_was_not_run(job: Job) -> list[NotRun]:
    sections = [
        NotRun(what=name.capitalize(), why="This version of Feint has no such methods.") for name in _SECTIONS[1:]
    ]
    reasons: dict[str, list[str]] = {}
    for name in sorted(set(ATTACKS) - set(job.attacks_run)):
        reason = obstacle(ATTACKS[name].card, job) or "Another method was used. To run one, use --attack."
        reasons.setdefault(reason, []).append(name)
    return sections + [NotRun(what=", ".join(names), why=reason) for reason, names in reasons.items()]


def sample_notes(malicious: int, benign: int, fpr: float | None) -> list[str]:
    notes = []
    if malicious < _FEW_ROWS:
        notes.append(f"The sample is too small to trust its rates: it has {counted(malicious, 'malicious row')}.")
    if benign == 0:
        notes.append("The data has no benign rows, so nothing here shows that the detector lets any pass.")
    elif benign < _FEW_ROWS or (fpr and benign * fpr < 5):
        notes.append(
            f"The sample is too small to pin down the false-positive rate: it has {counted(benign, 'benign row')}."
        )
    return notes
