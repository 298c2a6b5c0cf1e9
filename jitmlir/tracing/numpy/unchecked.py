"""Gathers and scatters for compositions that already know their positions to be in bounds."""

from __future__ import annotations

from contextlib import nullcontext

from jitmlir.ir.types import INDEX, INT64
from jitmlir.tracing.numpy import arrays, creation, index_arrays, native
from jitmlir.tracing.python import iteration, numbers
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Lazy, integer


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


@intrinsic
def trusted(t: Trace, position: AVal, length: AVal) -> AVal:
    """A position that is taken to lie within the length, as the library's own C code takes it."""
    return integer(t.b.symbol(t.b.cast(t.ir(position), INT64), (0,), (numbers.extent(t, length) - 1,)))


@intrinsic
def clamped(t: Trace, position: AVal, length: AVal) -> AVal:
    """The same, for a write: one that is out of bounds after all becomes the last."""
    operands = (t.b.cast(t.ir(position), INT64), t.b.apply(numbers.extent(t, length) - 1))
    return trusted.function(t, integer(t.b.symbol(t.b.value("arith.minui", operands, INDEX))), length)


@intrinsic
def span(t: Trace, start: AVal, stop: AVal) -> Lazy:
    """A `range` that cannot overflow, for a loop that LLVM is to leave as it is."""
    return t.heap.add(Lazy(span.function, start, stop))


def _span_items(t: Trace, *ends: AVal) -> iteration.Items:
    start, stop = (numbers.extent(t, end) for end in ends)
    return iteration.Items(stop - start, lambda position: integer(start + position), is_final=True)


iteration.ADAPTERS[span.function] = _span_items
