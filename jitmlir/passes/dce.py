"""Removes values that nothing uses, and writes to buffers that nothing reads."""

from __future__ import annotations

from jitmlir.dialects import OPS
from jitmlir.dialects.linalg import Generic
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import effects, underlying
from jitmlir.passes.context import Context

_WRITES = ("tensor.write", "memref.store", "blas.matmul", "tensor.compress")


def remove_dead_code(function: Op, context: Context) -> None:
    read: set[Value] | None = None
    while read != (still_read := {underlying(place.access.base) for place in effects(function).reads}):
        read = still_read
        _sweep(function.body, set(), read)


def _sweep(region: Region, used: set[Value], read: set[Value]) -> None:
    def is_seen(base: Value) -> bool:
        buffer = underlying(base)
        return buffer in read or not buffer.producer("memref.alloc")

    kept = []
    for op in reversed(region.ops):
        if op.name == "linalg.generic":
            generic = Generic.of(op)
            generic.outputs = [output for output in generic.outputs if is_seen(output.access.base)]
            if not generic.outputs:
                continue
            generic.prune()
            op = generic.to_op()
            used.update(op.captures())
        elif (OPS[op.name].pure and op.result not in used) or (
            op.name in _WRITES and not is_seen(op.operands[-1])
        ):
            continue
        else:
            for inner in op.regions:
                _sweep(inner, used, read)
            used.update(op.uses())
        kept.append(op)
    region.ops = kept[::-1]
