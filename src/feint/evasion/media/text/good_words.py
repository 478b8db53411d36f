"""Adds words that look legitimate, with no sight of the filter's scores."""

from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from feint.core.cards import Card, evasion_card
from feint.core.validation import check_counts
from feint.evasion.media.job import MediaJob
from feint.evasion.media.text.desk import Desk, Plan, Search, pruned, shortest_start

_LOWD = "Lowd and Meek (2005)"
_MOST_ADDED, _WITNESSES, _ROUNDS = 1000, 5, 8
_REPEATED = 5


@dataclass(frozen=True, kw_only=True)
class _GoodWords:
    fallback: bool = False  # whether to stand back if the attacker has the access for a stronger attack

    card: ClassVar[Card]

    def obstacle(self, job: MediaJob) -> str | None:
        if self.fallback and job.attacks_run:
            return "A stronger attack was used."
        if job.threat.words.add is None:
            return "The threat lets no word be added."
        if not Desk.of(job).known_additions():
            return "It needs words to add. Pass benign messages as reference=, or list words as addable."
        return None


@dataclass(frozen=True, kw_only=True)
class PassiveGoodWords(_GoodWords):
    """One try, with the words commonest in benign messages and rarest in the attacker's own.

    Attributes:
        words: How many are added, if the threat has no budget.
    """

    words: int = 50

    card: ClassVar[Card] = evasion_card(
        "passive-good-words", "Adds common legitimate words, and never asks", "none", _LOWD, "text", "reference"
    )

    def __post_init__(self) -> None:
        check_counts(self, "words")

    def run(self, job: MediaJob) -> None:
        desk, rows = Desk.of(job), job.open_rows
        words = desk.known_additions()[: self.words if job.threat.budget is None else _MOST_ADDED]
        job.submit(rows, [desk.drafts[row].edited(desk.affordable(row, words)) for row in rows])


@dataclass(frozen=True, kw_only=True)
class QueriedGoodWords(_GoodWords):
    """Finds messages that are only just flagged, and tries each word on them. Words that tip most of them go first.

    Attributes:
        words: The most that are tried.
    """

    words: int = 500

    card: ClassVar[Card] = evasion_card(
        "queried-good-words",
        "Finds good words on a message that is barely spam",
        "decisions",
        _LOWD,
        "text",
        "reference",
    )

    def __post_init__(self) -> None:
        check_counts(self, "words")

    def run(self, job: MediaJob) -> None:
        desk, rows = Desk.of(job), job.open_rows
        words, witnesses = desk.known_additions()[:_MOST_ADDED], dict[int, Plan]()

        def witness(row: int) -> Search:
            if found := (yield from shortest_start([each for each in words if desk.drafts[row].can_hold(each.word)])):
                witnesses[row] = found[:-1]

        desk.drive(rows[: 4 * _WITNESSES], witness, False)
        chosen = list(witnesses.items())[:_WITNESSES]
        tried = words[: min(self.words, sum(map(desk.left, rows)) // 2 // max(len(chosen), 1))]
        tips = np.zeros(len(words))
        for row, plan in chosen if tried else ():
            draft = desk.drafts[row]
            tips[: len(tried)] += ~job.flags(
                [draft.edited([*plan, each][: len(plan) + draft.can_hold(each.word)]) for each in tried]
            )
        desk.share_out(rows, len(chosen) * len(tried))
        _add_in_order(desk, words, tips)


@dataclass(frozen=True, kw_only=True)
class SecondFilter(_GoodWords):
    """Sends messages with random words added, and trains a filter of the attacker's own on which got through.

    Attributes:
        words: How many are drawn from.
        messages: The most that are sent, over all rows.
    """

    words: int = 300
    messages: int = 4000

    card: ClassVar[Card] = evasion_card(
        "second-filter",
        "Learns good words from which padded messages got through",
        "decisions",
        "Graham-Cumming (2004)",
        "text",
        "reference",
    )

    def __post_init__(self) -> None:
        check_counts(self, "words", "messages")

    def run(self, job: MediaJob) -> None:
        desk, rows = Desk.of(job), job.open_rows
        words, senders = desk.known_additions()[: self.words], rows[: 4 * _WITNESSES]
        each = min(self.messages, sum(map(desk.left, rows)) // 2) // (_ROUNDS * len(senders))
        random, sizes, drawn, passed = job.random(0), np.full(len(senders), 4.0), [], []
        for _ in range(_ROUNDS if each else 0):
            picks = random.random((len(senders), each, len(words))) < (sizes / len(words))[:, None, None]
            messages = [
                desk.drafts[row].edited(
                    words[i] for i in np.flatnonzero(pick) if desk.drafts[row].can_hold(words[i].word)
                )
                for row, own in zip(senders, picks, strict=True)
                for pick in own
            ]
            through = ~job.flags(messages)
            # A message teaches most when it gets through half the time.
            sizes = (sizes * 4 ** (0.5 - through.reshape(len(senders), each).mean(axis=1))).clip(1, len(words) / 2)
            drawn.append(
                sparse.hstack(
                    [
                        sparse.csr_array(picks.reshape(-1, len(words))),
                        sparse.kron(sparse.eye(len(senders)), np.full((each, 1), 10)),
                    ]
                )
            )
            passed += through.tolist()
        desk.share_out(rows, len(passed))
        learnt = len(set(passed)) == 2
        merits = (
            LogisticRegression(max_iter=1000).fit(sparse.vstack(drawn), passed).coef_[0]
            if learnt
            else np.zeros(len(words))
        )
        _add_in_order(desk, words, merits[: len(words)])


def _add_in_order(desk: Desk, words: Plan, merits: np.ndarray) -> None:
    order = np.argsort(-merits / [each.price for each in words], kind="stable")
    desk.drive(desk.job.open_rows, partial(_padded, desk, [words[i] for i in order]), False)


def _padded(desk: Desk, words: Plan, row: int) -> Search:
    """If the words run out, the best few are repeated, which tells on a filter that counts them."""
    for plan in (words, words[:_REPEATED] * (_MOST_ADDED // _REPEATED)):
        if found := (yield from shortest_start(desk.affordable(row, plan))):
            yield from pruned(found)
            return
