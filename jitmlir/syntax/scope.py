"""What is known of a function's variables from its syntax alone, in any Python at all."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Iterable
from typing import Any

from jitmlir.syntax import desugaring, trees

Names = frozenset[str]

_NONE: Names = frozenset()

_CONSUMERS = ("sum", "min", "max", "any", "all", "list", "tuple", "set", "dict", "sorted", "next")


def _names(nodes: Iterable[ast.AST], context: type) -> Names:
    return frozenset(
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, context)
    )


def used(node: ast.AST) -> Names:
    """The variables whose values it may need, in nested scopes too."""
    if isinstance(node, ast.Name):
        return _NONE if isinstance(node.ctx, ast.Store) else frozenset([node.id])
    found = _NONE.union(*map(used, trees.children(node)))
    if isinstance(node, ast.AugAssign):
        return found | _names([node.target], ast.Store)
    if isinstance(node, trees.COMPREHENSIONS) and len(node.generators) == 1:
        return found - assigned([node.generators[0].target]) | used(node.generators[0].iter)
    return found


def assigned(nodes: Iterable[ast.AST]) -> Names:
    """The variables that these may bind or unbind in their own scope."""
    own = list(trees.own_nodes(nodes))
    private = {
        part for node in own if isinstance(node, ast.comprehension) for part in trees.walk(node.target)
    }
    names = set(_names((node for node in own if node not in private), ast.Store) | _names(own, ast.Del))
    for node in own:
        if isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            names.add(name)
    return frozenset(names)


def mentioned(node: ast.AST) -> Names:
    return _names(trees.walk(node), ast.expr_context)


def declared(nodes: Iterable[ast.AST], kind: Any = ast.Global | ast.Nonlocal) -> Names:
    """The names in those of the nodes that are such declarations."""
    declarations: list[Any] = [node for node in nodes if isinstance(node, kind)]
    return frozenset(name for node in declarations for name in node.names)


def in_closures(body: list[ast.stmt]) -> Names:
    """The names that nested functions and generators may use at any time."""
    deferred = (node for node in trees.own_nodes(body) if isinstance(node, (*trees.SCOPES, ast.GeneratorExp)))
    return _NONE.union(*(used(node) - _own_variables(node) | declared(trees.walk(node)) for node in deferred))


def _own_variables(node: ast.AST) -> Names:
    if not isinstance(node, ast.FunctionDef):
        return _NONE
    outside_the_body = used(node.args).union(*map(used, node.decorator_list))
    return (assigned(node.body) | parameters(node)) - declared(trees.walk(node)) - outside_the_body


def parameters(node: ast.FunctionDef | ast.Lambda) -> Names:
    return frozenset(part.arg for part in trees.children(node.args) if isinstance(part, ast.arg))


class Liveness:
    """The variables that may yet be read before and after each statement, and at each loop's head."""

    def __init__(
        self,
        body: list[ast.stmt],
        at_end: Names = _NONE,
        reads: Callable[[ast.AST], Names] = used,
        always: Names = _NONE,
        with_may_catch: bool = True,
    ) -> None:
        self._reads, self._with_may_catch = reads, with_may_catch
        self.before: dict[ast.stmt, Names] = {}
        self.after: dict[ast.stmt, Names] = {}
        self.on_error: dict[ast.stmt, Names] = {}  # those that may be read if the statement raises
        self.head: dict[ast.stmt, Names] = {}  # of each loop
        self._at_break: dict[ast.stmt, Names] = {}  # of each loop, when its head was last solved
        self.at_start = self._block(body, at_end, always, (_NONE, _NONE))

    def _block(self, block: list[ast.stmt], live: Names, always: Names, jumps: tuple[Names, Names]) -> Names:
        for statement in reversed(block):
            self.after[statement], self.on_error[statement] = live | always, always
            live = self._statement(statement, live, always, jumps)
            self.before[statement] = live | always
        return live

    def _statement(self, node: ast.stmt, live: Names, always: Names, jumps: tuple[Names, Names]) -> Names:
        used = self._reads
        if isinstance(node, ast.If):
            arms = [self._block(arm, live, always, jumps) for arm in (node.body, node.orelse)]
            return used(node.test).union(*arms)
        if isinstance(node, ast.For | ast.While):
            each_time = node.test if isinstance(node, ast.While) else node.target
            bound = assigned([node.target]) if isinstance(node, ast.For) else _NONE
            head = self._block(node.orelse, live, always, jumps) | used(each_time)
            head |= self.head.get(node, always)
            while (self.head.get(node), self._at_break.get(node)) != (head, live):
                self.head[node], self._at_break[node] = head, live
                head |= self._block(node.body, head, always, (live, head)) - bound
            return head | used(node.iter) if isinstance(node, ast.For) else head
        if isinstance(node, ast.Break | ast.Continue):
            return jumps[isinstance(node, ast.Continue)]
        if isinstance(node, ast.Return | ast.Raise):
            return used(node)
        if isinstance(node, ast.Assign):
            return used(node) | (live - surely_bound(node.targets))
        if isinstance(node, ast.With) and not self._with_may_catch:
            return self._block(node.body, live, always, jumps).union(*map(used, node.items))
        # In `try` and the like, control may go from anywhere in a block to any later one, or past them.
        inner = [getattr(*pair) for pair in trees.blocks(node)]
        ends = [*getattr(node, "handlers", ()), *getattr(node, "finalbody", ())]
        later = live.union(*jumps, *map(used, ends))
        for block in reversed(inner):
            whole = used(node) if isinstance(node, ast.AsyncFor | ast.Match | ast.TryStar) else _NONE
            later |= self._block(block, later | whole, always | later, jumps)
        headers = [part for part in trees.children(node) if not isinstance(part, ast.stmt)]
        return later.union(*map(used, headers)) if inner else live | used(node)


