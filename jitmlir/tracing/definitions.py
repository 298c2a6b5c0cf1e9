"""Functions that the compiler has been taught, by the user or by `jitmlir.tracing.library`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

#: By the id of the function, which each entry keeps alive. Not every callable can be hashed.
COMPOSITIONS: dict[int, tuple[Any, Callable[..., Any]]] = {}
SHAPE_RULES: dict[int, tuple[Any, Callable[..., Any]]] = {}


def define(function: Any, /, *, shape_only: bool = False) -> Callable[[F], F]:
    """Teach the compiler a function that has no side effects. Decorates one that takes the same arguments.

    The decorated function is compiled in its place, and must compute the same. With `shape_only`, it
    need only give a result of the same shape and dtype; the real function is then called from the
    compiled code, which carries on round it.
    """
    if not callable(function):
        raise TypeError(f"jitmlir.define takes the function to teach, not {function!r}")
    if not isinstance(shape_only, bool):
        raise TypeError(f"shape_only must be True or False, not {shape_only!r}")

    def register(definition: F) -> F:
        if not hasattr(definition, "__code__"):
            raise TypeError(f"jitmlir.define decorates a function written in Python, not {definition!r}")
        (COMPOSITIONS if shape_only else SHAPE_RULES).pop(id(function), None)
        (SHAPE_RULES if shape_only else COMPOSITIONS)[id(function)] = (function, definition)
        return definition

    return register
