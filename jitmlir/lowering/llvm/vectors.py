"""LLVM IR for vector loads, stores and shuffles. None touches memory outside the lanes that count."""

from __future__ import annotations

from collections.abc import Sequence

from jitmlir.ir.llvm import Val, bits_of, lanes_of, mangled, scalar_of, vector
from jitmlir.targets.target import Target


def _mask(count: Val | int, lanes: int, like: Val) -> Val:
    fn = like.fn
    if isinstance(count, int):
        return fn.constants("i1", [lane < count for lane in range(lanes)])
    return fn.constants("i32", range(lanes)) < count.cast("trunc", "i32").splat(lanes)


def _aligned(pointer: Val, type_: str) -> Val:
    return Val(pointer.fn, f"{pointer.type} align {bits_of(type_) // 8}", pointer.text)


def _masked(name: str, returns: str, type_: str, *args: Val) -> Val:
    """Call a masked intrinsic. The declaration must not repeat the pointer argument's alignment."""
    fn, types = args[0].fn, [arg.type.partition(" align")[0] for arg in args]
    callee = f"llvm.masked.{name}.{mangled(type_)}.{mangled(next(one for one in types if 'ptr' in one))}"
    fn.module.declare(callee, f"declare {returns} @{callee}({', '.join(types)})")
    return fn.call(returns, callee, *args)


def _scattered(pointer: Val, type_: str, stride: Val | int) -> Val:
    fn, lanes = pointer.fn, lanes_of(type_)
    return _aligned(
        pointer.offset(fn.constants("i64", range(lanes)) * fn.index(stride).splat(lanes), scalar_of(type_)),
        type_,
    )


def _can_mask(type_: str, target: Target) -> bool:
    return target.has_masks or (target.has_word_masks and bits_of(type_) >= 32)


def _is_one_access(count: int, lanes: int, target: Target) -> bool:
    return count == lanes or not target.has_masks or count.bit_count() == 1


def load(pointer: Val, type_: str, count: Val | int, stride: Val | int, suffix: str, target: Target) -> Val:
    fn, lanes, scalar = pointer.fn, lanes_of(type_), scalar_of(type_)
    zeros = fn.constant(type_, 0)
    if stride != 1 or count == 1:  # LLVM's optimiser can abort on a vector of one element
        if not isinstance(count, int):
            return _masked(
                "gather",
                type_,
                type_,
                _scattered(pointer, type_, stride),
                _mask(count, lanes, pointer),
                zeros,
            )
        for lane in range(count):
            zeros = zeros.insert(lane, pointer.offset(stride * lane, scalar).load(scalar, suffix))
        return zeros
    if isinstance(count, int) and _is_one_access(count, lanes, target):
        loaded = pointer.load(f"<{count} x {scalar}>", suffix)
        return loaded if count == lanes else loaded.shuffle([*range(count), *[-1] * (lanes - count)])
    if isinstance(count, int) or _can_mask(type_, target):
        return _masked("load", type_, type_, _aligned(pointer, type_), _mask(count, lanes, pointer), zeros)
    result = fn.variable(zeros)
    with fn.when(count.eq(lanes)):
        result.set(pointer.load(type_, suffix))
    with fn.when(count.ne(lanes), unlikely=True):
        spare = fn.variable(zeros)
        _copy(spare.address, pointer, count, type_)
        result.set(spare.get())
    return result.get()


def prefetch(pointer: Val, size: int, target: Target) -> None:
    """This cannot fault, wherever it points."""
    for_reading, into_l1, of_data = (pointer.fn.constant("i32", n) for n in (0, 3, 1))
    for line in range(0, size, target.tuning.cache_line):
        pointer.fn.call("void", "llvm.prefetch.p0", pointer.offset(line), for_reading, into_l1, of_data)


