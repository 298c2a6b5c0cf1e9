"""Leaves the zeroing of a huge array to the operating system, which does it only for pages that are used."""

from __future__ import annotations

import math

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir import maps
from jitmlir.ir.core import Op, Value
from jitmlir.ir.memory import underlying
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.targets.pipeline import Context


def zero_lazily(function: Op, context: Context) -> None:
    untouched: set[Value] = set()
    kept = []
    for op in function.body.ops:
        if op.name == "memref.alloc" and _is_huge_and_plain(op.result, context):
            untouched.add(op.result)
        left = _without_fills(Generic.of(op), untouched) if op.name == "linalg.generic" and untouched else op
        if left is not None:
            kept.append(left)
            used = (value for inner in left.walk() for value in inner.operands)
            untouched.difference_update(map(underlying, used) if op.name != "memref.reinterpret" else ())
    function.body.ops = kept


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
