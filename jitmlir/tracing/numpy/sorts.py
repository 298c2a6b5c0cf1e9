"""Rows that are sorted or partitioned by NumPy's own C functions, and short ones by a network."""

from __future__ import annotations

import itertools

from jitmlir.ir import maps, types
from jitmlir.tracing.numpy import arrays, creation, inner_loops, native
from jitmlir.tracing.objects import api, boxing
from jitmlir.tracing.registry import intrinsic
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal


@intrinsic
def sorted_rows(t: Trace, a: Array, stable: bool = False, *, positions: bool | Array = False) -> Array:
    """A copy of an array sorted along its last axis, or the positions that would sort it.

    If some positions are given, those are put in order, in place.
    """
    last = a.ndim - 1
    if positions is False:
        outer = arrays.memory_order([native.without_core(a, 1)], a.shape[:last])
        operands = [arrays.holding(t, arrays.tensor(t, a), a.shape, [*outer, last])]
    else:
        if positions is True:
            positions = arrays.holding(t, creation.positions(t, maps.D[last], a.shape), a.shape)
        assert isinstance(positions, Array)
        operands = [a if a.strides[last] == 1 else arrays.holding(t, arrays.tensor(t, a), a.shape), positions]
    positions = len(operands) > 1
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


@intrinsic
def by_network(t: Trace, rows: Array, rank: AVal, core: int = 1) -> AVal:
    """What has this rank in each row of `core` axes. Rows are short, of a fixed shape, and hold no NaN."""
    shape, whole = rows.shape[:-core], arrays.tensor(t, rows)
    places = itertools.product(*map(range, maps.static(rows.shape[-core:])))
    items = [t.b.view(whole, (*maps.identity(shape), *at), shape) for at in places]
    value = t.b.elementwise("np.order_statistic", [arrays.read(t, rank, types.INT64, shape), *items])
    return arrays.result(t, value, shape, arrays.memory_order([native.without_core(rows, core)], shape))


@intrinsic
def partitioned(t: Trace, a: Array, ranks: Array, axis: int, *, positions: bool = False) -> Array:
    """Partition an array in place, or give the positions that would. The arrangement is NumPy's own."""
    operands = boxing.box(t, a), boxing.box(t, ranks), axis, 0
    with native.fenced(t, quiet=True):
        if positions:
            found = api.call(t, "PyArray_ArgPartition", *operands, may_fail=True, touches="reads_arrays")
        else:
            found = api.ask(t, "PyArray_Partition", *operands, gives="int", touches="writes_arrays")
    api.throw_if(t, api.is_null(t, found) if positions else api.compare(t, "slt", found, 0))
    return boxing.new_array(t, found, types.INT64, a.shape) if positions else a
