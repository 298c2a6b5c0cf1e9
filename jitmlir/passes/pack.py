"""Copies an input that would be gathered again and again into the order in which it is read."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op
from jitmlir.ir.maps import Access
from jitmlir.passes.context import Context
from jitmlir.passes.order import distance

_LEAST_REUSE = 8


def pack_operands(function: Op, context: Context) -> None:
    rewrite_generics(function, _packed)


def _packed(b: Builder, generic: Generic) -> Generic:
    vector = generic.vector
    if vector is None or generic.is_scheduled:
        return generic
    copies: dict[tuple[int, ...], Generic] = {}
    inputs = {}
    for access, value in generic.inputs.items():
        used = maps.dims_in(access.index)
        # Loops inside the last that it depends on reuse it from a register anyway.
        repeats = [generic.extents[dim] for dim in range(max(used, default=0)) if dim not in used]
        if distance(access, vector) > 1 and maps.volume(repeats) >= _LEAST_REUSE:
            dims = (*sorted(used - {vector}), vector)
            shape = tuple(generic.extents[dim] for dim in dims)
            source = access.through(
                tuple(maps.D[dims.index(dim)] if dim in dims else 0 for dim in range(len(generic.extents)))
            )
            packed = Access(b.alloc(value.dtype, shape), maps.D[: len(dims)])
            copy = Generic.copying(source, packed, shape, generic.location)
            copy.vector = None  # a gather either way, and this is far less code
            if copies.setdefault(dims, copy) is not copy:
                copies[dims].absorb(copy)
            access = packed.through(tuple(maps.D[dim] for dim in dims))
        inputs[access] = value
    b.ops += [copy.to_op() for copy in copies.values()]
    generic.inputs = inputs
    return generic
