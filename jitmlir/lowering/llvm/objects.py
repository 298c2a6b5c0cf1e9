"""LLVM IR for Python objects."""

from __future__ import annotations

from jitmlir.dialects.py import arguments
from jitmlir.ir import frame
from jitmlir.ir.core import Op
from jitmlir.ir.llvm import Val
from jitmlir.lowering.llvm.data import free_owner, from_memory, stored_type
from jitmlir.lowering.llvm.emitter import Emitter, emits

emits("py.address")(lambda e, op: e.values[op.operands[0]].cast("ptrtoint", "i64"))


@emits("py.field")
def _field(e: Emitter, op: Op) -> Val:
    return from_memory(
        op.result, e.values[op.operands[0]].offset(op.attrs["at"]).load(stored_type(op.result))
    )


def hold(e: Emitter, op: Op, reference: Val, pointer: Val) -> None:
    """Put a new reference in a cell of the op's, and bind its result."""
    owner = free_owner(e, op, op.operands[len(arguments(op)) :])
    old = e.cell(owner).load("ptr")
    e.cell(owner).store(reference)
    e.fn.call("void", "Py_DecRef", old)
    e.bind(op.results, [pointer, owner])


def _leave_if_null(e: Emitter, made: Val) -> None:
    with e.fn.when(made.eq(0), unlikely=True):
        e.leave(frame.RAISED)


@emits("py.call")
def _call(e: Emitter, op: Op) -> Val | None:
    fn, gives, given = e.fn, op.attrs["gives"], [e.values[value] for value in arguments(op)]
    if op.attrs.get("by_reference"):
        slot = fn.stack("i64")
        slot.store(given[0].cast("zext", "i8") if given[0].type == "i1" else given[0])
        given[0] = slot
    if (first := op.attrs.get("listed")) is not None:
        given[first:] = fn.words(given[first:]), fn.index(len(given) - first)
    returns = {"int": "i32", "word": "i64"}.get(gives, "ptr")
    result = fn.call(returns, op.attrs["symbol"], *[e.cells] * op.attrs.get("takes_frame", False), *given)
    if returns != "ptr":
        return result.cast("sext", "i64")
    if not op.attrs.get("may_fail"):
        _leave_if_null(e, result)
    if gives == "borrowed":
        fn.call("void", "Py_IncRef", result)
    hold(e, op, result, result)
    return None


@emits("py.array")
def _array(e: Emitter, op: Op) -> None:
    buffer, is_owner = op.operands[0], e.values[op.operands[1]].cast("zext", "i64")
    strides = [stride * buffer.dtype.itemsize for stride in buffer.type.strides]
    facts = (buffer.dtype.num, int(op.attrs["writeable"]), len(strides), *buffer.shape, *strides)
    description = e.fn.words([*e.parts(buffer), *map(e.number, facts)])
    made = e.fn.call("ptr", "jitmlir_array", e.cells, description, is_owner)
    _leave_if_null(e, made)
    hold(e, op, made, made)


@emits("py.buffer")
def _buffer(e: Emitter, op: Op) -> None:
    array = e.values[op.operands[0]]
    e.fn.call("void", "Py_IncRef", array)
    hold(e, op, array, array.offset(frame.ARRAY_DATA).load("ptr"))
