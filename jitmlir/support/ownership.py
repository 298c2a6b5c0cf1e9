"""Tells the user's own code from ours, from Python's and from installed packages."""

from __future__ import annotations

import functools
import os

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


_THIS_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def is_the_compilers(filename: str) -> bool:
    return filename.startswith(_THIS_PACKAGE)


@functools.cache
def is_users(filename: str) -> bool:
    is_installed = not {"site-packages", "dist-packages"}.isdisjoint(filename.split(os.sep))
    return not (is_installed or filename.startswith((_STANDARD_LIBRARY, _THIS_PACKAGE, "<frozen ")))
