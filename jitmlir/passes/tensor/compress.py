"""Turns each compaction that is still needed into a scan of its mask.

The scan copies what is picked. If several compactions have one mask, it lists offsets for them to gather by.
"""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Callable

import numpy as np

from jitmlir.dialects.memref import access_of
from jitmlir.ir import affine, maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place, effects, whole
from jitmlir.ir.types import BOOL, INT32, INT64
from jitmlir.passes.dce import remove_dead_code
from jitmlir.targets.pipeline import HORIZON, Context

#: A mask is read so many bools at a time, eight to a load.
_WORD, _UINT64 = 64, np.dtype(np.uint64)

#: A product with the first has, in its highest byte, the highest bit of each of eight bytes.
_GATHERS_BITS, _EACH_BYTE = sum(1 << 7 * n for n in range(8)), sum(1 << 8 * n for n in range(8))

#: Stores the element at a position of the mask, or a word of them from there, at a place in the output.
_Put = Callable[[Index, Extent, int], None]


def lower_compactions(function: Op, context: Context) -> None:
    if any(op.name == "tensor.compress" for op in function.walk()):
        remove_dead_code(function, context)  # once it has a loop, a dead one is no longer seen to be
        memory = Memory(function)
        for region in function.all_regions():
            _lower(region, memory, context)
        remove_dead_code(function, context)


def _lower(region: Region, memory: Memory, context: Context) -> None:
    b, listed = Builder(), dict[tuple[Value, Index], Value]()
    uses = Counter(op.operands[0] for op in region.ops if op.name == "tensor.compress")
    for op in region.ops:
        if op.name != "tensor.compress":
            b.ops.append(op)
            continue
        b.location = op.location
        mask, values, packed = op.operands
        source = _original(b.ops, values, memory)
        strides = tuple(map(source.stride, range(len(values.shape))))
        base = b.reinterpret(source.through((0,) * len(strides)), values.shape, strides)
        are_positions = _holds_positions(b.ops, source, memory)
        is_apart = not memory.any_overlap([whole(base)], [whole(packed)])
        if uses[mask] == 1 and is_apart and packed.dtype.kind != "c":
            _copy_picked(b, _lent(b, mask, packed, memory), base, are_positions, packed, context)
            continue
        if (mask, strides) not in listed:  # the mask is a private copy, which never changes
            listed[mask, strides] = _offsets(b, mask, strides, packed.shape[0], context)
        offsets = Access(listed[mask, strides], maps.identity(packed.shape))
        picked = b.cast(b.read(offsets, packed.shape), INT64)
        if not are_positions:
            picked = b.value("memref.gather", (picked, base), types.tensor(packed.dtype, packed.shape))
        b.write(picked, whole(packed).access)
    region.ops = b.ops


def _written_whole(earlier: list[Op], buffer: Value) -> tuple[Op, list[Place]] | None:
    """The op whose result the buffer holds, and all else that has been written since that op."""
    recent = earlier[-HORIZON:]
    write = next((op for op in recent if op.name == "tensor.write" and op.operands[1] is buffer), None)
    producer = write.operands[0].op if write and effects(write).writes == [whole(buffer)] else None
    if producer is None or producer not in recent:
        return None
    since = recent[recent.index(producer) :]
    return producer, [place for op in since if op is not write for place in effects(op).writes]


def _original(earlier: list[Op], values: Value, memory: Memory) -> Access:
    """What the values are a plain copy of, if that has not changed since; or else the values themselves."""
    read, since = _written_whole(earlier, values) or (None, [])
    if read and read.name == "tensor.read" and not memory.any_overlap(effects(read).reads, since):
        return access_of(read)
    return whole(values).access


def _lent(b: Builder, mask: Value, packed: Value, memory: Memory) -> Value:
    """What the mask is a copy of, if that will do as well."""
    source = _original(b.ops, mask, memory)
    if tuple(map(source.stride, range(len(mask.shape)))) != mask.type.strides:
        return mask
    if source.base is mask or memory.any_overlap([Place(source, mask.shape)], [whole(packed)]):
        return mask
    return b.reinterpret(source.through((0,) * len(mask.shape)), mask.shape, mask.type.strides)


def _holds_positions(earlier: list[Op], source: Access, memory: Memory) -> bool:
    """Whether each element is its own offset, as in `nonzero`."""
    iota, since = _written_whole(earlier, source.base) or (None, [])
    return (
        iota is not None
        and (iota.name, iota.attrs.get("expr")) == ("tensor.iota", maps.D[0])
        and source.base.type.strides == (1,)
        and source.index[0] in maps.D
        and not memory.any_overlap([whole(source.base)], since)
    )


def _as_lines(b: Builder, mask: Value, strides: Index) -> tuple[Value, Index]:
    """The mask and the strides, with as few and as long lines as both allow."""
    shape, own = mask.shape, mask.type.strides
    while len(shape) > 1 and all(x[-2] == affine.product(x[-1], shape[-1]) for x in (own, strides)):
        shape = (*shape[:-2], b.multiply(*shape[-2:]))
        own, strides = ((*x[:-2], x[-1]) for x in (own, strides))
    return b.reinterpret(Access(mask, (0,) * len(mask.shape)), shape, own), strides


