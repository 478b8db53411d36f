"""Finished pieces of work, kept on disk as plain data so that a run can be resumed. Reading them runs no code."""

import base64
import hashlib
import json
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

_ARRAY = "numpy array"
_ENTRY = re.compile(r"[0-9a-f]{32}(\.draft)?")


class JournalError(Exception):
    """No `FeintError`, since those mark a method that does not apply, and the run would go on without it."""


@dataclass(frozen=True)
class Journal:
    """An entry is numbers, text, arrays, and lists and dicts of those. It is on disk whole or not at all."""

    folder: Path

    def get(self, key: str) -> Any:
        """None if there is no such entry, or it is damaged."""
        try:
            return json.loads(zlib.decompress(self._path(key).read_bytes()), object_hook=_revived)
        except (OSError, zlib.error):
            return None

    def put(self, key: str, entry: Any) -> None:
        draft = self._path(key).with_suffix(".draft")
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with draft.open("wb") as file:
                file.write(zlib.compress(json.dumps(entry, default=_plain).encode(), 1))
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self._path(key))
        except OSError as error:
            raise JournalError(
                f"Cannot write a checkpoint to {self.folder.parent}: {error.strerror}. The work before it is kept. "
                "Mend that, and run the same again to go on from there."
            ) from None

    def remove(self) -> None:
        """Delete its entries and its folder. If that holds anything else it stays, and `OSError` is raised."""
        for path in self.folder.iterdir():
            if _ENTRY.fullmatch(path.name):
                path.unlink()
        self.folder.rmdir()

    def _path(self, key: str) -> Path:
        return self.folder / hashlib.sha256(key.encode()).hexdigest()[:32]


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return {_ARRAY: [value.dtype.str, value.shape, base64.b64encode(value.tobytes()).decode()]}
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else str(value)


def _revived(entry: dict[str, Any]) -> Any:
    if entry.keys() != {_ARRAY} or not isinstance(entry[_ARRAY], list):
        return entry
    dtype, shape, content = entry[_ARRAY]
    return np.frombuffer(base64.b64decode(content), dtype).reshape(shape).copy()
