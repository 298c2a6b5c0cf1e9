"""Function definitions, which of their variables are live where, and the calls in progress."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeAlias

from jitmlir.ir.core import Location, Value
from jitmlir.syntax.source import FunctionNode
from jitmlir.tracing.guards import Source

if TYPE_CHECKING:
    from jitmlir.tracing.joins import Join

Names: TypeAlias = frozenset[str]

_INNER_SCOPES = (ast.FunctionDef, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    pending = list(nodes)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, _INNER_SCOPES):
            pending.extend(ast.iter_child_nodes(node))


def assigned(nodes: Iterable[ast.AST]) -> Names:
    names = set()
    for node in own_nodes(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
    return frozenset(names)


def mentioned(node: ast.AST) -> Names:
    return frozenset(part.id for part in ast.walk(node) if isinstance(part, ast.Name))


def _read(node: ast.AST) -> Names:
    if isinstance(node, ast.AugAssign | ast.Delete):
        return mentioned(node)
    return frozenset(n.id for n in ast.walk(node) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Load))


class Liveness:
    """The variables that may yet be read, before and after each statement and at each loop's head."""

    def __init__(self, body: list[ast.stmt], captured: Names) -> None:
        self.before: dict[ast.stmt, Names] = {}
        self.after: dict[ast.stmt, Names] = {}
        self.head: dict[ast.stmt, Names] = {}
        self._captured = captured
        self._block(body, captured, (captured, captured))

    def _block(self, block: list[ast.stmt], live: Names, jumps: tuple[Names, Names]) -> Names:
        for statement in reversed(block):
            self.after[statement] = live
            live = self.before[statement] = self._statement(statement, live, jumps) | self._captured
        return live

    def _statement(self, node: ast.stmt, live: Names, jumps: tuple[Names, Names]) -> Names:
        if isinstance(node, ast.If):
            either = self._block(node.body, live, jumps) | self._block(node.orelse, live, jumps)
            return _read(node.test) | either
        if isinstance(node, ast.For | ast.While):
            each_time = node.test if isinstance(node, ast.While) else node.target
            head = self._block(node.orelse, live, jumps) | _read(each_time) | self.head.get(node, frozenset())
            while self.head.get(node) != head:
                self.head[node] = head
                bound = assigned([node.target] if isinstance(node, ast.For) else [])
                head |= self._block(node.body, head, (live, head)) - bound
            return head | _read(node.iter) if isinstance(node, ast.For) else head
        if isinstance(node, ast.With):
            return self._block(node.body, live, jumps).union(*map(_read, node.items))
        if isinstance(node, ast.Break | ast.Continue):
            return jumps[isinstance(node, ast.Continue)]
        if isinstance(node, ast.Return | ast.Raise):
            return _read(node)
        return _read(node) | (live - assigned(node.targets) if isinstance(node, ast.Assign) else live)


class Definition:
    def __init__(self, node: FunctionNode, filename: str) -> None:
        self.node, self.filename = node, filename
        self.name: str = getattr(node, "name", "<lambda>")
        self.body: list[ast.stmt] = (
            node.body
            if isinstance(node, ast.FunctionDef)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        own = list(own_nodes(self.body))
        declared = {name for n in own if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
        parameters = {n.arg for n in ast.iter_child_nodes(node.args) if isinstance(n, ast.arg)}
        self.locals = (assigned(self.body) | parameters) - declared
        self.globals = {name for n in own if isinstance(n, ast.Global) for name in n.names}
        self.shared = assigned(self.body) & declared  # the globals and closure variables that it assigns
        self.rebound_in_expressions = {n.target.id for n in own if isinstance(n, ast.NamedExpr)}
        self.is_generator = any(isinstance(n, ast.Yield | ast.YieldFrom) for n in own)
        inner = [n for scope in own if isinstance(scope, _INNER_SCOPES) for n in ast.walk(scope)]
        self.captured: Names = frozenset().union(
            *(_read(n) for n in inner if isinstance(n, FunctionNode)),
            *(n.names for n in inner if isinstance(n, ast.Nonlocal)),
        )

    @functools.cached_property
    def liveness(self) -> Liveness:
        """Should Python take over, it may look for any variable by its name."""
        by_name = self.locals if mentioned(self.node) & {"locals", "vars", "eval", "exec"} else ()
        return Liveness(self.body, self.captured.union(self.shared, by_name))

    @functools.cached_property
    def own_liveness(self) -> Liveness:
        """By the function's own reads alone."""
        return Liveness(self.body, frozenset())


class Frame:
    """A call being traced, or a comprehension."""

    def __init__(
        self, definition: Definition, function: Source, parent: Frame | None, locals_: Names
    ) -> None:
        self.definition, self.locals = definition, locals_
        self.function = function  # the real function whose globals and closure it sees
        self.parent = parent  # the frame that it was defined in, if that was traced
        self.variables: dict[str, Any] = {}
        self.called_from: Location | None = None
        self.returns: Join | None = None  # None in the outermost call, where a return is an exit
        self.loops: list[tuple[Join, Join]] = []  # where break and continue go

        # For each open `np.errstate` block: the flags before it, and those that it ignores.
        self.errstates: list[tuple[Value, int]] = []

        # Enough for Python to take over in the middle of a statement.
        self.statement: ast.stmt | None = None
        self.evaluated: list[tuple[ast.expr, Any]] = []
        self.calling: ast.expr | None = None
        self.iterating: dict[ast.For, tuple[Any, Any]] = {}  # each iterable, and how much of it is spent

    def scope_of(self, name: str) -> Frame | None:
        """The traced frame that holds a variable, if any does."""
        if name in self.locals:  # a comprehension's own may have the name of a global
            return self
        if name in self.definition.globals:
            return None
        return self.parent.scope_of(name) if self.parent else None
