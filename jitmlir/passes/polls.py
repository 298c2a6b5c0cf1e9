"""Lets Python handle signals during long loops, so that Ctrl-C stops them."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic
from jitmlir.dialects.structure import LOOP_OPS
from jitmlir.ir import affine
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Region
from jitmlir.ir.target import Target
from jitmlir.passes.context import Context

#: A loop that is sure to end within this many cycles needs no poll.
_BRIEF = 20_000_000

#: What a library call or an unbounded inner loop counts as.
_OPAQUE_CYCLES = 100_000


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
        else:
            total += (
                _OPAQUE_CYCLES
                if op.name == "blas.matmul"
                else 1 + sum(_cycles(inner, target) for inner in op.regions)
            )
    return total


def _loop_cycles(loop: Op, target: Target) -> int:
    each = _cycles(loop.body, target)
    count: Extent | None = loop.attrs.get("count")
    most = None if count is None else affine.greatest(count)
    if most is not None and (
        most * each <= _BRIEF or (loop.name == "scf.forall" and "of_user" not in loop.attrs)
    ):
        return max(most, 0) * each
    loop.body.ops.insert(0, Op("func.poll", attrs={"work": each}, location=loop.location))
    return 0
