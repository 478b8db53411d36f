"""Just enough of FlatBuffers to look at a table's numbers and lists, by each field's position in its schema."""

from dataclasses import dataclass

import numpy as np

from feint.models.integrity.trees import ensure


@dataclass(frozen=True)
class FlatTable:
    content: bytes
    start: int

    @classmethod
    def at_offset(cls, content: bytes, place: int) -> "FlatTable":
        return cls(content, place + _number(content, place, "<u4"))

    def integer(self, field: int, default: int) -> int:
        return default if (place := self._place(field)) is None else _number(self.content, place, "<i4")

    def table(self, field: int) -> "FlatTable":
        ensure((place := self._place(field)) is not None, "a part of it is absent")
        return self.at_offset(self.content, place or 0)

    def numbers(self, field: int, dtype: str) -> np.ndarray:
        first, count = self._list(field)
        return _numbers(self.content, first, dtype, count)

    def tables(self, field: int) -> list["FlatTable"]:
        first, count = self._list(field)
        return [self.at_offset(self.content, first + 4 * i) for i in range(count)]

    def _list(self, field: int) -> tuple[int, int]:
        if (place := self._place(field)) is None:
            return 0, 0
        start = place + _number(self.content, place, "<u4")
        return start + 4, _number(self.content, start, "<u4")

    def _place(self, field: int) -> int | None:
        directory, entry = self.start - _number(self.content, self.start, "<i4"), 4 + 2 * field
        is_listed = entry < _number(self.content, directory, "<u2")
        return (
            self.start + offset if is_listed and (offset := _number(self.content, directory + entry, "<u2")) else None
        )


def _numbers(content: bytes, place: int, dtype: str, count: int) -> np.ndarray:
    ensure(0 <= place <= len(content) - count * np.dtype(dtype).itemsize, "it is cut short")
    return np.frombuffer(content, dtype, count, place)


def _number(content: bytes, place: int, dtype: str) -> int:
    return int(_numbers(content, place, dtype, 1)[0])
