"""Keeps an audit's finished work under a key of everything that bears on its answer."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
from pydantic import TypeAdapter

import feint
from feint.auditing.fingerprint import LIBRARIES, fingerprint, model_fingerprint
from feint.auditing.locking import holding
from feint.auditing.provenance import hash_of_rows
from feint.auditing.subject import Section, Stages, Subject
from feint.core.cluster import ClusterError, client_for
from feint.core.containers import plain_container
from feint.core.errors import DataError, FeintError
from feint.core.journal import Journal, JournalError
from feint.core.labels import read_labels
from feint.core.record import Evasion, NotRun, Poisoning, Privacy
from feint.core.running import Run, running
from feint.models.media import as_items
from feint.models.text import message_bytes

_PARTS: dict[str, Any] = {"evasion": Evasion, "poisoning": Poisoning, "privacy": Privacy}


@dataclass
class Checkpoint:
    """A folder, in which each run that differs has one of its own."""

    folder: Path
    used: Path | None = None

    def discard(self) -> None:
        """Once the results are safe. Other runs' unfinished work stays."""
        with suppress(OSError):
            if self.used and self.used.exists():
                Journal(self.used).remove()
            self.folder.rmdir()


@dataclass(frozen=True)
class Identity:
    """The key of a run, and which of the user's objects it covers in full. Any other may have changed unseen."""

    key: str
    model: bool
    valid: bool
    attack: bool

    def covers(self, section: str) -> bool:
        return self.model and (self.valid or section == "privacy") and (self.attack or section != "evasion")


@dataclass(frozen=True)
class LongRun:
    run: Run
    identity: Identity | None

    def section(self, name: str, work: Callable[[], Section], is_text: bool) -> Section:
        """Stored work is restored only if the key covers all that the section depends on."""
        journal, identity = self.run.journal, self.identity
        if journal is None or identity is None:
            return work()
        if name == "evasion" and not is_text:  # the search keeps its own pieces, and can check them
            covered = identity.model, identity.valid and identity.attack
            with running(Run(journal, self.run.client, *covered)):
                return work()
        if not identity.covers(name):
            with running(Run(None, self.run.client)):
                return work()
        return _section_kept(journal, name, work)


@contextmanager
def long_run(checkpoint: Any, scheduler: Any, identify: Callable[[], Identity], stage: Stages) -> Iterator[LongRun]:
    with ExitStack() as stack:
        journal = identity = None
        if checkpoint is not None:
            if not isinstance(checkpoint, Checkpoint | str | PathLike):
                raise FeintError(f"checkpoint must be a folder's path, not {checkpoint!r}.")
            checkpoint = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(Path(checkpoint))
            stack.enter_context(holding(checkpoint.folder))
            checkpoint.used = checkpoint.folder / (identity := identify()).key
            if (journal := Journal(checkpoint.used)).folder.exists():
                stage("Resuming from the checkpoint", 0)
        stack.enter_context(running(run := Run(journal, stack.enter_context(client_for(scheduler)))))
        try:
            yield LongRun(run, identity)
        except JournalError as error:
            raise DataError(str(error)) from None
        except ClusterError as error:
            raise FeintError(str(error)) from None


def identity_of(subject: Subject, hashes: dict[str, str | None], answers: Any, attack: Any, settings: Any) -> Identity:
    """`answers` are the model's for the audited rows. They show some changes that its fingerprint does not."""
    train = None
    if subject.train is not None:
        X, y = subject.train
        rows = [str(message_bytes(each)) for each in as_items(_texts(X))] if subject.is_text else plain_container(X)[0]
        train = hash_of_rows(rows), hash_of_rows(read_labels(y, len(y)).astype(str))
    detector, threat, classes = subject.detector, subject.threat, subject.classes
    if (proto := getattr(detector, "proto", None)) is None:
        model = model_fingerprint(detector.model)
    else:  # a session of ONNX Runtime cannot be pickled
        model = fingerprint((proto.SerializeToString(), None if detector.model is proto else type(detector.model)))
    objects = model, fingerprint(threat.valid), fingerprint(attack)
    facts = [
        hashes,
        answers,
        train,
        settings,
        subject.threshold,
        subject.fpr,
        subject.seed,
        classes.goal,
        classes.named,
    ]
    facts += [[each.digest for each in objects], threat.to_dict(), _dtypes(subject), _own_source(), _versions()]
    return Identity(joblib.hash(facts, hash_name="sha1")[:32], *(each.is_complete for each in objects))


def _section_kept(journal: Journal, name: str, run: Callable[[], Section]) -> Section:
    if entry := journal.get(name):
        not_run = TypeAdapter(list[NotRun]).validate_python(entry["not_run"])
        return Section(_PARTS[name].model_validate(entry["part"]), entry["summary"], entry["notes"], not_run)
    section = run()
    if section.part and not section.failure:
        entry = {"part": section.part.model_dump(), "summary": section.summary, "notes": section.notes}
        journal.put(name, entry | {"not_run": [each.model_dump() for each in section.not_run]})
    return section


def _texts(X: Any) -> Any:
    return X.astype(str).agg("\0".join, axis=1) if getattr(X, "ndim", 1) == 2 else X


def _dtypes(subject: Subject) -> list[str]:
    source = subject.source
    return [repr(each) for each in getattr(source, "dtypes", [getattr(source, "dtype", None)])] + [
        type(source).__name__
    ]


@cache
def _own_source() -> str:
    """The version's number does not change with every commit."""
    files = sorted(Path(feint.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()


@cache
def _versions() -> list[str]:
    """Of all that are installed, since which are imported depends on how far a run got."""
    return [each.version for name in " ".join(LIBRARIES.values()).split() for each in metadata.distributions(name=name)]
