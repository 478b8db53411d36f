"""Numba settings for the detectors' loops. The cache watches one file, so a kernel calls none in another."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

from feint.core.compiling import cached_njit

F = TypeVar("F", bound=Callable[..., Any])

_SETTINGS = {"nogil": True, "error_model": "numpy"}


def compiled(function: F) -> F:
    """For one that Python calls. It is cached on disk."""
    return cached_njit(function, **_SETTINGS)


def compiled_without_nan(function: F) -> F:
    """The same for one that meets no NaN and ignores the sign of zero, so that it can compare in vectors."""
    return cached_njit(function, fastmath={"nnan", "nsz"}, **_SETTINGS)


def inner(function: F) -> F:
    """For one that only kernels call, and that makes no array."""
    return cast(F, njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)(function))
