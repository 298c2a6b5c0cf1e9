"""Which nests can run tile by tile together, and along which dimension of each."""

from __future__ import annotations

import functools
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place, whole, within
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.targets.pipeline import Context

WIDEST_VECTOR = 64

_WIDEST_HALO = 8

#: Joining compares every output with every access, so this keeps compile time linear.
_MOST_OUTPUTS = 200


class Member(NamedTuple):
    generic: Generic
    dim: int  # the one that is cut

    @property
    def extent(self) -> Extent:
        return self.generic.extents[self.dim]


#: A member that is longer than the last computes a halo: the extra rows that a later one reads.
Group = list[Member]


def cycles(group: Group, context: Context) -> int:
    return sum(member.generic.cycles(context.target.vector_bytes) for member in group)


def split_reductions(group: Group) -> list[tuple[Generic, Output]]:
    """Those that run across the tiles, and so leave a partial result in each."""
    return [
        (generic, output)
        for generic, cut in group
        for output in generic.outputs
        if cut in generic.reduced_dims(output)
    ]


def kept_dims(output: Output) -> list[int]:
    return sorted(maps.dims_in(output.access.index))


def partial_shape(generic: Generic, output: Output) -> list[Extent]:
    return [generic.extents[dim] for dim in kept_dims(output)]


def alone(op: Op, context: Context) -> Group:
    """Cut the outermost dimension that is long enough, unless that needlessly splits a reduction."""
    generic = Generic.of(op)
    extents = {dim: maps.estimate(generic.extents[dim]) for dim in generic.splittable_dims(context.fastmath)}
    if not extents:
        return []
    long = [
        dim
        for dim, extent in extents.items()
        if extent >= (4 * WIDEST_VECTOR if dim == generic.vector else 8)
    ]
    dim = long[0] if long else max(extents, key=extents.__getitem__)
    kept = [other for other in long if not generic.is_reduced(other) and extents[other] >= 16 * extents[dim]]
    return [Member(generic, kept[0] if kept and generic.is_reduced(dim) else dim)]


@functools.lru_cache(maxsize=4096)
def slices(access: Access, dim: int) -> set[tuple[Value, int, Extent]]:
    """The axes that the dimension alone indexes, and how."""
    own = [(axis, expr) for axis, expr in enumerate(access.index) if maps.dims_in([expr]) == {dim}]
    return {(access.base, axis, affine.substitute(expr, {maps.DIMS[dim]: maps.D[0]})) for axis, expr in own}


def shifts(access: Access, dim: int) -> dict[int, int]:
    """The axes that are indexed by the dimension plus a constant, each with that constant."""
    return {
        axis: shift for _, axis, expr in slices(access, dim) if isinstance(shift := expr - maps.D[0], int)
    }


def count_users(ops: Iterable[Op]) -> Counter[Value]:
    operands = (value for root in ops for op in root.walk() for value in set(op.operands))
    return Counter(value for value in operands if value.type.kind == "memref")


def carried_over(region: Region) -> set[Value]:
    """The buffers in which a run of a loop's body may find what the last one left."""
    is_carried = {op.result: False for op in region.ops if op.name == "memref.alloc"}
    for generic in (Generic.of(op) for op in region.ops if op.name == "linalg.generic"):
        for access in generic.accesses():  # inputs come first
            if access.base not in is_carried:
                is_partial = within(whole(access.base), Place(access, generic.extents)) is None
                is_carried[access.base] = is_partial or access in generic.inputs
    return {base for base in is_carried if is_carried[base]}


def private_buffers(group: Group, users: Counter[Value]) -> dict[Value, int]:
    """The buffers of which each tile can have a copy of its own, each with the axis that is cut."""
    axes: dict[Value, set[int]] = {}
    for member in group:
        written = {output.access for output in member.generic.outputs}
        for access in member.generic.accesses():
            cut = {
                axis
                for axis, shift in shifts(access, member.dim).items()
                if access not in written or (shift == 0 and access.base.shape[axis] == member.extent)
            }
            axes[access.base] = axes.get(access.base, cut) & cut
    inside = Counter(base for generic, _ in group for base in {access.base for access in generic.accesses()})
    outputs = {output.access.base for generic, _ in group for output in generic.outputs}
    return {
        base: min(axes[base])
        for base in axes
        if axes[base] and base in outputs and _is_scratch(base) and inside[base] == users[base]
    }


def _is_scratch(base: Value) -> bool:
    alloc = base.producer("memref.alloc")
    return alloc is not None and not BufferSchedule(alloc.attrs).zeroed


class Grouper:
    def __init__(self, memory: Memory, users: Counter[Value], context: Context) -> None:
        self.memory, self.users, self.context = memory, users, context

    def joined(self, first: Group, second: Group) -> Group | None:
        outputs = sum(len(member.generic.outputs) for member in first + second)
        if not first or not second or outputs > _MOST_OUTPUTS:
            return None
        # The lighter side gives up its choice of dimension, if it is a single nest.
        second_yields = cycles(second, self.context) <= cycles(first, self.context)
        light = second if second_yields else first
        options = [light]
        if len(light) == 1 and not light[0].generic.schedule.in_panels:
            dims = light[0].generic.splittable_dims(self.context.fastmath)
            options += [[light[0]._replace(dim=dim)] for dim in dims if dim != light[0].dim]
        for option in options:
            earlier, later = (first, option) if second_yields else (option, second)
            if self._run_in_step(earlier, later) or self._feeds_with_a_halo(earlier, later):
                return earlier + later
        return None

    def _run_in_step(self, first: Group, second: Group) -> bool:
        def touched(group: Group) -> set[tuple[Value, int, Extent]]:
            return {
                one for generic, dim in group for access in generic.accesses() for one in slices(access, dim)
            }

        extent = second[-1].extent
        if first[-1].extent != extent or not touched(first) & touched(second):
            return False
        return all(
            self._keeps_to_its_tile(x, y, extent) and self._keeps_to_its_tile(y, x, extent)
            for x in first
            for y in second
        )

    def _keeps_to_its_tile(self, writer: Member, other: Member, extent: Extent | None) -> bool:
        """Whether what one nest writes in a tile, the other touches in no other tile."""
        for output in writer.generic.outputs:
            written = Place(output.access, writer.generic.extents)
            for access in other.generic.accesses():
                in_step = writer.extent == other.extent == extent and slices(
                    output.access, writer.dim
                ) & slices(access, other.dim)
                if not in_step and self.memory.overlap(written, Place(access, other.generic.extents)):
                    return False
        return not writer.generic.spoils_gathers_of(other.generic, self.memory)

    def _feeds_with_a_halo(self, first: Group, second: Group) -> bool:
        """Whether all that the first group makes is for the second alone, so that tiles may overlap in it."""
        halos = [member.extent - second[-1].extent for member in first]
        if not all(isinstance(halo, int) and 0 < halo <= _WIDEST_HALO for halo in halos):
            return False
        private = private_buffers(first + second, self.users)
        is_private = all(output.access.base in private for generic, _ in first for output in generic.outputs)
        return is_private and all(
            self._keeps_to_its_tile(later, earlier, None) for later in second for earlier in first
        )
