"""Packs the shared operand of a contraction into panels, each two registers wide and read straight through.

A contraction is any reduction in which one side does not vary with the rows of the result and the
other does not vary with its columns: a matrix product, or a table of distances.
"""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.passes.context import Context
from jitmlir.passes.order import distance, has_free_layout
from jitmlir.passes.pack import packed_copy

#: With fewer rows to use each panel, or fewer terms in each result, packing does not pay.
_FEWEST_ROWS, _FEWEST_TERMS, _FEWEST_COLUMNS = 24, 8, 5

_LARGEST_BODY = 16


def pack_panels(function: Op, context: Context) -> None:
    def rewrite(b: Builder, generic: Generic) -> Generic | None:
        column = _column_dim(generic, context)
        if column is None:
            return generic
        alloc = generic.outputs[0].access.base.op
        if alloc is not None:
            alloc.attrs.pop("free_layout", None)
        width = 2 * context.target.vector_bytes // generic.widest_element()
        columns = maps.estimate(generic.extents[column])
        whole = columns // width * width
        for start, length, step in ((0, whole, width), (whole, columns - whole, columns - whole)):
            if length:
                b.ops.append(_in_panels(b, generic.slice(column, start, length), column, step).to_op())
        return None

    rewrite_generics(function, rewrite)


def _column_dim(generic: Generic, context: Context) -> int | None:
    output, dims = generic.outputs[0], range(len(generic.extents))
    terms = [generic.extents[dim] for dim in generic.reduced_dims(output)]
    if (
        len(generic.outputs) > 1
        or not maps.is_static(terms)
        or maps.volume(terms) < _FEWEST_TERMS
        or generic.size() > _LARGEST_BODY
    ):
        return None
    kept = sorted(maps.dims_in(output.access.index))
    contiguous = (
        kept
        if has_free_layout(output.access.base)
        else [dim for dim in kept if distance(output.access, dim) == 1]
    )
    if not contiguous or len(generic.splittable_dims(context.fastmath)) < len(dims) or generic.gathered():
        return None
    column = contiguous[-1]
    shared = maps.dims_in(
        [expr for access in generic.inputs if column in maps.dims_in(access.index) for expr in access.index]
    )
    rows = [generic.extents[dim] for dim in kept if dim not in shared and dim != column]
    is_wide = (
        isinstance(generic.extents[column], int) and maps.estimate(generic.extents[column]) >= _FEWEST_COLUMNS
    )
    return (
        column
        if is_wide and any(map(generic.is_reduced, shared)) and maps.volume(rows) >= _FEWEST_ROWS
        else None
    )


def _in_panels(b: Builder, generic: Generic, column: int, width: int) -> Generic:
    """The nest over (rows, panel, lane, terms), with the copies that it reads from placed before it."""
    rows = [dim for dim in range(len(generic.extents)) if dim != column and not generic.is_reduced(dim)]
    terms = [dim for dim in range(len(generic.extents)) if generic.is_reduced(dim)]
    panel, lane = len(rows), len(rows) + 1
    moved = {dim: maps.D[n] for n, dim in enumerate([*rows, -1, -2, *terms])}
    index = tuple(moved.get(dim, maps.D[panel] * width + maps.D[lane]) for dim in range(len(generic.extents)))
    sizes = [[generic.extents[dim] for dim in group] for group in (rows, terms)]
    generic = generic.reindexed(
        index, (*sizes[0], maps.estimate(generic.extents[column]) // width, width, *sizes[1])
    )
    inputs = {}
    for access, value in generic.inputs.items():
        if lane in maps.dims_in(access.index):
            copy, access = packed_copy(b, generic, access, lane)
            b.ops.append(copy.without_unit_dims().to_op())
        inputs[access] = value
    generic.inputs, generic.vector, generic.is_scheduled = inputs, lane, True
    return generic.without_unit_dims()
