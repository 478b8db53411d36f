"""Gives a file's cells the types that the model takes, where the file alone cannot tell."""

from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError, FeintError, listing
from feint.core.reading import Labelled
from feint.core.reading.columns import MISSING_WORDS, as_numbers, has_leading_zeros
from feint.core.spelling import match, plain
from feint.core.threat import Threat
from feint.models.detector import Detector
from feint.models.function import Function

_ROWS_ASKED = 1000
_RANGE = ("unit", "step", "min", "max", "max_change", "max_ratio")


def as_classes(y: np.ndarray, classes: list[Any]) -> np.ndarray:
    """Each label as the model spells it, if it has such a class."""
    spellings = {}
    for label in set(y.tolist()) - {None}:
        if (found := match(label, classes)) is None and isinstance(label, str) and label.isdecimal():
            found = match(int(label), classes)
        spellings[label] = label if found is None else found
    return np.array([spellings.get(label) for label in y.tolist()], dtype=object)


def as_known(column: pd.Series, data: Labelled, position: int, known: list[Any]) -> tuple[pd.Series, list[str]]:
    """Each cell as the category that the model knows it as, whatever parsing would make of it. Also returns notes."""
    notes = []
    if words := [category for category in known if isinstance(category, str)]:
        cells = column if data.cells is None else data.cells().iloc[:, position]
        column = _as_words(column, cells, words)
        if not data.has_null and (blank := column.isin(MISSING_WORDS) & ~column.isin(words)).any():
            notes.append(
                f"In {column.name!r}, {listing(column[blank].unique())} is no category of the model's, and was read as "
                f"missing in {blank.sum():,} rows."
            )
            column = column.mask(blank)
    elif column.dtype.kind == "O" and column.dtype != "category" and (numbers := as_numbers(column)) is not None:
        column = numbers.rename(column.name)
    if all(isinstance(each, int) for each in known) and column.dtype.kind == "f" and not (column.dropna() % 1).any():
        column = column.astype("Int64").astype(object).where(column.notna(), np.nan)
    if (unknown := column.notna() & ~column.isin(known)).mean() > 0.2:
        notes.append(
            f"In {unknown.mean():.0%} of the rows, {column.name!r} holds categories that the model has never met, "
            f"such as {column[unknown].tolist()[0]!r}. Check that they are written as in training."
        )
    return column, notes


def _as_words(column: pd.Series, cells: pd.Series, words: list[str]) -> pd.Series:
    by_text = {word.strip(): word for word in words} | {word: word for word in words}

    def word(cell: Any, value: Any) -> Any:
        if pd.isna(cell) is True:  # a true null is not the category "None" or "nan"
            return np.nan
        text = str(int(cell) if isinstance(cell, float) and cell % 1 == 0 and str(cell) not in by_text else cell)
        return by_text.get(text, by_text.get(text.strip(), np.nan if pd.isna(value) is True else text.strip()))

    return pd.Series(list(map(word, cells.tolist(), column.tolist())), index=column.index, name=column.name)


def holds_digits(column: pd.Series) -> bool:
    return column.notna().any() and as_numbers(column) is not None


def digit_columns(X: pd.DataFrame, names: Iterable[Any]) -> dict[Any, pd.Series]:
    """As numbers, those of these columns whose text could be read so."""
    texts = [name for name in names if X[name].dtype.kind == "O" and X[name].dtype != "category"]
    return {name: as_numbers(X[name]) for name in texts if holds_digits(X[name])}


def ranged_columns(names: Collection[Any], threat: Threat | None) -> set[Any]:
    """Those to which the threat gives a setting that only numbers have."""
    features = threat.features.items() if threat else ()
    return {match(key, names) for key, each in features if not each.to_dict().keys().isdisjoint(_RANGE)} - {None}


def settle_digits(X: pd.DataFrame, names: list[Any], detector: Detector, threat: Threat | None) -> list[str]:
    """Turn text such as 08 into numbers, in those of these columns that the model takes as numbers. Returns notes.

    A function or an endpoint is not asked before the audit begins. Its text stays text unless the threat has a range.
    """
    if not (numbers := digit_columns(X, names)):
        return []
    ranged = ranged_columns(numbers, threat)
    taken = ranged if isinstance(detector, Function) else _taken_as_numbers(X, numbers, detector)
    for name in taken:
        X[name] = numbers[name]
    unscaled = [name for name in numbers if name in taken - ranged and threat and match(name, threat.features)]
    note = f"{listing(unscaled)} is text in the file and numbers to the model, so the threat's cost is for a move of 1."
    return [f"{note} Give it a unit if you meant otherwise."] if unscaled else []


def _taken_as_numbers(X: pd.DataFrame, numbers: dict[Any, Any], detector: Detector) -> set[Any]:
    """Those whose text the model refuses, or answers just as it answers the number."""
    rows = np.linspace(0, len(X) - 1, min(len(X), _ROWS_ASKED)).astype(int)

    def answers(as_text: Any = None) -> np.ndarray | None:
        sample = X.iloc[rows].copy()
        for name in numbers.keys() - {as_text}:
            sample[name] = numbers[name].iloc[rows]
        try:
            with detector.borrowed():
                return detector.scores(sample) if detector.gives_scores else detector.decisions(sample)
        except FeintError:
            return None

    if (usual := answers()) is None:
        return set()
    return {name for name in numbers if (given := answers(name)) is None or np.allclose(given, usual)}


def refuse_stray_text(column: pd.Series, path: Path) -> None:
    """Words in a column of mostly numbers are marks for a missing value, or slips."""
    if column.dtype.kind != "O" or column.dtype == "category":
        return
    text = column.astype("string")
    is_number = pd.to_numeric(text, errors="coerce").notna()
    stray = text.notna() & ~is_number & ~text.isin(MISSING_WORDS)
    if 0 < stray.sum() < is_number.sum() and not has_leading_zeros(text[is_number]):
        row, word = int(np.argmax(stray)), column[stray].tolist()[0]
        fix = (
            "Remove the repeated header."
            if plain(word) == plain(column.name)
            else f"Mend it, or if it marks a missing value, add --missing {word!r}."
        )
        raise DataError(
            f"{path}: column {column.name!r} holds numbers, but row {row} (counting from 0) has {word!r}. {fix}"
        )
