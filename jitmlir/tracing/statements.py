"""Statements, other than loops."""

from __future__ import annotations

import ast
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jitmlir import library
from jitmlir.ir.core import Location
from jitmlir.ir.memory import underlying
from jitmlir.tracing import (
    calls,
    errstate,
    exits,
    expressions,
    iteration,
    joins,
    loops,
    objects,
    operators,
    outside,
)
from jitmlir.tracing.rules import parts
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, Method, Outside, TooLarge, Union, Unsupported, WillRaise, children

#: Past this many statements, inlined and unrolled ones included, compiling would take too long.
MAX_STATEMENTS = 5000


def locate(t: Trace, node: ast.stmt | ast.expr) -> None:
    definition, location = t.frame.definition, t.b.location
    if library.holds(definition.filename):  # its work is put down to the line that called it
        return
    if location != (definition.filename, node.lineno, definition.name):
        t.b.location = Location(definition.filename, node.lineno, definition.name)


@contextmanager
def running(t: Trace, node: ast.stmt) -> Iterator[None]:
    """Trace a statement or a loop's header, which is where Python takes over if that raises."""
    t.frame.statement, t.frame.evaluated = node, []
    locate(t, node)
    try:
        yield
    except Unsupported as problem:
        if isinstance(problem, WillRaise) and t.has_branched:
            exits.leave_to_raise(t, str(problem), certain=False)
        problem.location = problem.location or t.b.location
        raise


def run_block(t: Trace, block: list[ast.stmt]) -> None:
    for node in block:
        with running(t, node):
            t.statements += 1
            if t.statements > MAX_STATEMENTS:
                raise TooLarge(f"more than {MAX_STATEMENTS} statements")
            if type(node) not in _STATEMENTS:
                raise Unsupported(f"a `{type(node).__name__.lower()}` statement")
            _STATEMENTS[type(node)](t, node)


def bind(t: Trace, target: ast.expr, value: Any) -> None:
    if isinstance(target, ast.Name):
        _set_variable(t, target.id, value)
    elif isinstance(target, ast.Subscript):
        container, key = expressions.evaluate(t, target.value), expressions.evaluate(t, target.slice)
        objects.set_item(t, container, key, value)
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(t, target.elts, value)
    else:
        assert isinstance(target, ast.Attribute)
        parts.assign(t, expressions.evaluate(t, target.value), target.attr, value)
    t.frame.evaluated.append((target, None))  # should Python take over, it must not assign to it again


def _set_variable(t: Trace, name: str, value: Any) -> None:
    if name not in t.frame.locals and not (name in t.shared and t.frame is t.frames[0]):
        raise Unsupported(f"assigning to {name}, which is not local")
    if t.frame is t.frames[0] and value is not t.frame.variables.get(name) and _is_from_outside(value):
        t.holders.add(name)
    t.frame.variables[name] = value


def _is_from_outside(value: Any) -> bool:
    """Whether it may be, or keep alive, an object that the function did not make."""
    if isinstance(value, Array):
        return not underlying(value.access.base).producer("memref.alloc")
    parts = value.alternatives if isinstance(value, Union) else children(value)
    return isinstance(value, Outside | Method) or any(_is_from_outside(part) for part in parts)


