"""Numba settings for the kernels."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile a function that only other kernels call."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    return cast(F, njit(**options)(function))


def entry_point(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    # Numba checks only the entry point's own file for changes, so the cache's name covers the kernels' too.
    function.__qualname__ += f"_{_SOURCES}"
    return cast(F, njit(cache=True, nogil=True, no_cfunc_wrapper=True, error_model="numpy")(function))


def _digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    return hashlib.sha256(b"".join(text for text in sources if b"@kernel" in text or b"NamedTuple" in text)).hexdigest()


_SOURCES = _digest()[:12]
