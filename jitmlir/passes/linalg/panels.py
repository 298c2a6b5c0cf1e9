"""Packs the shared operand of a contraction into panels, each two registers wide and read straight through.

A contraction is any reduction in which one side does not vary with the rows of the result and the
other does not vary with its columns: a matrix product, or a table of distances. With too few
rows to pay for packing, a large operand is read once, in strips, where it lies.
"""

from __future__ import annotations

from typing import NamedTuple

from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.passes.linalg.order import distance
from jitmlir.passes.linalg.pack import packed_copy
from jitmlir.targets.pipeline import Context

#: Fewer rows read the shared operand where it lies, this many of its lines abreast.
_STRIP_DEPTHS = (8, 10, 12, 9, 11, 7, 6, 13, 14, 15, 5)

_LARGEST_BODY = 16


class _Contraction(NamedTuple):
    column: int
    rows: int


def strip_depth(terms: Extent) -> int | None:
    return next((depth for depth in _STRIP_DEPTHS if affine.exact_quotient(terms, depth) is not None), None)


def pack_panels(function: Op, context: Context) -> None:
    def rewrite(b: Builder, generic: Generic) -> Generic | None:
        found = contraction_in(generic, context)
        if found is None:
            return generic
        BufferSchedule.of(generic.outputs[0].access.base).free_layout = False
        width = 2 * context.target.vector_bytes // generic.widest_element()
        columns = maps.estimate(generic.extents[found.column])
        whole = columns // width * width
        for start, length, step in ((0, whole, width), (whole, columns - whole, columns - whole)):
            if length:
                nest = _in_panels(generic.slice(found.column, start, length), found.column, step)
                nest = _packed(b, nest) if found.rows >= context.tuning.rows_to_pack else _in_strips(nest)
                b.ops.append(nest.without_unit_dims().to_op())
        return None

    rewrite_generics(function, rewrite)


def contraction_in(generic: Generic, context: Context) -> _Contraction | None:
    """None unless the nest is one that this pass would take."""
    output, dims = generic.outputs[0], range(len(generic.extents))
    terms = [generic.extents[dim] for dim in generic.reduced_dims(output)]
    if (
        len(generic.outputs) > 1
        or not maps.is_static(terms)
        or maps.volume(terms) < context.tuning.terms_to_pack
        or generic.size() > _LARGEST_BODY
    ):
        return None
    kept = sorted(maps.dims_in(output.access.index))
    contiguous = (
        kept
        if BufferSchedule.of(output.access.base).free_layout
        else [dim for dim in kept if distance(output.access, dim) == 1]
    )
    if not contiguous or len(generic.splittable_dims(context.fastmath)) < len(dims) or generic.gathered():
        return None
    column = contiguous[-1]
    shared = maps.dims_in(
        [expr for access in generic.inputs if column in maps.dims_in(access.index) for expr in access.index]
    )
    rows = [generic.extents[dim] for dim in kept if dim not in shared and dim != column]
    columns, found = generic.extents[column], _Contraction(column, maps.volume(rows))
    if not (
        isinstance(columns, int)
        and columns >= context.tuning.columns_to_pack
        and any(map(generic.is_reduced, shared))
    ):
        return None
    return (
        found if found.rows >= context.tuning.rows_to_pack or _suits_strips(generic, found, context) else None
    )


def _suits_strips(generic: Generic, found: _Contraction, context: Context) -> bool:
    """Whether a few rows meet a matrix that is too large for the cache, and lies along the columns."""
    terms = generic.reduced_dims(generic.outputs[0])
    shared = [access for access in generic.inputs if found.column in maps.dims_in(access.index)]
    return (
        found.rows > 1
        and len(terms) == 1
        and strip_depth(generic.extents[terms[0]]) is not None
        and all(distance(access, found.column) == 1 for access in shared)
        and sum(map(generic.bytes_touched, shared)) > context.target.l2_bytes
    )


def _in_panels(generic: Generic, column: int, width: int) -> Generic:
    """The nest over (rows, panel, lane, terms)."""
    rows = [dim for dim in range(len(generic.extents)) if dim != column and not generic.is_reduced(dim)]
    terms = [dim for dim in range(len(generic.extents)) if generic.is_reduced(dim)]
    panel, lane = len(rows), len(rows) + 1
    moved = {dim: maps.D[n] for n, dim in enumerate([*rows, -1, -2, *terms])}
    index = tuple(moved.get(dim, maps.D[panel] * width + maps.D[lane]) for dim in range(len(generic.extents)))
    sizes = [[generic.extents[dim] for dim in group] for group in (rows, terms)]
    generic = generic.reindexed(
        index, (*sizes[0], maps.estimate(generic.extents[column]) // width, width, *sizes[1])
    )
    generic.schedule.vector, generic.schedule.in_panels = lane, True
    return generic


def _packed(b: Builder, generic: Generic) -> Generic:
    """The nest, reading from copies that are placed before it."""
    inputs, lane = {}, generic.vector
    for access, value in generic.inputs.items():
        if lane is not None and lane in maps.dims_in(access.index):
            copy, access = packed_copy(b, generic, access, lane)
            b.ops.append(copy.without_unit_dims().to_op())
        inputs[access] = value
    generic.inputs = inputs
    return generic


def _in_strips(generic: Generic) -> Generic:
    """The nest over (strip, rows, panel, lane, line in the strip)."""
    *others, terms = generic.extents
    depth, last = strip_depth(terms) or 1, len(generic.extents)
    index = (*maps.D[1:last], maps.D[0] * depth + maps.D[last])
    return generic.reindexed(index, (maps.estimate(terms) // depth, *others, depth))
