"""Takes what a message may quote of the rows out of it."""

import re
from collections.abc import Iterable
from os.path import commonprefix

from feint.core.errors import foreign_reasons

WITHHELD = "[withheld]"

# Text is quoted as `repr` quotes it, which takes double quotes only for text with a single one in it.
_QUOTED = r"""(?<!\w)b?(?:'(?:[^'\\]|\\.)*'|"(?:[^"'\\]|\\.)*'(?:[^"\\]|\\.)*")(?!\w)"""
# Feint groups the digits of its counts, and rounds its rates to fewer.
_LONG_NUMBER = r"(?<![\w.])(?=(?:\.?\d){4}|[\d.]+e[-+]\d)\d+(?:\.\d+)?(?:e[-+]\d+)?(?![\w%]|\.\d)"
_OPENING = 20  # characters by which a reason is found, since a message may cut it short


def masked(text: str, public: Iterable[object]) -> str:
    """Without any quoted text or long number, except those in `public`."""
    kept = {form for word in public for form in (str(word), repr(str(word)))}
    return re.sub(f"{_QUOTED}|{_LONG_NUMBER}", lambda found: found[0] if found[0] in kept else WITHHELD, text)


def own_words(error: BaseException) -> str:
    """Its message without the reasons that a model or a library gave, which may quote a row in any form."""
    text = str(error)
    for reason in foreign_reasons(error):
        if (start := text.find(reason[:_OPENING])) >= 0:
            text = text[:start] + WITHHELD + text[start + len(commonprefix([text[start:], reason])) :]  # noqa: RUF071 (no paths)
    return text
