"""Matching names and labels that differ only in how someone typed them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from feint.core.errors import DataError, listing


def plain(word: Any) -> str:
    """Without letter case, surrounding spaces, or the difference between a space and an underscore."""
    text = unicodedata.normalize("NFKC", str(word)).strip().casefold()
    return re.sub(r"^\+?(-?\d+)(\.0*)?$", r"\1", re.sub(r"[\s_]+", "_", text))


def match(word: Any, choices: Iterable[Any]) -> Any | None:
    """The choice that is spelt the same, or else the one that differs only in typing."""
    choices = list(choices)
    found = [choice for choice in choices if str(choice) == str(word)]
    found = found or [choice for choice in choices if plain(choice) == plain(word)]
    if len(found) > 1:
        raise DataError(f"{word!r} could mean any of {listing(found)}. Spell it exactly, or rename one.")
    return found[0] if found else None


def resembles(word: Any, other: Any) -> bool:
    """Whether one could be a slip for the other. Words that differ only in their numbers are different words."""
    first, second = sorted((re.sub(r"[\W_]+", "", plain(each)) or plain(each) for each in (word, other)), key=len)
    if first == second:
        return True
    if len(first) < 3 or re.sub(r"\d", "", first) == re.sub(r"\d", "", second):
        return False
    shared = sum(block.size for block in SequenceMatcher(None, first, second).get_matching_blocks())
    return len(second) - shared <= max(len(second) // 4, 1) or second.startswith(first)


def one_spelling(values: np.ndarray) -> np.ndarray:
    """Values such as "Spam" and "spam " are one, spelt as most rows spell it. Blanks become None."""
    spellings: dict[str, Any] = {}
    counts = Counter(value for value in values.tolist() if not pd.isna(value))
    usual = {value: spellings.setdefault(plain(value), value) for value, _ in counts.most_common()}
    return np.array([usual.get(value) for value in values.tolist()], dtype=object)
