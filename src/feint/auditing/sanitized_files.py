"""Sanitizing whose inputs are files, and whose result is a copy of the rows with their scores."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from feint.auditing import provenance
from feint.auditing.files import as_typed
from feint.auditing.fitting import read_for, read_for_recipe
from feint.auditing.replica import training_columns
from feint.auditing.storage import as_csv, check_folder, write_folder
from feint.auditing.text_files import read_texts, reads_texts
from feint.auditing.text_section import texts_of
from feint.core.errors import DataError, UnsupportedError
from feint.core.labels import read_labels
from feint.core.reading import Dialect, Labelled, read_labelled
from feint.core.record import strict_json
from feint.core.spelling import match
from feint.defenses.sanitizers.result import SanitizingResult
from feint.defenses.sanitizers.runner import sanitize
from feint.models.loading import load_as_stored
from feint.models.recipe import is_fitted, why_no_recipe
from feint.models.recognise import as_detector
from feint.poisoning.learner import why_not_trainable

RECORD, SCORES = "sanitizing.json", "scored.csv"


def sanitize_files(
    source: str,
    data: Path,
    label: str,
    dialect: Dialect,
    out: Path,
    *,
    trusted: Path | None,
    ignore: Sequence[str],
    trust: bool,
    positive: str | None,
    benign: str | None,
    seed: int,
    **settings: Any,
) -> tuple[SanitizingResult, dict[str, Any]]:
    """`feint.sanitize`, with files and typed text in place of objects. Also returns the record that it stored."""
    check_folder(out, [RECORD, SCORES])
    for path in filter(None, (data, trusted)):
        if (out / SCORES).exists() and path.exists() and path.samefile(out / SCORES):
            raise DataError(f"{path} is an input, and would be replaced. Give another folder.")
    if reason := why_not_trainable(model := load_as_stored(source, trust)):
        raise UnsupportedError(f"This model cannot be refitted. {reason}")

    def read(path: Path, like: Any = None) -> tuple[Any, Any]:
        if reads_texts(model, path, label, dialect, ignore):
            texts = read_texts(path, label, dialect, ignore)
            return texts_of(texts.X, []).iloc[:, 0], read_labels(texts.y, len(texts.y))
        if why_no_recipe(model) or not is_fitted(model):
            rows = read_for_recipe(path, label, dialect, ignore, like=like)
            return rows.X, read_labels(rows.y, len(rows.y))
        fitted = read_for(detector := as_detector(model), path, label, dialect, ignore, None)
        return training_columns(detector, fitted.X), read_labels(fitted.y, len(fitted.y))

    X, y = read(data)
    vetted = read(trusted, X) if trusted else None
    labels = set(y.tolist())
    if vetted is not None:
        spellings = {
            each: as_typed(each, labels) if isinstance(each, str) else each for each in set(vetted[1].tolist())
        }
        vetted = vetted[0], [spellings[each] for each in vetted[1].tolist()]
    result = sanitize(
        model, X, y, vetted, positive=as_typed(positive, labels), benign=as_typed(benign, labels), seed=seed, **settings
    )
    record = {"format_version": 1, "versions": provenance.versions(), "defense": result.defense, "seed": seed}
    record |= {"rows": len(y), "left_out": int((~result.keep).sum()), "notes": result.notes}
    scored = _beside_the_rows(result, data, label, replace(dialect, text=tuple(ignore)))
    write_folder(out, {SCORES: as_csv(scored), RECORD: strict_json(record, indent=2)}, [RECORD, SCORES])
    return result, record


def _beside_the_rows(result: SanitizingResult, path: Path, label: str, dialect: Dialect) -> pd.DataFrame:
    """A text file's cells are copied as they are written. Rows that are no table, such as images, get only numbers."""
    data = Labelled(None, result.table["label"].to_numpy()) if path.is_dir() else read_labelled(path, label, dialect)
    rows = (
        data.cells()
        if data.cells
        else data.X
        if isinstance(data.X, pd.DataFrame)
        else pd.DataFrame(index=range(len(data.y)))
    )
    scores = pd.DataFrame({"row": range(len(data.y)), "suspicion": result.suspicion, "keep": result.keep})
    rows = pd.concat([rows.reset_index(drop=True), pd.Series(data.y, name=label or "label")], axis=1)
    while any(match(name, set(rows.columns)) is not None for name in scores):
        scores = scores.add_prefix("feint_")
    return pd.concat([scores, rows], axis=1)
