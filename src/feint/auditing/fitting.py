"""Makes a file's rows, and a threat file's names, fit the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from feint.auditing.cells import (
    as_classes,
    as_known,
    digit_columns,
    holds_digits,
    ranged_columns,
    refuse_stray_text,
    settle_digits,
)
from feint.core.errors import DataError, ThreatError, listing, suggestion
from feint.core.reading import Dialect, Labelled, read_labelled
from feint.core.reading.columns import MISSING_WORDS
from feint.core.spelling import match, plain
from feint.core.threat import Threat
from feint.models.detector import Detector


@dataclass(frozen=True)
class Fitted:
    """A file's rows as the model takes them, and beside them every column that it had."""

    X: Any
    y: np.ndarray
    everything: Any
    inputs: Sequence[Any] = ()
    notes: list[str] = field(default_factory=list)

    def side_column(self, name: str | None, option: str, label: str) -> pd.Series | None:
        if name is None:
            return None
        if plain(name) == plain(label):
            return pd.Series(self.y, name=label)
        return self.everything[column_named(self.everything, name, option)]


def read_for(
    detector: Detector, path: Path, label: str, dialect: Dialect, ignore: Sequence[str], threat: Threat | None
) -> Fitted:
    known = detector.known_categories()
    text = [*ignore, *(detector.names[j] for j in known)] if detector.names else ignore
    told = replace(dialect, numbers=detector.names, text=tuple(text), classes=tuple(detector.classes))
    data = read_labelled(path, label, told)
    X, y = data.X, as_classes(data.y, detector.classes)
    if not isinstance(X, pd.DataFrame):
        return Fitted(_fit_sparse(X, detector, path) if hasattr(X, "tocsr") else X, y, X)
    ignored, notes = [X.columns.get_loc(column_named(X, name, "--ignore")) for name in ignore], []
    if dialect.is_numbered and detector.names:
        X = _named_in_order(X, ignored, detector.names, path)
        notes.append(
            f"The file has no header, so its columns were taken in the model's order: {listing(detector.names)}."
        )
    everything = _respell(X, detector, threat)
    X = everything.drop(columns=everything.columns[ignored])
    inputs = X.columns[detector.positions(X)]
    for j, name in enumerate(inputs):
        if j in known:
            X[name], remarks = as_known(X[name], data, everything.columns.get_loc(name), known[j])
            notes += remarks
        else:
            refuse_stray_text(X[name], path)
    for name in inputs[detector.category_inputs()]:
        X[name] = X[name].astype("category")
    notes += settle_digits(X, [name for j, name in enumerate(inputs) if j not in known], detector, threat)
    if threat and (codes := _codes_with_ranges(threat, X[inputs])):
        notes.append(
            f"The model takes {listing(codes)} as categories, so the threat's unit, step and bounds do not apply, "
            "and any switch has the column's cost."
        )
    if detector.names is None:
        notes.append(
            f"The model has no column names, so it was given the columns in the file's order: {listing(inputs)}."
        )
    return Fitted(X, y, everything, inputs.tolist(), notes)


def read_for_recipe(
    path: Path, label: str, dialect: Dialect, ignore: Sequence[str], threat: Threat | None = None, like: Any = None
) -> Labelled:
    """An estimator that is not fitted yet says nothing of its columns.

    So 08 is a number only if the threat says so. A second file takes the types of the rows in `like`.
    """
    earlier = dict(like.items()) if isinstance(like, pd.DataFrame) else {}
    known = {name: column.cat.categories.tolist() for name, column in earlier.items() if column.dtype == "category"}
    data = read_labelled(path, label, replace(dialect, text=(*ignore, *known)))
    if not isinstance(X := data.X, pd.DataFrame):
        return data
    X = X.drop(columns=[column_named(X, name, "--ignore") for name in ignore])
    for name in X:
        if (own := match(name, known)) is not None:
            X[name] = as_known(X[name], data, data.X.columns.get_loc(name), known[own])[0]
        else:
            refuse_stray_text(X[name], path)
    numbers = digit_columns(X, [name for name in X if match(name, known) is None])
    for name in numbers if earlier else ranged_columns(numbers, threat):
        X[name] = numbers[name]
    return Labelled(X.astype({name: "category" for name in X if X[name].dtype.kind == "O"}), data.y)