def gather(pointer: Val, offsets: Val, unit: str, type_: str, suffix: str) -> Val:
    """Lane by lane, which on most CPUs beats their own gather instruction."""
    scalar = scalar_of(type_)
    if offsets.lanes == 1:
        return pointer.offset(offsets, unit).load(scalar, suffix)
    result = pointer.fn.poison(type_)
    for lane in range(offsets.lanes):
        result = result.insert(lane, pointer.offset(offsets.extract(lane), unit).load(scalar, suffix))
    return result


def _copy(destination: Val, source: Val, count: Val, type_: str) -> None:
    size, volatile = count * (bits_of(type_) // 8), source.fn.constant("i1", 0)
    source.fn.call("void", "llvm.memcpy.p0.p0.i64", destination, source, size, volatile)


def store(pointer: Val, value: Val, count: Val | int, stride: Val | int, suffix: str, target: Target) -> None:
    fn, lanes, type_ = pointer.fn, value.lanes, value.type
    if isinstance(stride, int) and 1 < stride <= target.tuning.masked_stride and target.has_masks:
        picks = [lane // stride if lane % stride == 0 else lanes for lane in range(lanes * stride)]
        mask = _mask(count, lanes, pointer)
        spread = value.shuffle([pick if pick < lanes else -1 for pick in picks])
        _masked(
            "store", "void", spread.type, spread, _aligned(pointer, type_), mask.shuffle(picks, mask.like(0))
        )
    elif isinstance(count, int) and (stride != 1 or count == 1):
        for lane in range(count):
            pointer.offset(stride * lane, value.scalar).store(value.extract(lane), suffix)
    elif stride != 1:
        _masked(
            "scatter", "void", type_, value, _scattered(pointer, type_, stride), _mask(count, lanes, pointer)
        )
    elif isinstance(count, int) and _is_one_access(count, lanes, target):
        pointer.store(value if count == lanes else value.shuffle(range(count)), suffix)
    elif isinstance(count, int) or target.has_masks:
        _masked("store", "void", type_, value, _aligned(pointer, type_), _mask(count, lanes, pointer))
    else:
        with fn.when(count.eq(lanes)):
            pointer.store(value, suffix)
        with fn.when(count.ne(lanes), unlikely=True):
            if _can_mask(type_, target):
                _masked("store", "void", type_, value, _aligned(pointer, type_), _mask(count, lanes, pointer))
            else:
                _copy(pointer, fn.variable(value).address, count, type_)


def store_where(pointer: Val, value: Val, picked: Val, stride: Val | int, target: Target) -> None:
    """Without a masked instruction, a lane that is not picked goes to the stack, which costs no branch."""
    if stride == 1 and _can_mask(value.type, target):
        _masked("store", "void", value.type, value, _aligned(pointer, value.type), picked)
        return
    spare = pointer.fn.stack(value.scalar)
    for lane in range(value.lanes):
        place = picked.extract(lane).select(pointer.offset(stride * lane, value.scalar), spare)
        pointer.fn.emit(f"store volatile {value.extract(lane)}, {place}")


def stream(pointer: Val, value: Val, suffix: str) -> None:
    """Store without reading the line into cache first, where the address is aligned enough for that."""
    fn = pointer.fn
    is_aligned = (pointer.cast("ptrtoint", "i64") & 15).eq(0)
    with fn.when(is_aligned):
        pointer.store(value, f", align 16, !nontemporal {fn.module.metadata('!{i32 1}')}")
    with fn.when(~is_aligned, unlikely=True):
        pointer.store(value, suffix)


def shuffle(sources: Sequence[Val], picks: Sequence[int]) -> Val:
    """LLVM shuffles two vectors at most, so more are first joined in pairs."""
    while len(sources) > 2:
        lanes = sources[0].lanes
        padded = [*sources, sources[0].fn.poison(vector(sources[0].scalar, lanes))]
        sources = [padded[n].shuffle(range(2 * lanes), padded[n + 1]) for n in range(0, len(sources), 2)]
    return sources[0].extract(picks[0]) if len(picks) == 1 else sources[0].shuffle(picks, *sources[1:])
