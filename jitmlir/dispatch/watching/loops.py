"""Lets a loop that is already running be handed over, once it has proved to be where the time goes.

Each iteration ends by counting itself. Once the loop is hot, the rest of the loop runs in a function of
its own, which is rewritten like any other.
"""

from __future__ import annotations

import ast
import copy
import functools
import itertools
import sys
import types
from typing import Any, NamedTuple

from jitmlir.dispatch import peeking
from jitmlir.dispatch.flow import is_main_flow
from jitmlir.dispatch.watching import frames
from jitmlir.dispatch.watching.places import Place, Watching
from jitmlir.syntax import rewriting, scope, trees
from jitmlir.syntax.origin import Origin
from jitmlir.syntax.rewriting import expression, quote

#: The dict in which variables travel to the loop's own function, and back.
STATE = ".state"

_LOCALS = f"{trees.GENERATED}locals"

_RANGE_ITERATOR: Any = type(iter(range(0)))
_INDEXING_ITERATOR: Any = type(iter(type("Indexable", (), {"__getitem__": id})()))

#: In nanoseconds. A loop that is entered again does this much work before each handover, to pay for it.
_WORK_PER_HANDOVER = 200_000


def taking(name: str) -> ast.stmt:
    """A statement that takes a variable out of the state."""
    return quote("NAME = STATE.pop(KEY)", NAME=name, STATE=STATE, KEY=ast.Constant(name))[0]


class Scope(NamedTuple):
    """A function, or the main module."""

    node: ast.FunctionDef | ast.Module
    file: types.CodeType
    unsteady: scope.Names  # variables of the functions round it that may be rebound while it runs


class Loop(Place):
    iter = staticmethod(iter)  # for the generated code, under a name that the program cannot have rebound

    node: ast.For | ast.While

    def __init__(self, node: ast.For | ast.While, enclosing: Scope, watcher: Watching) -> None:
        super().__init__(node, getattr(enclosing.node, "name", "<module>"), watcher)
        self.enclosing, self.is_hot = enclosing, False
        self._versions: dict[Any, types.CodeType | None] = {}

    @functools.cached_property
    def globals(self) -> scope.Names:
        if isinstance(self.enclosing.node, ast.Module):
            return scope.assigned([self.node])
        return scope.declared(trees.own_nodes(self.enclosing.node.body), ast.Global)

    @functools.cached_property
    def outputs(self) -> list[str]:
        return sorted(scope.assigned([self.node]) - self.globals)

    @staticmethod
    def iterator(iterable: Any) -> Any:
        """`chain` asks for an iterator once, as the loop would, and may itself be asked many times."""
        return iter(iterable) if peeking.is_array(iterable) and iterable.ndim else itertools.chain(iterable)

    def can_finish(self, iterator: Any) -> bool:
        frame = sys._getframe(1)
        if not self.is_hot:
            self.watcher.sample(self, frame)
        if self.is_hot:
            self.wait(int(_WORK_PER_HANDOVER / max(self.each, 1)) + 1)
            self.on = self._code(self._state(iterator, frame), frame) is not None
        return self.on and self.is_hot and is_main_flow()

    def state(self, iterator: Any) -> dict[str, Any]:
        return self._state(iterator, sys._getframe(1))

    def finish(self, state: dict[str, Any]) -> None:
        """Run the rest of the loop. The state is left with the variables as they end."""
        code = self._code(state, frame := sys._getframe(1))
        assert code is not None
        types.FunctionType(code, frame.f_globals)(state)

    def _state(self, iterator: Any, frame: types.FrameType) -> dict[str, Any]:
        """Every variable goes along, since a call may look at its caller's."""
        found = {} if isinstance(self.enclosing.node, ast.Module) else frames.variables(frame)
        state = {name: value for name, value in found.items() if name.isidentifier()} | {_LOCALS: locals}
        if type(iterator) is _RANGE_ITERATOR:
            _, (whole,), spent = iterator.__reduce__()
            rest = whole[spent:]
            return state | {".range": range, ".start": rest.start, ".stop": rest.stop, ".step": rest.step}
        if type(iterator) is _INDEXING_ITERATOR and peeking.is_array((how := iterator.__reduce__())[1][0]):
            return state | {".items": how[1][0][how[2] :]}
        return state if iterator is None else state | {".items": iterator}

    def _code(self, state: dict[str, Any], frame: types.FrameType) -> types.CodeType | None:
        key = tuple(state)
        if key not in self._versions:
            code = self._function(key, frame.f_globals) if self._can_move(frozenset(key)) else None
            self._versions[key] = code and self.watcher.rewritten(
                types.FunctionType(code, frame.f_globals), is_hot=True
            )
        return self._versions[key]

    @functools.cached_property
    def _own(self) -> scope.Names:
        """The variables of the loop's function."""
        node = self.enclosing.node
        if isinstance(node, ast.Module):
            return frozenset()
        return scope.assigned(node.body).union(scope.parameters(node)) - self.globals

    def _can_move(self, bound: scope.Names) -> bool:
        """Whether each name means the same in another frame, which starts with copies of those now bound."""
        mentioned = scope.used(self.node).union(self.outputs)
        return (
            mentioned.difference(self.outputs) & self._own <= bound
            and scope.in_closures(self.enclosing.node.body).isdisjoint(self.outputs)
            and self.enclosing.unsteady.isdisjoint(mentioned - self._own)
        )

    def _function(self, names: tuple[str, ...], namespace: dict[str, Any]) -> types.CodeType:
        from jitmlir.dispatch.regions.splitting import Splitter
        from jitmlir.dispatch.regions.variables import liveness

        loop, own = copy.copy(self.node), self._own
        if isinstance(loop, ast.For):
            rest = "ITEMS" if ".items" in names else "RANGE(START, STOP, STEP)"
            loop.iter = expression(
                rest, ITEMS=".items", RANGE=".range", START=".start", STOP=".stop", STEP=".step"
            )
        body = [*(taking(name) for name in names), loop]
        if self.outputs:  # all go back, but only those that are named are sure to be up to date
            after = liveness(self.enclosing.node.body, own, Splitter(namespace, own, frozenset())).after[
                self.node
            ]
            needed = rewriting.names(name for name in self.outputs if name in after)
            body += quote(
                "STATE.update(LOCALS())\nif False: (NEEDED,)", STATE=STATE, LOCALS=_LOCALS, NEEDED=needed
            )
        node = rewriting.definition(self.function_name, [STATE], body, loop, self.globals)
        code = rewriting.compile_function(node, self.enclosing.file)
        return code.replace(co_consts=(*code.co_consts, Origin(node)))
