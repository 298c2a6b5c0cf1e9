"""Keeps the compiler's own work from giving warnings, or setting off the garbage collector."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any


@contextmanager
def quietly() -> Iterator[None]:
    """Unlike `warnings.catch_warnings`, this lets Python remember which warnings it has already shown."""
    filters: Any = warnings.filters
    entry = ("ignore", None, Warning, None, 0)
    filters.insert(0, entry)
    try:
        yield
    finally:
        with suppress(ValueError):  # another thread may have reset the filters
            filters.remove(entry)


@contextmanager
def without_collections() -> Iterator[None]:
    """Loading and compiling make many objects that all stay in use, so looking for garbage is a waste."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
