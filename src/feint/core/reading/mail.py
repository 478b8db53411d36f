"""Reads mail from an mbox, a Maildir, an .eml file or a folder of messages."""

import gzip
import mailbox
import re
import tempfile
import zlib
from contextlib import closing
from os import PathLike
from pathlib import Path

import numpy as np

from feint.core.errors import DataError, first_line
from feint.core.reading.expansion import MOST_BYTES, check_compressed

_QUOTED_FROM = re.compile(rb"^>(>*From )", re.M)
_HEADER = re.compile(rb"[!-9;-~]+:")
_MAILBOXES, _MESSAGES = (".mbox", ".mbx"), (".eml",)
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".md", ".toml", ".yaml", ".yml")


def read_mail(path: str | PathLike[str]) -> list[bytes]:
    """Each message's bytes. A file may be gzipped. A folder is read by name, without its other files."""
    if not (path := Path(path)).exists():
        raise DataError(f"There is no mail at {path}. Check the path.")
    if not (messages := _read(path)):
        raise DataError(f"{path} holds no mail. Give an mbox, a Maildir, an .eml file or a folder of them.")
    return messages


def read_labelled_mail(folder: str | PathLike[str]) -> tuple[list[bytes], np.ndarray]:
    """The messages and their labels. Each mbox's or subfolder's name is a label, as in ham.mbox.gz and spam/."""
    remedy = "Give a folder with an mbox or a subfolder for each label, such as ham.mbox and spam/."
    if not (folder := Path(folder)).is_dir():
        raise DataError(f"There is no folder {folder}. {remedy}")
    messages: list[bytes] = []
    labels: list[str] = []
    for entry in _entries(folder):
        if entry.is_dir() or _kind(entry) == "mbox":
            messages += (found := _read(entry))
            labels += [entry.name.partition(".")[0]] * len(found)
    if not messages:
        raise DataError(f"{folder} holds no labelled mail. {remedy}")
    return messages, np.array(labels)


def _entries(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))


def _read(path: Path, above: frozenset[Path] = frozenset()) -> list[bytes]:
    if path.is_dir():
        if (real := path.resolve()) in above:  # a link back to a folder that is being read
            return []
        if (path / "cur").is_dir() and (path / "new").is_dir():
            box = mailbox.Maildir(path, create=False)
            return [box.get_bytes(key) for key in sorted(box.keys()) if not key.startswith(".")]
        return [message for entry in _entries(path) for message in _read(entry, above | {real})]
    if (kind := _kind(path)) is None:
        return []
    content = _content(path, MOST_BYTES + 1, is_whole=True)
    if len(content) > MOST_BYTES:
        raise DataError(f"{path} is over the limit of {MOST_BYTES // 2**30} GiB. Give a sample of its messages.")
    return [content] if kind == "message" else _split(content)


def _kind(path: Path) -> str | None:
    """By its name, or else by how it opens."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if not path.is_file() or suffix in _TABLES:
        return None
    if suffix in _MESSAGES:
        return "message"
    opening = _content(path, 200)
    if opening.startswith(b"From "):
        return "mbox"
    if suffix in _MAILBOXES and opening.strip():
        raise DataError(f"{path} is no mbox: its first line does not start with 'From '. Check the file.")
    return "message" if _HEADER.match(opening) else None


def _content(path: Path, most: int, is_whole: bool = False) -> bytes:
    try:
        if is_whole and path.suffix.lower() == ".gz":
            check_compressed(path)
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            pieces, size = [], 0
            while size < most and (piece := file.read(min(most - size, 2**24))):
                pieces.append(piece)
                size += len(piece)
            return b"".join(pieces)
    except DataError as error:
        raise DataError(f"{path}: {error}") from None
    except (OSError, EOFError, zlib.error) as error:
        raise DataError(f"Cannot read {path}: {first_line(error)}. Check that it is whole.") from None


def _split(content: bytes) -> list[bytes]:
    # `mailbox` opens only a plain file, and for writing, so it gets a copy.
    with tempfile.TemporaryDirectory() as folder:
        (copy := Path(folder, "mbox")).write_bytes(content)
        with closing(mailbox.mbox(copy, create=False)) as box:
            return [_QUOTED_FROM.sub(rb"\1", box.get_bytes(key)) for key in box.iterkeys()]
