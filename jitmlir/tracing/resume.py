"""Lets Python take over from compiled code in the middle of a statement, at any depth of calls.

For each call in progress, the rest of its body becomes a function of its live variables. The parts
of the current statement that have been evaluated are passed in too, so nothing happens twice.
"""

from __future__ import annotations

import ast
import copy
import functools
import itertools
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from jitmlir.ir.core import Location
from jitmlir.tracing.frames import Definition, Frame, mentioned
from jitmlir.tracing.values import UNBOUND, Lazy, Outside, Unsupported, children, rebuilt

_PREFIX = "__jitmlir_"


def _function(name: str, filename: str, parameters: Sequence[str], body: list[ast.stmt]) -> types.CodeType:
    definition = ast.parse(f"def f({', '.join(parameters)}): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.name, definition.body = name, body
    module = compile(
        ast.fix_missing_locations(ast.Module([definition], [])), filename, "exec", dont_inherit=True
    )
    return next(constant for constant in module.co_consts if isinstance(constant, types.CodeType))


@functools.lru_cache(maxsize=256)
def _caller_at(location: Location) -> Callable[..., Any]:
    call = ast.increment_lineno(ast.parse("return function(*arguments)"), location.lineno - 1)
    for node in ast.walk(call):
        if isinstance(node, ast.stmt | ast.expr):
            node.col_offset = node.end_col_offset = -1  # so that a traceback underlines nothing
    code = _function(location.function, location.filename, ["function", "arguments"], call.body)
    return types.FunctionType(code, {})


def call_from(location: Location, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call as if from the user's line, so that a traceback shows it."""
    return _caller_at(location)(function, arguments)


class _Point(NamedTuple):
    """Where one call stands. Its state is passed in the order: variables, evaluated, loops."""

    definition: Definition
    statement: ast.stmt
    variables: list[str]
    evaluated: list[ast.expr]
    loops: list[ast.For]
    calling: ast.expr | None


class Snapshot:
    def __init__(self, frames: list[Frame], last_statement: bool = False) -> None:
        self.last_statement = last_statement
        self._points: list[_Point] = []
        self._state: list[Any] = []
        self._copies: dict[int, Any] = {}
        self._in_comprehension = any(frame.statement is None for frame in frames)
        for frame in [] if self._in_comprehension else frames[-1:] if last_statement else frames:
            self._record(frame, frame is frames[-1])

    def _frozen(self, value: Any) -> Any:
        """Tracing goes on, and may change the lists and dicts."""
        if not isinstance(value, list | dict) and not children(value):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = rebuilt(value, self._frozen)
        return self._copies[id(value)]

    def _record(self, frame: Frame, innermost: bool) -> None:
        statement, liveness = frame.statement, frame.definition.liveness
        assert statement is not None
        live = liveness.before[statement] | liveness.after[statement]
        variables = {}
        for name in sorted(mentioned(statement) if self.last_statement else live):
            scope: Frame | None = frame
            while scope is not None and name not in scope.locals:
                scope = scope.parent
            if scope is not None and name not in frame.definition.globals:
                variables[name] = scope.variables.get(name, UNBOUND)
        loops = {} if self.last_statement else frame.iterating
        nodes = [node for node, _ in frame.evaluated]
        calling = None if innermost else frame.calling
        self._points.append(_Point(frame.definition, statement, list(variables), nodes, list(loops), calling))
        remaining = [Lazy(itertools.islice, iterable, spent, None) for iterable, spent in loops.values()]
        values = (*variables.values(), *(value for _, value in frame.evaluated))
        self._state.append((Outside(frame.function), *map(self._frozen, values), *remaining))

    def continuation(self) -> tuple[Callable[..., Any], list[Any]]:
        """A function that finishes the call, and the state to give it."""
        if self._in_comprehension:
            raise Unsupported("Python would have to take over inside a comprehension")
        return _Continuation(self._points, self.last_statement), self._state


class _Continuation:
    def __init__(self, points: list[_Point], last_statement: bool) -> None:
        self.points, self.last_statement = points, last_statement

    def __call__(self, *states: tuple[Any, ...]) -> Any:
        return self._run(0, states)

    def _run(self, depth: int, states: Sequence[tuple[Any, ...]]) -> Any:
        function, *values = states[depth]
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        point = self.points[depth]
        free = [name for name in cells if name not in point.variables and name not in point.definition.locals]
        code = _Rewriter(point).code(free, self.last_statement)
        rest = types.FunctionType(code, function.__globals__)
        inner = functools.partial(self._run, depth + 1, states)
        return rest(UNBOUND, inner, *(_contents(cells[name]) for name in free), *values)


def _contents(cell: types.CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return UNBOUND


def _name(suffix: object, context: ast.expr_context | None = None) -> ast.Name:
    return ast.Name(f"{_PREFIX}{suffix}", context or ast.Load())


class _Rewriter:
    """Builds the rest of one call's body."""

    def __init__(self, point: _Point) -> None:
        self.point = point
        self.replacements: dict[ast.AST, ast.expr] = {
            node: _name(n) for n, node in enumerate(point.evaluated)
        }
        if point.calling is not None:
            self.replacements[point.calling] = ast.Call(_name("inner"), [], [])

    def code(self, free: list[str], last_statement: bool) -> types.CodeType:
        point, definition = self.point, self.point.definition
        variables = [*free, *point.variables]
        hidden = [*range(len(point.evaluated)), *(f"loop{n}" for n in range(len(point.loops)))]
        parameters = [f"{_PREFIX}unbound", f"{_PREFIX}inner", *variables, *(_name(n).id for n in hidden)]
        prologue = [f"global {name}" for name in definition.globals]
        prologue += [f"if {name} is {_PREFIX}unbound: del {name}" for name in variables]
        body = self._interrupted(point.statement) if last_statement else self._rest_of(definition.body)
        assert body is not None
        return _function(
            definition.name, definition.filename, parameters, ast.parse("\n".join(prologue)).body + body
        )

    def _replaced(self, node: Any, is_target: bool = False) -> Any:
        if isinstance(node, list):
            return [self._replaced(item) for item in node]
        if not isinstance(node, ast.AST) or (isinstance(node, ast.stmt) and node is not self.point.statement):
            return node
        if node in self.replacements and not is_target:
            return ast.copy_location(self.replacements[node], node)
        changed = copy.copy(node)
        for field, value in ast.iter_fields(node):
            setattr(changed, field, self._replaced(value))
        return changed

    def _interrupted(self, statement: ast.stmt) -> list[ast.stmt]:
        if isinstance(statement, ast.While):
            body = [self._finish_iteration(statement, statement.body)]
            return [
                ast.copy_location(ast.If(self._replaced(statement.test), body, statement.orelse), statement)
            ]
        if isinstance(statement, ast.AugAssign) and statement.target in self.replacements:
            loaded = self.point.evaluated.index(statement.target)
            update = ast.AugAssign(_name(loaded, ast.Store()), statement.op, self._replaced(statement.value))
            store = ast.Assign([self._replaced(statement.target, is_target=True)], _name(loaded))
            return [ast.copy_location(update, statement), ast.copy_location(store, statement)]
        return [self._replaced(statement)]

    def _finish_iteration(self, loop: ast.For | ast.While, rest: list[ast.stmt]) -> ast.stmt:
        """A loop that runs `rest` once, with the real one as its `else`, so break and continue work."""
        later: ast.stmt = loop
        if isinstance(loop, ast.For):
            remaining = _name(f"loop{self.point.loops.index(loop)}")
            later = ast.copy_location(ast.For(loop.target, remaining, loop.body, loop.orelse), loop)
        return ast.copy_location(ast.For(_name("once", ast.Store()), ast.Constant("."), rest, [later]), loop)

    def _rest_of(self, block: list[ast.stmt]) -> list[ast.stmt] | None:
        """What remains of a block, if the current statement is in it."""
        for position, statement in enumerate(block):
            rest = None
            if statement is self.point.statement:
                rest = self._interrupted(statement)
            elif isinstance(statement, ast.If | ast.For | ast.While):
                rest = self._rest_of(statement.body)
                if rest is not None and not isinstance(statement, ast.If):
                    rest = [self._finish_iteration(statement, rest)]
                rest = rest or self._rest_of(statement.orelse)
            if rest is not None:
                return rest + block[position + 1 :]
        return None
