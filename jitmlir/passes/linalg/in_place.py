"""A stencil that updates its own input, without a full-size temporary.

Each tile is computed in scratch, and its middle rows are written back at once. Its margins, which the
neighbouring tiles read, are set aside until all have finished.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place
from jitmlir.passes.linalg.tile_groups import Group, Member, private_buffers, shifts


class WriteBack(NamedTuple):
    member: Member  # the copy from the temporary to the input
    margin: int

    @classmethod
    def find(
        cls, group: Group, following: Group | None, users: Counter[Value], memory: Memory
    ) -> WriteBack | None:
        if not following or len(following) > 1:
            return None
        member, extent = following[0], group[-1].extent
        copy = member.generic
        if (
            copy.body
            or len(copy.accesses()) != 2
            or len(copy.inputs) != 1
            or copy.outputs[0].combiner
            or not isinstance(extent, int)
        ):
            return None
        source, target = copy.accesses()
        axes = shifts(target, member.dim)
        if (
            member.extent != extent
            or not axes
            or source.base not in private_buffers(group + following, users)
        ):
            return None
        (axis, shift), written, margin = min(axes.items()), Place(target, copy.extents), 0
        for generic, dim in group:
            if memory.any_overlap(
                [written],
                generic.gathered() + [Place(output.access, generic.extents) for output in generic.outputs],
            ):
                return None
            for access in generic.inputs:
                if memory.overlap(written, Place(access, generic.extents)):
                    reach = shifts(access, dim).get(axis) if access.base is target.base else None
                    if reach is None:
                        return None
                    margin = max(
                        margin, shift - reach, reach + maps.estimate(generic.extents[dim]) - extent - shift
                    )
        return cls(member, max(margin, 1))

    def suits(self, rows: int) -> bool:
        """Every tile, the last included, must have both its margins, and most must be left over."""
        extent = maps.estimate(self.member.extent)
        return 4 * self.margin <= rows < extent and (extent % rows or rows) >= 2 * self.margin

    def allocate(self, b: Builder, tiles: Extent) -> Value:
        copy, dim = self.member
        shape = tuple(self.margin if n == dim else extent for n, extent in enumerate(copy.extents))
        return b.alloc(copy.outputs[0].value.dtype, (tiles, 2, *shape))

    def _margins(
        self, margins: Value, number: Extent, start: Extent, length: Extent, is_saving: bool
    ) -> Generic:
        copy, dim = self.member
        ends = [copy.slice(dim, first, self.margin) for first in (start, start + length - self.margin)]
        result = Generic(ends[0].extents, copy.location)
        result.schedule.vector = copy.vector
        for side, end in enumerate(ends):
            source, target = end.accesses()
            aside = Access(margins, (number, side, *maps.D[: len(copy.extents)]))
            way = (source, aside) if is_saving else (aside, target)
            result.absorb(Generic.copying(*way, end.extents, copy.location))
        return result

    def in_tile(self, margins: Value, number: Extent, start: Extent, length: Extent) -> list[Generic]:
        middle = self.member.generic.slice(self.member.dim, start + self.margin, length - 2 * self.margin)
        return [middle, self._margins(margins, number, start, length, is_saving=True)]

    def afterwards(self, margins: Value, number: Extent, start: Extent, length: Extent) -> Generic:
        return self._margins(margins, number, start, length, is_saving=False)