def surely_bound(targets: list[ast.expr]) -> Names:
    nested = [surely_bound(target.elts) for target in targets if isinstance(target, ast.Tuple | ast.List)]
    starred = [target.value for target in targets if isinstance(target, ast.Starred)]
    return _names(targets + starred, ast.Store).union(*nested)


def _uses_up_a_generator(node: ast.Call) -> bool:
    """Whether, going by its name, the callee has done with the generator that it is given when it returns."""
    is_given_one = bool(node.args) and isinstance(node.args[0], ast.GeneratorExp)
    return is_given_one and getattr(node.func, "id", None) in _CONSUMERS


class Definition:
    """A function's syntax, with what the tracer asks of its variables."""

    def __init__(self, node: ast.FunctionDef | ast.Lambda, filename: str) -> None:
        self.node, self.filename = node, filename
        self.name: str = getattr(node, "name", "<lambda>")
        self.key = self.name, node.lineno  # the same in every process
        self.body: list[ast.stmt] = (
            desugaring.block(node.body)
            if isinstance(node, ast.FunctionDef)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        own, bound = list(trees.own_nodes(self.body)), assigned(self.body)
        self.locals, self.globals = (bound | parameters(node)) - declared(own), declared(own, ast.Global)
        self.rebound_in_expressions = {part.target.id for part in own if isinstance(part, ast.NamedExpr)}
        #: The parameter that `super()` takes for granted, if it is called.
        first = [*node.args.posonlyargs, *node.args.args][:1]
        self.receiver = first[0].arg if first and any(map(trees.is_bare_super, own)) else None
        self.is_generator = any(isinstance(part, ast.Yield | ast.YieldFrom) for part in own)
        inner = (part for part in own if isinstance(part, trees.SCOPES))
        self.captured = _NONE.union(
            *(used(part) | declared(trees.walk(part), ast.Nonlocal) for part in inner)
        )
        nested = (part for scope in own if isinstance(scope, trees.SCOPES) for part in trees.walk(scope))
        self.rebound_by_closures = declared(nested, ast.Nonlocal) & self.locals
        self.rebound_in_expressions |= self.rebound_by_closures | declared(own, ast.Nonlocal)
        self.generators_used_up = {
            part.args[0] for part in own if isinstance(part, ast.Call) and _uses_up_a_generator(part)
        }
        kept = (
            part for part in own if isinstance(part, ast.GeneratorExp) and part not in self.generators_used_up
        )
        self.captured = self.captured.union(*map(used, kept))
        self.is_comprehension = isinstance(node, ast.FunctionDef) and parameters(node) == {".0"}

    @functools.cached_property
    def liveness(self) -> Liveness:
        """What Python needs to take over. It may look for any variable by its name."""
        by_name = self.locals if mentioned(self.node) & {"locals", "vars", "eval", "exec"} else ()
        receiver = [self.receiver] if self.receiver else []
        return Liveness(self.body, always=self.captured.union(by_name, receiver), with_may_catch=False)
