"""Addresses each buffer as one line of elements, and merges loops that run on from each other."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.targets.pipeline import Context


def flatten_nests(function: Op, context: Context) -> None:
    rewrite_generics(function, lambda b, generic: _merged(b, _flat(b, generic)))


def _flat(b: Builder, generic: Generic) -> Generic:
    lines: dict[Value, Value] = {}

    def flat(access: Access) -> Access:
        base = access.base
        if len(base.shape) < 2 or not maps.is_static(base.type.strides):
            return access
        strides = maps.static(base.type.strides)
        if base not in lines:
            reach = 1 + sum(
                (extent - 1) * abs(stride) for extent, stride in zip(base.shape, strides, strict=True)
            )
            lines[base] = b.reinterpret(Access(base, (0,) * len(strides)), (reach,), (1,))
        return Access(
            lines[base], (sum(expr * stride for expr, stride in zip(access.index, strides, strict=True)),)
        )

    return generic.relocated(flat)


def _merged(b: Builder, generic: Generic) -> Generic:
    for inner in reversed(range(1, len(generic.extents))):
        outer, extents = inner - 1, generic.extents
        exprs: list[Extent] = [expr for access in generic.accesses() for expr in access.index]
        exprs += [op.attrs["expr"] for op in generic.body if op.name == "affine.apply"]
        steps = [[affine.coefficient(expr, maps.DIMS[dim]) for dim in (outer, inner)] for expr in exprs]
        if all(long == extents[inner] * short for long, short in steps):
            index: Index = (*maps.D[:outer], 0, *maps.D[outer : len(extents) - 1])
            vector = generic.vector
            generic = generic.reindexed(
                index, (*extents[:outer], b.multiply(extents[outer], extents[inner]), *extents[inner + 1 :])
            )
            generic.schedule.vector = vector if vector is None or vector <= outer else vector - 1
    return generic
