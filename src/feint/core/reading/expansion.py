"""Refuses a small file that would fill the memory, before it is unpacked."""

import zipfile
from pathlib import Path

from pandas.io.common import get_handle, infer_compression

from feint.core.errors import DataError

MOST_BYTES = 4 * 2**30
MOST_RATIO = 200
"""How many times its own size a file may unpack to. Ordinary tables stay under 100."""

_ANY_RATIO_BYTES, _ANY_RATIO_CELLS = 64 * 2**20, 10_000_000


def check_size(path: Path, unpacked: int, remedy: str) -> None:
    if unpacked > max(_ANY_RATIO_BYTES, MOST_RATIO * path.stat().st_size):
        raise DataError(f"It expands to over {MOST_RATIO} times its size, which is too large. {remedy}")


def check_compressed(path: Path) -> None:
    """A stream does not state its size, so it is counted without being kept."""
    if infer_compression(path, "infer"):
        with get_handle(path, "rb", compression="infer", is_text=False) as handles:
            size = 0
            while piece := handles.handle.read(2**22):
                check_size(path, size := size + len(piece), "If it is genuine, decompress it first.")


def check_archive(path: Path) -> None:
    """`zipfile` gives no more of a member than the size that the archive states."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        check_size(path, size, "If it is genuine, save it without compression.")


def is_mostly_padding(rows: int, columns: int, filled: int) -> bool:
    """Whether a few scattered values would make a huge table."""
    return rows * columns > max(_ANY_RATIO_CELLS, MOST_RATIO * filled)
