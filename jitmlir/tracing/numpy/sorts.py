"""Rows that are sorted by NumPy's own C functions."""

from __future__ import annotations

from jitmlir.ir import maps
from jitmlir.tracing.numpy import arrays, creation, inner_loops, native
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array


@intrinsic
def sorted_rows(t: Trace, a: Array, stable: bool = False, *, positions: bool = False) -> Array:
    """A copy of an array sorted along its last axis, or the positions that would sort it."""
    last = a.ndim - 1
    outer = range(last) if positions else arrays.memory_order([native.without_core(a, 1)], a.shape[:last])
    operands = [arrays.holding(t, arrays.tensor(t, a), a.shape, [*outer, last])]
    if positions:
        operands.append(arrays.holding(t, creation.positions(t, maps.D[last], a.shape), a.shape))
    name = "argsort" if positions else "sort"
    symbol = native.symbol_for(t, name, inner_loops.sort_of(a.dtype, stable, positions))
    if 0 not in a.shape:
        native.call_repeatedly(
            t,
            operands,
            native.batches_of(t, operands, a.shape[:last]),
            fatal=0,
            may_raise=False,
            of=name,
            symbol=symbol,
            convention="sort",
            reads=len(operands) - 1,
            sizes=a.shape[last:],
            flag=0,
            cycles=inner_loops.cycles_to_sort(maps.estimate(a.shape[last])),
        )
    return operands[-1]
