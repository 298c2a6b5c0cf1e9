"""Cuts groups of nests into tiles along a shared dimension, to run on threads and to stay in cache.

A buffer that only the group uses shrinks to one tile. A reduction across tiles leaves one partial
result for each, to be combined in order, so the answer does not depend on the number of threads.
"""

from __future__ import annotations

import math
from collections import Counter
from typing import NamedTuple

from jitmlir.dialects.linalg import Generic
from jitmlir.dialects.structure import LOOP_OPS
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place
from jitmlir.passes.context import Context
from jitmlir.passes.grouping import group_nests

# In cycles. Inside a loop the workers are still spinning from last time, so far less work pays for them.
_WORTH_WAKING, _WORTH_SHARING = 40_000, 6_000
_TILE_CYCLES = 20_000

_ENOUGH_ROWS = 16
_MOST_TILES = 128
_WIDEST_VECTOR = 64


class Member(NamedTuple):
    generic: Generic
    dim: int  # the one that is cut


Group = list[Member]


def cycles_worth_threads(in_loop: bool) -> int:
    return _WORTH_SHARING if in_loop else _WORTH_WAKING


def tile(function: Op, context: Context) -> None:
    memory = Memory(function)
    users = Counter(
        value for op in function.walk() for value in set(op.operands) if value.type.kind == "memref"
    )

    def visit(region: Region, in_loop: bool, context: Context) -> None:
        for op in region.ops:
            for inner in op.regions if op.name != "linalg.generic" else ():
                threads = 1 if op.name == "scf.forall" else context.threads  # they are all in use already
                visit(inner, in_loop or op.name in LOOP_OPS, context._replace(threads=threads))
        cycles = sum(
            Generic.of(op).cycles(context.target) for op in region.ops if op.name == "linalg.generic"
        )
        worth_threads = cycles_worth_threads(in_loop)
        if cycles < worth_threads:
            return
        b = Builder()
        start, merge = lambda op: _alone(op, context), lambda x, y: _joined(x, y, memory, context)
        for step in group_nests(region.ops, memory, start, merge):
            if step.group and _cycles(step.group, context) >= worth_threads:
                b.location = step.ops[0].location
                _Tiling(step.group, users, context).emit(b, worth_threads)
            else:
                b.ops += step.ops
        region.ops = b.ops

    visit(function.body, False, context)
    used = {value for op in function.walk() for value in op.operands}
    for region in function.all_regions():
        region.ops = [op for op in region.ops if op.name != "memref.alloc" or op.result in used]


def _cycles(group: Group, context: Context) -> int:
    return sum(member.generic.cycles(context.target) for member in group)


def _alone(op: Op, context: Context) -> Group:
    """Cut the outermost dimension that is long enough, unless that needlessly splits a reduction."""
    generic = Generic.of(op)
    extents = {dim: maps.estimate(generic.extents[dim]) for dim in generic.splittable_dims(context.fastmath)}
    if not extents:
        return []
    long = [
        dim
        for dim, extent in extents.items()
        if extent >= (4 * _WIDEST_VECTOR if dim == generic.vector else 8)
    ]
    dim = long[0] if long else max(extents, key=extents.__getitem__)
    kept = [other for other in long if not generic.is_reduced(other) and extents[other] >= 16 * extents[dim]]
    return [Member(generic, kept[0] if kept and generic.is_reduced(dim) else dim)]


def _slices(access: Access, dim: int) -> set[tuple[Value, int, Extent]]:
    """The axes that the dimension alone indexes, and how."""
    alone = [(axis, expr) for axis, expr in enumerate(access.index) if maps.dims_in([expr]) == {dim}]
    return {(access.base, axis, affine.substitute(expr, {maps.DIMS[dim]: maps.D[0]})) for axis, expr in alone}


def _joined(first: Group, second: Group, memory: Memory, context: Context) -> Group | None:
    if not first or not second:
        return None
    # The lighter side gives up its choice of dimension, if it is a single nest.
    second_yields = _cycles(second, context) <= _cycles(first, context)
    light = second if second_yields else first
    options = [light]
    if len(light) == 1:
        options += [
            [light[0]._replace(dim=dim)]
            for dim in light[0].generic.splittable_dims(context.fastmath)
            if dim != light[0].dim
        ]
    for option in options:
        earlier, later = (first, option) if second_yields else (option, second)
        if _share_slices(earlier, later) and all(
            _are_independent(x, y, memory) for x in earlier for y in later
        ):
            return earlier + later
    return None


def _share_slices(first: Group, second: Group) -> bool:
    def slices(group: Group) -> set[tuple[Value, int, Extent]]:
        return {
            one for generic, dim in group for access in generic.accesses() for one in _slices(access, dim)
        }

    extents = {generic.extents[dim] for generic, dim in first + second}
    return len(extents) == 1 and bool(slices(first) & slices(second))


def _are_independent(first: Member, second: Member, memory: Memory) -> bool:
    """Whether what one nest writes in a tile, the other touches in no other tile."""
    for writer, other in ((first, second), (second, first)):
        if writer.generic.spoils_gathers_of(other.generic, memory):
            return False
        for output in writer.generic.outputs:
            written = Place(output.access, writer.generic.extents)
            for access in other.generic.accesses():
                in_step = _slices(output.access, writer.dim) & _slices(access, other.dim)
                if not in_step and memory.overlap(written, Place(access, other.generic.extents)):
                    return False
    return True


