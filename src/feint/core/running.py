"""Where a long run's pieces of work are done, and where the finished ones are kept."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple

from feint.core.journal import Journal


class Run(NamedTuple):
    journal: Journal | None = None
    client: Any = None  # Dask's
    same_model: bool = True  # whether the journal is sure to be of this very model
    same_code: bool = True  # and of the user's other code, such as the threat's `valid`


class Piece(NamedTuple):
    number: int
    outcome: Any
    origin: Literal["journal", "cluster", "here"]


_CURRENT = ContextVar("run", default=Run())  # noqa: B039 (a tuple cannot change)


def current_run() -> Run:
    return _CURRENT.get()


@contextmanager
def running(run: Run) -> Iterator[None]:
    before = _CURRENT.set(run)
    try:
        yield
    finally:
        _CURRENT.reset(before)


def pieces(
    work: Callable[[Any], Any] | None,
    item: Callable[[int], Any],
    keys: Sequence[str | None],
    here: Callable[[list[int]], Iterable[Any]],
    restore: bool = True,
) -> Iterator[Piece]:
    """Each piece as it is done, in any order.

    Args:
        work: Does one piece, wherever that is. None if it cannot leave this process.
        item: From a piece's number to what `work` takes.
        keys: By piece: its name within the run, or None if its outcome is no plain data and cannot be kept.
        here: Does the pieces of these numbers on this machine, in order.
        restore: Whether a piece that was kept counts as done.
    """
    (journal, client, *_), left = current_run(), []
    for number, key in enumerate(keys):
        if restore and journal and key and (outcome := journal.get(key)) is not None:
            yield Piece(number, outcome, "journal")
        else:
            left.append(number)
    done: Iterator[Piece]
    if client and work and left:
        from feint.core.cluster import on_cluster

        done = (Piece(*each, "cluster") for each in on_cluster(client, work, ((i, item(i)) for i in left)))
    else:
        done = (Piece(number, outcome, "here") for number, outcome in zip(left, here(left), strict=True))
    while True:
        with running(Run()):  # what a piece does inside is part of that piece
            piece = next(done, None)
        if piece is None:
            return
        if journal and (key := keys[piece.number]):
            journal.put(key, piece.outcome)
        yield piece
