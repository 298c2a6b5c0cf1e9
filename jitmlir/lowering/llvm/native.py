"""LLVM IR for calls to NumPy's own C functions: the inner loops of ufuncs, and sorts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jitmlir.ir import frame
from jitmlir.ir.core import Op
from jitmlir.ir.llvm import Module, Val
from jitmlir.lowering.llvm.data import from_memory, stored_type
from jitmlir.lowering.llvm.emitter import Emitter, emits
from jitmlir.lowering.math import libm

_FLAG_BITS = 4
_ALL_FLAGS = (1 << _FLAG_BITS) - 1


def _isolating_wrapper(module: Module, returns: str, parameters: list[str]) -> str:
    """A function that calls its first argument with the rest, and tells the callee's flags from ours.

    It gives ours in the lowest bits, then the callee's, and is negative if the callee's status was.
    It is not inlined, or LLVM could move our arithmetic to between the two looks at the flags.
    """
    name = ".".join(["isolated", returns, *parameters])
    if name not in module:
        fn = module.function(name, "i64", ["ptr", *parameters], attributes="noinline")
        ours = fn.call("i32", "PyUFunc_getfperr")
        status = fn.call(returns, *fn.args)
        flags = (ours | fn.call("i32", "PyUFunc_getfperr") << _FLAG_BITS).cast("zext", "i64")
        fn.ret(flags if returns == "void" else flags | status.cast("sext", "i64") << 2 * _FLAG_BITS)
    return name


def _invoke(e: Emitter, op: Op, returns: str, arguments: list[Val], warns_of: int) -> Val:
    """Gives the flags that the function raised, or a negative number if it says that it failed."""
    fn = e.fn
    arguments.append(fn.address(op.attrs["data"]) if "data" in op.attrs else fn.constant("ptr", 0))
    wrapper = _isolating_wrapper(fn.module, returns, [argument.type for argument in arguments])
    both = fn.call("i64", wrapper, fn.address(op.attrs["symbol"]), *arguments)
    theirs = both >> _FLAG_BITS
    if e.mode.watches_flags:
        e.flags.set(e.flags.get() | both & _ALL_FLAGS | theirs & warns_of)
    return theirs


@contextmanager
def _without_the_gil(e: Emitter, failed: Val) -> Iterator[None]:
    """On the caller's thread only. Drops any exception that the body sets, and stores whether it did."""
    fn, released = e.fn, e.cell(frame.THREAD_STATE).load("ptr")
    state = fn.variable(released)
    with fn.when(released.eq(0)):
        state.set(fn.call("ptr", "PyEval_SaveThread"))
    yield
    fn.call("void", "PyEval_RestoreThread", state.get())
    failed.store(fn.call("ptr", "PyErr_Occurred").ne(0))
    fn.call("void", "PyErr_Clear")
    with fn.when(released.ne(0)):
        fn.call("ptr", "PyEval_SaveThread")


def _call_on_buffers(e: Emitter, op: Op) -> Val:
    pointers, sizes = [e.values[buffer] for buffer in op.operands], list(map(e.number, op.attrs["sizes"]))
    if op.attrs["convention"] == "sort":
        return _invoke(e, op, "i32", [*pointers, *sizes], op.attrs["flag"])
    tables = (pointers, sizes, list(map(e.number, op.attrs["steps"])))
    return _invoke(e, op, "void", [e.fn.words(table) for table in tables], op.attrs["flag"])


@emits("native.call")
def _call(e: Emitter, op: Op) -> Val:
    if not op.attrs["may_raise"]:
        return _call_on_buffers(e, op)
    failed = e.fn.stack("i1")
    with _without_the_gil(e, failed):
        flags = _call_on_buffers(e, op)
    return failed.load("i1").select(-1, flags)


emits("native.libm")(lambda e, op: libm.call(op.attrs["symbol"], *(e.values[value] for value in op.operands)))


@emits("native.map")
def _map(e: Emitter, op: Op) -> Val:
    fn, values = e.fn, [*op.operands, op.result]
    slots = [fn.stack(stored_type(value)) for value in values]
    for value, slot in zip(op.operands, slots, strict=False):
        lanes = e.values[value]
        slot.store(lanes.cast("zext", "i8") if lanes.scalar == "i1" else lanes)
    tables: list[Sequence[Val | int]] = [
        slots,
        [op.result.type.lanes],
        [value.dtype.itemsize for value in values],
    ]
    _invoke(e, op, "void", [fn.words(table) for table in tables], _ALL_FLAGS)
    return from_memory(op.result, slots[-1].load(stored_type(op.result)))
