"""LLVM IR for calls to NumPy's own C functions: the inner loops of ufuncs, and sorts."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from jitmlir.ir import frame
from jitmlir.ir.core import Op
from jitmlir.ir.llvm import Module, Val
from jitmlir.ir.schedule import CallSchedule
from jitmlir.lowering.llvm.control import outlined
from jitmlir.lowering.llvm.data import from_memory, stored_type
from jitmlir.lowering.llvm.emitter import Emitter, emits
from jitmlir.lowering.math import libm

_FLAG_BITS = 4
_ALL_FLAGS = (1 << _FLAG_BITS) - 1

#: Several, so that a thread which comes late holds nobody up.
_TASKS_PER_THREAD = 8

#: By convention, for the functions that take their buffers as arguments.
_RETURNS_OF_ONE_STEP = {"sort": "i32", "fortran": "void"}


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
def _without_the_gil(e: Emitter, raised: Val) -> Iterator[None]:
    """On the caller's thread only. Marks `raised` if the body sets an exception."""
    fn, released = e.fn, e.cell(frame.THREAD_STATE).load("ptr")
    state = fn.variable(released)
    with fn.when(released.eq(0)):
        state.set(fn.call("ptr", "PyEval_SaveThread"))
    yield
    fn.call("void", "PyEval_RestoreThread", state.get())
    _drop_exception(raised)
    with fn.when(released.ne(0)):
        fn.call("ptr", "PyEval_SaveThread")


@contextmanager
def _with_a_thread_state(e: Emitter, raised: Val) -> Iterator[None]:
    """Without one, a worker would lose an exception that the body sets. Marks `raised` if there is one."""
    fn = e.fn
    status, state = fn.variable(fn.constant("i32", 0)), fn.variable(fn.constant("ptr", 0))
    with fn.when(e.thread.ne(0)):
        status.set(fn.call("i32", "PyGILState_Ensure"))
        state.set(fn.call("ptr", "PyEval_SaveThread"))
    yield
    with fn.when(e.thread.ne(0)):
        fn.call("void", "PyEval_RestoreThread", state.get())
        _drop_exception(raised)
        fn.call("void", "PyGILState_Release", status.get())


def _drop_exception(raised: Val) -> None:
    _accumulate(raised, raised.fn.call("ptr", "PyErr_Occurred").ne(0).cast("sext", "i64"))
    raised.fn.call("void", "PyErr_Clear")


def _accumulate(raised: Val, flags: Val) -> None:
    with flags.fn.when(flags.ne(0), unlikely=True):
        flags.fn.value("i64", f"atomicrmw or {raised}, {flags} monotonic")


def _granules(e: Emitter, op: Op) -> tuple[Val, Val]:
    """How many there are along the last batch, and in all."""
    *outer, last = map(e.number, op.attrs["batches"])
    granule = op.attrs.get("granule", 1)
    in_a_line = (last + (granule - 1)) / granule
    return in_a_line, math.prod(outer, start=in_a_line)


def _take_steps(e: Emitter, op: Op, first: Val, stop: Val, raised: Val) -> None:
    """Those of a range of granules. A ufunc's loop takes all that lie along the last batch at once."""
    fn, count, granule = e.fn, len(op.operands), op.attrs.get("granule", 1)
    extents, sizes = (list(map(e.number, op.attrs[key])) for key in ("batches", "sizes"))
    strides = [
        e.number(stride * op.operands[n % count].dtype.itemsize)
        for n, stride in enumerate(op.attrs["strides"])
    ]
    in_a_line, position = _granules(e, op)[0], fn.variable(first)
    with fn.forever() as done:
        fn.jump_if(position.get() >= stop, done)
        rest, index = position.get(), []
        for extent in [in_a_line, *extents[-2:0:-1]][: len(extents) - 1]:
            index.append(rest.binary("urem", extent))
            rest /= extent
        along, *across = *index, rest
        pointers = [e.values[buffer] for buffer in op.operands]
        for axis, at in enumerate([*reversed(across), along * granule]):
            pointers = [start.offset(at * strides[axis * count + n]) for n, start in enumerate(pointers)]
        if returns := _RETURNS_OF_ONE_STEP.get(op.attrs["convention"]):
            taken, flags = fn.index(1), _invoke(e, op, returns, [*pointers, *sizes], op.attrs["flag"])
        else:
            taken = (stop - position.get()).intrinsic("smin", in_a_line - along)
            length = (taken * granule).intrinsic("smin", extents[-1] - along * granule)
            # Our transforms are called as a ufunc's loop is, but are told where they start, and may fail.
            returns, start = (
                ("i32", [along * granule]) if op.attrs["convention"] == "transform" else ("void", [])
            )
            steps = [*strides[-count:], *map(e.number, op.attrs["steps"])]
            tables = (pointers, [length, *sizes, *start], steps)
            flags = _invoke(e, op, returns, [fn.words(table) for table in tables], op.attrs["flag"])
        _accumulate(raised, flags)
        position.set(position.get() + taken)


def _share_out(e: Emitter, op: Op, granules: Val, raised: Val) -> None:
    fn, threads = e.fn, e.cell(frame.THREADS).load("i64")
    takes_the_gil = op.attrs["may_raise"] and op.attrs["convention"] == "ufunc"
    most = threads if takes_the_gil else (threads > 1).select(threads * _TASKS_PER_THREAD, 1)
    tasks = (granules / CallSchedule(op.attrs).share).intrinsic("smin", most).intrinsic("smax", 1)
    body = fn.module.function(f"{fn.name}.{fn.label()}", "i64", ["ptr", "i64", "i64"])
    given, task, thread = body.args
    captured, inner = outlined(e, op, given.load("ptr"), thread)
    their_tasks, their_raised = given.offset(1, "i64").load("i64"), given.offset(2, "i64").load("ptr")
    first, stop = (_granules(inner, op)[1] * edge / their_tasks for edge in (task, task + 1))
    with _with_a_thread_state(inner, their_raised) if takes_the_gil else nullcontext():
        _take_steps(inner, op, first, stop, their_raised)
    inner.leave(0)
    body.ret(inner.finish())
    fn.call(
        "i64",
        "jitmlir_parallel",
        e.cells,
        fn.address(body.name),
        fn.words([captured, tasks, raised]),
        tasks,
        1,
    )


@emits("native.call")
def _call(e: Emitter, op: Op) -> Val:
    raised, granules = e.fn.variable(e.fn.index(0)), _granules(e, op)[1]
    with _without_the_gil(e, raised.address) if op.attrs["may_raise"] else nullcontext():
        if CallSchedule(op.attrs).threaded:
            _share_out(e, op, granules, raised.address)
        else:
            _take_steps(e, op, e.fn.index(0), granules, raised.address)
    return raised.get()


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