def _copy_picked(
    b: Builder, mask: Value, base: Value, are_positions: bool, packed: Value, context: Context
) -> None:
    mask, strides = _as_lines(b, mask, base.type.strides)
    if are_positions:
        _scan(b, mask, _noting(b, strides, packed), packed.shape[0], context)
        return
    source = b.reinterpret(Access(base, (0,) * len(base.shape)), mask.shape, strides)

    def put(position: Index, place: Extent, count: int) -> None:
        if count == 1:
            b.store(b.load(Access(source, position)), Access(packed, (place,)))
        else:
            run = b.read(Access(source, (*position[:-1], position[-1] + maps.D[0])), (count,))
            b.write(run, Access(packed, (place + maps.D[0],)))

    _scan(b, mask, put, packed.shape[0], context)


def _offsets(b: Builder, mask: Value, strides: Index, count: Extent, context: Context) -> Value:
    """Of the picked elements."""
    mask, strides = _as_lines(b, mask, strides)
    is_static = maps.is_static(mask.shape + strides)
    is_near = is_static and maps.volume(mask.shape) * max(map(abs, maps.static(strides))) < 2**31
    offsets = b.alloc(INT32 if is_near else INT64, (count,))
    _scan(b, mask, _noting(b, strides, offsets), count, context)
    return offsets


def _noting(b: Builder, strides: Index, offsets: Value) -> _Put:
    def put(position: Index, place: Extent, count: int) -> None:
        first = b.apply(sum(map(b.multiply, position, strides)))
        if count == 1:
            b.store(b.cast(first, offsets.dtype), Access(offsets, (place,)))
            return
        steps = b.value("tensor.iota", (), types.tensor(INT64, (count,)), expr=maps.D[0])
        run = b.elementwise("np.add", (b.elementwise("np.multiply", (steps, b.apply(strides[-1]))), first))
        b.write(b.cast(run, offsets.dtype), Access(offsets, (place + maps.D[0],)))

    return put


def _scan(b: Builder, mask: Value, put: _Put, count: Extent, context: Context) -> None:
    """Only the bits that are set are visited, and a word of them at once, so that few or many are quick.

    It stops at the count, since another thread may be writing to the mask.
    """
    length, is_dense = mask.shape[-1], mask.type.strides[-1] == 1
    words = (
        b.divide(length, _WORD)
        if is_dense and maps.estimate(length) >= context.tuning.shortest_in_words
        else 0
    )

    def compute(name: str, left: Value, right: Value | int) -> Value:
        return b.elementwise(
            f"np.{name}", (left, b.constant(right, left.type) if isinstance(right, int) else right)
        )

    def population(word: Value) -> Extent:
        return b.symbol(b.cast(b.value("math.ctpop", (word,), word.type), INT64), (0,), (_WORD,))

    def either(parts: list[Value]) -> Value:
        return functools.reduce(functools.partial(compute, "bitwise_or"), parts)

    def as_bits(bools: Value, at: int) -> Value:
        """Any byte but zero is true."""
        carried = compute("add", compute("bitwise_and", bools, 0x7F * _EACH_BYTE), 0x7F * _EACH_BYTE)
        highest = compute("bitwise_and", either([carried, bools]), 0x80 * _EACH_BYTE)
        return compute(
            "left_shift", compute("right_shift", compute("multiply", highest, _GATHERS_BITS), 56), at
        )

    def visit_word(number: Index, taken: Extent) -> Extent:
        *line, first = (*number[:-1], number[-1] * _WORD)
        start = sum(map(b.multiply, (*line, first), mask.type.strides))
        offsets = [b.apply(start + at) for at in range(0, _WORD, 8)]
        parts = [b.value("memref.gather", (offset, mask), types.scalar(_UINT64)) for offset in offsets]

        def visit_bit(n: Extent, carried: list[Value]) -> list[Value]:
            below = compute("subtract", carried[0], 1)
            rest = compute("bitwise_and", carried[0], below)
            put((*line, first + population(compute("bitwise_xor", below, rest))), taken + n, 1)
            return [rest]

        def visit_some(_: Extent, __: list[Value]) -> list[Value]:
            word = either([as_bits(part, 8 * n) for n, part in enumerate(parts)])
            picked = b.minimum(population(word), count - taken)
            with b.when(is_full := b.compare("eq", picked, _WORD)):
                put((*line, first), taken, _WORD)
            with b.when(b.negated(is_full)):
                b.fold(picked, [word], visit_bit)
            return [b.apply(picked)]

        # A loop of one step or none, since a branch would carry no value.
        has_some = b.symbol(b.cast(b.cast(either(parts), BOOL), INT64), (0,), (1,))
        return b.symbol(b.fold(has_some, [b.apply(0)], visit_some)[0], (0,), (_WORD,))

    def visit_element(position: Index, taken: Extent) -> Extent:
        position = (*position[:-1], position[-1] + words * _WORD)
        with b.when(
            is_picked := compute(
                "logical_and", b.load(Access(mask, position)), b.compare("slt", taken, count)
            )
        ):
            put(position, taken, 1)
        return b.symbol(b.cast(is_picked, INT64), (0,), (1,))

    def visit_line(line: Index, taken: Extent) -> Extent:
        total = taken if words == 0 else b.tally((words,), visit_word, line, taken)
        return b.tally((length - words * _WORD,), visit_element, line, total) - taken

    with b.when(b.compare("sgt", count, 0)):
        b.tally(mask.shape[:-1], visit_line)
