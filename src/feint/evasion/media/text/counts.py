"""A model that sees a text only through how often it holds each word."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from feint.core.errors import UnsupportedError
from feint.evasion.media.text.desk import Desk, Plan
from feint.evasion.media.text.draft import Edit
from feint.models.known import require_known
from feint.models.recipe import learner_of, steps_of

_PATTERNS = (r"(?u)\b\w\w+\b", r"(?u)\b\w+\b", r"\b\w\w+\b", r"\b\w+\b", r"\w+", r"\w\w+")


@dataclass(frozen=True)
class Counts:
    vectorizer: CountVectorizer
    learner: Any
    additions: dict[int, Edit]  # by column: the cheapest word that raises it

    @classmethod
    def of(cls, desk: Desk) -> Self:
        """Raises `UnsupportedError` if an edit could do anything but raise or lower one count."""
        if "counts" not in desk.job.cache:
            desk.job.cache["counts"] = cls._read(desk)
        return desk.job.cache["counts"]

    @classmethod
    def _read(cls, desk: Desk) -> Self:
        target = desk.job.target
        model = getattr(target.model, "best_estimator_", target.model)
        steps = steps_of(model) if isinstance(model, Pipeline) else []
        if len(steps) != 1 or not isinstance(first := steps[0], CountVectorizer):
            raise UnsupportedError("It needs a Pipeline of one vectorizer and a linear model or a tree ensemble.")
        require_known(target.model, *_nested_pipelines(model), first)
        if isinstance(learner := learner_of(model), BaseEstimator) and not is_classifier(learner):
            raise UnsupportedError("It needs a classifier after the vectorizer.")
        require_known(learner)
        is_plain = (
            first.analyzer == "word"
            and first.input == "content"
            and first.tokenizer is None
            and first.preprocessor is None
        )
        if (
            not is_plain
            or tuple(first.ngram_range) != (1, 1)
            or first.token_pattern not in _PATTERNS
            or callable(first.strip_accents)
        ):
            raise UnsupportedError("It needs a vectorizer that counts single words, split in the usual way.")
        if np.dtype(first.dtype).itemsize < 4:
            raise UnsupportedError(
                f"Counts of the type {np.dtype(first.dtype)} can overflow. Use a wider one, or binary=True."
            )
        if len(target.goal.detector.classes) > 2 or not all(isinstance(each, str) for each in desk.job.items):
            raise UnsupportedError("It needs two classes, and messages that are plain text.")
        # With accents stripped or case kept, a column has other spellings, which the threat may price otherwise.
        if (first.strip_accents or not first.lowercase) and (target.words.addable is not None or target.words.factors):
            raise UnsupportedError("With addable or factors, it needs a vectorizer that lowers case and keeps accents.")
        analyse, additions = first.build_analyzer(), {}
        for edit in desk.additions(sorted(first.vocabulary_)):
            if analyse(edit.word) == [edit.word]:
                additions[int(first.vocabulary_[edit.word])] = edit
        return cls(first, learner, additions)

    def drops(self, desk: Desk, row: int) -> dict[int, Plan] | None:
        """By column that the message has: the edits that lower it, cheapest first, and infinite where none may.

        None if its words are not the vectorizer's one for one.
        """
        draft, analyse, columns = desk.drafts[row], self.vectorizer.build_analyzer(), self.vectorizer.vocabulary_
        if draft.mail is not None:
            return None
        tokens, drops = [analyse(word) for word in draft.words], defaultdict(list)
        if any(len(each) > 1 for each in tokens) or [token for each in tokens for token in each] != analyse(
            draft.message
        ):
            return None
        for place, own in enumerate(tokens):
            edit = desk.job.target.drop(draft, place) or Edit("remove", "", math.inf, place)
            if self.vectorizer.strip_accents and not draft.words[place].isascii():
                return None  # its misspellings may be known words once their accents are gone
            if own and own[0] in columns:
                drops[int(columns[own[0]])].append(edit)
        return {column: sorted(edits, key=lambda each: each.price) for column, edits in drops.items()}


def _nested_pipelines(model: Any) -> list[Pipeline]:
    return [model, *_nested_pipelines(model[-1])] if isinstance(model, Pipeline) else []
