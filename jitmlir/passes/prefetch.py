"""Asks for a large array a little ahead of its loads: the hardware starts afresh at each page."""

from __future__ import annotations

from jitmlir.ir import maps
from jitmlir.ir.core import Op
from jitmlir.ir.memory import underlying
from jitmlir.passes.context import Context

_BYTES_AHEAD, _L2S_IN_A_LARGE_ARRAY = 768, 4


def prefetch(function: Op, context: Context) -> None:
    for region in function.all_regions():
        streams: list[Op] = []
        for op in region.ops:
            if _streams_in(op, context) and not any(_is_near(op, other) for other in streams):
                op.attrs["prefetch"] = _BYTES_AHEAD
                streams.append(op)


def _streams_in(op: Op, context: Context) -> bool:
    if op.name != "vector.load" or op.attrs["stride"] != 1 or op.attrs["skip"]:
        return False
    buffer, count = underlying(op.operands[0]), op.attrs["count"]
    is_whole = isinstance(count, int) and count * op.result.dtype.itemsize >= context.target.vector_bytes
    size = maps.volume(buffer.shape) * buffer.dtype.itemsize
    return is_whole and size >= _L2S_IN_A_LARGE_ARRAY * context.target.l2_bytes


def _is_near(load: Op, other: Op) -> bool:
    if load.operands != other.operands:
        return False
    *outer, gap = (x - y for x, y in zip(load.attrs["index"], other.attrs["index"], strict=True))
    is_on_one_line = isinstance(gap, int) and all(difference == 0 for difference in outer)
    return is_on_one_line and abs(gap) * load.result.dtype.itemsize < _BYTES_AHEAD
