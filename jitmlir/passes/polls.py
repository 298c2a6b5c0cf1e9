"""Lets Python handle signals during long loops, so that Ctrl-C stops them."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic
from jitmlir.dialects.structure import LOOP_OPS
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Region
from jitmlir.ir.target import Target
from jitmlir.passes.context import Context

#: A loop that is sure to end within this many cycles needs no poll.
_BRIEF = 20_000_000


def insert_polls(function: Op, context: Context) -> None:
    _cycles(function.body, context.target)


def _cycles(region: Region, target: Target) -> int:
    """Add polls to the loops in a region. Gives the most cycles that it may run for between polls."""
    total = 0
    for op in region.ops:
        if op.name == "linalg.generic":
            total += Generic.of(op).cycles(target)
        elif op.name in LOOP_OPS:
            total += _loop_cycles(op, target)
        elif op.name == "native.call":
            total += 8 * sum(maps.volume(buffer.shape) for buffer in op.operands)
        elif op.name == "blas.matmul":
            total += maps.volume(op.attrs["extents"]) // 8
        else:
            total += 1 + sum(_cycles(inner, target) for inner in op.regions)
    return total


def _loop_cycles(loop: Op, target: Target) -> int:
    each = _cycles(loop.body, target)
    count: Extent | None = loop.attrs.get("count")
    most = None if count is None else affine.greatest(count)
    if loop.name == "scf.forall":  # what its threads count is lost to the loops round it
        return max(each * (most or 1), _BRIEF * any(op.name == "func.poll" for op in loop.walk()))
    if most is not None and most * each <= _BRIEF:
        return max(most, 0) * each
    loop.body.ops.insert(0, Op("func.poll", attrs={"work": each}, location=loop.location))
    return 0
