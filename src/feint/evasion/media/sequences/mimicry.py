"""Wagner and Soto's mimicry: hide the calls that an attacker needs among others that change nothing."""

import math
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from feint.core.cards import evasion_card
from feint.core.errors import FeintError
from feint.core.limits import within
from feint.core.validation import check_counts, whole_number
from feint.detectors.lookahead_pairs import LookaheadPairs
from feint.detectors.stide import Stide
from feint.evasion.media.job import MediaJob
from feint.evasion.media.sequences.graph import Gaps, NormalGraph
from feint.evasion.media.sequences.search import PaddingSearch

_QUICK_SEARCHES = ((8, 1), (30, 8))  # haste and caution: the first spends the tolerance, and the second saves it


@dataclass(frozen=True)
class CallMimicry:
    """Attributes:
    padding: The calls that may be inserted. None allows any. The bounds hold for this padding only.
    steps: The most steps of each search of a row. Stide at a threshold of 1 needs no search, and is always exact.
    """

    padding: Collection[int] | None = None
    steps: int = 100_000

    card = evasion_card(
        "call-mimicry",
        "Pads a sequence of calls into the shortest that raises no alarm, or proves that there is none",
        "model",
        "Wagner and Soto 2002",
        "sequences",
        proves=True,
    )

    def __post_init__(self) -> None:
        check_counts(self, "steps")
        if self.padding is not None:
            if isinstance(self.padding, str | bytes) or not isinstance(self.padding, Iterable):
                raise FeintError(f"padding must be a list of call numbers, not {self.padding!r}.")
            object.__setattr__(self, "padding", tuple(sorted({whole_number("padding", call) for call in self.padding})))

    def obstacle(self, job: MediaJob) -> str | None:
        if not isinstance(job.target.model, Stide | LookaheadPairs):
            return "It knows the alarm rules of Stide and LookaheadPairs only. Pass one of those."
        if job.reference is not None or job.train is not None:
            return "It reads what is normal from the detector. Leave out reference and train."
        return None

    def run(self, job: MediaJob) -> None:
        model, tolerance = job.target.model, math.ceil(job.target.threshold) - 1
        # A call that is new to the detector is never better padding than a known one.
        padding = frozenset(model.calls_.tolist() if self.padding is None else self.padding)
        if self.padding is not None:
            job.notes.append(f"The bounds are for padding with the {len(padding)} calls given. Others may do better.")
        automaton, window = model.automaton(model.window_), model.listable_window()
        graph = NormalGraph(automaton if window == model.window_ else model.automaton(window), padding)
        search = PaddingSearch(automaton, padding, model.frame_, tolerance, self.steps)
        if unknown := job.target.why_unknown():
            job.notes.append(f"There are no proofs, and the padding is that which suits the plain detector. {unknown}")
        prove = (lambda row, lower: None) if unknown else job.prove
        for row in job.open_rows.tolist():
            if tolerance < 0:
                prove(row, math.inf)
            else:
                _pad(job, row, graph, search, prove)


def _pad(
    job: MediaJob, row: int, graph: NormalGraph, search: PaddingSearch, prove: Callable[[int, float], None]
) -> None:
    required = job.target.model.read(job.items[row]).tolist()
    prove(row, 1)
    flawless = graph.cheapest(required)
    if search.tolerance == 0:  # only then must every evasion lie in the graph
        prove(row, math.inf if flawless is None else sum(map(len, flawless)))
    _offer(job, row, required, flawless)
    for haste, caution in (*_QUICK_SEARCHES, (0, 0)):
        if row not in job.open_rows:
            return
        under = job.upper[row] if job.threat.budget is None else _first_beyond(job.threat.budget)
        gaps, lower = search.run(required, under, haste, caution)
        prove(row, lower)
        _offer(job, row, required, gaps)


def _first_beyond(budget: float) -> int:
    return math.floor(budget) + 1 + within(math.floor(budget) + 1, budget)


def _offer(job: MediaJob, row: int, required: list[int], gaps: Gaps | None) -> None:
    """Submit the padded trace, and then the same without each gap that the threshold can spare."""
    if gaps is None or job.submit([row], [_joined(required, gaps, job.items[row])])[0] or row not in job.open_rows:
        return
    for place in [place for place, gap in enumerate(gaps) if gap]:
        fewer = [*gaps[:place], [], *gaps[place + 1 :]]
        if not job.target.flags([_joined(required, fewer, required)])[0]:
            gaps = fewer
    job.submit([row], [_joined(required, gaps, job.items[row])])


def _joined(required: list[int], gaps: Gaps, like: Any) -> Any:
    calls = [each for gap, call in zip(gaps, required, strict=True) for each in (*gap, call)]
    if isinstance(like, np.ndarray):
        wide = np.array(calls)
        return narrow if ((narrow := wide.astype(like.dtype)) == wide).all() else wide
    return tuple(calls) if isinstance(like, tuple) else calls
