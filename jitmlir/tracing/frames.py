"""The calls in progress, while tracing."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Protocol, TypeAlias

from jitmlir.ir.core import Value
from jitmlir.support.location import Location
from jitmlir.support.markers import UNBOUND
from jitmlir.syntax.scope import Definition, Names
from jitmlir.tracing import library, prelude
from jitmlir.tracing.guards import Binding, Guards, Source
from jitmlir.tracing.values import AVal, Boxed, Instance, Lazy

if TYPE_CHECKING:
    from jitmlir.tracing.joins import Join


class Handlers(Protocol):
    """An open `try` statement, in the part of it that is protected."""

    conditions: int  # how many run-time branches were open round it

    def catch(self, error: Boxed) -> None:
        """Go to the handler for the exception, if that is compiled."""

    def replay(self, function: Callable[..., object], *arguments: AVal) -> NoReturn:
        """Call a function that is expected to raise, and throw what it does."""


class Frame:
    """A call being traced."""

    def __init__(self, definition: Definition, function: Source, parent: Frame | None) -> None:
        self.definition, self.locals = definition, definition.locals
        self.function = function  # the real function whose globals and closure it sees
        self.parent = parent  # the frame that it was defined in, if that was traced
        self.variables: dict[str, AVal] = {}
        self.called_from: Location | None = None
        self.is_in_library = library.holds(definition.filename)  # or else has been called from there
        self.is_implied = definition.is_comprehension or prelude.holds(definition.filename)  # not written out
        self.draws = function.value.__globals__.get("__name__") == "random"  # so it needs libm's very bits
        self.size_on_entry = 0  # that of the trace
        self.on_yield: Callable[[AVal], None] | None = None  # traces the body of the loop over a generator
        self.returns: Join | None = None  # None in the outermost call, where a return is an exit
        self.loops: list[tuple[Join, Join]] = []  # where break and continue go

        self.tries: list[Handlers] = []  # those that are open
        self.handling: dict[ast.ExceptHandler, Boxed] = {}  # the open `except` blocks, with their exceptions
        self.is_unwinding = False  # in a `finally` block, by way of a jump
        self.composing: Lazy | None = None  # the real call that a composition is being traced for
        # The subscripts that follow each call; the keys that a composition has relied on; and its result.
        self.subscripts: dict[ast.AST | None, list[ast.Subscript]] = {}
        self.promises: dict[ast.Subscript, tuple[AVal]] = {}
        self.partly_filled: AVal = None
        # For each open `np.errstate` block: the flags before it, and those that it ignores.
        self.errstates: list[tuple[Value, int]] = []

        # Enough for Python to take over in the middle of a statement.
        self.statement: ast.stmt | None = None
        self.evaluated: list[tuple[Any, AVal]] = []
        self.calling: ast.AST | None = None  # the part that is being called, unless Python could not go on
        self.then: Lazy | None = None  # makes the function that the result of that call must go through
        self.iterating: dict[ast.For, tuple[AVal, AVal]] = {}  # each iterable, and how much of it is spent

    @contextmanager
    def passing_through(self, function: Callable[..., object], *arguments: AVal) -> Iterator[None]:
        """Should Python finish the call in the body, it gives the function these, and then the result."""
        self.then = Lazy(functools.partial, function, *arguments)
        try:
            yield
        finally:
            self.then = None

    def scope_of(self, name: str) -> Frame | None:
        """The traced frame that holds a variable, if any does."""
        if name in self.locals:  # a comprehension's own may have the name of a global
            return self
        if name in self.definition.globals:
            return None
        return self.parent.scope_of(name) if self.parent else None


class Field(NamedTuple):
    """An attribute of an object that exists at trace time only."""

    instance: Instance
    name: str


class Local(NamedTuple):
    """A variable of an outer frame that has been assigned: by a closure, or by a loop over a generator."""

    frame: Frame
    name: str


#: A variable of the current frame, or one that all frames share.
Key: TypeAlias = str | Binding | Field | Local


class Shared:
    """The variables outside every frame that the traced code assigns: globals, cells and attributes."""

    def __init__(self, guards: Guards) -> None:
        self._guards = guards
        self.bindings: list[Binding] = []
        self.values: dict[Key, AVal] = {}  # on the current path. One that is absent is as it was at first.
        self.private: Names = frozenset()  # the cells that no other thread can see
        self.on_entry: dict[Binding, AVal] = {}  # the values that those which have been read started with
        self.published: set[Binding] = set()  # those that a safepoint may have stored by now
        self.in_loops: dict[ast.stmt, list[Key]] = {}  # those that each loop has been found to assign

    def find(self, binding: Binding) -> Binding | None:
        """The same variable, if it is assigned by any route."""
        rivals = (ours for ours in self.bindings if ours[1:] == binding[1:])
        alike = (ours for ours in rivals if type(ours.holder.value) is type(binding.holder.value))
        return next((ours for ours in alike if self._guards.same_object(ours.holder, binding.holder)), None)

    def assign(self, binding: Binding, value: AVal) -> None:
        if (ours := self.find(binding)) is None:
            self.bindings.append(ours := binding)
        self.values[ours] = value

    def is_contested(self, binding: Binding) -> bool:
        return binding.how != "contents" or binding.name not in self.private

    def assigned(self) -> dict[Binding, AVal]:
        """The values that the real variables may not hold yet."""
        values = {binding: self.values.get(binding, UNBOUND) for binding in self.bindings}
        return {
            binding: value
            for binding, value in values.items()
            if value is not UNBOUND
            and (binding in self.published or value is not self.on_entry.get(binding, UNBOUND))
        }

    def fields(self, instance: Instance) -> dict[str, AVal]:
        """Its attributes on the current path."""
        later = self.values.items() if instance.is_shared else ()
        return instance.fields | {
            key.name: x for key, x in later if type(key) is Field and key.instance is instance
        }


def value_in(variables: Mapping[Key, AVal], key: Key) -> AVal:
    """What a variable holds on a path that ends with these."""
    if isinstance(key, Field | Local) and key not in variables:
        return (key.instance.fields if isinstance(key, Field) else key.frame.variables).get(key.name, UNBOUND)
    return variables.get(key, UNBOUND)
