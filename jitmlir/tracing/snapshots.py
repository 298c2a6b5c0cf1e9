"""The state that Python needs to take over in the middle of a statement, at any depth of calls."""

from __future__ import annotations

import ast
import functools
import itertools
import types
from collections.abc import Callable, Iterable
from typing import Any

from jitmlir.support.reasons import Unsupported
from jitmlir.syntax import continuation
from jitmlir.syntax.callers import called_from
from jitmlir.syntax.continuation import Continuation, Outline, Point
from jitmlir.syntax.scope import mentioned
from jitmlir.tracing import prelude, rebuilding
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    AVal,
    Closure,
    Generator,
    Instance,
    Lazy,
    Method,
    Outside,
    Union,
    children,
    rebuilt,
)


class Snapshot:
    def __init__(
        self, t: Trace, frames: list[Frame], stores: bool, last_statement: bool = False, raising: AVal = None
    ) -> None:
        """Unless it `stores` them, the shared variables are left as Python has them."""
        self._t, self._frames, self._last_statement, self._raising = t, frames, last_statement, raising
        self._copies: dict[int, AVal] = {}
        self._cells: dict[tuple[Frame, str], Lazy] = {}
        self._contents: list[
            tuple[Lazy, AVal]
        ] = []  # apart from the cells, since a function may hold its own
        self._callers = [frame.called_from for frame in frames if last_statement and frame.called_from]
        self.assigned = {key: self._frozen(x) for key, x in t.shared.assigned().items()} if stores else {}
        is_lost = any(frame.is_unwinding for frame in frames) or not all(
            frame.calling for frame in frames[:-1]
        )
        self._rest = (
            None
            if is_lost and not last_statement
            else self._rest_of(frames[-1:] if last_statement else frames)
        )

    def _frozen(self, value: AVal) -> AVal:
        """Tracing goes on, and may change the lists, the dicts, the iterators and what the functions see."""
        if isinstance(value, Union):
            return Union(value.tag, list(map(self._frozen, value.alternatives)))
        if id(value) in self._copies:
            return self._copies[id(value)]
        if isinstance(value, Closure):
            return self._closure(value)
        if isinstance(value, Instance):
            made = self._copies[id(value)] = Instance(value.kind, {})
            made.kin = value.kin or [value]
            made.fields = {name: self._frozen(x) for name, x in self._t.shared.fields(value).items()}
            return made
        if isinstance(value, Method):
            return Method(value.function, self._frozen(value.receiver), value.name)
        if isinstance(value, Generator) and value.state != "spent":
            frames = self._frames
            frozen = self._rest_of(
                frames[frames.index(value.frame) :] if value.frame in frames else [value.frame]
            )
            frozen = (
                Lazy(rebuilding.as_iterator, frozen)
                if prelude.holds(value.frame.definition.filename)
                else frozen
            )
        elif isinstance(value, Lazy) and not value.consumed:
            frozen = Lazy(value.function, *map(self._frozen, value.arguments))
        elif isinstance(value, list | dict) or children(value):
            frozen = rebuilt(value, self._frozen)
        else:
            return value
        self._copies[id(value)] = frozen
        self._copies[id(frozen)] = frozen
        self._copies[~id(value)] = value  # so that its id stays its own
        return frozen

    def _closure(self, closure: Closure) -> AVal:
        definition, frame = closure.definition, closure.frame
        made = self._copies[id(closure)] = Lazy(functools.partial(continuation.closure, definition.node))
        made.arguments = (
            Outside(frame.function),
            self._cells_for(frame, mentioned(definition.node) - definition.locals),
            tuple(map(self._frozen, closure.defaults)),
            self._frozen(closure.keyword_defaults),
        )
        return made

    def _cells_for(self, frame: Frame, names: Iterable[str]) -> dict[str, Lazy]:
        cells = {}
        for name in sorted(names):
            if (scope := frame.scope_of(name)) is None:
                continue
            if (scope, name) not in self._cells:
                cell = self._cells[scope, name] = Lazy(types.CellType)
                self._contents.append((cell, self._frozen(self._t.local(scope, name))))
            cells[name] = self._cells[scope, name]
        return cells

    def _restarted(self, iterable: AVal) -> AVal:
        """What a loop runs over, as it was before the loop used it up."""
        if isinstance(iterable, Lazy):
            return Lazy(iterable.function, *map(self._restarted, iterable.arguments))
        return self._frozen(iterable)

    def _rest_of(self, frames: list[Frame]) -> Lazy:
        """The call that finishes these. It stops short of a generator, which its own loop goes on with."""
        own = frames[:1] + list(itertools.takewhile(lambda frame: not frame.on_yield, frames[1:]))
        points, states = zip(*(self._record(frame, frame is own[-1]) for frame in own), strict=True)
        raising = self._raising if own[-1] is self._frames[-1] else None
        return Lazy(
            Continuation(points, self._last_statement and own[-1] is self._frames[-1]), raising, *states
        )

    def _record(self, frame: Frame, innermost: bool) -> tuple[Point, tuple[AVal, ...]]:
        statement, liveness = frame.statement, frame.definition.liveness
        assert statement is not None
        is_last = self._last_statement and frame is self._frames[-1]
        start = liveness.head if statement in frame.iterating else liveness.before
        needed = mentioned(statement) if is_last else start[statement] | liveness.after[statement]
        own = (needed & frame.locals) - frame.definition.captured
        variables = {name: self._t.local(frame, name) for name in sorted(own)}
        cells = self._cells_for(frame, needed - own)
        loops = {} if is_last else frame.iterating
        calling = None if innermost else frame.calling
        replaced = set(ast.walk(calling)) if isinstance(calling, ast.expr) else ()
        evaluated = {node: value for node, value in frame.evaluated if node not in replaced}
        evaluated |= frame.handling
        remaining = [
            Lazy(rebuilding.remaining, self._restarted(iterable), spent) for iterable, spent in loops.values()
        ]
        values = map(self._frozen, (calling and frame.then, *variables.values(), *evaluated.values()))
        point = Point(
            Outline.of(frame.definition), statement, list(variables), list(evaluated), list(loops), calling
        )
        return point, (Outside(frame.function), cells, *values, *remaining)

    def resumption(self) -> tuple[Callable[..., Any], list[Any]]:
        """A function that finishes the call, and the state to give it."""
        if self._rest is None:
            raise Unsupported("Python would have to take over inside a special method, or a `finally` block")
        finish = functools.partial(continuation.with_cells, called_from(self._callers, self._rest.function))
        return finish, [tuple(self._contents), *self._rest.arguments]
