"""Leaves the zeroing of a huge array to the operating system, which does it only for pages that are used."""

from __future__ import annotations

import math

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir import maps
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import underlying
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.targets.pipeline import Context


def zero_lazily(function: Op, context: Context) -> None:
    for region in list(function.all_regions()):
        huge = {
            op.result
            for op in region.ops
            if op.name == "memref.alloc" and _is_huge_and_plain(op.result, context)
        }
        # Memory that is used again is quicker than fresh pages, if most of them will be touched.
        huge = huge if region is function.body else {buffer for buffer in huge if _is_sparse(buffer, region)}
        if huge:
            _drop_fills(region, huge)


def _is_sparse(buffer: Value, region: Region) -> bool:
    """Whether no nest but its fill goes through much of it."""
    nests = (op for outer in region.ops for op in outer.walk() if op.name == "linalg.generic")
    large = (op for op in nests if 16 * maps.volume(Generic.of(op).extents) > maps.volume(buffer.shape))
    return sum(buffer in map(underlying, op.uses()) for op in large) < 2


def _drop_fills(region: Region, huge: set[Value]) -> None:
    untouched: set[Value] = set()
    kept = []
    for op in region.ops:
        if op.name == "memref.alloc" and op.result in huge:
            untouched.add(op.result)
        left = _without_fills(Generic.of(op), untouched) if op.name == "linalg.generic" and untouched else op
        if left is not None:
            kept.append(left)
            used = (value for inner in left.walk() for value in inner.operands)
            untouched.difference_update(map(underlying, used) if op.name != "memref.reinterpret" else ())
    region.ops = kept


def _is_huge_and_plain(buffer: Value, context: Context) -> bool:
    if (
        not maps.is_static(buffer.shape)
        or maps.volume(buffer.shape) * buffer.dtype.itemsize < context.tuning.always_mapped
    ):
        return False
    return buffer.type.strides == maps.dense_strides(maps.static(buffer.shape), range(len(buffer.shape)))


def _without_fills(nest: Generic, untouched: set[Value]) -> Op | None:
    def is_fill(output: Output) -> bool:
        buffer, number = underlying(output.access.base), output.value.constant
        is_zero = number == 0 and math.copysign(1, number) > 0 and output.combiner is None
        return is_zero and buffer in untouched and 2 * maps.volume(nest.extents) > maps.volume(buffer.shape)

    for output in list(filter(is_fill, nest.outputs)):
        schedule = BufferSchedule.of(underlying(output.access.base))
        schedule.zeroed, schedule.free_layout = True, False
        nest.outputs.remove(output)
    nest.prune()
    return nest.to_op() if nest.outputs else None
