"""Numba settings for the kernels. None uses fastmath, since proofs and missing values depend on exact floats."""

import gc
import hashlib
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def kernel(function: F) -> F:
    """Compile a function that only other kernels call."""
    return cast(F, njit(**_INNER)(function))


def leaf_kernel(function: F) -> F:
    """The same for one that makes no array. Without reference counting it compiles and runs faster."""
    return cast(F, njit(_nrt=False, **_INNER)(function))


def inlined(function: F) -> F:
    """For a kernel with one caller. Each level of calls optimizes everything beneath it again, so this saves one."""
    return cast(F, njit(inline="always")(function))


def entry_point(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    # Numba checks only the entry point's own file for changes, so the cache's name covers the kernels' too.
    function.__qualname__ += f"_{_SOURCES}"
    dispatcher = njit(cache=True, nogil=True, no_cfunc_wrapper=True, error_model="numpy")(function)
    _announcer.entry_points.append(dispatcher)
    return cast(F, dispatcher)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when an entry point is not in the cache."""

    def __init__(self) -> None:
        self.entry_points: list[Any] = []
        self.announced = self.was_collecting = False

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] in self.entry_points:
            if not self.announced:
                logging.getLogger("feint").warning("Compiling Feint's search. This happens once: about 20 seconds.")
            # The compiler makes millions of objects, and collecting among them is much of its time.
            self.announced, self.was_collecting = True, gc.isenabled()
            gc.disable()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] in self.entry_points and self.was_collecting:
            gc.enable()


def _digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].glob("*/*.py")))
    compiled = (text for text in sources if b"exact.compiling import" in text or b"compiled kernels" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


_SOURCES = _digest()
_announcer = _Announcer()
event.register("numba:compile", _announcer)
