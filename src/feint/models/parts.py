"""Every object that a loaded model holds."""

from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

_WITHOUT_PARTS = (str, bytes, int, float, np.generic, type, ModuleType, FunctionType, type(None))


def parts_of(model: Any) -> Iterator[Any]:
    """The model too, and each part once, at any depth."""
    seen: dict[int, Any] = {}
    waiting = [model]
    while waiting:
        if isinstance(part := waiting.pop(), _WITHOUT_PARTS) or id(part) in seen:
            continue
        seen[id(part)] = part
        yield part
        if isinstance(part, dict):
            waiting += dict.values(part)
        elif isinstance(part, list | tuple | set | frozenset):
            waiting += part
        elif isinstance(part, np.ndarray) and part.dtype == object:
            waiting += np.asarray(part).flat
        waiting += getattr(part, "__dict__", {}).values()
