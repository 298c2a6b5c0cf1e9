"""Orders each nest's loops as its operands lie in memory, and picks the loop to run in vectors.

A temporary takes the layout that suits the nest which writes it.
"""

from __future__ import annotations

import math

from jitmlir.dialects.expansion import traits
from jitmlir.dialects.linalg import Generic, rewrite_generics
from jitmlir.ir import affine, maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.rewrite import replace_ops
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.passes import runs
from jitmlir.targets.pipeline import Context


def distance(access: Access, dim: int) -> int:
    """How many elements one step along a dimension moves, roughly."""
    stride = access.stride(dim)
    return abs(stride) if isinstance(stride, int) else max(maps.estimate(stride), maps.estimate(-stride), 2)


def continues(generic: Generic, outer: int, inner: int) -> bool:
    """Whether every operand goes on from the end of one dimension into the next step of another."""
    extent = generic.extents[inner]

    def is_seamless(access: Access) -> bool:
        if BufferSchedule.of(access.base).free_layout:
            return len({outer, inner} & maps.dims_in(access.index)) != 1
        return access.stride(outer) == affine.product(access.stride(inner), extent)

    return all(map(is_seamless, generic.accesses()))


def order_loops(function: Op, context: Context) -> None:
    setups: dict[Value, list[Op]] = {}

    def order(_: Builder, generic: Generic) -> Generic:
        if generic.schedule.in_panels:
            return generic
        generic = generic.permuted(_memory_order(generic))
        costs = {
            dim: _cost(generic, dim, context) for dim in reversed(generic.splittable_dims(context.fastmath))
        }
        generic.schedule.vector = min(costs, key=costs.__getitem__, default=None)
        for output in generic.outputs:
            if (schedule := BufferSchedule.of(output.access.base)).free_layout:
                schedule.free_layout = False
                setups[output.access.base] = _lay_out(output.access, generic)
        return generic

    rewrite_generics(function, order)
    replace_ops(function, "memref.alloc", lambda b, op: b.ops.extend([*setups.get(op.result, ()), op]))


def _memory_order(generic: Generic) -> list[int]:
    """Slowest first. Where operands disagree, the larger have more say, and outputs twice as much."""
    dims = range(len(generic.extents))
    outside = dict.fromkeys(((x, y) for x in dims for y in dims), 0)  # the votes for x to go outside y
    for position, access in enumerate(generic.accesses()):
        if not BufferSchedule.of(access.base).free_layout:
            weight = generic.bytes_touched(access) * (1 + (position >= len(generic.inputs)))
            steps = [distance(access, dim) for dim in dims]
            for x, y in outside:
                outside[x, y] += weight * (steps[x] > steps[y] > 0)
    order: list[int] = []
    while remaining := [dim for dim in dims if dim not in order]:
        order.append(
            min(remaining, key=lambda x: sum(max(outside[y, x] - outside[x, y], 0) for y in remaining))
        )
    return order


def _cost(generic: Generic, dim: int, context: Context) -> float:
    """Of an element, if this is the vector dimension."""
    lanes = max(context.target.vector_bytes // generic.widest_element(), 1)
    extents = [max(maps.estimate(extent), 1) for extent in generic.extents]
    run, first = extents[dim], dim
    while first and continues(generic, first - 1, first):
        first -= 1
        run *= extents[first]
    vectors = math.ceil(run / lanes)
    cost = generic.cost() + context.tuning.loop_entry_cost / vectors
    cost -= sum(traits(op).cost - 1 for op in runs.find(generic, dim))
    for position, access in enumerate(generic.accesses()):
        step = 1 if BufferSchedule.of(access.base).free_layout else distance(access, dim)
        used = maps.dims_in(access.index)
        # An input that is used again is packed, or loaded outside the loops that reuse it.
        reuse = math.prod(extent for other, extent in enumerate(extents) if other not in used)
        if step > 1:
            near = sum(other.base is access.base for other in generic.accesses()) >= step
            gather = (
                2 * context.tuning.shuffled_stride
                if near
                else 2 * step
                if step <= context.tuning.shuffled_stride
                else 2 * lanes
            )
            cost += gather * (1.5 if position >= len(generic.inputs) else 1) / reuse
    for output in generic.outputs:
        reduced = generic.reduced_dims(output)
        if dim in reduced:
            alongside = math.prod(extents[other] for other in reduced if not first <= other <= dim)
            cost += context.tuning.horizontal_cost / (vectors * alongside)
    return cost * vectors / run


def _lay_out(access: Access, generic: Generic) -> list[Op]:
    """Give a temporary the writer's order. Gives the ops that work out its strides."""

    def depth(axis: int) -> int:
        dims = maps.dims_in([access.index[axis]])
        return len(generic.extents) if generic.vector in dims else max(dims, default=-1)

    b, base = Builder(), access.base
    base.type = b.alloc(base.dtype, base.shape, sorted(range(len(base.shape)), key=depth)).type
    return b.ops[:-1]
