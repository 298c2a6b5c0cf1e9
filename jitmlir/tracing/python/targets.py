"""Assignment to a name, an item, an attribute or a tuple of them."""

from __future__ import annotations

import ast

from jitmlir.ir.memory import underlying
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import joins, outside
from jitmlir.tracing.numpy import parts
from jitmlir.tracing.python import interpreter, iteration, objects
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Method, Reference, Union, children


def bind(t: Trace, target: ast.expr, value: AVal) -> None:
    if isinstance(target, ast.Name):
        set_variable(t, target.id, value)
    elif isinstance(target, ast.Subscript):
        container, key = interpreter.evaluate(t, target.value), interpreter.evaluate(t, target.slice)
        objects.set_item(t, container, key, value)
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(t, target.elts, value)
    else:
        assert isinstance(target, ast.Attribute)
        parts.assign(t, interpreter.evaluate(t, target.value), target.attr, value)
    t.frame.evaluated.append((target, None))  # should Python take over, it must not assign to it again


def set_variable(t: Trace, name: str, value: AVal) -> None:
    frame = t.frame
    if name not in frame.locals:
        is_mangled = name.startswith("__") and not name.endswith("__")
        if frame.scope_of(name) or frame.statement is None or is_mangled:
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
    return isinstance(value, Reference | Method) or any(_is_from_outside(part) for part in parts)


def _unpack(t: Trace, targets: list[ast.expr], value: AVal) -> None:
    items = list(joins.distribute(t, lambda one: tuple(iteration.unrolled(t, one)), value))
    star = next((n for n, target in enumerate(targets) if isinstance(target, ast.Starred)), None)
    if star is not None and len(items) >= len(targets) - 1:
        middle = slice(star, star + len(items) - len(targets) + 1)
        items[middle] = [t.heap.add(items[middle])]
    if len(items) != len(targets):
        raise WillRaise("the wrong number of values to unpack")
    for target, item in zip(targets, items, strict=True):
        bind(t, target.value if isinstance(target, ast.Starred) else target, item)
