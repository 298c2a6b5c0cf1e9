"""Unrolls axes too short to be worth a loop, such as the three of a colour or a point."""

from __future__ import annotations

import functools
import itertools
import math

from jitmlir.dialects.elementwise import IDENTITIES
from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import maps, types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.rewrite import Rules, rewrite
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.passes.linalg.order import continues
from jitmlir.targets.pipeline import Context

_SHORT = 4
_MOST_COPIES = 16
_LARGEST_BODY = 500

_rules = Rules()


def unroll_reductions(function: Op, context: Context) -> None:
    rewrite(function, _rules)


@_rules("tensor.reduce")
def _combine_slices(b: Builder, op: Op) -> Value | None:
    (tensor,), axes, shape = op.operands, op.attrs["axes"], op.result.shape
    extents = [tensor.shape[axis] for axis in axes]
    if not maps.is_static(extents) or maps.volume(extents) > _SHORT:
        return None
    slices = []
    for position in itertools.product(*map(range, maps.static(extents))):
        fixed, kept = dict(zip(axes, position, strict=True)), iter(maps.identity(shape))
        index = tuple(fixed[axis] if axis in fixed else next(kept) for axis in range(len(tensor.shape)))
        slices.append(b.view(tensor, index, shape))
    combiner = op.attrs["combiner"]
    if not slices or combiner == "np.add":  # which turns a negative zero positive
        identity = b.constant(IDENTITIES[combiner](tensor.dtype), types.scalar(tensor.dtype))
        slices.insert(0, b.splat(identity, shape))
    return functools.reduce(lambda left, right: b.elementwise(combiner, (left, right)), slices)


def unroll_axes(function: Op, context: Context) -> None:
    rewrite_generics(function, lambda b, generic: _unrolled(generic))


def _short_dims(generic: Generic) -> list[int]:
    dims = range(len(generic.extents))
    reduced = {dim for output in generic.outputs for dim in generic.reduced_dims(output)}
    short = [dim for dim in dims if generic.extents[dim] in range(2, _SHORT + 1) and dim not in reduced]
    # One that stands outside whole planes is a batch, which costs nothing as a loop.
    short = [
        dim for dim in short if sum(maps.estimate(extent) > _SHORT for extent in generic.extents[dim:]) < 2
    ]
    free = [access for access in generic.accesses() if BufferSchedule.of(access.base).free_layout]
    if any(maps.dims_in(access.index).intersection(short) for access in free):
        return short
    # An axis that runs on from a long one is better merged with it.
    run = [dim for dim in dims if maps.estimate(generic.extents[dim]) > _SHORT]
    for outer in run:
        run += [dim for dim in short if dim not in run and continues(generic, outer, dim)]
    return [dim for dim in short if dim not in run]


def _unrolled(generic: Generic) -> Generic:
    short = _short_dims(generic)
    while short:
        copies = math.prod(maps.estimate(generic.extents[dim]) for dim in short)
        if copies <= _MOST_COPIES and copies * generic.size() <= _LARGEST_BODY:
            break
        del short[0]
    if not short:
        return generic
    kept = [dim for dim in range(len(generic.extents)) if dim not in short]
    result = Generic(tuple(generic.extents[dim] for dim in kept), generic.location)
    for position in itertools.product(*(range(maps.estimate(generic.extents[dim])) for dim in short)):
        fixed = dict(zip(short, position, strict=True))
        index = tuple(
            fixed[dim] if dim in fixed else maps.D[kept.index(dim)] for dim in range(len(generic.extents))
        )
        result.absorb(generic.reindexed(index, result.extents))
    return result
