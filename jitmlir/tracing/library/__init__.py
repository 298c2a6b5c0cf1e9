"""NumPy's wider API, written in the NumPy that the tracer already knows, and traced like the user's code.

A composition takes the real function's arguments under their real names. It `require`s whatever it
relies on before it writes to an argument. If that fails, or it raises, NumPy's own function is called
instead, so a composition never has to imitate an error. Each module here is one family,
apart from `arguments`, which they share, and `called_back`.
"""

from __future__ import annotations

import functools
import importlib
import os
import pkgutil
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from jitmlir.tracing import registry

F = TypeVar("F", bound=Callable[..., Any])

_FOLDER = os.path.dirname(__file__) + os.sep


def composes(*functions: Any, method: str | None = None, ufunc_method: str | None = None) -> Callable[[F], F]:
    """Declare a composition. For an object such as `np.mgrid`, it takes the subscript."""

    def declare(composition: F) -> F:
        members = [
            registry.entry(*pair) for pair in ((np.ndarray, method), (np.ufunc, ufunc_method)) if pair[1]
        ]
        for entry in [*map(registry.entry, functions), *members]:
            entry.composition = composition
        return composition

    return declare


def holds(filename: str) -> bool:
    return filename.startswith(_FOLDER)


@functools.cache
def _load(with_random: bool) -> None:
    for module in pkgutil.iter_modules(__path__):
        if with_random or module.name not in ("distributions", "sampling"):
            importlib.import_module(f"{__name__}.{module.name}")


def find(subject: object, member: str | None = None) -> registry.Entry:
    """`registry.find`, with the library loaded. A function that needs only the core never waits for that."""
    _load("numpy.random" in sys.modules)  # which NumPy loads on demand
    return registry.find(subject, member)
