"""Hardening whose inputs are files, and whose result is a folder."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from feint.auditing import provenance
from feint.auditing.files import as_typed
from feint.auditing.fitting import assumed_steps, fit_threat, read_for, read_for_recipe
from feint.auditing.storage import as_csv, check_folder, write_folder
from feint.core.errors import DataError, ModelError
from feint.core.reading import Dialect
from feint.core.record import strict_json
from feint.core.threat import Threat
from feint.defenses.folds import fitted
from feint.defenses.result import HardeningResult
from feint.defenses.runner import harden
from feint.models.loading import load_model
from feint.models.recipe import is_fitted
from feint.models.recognise import as_detector
from feint.models.saving import as_bytes, suffix_for

RECORD, TABLE = "hardening.json", "candidates.csv"


def harden_files(
    source: str,
    train: Path,
    label: str,
    dialect: Dialect,
    out: Path,
    *,
    threat_file: Path | None,
    ignore: Sequence[str],
    trust: bool,
    trees: str | None = None,
    positive: str | None,
    benign: str | None,
    model_class: str | None,
    seed: int,
    **settings: Any,
) -> tuple[HardeningResult, dict[str, Any]]:
    """`feint.harden`, with files and typed text in place of objects. Also returns the record that it stored."""
    threat, model = Threat.from_file(threat_file) if threat_file else None, load_model(source, trust, trees)
    if not is_fitted(model):
        data = read_for_recipe(train, label, dialect, ignore, threat)
        labels = set(data.y.tolist())
        model = fitted(model, data.X, data.y, as_typed(positive, labels), as_typed(benign, labels), seed)
    _ours(out, f"model{suffix_for(model, source)}", source)
    detector = as_detector(model)
    rows = read_for(detector, train, label, dialect, ignore, threat)
    # A column that the model does not take must not be trained on.
    rows = (
        replace(rows, X=rows.X[list(rows.inputs)])
        if detector.names and rows.inputs and not (threat and threat.rules)
        else rows
    )
    threat, labels = Threat.infer(rows.X) if threat is None else fit_threat(threat, rows), set(rows.y.tolist())
    result = harden(
        model,
        rows.X,
        rows.y,
        threat,
        positive=as_typed(positive, labels, detector.classes),
        benign=as_typed(benign, labels, detector.classes),
        model_class=as_typed(model_class, detector.classes),
        seed=seed,
        **settings,
    )
    guessed = ["The threat was inferred from the data. State your own with --threat; `feint init` starts one."]
    result = replace(
        result, notes=result.notes + rows.notes + assumed_steps(threat, rows) + guessed * (not threat_file)
    )
    return result, _save(result, out, source, seed)


def _save(result: HardeningResult, out: Path, source: str, seed: int) -> dict[str, Any]:
    content = _model_file(result, source)
    name = None if content is None else f"model{suffix_for(result.model, source)}"
    files: dict[str, str | bytes] = {} if content is None else {str(name): content}
    record = {
        "format_version": 1,
        "versions": provenance.versions(),
        "model_file": name,
        "model_sha256": None if content is None else hashlib.sha256(content).hexdigest(),
        "needs_threshold": result.needs_threshold,
        **{key: getattr(result, key) for key in ("method", "threshold", "fpr", "goal", "verdict", "notes", "not_run")},
        "threat": result.threat.to_dict(),
        "seed": seed,
        "candidates": result.table.astype(object).where(result.table.notna(), None).to_dict("records"),
    }
    files |= {TABLE: as_csv(result.table), RECORD: strict_json(record, indent=2)}
    write_folder(out, files, _ours(out, name, source))
    return record


def _model_file(result: HardeningResult, source: str) -> bytes | None:
    """None where the user has the model already, and no file would decide as the figures say."""
    if result.needs_threshold:
        return None
    try:
        return as_bytes(result.model, source)
    except ModelError:
        if result.method or result.threshold is not None:
            raise
        return None


def _ours(out: Path, model_file: str | None, source: str) -> list[str]:
    """The names to replace. A model file is among them only if it is absent, or is as an earlier run left it."""
    check_folder(out, [RECORD, TABLE])
    try:
        earlier = json.loads((out / RECORD).read_bytes()) if (out / RECORD).exists() else {}
        present = {path.name: path for path in out.glob("model.*")}
        written = present.get(earlier.get("model_file") or "")
        if written and hashlib.sha256(written.read_bytes()).hexdigest() != earlier.get("model_sha256"):
            written = None
    except (OSError, ValueError, RecursionError):
        raise DataError(f"Cannot read the earlier results in {out}. Give another folder.") from None
    if written and Path(source).is_file() and written.samefile(source):
        raise DataError(f"{written} is the model to harden, and would be lost. Give another folder.")
    if model_file in present and present[model_file] != written:
        raise DataError(f"{out / model_file} is not from `feint harden`, and would be lost. Give another folder.")
    return [RECORD, TABLE, *([written.name] if written else [])]
