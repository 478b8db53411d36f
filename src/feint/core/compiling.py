"""Numba's cache on disk, wherever there is a folder for it."""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar, cast

from numba import njit

F = TypeVar("F", bound=Callable[..., Any])


def cached_njit(function: F, **settings: Any) -> F:
    """`njit(cache=True)`, which by itself fails where neither the install nor the home folder can be written."""
    try:
        return cast(F, njit(cache=True, **settings)(function))
    except RuntimeError:
        _warn_once()
        return cast(F, njit(**settings)(function))


@cache
def _warn_once() -> None:
    logging.getLogger("feint").warning(
        "There is no folder to keep compiled code in, so each run compiles again. Name one in NUMBA_CACHE_DIR."
    )
