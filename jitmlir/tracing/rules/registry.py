"""The tables that lead from a function or an attribute to its rule."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import outside
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import attempt, children, is_concrete, python_type, rebuilt

F = TypeVar("F", bound=Callable[..., Any])


class Rule(NamedTuple):
    """`function` takes the trace, then the arguments of the real function under their real names."""

    function: Callable[..., Any]
    takes_unions: bool = False
    is_property: bool = False


FUNCTIONS: dict[Any, Rule] = {}

#: By type and name. Those under `np.generic` serve arrays and NumPy scalars alike.
MEMBERS: dict[tuple[type, str], Rule] = {}


def rule(*functions: Any, method: str | None = None, takes_unions: bool = False) -> Callable[[F], F]:
    """Declare the rule for these functions, and for the array method that takes the same arguments."""

    def declare(function: F) -> F:
        entry = Rule(function, takes_unions)
        FUNCTIONS.update(dict.fromkeys(functions, entry))
        if method is not None:
            MEMBERS[np.generic, method] = entry
        return function

    return declare


def member(owner: type, name: str, is_property: bool = False) -> Callable[[F], F]:
    def declare(function: F) -> F:
        MEMBERS[owner, name] = Rule(function, is_property=is_property)
        return function

    return declare


#: Functions with no effects and an immutable or fresh result, which may run while tracing.
_PURE = {
    *(str, repr, slice, sorted, ord, chr),
    *(np.dtype, np.finfo, np.iinfo, np.promote_types, np.issubdtype, np.broadcast_shapes),
    *(function for function in vars(math).values() if callable(function)),
}


def is_pure(function: Any) -> bool:
    return function in _PURE or getattr(function, "__objclass__", None) is str


def constant(t: Trace, value: Any, purpose: str) -> Any:
    """A number, or a nest of containers of them, as known now."""
    value = rebuilt(t.pin(outside.opened(t, value), purpose), lambda item: constant(t, item, purpose))
    if not is_concrete(value):
        raise Unsupported(outside.unfit("{} as " + purpose, value))
    return value


def _has_tuple_subclass(t: Trace, value: Any) -> bool:
    if outside.is_sequence(value) and python_type(value) not in (tuple, list):
        return True
    return any(_has_tuple_subclass(t, child) for child in children(outside.opened(t, value)))


def fold(t: Trace, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    given = tuple(args), kwargs
    args, kwargs = constant(t, given, f"an argument of {function.__name__}")
    result = attempt(function, *args, **kwargs)
    if isinstance(result, str | list) and _has_tuple_subclass(t, given):  # whose constant is a plain tuple
        raise Unsupported(f"a named tuple as an argument of {function.__name__}")
    return t.created(result) if isinstance(result, list | dict) else result
