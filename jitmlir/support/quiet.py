"""Keeps the compiler's own work from giving warnings, or setting off the garbage collector."""

from __future__ import annotations

import gc
import re
import sys
import warnings
from _thread import _local  # which is `threading.local`, and costs nothing to import
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

#: A threshold for the collector that compiling seldom reaches, and that no program would choose.
_SELDOM = 10_000_019

#: Whether each context has warning filters of its own, as is usual without the GIL.
FILTERS_FOLLOW_CONTEXT = bool(getattr(sys.flags, "context_aware_warnings", False))


def warning_filters() -> Any:
    return vars(warnings)["_get_filters"]() if FILTERS_FOLLOW_CONTEXT else warnings.filters


class _ThreadPattern(_local):
    """A warning filter's pattern that matches nothing, except in a thread that gives it another `match`.

    That must be built in. Python code would let threads switch, and the filters move, during a search.
    """

    pattern = "(?!)"
    match: Callable[[str], object] = frozenset[str]().__contains__

    def __reduce__(self) -> tuple[Any, ...]:
        return re.compile, (self.pattern,)  # scikit-learn sends the filters to its workers


@contextmanager
def quietly() -> Iterator[None]:
    """Ignore this thread's warnings. Unlike `catch_warnings`, Python remembers which it has already shown."""
    filters = warning_filters()
    message = _ThreadPattern()
    entry = ("ignore", message, Warning, None, 0)
    message.match = re.compile("").match
    try:
        filters.insert(0, entry)
        yield
    finally:
        del message.match  # another thread may have copied the filters
        with suppress(ValueError):  # or reset them
            filters.remove(entry)


@contextmanager
def without_collections() -> Iterator[None]:
    """Loading and compiling make many objects that all stay in use, so looking for garbage is a waste.

    This moves the threshold, because a program's `gc.disable()` could not be told from our own.
    """
    usual = gc.get_threshold()[0]
    if not 0 < usual < _SELDOM:
        yield
        return
    try:
        gc.set_threshold(_SELDOM)
        yield
    finally:
        if gc.get_threshold()[0] == _SELDOM:
            gc.set_threshold(usual)


def advise(message: str, stacklevel: int) -> None:
    """Warn, unless the filters would make that an error: the plain function would not have raised."""
    with suppress(UserWarning):
        warnings.warn(message, UserWarning, stacklevel=stacklevel + 1)
