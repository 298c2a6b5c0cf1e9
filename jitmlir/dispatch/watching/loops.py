"""Lets a loop that is already running be handed over, once it has proved to be where the time goes.

Each iteration ends by counting itself. Once the loop is hot, the rest of the loop runs in a function of
its own, which is rewritten like any other.
"""

from __future__ import annotations

import ast
import functools
import sys
import time
import types
from typing import Any, NamedTuple

from jitmlir.dispatch import policy
from jitmlir.dispatch.flow import is_main_flow
from jitmlir.dispatch.watching import frames, iterators
from jitmlir.dispatch.watching.places import Place, Watching
from jitmlir.dispatch.watching.progress import Progress
from jitmlir.dispatch.watching.tracebacks import users_part
from jitmlir.support import observers
from jitmlir.syntax import rewriting, scope, trees
from jitmlir.syntax.origin import Origin
from jitmlir.syntax.rewriting import quote

#: The dict in which variables travel to the loop's own function, and back.
STATE = ".state"

#: In nanoseconds. A loop that is entered again does this much work before each handover, to pay for it.
_WORK_PER_HANDOVER = 200_000

#: A worker's loop that takes under this many seconds cannot count for enough, so it is not estimated.
#: After so many of those in a row, the worker stops looking.
_BRIEF, _MOST_BRIEF = 0.002, 1000

_HAND_BACK = "STATE.update(LOCALS())\nif False: (NEEDED,)"


def taking(name: str) -> ast.stmt:
    """A statement that takes a variable out of the state."""
    pop = ast.Attribute(ast.Name(STATE, ast.Load()), "pop", ast.Load())
    return ast.Assign([ast.Name(name, ast.Store())], ast.Call(pop, [ast.Constant(name)], []))


class Scope(NamedTuple):
    """A function, or a module."""

    node: ast.FunctionDef | ast.Module
    file: types.CodeType
    unsteady: scope.Names  # variables of the functions round it that may be rebound while it runs


