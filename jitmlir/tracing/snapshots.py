"""The state that Python needs to take over in the middle of a statement, at any depth of calls."""

from __future__ import annotations

import functools
import itertools
import types
from collections.abc import Callable, Iterable
from typing import Any

from jitmlir.support.markers import UNBOUND
from jitmlir.support.reasons import Unsupported
from jitmlir.syntax import continuation
from jitmlir.syntax.callers import called_from
from jitmlir.syntax.continuation import Continuation, Point
from jitmlir.syntax.scope import mentioned
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Closure, Instance, Lazy, Outside, Union, children, rebuilt


def _remaining(iterable: AVal, spent: int) -> AVal:
    return iterable[spent:] if type(iterable) is range else itertools.islice(iterable, spent, None)


class Snapshot:
    def __init__(
        self, t: Trace, frames: list[Frame], stores: bool, last_statement: bool = False, raising: AVal = None
    ) -> None:
        """Unless it `stores` them, the shared variables are left as Python has them."""
        self.last_statement, self._raising, self._fields = last_statement, raising, t.shared.fields
        self._points: list[Point] = []
        self._state: list[AVal] = []
        self._copies: dict[int, AVal] = {}
        self._cells: dict[tuple[Frame, str], Lazy] = {}
        self._contents: list[
            tuple[Lazy, AVal]
        ] = []  # apart from the cells, since a function may hold its own
        in_comprehension = any(frame.statement is None for frame in frames)
        self._is_lost = in_comprehension or not (
            last_statement or all(frame.calling for frame in frames[:-1])
        )
        self._callers = [frame.called_from for frame in frames if last_statement and frame.called_from]
        self.assigned = {key: self._frozen(x) for key, x in t.shared.assigned().items()} if stores else {}
        if not self._is_lost:
            for frame in frames[-1:] if last_statement else frames:
                self._record(frame, frame is frames[-1])

    def _frozen(self, value: AVal) -> AVal:
        """Tracing goes on, and may change the lists, the dicts and what the functions see."""
        if isinstance(value, Union):
            return Union(value.tag, list(map(self._frozen, value.alternatives)))
        if isinstance(value, Closure):
            return self._closure(value)
        if isinstance(value, Instance):
            if id(value) not in self._copies:
                made = self._copies[id(value)] = Instance(value.kind, {})
                made.kin = value.kin or [value]
                made.fields = {name: self._frozen(field) for name, field in self._fields(value).items()}
            return self._copies[id(value)]
        if not isinstance(value, list | dict) and not children(value):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = rebuilt(value, self._frozen)
        return self._copies[id(value)]

    def _closure(self, closure: Closure) -> AVal:
        if id(closure) not in self._copies:
            definition, frame = closure.definition, closure.frame
            made = self._copies[id(closure)] = Lazy(functools.partial(continuation.closure, definition))
            made.arguments = (
                Outside(frame.function),
                self._cells_for(frame, mentioned(definition.node) - definition.locals),
                tuple(map(self._frozen, closure.defaults)),
                self._frozen(closure.keyword_defaults),
            )
        return self._copies[id(closure)]

    def _cells_for(self, frame: Frame, names: Iterable[str]) -> dict[str, Lazy]:
        cells = {}
        for name in sorted(names):
            if (scope := frame.scope_of(name)) is None:
                continue
            if (scope, name) not in self._cells:
                cell = self._cells[scope, name] = Lazy(types.CellType)
                self._contents.append((cell, self._frozen(scope.variables.get(name, UNBOUND))))
            cells[name] = self._cells[scope, name]
        return cells

    def _restarted(self, iterable: AVal) -> AVal:
        """What a loop runs over, as it was before the loop used it up."""
        if isinstance(iterable, Lazy):
            return Lazy(iterable.function, *map(self._restarted, iterable.arguments))
        return self._frozen(iterable)

    def _record(self, frame: Frame, innermost: bool) -> None:
        statement, liveness = frame.statement, frame.definition.liveness
        assert statement is not None
        live = liveness.before[statement] | liveness.after[statement]
        needed = mentioned(statement) if self.last_statement else live
        own = (needed & frame.locals) - frame.definition.captured
        variables = {name: frame.variables.get(name, UNBOUND) for name in sorted(own)}
        cells = self._cells_for(frame, needed - own)
        loops = {} if self.last_statement else frame.iterating
        nodes = [node for node, _ in frame.evaluated]
        calling = None if innermost else frame.calling
        self._points.append(Point(frame.definition, statement, list(variables), nodes, list(loops), calling))
        remaining = [Lazy(_remaining, self._restarted(iterable), spent) for iterable, spent in loops.values()]
        values = (*variables.values(), *(value for _, value in frame.evaluated))
        self._state.append(
            (
                Outside(frame.function),
                cells,
                self._frozen(frame.gives),
                *map(self._frozen, values),
                *remaining,
            )
        )

    def resumption(self) -> tuple[Callable[..., Any], list[Any]]:
        """A function that finishes the call, and the state to give it."""
        if self._is_lost:
            raise Unsupported("Python would have to take over inside a comprehension or a special method")
        finish = called_from(self._callers, Continuation(self._points, self.last_statement))
        return finish, [tuple(self._contents), self._raising, *self._state]
