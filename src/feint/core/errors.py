"""The errors that bad input raises. Each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


class FeintError(ValueError):
    """Something about the input is wrong. The command prints the message and exits with 2."""

    def __reduce__(self) -> tuple[Any, ...]:
        """On its way from another process it loses the errors behind it, so it takes their reasons along."""
        return type(self), self.args, vars(self) | {"foreign_reasons": foreign_reasons(self)}


class ThreatError(FeintError):
    """The threat contradicts itself or does not fit the data."""


class DataError(FeintError):
    """The rows or labels cannot be read, or do not fit the model."""


class ModelError(FeintError):
    """The model cannot be loaded or used.

    Attributes:
        partial: If it failed in the middle of a run, the result as far as that got.
    """

    partial: Any = None


class PredictionError(ModelError):
    """The model gave no usable answer for some inputs. It may still answer others."""


class UnsupportedError(ModelError):
    """No method applies to this model and threat."""


def first_line(error: BaseException, otherwise: str | None = None) -> str:
    """Another library's reason, to quote inside a sentence. If it gave none, `otherwise` or the error's kind."""
    return (str(error).strip() or otherwise or type(error).__name__).splitlines()[0].rstrip(".")


def foreign_reasons(error: BaseException) -> list[str]:
    """The first lines of the errors behind this one that are not Feint's own."""
    reasons = list(getattr(error, "foreign_reasons", ()))
    if (cause := error.__cause__ or error.__context__) is None:
        return reasons
    return reasons + [first_line(cause)] * (not type(cause).__module__.startswith("feint.")) + foreign_reasons(cause)


def listing(items: Iterable[object], most: int = 8) -> str:
    """Quote the first few items, for a message."""
    quoted = [repr(item) for item in items]
    rest = f" and {len(quoted) - most:,} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(word: object, choices: Iterable[object]) -> str:
    """A sentence that offers the choice nearest to a misspelt word, or else lists them."""
    choices = list(choices)
    by_spelling = {str(choice).casefold(): choice for choice in choices}
    close = get_close_matches(str(word).casefold(), by_spelling, n=1)
    return f"Did you mean {by_spelling[close[0]]!r}?" if close else f"Choose from {listing(choices)}."
