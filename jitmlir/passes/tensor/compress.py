"""Turns each compaction that is still needed into a gather, by offsets that are listed once for a mask."""

from __future__ import annotations

import numpy as np

from jitmlir.dialects.memref import access_of
from jitmlir.ir import affine, maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place, effects, whole
from jitmlir.ir.types import INT32, INT64
from jitmlir.passes.dce import remove_dead_code
from jitmlir.targets.pipeline import HORIZON, Context

_WORD, _UINT32 = 32, np.dtype(np.uint32)


def lower_compactions(function: Op, context: Context) -> None:
    if any(op.name == "tensor.compress" for op in function.walk()):
        remove_dead_code(function, context)  # once it has a loop, a dead one is no longer seen to be
        memory = Memory(function)
        for region in function.all_regions():
            _lower(region, memory, context)
        remove_dead_code(function, context)


def _lower(region: Region, memory: Memory, context: Context) -> None:
    b, listed = Builder(), dict[tuple[Value, Index], Value]()
    for op in region.ops:
        if op.name != "tensor.compress":
            b.ops.append(op)
            continue
        b.location = op.location
        mask, values, packed = op.operands
        source = _original(b.ops, values, memory)
        strides = tuple(map(source.stride, range(len(values.shape))))
        base = b.reinterpret(source.through((0,) * len(strides)), values.shape, strides)
        if (mask, strides) not in listed:  # the mask is a private copy, which never changes
            listed[mask, strides] = _offsets(b, mask, strides, packed.shape[0], context)
        offsets = Access(listed[mask, strides], maps.identity(packed.shape))
        picked = b.cast(b.read(offsets, packed.shape), INT64)
        if not _holds_positions(b.ops, source, memory):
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


def _words(b: Builder, mask: Value) -> Value:
    """The mask as bits, less what is left over at the end of each line."""
    *lines, length = mask.shape
    shape, last = (*lines, b.divide(length, _WORD), _WORD), len(lines)
    *line, word, bit = maps.identity(shape)
    places = b.cast(b.value("tensor.iota", (), types.tensor(INT64, shape), expr=bit), _UINT32)
    picks = b.cast(b.read(Access(mask, (*line, word * _WORD + bit)), shape), _UINT32)
    words = b.alloc(_UINT32, shape[:-1])
    bits = b.elementwise("np.left_shift", (picks, places))
    b.write(b.reduce(bits, "np.bitwise_or", (last + 1,)), whole(words).access)
    return words


def _offsets(b: Builder, mask: Value, strides: Index, count: Extent, context: Context) -> Value:
    """Of the picked elements. Only the bits that are set are visited, so a sparse mask is quick."""
    mask, strides = _as_lines(b, mask, strides)
    is_static = maps.is_static(mask.shape + strides)
    is_near = is_static and maps.volume(mask.shape) * max(map(abs, maps.static(strides))) < 2**31
    offsets, length = b.alloc(INT32 if is_near else INT64, (count + 1,)), mask.shape[-1]
    words = _words(b, mask) if maps.estimate(length) >= context.tuning.shortest_in_words else None
    done = 0 if words is None else words.shape[-1] * _WORD

    def note(position: Index, taken: Extent) -> None:
        offset = b.apply(sum(map(b.multiply, position, strides)))
        b.store(b.cast(offset, offsets.dtype), Access(offsets, (taken,)))

    def population(word: Value) -> Extent:
        return b.symbol(b.cast(b.value("math.ctpop", (word,), word.type), INT64), (0,), (_WORD,))

    def visit_word(position: Index, taken: Extent) -> Extent:
        def visit_bit(n: Extent, carried: list[Value]) -> list[Value]:
            below = b.elementwise("np.subtract", (carried[0], b.constant(1, carried[0].type)))
            rest = b.elementwise("np.bitwise_and", (carried[0], below))
            bit = population(b.elementwise("np.bitwise_xor", (below, rest)))
            note((*position[:-1], position[-1] * _WORD + bit), taken + n)
            return [rest]

        assert words is not None
        word = b.load(Access(words, position))
        b.fold(picked := population(word), [word], visit_bit)
        return picked

    def visit_element(position: Index, taken: Extent) -> Extent:
        # Every offset is stored, and overwritten unless it is picked: a branch on the mask would mispredict.
        position = (*position[:-1], position[-1] + done)
        note(position, taken)
        return b.symbol(b.cast(b.load(Access(mask, position)), INT64), (0,), (1,))

    def visit_line(line: Index, taken: Extent) -> Extent:
        parts = [] if words is None else [(words.shape[-1], visit_word)]
        total = taken
        for extent, visit in (*parts, (length - done, visit_element)):
            total = b.tally((extent,), visit, line, total)
        return total - taken

    b.tally(mask.shape[:-1], visit_line)
    return offsets
