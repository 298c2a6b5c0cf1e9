"""Copies an input that would be gathered again and again into the order in which it is read."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.ir.maps import Access
from jitmlir.passes.linalg.order import distance
from jitmlir.targets.pipeline import Context


def pack_operands(function: Op, context: Context) -> None:
    rewrite_generics(function, lambda b, generic: _packed(b, generic, context))


def packed_copy(b: Builder, generic: Generic, access: Access, lane: int) -> tuple[Generic, Access]:
    """A nest that copies an input densely, with the dimension `lane` fastest, and how to read the copy."""
    dims = [*sorted(maps.dims_in(access.index) - {lane}), lane]
    shape = tuple(generic.extents[dim] for dim in dims)
    index = tuple(maps.D[dims.index(dim)] if dim in dims else 0 for dim in range(len(generic.extents)))
    packed = Access(b.alloc(access.base.dtype, shape), maps.D[: len(dims)])
    copy = Generic.copying(access.through(index), packed, shape, generic.location)
    return copy, packed.through(tuple(maps.D[dim] for dim in dims))


def _packed(b: Builder, generic: Generic, context: Context) -> Generic:
    vector = generic.vector
    if vector is None or generic.schedule.in_panels:
        return generic
    copies: dict[frozenset[int], Generic] = {}
    inputs = {}
    for access, value in generic.inputs.items():
        used = maps.dims_in(access.index)
        # Loops inside the last that it depends on reuse it from a register anyway.
        repeats = [generic.extents[dim] for dim in range(max(used, default=0)) if dim not in used]
        if distance(access, vector) > 1 and maps.volume(repeats) >= context.tuning.least_reuse:
            copy, access = packed_copy(b, generic, access, vector)
            copy.schedule.vector = None  # a gather either way, and this is far less code
            if (earlier := copies.setdefault(frozenset(used), copy)) is not copy:
                earlier.absorb(copy)
        inputs[access] = value
    b.ops += [copy.to_op() for copy in copies.values()]
    generic.inputs = inputs
    return generic
