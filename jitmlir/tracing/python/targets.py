"""Assignment to a name, an item, an attribute or a tuple of them."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable
from typing import cast

from jitmlir.ir.memory import underlying
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.syntax import trees
from jitmlir.tracing import joins, outside
from jitmlir.tracing.frames import Local
from jitmlir.tracing.objects import boxing, containers, python_calls
from jitmlir.tracing.python import interpreter, iteration, objects
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Encoded, Method, Reference, Union, children


def bind(t: Trace, target: ast.expr, value: AVal) -> None:
    if isinstance(target, ast.Name):
        set_variable(t, target.id, value)
    elif isinstance(target, ast.Subscript):
        container, key = interpreter.evaluate(t, target.value), interpreter.evaluate(t, target.slice)
        _store(t, target, objects.set_item, operator.setitem, container, key, value)
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(t, target, value)
    else:
        assert isinstance(target, ast.Attribute)
        if target.attr.startswith("__") and not target.attr.endswith("__"):
            raise Unsupported("a private attribute, whose name is mangled")
        _store(
            t,
            target,
            objects.set_attribute,
            setattr,
            interpreter.evaluate(t, target.value),
            target.attr,
            value,
        )
    t.frame.evaluated.append((target, None))  # should Python take over, it must not assign to it again


def _store(t: Trace, target: ast.expr, rule: Callable[..., None], function: AVal, *arguments: AVal) -> None:
    """Python can go on from inside a store only in an assignment statement."""
    if isinstance(t.frame.statement, ast.Assign) and target in trees.own_nodes(t.frame.statement.targets):
        python_calls.or_else(t, target, lambda: rule(t, *arguments, target), function, arguments)
    else:
        rule(t, *arguments, None)


def set_variable(t: Trace, name: str, value: AVal) -> None:
    frame = t.frame
    if name not in frame.locals:
        is_mangled = name.startswith("__") and not name.endswith("__")
        scope = frame.scope_of(name)
        if scope in t.frames and not is_mangled:
            t.shared.values[Local(scope, name)] = value
            return
        if scope or is_mangled:
            raise Unsupported(Code.NONLOCAL_STORE.of(name))
        t.shared.assign(outside.binding(t, frame.function, name, name in frame.definition.globals), value)
        return
    if frame is t.frames[0] and value is not frame.variables.get(name) and _is_from_outside(value):
        t.holders.add(name)
    frame.variables[name] = value


def _is_from_outside(value: AVal) -> bool:
    """Whether it may be, or keep alive, an object that the function did not make."""
    if isinstance(value, Array):
        return not underlying(value.access.base).producer("memref.alloc")
    parts = value.alternatives if isinstance(value, Union) else children(value)
    return isinstance(value, Reference | Method | Encoded) or any(_is_from_outside(part) for part in parts)


def _unpack(t: Trace, whole: ast.Tuple | ast.List, value: AVal) -> None:
    targets = whole.elts
    star = next((n for n, target in enumerate(targets) if isinstance(target, ast.Starred)), None)

    def items_of(one: AVal) -> tuple[AVal, ...]:
        if containers.is_real(one) and star is None:
            return containers.unpacked(t, one, len(targets))
        items = tuple(iteration.unrolled(t, one))
        if len(items) != len(targets) and (star is None or len(items) < len(targets) - 1):
            raise WillRaise("the wrong number of values to unpack")
        return items

    items = joins.each_case(t, value, items_of) if isinstance(value, Union) else items_of(value)
    if isinstance(items, Union):
        raise Unsupported("unpacking a number of values that depends on the data")
    if not isinstance(value, tuple):  # Python must not take them again, should it take over
        if getattr(t.frame.statement, "targets", None) == [whole]:
            t.frame.evaluated.append((cast(ast.Assign, t.frame.statement).value, items))
        elif any(isinstance(part, ast.Attribute | ast.Subscript) for part in ast.walk(whole)):
            raise Unsupported("unpacking into items or attributes, other than by a plain assignment")
    items = list(items)
    if star is not None:
        middle = slice(star, star + len(items) - len(targets) + 1)
        items[middle] = [boxing.made_at(t, t.site(whole), t.heap.add(items[middle]))]
    for target, item in zip(targets, items, strict=True):
        bind(t, target.value if isinstance(target, ast.Starred) else target, item)
