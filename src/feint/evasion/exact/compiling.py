"""Numba settings for the kernels. Proofs and missing values depend on exact floats, so there is no fastmath."""

import gc
import hashlib
import logging
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numpy as np
from numba import njit
from numba.core import event

from feint.core.compiling import cached_njit

F = TypeVar("F", bound=Callable[..., Any])

_INNER = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "error_model": "numpy"}


def kernel(function: F) -> F:
    """Compile a function that only other kernels call."""
    return cast(F, njit(**_INNER)(function))


def leaf_kernel(function: F) -> F:
    """The same for one that makes no array. Without reference counting it compiles and runs faster."""
    return cast(F, njit(_nrt=False, **_INNER)(function))


def constants(*numbers: int) -> Any:
    """For passing between kernels. Numba would compile a kernel afresh for each plain int that it is passed."""
    return np.array(numbers, dtype=np.int64)


def inlined(function: F) -> F:
    """For a kernel with one caller. Each level of calls optimizes everything beneath it again, so this saves one."""
    return cast(F, njit(inline="always")(function))


def entry_point(function: F, reorders_sums: bool = False) -> F:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    # Numba checks only the entry point's own file for changes, so the cache's name covers the kernels' too.
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    settings = {"no_cfunc_wrapper": True, "error_model": "numpy", "fastmath": {"reassoc"} if reorders_sums else False}
    dispatcher = cached_njit(function, nogil=True, **settings)
    _announcer.entry_points.append(dispatcher)
    return dispatcher


def approximate_entry_point(function: F) -> F:
    """The same for one that no proof rests on. It may add in any order, and so in vectors.

    No loop in it may both add up and write to an array. Such a loop picks its order by where the arrays lie in memory,
    and runs would not repeat.
    """
    return entry_point(function, reorders_sums=True)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the wait, once, when an entry point is not in the cache."""

    def __init__(self) -> None:
        self.entry_points: list[Any] = []
        self.announced = self.was_collecting = False
        self.seconds = 0.0

    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"] in self.entry_points:
            if not self.announced:
                logging.getLogger("feint").warning(
                    "Compiling Feint's search. This happens once, and takes up to 20 seconds."
                )
            # The compiler makes millions of objects, and collecting among them is much of its time.
            self.announced, self.was_collecting = True, gc.isenabled()
            gc.disable()
            self.seconds -= time.monotonic()

    def on_end(self, ended: Any) -> None:
        if ended.data["dispatcher"] in self.entry_points:
            self.seconds += time.monotonic()
            if self.was_collecting:
                gc.enable()


def working_time() -> float:
    """A clock for time limits, which stands still while kernels compile."""
    return time.monotonic() - _announcer.seconds


@cache
def _digest(package: Path) -> str:
    """Kernels call only those of their own package and of this one."""
    sources = (path.read_bytes() for folder in (package, Path(__file__).parent) for path in sorted(folder.glob("*.py")))
    compiled = (text for text in sources if b"exact.compiling import" in text or b"compiled kernels" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:12]


_announcer = _Announcer()
event.register("numba:compile", _announcer)
