"""Writing a results folder: whole or not at all."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from feint.auditing.locking import holding
from feint.core.errors import DataError

RESULTS, EXAMPLES = "results.json", "examples.csv"
_FILES = (RESULTS, "report.html", "evasion.csv", EXAMPLES)
_OPENINGS = {
    "report.html": rb"<title>Feint audit of ",
    "evasion.csv": rb"^row,status,lower,upper,",
    EXAMPLES: rb"^(feint_)?row,",
    "scored.csv": rb"^(feint_)*row,(feint_)*suspicion,",
    "candidates.csv": rb"^method,",
}
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "\uff1d", "\uff0b", "\uff0d", "\uff20")
_NEGATIVE_NUMBER = re.compile(r" *-[0-9]*[.,]?[0-9]+([eE][-+]?[0-9]+)? *")


def check_folder(folder: Path, names: Sequence[str] = _FILES, inputs: Iterable[Path | None] = ()) -> None:
    """Refuse a place that cannot be written, or where a file of these names is someone else's, or one of the inputs.

    The first name is the record, which lists the files that Feint wrote beside it.
    """
    try:
        nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
        if not nearest.is_dir():
            raise DataError(f"{nearest} is a file. Give a folder for the results.")
        tempfile.TemporaryFile(dir=nearest).close()
        ours = _written(folder, names)
        for path in (folder / name for name in names if os.path.lexists(folder / name)):
            if path.name not in ours:
                raise DataError(
                    f"{path} is not from Feint, or was changed since, and would be lost. Give another folder."
                )
            if any(each and each.exists() and path.samefile(each) for each in inputs):
                raise DataError(f"{path} is an input, and would be replaced. Give another folder.")
    except OSError as error:
        raise DataError(f"Cannot write to {folder}: {error.strerror}. Give another folder.") from None


def check_audit_folder(folder: Path, redact: bool, inputs: Iterable[Path | None] = ()) -> list[str]:
    """The names that an audit replaces there. A redacted one writes no examples, so the user's own may stay."""
    path = folder / EXAMPLES
    # Examples that were Feint's must not stay in a redacted folder, even if someone has changed them.
    stays = redact and os.access(path, os.R_OK) and path.is_file() and not _opens_as_ours(path)
    check_folder(folder, names := [name for name in _FILES if not (stays and name == EXAMPLES)], inputs)
    return names


def write_folder(folder: Path, files: Mapping[str, str | bytes], names: Sequence[str] = _FILES) -> None:
    """Every new file is written before an old one moves, and any failure puts the old ones back.

    All old files leave before the first new one comes in, so the folder never mixes two runs. The first of `names` is
    a JSON object, which gains the others' hashes.
    """
    contents = {
        name: content if isinstance(content, bytes) else content.encode(errors="backslashreplace")
        for name, content in files.items()
    }
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in contents.items() if name != names[0]}
    contents[names[0]] = contents[names[0]][:-1].rstrip() + f', "files": {json.dumps(hashes)}}}'.encode()
    check_folder(folder, names)
    with holding(folder):
        _swap_in(folder, contents, names)


def _swap_in(folder: Path, files: Mapping[str, bytes], names: Sequence[str]) -> None:
    try:
        staging = Path(tempfile.mkdtemp(prefix=".feint-", dir=folder))
        moves = [(folder / name, staging / f"old-{name}") for name in names if (folder / name).exists()]
        moves += [(staging / name, folder / name) for name in files]
        begun = 0
        try:
            for name, content in files.items():
                (staging / name).write_bytes(content)
            for source, target in moves:
                begun += 1
                source.replace(target)
        except BaseException:
            for source, target in reversed(moves[:begun]):
                if not source.exists():
                    target.replace(source)
            shutil.rmtree(staging)
            raise
        shutil.rmtree(staging)
    except OSError as error:
        raise DataError(f"Cannot write to {folder}: {error.strerror}. What was there is unchanged.") from None


def as_csv(table: pd.DataFrame) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    safe = table.copy(deep=False)
    for j, dtype in enumerate(table.dtypes):
        if dtype.kind == "O":
            column = table.iloc[:, j].astype(object)
            texts = {value for value in column.tolist() if isinstance(value, str | bytes)}
            if any(_as_text(text) is not text for text in texts):
                safe.isetitem(j, column.map(_as_text))
    return safe.to_csv(index=False, header=[_as_text(str(name)) for name in table.columns], lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    value = value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
    is_formula = isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS)
    return f"'{value}" if is_formula and not _NEGATIVE_NUMBER.fullmatch(value) else value


def _written(folder: Path, names: Sequence[str]) -> set[str]:
    """Those of the names that are files as Feint left them."""
    present = [name for name in names if (folder / name).is_file() and not (folder / name).is_symlink()]
    try:
        record = json.loads((folder / names[0]).read_bytes()) if names[0] in present else {}
        if "format_version" not in record or "feint" not in record["versions"]:
            return set()
        if "files" not in record:  # it was stored before records held hashes
            return {name for name in present if name not in _OPENINGS or _opens_as_ours(folder / name)}
        return {names[0]} | {name for name in present[1:] if record["files"].get(name) == _hash_of(folder / name)}
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        return set()


def _hash_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _opens_as_ours(path: Path) -> bool:
    with path.open("rb") as file:
        return re.search(_OPENINGS[path.name], file.read(2000)) is not None
