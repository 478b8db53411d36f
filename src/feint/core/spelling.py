"""Matching names and labels that differ only in how someone typed them."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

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
