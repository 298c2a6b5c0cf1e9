"""The calls in progress, while tracing."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from jitmlir.ir.core import Location, Value
from jitmlir.support.markers import UNBOUND
from jitmlir.syntax.scope import Definition, Names
from jitmlir.tracing.guards import Binding, Guards, Source
from jitmlir.tracing.values import AVal

if TYPE_CHECKING:
    from jitmlir.tracing.joins import Join


class Frame:
    """A call being traced, or a comprehension."""

    def __init__(
        self, definition: Definition, function: Source, parent: Frame | None, locals_: Names
    ) -> None:
        self.definition, self.locals = definition, locals_
        self.function = function  # the real function whose globals and closure it sees
        self.parent = parent  # the frame that it was defined in, if that was traced
        self.variables: dict[str, AVal] = {}
        self.called_from: Location | None = None
        self.returns: Join | None = None  # None in the outermost call, where a return is an exit
        self.loops: list[tuple[Join, Join]] = []  # where break and continue go

        # For each open `np.errstate` block: the flags before it, and those that it ignores.
        self.errstates: list[tuple[Value, int]] = []

        # Enough for Python to take over in the middle of a statement.
        self.statement: ast.stmt | None = None
        self.evaluated: list[tuple[ast.expr, AVal]] = []
        self.calling: ast.expr | None = None
        self.iterating: dict[ast.For, tuple[AVal, AVal]] = {}  # each iterable, and how much of it is spent

    def scope_of(self, name: str) -> Frame | None:
        """The traced frame that holds a variable, if any does."""
        if name in self.locals:  # a comprehension's own may have the name of a global
            return self
        if name in self.definition.globals:
            return None
        return self.parent.scope_of(name) if self.parent else None


class Shared:
    """The globals and closure variables that the outermost frame assigns, and holds as its own."""

    def __init__(self, guards: Guards, frames: list[Frame]) -> None:
        self._guards, self._frames = guards, frames
        self.bindings: dict[str, Binding] = {}
        self.private: Names = frozenset()  # those that no other thread can see
        self.on_entry: dict[str, AVal] = {}  # the values that those which have been read started with
        self.published: set[str] = set()  # those that a safepoint may have stored by now

    def includes(self, binding: Binding) -> bool:
        ours = self.bindings.get(binding.name)
        if ours is None or ours.is_global != binding.is_global:
            return False
        return self._guards.same_object(ours.holder, binding.holder)

    def assigned(self) -> dict[str, AVal]:
        """The values that the real variables may not hold yet."""
        values = {name: self._frames[0].variables.get(name, UNBOUND) for name in self.bindings}
        return {
            name: value
            for name, value in values.items()
            if value is not UNBOUND
            and (name in self.published or value is not self.on_entry.get(name, UNBOUND))
        }
