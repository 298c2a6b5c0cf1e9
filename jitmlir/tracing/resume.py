"""Lets Python take over from compiled code in the middle of a statement, at any depth of calls.

For each call in progress, the rest of its body becomes a function of its live variables. The parts
of the current statement that have been evaluated are passed in too, so nothing happens twice.
Variables that nested functions read are put in real cells, which those functions are given.
"""

from __future__ import annotations

import ast
import builtins
import copy
import functools
import itertools
import types
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from jitmlir.ir.core import Location
from jitmlir.support.reasons import Unsupported
from jitmlir.syntax.source import FunctionNode
from jitmlir.tracing.frames import Definition, Frame, mentioned, own_nodes
from jitmlir.tracing.values import UNBOUND, Closure, Lazy, Outside, Union, children, rebuilt

_PREFIX = "__jitmlir_"


def _definition(name: str, parameters: Iterable[str], body: list[ast.stmt]) -> ast.FunctionDef:
    definition = ast.parse("def f(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.name, definition.body, definition.args.args = name, body, list(map(ast.arg, parameters))
    return definition


def _last_code_in(code: types.CodeType) -> types.CodeType:
    return [constant for constant in code.co_consts if isinstance(constant, types.CodeType)][-1]


def _function(
    node: FunctionNode, filename: str, namespace: dict[str, Any], cells: dict[str, types.CellType]
) -> types.FunctionType:
    """The function that the node defines where these variables surround it, without its defaults."""
    if isinstance(node, ast.FunctionDef):
        node = copy.copy(node)
        name, node.name = node.name, f"{_PREFIX}function"  # or it would shadow a global of its name
    else:
        name = "<lambda>"
    outer = _definition("outer", cells, [ast.Expr(node) if isinstance(node, ast.Lambda) else node])
    module = compile(ast.fix_missing_locations(ast.Module([outer], [])), filename, "exec", dont_inherit=True)
    code = _last_code_in(_last_code_in(module)).replace(co_name=name, co_qualname=name)
    return types.FunctionType(code, namespace, closure=tuple(cells[free] for free in code.co_freevars))


def _cells_of(function: types.FunctionType) -> dict[str, types.CellType]:
    return dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))


def _real_closure(
    definition: Definition,
    outermost: types.FunctionType,
    cells: dict[str, types.CellType],
    defaults: tuple[Any, ...],
    keyword_defaults: dict[str, Any],
) -> types.FunctionType:
    made = _function(
        definition.node, definition.filename, outermost.__globals__, _cells_of(outermost) | cells
    )
    made.__defaults__, made.__kwdefaults__ = defaults, keyword_defaults
    return made


@functools.lru_cache(maxsize=256)
def _caller_at(location: Location) -> Callable[..., Any]:
    caller = _definition(location.function, ["function"], ast.parse("return function(*rest)").body)
    caller.args.vararg = ast.arg("rest")
    for node in ast.walk(ast.increment_lineno(caller, location.lineno - 1)):
        if isinstance(node, ast.stmt | ast.expr):
            node.col_offset = node.end_col_offset = -1  # so that a traceback underlines nothing
    return _function(caller, location.filename, {"__builtins__": builtins}, {})


def with_frames(locations: Sequence[Location], function: Callable[..., Any]) -> Callable[..., Any]:
    """The function, as if called from the user's lines, outermost first, so that a traceback shows them."""
    chain = [*map(_caller_at, locations), function]
    return functools.partial(chain[0], *chain[1:])


def called_from(locations: Sequence[Location], function: Callable[..., Any]) -> Callable[..., Any]:
    """`with_frames`, put off until a call that may never come."""
    return lambda *arguments: with_frames(locations, function)(*arguments)


def _remaining(iterable: Any, spent: int) -> Any:
    return iterable[spent:] if type(iterable) is range else itertools.islice(iterable, spent, None)


class _Point(NamedTuple):
    """Where one call stands. Its state is, in order: function, cells, variables, evaluated, loops."""

    definition: Definition
    statement: ast.stmt
    variables: list[str]
    evaluated: list[ast.expr]
    loops: list[ast.For]
    calling: ast.expr | None


class Snapshot:
    def __init__(self, frames: list[Frame], assigned: dict[str, Any], last_statement: bool = False) -> None:
        self.last_statement = last_statement
        self._points: list[_Point] = []
        self._state: list[Any] = []
        self._copies: dict[int, Any] = {}
        self._cells: dict[tuple[Frame, str], Lazy] = {}
        self._contents: list[tuple[Lazy, Any]] = []  # apart from the cells, since a function may hold its own
        self._in_comprehension = any(frame.statement is None for frame in frames)
        self._callers = [frame.called_from for frame in frames if last_statement and frame.called_from]
        self.assigned = {name: self._frozen(value) for name, value in assigned.items()}
        if not self._in_comprehension:
            for frame in frames[-1:] if last_statement else frames:
                self._record(frame, frame is frames[-1])

    def _frozen(self, value: Any) -> Any:
        """Tracing goes on, and may change the lists, the dicts and what the functions see."""
        if isinstance(value, Union):
            return Union(value.tag, list(map(self._frozen, value.alternatives)))
        if isinstance(value, Closure):
            return self._closure(value)
        if not isinstance(value, list | dict) and not children(value):
            return value
        if id(value) not in self._copies:
            self._copies[id(value)] = rebuilt(value, self._frozen)
        return self._copies[id(value)]

    def _closure(self, closure: Closure) -> Any:
        if id(closure) not in self._copies:
            definition, frame = closure.definition, closure.frame
            made = self._copies[id(closure)] = Lazy(functools.partial(_real_closure, definition))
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

    def _restarted(self, iterable: Any) -> Any:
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
        self._points.append(_Point(frame.definition, statement, list(variables), nodes, list(loops), calling))
        remaining = [Lazy(_remaining, self._restarted(iterable), spent) for iterable, spent in loops.values()]
        values = (*variables.values(), *(value for _, value in frame.evaluated))
        self._state.append((Outside(frame.function), cells, *map(self._frozen, values), *remaining))

    def continuation(self) -> tuple[Callable[..., Any], list[Any]]:
        """A function that finishes the call, and the state to give it."""
        if self._in_comprehension:
            raise Unsupported("Python would have to take over inside a comprehension")
        finish = called_from(self._callers, _Continuation(self._points, self.last_statement))
        return finish, [tuple(self._contents), *self._state]