class Loop(Place):
    # For the generated code, under names that the program cannot have rebound.
    iter, iterator = staticmethod(iter), staticmethod(iterators.over)

    node: ast.For | ast.While
    items: Any  # the iterator, if the loop is a module's
    _has_steady_parts: bool | None = None  # None unless the loop is over `enumerate` or `zip`
    _rest: ast.expr | None = None  # what a `for` has yet to go over, in terms of the latest state

    def __init__(
        self,
        node: ast.For | ast.While,
        enclosing: Scope,
        watcher: Watching,
        versions: dict[Any, types.CodeType | None],  # given, so that all threads share it
    ) -> None:
        super().__init__(node, getattr(enclosing.node, "name", "<module>"), watcher)
        self.enclosing, self.is_hot = enclosing, False
        self.on, self.in_worker = True, not is_main_flow()
        self._versions, self._brief = versions, 0
        self._progress, self._began = Progress(node), time.perf_counter()

    @functools.cached_property
    def globals(self) -> scope.Names:
        if isinstance(self.enclosing.node, ast.Module):
            return scope.assigned([self.node])
        return scope.declared(trees.own_nodes(self.enclosing.node.body), ast.Global)

    @functools.cached_property
    def outputs(self) -> list[str]:
        return sorted(scope.assigned([self.node]) - self.globals)

    @functools.cached_property
    def may_return(self) -> bool:
        return any(isinstance(part, ast.Return) for part in trees.own_nodes([self.node]))

    def part(self, iterable: Any) -> Any:
        """See an argument of `enumerate` or `zip`. The rest of another's iterator must not be copied."""
        self._has_steady_parts = iterators.is_steady(iterable) and self._has_steady_parts is not False
        return iterable

    def begin(self) -> None:
        """Which tasks a worker gets is a matter of chance, so nothing counts from one loop to the next."""
        if is_main_flow():  # after a fork that made no worker
            self.in_worker = False
            return
        self._brief += 1
        self.on, self.is_hot, self._began = self._brief <= _MOST_BRIEF, False, time.perf_counter()
        self.in_worker = self.on
        self._progress.restart()
        self.wait(1)

    def can_finish(self, iterator: Any) -> bool:
        frame = sys._getframe(1)
        if not self.is_hot:
            self.watcher.harmlessly(functools.partial(self._sample, iterator, frame), frame)
        if self.is_hot:
            self.wait(int(_WORK_PER_HANDOVER / max(self.each, 1)) + 1)
            if observers.is_debugged() or not frames.can_be_left(frame):
                return False
            self.on = bool(
                self.watcher.harmlessly(lambda: self._code(self._state(iterator, frame), frame), frame)
            )
        return self.on and self.is_hot

    def _sample(self, iterator: Any, frame: types.FrameType) -> None:
        self.runs_left = self._progress.runs_left(self.runs, iterator, frame)
        if is_main_flow():
            self.watcher.sample(self, frame)
            return
        done, self.in_worker = self._progress.done, True  # a spawned process learns that late
        self.wait(3 * done)
        runs = max(self.runs_left, done)
        if (time.perf_counter() - self._began) * runs / done >= _BRIEF:
            self._brief = 0
            work, cost, *_ = self.watcher.estimate(self, frame)
            self.is_hot = policy.pays_in_a_worker(work * runs, cost)

    def state(self, iterator: Any) -> dict[str, Any]:
        return self._state(iterator, sys._getframe(1))

    def rest(self, state: dict[str, Any]) -> functools.partial[Any]:
        """What to call to run the rest of the loop, which leaves the state with the variables as they end.

        That gives what the loop returned, or else the state.
        """
        code = self._code(state, frame := sys._getframe(1))
        assert code is not None
        return functools.partial(types.FunctionType(code, frame.f_globals), state)

    @staticmethod
    def hide() -> None:
        """Take the caller's frame out of the traceback, since the loop's own stands for it."""
        _, error, traceback = sys.exc_info()
        if error and traceback:
            error.__traceback__ = users_part(traceback.tb_next) or traceback

    def _state(self, iterator: Any, frame: types.FrameType) -> dict[str, Any]:
        """Every variable goes along, since a call may look at its caller's."""
        found = {} if isinstance(self.enclosing.node, ast.Module) else frames.variables(frame)
        state = {name: value for name, value in found.items() if name.isidentifier()} | {trees.LOCALS: locals}
        is_built_in = not any(name in found or name in frame.f_globals for name in ("enumerate", "zip"))
        is_steady = is_built_in and bool(self._has_steady_parts)
        self._rest, values = iterators.rest(iterator, is_steady) if iterator else (None, {})
        return state | values

    def _code(self, state: dict[str, Any], frame: types.FrameType) -> types.CodeType | None:
        names = tuple(state)
        key = names, is_main_flow()
        if key not in self._versions:
            code = self._function(names, frame.f_globals) if self._can_move(frozenset(names)) else None
            self._versions[key] = code and self.watcher.rewritten(
                types.FunctionType(code, frame.f_globals), self.runs_left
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
        loop: Any = rewriting.shallow(self.node)
        if self._rest:
            loop.iter = self._rest
        body = [*map(taking, names), *(self._handing_back(loop, namespace) if self.outputs else [loop])]
        body += quote("return STATE", STATE=STATE) * self.may_return
        node = rewriting.definition(self.function_name, [STATE], body, loop, self.globals)
        code = rewriting.compile_function(node, self.enclosing.file)
        return code.replace(co_consts=(*code.co_consts, Origin(node)))

    def _handing_back(self, loop: ast.stmt, namespace: dict[str, Any]) -> list[ast.stmt]:
        """All variables go back, but only those that are named are sure to be up to date."""
        from jitmlir.dispatch.regions.splitting import Splitter
        from jitmlir.dispatch.regions.variables import liveness

        live = liveness(self.enclosing.node.body, self._own, Splitter(namespace, self._own, frozenset()))
        after, on_error = (
            rewriting.names(name for name in self.outputs if name in needed[self.node])
            for needed in (live.after, live.on_error)
        )
        holes = {"STATE": STATE, "LOCALS": trees.LOCALS}
        if not on_error:
            return [loop, *quote(_HAND_BACK, **holes, NEEDED=after)]
        ending = quote(_HAND_BACK, **holes, NEEDED=on_error)
        body = [loop, *quote("if False: (NEEDED,)", NEEDED=after)]
        return quote("try: BODY\nfinally: ENDING", BODY=body, ENDING=ending)
