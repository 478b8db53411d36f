"""Keeps rows out of what a redacted run says when it fails."""

import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from typer import Exit

from feint.core.errors import FeintError
from feint.core.masking import masked, own_words

_SEE_IT = "To see what is withheld, run without --redact."


@contextmanager
def masking_errors(public: list[Any]) -> Iterator[None]:
    """`public` is what a message may still quote. It can grow as the run learns the columns' names."""
    try:
        with warnings.catch_warnings(action="ignore"):  # a library's may quote a value too
            yield
    except Exit:
        raise
    except FeintError as error:
        message = masked(own_words(error), public)
        raise FeintError(message if message == str(error) else f"{message} {_SEE_IT}") from None
    except Exception as error:
        raise RuntimeError(f"{type(error).__name__}. {_SEE_IT}").with_traceback(error.__traceback__) from None


def typed_words(threat_file: Path | None) -> list[str]:
    """What the user wrote, on the command line and in the threat."""
    words = [part for word in sys.argv[1:] for part in (word, word.partition("=")[2])]
    with suppress(OSError, UnicodeError):  # reading the threat will say so
        text = threat_file.read_text(encoding="utf-8-sig") if threat_file else ""
        words += re.findall(r"[\w.*-]+", text) + re.findall(r'"([^"\n]*)"', text)
    return words