def fit_threat(threat: Threat, data: Fitted) -> Threat:
    """Spell the threat's columns as the data does, and drop those that neither the model nor a rule uses."""
    if not isinstance(data.X, pd.DataFrame):
        return threat
    columns = data.everything.columns

    def respell(found: re.Match[str]) -> str:
        column = match(found[0].strip("`"), columns)
        return found[0] if column in (None, found[0].strip("`")) else f"`{column}`"

    rules = [re.sub(r"`[^`]+`|(?<![\w.])[^\W\d]\w*", respell, rule) for rule in threat.rules]
    features, codes = {}, _codes_with_ranges(threat, data.X)
    for key, feature in threat.features.items():
        if (column := match(key, columns)) in features:
            raise ThreatError(f"The threat names column {column!r} twice, in different spellings. Keep one.")
        if column is None:
            spellings = (key, key.lower(), key.upper(), plain(key))
            features[next((each for each in spellings if any(fnmatchcase(str(c), each) for c in columns)), key)] = (
                feature
            )
        elif column in data.inputs or (column in data.X.columns and any(str(column) in rule for rule in rules)):
            features[column] = replace(feature, unit=1, step=None, min=None, max=None) if column in codes else feature
    return threat.replace(features=features, rules=rules)


def assumed_steps(threat: Threat, data: Fitted) -> list[str]:
    """A note on the columns that move in whole steps only because the file happens to hold whole numbers."""
    if not isinstance(data.X, pd.DataFrame):
        return []
    features = dict(zip(data.X.columns, threat.features_of(data.X.columns), strict=True))
    names = [
        name
        for name in data.inputs
        if data.X[name].dtype.kind in "iu"
        and features[name].move != "fixed"
        and not (features[name].step or features[name].values)
    ]
    note = f"These columns hold only whole numbers, so they were taken to move in steps of 1: {listing(names, 5)}."
    return [f"{note} If one can take fractions, give it a step in the threat."] if names else []


def column_named(X: Any, name: str, option: str) -> Any:
    if not isinstance(X, pd.DataFrame):
        raise DataError(f"{option} names {name!r}, but the data's columns have no names.")
    if (column := match(name, X.columns)) is None:
        raise DataError(f"{option} names {name!r}, which is no column. {suggestion(name, X.columns)}")
    return column


def _codes_with_ranges(threat: Threat, X: pd.DataFrame) -> list[Any]:
    """Categories such as 10001, for which `feint init` writes the settings of a number, since it sees no model."""
    named = {
        match(key, X.columns): feature
        for key, feature in threat.features.items()
        if (feature.step, feature.max_change, feature.max_ratio) == (1, None, None)
        and feature.min in (None, 0)
        and feature.max in (None, 1)
        and feature.move in ("any", "fixed")
    }
    texts = [name for name in X if name in named and X[name].dtype.kind == "O"]
    return [name for name in texts if holds_digits(X[name][~X[name].isin(MISSING_WORDS)])]


def _named_in_order(X: pd.DataFrame, ignored: list[int], names: list[str], path: Path) -> pd.DataFrame:
    if len(kept := X.columns.delete(ignored)) != len(names):
        raise DataError(
            f"The model takes {len(names)} columns, and {path} has {len(kept)} besides the label. Name them all with "
            "--header a,b,c, or leave out the others by their positions, as in --ignore 0."
        )
    return X.rename(columns=dict(zip(kept, names, strict=True)))


def _respell(X: pd.DataFrame, detector: Detector, threat: Threat | None) -> pd.DataFrame:
    """Give columns the model's own spelling, or for a model without names, the threat's."""
    present = {detector.spelling(column) for column in X.columns}
    wanted = detector.names or (list(threat.features) if threat else [])
    spare = [column for column in X.columns if detector.spelling(column) not in wanted]
    renames = {match(name, spare): name for name in wanted if name not in present}
    return X.rename(columns={old: new for old, new in renames.items() if old is not None})


def _fit_sparse(X: Any, detector: Detector, path: Path) -> Any:
    """An svmlight file does not say how wide it is, nor whether its columns count from 0 or from 1."""
    width = detector.width or X.shape[1] - 1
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
