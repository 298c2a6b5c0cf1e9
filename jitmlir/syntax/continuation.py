"""The rest of a call, from the middle of a statement, as a Python function of its live variables.

The parts of the statement that have been evaluated are passed in too, so nothing happens twice.
Variables that nested functions read are in real cells, which those functions are given.
"""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable, Sequence
from types import CellType, CodeType, FunctionType
from typing import Any, NamedTuple

from jitmlir.support.markers import UNBOUND
from jitmlir.support.recipes import noted
from jitmlir.syntax import rewriting, trees
from jitmlir.syntax.scope import Definition, Names

_PREFIX = "__jitmlir_"


class Outline(NamedTuple):
    """As much of a `Definition` as it takes to finish a call."""

    name: str
    body: list[ast.stmt]
    locals: Names
    globals: Names
    receiver: str | None
    is_generator: bool

    @classmethod
    def of(cls, definition: Definition) -> Outline:
        return cls(*(getattr(definition, field) for field in cls._fields))


class Point(NamedTuple):
    """Where one call stands. Its state is, in order: function, cells, then, variables, evaluated, loops."""

    definition: Outline
    statement: ast.stmt
    variables: list[str]
    #: Besides expressions: an augmented assignment, for what its operator gave; a handler, for its exception;
    #: and a comparison with the number of a link, if that has held.
    evaluated: list[Any]
    loops: list[ast.For]
    calling: ast.AST | None


def closure(
    node: ast.FunctionDef | ast.Lambda,
    outermost: FunctionType,
    cells: dict[str, CellType],
    defaults: tuple[object, ...],
    keyword_defaults: dict[str, object],
) -> FunctionType:
    """The real function for one that traced code defined."""
    cells = rewriting.cells_of(outermost) | cells
    code = rewriting.compile_function(node, outermost.__code__, cells)
    made = rewriting.closed_over(
        code.replace(co_qualname=getattr(node, "name", "<lambda>")), outermost, cells
    )
    made.__defaults__, made.__kwdefaults__ = defaults, keyword_defaults
    return made


def with_cells(
    finish: Callable[..., object], contents: Iterable[tuple[CellType, object]], *state: Any
) -> object:
    for cell, value in contents:
        if value is not UNBOUND:
            cell.cell_contents = value
    return finish(*state)


class Continuation:
    """Finishes the calls that stand at these points, outermost first, or only the `last_statement`.

    If the outermost is a generator's, this gives a generator.
    """

    def __init__(self, points: Sequence[Point], last_statement: bool) -> None:
        self.points, self.last_statement = points, last_statement
        self._codes: dict[int, CodeType] = {}  # by depth
        noted(self, Continuation, points, last_statement)

    def __call__(self, raising: BaseException | None, *states: tuple[Any, ...]) -> object:
        inner: Any = raising
        for depth, (function, cells, then, *values) in reversed(list(enumerate(states))):
            inner = functools.partial(_passed_through, then, inner) if then else inner
            inner = functools.partial(self._rest(depth, function, cells), UNBOUND, inner, *values)
        return inner()

    def _rest(self, depth: int, function: FunctionType, cells: dict[str, CellType]) -> FunctionType:
        point = self.points[depth]
        hidden = point.definition.locals | point.definition.globals
        cells = {
            name: cell for name, cell in rewriting.cells_of(function).items() if name not in hidden
        } | cells
        if depth not in self._codes:
            node = _Rest(point).function(cells, self.last_statement)
            self._codes[depth] = rewriting.compile_function(node, function.__code__, cells)
        return rewriting.closed_over(self._codes[depth], function, cells)


def _passed_through(then: Callable[[object], object], inner: Callable[[], object]) -> object:
    return then(inner())


