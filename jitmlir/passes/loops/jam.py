"""Register tiling: a reduction works on several rows at once, so one load of an operand serves them all."""

from __future__ import annotations

import math

from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.targets.pipeline import Context

_LARGEST_BODY = 16

_WORTH_THE_CODE = 2000


def jam_rows(function: Op, context: Context) -> None:
    def rewrite(b: Builder, generic: Generic) -> Generic | None:
        row, count = _row_dim(generic), context.tuning.rows_in_registers
        if row is None:
            row, count = _matrix_rows(generic, context), context.tuning.rows_abreast
        if row is None or generic.vector is None or generic.extents[row] == 0:
            return generic
        extent = generic.extents[row]
        if isinstance(extent, int) and extent < 3 * count:  # a short remainder would be much of the work
            count = math.ceil(extent / math.ceil(extent / count))
        blocks = b.divide(extent, count)
        rest = extent - blocks * count
        remainder: tuple[Extent, int] = (1, rest) if isinstance(rest, int) else (rest, 1)
        for start, length, at_once in ((0, blocks, count), (blocks * count, *remainder)):
            if length != 0 and at_once:
                b.ops.append(_jammed(generic, row, start, length, at_once).to_op())
        return None

    rewrite_generics(function, rewrite)


def _row_dim(generic: Generic) -> int | None:
    """The last dimension of the result that no vector operand of the innermost loop depends on."""
    output, last = generic.outputs[0], len(generic.extents) - 1
    reduced = generic.reduced_dims(output)
    first = max(maps.dims_in(output.access.index), default=-1) + 1  # of the innermost loops that reduce
    is_in_registers = last in reduced and (reduced[0] == first or generic.schedule.in_panels)
    if (
        len(generic.outputs) > 1
        or not is_in_registers
        or generic.size() > _LARGEST_BODY
        or maps.volume(generic.extents) < _WORTH_THE_CODE
    ):
        return None
    loaded = [
        dims for access in generic.inputs if {generic.vector, last} <= (dims := maps.dims_in(access.index))
    ]
    rows = [
        dim
        for dim in range(first)
        if dim != generic.vector and dim not in reduced and loaded and all(dim not in dims for dims in loaded)
    ]
    return rows[-1] if rows else None


def _matrix_rows(generic: Generic, context: Context) -> int | None:
    """The rows of a large matrix that meets a vector. Several at once keep more loads in flight."""
    if len(generic.extents) != 2 or len(generic.outputs) > 1 or generic.size() > _LARGEST_BODY:
        return None
    used = {frozenset(maps.dims_in(access.index)) for access in generic.inputs}
    size = max((maps.volume(a.base.shape) * a.base.dtype.itemsize for a in generic.inputs), default=0)
    meets_vector = generic.vector == 1 and generic.reduced_dims(generic.outputs[0]) == [1] and {1} in used
    is_long = maps.estimate(generic.extents[1]) * generic.widest_element() >= context.tuning.long_row
    return 0 if meets_vector and is_long and size > 2 * context.target.l2_bytes else None


def _jammed(generic: Generic, row: int, start: Extent, blocks: Extent, count: int) -> Generic:
    rank = len(generic.extents)
    extents = (*generic.extents[:row], blocks, *generic.extents[row + 1 :])
    result = Generic(extents, generic.location)
    result.schedule = generic.schedule.copy()
    for offset in range(count):
        index = tuple(
            maps.D[dim] * count + start + offset if dim == row else maps.D[dim] for dim in range(rank)
        )
        result.absorb(generic.reindexed(index, extents))
    if not generic.schedule.in_panels or generic.vector is None:
        return result.without_unit_dims()
    # Each panel stays in L1 while all the rows go past it.
    order = [dim for dim in range(rank) if dim != row]
    order.insert(order.index(generic.vector), row)
    return result.permuted(order).without_unit_dims()