def _unpack(t: Trace, targets: list[ast.expr], value: Any) -> None:
    items = list(joins.distribute(t, lambda one: tuple(iteration.unrolled(t, one)), value))
    star = next((n for n, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if star is not None and len(items) >= len(targets) - 1:
        middle = slice(star, star + len(items) - len(targets) + 1)
        items[middle] = [t.created(items[middle])]
    if len(items) != len(targets):
        raise WillRaise("the wrong number of values to unpack")
    for target, item in zip(targets, items, strict=True):
        bind(t, target.value if isinstance(target, ast.Starred) else target, item)


def _assign(t: Trace, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is not None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        is_unpacked = len(targets) == 1 and isinstance(targets[0], ast.Tuple)
        value = (expressions.exhausted if is_unpacked else expressions.evaluate)(t, node.value)
        for target in targets:
            bind(t, target, value)


def _augment(t: Trace, node: ast.AugAssign) -> None:
    target = node.target
    container = key = None
    if isinstance(target, ast.Subscript):
        container, key = expressions.evaluate(t, target.value), expressions.evaluate(t, target.slice)
        old = objects.get_item(t, container, key)
        t.frame.evaluated.append((target, old))
    elif isinstance(target, ast.Attribute):
        container = expressions.evaluate(t, target.value)
        old = expressions.attribute(t, container, target)
    else:
        old = expressions.evaluate(t, target)
    operand = expressions.evaluate(t, node.value)
    locate(t, node)
    new = operators.in_place(t, type(node.op), old, operand)
    if isinstance(target, ast.Name):
        _set_variable(t, target.id, new)
    elif isinstance(target, ast.Attribute):
        if isinstance(container, Array):
            parts.assign(t, container, target.attr, new)
        elif new is not old or not outside.is_own_attribute(t, container, target.attr):
            raise Unsupported("assigning to an attribute")
    elif not (new is old and objects.holds_by_reference(container, key, old)):
        objects.set_item(t, container, key, new)


def _if(t: Trace, node: ast.If) -> None:
    condition = expressions.condition(t, node.test)
    live = None if isinstance(condition, bool) else t.frame.definition.liveness.after[node]
    joins.branch(t, condition, lambda: run_block(t, node.body), lambda: run_block(t, node.orelse), live)


def leave_function(t: Trace, value: Any) -> None:
    errstate.leave_all(t)
    if t.frame.returns is not None:
        t.frame.returns.arrive(value)
    exits.leave_with(t, value)


def _return(t: Trace, node: ast.Return) -> None:
    leave_function(t, expressions.evaluate(t, node.value) if node.value else None)


def _raise(t: Trace, node: ast.Raise) -> None:
    if not t.has_branched:
        raise WillRaise("a `raise` statement")
    exits.leave_to_raise(t, "a `raise` statement", certain=True)


def _assert(t: Trace, node: ast.Assert) -> None:
    def fail() -> None:
        if not t.has_branched:
            raise WillRaise("a failed assertion")
        t.frame.evaluated = [(node.test, False)]
        exits.leave_to_raise(t, "a failed assertion", certain=True)

    if __debug__:
        joins.branch(t, expressions.condition(t, node.test), lambda: None, fail)


def _delete(t: Trace, node: ast.Delete) -> None:
    for target in node.targets:
        if not isinstance(target, ast.Name) or target.id not in t.frame.locals:
            raise Unsupported("deleting anything but a local variable")
        expressions.variable(t, target.id)
        del t.frame.variables[target.id]


def _define(t: Trace, node: ast.FunctionDef) -> None:
    annotations = [node.returns, *(arg.annotation for arg in ast.walk(node.args) if isinstance(arg, ast.arg))]
    if node.decorator_list or any(isinstance(n, ast.Call) for a in annotations if a for n in ast.walk(a)):
        raise Unsupported("a nested function with a decorator, or a call in an annotation")
    _set_variable(t, node.name, calls.closure(t, node))


def _loaded_module(t: Trace, name: str | None) -> Any:
    module = outside.wrap(t, t.guards.fetch(t.guards.constant(sys.modules), "item", name))
    if not isinstance(module, type(sys)):
        raise Unsupported(f"importing {name} for the first time")
    return module


def _import(t: Trace, node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = _loaded_module(t, None if node.level else node.module)
            _set_variable(t, alias.asname or alias.name, objects.attribute(t, module, alias.name))
        else:
            module, package = _loaded_module(t, alias.name), alias.name.partition(".")[0]
            _set_variable(t, alias.asname or package, module if alias.asname else _loaded_module(t, package))


_STATEMENTS: dict[type, Callable[[Trace, Any], Any]] = {
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augment,
    ast.Expr: lambda t, node: expressions.evaluate(t, node.value),
    ast.If: _if,
    ast.For: lambda t, node: loops.run(t, node),
    ast.While: lambda t, node: loops.run(t, node),
    ast.Break: lambda t, node: t.frame.loops[-1][0].arrive(),
    ast.Continue: lambda t, node: t.frame.loops[-1][1].arrive(),
    ast.Return: _return,
    ast.With: lambda t, node: errstate.run_with(t, node),
    ast.Raise: _raise,
    ast.Assert: _assert,
    ast.Delete: _delete,
    ast.FunctionDef: _define,
    ast.Import: _import,
    ast.ImportFrom: _import,
    ast.Pass: lambda t, node: None,
    ast.Global: lambda t, node: None,
    ast.Nonlocal: lambda t, node: None,
}
