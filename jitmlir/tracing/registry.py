"""All that the tracer knows of functions and of their like among members, in one table."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType
from typing import Any, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Rule(NamedTuple):
    """`function` takes the trace, then the arguments of the real function under their real names."""

    function: Callable[..., Any]
    takes_unions: bool = False
    is_property: bool = False


class Entry:
    """The ways to trace a call, in the order in which they are tried."""

    definition: Callable[..., Any] | None = None  # the user's own composition
    shape_rule: Callable[..., Any] | None = None  # the user's, for a function to call back
    rule: Rule | None = None
    is_folded = False  # it has no effects and an immutable or fresh result, so it may run while tracing
    composition: Callable[..., Any] | None = None  # the library's
    is_called_back = False  # it has no effects, and its result is new and of a shape that data cannot change

    def __init__(self, subject: object) -> None:
        self.subject = subject  # held, so that its id stays its own


#: By the id of a function, since not every callable can be hashed; or by a type and a member's name.
#: The members of `np.generic` serve arrays and NumPy scalars alike.
ENTRIES: dict[int | tuple[type, str], Entry] = {}
TAUGHT: dict[int, Entry] = {}  # those that `define` has filled in
_UNKNOWN = Entry(None)


def entry(subject: object, member: str | None = None) -> Entry:
    """The entry to fill in for a function, or for a member of a type."""
    return ENTRIES.setdefault(_key(subject, member), Entry(subject))


def is_scipys(function: object) -> bool:
    kind = type(function)
    is_multimethod = type(kind) is type and kind.__module__ == "uarray"  # as those of `scipy.fft` are
    return (kind is FunctionType or is_multimethod) and str(function.__module__).startswith("scipy.")


def is_of_labelled_arrays(function: object) -> bool:
    return type(function) is FunctionType and str(function.__module__).startswith(("pandas", "xarray."))


def find(subject: Any, member: str | None = None) -> Entry:
    return ENTRIES.get(_key(subject, member), _UNKNOWN)


def _key(subject: Any, member: str | None) -> int | tuple[type, str]:
    return id(subject) if member is None else (subject, member)


def rule(*functions: object, takes_unions: bool = False, method: str | None = None) -> Callable[[F], F]:
    """Declare the rule for these functions, and for the array method that takes the same arguments."""
    from numpy import generic  # `define` must not load NumPy

    def declare(function: F) -> F:
        for one in [*map(entry, functions), *([entry(generic, method)] if method else [])]:
            one.rule = Rule(function, takes_unions)
        return function

    return declare


def member(owner: type, name: str, is_property: bool = False) -> Callable[[F], F]:
    def declare(function: F) -> F:
        entry(owner, name).rule = Rule(function, is_property=is_property)
        return function

    return declare


def intrinsic(function: Callable[..., Any]) -> Any:
    """A rule that compositions call by name, for what NumPy cannot say. They leave out its first argument."""
    return Rule(function)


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
        taught = TAUGHT[id(function)] = entry(function)
        taught.definition, taught.shape_rule = (None, definition) if shape_only else (definition, None)
        return definition

    return register
