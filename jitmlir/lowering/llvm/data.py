"""LLVM IR for constants, indices, buffers and what moves data in and out of them."""

from __future__ import annotations

import numpy as np

from jitmlir.dialects.memref import access_of
from jitmlir.ir import frame
from jitmlir.ir.core import Op, Value
from jitmlir.ir.llvm import Val
from jitmlir.ir.maps import Access
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.ir.types import BOOL, FLOAT16
from jitmlir.lowering.llvm import vectors
from jitmlir.lowering.llvm.arithmetic import llvm_type
from jitmlir.lowering.llvm.emitter import Emitter, emits
from jitmlir.lowering.math.floats import opaque

emits("affine.apply")(lambda e, op: e.number(op.attrs["expr"]))
emits("affine.symbol")(lambda e, op: e.values[op.operands[0]])
emits("vector.broadcast")(lambda e, op: e.values[op.operands[0]].splat(op.result.type.lanes))
emits("vector.any")(lambda e, op: e.values[op.operands[0]].any())
emits("vector.step")(
    lambda e, op: e.fn.constants(f"i{op.result.dtype.itemsize * 8}", range(op.result.type.lanes))
)
emits("vector.shuffle")(
    lambda e, op: vectors.shuffle([e.values[value] for value in op.operands], op.attrs["picks"])
)


@emits("arith.constant")
def _constant(e: Emitter, op: Op) -> Val:
    number = op.attrs["value"]
    if op.result.dtype == FLOAT16:
        number = int(np.float16(number).view(np.int16))
    return e.fn.constant(llvm_type(op.result.type), number)


def stored_type(value: Value) -> str:
    """A bool is a byte in memory."""
    return llvm_type(value.type).replace("i1", "i8") if value.dtype == BOOL else llvm_type(value.type)


def from_memory(value: Value, loaded: Val) -> Val:
    return loaded.ne(0) if value.dtype == BOOL else loaded


def _to_memory(e: Emitter, value: Value) -> Val:
    if e.values[value].is_float and value.constant is not None and e.mode.watches_flags:
        return opaque(e.values[value])  # or LLVM may fold it into an operation that should raise a flag
    return e.values[value].cast("zext", "i8") if value.dtype == BOOL else e.values[value]


@emits("memref.load")
def _load(e: Emitter, op: Op) -> Val:
    return from_memory(
        op.result, e.address(access_of(op)).load(stored_type(op.result), e.aliases.suffix(op.operands[0]))
    )


@emits("memref.store")
def _store(e: Emitter, op: Op) -> None:
    e.address(access_of(op)).store(_to_memory(e, op.operands[0]), e.aliases.suffix(op.operands[1]))


@emits("memref.gather")
def _gather(e: Emitter, op: Op) -> Val:
    (offsets, pointer), type_ = (e.values[value] for value in op.operands), stored_type(op.result)
    unit = f"i{op.operands[1].dtype.itemsize * 8}"
    return from_memory(
        op.result, vectors.gather(pointer, offsets, unit, type_, e.aliases.suffix(op.operands[1]))
    )


def _first_lane(e: Emitter, op: Op) -> Val:
    pointer = e.address(access_of(op))
    return pointer.offset(op.attrs["skip"] * op.operands[-1].dtype.itemsize) if op.attrs["skip"] else pointer


def _spacing(e: Emitter, op: Op) -> tuple[Val | int, Val | int]:
    return e.extent(op.attrs["count"]), e.extent(op.attrs["stride"])


@emits("vector.load")
def _load_vector(e: Emitter, op: Op) -> Val:
    pointer, suffix = _first_lane(e, op), e.aliases.suffix(op.operands[0])
    if ahead := op.attrs.get("prefetch"):
        vectors.prefetch(pointer.offset(ahead), op.attrs["count"] * op.result.dtype.itemsize, e.mode.target)
    loaded = vectors.load(pointer, stored_type(op.result), *_spacing(e, op), suffix, e.mode.target)
    return from_memory(op.result, loaded)


@emits("vector.prefetch")
def _prefetch(e: Emitter, op: Op) -> None:
    vectors.prefetch(
        e.address(access_of(op)), op.attrs["count"] * op.operands[0].dtype.itemsize, e.mode.target
    )


@emits("vector.store")
def _store_vector(e: Emitter, op: Op) -> None:
    pointer, suffix = _first_lane(e, op), e.aliases.suffix(op.operands[1])
    value = _to_memory(e, op.operands[0])
    if "streaming" in op.attrs:
        vectors.stream(pointer, value, suffix)
        e.has_streamed = True
    else:
        vectors.store(pointer, value, *_spacing(e, op), suffix, e.mode.target)


@emits("vector.store_where")
def _store_where(e: Emitter, op: Op) -> None:
    value, picked, stride = (
        _to_memory(e, op.operands[0]),
        e.values[op.operands[1]],
        e.extent(op.attrs["stride"]),
    )
    vectors.store_where(e.address(access_of(op)), value, picked, stride, e.mode.target)


@emits("func.keep")
def _keep(e: Emitter, op: Op) -> None:
    e.fn.emit(f'call void asm sideeffect "", "r,~{{memory}}"({e.values[op.operands[0]]})')


