"""Removes values that nothing uses, and writes to buffers that nothing reads."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import effects, underlying
from jitmlir.targets.pipeline import Context


def remove_dead_code(function: Op, context: Context) -> None:
    read: set[Value] | None = None
    while read != (still_read := {underlying(place.access.base) for place in effects(function).reads}):
        read = still_read
        _sweep(function.body, set(), read)


def _sweep(region: Region, used: set[Value], read: set[Value]) -> None:
    def is_seen(base: Value) -> bool:
        buffer = underlying(base)
        return buffer in read or not buffer.producer("memref.alloc")

    def is_idle(op: Op) -> bool:
        """Whether all that it does is to read, and to write what nothing will."""
        kind = op.kind
        if kind.pure or op.regions or kind.terminator:
            return kind.pure
        only_writes = all(effect.how in ("read", "write") for effect in kind.effects)
        return only_writes and not any(is_seen(place.access.base) for place in effects(op).writes)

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
        elif used.isdisjoint(op.results) and is_idle(op):
            continue
        else:
            for inner in op.regions:
                _sweep(inner, used, read)
            used.update(op.uses())
        kept.append(op)
    region.ops = kept[::-1]
