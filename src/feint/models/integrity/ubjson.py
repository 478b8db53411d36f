"""Universal Binary JSON, as XGBoost writes it."""

from io import BytesIO
from struct import Struct
from typing import Any

import numpy as np

from feint.models.integrity.trees import ensure

_CODES = {b"i": "b", b"U": "B", b"C": "B", b"I": "h", b"l": "i", b"L": "q", b"d": "f", b"D": "d"}
_NUMBERS = {marker: Struct(f">{code}") for marker, code in _CODES.items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}


def parse_ubjson(content: bytes) -> Any:
    stream = BytesIO(content)

    def take(size: int) -> bytes:
        ensure(0 <= size <= len(content) and len(piece := stream.read(size)) == size, "it is cut short")
        return piece

    def number(marker: bytes) -> Any:
        ensure(marker in _NUMBERS, f"byte {stream.tell()} is not valid UBJSON")
        return _NUMBERS[marker].unpack(take(_NUMBERS[marker].size))[0]

    def value(marker: bytes) -> Any:
        if marker == b"{":
            members: dict[str, Any] = {}
            while (marker := take(1)) != b"}":
                ensure((key := text(marker)) not in members, "it repeats a key")
                members[key] = value(take(1))
            return members
        if marker == b"[":
            return array(take(1))
        return text(take(1)) if marker == b"S" else _CONSTANTS[marker] if marker in _CONSTANTS else number(marker)

    def text(marker: bytes) -> str:
        return take(number(marker)).decode(errors="replace")

    def array(marker: bytes) -> Any:
        if marker == b"$":
            ensure((kind := take(1)) in _NUMBERS and take(1) == b"#", f"byte {stream.tell()} is not valid UBJSON")
            return np.frombuffer(take(number(take(1)) * _NUMBERS[kind].size), _NUMBERS[kind].format)
        if marker == b"#":
            return [value(take(1)) for _ in range(number(take(1)))]
        items = []
        while marker != b"]":
            items.append(value(marker))
            marker = take(1)
        return items

    return value(take(1))