@emits("memref.reinterpret")
def _reinterpret(e: Emitter, op: Op) -> None:
    e.bind(op.results, [e.address(access_of(op)), e.owners[op.operands[0]]])


@emits("memref.null")
def _null(e: Emitter, op: Op) -> None:
    e.bind(op.results, [e.fn.constant("ptr", 0), e.fn.index(0)])


@emits("memref.alloc")
def _alloc(e: Emitter, op: Op) -> None:
    fn, schedule = e.fn, BufferSchedule(op.attrs)
    owner = e.first_owner(op.result)
    if schedule.place == "stack":
        pointer = fn.stack(f"[{schedule.bytes} x i8]", min(1 << (schedule.bytes - 1).bit_length(), 64))
        # This also keeps SROA from merging vector stores to it, which LLVM 22 does in the wrong order.
        fn.call("void", "llvm.lifetime.start.p0", schedule.bytes, pointer)
    elif schedule.place == "arena":
        pointer = e.cell(frame.ARENA).load("ptr").offset(schedule.offset)
        pointer = pointer.offset(e.thread * schedule.bytes) if schedule.copies > 1 else pointer
    else:
        if schedule.place == "heap":
            owner = free_owner(e, op, op.operands)
            _make_room(e, op, owner)
        pointer = e.cell(owner).load("ptr").offset(frame.ARRAY_DATA).load("ptr")
    e.bind(op.results, [pointer, owner])


def free_owner(e: Emitter, op: Op, earlier: list[Value]) -> Val:
    """A cell of the op's that none of its earlier results uses. It has one more than there are of those."""
    first = e.first_owner(op.result)
    chosen = first + len(earlier) if earlier else first
    for candidate in (first + position for position in reversed(range(len(earlier)))):
        is_free = e.fn.constant("i1", 1)
        for live in earlier:
            is_free &= e.owners[live].ne(candidate)
        chosen = is_free.select(candidate, chosen)
    return chosen


def _make_room(e: Emitter, op: Op, owner: Val) -> None:
    """Keep the owner's ndarray if it will do. One that Python may see has the buffer's very shape, and is
    not used again while Python holds it.
    """
    fn, buffer, size, schedule = e.fn, op.result, op.result.dtype.itemsize, BufferSchedule(op.attrs)
    shape = needed = [e.number(extent) for extent in buffer.shape]
    strides = [e.number(stride * size) for stride in buffer.type.strides]
    if not schedule.exact:
        needed = [fn.index(1)]
        for extent in shape:
            needed[0] *= extent
        shape, strides = [needed[0] + (needed[0] >> 2)], [fn.index(size)]
    array, will_do = e.cell(owner).load("ptr"), fn.variable(fn.constant("i1", 0))
    with fn.when(array.ne(0)):
        will_do.set(array.load("i32").eq(1) if schedule.exact else 1)  # its reference count
        will_do.set(will_do.get() & int(not schedule.zeroed))
        for axis, extent in enumerate(needed):
            found = array.offset(frame.ARRAY_SHAPE).load("ptr").offset(axis, "i64").load("i64")
            will_do.set(will_do.get() & (found.eq(extent) if schedule.exact else found >= extent))
    with fn.when(~will_do.get(), unlikely=True):
        data = fn.call(
            "ptr",
            "jitmlir_allocate",
            e.cells,
            owner,
            buffer.dtype.num,
            len(shape),
            e.fn.words(shape + strides),
            int(schedule.zeroed),
        )
        with fn.when(data.eq(0)):
            e.leave(frame.RERUN if schedule.reruns else frame.RAISED)


@emits("blas.matmul")
def _matmul(e: Emitter, op: Op) -> None:
    """Call NumPy's inner loop, which knows which BLAS routine suits the strides."""
    accesses, dtype = list(map(Access, op.operands, op.attrs["maps"])), op.operands[0].dtype
    m, n, k = op.attrs["extents"]
    pointers = e.fn.words([e.address(access.through((0, 0))) for access in accesses])
    steps = [0, 0, 0, *(access.stride(dim) * dtype.itemsize for access in accesses for dim in (0, 1))]
    arrays = (e.fn.words(list(map(e.number, numbers))) for numbers in ((1, m, k, n), steps))
    e.fn.call("void", f"numpy_matmul_{dtype.char}", pointers, *arrays, e.fn.constant("ptr", 0))


@emits("func.call_python")
def _call_python(e: Emitter, op: Op) -> Val:
    fn, words = e.fn, []
    for position, buffer in enumerate(op.operands[: op.attrs["passed"]]):
        strides = [stride * buffer.dtype.itemsize for stride in buffer.type.strides]
        facts = (buffer.dtype.num, int(position >= op.attrs["reads"]), len(strides), *buffer.shape, *strides)
        words += [*e.parts(buffer), *map(e.number, facts)]
    status = fn.call("i64", "jitmlir_call", e.cells, op.attrs["site"], op.attrs["passed"], e.fn.words(words))
    with fn.when(status < 0, unlikely=True):
        e.leave(frame.RAISED)
    if "exit" in op.attrs:
        with fn.when(status > 0, unlikely=True):
            e.leave(op.attrs["exit"])
    return status > 0
