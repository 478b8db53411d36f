"""An audit whose inputs are files, and text that someone typed."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from feint.auditing.fitting import Fitted, assumed_steps, column_named, fit_threat, read_for
from feint.auditing.query_plan import plan_of, row_counts
from feint.auditing.result import AuditResult
from feint.auditing.run import audit
from feint.auditing.text_files import holds_texts, read_texts, reads_texts
from feint.auditing.text_section import texts_of
from feint.auditing.validity import threat_file_flaws
from feint.core.errors import DataError
from feint.core.reading import Dialect, read_labelled
from feint.core.spelling import match
from feint.core.threat import Threat
from feint.core.threat_template import WORDS_TEMPLATE, threat_template
from feint.models.detector import Detector
from feint.models.loading import load_model
from feint.models.recognise import as_detector
from feint.models.text import COLUMN, text_detector

if TYPE_CHECKING:
    from feint.models.served import Endpoint


def template_for(path: Path, label: str, dialect: Dialect, ignore: Sequence[str]) -> str:
    if holds_texts(path, label, dialect, ignore):
        return WORDS_TEMPLATE
    X = read_labelled(path, label, replace(dialect, text=tuple(ignore))).X
    if hasattr(X, "tocsr") and not (X.indices == 0).any():
        X = X[:, 1:]  # as an audit reads an svmlight file that counts from 1
    return threat_template(X.drop(columns=[column_named(X, name, "--ignore") for name in ignore]) if ignore else X)


@dataclass(frozen=True)
class Inputs:
    """A model and its files, read so that they fit one another."""

    model: Any
    detector: Detector
    rows: Fitted
    training: Fitted | None
    threat: Threat | None
    is_text: bool

    @classmethod
    def read(
        cls,
        model: "str | Endpoint",
        data: Path,
        label: str,
        dialect: Dialect,
        threat_file: Path | None,
        train: Path | None,
        ignore: Sequence[str],
        sides: Sequence[str | None],
        trust: bool,
        trees: str | None,
        on_columns: Callable[[Iterable[Any]], Any] = lambda names: None,
    ) -> Self:
        """`sides` are columns that describe the rows, and are not a text model's input.

        `on_columns` is told the names of the model's inputs, as soon as they are known.
        """
        threat = Threat.from_file(threat_file) if threat_file else None
        loaded, others = load_model(model, trust, trees), [*ignore, *(each for each in sides if each and each != label)]
        if bool(threat and threat.words.to_dict()) or reads_texts(loaded, data, label, dialect, others):
            detector, rows = text_detector(loaded), read_texts(data, label, dialect, others)
            rows, training = replace(rows, X=texts_of(rows.X, [])[COLUMN]), None
            if train:
                training = read_texts(train, "" if train.is_dir() else label, dialect, [] if train.is_dir() else others)
            return cls(loaded, detector, rows, training, threat, True)
        detector = as_detector(loaded)
        on_columns(detector.names or ())
        rows = read_for(detector, data, label, dialect, ignore, threat)
        on_columns(rows.inputs)
        training = read_for(detector, train, label, dialect, ignore, threat) if train else None
        return cls(detector, detector, rows, training, threat and fit_threat(threat, rows), False)

    @property
    def train(self) -> tuple[Any, Any] | None:
        return (self.training.X, self.training.y) if self.training else None

    def training_column(self, name: str | None, label: str) -> pd.Series | None:
        """None if the training rows lack it."""
        with suppress(DataError):
            return self.training.side_column(name, "--by", label) if self.training else None
        return None

    def classes(self, positive: str | None, benign: str | None, model_class: str | None) -> dict[str, Any]:
        labels, own = set(self.rows.y.tolist()), self.detector.classes
        named = {"positive": as_typed(positive, labels, own), "benign": as_typed(benign, labels, own)}
        return named | {"model_class": as_typed(model_class, own)}


def audit_files(
    model: "str | Endpoint",
    data: Path,
    label: str,
    dialect: Dialect,
    *,
    threat_file: Path | None,
    train: Path | None,
    ignore: Sequence[str],
    trust: bool,
    trees: str | None = None,
    positive: str | None,
    benign: str | None,
    model_class: str | None,
    by: str | None,
    weight: str | None,
    announce: Callable[[str], Any] = lambda plan: None,
    on_columns: Callable[[Iterable[Any]], Any] = lambda names: None,
    **settings: Any,
) -> AuditResult:
    """`feint.audit`, with files and typed text in place of objects. For a URL, the queries are announced first."""
    given = Inputs.read(model, data, label, dialect, threat_file, train, ignore, (by, weight), trust, trees, on_columns)
    rows, name = given.rows, given.detector.name
    threat = given.threat if given.threat or given.is_text else Threat.infer(rows.X)
    if not isinstance(model, str):
        named, access = given.classes(positive, benign, None), threat.access if threat else "model"
        counts = row_counts(rows.y, named["positive"], named["benign"])
        announce(
            "An audit of texts has no query plan." if given.is_text else str(plan_of(model, counts, access, settings))
        )
        model = name  # a URL's query may hold a key
    result = audit(
        given.model,
        rows.X,
        rows.y,
        threat,
        given.train,
        by=rows.side_column(by, "--by", label),
        train_by=given.training_column(by, label),
        weight=rows.side_column(weight, "--weight", label),
        **given.classes(positive, benign, model_class),
        **settings,
    )
    shown = name if name in model else f"{Path(model).name} ({name})"
    flaws = threat_file_flaws(threat_file) if threat_file else []
    notes = [flaw.why for flaw in flaws] + result.record.notes + rows.notes
    if threat and not given.is_text and (result.record.evasion or result.record.poisoning):
        notes += assumed_steps(threat, rows)
    names: dict[str, Any] = {"model": shown, "data": data.name, "threat_inferred": threat_file is None, "notes": notes}
    names["flaws"] = flaws + result.record.flaws
    typed = {"model": model, "data": data, "label": label, "threat": threat_file, "train": train}
    classes = {"positive": positive, "benign": benign, "model-class": model_class, "trees": trees}
    reading = [*(("ignore", name) for name in ignore), *(("missing", mark) for mark in dialect.missing)]
    reading += [("decimal", dialect.decimal)] if dialect.decimal else []
    reading += [("header", dialect.header)] if dialect.header else []
    names["reading"] = reading + [("encoding", dialect.encoding)] * (dialect.encoding != Dialect.encoding)
    names["typed"] = {key: str(each) for key, each in (typed | classes).items() if each}
    return AuditResult(result.record.model_copy(update=names))


def as_typed(text: str | None, *choices: Iterable[Any]) -> Any:
    """The label or class that was typed, from the first list that has it."""
    found = (match(text, each) for each in choices)
    return None if text is None else next((each for each in found if each is not None), text)
