"""Tells the user's own code from ours, from Python's and from installed packages."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable

#: Windows keeps its extension modules beside it.
_STANDARD_LIBRARY = (
    os.path.dirname(os.__file__) + os.sep,
    os.path.join(os.path.dirname(os.path.dirname(os.__file__)), "DLLs", ""),
)
_THIS_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

#: The installed packages that count as the user's own.
INCLUDED: list[str] = []


def include(packages: Iterable[str]) -> None:
    INCLUDED.extend([name for name in packages if name not in INCLUDED])
    is_users.cache_clear()


def is_the_compilers(filename: str) -> bool:
    return filename.startswith(_THIS_PACKAGE)


def installed_module(filename: str) -> str:
    """Its dotted name, or nothing if it is not installed."""
    parts = filename.removesuffix(".py").split(os.sep)
    roots = [n for n, part in enumerate(parts) if part in ("site-packages", "dist-packages")]
    return ".".join(parts[roots[-1] + 1 :]) if roots else ""


@functools.cache
def is_users(filename: str) -> bool:
    if module := installed_module(filename):
        return f"{module}.".startswith(tuple(f"{name}." for name in INCLUDED))
    return not filename.startswith((*_STANDARD_LIBRARY, _THIS_PACKAGE, "<frozen "))
