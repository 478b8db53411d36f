"""A filter of text at the user's threshold, and the price of turning one message into another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from feint.core.errors import FeintError, ThreatError
from feint.core.mail import parts_of
from feint.core.threat import Threat
from feint.core.words import WORD, Words, misspellings
from feint.evasion.goal import Goal
from feint.evasion.media.job import Attack
from feint.evasion.media.text.draft import Draft, Edit
from feint.models.recipe import learner_of, steps_of
from feint.models.text import check_messages, cutoffs, is_mail_filter, text_detector, text_frame

_BATCH = 20_000


@dataclass(frozen=True)
class TextMedium:
    defaults: Sequence[Attack]

    def target(
        self, model: Any, threat: Threat, positive: Any, benign: Any, threshold: float | None, items: Sequence[Any] = ()
    ) -> "TextTarget":
        if threat.norm != "l1" or threat.features or threat.rules or threat.default != Threat().default:
            raise ThreatError("A threat to a text has no norm, features or rules. State it with words= ([words]).")
        if is_mail_filter(model) and positive is None and benign is None:
            positive = model.classes_[1]
        detector, ends = text_detector(model), cutoffs(model)
        # A function is first asked about one of the user's own messages, since it may refuse others.
        check_messages(items[:1], "X")
        goal = Goal.of(
            detector,
            text_frame(items[:1] or ["text"]),
            None,
            positive,
            benign,
            ends[0] if ends and threshold is None else threshold,
        )
        if ends and threshold is None and goal.leave[0] != 1:
            raise FeintError("This filter's cutoffs are for spam. Make that the positive class, or give a threshold.")
        return TextTarget(model, goal, threat.words, ends[1] if ends and threshold is None else None)


@dataclass(frozen=True)
class TextTarget:
    model: Any
    goal: Goal
    words: Words
    spam_cutoff: float | None  # for a filter that can also say unsure

    def halfway(self) -> tuple[str, "TextTarget"] | None:
        """The name of a column for the cost of a lesser goal, and that goal."""
        if self.spam_cutoff is None:
            return None
        threshold = min(math.nextafter(self.spam_cutoff, 1), 1)
        return "unsure", replace(self, goal=replace(self.goal, threshold=threshold), spam_cutoff=None)

    def flags(self, items: Sequence[Any]) -> np.ndarray:
        given = [self.goal.classes_given(frame) for frame in self._frames(items)]
        return ~self.goal.met(np.concatenate(given), self.goal.leave[0])

    def suspicion(self, items: Sequence[Any]) -> np.ndarray:
        return np.concatenate([self.goal.suspicion(self.goal.detector.scores(frame)) for frame in self._frames(items)])

    def columns(self, items: Sequence[Any], best: Sequence[Any]) -> dict[str, Any]:
        return {}

    @cached_property
    def vocabulary(self) -> Any:
        """The words that the model knows, if it says."""
        model = getattr(self.model, "best_estimator_", self.model)
        parts = [*steps_of(model), learner_of(model)]
        parts += [each for part in parts for _, each in getattr(part, "transformer_list", ())]
        return {word for part in parts for word in getattr(part, "vocabulary_", ()) if isinstance(word, str)}

    def draft(self, message: Any) -> Draft:
        return Draft(message, bytes_are_mail=is_mail_filter(self.model))

    def disguises(self, word: str) -> list[str]:
        """A misspelling that the model knows as a word is a removal and an addition, and is priced so."""
        return [
            each for each in misspellings(word) if each.lower() not in self.vocabulary and each not in self.vocabulary
        ]

    def drop(self, draft: Draft, place: int, only_obfuscate: bool = False) -> Edit | None:
        """The cheaper way to take a word from the model's sight."""
        word = draft.words[place]
        removal = math.inf if only_obfuscate else self.words.price("remove", word)
        # At the same price a misspelling is better, since the reader still gets the word.
        if (
            (price := self.words.price("obfuscate", word)) <= removal
            and price < math.inf
            and (ways := self.disguises(word))
        ):
            return Edit("obfuscate", ways[0], price, place)
        return Edit("remove", "", removal, place) if removal < math.inf else None

    def cost(self, before: Any, after: Any) -> float:
        edits = self.edits(before, after)
        return math.inf if edits is None else math.fsum(each.price for each in edits)

    def edits(self, before: Any, after: Any) -> list[Edit] | None:
        """The cheapest legal edits that explain the change, or None if there are none."""
        old, new = self.draft(before), self.draft(after)
        if len(old.texts) != len(new.texts) or _headers(old) != _headers(new):
            return None
        edits: list[Edit] = []
        for part, (text, changed) in enumerate(zip(old.texts, new.texts, strict=True)):
            if (own := [] if text == changed else self._explained(old, part, changed)) is None:
                return None
            edits += own
        return edits

    def _explained(self, draft: Draft, part: int, changed: str) -> list[Edit] | None:
        """Reads both texts from the left, keeping the cheapest way to each position in the changed one."""
        text, done = draft.texts[part], 0
        ways: dict[int, tuple[float, tuple[Edit, ...]]] = {0: (0.0, ())}
        for place, (owner, start, end) in enumerate(draft.spans):
            if owner != part:
                continue
            between, word, further = text[done:start], draft.words[place], dict[int, tuple[float, tuple[Edit, ...]]]()
            for at, (cost, edits) in ways.items():
                if not changed.startswith(between, at):
                    continue
                at, steps = at + len(between), [Edit("remove", "", self.words.price("remove", word), place)]
                if (found := WORD.match(changed, at)) and found[0] == word:
                    steps = [Edit("add", word, 0.0), *steps]
                elif found and abs(len(found[0]) - len(word)) <= 1 and found[0] in self.disguises(word):
                    steps.append(Edit("obfuscate", found[0], self.words.price("obfuscate", word), place))
                for step in steps:
                    if cost + step.price < further.get(reached := at + len(step.word), (math.inf,))[0]:
                        further[reached] = cost + step.price, (*edits, step) if step.price else edits
            ways, done = further, end
        endings = []
        for at, (_, edits) in ways.items():
            rest = changed[at + len(text) - done :]
            if changed.startswith(text[done:], at) and (not rest or (part == 0 and rest.startswith(" "))):
                endings.append(
                    [*edits, *(Edit("add", word, self.words.price("add", word)) for word in rest.split(" ")[1:])]
                )
        best = min(endings, key=lambda edits: sum(each.price for each in edits), default=None)
        return None if best is None or any(math.isinf(each.price) for each in best) else best

    def _frames(self, items: Sequence[Any]) -> list[Any]:
        check_messages(items, "X")
        return [text_frame(items[start : start + _BATCH]) for start in range(0, max(len(items), 1), _BATCH)]


def _headers(draft: Draft) -> list[tuple[str, str]]:
    parts = [] if draft.mail is None else parts_of(draft.mail)
    return [(name, str(value)) for part in parts for name, value in part.raw_items()]
