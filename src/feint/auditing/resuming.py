"""What a search may take from a checkpoint whose model, or other code of the user's, may have changed unseen."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from feint.auditing.fingerprint import fingerprint
from feint.core.errors import ModelError, UnsupportedError
from feint.core.limits import within
from feint.core.running import Run
from feint.core.workers import Progress
from feint.evasion.exact.target import imported
from feint.evasion.job import Job

BY_ROW = ("missed", "lower", "upper", "queries_used", "methods")
_CHECKED = 25  # of a piece's evasions, which are searched for again

Outcome = dict[str, Any]


class Unconfirmed(NamedTuple):
    """A piece's rows, and the outcome that an earlier run stored for them."""

    rows: np.ndarray
    stored: Outcome


def model_key(job: Job, run: Run) -> tuple[str, bool]:
    """What to add to the pieces' keys, and whether a piece of that key is then sure to be of the same search.

    A model that holds the user's code, as a PyTorch module does, is still known if Feint reads it exactly.
    """
    if run.same_model and run.same_code:
        return "", True
    if run.same_code and job.threat.access == "model":
        with suppress(UnsupportedError):
            imported(job)
            if (read := fingerprint(job.form())).is_complete:
                return f" of {read.digest}", True
    return f" with {job.table.levels}", False  # a stored evasion holds its categories by number


def confirmed(
    piece: Unconfirmed,
    job: Job,
    budget: float | None,
    search: Callable[[np.ndarray], Outcome],
    progress: Progress | None,
) -> Outcome:
    """Only evasions within the budget are reused, and only if every other row's search comes out as it was stored."""
    rows, stored = piece
    reused = _reusable(piece, job, budget)
    if not reused.any():
        return search(rows)
    try:
        again = search(rows[~reused])
        if not all(np.array_equal(again[name], stored[name][~reused]) for name in ("lower", "upper")):
            return _joined(reused, search(rows[reused]), again)
    except ModelError as error:
        error.partial = None  # it is of some of the piece's rows
        raise
    if progress:
        progress(reused.sum())
    return stored


def _reusable(piece: Unconfirmed, job: Job, budget: float | None) -> np.ndarray:
    """Rows without a proof whose evasion still works, less a sample on which to check the costs."""
    rows, stored = piece
    found = np.isfinite(stored["upper"])
    reused = (
        found
        & ~stored["missed"]
        & (stored["lower"] == 0)
        & within(stored["upper"], np.inf if budget is None else budget)
    )
    reused[np.random.default_rng(0).permutation(np.flatnonzero(reused))[:_CHECKED]] = False
    if not reused.any() or job.sequential or (stored["repeats"] or 1) > 1:
        return np.zeros_like(reused)
    evasions = stored["best"][reused[found]]
    return reused & (job.replay(rows[reused], evasions)[0] & job.is_valid(rows[reused], evasions)).all()


def _joined(is_first: np.ndarray, first: Outcome, second: Outcome) -> Outcome:
    """The outcome of a piece, from those of the marked rows and of the rest."""
    places = np.concatenate([np.flatnonzero(is_first), np.flatnonzero(~is_first)])
    both = {name: np.concatenate([first[name], second[name]]) for name in (*BY_ROW, "best")}
    outcome = first | {name: both[name][np.argsort(places)] for name in BY_ROW}
    outcome["best"] = both["best"][np.argsort(places[np.isfinite(both["upper"])])]
    outcome |= {name: first[name] + second[name] for name in ("notes", "attacks_run", "history")}
    return outcome | {name: first[name] or second[name] for name in ("repeats", "withdrawal")}
