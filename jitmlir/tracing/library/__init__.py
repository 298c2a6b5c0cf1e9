"""NumPy's wider API, written in the NumPy that the tracer already knows, and traced like the user's code.

A composition takes the real function's arguments under their real names. It `require`s whatever it
relies on before it writes to an argument. If that fails, or it raises, NumPy's own function is called
instead, so a composition never has to imitate an error. Each module here is one family,
apart from `arguments`, which they share, and `called_back`. Those for SciPy are in `scipy/`,
and those for pandas and xarray in `labelled/`.
"""

from __future__ import annotations

import functools
import importlib
import os
import pkgutil
import sys
from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

import numpy as np

from jitmlir.support.ownership import is_users
from jitmlir.tracing import registry
from jitmlir.tracing.library import called_back, labelled, scipy

F = TypeVar("F", bound=Callable[..., Any])

_FOLDER = os.path.dirname(__file__) + os.sep

#: Where the types of NumPy's and SciPy's callables come from.
_PACKAGES = ("numpy", "scipy", "builtins", "uarray", "_cython")


def composes(*functions: Any, method: str | None = None, ufunc_method: str | None = None) -> Callable[[F], F]:
    """Declare a composition. For an object such as `np.mgrid`, it takes the subscript."""

    def declare(composition: F) -> F:
        members = [
            registry.entry(*pair) for pair in ((np.ndarray, method), (np.ufunc, ufunc_method)) if pair[1]
        ]
        for entry in [*map(registry.entry, filter(_is_the_librarys, functions)), *members]:
            entry.composition = composition
        return composition

    return declare


def _is_the_librarys(function: object) -> bool:
    """The program may have put something of its own in its place before these modules were loaded."""
    if type(function) is FunctionType:
        return not is_users(function.__code__.co_filename)
    return type(function).__module__.partition(".")[0].startswith(_PACKAGES)


def holds(filename: str) -> bool:
    return filename.startswith(_FOLDER)


@functools.cache
def _load(with_random: bool, of_scipy: tuple[str, ...], of_labelled: tuple[str, ...]) -> None:
    called_back.declare()
    for name in of_scipy:
        importlib.import_module(f"{scipy.__name__}.{name}")
    for name in of_labelled:
        importlib.import_module(f"{labelled.__name__}.{name}")
    for module in pkgutil.iter_modules(__path__):
        if with_random or module.name not in ("distributions", "sampling"):
            importlib.import_module(f"{__name__}.{module.name}")


def find(subject: object, member: str | None = None) -> registry.Entry:
    """`registry.find`, with the library loaded. A function that needs only the core never waits for that."""
    # NumPy loads `random` on demand.
    _load("numpy.random" in sys.modules, scipy.in_use(), labelled.in_use())
    if registry.is_scipys(subject) and called_back.is_listed(subject):
        registry.entry(subject).is_called_back = True
    return registry.find(subject, member)
