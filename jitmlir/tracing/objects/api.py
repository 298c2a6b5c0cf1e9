"""Calls to CPython's C API, as IR. An object is a value of the type `OBJECT`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jitmlir.ir import frame, types
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Value
from jitmlir.ir.types import BOOL, INDEX, OBJECT, Type
from jitmlir.tracing import exits
from jitmlir.tracing.guards import Source
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Boxed


def held(t: Trace, source: Source) -> Value:
    """An outside object, as an input."""
    if source not in t.held:
        t.held[source] = t.input(t.guards.as_object(source), OBJECT)
    return t.held[source]


def constant(t: Trace, item: object) -> Value:
    return held(t, t.guards.constant(item))


def _operands(t: Trace, arguments: Sequence[Value | Extent]) -> list[Value]:
    return [one if isinstance(one, Value) else t.b.apply(one) for one in arguments]


def call(t: Trace, symbol: str, *arguments: Value | Extent, **attrs: Any) -> Value:
    """A function that gives an object. The attributes are those of `py.call`."""
    attrs = {"gives": "new", "touches": "nothing"} | attrs
    return t.b.value("py.call", _operands(t, arguments), OBJECT, symbol=symbol, **attrs)


def ask(t: Trace, symbol: str, *arguments: Value | Extent, **attrs: Any) -> Value:
    """A function that gives a number."""
    attrs = {"gives": "word", "touches": "nothing"} | attrs
    return t.b.value("py.call", _operands(t, arguments), INDEX, symbol=symbol, **attrs)


def checked_call(t: Trace, symbol: str, *arguments: Value | Extent, **attrs: Any) -> Value:
    """`call`, for a function that may raise."""
    result = call(t, symbol, *arguments, may_fail=True, **attrs)
    throw_if(t, is_null(t, result))
    return result


def checked_ask(t: Trace, symbol: str, *arguments: Value | Extent, **attrs: Any) -> Value:
    """`ask`, for a function that gives a C int, which is negative if it has raised."""
    answer = ask(t, symbol, *arguments, gives="int", **attrs)
    throw_if(t, compare(t, "slt", answer, 0))
    return answer


def try_to_apply(
    t: Trace, function: object, *arguments: Value, touches: str = "nothing", compares: bool = True
) -> Value:
    """Call a Python object, which gives null if it raises. Unless it `compares`, it raises no flag."""
    callee = function if isinstance(function, Value) else constant(t, function)
    attrs = {"listed": 0, "takes_frame": compares, "may_fail": True, "touches": touches}
    return call(t, "jitmlir_apply" if compares else "jitmlir_vectorcall", callee, *arguments, **attrs)


def apply(
    t: Trace, function: object, *arguments: Value, touches: str = "nothing", compares: bool = True
) -> Value:
    """Call a function that runs none of the user's code, and so needs no safepoint."""
    result = try_to_apply(t, function, *arguments, touches=touches, compares=compares)
    throw_if(t, is_null(t, result))
    return result


def take_error(t: Trace) -> Boxed:
    """The exception that is set, or None. It is then cleared."""
    return Boxed(call(t, "jitmlir_take_error", constant(t, None)), None)


def throw_if(t: Trace, has_raised: Value) -> None:
    with exits.when(t, has_raised):
        exits.throw(t, take_error(t))


def compare(t: Trace, predicate: str, left: Value, right: Value | Extent) -> Value:
    return t.b.value("arith.cmpi", _operands(t, (left, right)), types.scalar(BOOL), predicate=predicate)


def address(t: Trace, item: Value) -> Value:
    return t.b.value("py.address", (item,), INDEX)


def field(t: Trace, item: Value, at: int, type_: Type = INDEX) -> Value:
    return t.b.value("py.field", (item,), type_, at=at)


def is_null(t: Trace, item: Value) -> Value:
    return compare(t, "eq", address(t, item), 0)


def is_same(t: Trace, left: Value, right: Value) -> Value:
    return compare(t, "eq", address(t, left), address(t, right))


def has_type(t: Trace, item: Value, kind: type) -> Value:
    return compare(t, "eq", field(t, item, frame.OBJECT_TYPE), address(t, constant(t, kind)))
