"""LLVM IR for routines. Each is a function of the frame, and gives whether it left by an exit."""

from __future__ import annotations

import itertools

from jitmlir.ir import frame
from jitmlir.ir.core import Op, Value
from jitmlir.ir.llvm import Val
from jitmlir.lowering.llvm.control import outlined
from jitmlir.lowering.llvm.data import from_memory, stored_type
from jitmlir.lowering.llvm.emitter import Emitter, emits
from jitmlir.lowering.llvm.objects import hold

#: The status of a routine that has returned. None has a `frame.MISS`.
_RETURNED = frame.MISS


def _name(routine: str) -> str:
    return f"routine.{routine}"


def _pass(e: Emitter, values: list[Value]) -> None:
    """A memref is passed as its address, and a new reference to its owner."""
    cells = itertools.count(e.layout.first_result)
    for value in values:
        first, *owners = e.parts(value)
        e.cell(next(cells)).store(first.cast("zext", "i64") if first.type == "i1" else first)
        for owner in owners:
            e.fn.call("void", "Py_IncRef", item := e.cell(owner).load("ptr"))
            e.cell(next(cells)).store(item)


@emits("func.define")
def _define(e: Emitter, op: Op) -> None:
    layout, size = e.layout, e.layout.own_cells[op]
    fn = e.fn.module.function(_name(op.attrs["name"]), "i1", ["ptr"])
    context, inner = outlined(e, op, fn.args[0].offset(layout.contexts[op], "i64").load("ptr"), fn.index(0))
    e.cell(layout.contexts[op]).store(context)
    inner.cells = fn.args[0]
    inner.work_since_poll.address = inner.cell(frame.WORK)
    own = fn.stack(f"[{size} x i64]").cast("ptrtoint", "i64")
    inner.own_cells = (own - inner.cells.cast("ptrtoint", "i64")) >> 3
    for position in range(size):
        inner.cell(inner.own_cells + position).store(fn.index(0))
    inner.region(op.body)
    status, result = inner.finish(), fn.variable(fn.constant("ptr", 0))
    with fn.when(status >= frame.FIRST_EXIT, unlikely=True):
        result.set(fn.call("ptr", "jitmlir_leave_routine", inner.cells, status))
    with fn.count(size) as at:
        item = inner.cell(inner.own_cells + at).load("ptr")
        with fn.when(item.ne(0)):
            fn.call("void", "Py_DecRef", item)
    with fn.when(status.ne(_RETURNED), unlikely=True):
        for position in range(2):
            inner.cell(layout.first_result + position).store(result.get())
    fn.ret(status.ne(_RETURNED))


@emits("func.call")
def _call(e: Emitter, op: Op) -> Val:
    _pass(e, op.operands)
    work = e.cell(frame.WORK)
    work.store(e.work_since_poll.get())
    has_left = e.fn.call("i1", _name(op.attrs["callee"]), e.cells)
    e.work_since_poll.set(work.load("i64"))
    return has_left


@emits("func.return")
def _return(e: Emitter, op: Op) -> None:
    _pass(e, op.operands)
    e.leave(_RETURNED)


@emits("func.receive")
def _receive(e: Emitter, op: Op) -> Val | None:
    cell = e.cell(e.layout.first_result + op.attrs["cell"])
    if op.result.type.kind != "memref":
        return from_memory(op.result, cell.load(stored_type(op.result)))
    hold(e, op, cell.offset(8).load("ptr"), cell.load("ptr"))
    return None


@emits("func.is_deep")
def _is_deep(e: Emitter, op: Op) -> Val:
    return e.fn.stack("i8").cast("ptrtoint", "i64").compare("ult", e.cell(frame.STACK_FLOOR).load("i64"))
