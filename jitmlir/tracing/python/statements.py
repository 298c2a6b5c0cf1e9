"""Statements, other than loops."""

from __future__ import annotations

import ast
import functools
import operator
import sys

from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.syntax import trees
from jitmlir.tracing import exits, joins, outside
from jitmlir.tracing.objects import boxing, python_calls
from jitmlir.tracing.python import (
    errstate,
    expressions,
    handlers,
    inlining,
    interpreter,
    loops,
    objects,
    operators,
)
from jitmlir.tracing.python.interpreter import STATEMENTS, evaluate, locate, run_block, variable
from jitmlir.tracing.python.targets import bind, set_variable
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal


def _assign(t: Trace, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is not None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        value = evaluate(t, node.value)
        for target in targets:
            bind(t, target, value)


def _augment(t: Trace, node: ast.AugAssign) -> None:
    target = node.target
    container = key = None
    if isinstance(target, ast.Subscript):
        container, key = evaluate(t, target.value), evaluate(t, target.slice)
        old = objects.get_item(t, container, key, None)
    elif isinstance(target, ast.Attribute):
        container = evaluate(t, target.value)
        old = expressions.attribute(t, container, target, None)
    else:
        old = evaluate(t, target)
    if not isinstance(target, ast.Name):
        t.frame.evaluated.append((target, old))
        old = boxing.unbox(t, old)
    operand = evaluate(t, node.value)
    locate(t, node)
    function = getattr(operator, "i" + operators.OPERATORS[type(node.op)][0].__name__.rstrip("_"))
    in_place = functools.partial(operators.in_place, t, type(node.op), old, operand, node)
    new = python_calls.or_else(t, node, in_place, function, (old, operand))
    t.frame.evaluated.append((node, new))
    new = boxing.unbox(t, new)
    if isinstance(target, ast.Name):
        set_variable(t, target.id, new)
    elif isinstance(target, ast.Attribute):
        objects.set_attribute(t, container, target.attr, new, None)
    elif not (new is old and objects.holds_by_reference(container, key, old)):
        objects.set_item(t, container, key, new, None)


def _if(t: Trace, node: ast.If) -> None:
    condition = interpreter.condition(t, node.test)
    live = None if isinstance(condition, bool) else t.frame.definition.liveness.after[node]

    def arm(holds: bool) -> None:
        interpreter.narrow(t, node.test, holds)
        run_block(t, node.body if holds else node.orelse)

    joins.branch(t, condition, lambda: arm(True), lambda: arm(False), live)


def _jump(t: Trace, node: ast.Break | ast.Continue) -> None:
    handlers.unwind(t, len(t.frame.loops))
    t.frame.loops[-1][isinstance(node, ast.Continue)].arrive()


def leave_function(t: Trace, value: AVal) -> None:
    handlers.unwind(t, 0)
    errstate.leave_all(t)
    if t.frame.returns is not None:
        t.frame.returns.arrive(value)
    exits.leave_with(t, value)


def _return(t: Trace, node: ast.Return) -> None:
    leave_function(t, evaluate(t, node.value, t.frame.returns is not None) if node.value else None)


def _raise(t: Trace, node: ast.Raise) -> None:
    handlers.raise_if_caught(t, node)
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
        joins.branch(t, interpreter.condition(t, node.test), lambda: None, fail)


def _delete(t: Trace, node: ast.Delete) -> None:
    for target in node.targets:
        if isinstance(target, ast.Subscript) and len(node.targets) == 1:
            objects.delete_item(t, evaluate(t, target.value), evaluate(t, target.slice))
            return
        if not isinstance(target, ast.Name) or target.id not in t.frame.locals:
            raise Unsupported("deleting anything but a local variable or one item")
        variable(t, target.id)
        del t.frame.variables[target.id]


def _define(t: Trace, node: ast.FunctionDef) -> None:
    annotations = [
        node.returns,
        *(arg.annotation for arg in trees.walk(node.args) if isinstance(arg, ast.arg)),
    ]
    if node.decorator_list or any(isinstance(n, ast.Call) for a in annotations if a for n in trees.walk(a)):
        raise Unsupported("a nested function with a decorator, or a call in an annotation")
    set_variable(t, node.name, inlining.closure(t, node))


def _loaded_module(t: Trace, name: str | None) -> AVal:
    module = outside.wrap(t, t.guards.fetch(t.guards.constant(sys.modules), "item", name))
    if not isinstance(module, type(sys)):
        raise Unsupported(f"importing {name} for the first time")
    return module


def _import(t: Trace, node: ast.Import | ast.ImportFrom) -> None:
    for alias in node.names:
        if isinstance(node, ast.ImportFrom):
            module = _loaded_module(t, None if node.level else node.module)
            set_variable(t, alias.asname or alias.name, objects.attribute(t, module, alias.name))
        else:
            module, package = _loaded_module(t, alias.name), alias.name.partition(".")[0]
            set_variable(t, alias.asname or package, module if alias.asname else _loaded_module(t, package))


STATEMENTS |= {
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augment,
    ast.Expr: lambda t, node: evaluate(t, node.value, is_needed=False),
    ast.If: _if,
    ast.For: loops.run,
    ast.While: loops.run,
    ast.Break: _jump,
    ast.Continue: _jump,
    ast.Try: handlers.run_try,
    ast.Return: _return,
    ast.With: errstate.run_with,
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
