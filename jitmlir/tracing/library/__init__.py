"""NumPy's wider API, written in the NumPy that the tracer already knows, and traced like the user's code.

A composition takes the real function's arguments under their real names. It `require`s whatever it
relies on before it writes to an argument. If that fails, or it raises, NumPy's own function is called
instead, so a composition never has to imitate an error. Each module here is one family,
apart from `arguments` and `intrinsics`, which they share.
"""

from __future__ import annotations

import functools
import importlib
import os
import pkgutil
from collections.abc import Callable, Sequence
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
            if name is not None:
                _METHODS[owner, name] = composition
        return composition

    return declare


def require(condition: Any) -> None:
    """Leave the call to NumPy unless this holds. The tracer handles it, so this body never runs."""
    raise NotImplementedError


def raises_unless(condition: Any) -> None:
    """Like `require`, where the real function would raise: so its error comes through under `strict` too."""
    raise NotImplementedError


def call_loop(
    name: str,
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    *,
    raises_if_invalid: bool = False,
    may_raise: bool = False,
    overwrites: bool = False,
) -> None:
    """Fill new arrays by one of NumPy's private generalised ufuncs, such as "linalg.inv" or "fft.fft".

    The options say that the real function turns the invalid flag into an error and ignores the others;
    that the loop itself may set an exception; and that it writes to its inputs.
    """
    raise NotImplementedError


def sorted_rows(a: Any, stable: bool = False, *, positions: bool = False) -> Any:
    """A copy of an array sorted along its last axis, or the positions that would sort it."""
    raise NotImplementedError


def look_up(table: Any, positions: Any) -> Any:
    """`table[positions]`, for a vector and integer positions that are certain to be from 0 to its last."""
    raise NotImplementedError


def tally(totals: Any, positions: Any, weights: Any = None) -> None:
    """`np.add.at` on vectors, with no warnings, for positions as in `look_up`. Weights default to 1."""
    raise NotImplementedError


#: The functions above that the tracer handles itself, by id.
INTRINSICS = set(map(id, (require, raises_unless, call_loop, sorted_rows, look_up, tally)))


def holds(filename: str) -> bool:
    return filename.startswith(_FOLDER)


@functools.cache
def tables() -> tuple[dict[int, tuple[Any, Callable[..., Any]]], dict[tuple[str, str], Callable[..., Any]]]:
    """The functions by id, and the methods by the names of their class and themselves."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return _FUNCTIONS, _METHODS
