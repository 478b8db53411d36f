"""Edits the words that move a filter's score most, for their price."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from feint.core.cards import Card, evasion_card
from feint.core.limits import within
from feint.core.validation import check_counts
from feint.evasion.media.job import MediaJob
from feint.evasion.media.text.desk import Desk, Plan, Search, cost_of, pruned, shortest_start
from feint.evasion.media.text.draft import Edit

_MOST_ADDED, _DISGUISES = 1000, 4
_SHORT = 25  # the most edits for which each is also chosen by trying it in the message


@dataclass(frozen=True, kw_only=True)
class WordGreedy:
    """Words are ranked by the score of each alone. Short plans are then made again, trying each edit in place.

    With the model it draws on the model's vocabulary, and otherwise on the words that the attacker has seen.

    Attributes:
        width: How many additions, and how many other edits, are tried at each step.
    """

    width: int = 12

    only_obfuscates: ClassVar[bool] = False
    card: ClassVar[Card] = evasion_card(
        "word-greedy",
        "Adds, removes and misspells the words that move the score most",
        "scores",
        "Lowd and Meek (2005)",
        "text",
    )

    def __post_init__(self) -> None:
        check_counts(self, "width")

    def obstacle(self, job: MediaJob) -> str | None:
        return None if job.target.goal.detector.gives_scores else "It needs scores, and the model gives only decisions."

    def run(self, job: MediaJob) -> None:
        desk, rows, sees_inside = Desk.of(job), job.open_rows, job.threat.access == "model" and job.target.vocabulary
        is_counted = not sees_inside or job.queries is not None
        drops = {row: self._drops(desk, row) for row in rows.tolist()}
        additions = [] if self.only_obfuscates else desk.known_additions()
        if sees_inside and not self.only_obfuscates:
            additions = list(dict.fromkeys(additions + desk.additions(sorted(job.target.vocabulary))))
        own = [
            word for row, groups in drops.items() for group in groups for word in self._spellings(desk, row, group[0])
        ]
        # What is not asked about counts as no word at all.
        most = sum(map(desk.left, rows)) // 2 if is_counted else None
        asked = list(dict.fromkeys(["", *own[: most and most // 2], *(each.word for each in additions)]))[:most]
        scores = job.suspicion(asked)
        if (refused := np.isinf(scores)).any():  # such as the empty text, for which a typical word then stands
            scores[refused] = 0.5 if refused.all() else np.median(scores[~refused])
        desk.share_out(rows, len(asked) * is_counted)
        odds = (
            np.log((scores + 1e-12) / (1 - scores + 1e-12)) if job.target.goal.detector.gives_probabilities else scores
        )
        harm = dict(zip(asked, (odds - odds[:1]).tolist(), strict=True))
        additions = sorted(
            (each for each in additions if each.word in harm), key=lambda each: harm[each.word] / each.price
        )
        desk.drive(rows, partial(self._search, desk, drops, additions[:_MOST_ADDED], harm), True, is_counted)

    def _drops(self, desk: Desk, row: int) -> list[Plan]:
        """For each distinct word that can be dropped, the edits of all its occurrences."""
        draft, target = desk.drafts[row], desk.job.target
        groups = (
            [target.drop(draft, place, self.only_obfuscates) for place in places] for places in draft.places.values()
        )
        return [kept for group in groups if (kept := [each for each in group if each is not None])]

    def _spellings(self, desk: Desk, row: int, edit: Edit) -> list[str]:
        word = desk.drafts[row].words[edit.place]
        return [word, *(desk.job.target.disguises(word)[:_DISGUISES] if edit.move == "obfuscate" else [])]

    def _best_way(self, desk: Desk, row: int, harm: dict[str, float], group: Plan) -> tuple[float, Plan]:
        """The gain for the price. A filter that sees through one misspelling may not see through another."""
        word, *disguises = self._spellings(desk, row, group[0])
        ways = [group]
        if disguises:
            best = min(disguises, key=lambda each: harm.get(each, 0.0))
            same = [each for each in group if desk.drafts[row].words[each.place] == word]
            ways = [[each._replace(word=best) if each in same else each for each in group]]
            if not self.only_obfuscates and (price := desk.job.target.words.price("remove", word)) < math.inf:
                ways.append([Edit("remove", "", price, each.place) for each in group])
        gains = [(harm.get(word, 0.0) - harm.get(way[0].word, 0.0)) / cost_of(way) for way in ways]
        return max(gains), ways[int(np.argmax(gains))]

    def _search(
        self, desk: Desk, drops: dict[int, list[Plan]], additions: Plan, harm: dict[str, float], row: int
    ) -> Search:
        draft = desk.drafts[row]
        ranked = sorted((self._best_way(desk, row, harm, group) for group in drops[row]), key=lambda each: -each[0])
        additions = [each for each in additions if draft.can_hold(each.word)]
        fresh = [(-harm[each.word] / each.price, [each]) for each in additions if each.word not in draft.places]
        merged = sorted((each for each in ranked + fresh if each[0] > 0), key=lambda each: -each[0])
        limit = desk.job.upper[row]
        for groups in (merged, [each for each in fresh if each[0] > 0]):
            plan = desk.affordable(row, [edit for _, group in groups for edit in group])
            if (found := (yield from shortest_start(plan))) and len(found) <= 4 * _SHORT:
                found = yield from pruned(found)
            limit = min(limit, cost_of(found)) if found else limit
        cheapest = min(
            (each[0].price for each in [*(group for _, group in ranked), additions] if each), default=math.inf
        )
        if (
            limit > cheapest
            and (limit <= _SHORT * cheapest or draft.mail is None)
            and (desk.job.threat.budget is None or limit == math.inf)
        ):
            yield from self._in_place(desk, [group for _, group in ranked], additions, limit)

    def _in_place(self, desk: Desk, groups: list[Plan], additions: Plan, limit: float) -> Search:
        budget, plan = desk.job.threat.budget, list[Edit]()
        score = (yield [plan]).suspicion[0]
        for _ in range(_SHORT):
            rests = [rest for group in groups if (rest := [each for each in group if each not in plan])][: self.width]
            unused = [each for each in additions[: self.width + len(plan)] if each not in plan][: self.width]
            again = list(dict.fromkeys(each for each in plan if each.move == "add"))
            steps = [*rests, *(rest[:1] for rest in rests if len(rest) > 1), *([each] for each in again + unused)]
            steps = [
                step
                for step in steps
                if (cost := cost_of(plan + step)) < limit and (budget is None or within(cost, budget))
            ]
            if not steps:
                return
            reply = yield [plan + step for step in steps]
            if not reply.flagged.all():
                yield from pruned(
                    plan
                    + min((step for step, caught in zip(steps, reply.flagged, strict=True) if not caught), key=cost_of)
                )
                return
            best = int(np.argmax((score - reply.suspicion) / [cost_of(step) for step in steps]))
            plan, score = plan + steps[best], reply.suspicion[best]


@dataclass(frozen=True, kw_only=True)
class Obfuscation(WordGreedy):
    """As `WordGreedy`, with misspellings alone, so that the reader loses no word."""

    only_obfuscates: ClassVar[bool] = True
    card: ClassVar[Card] = replace(
        WordGreedy.card,
        name="obfuscation",
        summary="Misspells the most telling words",
        paper="Jorgensen, Zhou and Inge (2008)",
    )

    def obstacle(self, job: MediaJob) -> str | None:
        return "The threat allows no obfuscation." if job.threat.words.obfuscate is None else super().obstacle(job)
