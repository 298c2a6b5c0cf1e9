"""Statements, other than loops."""

from __future__ import annotations

import ast
import sys

from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import exits, joins, outside
from jitmlir.tracing.numpy import parts
from jitmlir.tracing.python import errstate, expressions, inlining, interpreter, loops, objects, operators
from jitmlir.tracing.python.interpreter import STATEMENTS, evaluate, locate, run_block, variable
from jitmlir.tracing.python.targets import bind, set_variable
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal


def _assign(t: Trace, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is not None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        is_unpacked = len(targets) == 1 and isinstance(targets[0], ast.Tuple)
        value = (expressions.exhausted if is_unpacked else evaluate)(t, node.value)
        for target in targets:
            bind(t, target, value)


def _augment(t: Trace, node: ast.AugAssign) -> None:
    target = node.target
    container = key = None
    if isinstance(target, ast.Subscript):
        container, key = evaluate(t, target.value), evaluate(t, target.slice)
        old = objects.get_item(t, container, key)
        t.frame.evaluated.append((target, old))
    elif isinstance(target, ast.Attribute):
        container = evaluate(t, target.value)
        old = expressions.attribute(t, container, target)
    else:
        old = evaluate(t, target)
    operand = evaluate(t, node.value)
    locate(t, node)
    new = operators.in_place(t, type(node.op), old, operand)
    if isinstance(target, ast.Name):
        set_variable(t, target.id, new)
    elif isinstance(target, ast.Attribute):
        if isinstance(container, Array):
            parts.assign(t, container, target.attr, new)
        elif new is not old or not outside.is_own_attribute(t, container, target.attr):
            raise Unsupported(Code.ATTRIBUTE_STORE.of())
    elif not (new is old and objects.holds_by_reference(container, key, old)):
        objects.set_item(t, container, key, new)


def _if(t: Trace, node: ast.If) -> None:
    condition = interpreter.condition(t, node.test)
    live = None if isinstance(condition, bool) else t.frame.definition.liveness.after[node]
    joins.branch(t, condition, lambda: run_block(t, node.body), lambda: run_block(t, node.orelse), live)


def leave_function(t: Trace, value: AVal) -> None:
    errstate.leave_all(t)
    if t.frame.returns is not None:
        t.frame.returns.arrive(value)
    exits.leave_with(t, value)


def _return(t: Trace, node: ast.Return) -> None:
    leave_function(t, evaluate(t, node.value) if node.value else None)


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
        joins.branch(t, interpreter.condition(t, node.test), lambda: None, fail)


def _delete(t: Trace, node: ast.Delete) -> None:
    for target in node.targets:
        if not isinstance(target, ast.Name) or target.id not in t.frame.locals:
            raise Unsupported("deleting anything but a local variable")
        variable(t, target.id)
        del t.frame.variables[target.id]


def _define(t: Trace, node: ast.FunctionDef) -> None:
    annotations = [node.returns, *(arg.annotation for arg in ast.walk(node.args) if isinstance(arg, ast.arg))]
    if node.decorator_list or any(isinstance(n, ast.Call) for a in annotations if a for n in ast.walk(a)):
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
    ast.Expr: lambda t, node: evaluate(t, node.value),
    ast.If: _if,
    ast.For: loops.run,
    ast.While: loops.run,
    ast.Break: lambda t, node: t.frame.loops[-1][0].arrive(),
    ast.Continue: lambda t, node: t.frame.loops[-1][1].arrive(),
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