class _Tiling:
    def __init__(self, group: Group, users: Counter[Value], context: Context) -> None:
        self.group, self.context = group, context
        self.extent = group[0].generic.extents[group[0].dim]
        self.scratch = self._private_buffers(users)
        self.rows = self._rows_per_tile()

    def _private_buffers(self, users: Counter[Value]) -> dict[Value, int]:
        """The buffers that no tile shares with anything else, each with the axis that is cut."""
        axes: dict[Value, set[int]] = {}
        for generic, dim in self.group:
            for access in generic.accesses():
                cut = {axis for _, axis, expr in _slices(access, dim) if expr == maps.D[0]}
                axes[access.base] = axes.get(access.base, cut) & cut
        inside = Counter(
            base for generic, _ in self.group for base in {access.base for access in generic.accesses()}
        )
        return {
            base: min(cut)
            for base, cut in axes.items()
            if cut and base.producer("memref.alloc") and inside[base] == users[base]
        }

    def _rows_per_tile(self) -> int:
        total, target = maps.estimate(self.extent), self.context.target
        cycles = _cycles(self.group, self.context)
        tiles = min(max(cycles // _TILE_CYCLES // 2 * 2, 2), _MOST_TILES)
        rows = total / tiles
        if len(self.group) > 1:
            # What one nest leaves for the next should still be in cache: L1 if it can be, else L2.
            places = [
                (generic, access)
                for generic, dim in self.group
                for access in generic.accesses()
                if _slices(access, dim)
            ]
            row_bytes = (
                sum({access.base: generic.bytes_touched(access) for generic, access in places}.values())
                / total
            )
            rows = min(rows, max(target.l1_bytes / row_bytes, min(target.l2_bytes / 4 / row_bytes, 4)))
        if any(generic.is_reduced(dim) for generic, dim in self.group):
            rows = max(rows, min(_ENOUGH_ROWS, total / 2))
        unit = _WIDEST_VECTOR if any(generic.vector == dim for generic, dim in self.group) else 1
        rows = math.ceil(rows / unit)
        # Equal tiles make for constant loop bounds.
        nearby = sorted(
            range(max(rows * 3 // 4, 1), min(rows * 4 // 3, rows + 500) + 1), key=lambda n: abs(n - rows)
        )
        return unit * next(
            (n for n in nearby if isinstance(self.extent, int) and total % (n * unit) == 0), rows
        )

    def emit(self, b: Builder, worth_threads: int) -> None:
        extent, rows = self.extent, self.rows
        tiles = b.divide(extent + rows - 1, rows)
        partials = {
            (generic, output): b.alloc(
                output.value.dtype, (tiles, *(generic.extents[dim] for dim in _kept(output.access)))
            )
            for generic, cut in self.group
            for output in generic.outputs
            if cut in generic.reduced_dims(output)
        }
        condition = self._is_worth_threads(b, worth_threads)
        with b.loop(tiles, "scf.forall", condition, threaded=self.context.threads > 1) as counter:
            start = counter * rows
            length = (
                rows if isinstance(extent, int) and extent % rows == 0 else b.minimum(rows, extent - start)
            )
            small = {base: _shrunk(b, base, axis, rows) for base, axis in self.scratch.items()}

            def relocated(access: Access) -> Access:
                if access.base not in small:
                    return access
                axis = self.scratch[access.base]
                return Access(
                    small[access.base],
                    tuple(e - start if n == axis else e for n, e in enumerate(access.index)),
                )

            for generic, dim in self.group:
                piece = generic.slice(dim, start, length).relocated(relocated)
                for n, output in enumerate(generic.outputs):
                    if (generic, output) in partials:
                        access = Access(
                            partials[generic, output], (counter, *(maps.D[d] for d in _kept(output.access)))
                        )
                        piece.outputs[n] = piece.outputs[n]._replace(access=access)
                b.ops.append(piece.without_unit_dims().to_op())
        for (generic, output), partial in partials.items():
            kept = _kept(output.access)
            index = tuple(
                maps.D[kept.index(dim) + 1] if dim in kept else 0 for dim in range(len(generic.extents))
            )
            source = Access(partial, maps.D[: len(partial.shape)])
            combine = Generic.copying(source, output.access.through(index), partial.shape, generic.location)
            combine.outputs[0] = combine.outputs[0]._replace(combiner=output.combiner)
            b.ops.append(combine.to_op())

    def _is_worth_threads(self, b: Builder, worth_threads: int) -> list[Value]:
        """The run-time test of that, if the size is not known now."""
        heaviest = max(
            (generic for generic, _ in self.group), key=lambda generic: generic.cycles(self.context.target)
        )
        if maps.is_static(heaviest.extents):
            return []
        size: Extent = 1
        for extent in heaviest.extents:
            size = b.multiply(size, extent)
        return [
            b.compare(
                "sge",
                size,
                maps.volume(heaviest.extents) * worth_threads // _cycles(self.group, self.context),
            )
        ]


def _kept(access: Access) -> list[int]:
    return sorted(maps.dims_in(access.index))


def _shrunk(b: Builder, base: Value, axis: int, rows: int) -> Value:
    order = sorted(range(len(base.shape)), key=lambda n: -maps.estimate(base.type.strides[n]))
    return b.alloc(
        base.dtype, tuple(rows if n == axis else extent for n, extent in enumerate(base.shape)), order
    )
