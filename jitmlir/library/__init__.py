"""NumPy's wider API, written in the NumPy that the tracer already knows, and traced like the user's code.

A composition takes the real function's arguments under their real names. It `require`s whatever it
relies on before it writes to an argument. If that fails, or it raises, NumPy's own function is called
instead, so a composition never has to imitate an error. Each module here is one family.
"""

from __future__ import annotations

import functools
import importlib
import os
import pkgutil
from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_FOLDER = os.path.dirname(__file__) + os.sep

_FUNCTIONS: dict[int, tuple[Any, Callable[..., Any]]] = {}
_METHODS: dict[tuple[str, str], Callable[..., Any]] = {}


def composes(*functions: Any, method: str | None = None, ufunc_method: str | None = None) -> Callable[[F], F]:
    """Declare a composition. For an object such as `np.mgrid`, it takes the subscript."""

    def declare(composition: F) -> F:
        _FUNCTIONS.update((id(function), (function, composition)) for function in functions)
        for owner, name in (("ndarray", method), ("ufunc", ufunc_method)):
            _METHODS.update({(owner, name): composition} if name else {})
        return composition

    return declare


def require(condition: Any) -> None:
    """Leave the call to NumPy unless this holds. The tracer handles it, so this body never runs."""
    raise NotImplementedError


def holds(filename: str) -> bool:
    return filename.startswith(_FOLDER)


@functools.cache
def tables() -> tuple[dict[int, tuple[Any, Callable[..., Any]]], dict[tuple[str, str], Callable[..., Any]]]:
    """The functions by id, and the methods by the names of their class and themselves."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _FUNCTIONS, _METHODS
