"""Gathers and scatters for compositions that already know their positions to be in bounds."""

from __future__ import annotations

from contextlib import nullcontext

from jitmlir.ir.types import INT64
from jitmlir.tracing.numpy import arrays, creation, index_arrays, native
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal


@intrinsic
def look_up(t: Trace, table: Array, positions: AVal) -> AVal:
    """`table[positions]`, for integer positions that are certain to be from 0 to its last."""
    positions = creation.as_array(t, positions)
    found = index_arrays.gather(t, index_arrays.Plan(table, [positions], positions.shape, 0))
    order = [*arrays.memory_order([positions], positions.shape), *range(positions.ndim, len(found.shape))]
    return arrays.result(t, found, found.shape, order)


@intrinsic
def tally(t: Trace, totals: Array, positions: Array, weights: Array | None = None) -> None:
    """`np.add.at` on vectors, with no warnings, for positions as in `look_up`. Weights default to 1."""
    b, may_warn = t.b, totals.dtype.kind == "f"
    with native.fenced(t, quiet=True) if may_warn else nullcontext(), b.loop(positions.shape[0]) as item:
        position = b.cast(b.load(positions.access.through((item,))), INT64)
        total = totals.access.through((b.symbol(position, (0,), (totals.shape[0] - 1,)),))
        weight = t.ir(1) if weights is None else b.load(weights.access.through((item,)))
        b.store(b.elementwise("np.add", (b.load(total), b.cast(weight, totals.dtype))), total)
