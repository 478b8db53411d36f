"""An audit's inputs, read from files and made to fit one another."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.result import AuditResult
from feint.auditing.run import audit
from feint.core.errors import DataError, ThreatError, listing, suggestion
from feint.core.reading import Dialect, read_labelled
from feint.core.spelling import match, plain
from feint.core.threat import Threat
from feint.models.detector import Detector
from feint.models.loading import load_model
from feint.models.recognise import as_detector


@dataclass(frozen=True)
class Fitted:
    """A file's rows as the model takes them, and beside them every column that it had."""

    X: Any
    y: np.ndarray
    everything: Any

    def side_column(self, name: str | None, option: str, label: str) -> pd.Series | None:
        if name is None:
            return None
        if plain(name) == plain(label):
            return pd.Series(self.y, name=label)
        return self.everything[_column(self.everything, name, option)]


def audit_files(
    model: str,
    data: Path,
    label: str,
    dialect: Dialect,
    *,
    threat_file: Path | None,
    budget: float | None,
    train: Path | None,
    ignore: Sequence[str],
    trust: bool,
    positive: str | None,
    benign: str | None,
    model_class: str | None,
    by: str | None,
    weight: str | None,
    **settings: Any,
) -> AuditResult:
    """`feint.audit`, with files and typed text in place of objects."""
    threat = Threat.from_file(threat_file) if threat_file else None
    detector = as_detector(load_model(model, trust))
    sides = [name for name in (by, weight) if name]
    rows = read_for(detector, data, label, dialect, ignore, sides, threat)
    training = read_for(detector, train, label, dialect, ignore, sides, threat) if train else None
    threat = Threat.infer(rows.X) if threat is None else fit_threat(threat, rows)
    result = audit(
        detector,
        rows.X,
        rows.y,
        threat if budget is None else threat.replace(budget=budget),
        (training.X, training.y) if training else None,
        positive=_typed(positive, set(rows.y.tolist()), detector.classes),
        benign=_typed(benign, set(rows.y.tolist()), detector.classes),
        model_class=_typed(model_class, detector.classes),
        by=rows.side_column(by, "--by", label),
        weight=rows.side_column(weight, "--weight", label),
        **settings,
    )
    names = {
        "model": f"{Path(model).name} ({detector.name})",
        "data": data.name,
        "threat_inferred": threat_file is None,
    }
    return AuditResult(result.record.model_copy(update=names))


def read_for(
    detector: Detector,
    path: Path,
    label: str,
    dialect: Dialect,
    ignore: Sequence[str] = (),
    sides: Sequence[str] = (),
    threat: Threat | None = None,
) -> Fitted:
    """`sides` are columns that describe rows, and are left out if the model has no place for them."""
    data = read_labelled(path, label, dialect)
    X, spellings = data.X, {value: match(value, detector.classes) for value in set(data.y.tolist()) - {None}}
    y = np.array(
        [value if spellings.get(value) is None else spellings[value] for value in data.y.tolist()], dtype=object
    )
    if not isinstance(X, pd.DataFrame):
        if ignore or sides:
            raise DataError(f"{path} has no column names, so {[*ignore, *sides][0]!r} is none of them.")
        return Fitted(_fit_sparse(X, detector, path) if hasattr(X, "tocsr") else X, y, X)
    everything = X = _respell(X, detector, threat)
    X = X.drop(columns=[_column(X, name, "--ignore") for name in ignore])
    if detector.names is None and X.shape[1] != detector.width:
        X = X.drop(columns=[name for side in sides if (name := match(side, X.columns)) is not None])
    inputs = X.columns[detector.positions(X)]
    X = X.astype(dict.fromkeys(inputs[detector.category_inputs()], "category"))
    for name in inputs:
        _refuse_stray_text(X[name], path)
    return Fitted(X, y, everything)


def fit_threat(threat: Threat, data: Fitted) -> Threat:
    """Spell the threat's columns as the data does, and drop those that were left out of it."""
    if not isinstance(data.X, pd.DataFrame):
        return threat
    features = {}
    for key, feature in threat.features.items():
        column = match(key, data.everything.columns)
        if column in features:
            raise ThreatError(f"The threat names column {column!r} twice, in different spellings. Keep one.")
        if column is None or column in data.X.columns:
            features[key if column is None else column] = feature
    return threat.replace(features=features)


def _typed(text: str | None, *choices: Iterable[Any]) -> Any:
    """The label or class that was typed, from the first list that has it."""
    found = (match(text, each) for each in choices)
    return None if text is None else next((each for each in found if each is not None), text)


def _respell(X: pd.DataFrame, detector: Detector, threat: Threat | None) -> pd.DataFrame:
    """Give columns the model's own spelling, or for a model without names, the threat's."""
    present = {detector.spelling(column) for column in X.columns}
    wanted = detector.names or (list(threat.features) if threat else [])
    spare = [column for column in X.columns if detector.spelling(column) not in wanted]
    renames = {match(name, spare): name for name in wanted if name not in present}
    return X.rename(columns={old: new for old, new in renames.items() if old is not None})


def _column(X: pd.DataFrame, name: str, option: str) -> Any:
    if (column := match(name, X.columns)) is None:
        raise DataError(f"{option} names {name!r}, which is no column. {suggestion(name, X.columns)}")
    return column


def _refuse_stray_text(column: pd.Series, path: Path) -> None:
    """A few words among numbers are marks for a missing value, or slips."""
    if column.dtype.kind != "O" or column.dtype == "category":
        return
    values = pd.Series(column.dropna().unique())
    words = values[pd.to_numeric(values, errors="coerce").isna()].tolist()
    if 0 < len(words) <= 3 and len(values) > 10 * len(words):
        row = int(np.argmax(column.to_numpy() == words[0]))
        raise DataError(
            f"{path}: column {column.name!r} holds numbers, but also {listing(words)}, first in row {row} (counting "
            f"from 0). Mend that, or if it marks a missing value, add --missing {words[0]!r}."
        )


def _fit_sparse(X: Any, detector: Detector, path: Path) -> Any:
    """An svmlight file does not say how wide it is, nor whether its columns count from 0 or from 1."""
    width = detector.width or X.shape[1]
    from_zero, from_one = (X.indices == 0).any(), X.shape[1] == width + 1
    if not from_zero and not from_one:
        raise DataError(
            f"{path} uses neither column 0 nor column {width}, so its columns could count from 0 or from 1. "
            f"Add 0:0 to a row if they count from 0, or {width}:0 if from 1."
        )
    X = X if from_zero else X[:, 1:]
    X.resize((X.shape[0], max(width, X.shape[1])))
    X.eliminate_zeros()
    return X
