"""`feint.fairness`, with files and typed text in place of objects."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from feint.auditing.fairness import fairness
from feint.auditing.fairness_result import FairnessResult
from feint.auditing.files import Inputs
from feint.core.reading import Dialect


def fairness_files(
    models: dict[str, tuple[str, float | None]],
    data: Path,
    label: str,
    dialect: Dialect,
    group: str,
    *,
    threat_file: Path | None,
    train: Path | None,
    ignore: Sequence[str],
    trust: bool,
    trees: str | None = None,
    classes: tuple[str | None, str | None, str | None],
    **settings: Any,
) -> FairnessResult:
    """`models` has each one's file and threshold, by name. Each may need the rows in its own way."""
    tables = {}
    notes: list[str] = []
    for name, (model, threshold) in models.items():
        given = Inputs.read(model, data, label, dialect, threat_file, train, ignore, [group], trust, trees)
        result = fairness(
            given.model,
            given.rows.X,
            given.rows.y,
            given.rows.side_column(group, "--group", label),
            given.threat,
            given.train,
            threshold=threshold,
            train_group=given.training_column(group, label),
            **given.classes(*classes),
            **settings,
        )
        tables[name], notes = result.table.loc["model"], notes + result.notes + given.rows.notes
    return FairnessResult(pd.concat(tables, names=["model", "group"]), result.group, list(dict.fromkeys(notes)))
