"""Commands to suggest, in the user's own words where the record has them, and with placeholders elsewhere."""

import re
import shlex

from feint.core.record import Record

# An audit of such a file can only have run with --trust.
_PICKLE = re.compile(r"\.(pkl|pickle|joblib|sav|z|gz|bz2|xz|lzma|pt|pth|pt2)(\.[^/\\]*)?$", re.IGNORECASE)
ESTIMATOR = "MODULE:ESTIMATOR"


def audit_command(record: Record, *more: str, at_threshold: bool = True) -> str:
    """The section on evasion again."""
    options = [
        *_labels(record),
        *_option(record, "model-class"),
        *_threat(record),
        *_number("budget", record.threat["budget"]),
    ]
    options += _number("threshold", record.threshold if at_threshold else None) + _option(record, "train")
    return _line(record, "audit", *_model(record), _path(record, "data"), *options, "--only evasion", *more)


def harden_command(record: Record, budget: float, as_audited: bool) -> str:
    """Unless `as_audited`, the user must name something that can be trained."""
    options = [
        *_labels(record),
        *_option(record, "model-class"),
        *_threat(record),
        *_number("budget", budget),
        *_number("threshold", record.threshold),
    ]
    model = _model(record) if as_audited else [ESTIMATOR]
    return _line(record, "harden", *model, _path(record, "train"), *options, "--out hardened")


def sanitize_command(record: Record, defense: str | None) -> str:
    """A defense is measured with trusted rows, and may let all of the poison in without them."""
    options = _labels(record) + ([_valued("defense", defense), "--trusted TRUSTED"] if defense else [])
    return _line(record, "sanitize", *_model(record), _path(record, "train"), *options, "--out sanitized")


def init_command(record: Record) -> str:
    return _line(record, "init", _path(record, "data"), *_option(record, "label", not record.typed))


def _line(record: Record, *words: str) -> str:
    """--trust is found beside the model, and reads better at the end."""
    reading = [_valued(name, text if text.isprintable() else name.upper()) for name, text in record.reading]
    return " ".join(["feint", *sorted([*words, *reading], key=lambda word: word == "--trust")])


def _model(record: Record) -> list[str]:
    trees = _option(record, "trees")
    return [_path(record, "model"), *trees] + ["--trust"] * bool(_PICKLE.search(record.typed.get("model", "")))


def _labels(record: Record) -> list[str]:
    if record.typed:
        return [word for key in ("label", "positive", "benign") for word in _option(record, key)]
    # The goal is in the model's classes, which the labels need not be. But the rows are called by a label of text.
    side, is_label = next(iter(record.goal)), record.malicious != "malicious" and record.malicious.isprintable()
    return ["--label LABEL", _valued(side, record.malicious if is_label else "VALUE")]


def _threat(record: Record) -> list[str]:
    return _option(record, "threat", not record.threat_inferred)


def _path(record: Record, key: str) -> str:
    """A name that starts with a dash would be read as an option, quoted or not."""
    text = record.typed.get(key, "")
    return shlex.quote("./" * text.startswith("-") + text) if text and text.isprintable() else key.upper()


def _option(record: Record, key: str, needed: bool = False) -> list[str]:
    """Text with control characters could not be shown as it is, so it gets a placeholder too."""
    text = record.typed.get(key)
    if not text and not needed:
        return []
    return [_valued(key, text if text and text.isprintable() else key.upper())]


def _number(name: str, value: float | None) -> list[str]:
    """With every digit, since a rounded threshold would flag other rows."""
    return [] if value is None else [_valued(name, repr(float(value)).removesuffix(".0"))]


def _valued(name: str, text: str) -> str:
    return f"--{name}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"