class _Continuation:
    def __init__(self, points: list[_Point], last_statement: bool) -> None:
        self.points, self.last_statement = points, last_statement
        self._codes: dict[int, types.CodeType] = {}  # by depth

    def __call__(self, contents: Iterable[tuple[types.CellType, Any]], *states: tuple[Any, ...]) -> Any:
        for cell, value in contents:
            if value is not UNBOUND:
                cell.cell_contents = value
        return self._run(0, states)

    def _run(self, depth: int, states: Sequence[tuple[Any, ...]]) -> Any:
        function, cells, *values = states[depth]
        point = self.points[depth]
        definition = point.definition
        hidden = definition.locals | definition.globals
        cells = {name: cell for name, cell in _cells_of(function).items() if name not in hidden} | cells
        if depth not in self._codes:
            node = _Rewriter(point).function(cells, self.last_statement)
            self._codes[depth] = _function(node, definition.filename, function.__globals__, cells).__code__
        code = self._codes[depth]
        rest = types.FunctionType(
            code, function.__globals__, closure=tuple(cells[name] for name in code.co_freevars)
        )
        return rest(UNBOUND, functools.partial(self._run, depth + 1, states), *values)


def _name(suffix: object, context: ast.expr_context | None = None) -> ast.Name:
    return ast.Name(f"{_PREFIX}{suffix}", context or ast.Load())


class _Rewriter:
    """Builds the rest of one call's body."""

    def __init__(self, point: _Point) -> None:
        self.point = point
        self.replacements: dict[ast.AST, ast.expr] = {
            node: _name(n, getattr(node, "ctx", None)) for n, node in enumerate(point.evaluated)
        }
        if point.calling is not None:
            self.replacements[point.calling] = ast.Call(_name("inner"), [], [])

    def function(self, shared: Iterable[str], last_statement: bool) -> ast.FunctionDef:
        point, definition = self.point, self.point.definition
        variables = point.variables
        hidden = [*range(len(point.evaluated)), *(f"loop{n}" for n in range(len(point.loops)))]
        parameters = [f"{_PREFIX}unbound", f"{_PREFIX}inner", *variables, *(_name(n).id for n in hidden)]
        prologue: list[ast.stmt] = [ast.Global([name]) for name in definition.globals]
        prologue += [ast.Nonlocal([name]) for name in shared]
        for name in variables:
            is_unbound = ast.Compare(ast.Name(name, ast.Load()), [ast.Is()], [_name("unbound")])
            prologue.append(ast.If(is_unbound, [ast.Delete([ast.Name(name, ast.Del())])], []))
        body = self._interrupted(point.statement) if last_statement else self._rest_of(definition.body)
        assert body is not None
        body = copy.deepcopy(body)
        for node in own_nodes(body):
            if isinstance(node, ast.AnnAssign):
                node.simple = 0  # or its variable could not be shared
            elif isinstance(node, ast.Global | ast.Nonlocal):  # the prologue has declared them
                node.__class__ = ast.Pass  # type: ignore[assignment]
        return _definition(definition.name, parameters, prologue + body)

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
        if isinstance(statement, ast.For) and statement in self.point.loops:  # it is taking an item
            return [self._later_iterations(statement)]
        if isinstance(statement, ast.AugAssign) and statement.target in self.replacements:
            loaded = self.point.evaluated.index(statement.target)
            update = ast.AugAssign(_name(loaded, ast.Store()), statement.op, self._replaced(statement.value))
            store = ast.Assign([self._replaced(statement.target, is_target=True)], _name(loaded))
            return [ast.copy_location(update, statement), ast.copy_location(store, statement)]
        return [self._replaced(statement)]

    def _later_iterations(self, loop: ast.For) -> ast.stmt:
        remaining = _name(f"loop{self.point.loops.index(loop)}")
        return ast.copy_location(ast.For(loop.target, remaining, loop.body, loop.orelse), loop)

    def _finish_iteration(self, loop: ast.For | ast.While, rest: list[ast.stmt]) -> ast.stmt:
        """A loop that runs `rest` once, with the real one as its `else`, so break and continue work."""
        later = self._later_iterations(loop) if isinstance(loop, ast.For) else loop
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
            elif isinstance(statement, ast.With) and (rest := self._rest_of(statement.body)):
                rest = [ast.copy_location(ast.With(statement.items, rest), statement)]
            if rest is not None:
                return rest + block[position + 1 :]
        return None
