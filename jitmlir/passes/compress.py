"""Turns each compaction that is still needed into a gather, by offsets that are listed once for a mask."""

from __future__ import annotations

from jitmlir.ir import maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, effects, whole
from jitmlir.passes.context import HORIZON, Context
from jitmlir.passes.dce import remove_dead_code


def lower_compactions(function: Op, context: Context) -> None:
    if any(op.name == "tensor.compress" for op in function.walk()):
        remove_dead_code(function, context)  # once it has a loop, a dead one is no longer seen to be
        memory = Memory(function)
        for region in function.all_regions():
            _lower(region, memory)
        remove_dead_code(function, context)


def _lower(region: Region, memory: Memory) -> None:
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
            listed[mask, strides] = _offsets(b, mask, strides, packed.shape[0])
        offsets = b.read(Access(listed[mask, strides], maps.identity(packed.shape)), packed.shape)
        picked = b.value("memref.gather", (offsets, base), types.tensor(packed.dtype, packed.shape))
        b.write(picked, whole(packed).access)
    region.ops = b.ops


def _original(earlier: list[Op], values: Value, memory: Memory) -> Access:
    """What the values are a plain copy of, if that has not changed since; or else the values themselves."""
    recent = earlier[-HORIZON:]
    write = next((op for op in recent if op.name == "tensor.write" and op.operands[1] is values), None)
    read = write.operands[0].producer("tensor.read") if write else None
    if write and read in recent and effects(write).writes == [whole(values)]:
        since = [place for op in recent[recent.index(read) :] for place in effects(op).writes]
        (source,) = effects(read).reads
        if not memory.any_overlap([source], since):
            return source.access
    return whole(values).access


def _offsets(b: Builder, mask: Value, strides: Index, count: Extent) -> Value:
    offsets = b.alloc(types.INT64, (count + 1,))

    def visit(position: Index, taken: Extent) -> Value:
        # Every offset is stored, and overwritten unless it is picked: a branch on the mask would mispredict.
        b.store(b.apply(sum(map(b.multiply, position, strides))), Access(offsets, (taken,)))
        return b.load(Access(mask, position))

    b.count_where(mask.shape, visit)
    return offsets
