"""What is known, while tracing, of what an array holds: found by looking back at the writes to it."""

from __future__ import annotations

from collections.abc import Sequence

from jitmlir.ir.core import Op, Value
from jitmlir.ir.memory import ARRAYS, Resource, effects, underlying
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal

_FARTHEST_LOOK, _DEEPEST_LOOK = 2000, 12


def may_share_memory(left: Value, right: Value) -> bool:
    """Arguments are only told apart once the trace is over, so here they may all overlap."""
    older, newer = sorted(map(underlying, (left, right)), key=lambda buffer: buffer.number)
    return older is newer or not newer.producer("memref.alloc")


def _may_reach(t: Trace, written: Value, base: Value) -> bool:
    pair, arguments = (underlying(written), underlying(base)), t.inputs.values()
    is_fresh_and_given = any(x.producer("memref.alloc") and y in arguments for x, y in (pair, pair[::-1]))
    return written is ARRAYS or (not is_fresh_and_given and may_share_memory(written, base))


def may_write(t: Trace, ops: Sequence[Op], bases: Sequence[Value]) -> bool:
    """Whether any of these ops may write to any of these buffers."""
    written = (place.access.base for op in ops if not op.kind.pure for place in effects(op).writes)
    buffers = (buffer for buffer in written if buffer is ARRAYS or not isinstance(buffer, Resource))
    return bool(bases) and any(_may_reach(t, buffer, base) for buffer in buffers for base in bases)


def last_write(t: Trace, base: Value, before: int | None = None) -> int:
    """The position in the current block of the last op that may have written to a buffer, or -1."""
    end = len(t.b.ops) if before is None else before
    start = max(end - _FARTHEST_LOOK, 0)
    ops, own = t.b.ops, underlying(base)
    is_fresh = own.producer("memref.alloc") is not None

    def writes(op: Op) -> bool:
        if (
            op.name == "tensor.write" and is_fresh and op.operands[1].producer("memref.alloc")
        ):  # the usual case
            return op.operands[1] is own
        return not op.kind.pure and may_write(t, [op], [base])

    return next((at for at in reversed(range(start, end)) if writes(ops[at])), start - 1)


def fingerprint(t: Trace, array: Array) -> AVal:
    """Arrays with equal fingerprints hold the same values."""
    ops = t.b.ops
    start = max(len(ops) - _FARTHEST_LOOK, 0)
    positions = {op: position for position, op in enumerate(ops[start:], start)}
    known: dict[Value, AVal] = {}

    def of_memory(base: Value, index: AVal, shape: AVal, before: int | None, depth: int) -> AVal:
        position = last_write(t, base, before)
        write = ops[position] if position >= 0 else None
        if (
            write
            and write.name == "tensor.write"
            and (write.operands[1], write.attrs["index"], write.operands[0].shape) == (base, index, shape)
        ):
            return of_value(write.operands[0], depth + 1), shape
        return base, index, shape, write or id(ops)

    def of_value(value: Value, depth: int) -> AVal:
        op = value.op
        if op is None or op not in positions or depth > _DEEPEST_LOOK:
            return value
        if value not in known:
            if op.name in ("tensor.read", "memref.load"):
                known[value] = of_memory(op.operands[0], op.attrs["index"], value.shape, positions[op], depth)
            elif op.name.startswith(("np.", "tensor.", "arith.constant", "affine.apply")):
                attrs = repr(value.constant) if op.name == "arith.constant" else tuple(op.attrs.items())
                operands = (of_value(one, depth + 1) for one in op.operands)
                known[value] = (op.name, attrs, value.type, *operands)
            else:
                known[value] = value
        return known[value]

    return of_memory(array.access.base, array.access.index, array.shape, None, 0)
