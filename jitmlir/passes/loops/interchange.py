"""Moves loops inside the vector loop where that saves trips to memory.

A short reduction goes there to keep its running value in a register. So does a strip of the loop
along which a transposed operand lies, to use up each cache line while it is at hand.
"""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import affine, maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.passes.linalg.order import distance
from jitmlir.targets.pipeline import Context


def interchange(function: Op, context: Context) -> None:
    def improve(b: Builder, generic: Generic) -> Generic | None:
        if generic.vector is None or generic.schedule.in_panels:
            return generic
        across = _transposed_along(generic, generic.vector, context)
        if across is None:
            short = _short_reductions(generic, generic.vector, context)
            return _sunk(generic, short) if short else _four_rows_at_a_time(generic, generic.vector)
        extent = generic.extents[across]
        with b.loop(b.divide(extent + context.tuning.streams - 1, context.tuning.streams)) as strip:
            start = strip * context.tuning.streams
            b.ops.append(
                _sunk(
                    generic.slice(across, start, b.minimum(context.tuning.streams, extent - start)), [across]
                ).to_op()
            )
        return None

    rewrite_generics(function, improve)


def _sunk(generic: Generic, dims: list[int]) -> Generic:
    return (
        generic.permuted([dim for dim in range(len(generic.extents)) if dim not in dims] + dims)
        if dims
        else generic
    )


def _four_rows_at_a_time(generic: Generic, vector: int) -> Generic:
    """Rows too long to stay in cache are summed into memory, but the sum goes there a quarter as often."""
    row, rank = vector - 1, len(generic.extents)
    quarter = affine.exact_quotient(generic.extents[row], 4) if vector == rank - 1 > 0 else None
    if (
        quarter is None
        or generic.is_reduced(vector)
        or not all(row in generic.reduced_dims(output) for output in generic.outputs)
    ):
        return generic
    index = (*maps.D[:row], maps.D[row] * 4 + maps.D[rank], maps.D[vector])
    return generic.reindexed(index, (*generic.extents[:row], quarter, generic.extents[vector], 4))


def _short_reductions(generic: Generic, vector: int, context: Context) -> list[int]:
    reduced = [generic.reduced_dims(output) for output in generic.outputs if output.combiner]
    dims = [dim for dim in range(len(generic.extents)) if reduced and all(dim in one for one in reduced)]
    movable = {*dims, *generic.splittable_dims(context.fastmath)}
    if not dims or len(movable) < len(generic.extents):  # a product's loops move together or not at all
        return []
    rows = maps.volume([generic.extents[dim] for dim in dims if dim != vector])
    if vector in dims:  # then the lanes are combined once for each result, not once for each row
        others = [dim for dim in range(dims[0], len(generic.extents)) if dim not in dims]
        return dims if maps.volume([generic.extents[dim] for dim in others]) <= context.tuning.streams else []
    block = rows * maps.estimate(generic.extents[vector]) * generic.widest_element()
    return dims if rows <= context.tuning.streams // 4 or block <= 2 * context.target.l1_bytes else []


def _transposed_along(generic: Generic, vector: int, context: Context) -> int | None:
    if maps.estimate(generic.extents[vector]) * context.tuning.cache_line <= context.target.l1_bytes // 4:
        return None
    for access in generic.accesses():
        if distance(access, vector) * access.base.dtype.itemsize >= context.tuning.cache_line:
            for dim in range(vector):
                if distance(access, dim) == 1 and not generic.is_reduced(dim):
                    return dim
    return None
