"""What the attacks on text share: drafts, counted queries, and the search for the shortest list of edits that works."""

import math
from collections import Counter
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import numpy as np

from feint.core.labels import read_labels
from feint.core.limits import within
from feint.evasion.media.job import MediaJob
from feint.evasion.media.text.draft import Draft, Edit
from feint.models.text import check_messages

QUERIES = 2000
Plan = list[Edit]


class Reply(NamedTuple):
    flagged: np.ndarray
    suspicion: np.ndarray  # zeros, if the attacker sees only decisions


Search = Generator[list[Plan], Reply, Any]
"""For one message: yields plans to try, and is told how each did."""


@dataclass(frozen=True)
class Desk:
    job: MediaJob

    @classmethod
    def of(cls, job: MediaJob) -> "Desk":
        if "desk" not in job.cache:
            job.cache["desk"] = desk = cls(job)
            job.lower[~job.missed] = desk.lowest_price  # a message that is flagged needs at least one edit
        return job.cache["desk"]

    @property
    def lowest_price(self) -> float:
        words = self.job.threat.words
        cheapest = min(filter(None, (words.add, words.remove, words.obfuscate)), default=math.inf)
        return cheapest * min([1, *words.factors.values()])

    @cached_property
    def drafts(self) -> list[Draft]:
        return [self.job.target.draft(item) for item in self.job.items]

    @cached_property
    def seen_words(self) -> Counter[str]:
        """By word: how many of the benign messages that the attacker has seen hold it."""
        job, messages = self.job, list(self.job.reference or ())
        if job.train is not None:
            goal, labels = job.target.goal, read_labels(job.train[1], len(job.train[0])).tolist()
            harmless = [each for i, each in enumerate(goal.detector.classes) if goal.met(np.array(i), goal.leave[0])]
            messages += [message for message, label in zip(job.train[0], labels, strict=True) if label in harmless]
        check_messages(messages, "reference")
        return Counter(word for message in messages for word in job.target.draft(message).places)

    def additions(self, words: Sequence[str]) -> list[Edit]:
        edits = (Edit("add", word, self.job.target.words.price("add", word)) for word in words)
        return [each for each in edits if each.price < math.inf]

    def known_additions(self) -> list[Edit]:
        """From the threat's list and from benign messages. Words common there, and rare in their own, come first."""
        own, seen = Counter(word for draft in self.drafts for word in draft.places), self.seen_words
        most, rows = max(seen.values(), default=1), len(self.drafts)
        words = dict.fromkeys([*seen, *(self.job.target.words.addable or ())])
        return self.additions(sorted(words, key=lambda word: -seen[word] / most / (own[word] / rows + 0.05)))

    def left(self, row: int) -> int:
        return (QUERIES if self.job.queries is None else self.job.queries) - int(self.job.queries_used[row])

    def share_out(self, rows: np.ndarray, queries: int) -> None:
        """Queries that serve all the rows are counted against them, in proportion to what each has left."""
        left = np.cumsum([0, *map(self.left, rows)])
        self.job.queries_used[rows] += np.diff(left * queries // max(left[-1], 1))

    def affordable(self, row: int, plan: Plan) -> Plan:
        """The longest start of it that the message can hold, and that is within the budget."""
        budget, draft = self.job.threat.budget, self.drafts[row]
        plan = [each for each in plan if each.move != "add" or draft.can_hold(each.word)]
        costs = accumulate(each.price for each in plan)
        return plan[: len(list(takewhile(lambda cost: budget is None or within(cost, budget), costs)))]

    def drive(
        self,
        rows: np.ndarray,
        search: Callable[[int], Search],
        scored: bool,
        counted: bool = True,
        judges_validity: bool = True,
    ) -> None:
        """All rows' plans go to the model in one call. The cheapest that passed is submitted, for each row."""
        job, live = self.job, {row: search(row) for row in rows.tolist()}
        replies: dict[int, Any] = dict.fromkeys(live)
        passed: dict[int, list[Plan]] = {row: [] for row in live}
        while live:
            asked = {}
            for row, each in list(live.items()):
                try:
                    asked[row] = each.send(replies[row])
                except StopIteration:
                    del live[row]
                    continue
                if counted and len(asked[row]) > self.left(row):
                    del live[row], asked[row]
            messages = [self.drafts[row].edited(plan) for row, plans in asked.items() for plan in plans]
            flagged, suspicion = self._answers(messages, scored)
            if judges_validity and job.threat.valid is not None:
                flagged |= ~job.threat.is_valid(messages)
            ends = np.cumsum([0, *map(len, asked.values())])
            for (row, plans), start, end in zip(asked.items(), ends, ends[1:], strict=False):
                replies[row] = Reply(flagged[start:end], suspicion[start:end])
                job.queries_used[row] += counted * len(plans)
                passed[row] += [plan for plan, caught in zip(plans, flagged[start:end], strict=True) if not caught]
        found = {row: min(plans, key=cost_of) for row, plans in passed.items() if plans}
        job.submit(list(found), [self.drafts[row].edited(plan) for row, plan in found.items()])

    def _answers(self, messages: list[Any], scored: bool) -> tuple[np.ndarray, np.ndarray]:
        target = self.job.target
        suspicion = self.job.suspicion(messages) if scored else np.zeros(len(messages))
        has_threshold = scored and target.goal.threshold is not None
        return suspicion >= target.goal.threshold if has_threshold else self.job.flags(messages), suspicion


def cost_of(plan: Plan) -> float:
    return math.fsum(each.price for each in plan)


def shortest_start(plan: Plan) -> Search:
    """Doubles the edits until they work, and then bisects. Returns the start that works, or None."""
    low, high = 0, min(1, len(plan))
    while high > low and (yield [plan[:high]]).flagged[0]:
        low, high = high, min(2 * high, len(plan))
    if high == low:
        return None
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if (yield [plan[:middle]]).flagged[0] else (low, middle)
    return plan[:high]


def pruned(plan: Plan, most_tries: int = 30) -> Search:
    """Leaves out edits that are not needed, the dearest first. The last is taken to be needed."""
    for edit in sorted(plan[:-1], key=lambda each: -each.price)[:most_tries]:
        without = [*plan[: (place := plan.index(edit))], *plan[place + 1 :]]
        plan = plan if (yield [without]).flagged[0] else without
    return plan
