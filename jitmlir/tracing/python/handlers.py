"""`try` statements.

An exception is matched where it is raised, and jumps to its handler if that is compiled. Otherwise Python
takes over at that point and raises it, so an unmatched one is never carried through a `finally` block.
"""

from __future__ import annotations

import ast
import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from types import FunctionType
from typing import NoReturn, cast

from jitmlir.ir.core import Value
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.syntax import trees
from jitmlir.tracing import exits
from jitmlir.tracing.joins import Join
from jitmlir.tracing.objects import api, boxing
from jitmlir.tracing.python import targets
from jitmlir.tracing.python.interpreter import evaluate, run_block
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Boxed, Diverged, Opaque


class _Open:
    def __init__(self, t: Trace, node: ast.Try) -> None:
        self.t, self.node, self.conditions = t, node, t.conditions
        self.loops, self._errstates, self._depth = len(t.frame.loops), _errstates(t), len(t.frames)
        self.name: str | None = None  # of the exception, in a handler
        self._outer = cast("_Open | None", t.tries[-1] if t.tries else None)
        self.catchers: list[tuple[AVal, Join]] = []  # the leading handlers, as far as they are compiled

    @property
    def next_to_ask(self) -> _Open | None:
        is_transparent = len(self.catchers) == len(self.node.handlers) and not self.node.finalbody
        return self._outer if is_transparent else None

    def may_catch(self) -> bool:
        return bool(self.catchers or (self.next_to_ask and self.next_to_ask.may_catch()))

    def catch(self, error: Boxed) -> None:
        t = self.t
        if _errstates(t) != self._errstates:
            return
        if self.catchers and any(frame.on_yield for frame in t.frames[self._depth :]):
            with exits.when(t, _matches(t, error, StopIteration)):  # which a generator makes another error
                exits.resume(t, error, stores=True)
        for kinds, handler in self.catchers:
            with exits.when(t, _matches(t, error, kinds)):
                handler.arrive(error)
        if self.next_to_ask:
            self.next_to_ask.catch(error)

    def replay(self, function: Callable[..., object], *arguments: AVal) -> NoReturn:
        if self.may_catch():
            operands = [boxing.box(self.t, tuple(x) if type(x) is list else x) for x in arguments]
            api.apply(self.t, function, *operands, touches="reads_arrays")
        exits.leave_to_raise(self.t, "an exception", certain=False)


def _matches(t: Trace, error: Boxed, kinds: object) -> Value:
    answer = api.ask(t, "PyErr_GivenExceptionMatches", error.value, api.constant(t, kinds), gives="int")
    return api.compare(t, "ne", answer, 0)


def _errstates(t: Trace) -> int:
    return sum(len(frame.errstates) for frame in t.frames)


def _is_exception(kind: AVal) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseException)


def _caught_by(t: Trace, handler: ast.ExceptHandler) -> AVal:
    """The classes that a handler takes, or None if it is for Python to run."""
    parts = list(trees.own_nodes(handler.body))
    if t.site(handler) in t.lessons.real or any(isinstance(part, ast.Raise) for part in parts):
        return None
    if handler.type is None:
        return BaseException
    if any(isinstance(part, ast.Call) for part in trees.walk(handler.type)):
        return None
    kinds = evaluate(t, handler.type)
    return kinds if all(map(_is_exception, kinds if isinstance(kinds, tuple) else [kinds])) else None


@contextmanager
def _protected(t: Trace, statement: _Open) -> Iterator[None]:
    frame = t.frame
    with ExitStack() as opened, suppress(Diverged):
        for _, handler in statement.catchers:
            opened.enter_context(handler.open())
        frame.tries.append(statement)
        opened.callback(frame.tries.pop)
        yield


def run_try(t: Trace, node: ast.Try) -> None:
    t.has_handlers = True
    jumps = (ast.Break, ast.Continue, ast.Return)
    if any(isinstance(part, jumps) for part in trees.own_nodes(node.finalbody)):
        raise Unsupported(Code.HANDLER.of("finally"))
    t.has_branched, liveness = True, t.frame.definition.liveness
    caught = list(
        itertools.takewhile(lambda kinds: kinds is not None, (_caught_by(t, x) for x in node.handlers))
    )
    after, statement = Join(t), _Open(t, node)
    statement.catchers = [(kinds, Join(t)) for kinds in caught]
    later = _Open(t, ast.Try([], [], [], node.finalbody))
    with after.open():
        with _protected(t, statement):
            run_block(t, node.body)
            t.frame.tries[-1] = later
            run_block(t, node.orelse)
            after.arrive()
        for position, (handler, (_, join)) in enumerate(zip(node.handlers, statement.catchers, strict=False)):
            later.name = handler.name
            with ExitStack() as waiting, _protected(t, later):
                for _, other in statement.catchers[position + 1 :]:
                    waiting.enter_context(other.open())
                _run_handler(t, handler, join.close(liveness.before[handler.body[0]]))
                after.arrive()
    after.close(liveness.before[node.finalbody[0]] if node.finalbody else liveness.after[node])
    run_block(t, node.finalbody)


def _run_handler(t: Trace, handler: ast.ExceptHandler, error: Boxed) -> None:
    frame, site = t.frame, t.site(handler)
    frame.handling[handler], t.conditions = error, t.conditions + 1
    try:
        if handler.name:
            targets.set_variable(t, handler.name, Opaque(error.value, None))
        run_block(t, handler.body)
        frame.variables.pop(handler.name or "", None)
    except Unsupported as problem:
        problem.last_resort = problem.last_resort or site
        raise
    finally:
        del frame.handling[handler]
        t.conditions -= 1


def unwind(t: Trace, loops: int) -> None:
    """Run the `finally` blocks that a jump passes: those inside this many loops."""
    frame = t.frame
    tries, was_unwinding, frame.is_unwinding = frame.tries, frame.is_unwinding, True
    try:
        for position, statement in reversed(list(enumerate(cast(list[_Open], tries)))):
            if statement.loops >= loops:
                frame.variables.pop(statement.name or "", None)
            if statement.loops >= loops and statement.node.finalbody:
                if frame.errstates:
                    raise Unsupported(Code.HANDLER.of("finally"))
                frame.tries = tries[:position]
                run_block(t, statement.node.finalbody)
    finally:
        frame.tries, frame.is_unwinding = tries, was_unwinding


def raise_if_caught(t: Trace, node: ast.Raise) -> None:
    """Raise an exception here, if it is a plain one that compiled code may handle."""
    call = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc or ast.Constant(None), [], [])
    is_simple = not (node.cause or call.keywords or any(isinstance(arg, ast.Starred) for arg in call.args))
    if not (is_simple and t.tries and cast(_Open, t.tries[-1]).may_catch()):
        return
    kind = evaluate(t, call.func)
    if _is_exception(kind) and not any(
        type(getattr(kind, x)) is FunctionType for x in ("__new__", "__init__")
    ):
        arguments = [boxing.box(t, evaluate(t, arg)) for arg in call.args]
        exits.throw(t, Boxed(api.apply(t, kind, *arguments), None))