class _Rest:
    """Builds the rest of one call's body."""

    def __init__(self, point: Point) -> None:
        self.point = point
        self.evaluated = {node: f"{_PREFIX}{n}" for n, node in enumerate(point.evaluated)}
        self.iterators = {loop: f"{_PREFIX}loop{n}" for n, loop in enumerate(point.loops)}

    def function(self, shared: Iterable[str], last_statement: bool) -> ast.FunctionDef:
        point, definition = self.point, self.point.definition
        given = [f"{_PREFIX}{n}" for n in range(len(point.evaluated))] + list(self.iterators.values())
        parameters = [f"{_PREFIX}unbound", f"{_PREFIX}inner", *point.variables, *given]
        body = [
            rewriting.quote("if NAME is UNBOUND: del NAME", NAME=name, UNBOUND=parameters[0])[0]
            for name in point.variables
        ]
        body += self._interrupted(point.statement) if last_statement else self._rest_of(definition.body)
        body += rewriting.quote("return\nyield") if definition.is_generator else []

        def explicit(node: ast.AST) -> ast.AST:
            if trees.is_bare_super(node) and definition.receiver:
                return ast.copy_location(
                    rewriting.expression("super(__class__, SELF)", SELF=definition.receiver), node
                )
            return node if isinstance(node, trees.SCOPES) else rewriting.mapped(node, explicit)

        body = rewriting.mapped(ast.Module(body, []), explicit).body if definition.receiver else body
        return rewriting.definition(
            definition.name, parameters, body, point.statement, definition.globals, shared
        )

    def _replaced(self, node: Any) -> Any:
        if self.point.calling and node is self.point.calling:
            call = rewriting.expression(f"{_PREFIX}inner()")
            if isinstance(getattr(node, "ctx", None), ast.Store):  # a setter, so the value goes nowhere
                call = ast.Subscript(ast.List([call], ast.Load()), ast.Constant(0), ast.Store())
            return ast.copy_location(call, node)
        if node in self.evaluated:
            return ast.copy_location(ast.Name(self.evaluated[node], getattr(node, "ctx", ast.Load())), node)
        if isinstance(node, ast.Compare) and (
            held := sum((node, n) in self.evaluated for n in range(len(node.ops)))
        ):
            rest = ast.Compare(node.comparators[held - 1], node.ops[held:], node.comparators[held:])
            node = ast.copy_location(rest, node)
        return node if isinstance(node, ast.stmt) else rewriting.mapped(node, self._replaced)

    def _interrupted(self, statement: ast.stmt) -> list[ast.stmt]:
        raising = rewriting.quote("if ERROR is not None: raise ERROR", ERROR=f"{_PREFIX}inner")
        return rewriting.placed(raising * (self.point.calling is None) + self._finished(statement), statement)

    def _finished(self, statement: ast.stmt) -> list[ast.stmt]:
        rest: list[ast.stmt] = [rewriting.mapped(statement, self._replaced)]
        if isinstance(statement, ast.AugAssign) and (
            statement in self.evaluated or statement is self.point.calling
        ):
            value = self._replaced(statement)
            rest = [ast.Assign([rewriting.mapped(statement.target, self._replaced)], value)]
        elif isinstance(statement, ast.While):
            body = [self._finish_iteration(statement, statement.body)]
            rest = [ast.If(self._replaced(statement.test), body, statement.orelse)]
        elif isinstance(statement, ast.For) and statement in self.iterators:  # it is taking an item
            rest = [self._later_iterations(statement)]
        elif isinstance(statement, ast.AugAssign) and statement.target in self.evaluated:
            loaded, target = (
                self.evaluated[statement.target],
                rewriting.mapped(statement.target, self._replaced),
            )
            rest = [
                ast.AugAssign(ast.Name(loaded, ast.Store()), statement.op, self._replaced(statement.value))
            ]
            rest += rewriting.quote("TARGET = LOADED", TARGET=target, LOADED=loaded)
        return rest

    def _later_iterations(self, loop: ast.For) -> ast.stmt:
        remaining = ast.Name(self.iterators[loop], ast.Load())
        return ast.copy_location(ast.For(loop.target, remaining, loop.body, loop.orelse), loop)

    def _finish_iteration(self, loop: ast.For | ast.While, rest: list[ast.stmt]) -> ast.stmt:
        """A loop that runs `rest` once, with the real one as its `else`, so break and continue work."""
        later = self._later_iterations(loop) if isinstance(loop, ast.For) else loop
        (once,) = rewriting.quote(f"for {_PREFIX}once in '.': REST\nelse: LATER", REST=rest, LATER=later)
        return ast.copy_location(once, loop)

    def _rest_of_try(self, node: ast.Try) -> list[ast.stmt]:
        if rest := self._rest_of(node.body):
            return [ast.copy_location(ast.Try(rest, node.handlers, node.orelse, node.finalbody), node)]
        rest = self._rest_of(node.orelse)
        for handler in (handler for handler in node.handlers if handler in self.evaluated):
            again = rewriting.quote("raise ERROR", ERROR=self.evaluated[handler])
            anything = ast.Name("BaseException", ast.Load())
            caught = ast.ExceptHandler(anything, handler.name, self._rest_of(handler.body))
            rest = rewriting.placed([ast.Try(again, [caught], [], [])], handler)
        if rest and node.finalbody:
            return [ast.copy_location(ast.Try(rest, [], [], node.finalbody), node)]
        return rest or self._rest_of(node.finalbody)

    def _rest_of(self, block: list[ast.stmt]) -> list[ast.stmt]:
        """What remains of a block. Empty if the current statement is not in it."""
        for position, statement in enumerate(block):
            rest: list[ast.stmt] = []
            if statement is self.point.statement:
                rest = self._interrupted(statement)
            elif isinstance(statement, ast.If | ast.For | ast.While):
                rest = self._rest_of(statement.body)
                if rest and not isinstance(statement, ast.If):
                    rest = [self._finish_iteration(statement, rest)]
                rest = rest or self._rest_of(statement.orelse)
            elif isinstance(statement, ast.With) and (rest := self._rest_of(statement.body)):
                rest = [ast.copy_location(ast.With(statement.items, rest), statement)]
            elif isinstance(statement, ast.Try):
                rest = self._rest_of_try(statement)
            if rest:
                return rest + block[position + 1 :]
        return []
