"""Cuts groups of nests into tiles along a shared dimension, to run on threads and to stay in cache.

A buffer that only the group uses shrinks to one tile. A reduction across tiles leaves one partial
result for each, to be combined in order, so the answer does not depend on the number of threads.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.dialects.structure import LOOP_OPS
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory
from jitmlir.ir.types import INDEX
from jitmlir.passes.buffers import bounded_bytes
from jitmlir.passes.context import Context
from jitmlir.passes.grouping import group_nests
from jitmlir.passes.in_place import WriteBack
from jitmlir.passes.jam import rows_in_registers
from jitmlir.passes.tile_groups import (
    WIDEST_VECTOR,
    Group,
    Grouper,
    alone,
    carried_over,
    count_users,
    cycles,
    private_buffers,
    slices,
)

# In cycles. Inside a loop the workers are still spinning from last time, so far less work pays for them.
_WORTH_WAKING, _WORTH_SHARING = 40_000, 6_000
_TILE_CYCLES = 20_000

#: BLAS starts its own threads for a larger product than this. They spin long afterwards, so ours must then
#: win a core from them, and would still be spinning on it at the next product.
_SERIAL_PRODUCT, _WORTH_CONTENDING = 64**3, 600_000

_MOST_TILES = 128

#: The estimate of a run-time extent may be a loose bound, and scratch is sized by the tile.
_MOST_GUESSED_ROWS = 1 << 17

# The fewest rows in a tile: for each partial result, each row of halo, and each pass over packed panels.
_ROWS_PER_PARTIAL, _ROWS_PER_HALO, _ROWS_PER_PANEL = 16, 8, 48
_LARGE_PARTIAL = 1024  # bytes


def cycles_worth_threads(in_loop: bool) -> int:
    return _WORTH_SHARING if in_loop else _WORTH_WAKING


def wakes_blas_threads(op: Op) -> bool:
    return op.name == "blas.matmul" and maps.volume(op.attrs["extents"]) > _SERIAL_PRODUCT


def tile(function: Op, context: Context) -> None:
    memory, users = Memory(function), count_users([function])
    least = _WORTH_CONTENDING if any(map(wakes_blas_threads, function.walk())) else 0

    def visit(region: Region, in_loop: bool, in_tile: bool) -> None:
        """Inside a tile the threads are all in use, so only cache can be a reason to cut it again."""
        worth_threads = max(cycles_worth_threads(in_loop), least)
        nests = (Generic.of(op) for op in region.ops if op.name == "linalg.generic")
        if sum(nest.cycles(context.target) for nest in nests) >= worth_threads:
            users.update(carried_over(region) if in_loop else ())  # the next iteration is a user too
            steps = group_nests(
                region.ops, memory, lambda op: alone(op, context), Grouper(memory, users, context).joined
            )
            b, taken = Builder(), None
            for position, step in enumerate(steps):
                if step.group and step is not taken and cycles(step.group, context) >= worth_threads:
                    following = steps[position + 1]
                    tiling = _Tiling(step.group, following.group, users, memory, context)
                    if not in_tile or tiling.relieves_cache():
                        b.location, taken = step.ops[0].location, following if tiling.write_back else None
                        tiling.emit(b, worth_threads, threaded=context.threads > 1 and not in_tile)
                        continue
                b.ops += step.ops if step is not taken else ()
            users.subtract(count_users(set(region.ops).difference(b.ops)))
            users.update(count_users(set(b.ops).difference(region.ops)))
            region.ops = b.ops
        for op in region.ops:
            if op.name != "linalg.generic" and not (in_tile and op.name == "scf.forall"):
                for inner in op.regions:
                    visit(inner, in_loop or op.name in LOOP_OPS, in_tile or op.name == "scf.forall")

    visit(function.body, False, False)
    used = {value for op in function.walk() for value in op.operands}
    for region in function.all_regions():
        region.ops = [op for op in region.ops if op.name != "memref.alloc" or op.result in used]


class _Tiling:
    def __init__(
        self, group: Group, following: Group | None, users: Counter[Value], memory: Memory, context: Context
    ) -> None:
        self.group, self.context, self.extent = group, context, group[-1].extent
        self.write_back = WriteBack.find(group, following, users, memory)
        self.scratch = private_buffers(group + ([self.write_back.member] if self.write_back else []), users)
        self.rows = self._rows_per_tile()
        if self.write_back and not self.write_back.suits(self.rows):
            self.write_back, self.scratch = None, private_buffers(group, users)

    def _split_reductions(self) -> list[tuple[Generic, Output]]:
        return [
            (generic, output)
            for generic, cut in self.group
            for output in generic.outputs
            if cut in generic.reduced_dims(output)
        ]

    def relieves_cache(self) -> bool:
        size = sum(maps.volume(base.shape) * base.dtype.itemsize for base in self.scratch)
        most_tiles = (affine.greatest(self.extent) or 0) // self.rows + 1
        # A worker cannot allocate, be it scratch or partial results.
        is_bounded = all(bounded_bytes(base.dtype, base.shape) for base in self.scratch) and all(
            bounded_bytes(output.value.dtype, (most_tiles, *_partial_shape(generic, output)))
            for generic, output in self._split_reductions()
        )
        return (
            is_bounded
            and size > self.context.target.l2_bytes // 2
            and 2 * self.rows <= maps.estimate(self.extent)
        )

    def _rows_per_tile(self) -> int:
        group, total, target = self.group, maps.estimate(self.extent), self.context.target
        rows = total / min(max(cycles(group, self.context) // _TILE_CYCLES // 2 * 2, 2), _MOST_TILES)
        if len(group) > 1 or self.write_back:
            # What one nest leaves for the next should still be in cache: L1 if it can be, else L2.
            touched = {
                access.base: generic.bytes_touched(access)
                for generic, dim in group
                for access in generic.accesses()
                if slices(access, dim)
            }
            row_bytes = max(sum(touched.values()) / total, 1)
            rows = min(rows, max(target.l1_bytes / row_bytes, min(target.l2_bytes / 4 / row_bytes, 4)))
        halo = max(maps.estimate(member.extent - self.extent) for member in group)
        halo = max(halo, self.write_back.margin if self.write_back else 0)
        reuses_panels = any(
            generic.is_scheduled and any(dim not in maps.dims_in(access.index) for access in generic.inputs)
            for generic, dim in group
        )
        partial = sum(generic.bytes_touched(output.access) for generic, output in self._split_reductions())
        for_partials = 0 if not partial else _ROWS_PER_PARTIAL * (4 if partial > _LARGE_PARTIAL else 1)
        fewest = max(for_partials, _ROWS_PER_HALO * halo, _ROWS_PER_PANEL * reuses_panels)
        if fewest > rows:  # then there may be so few tiles that an odd one out would show
            rows = total / max(total // fewest // 2 * 2, 2)
        unit = rows_in_registers(target) if reuses_panels else 1
        if any(generic.vector == dim for generic, dim in group):
            unit = WIDEST_VECTOR
        count = math.ceil((rows if isinstance(self.extent, int) else min(rows, _MOST_GUESSED_ROWS)) / unit)
        # Equal tiles make for constant loop bounds.
        nearby = range(max(count * 3 // 4, count - 500, 1), min(count * 4 // 3, count + 500) + 1)
        even = [n for n in nearby if isinstance(self.extent, int) and total % (n * unit) == 0]
        return unit * min(even, key=lambda n: abs(n - count), default=count)

    @contextmanager
    def _each_tile(
        self, b: Builder, condition: Sequence[Value], threaded: bool
    ) -> Iterator[tuple[Extent, Extent, Extent]]:
        """Gives a tile's number, first row and length."""
        extent, rows = self.extent, self.rows
        with b.loop(b.divide(extent + rows - 1, rows), "scf.forall", condition, threaded=threaded) as number:
            is_even = isinstance(extent, int) and extent % rows == 0
            yield number, number * rows, rows if is_even else b.minimum(rows, extent - number * rows)

    def emit(self, b: Builder, worth_threads: int, threaded: bool) -> None:
        tiles = b.divide(self.extent + self.rows - 1, self.rows)
        partials = {
            (generic, output): b.alloc(output.value.dtype, (tiles, *_partial_shape(generic, output)))
            for generic, output in self._split_reductions()
        }
        margins = self.write_back.allocate(b, tiles) if self.write_back else None
        condition = self._is_worth_threads(b, worth_threads)
        shapes = {
            base: (*base.shape[:axis], self.rows + base.shape[axis] - self.extent, *base.shape[axis + 1 :])
            for base, axis in self.scratch.items()
        }
        # Workers cannot allocate, so scratch with no bound on its size is made for all of them beforehand.
        unbounded = [
            base for base, shape in shapes.items() if threaded and bounded_bytes(base.dtype, shape) is None
        ]
        shared = {
            base: b.alloc(
                base.dtype, (self.context.threads, *shapes[base]), [0, *(n + 1 for n in _order(base))]
            )
            for base in unbounded
        }
        with self._each_tile(b, condition, threaded) as (number, start, length):
            thread = (
                b.symbol(b.value("func.thread", (), INDEX), (0,), (self.context.threads - 1,))
                if shared
                else 0
            )
            small = {
                base: shared.get(base) or b.alloc(base.dtype, shape, _order(base))
                for base, shape in shapes.items()
            }

            def relocated(access: Access) -> Access:
                base, index = access
                if base not in small:
                    return access
                index = tuple(
                    expr - start if axis == self.scratch[base] else expr for axis, expr in enumerate(index)
                )
                return Access(small[base], (thread, *index) if base in shared else index)

            for member in self.group:
                piece = member.generic.slice(
                    member.dim, start, length + member.extent - self.extent
                ).relocated(relocated)
                for n, output in enumerate(member.generic.outputs):
                    if (member.generic, output) in partials:
                        index = (number, *(maps.D[dim] for dim in _kept(output)))
                        piece.outputs[n] = piece.outputs[n]._replace(
                            access=Access(partials[member.generic, output], index)
                        )
                b.ops.append(piece.without_unit_dims().to_op())
            if self.write_back and margins:
                b.ops += [
                    nest.relocated(relocated).without_unit_dims().to_op()
                    for nest in self.write_back.in_tile(margins, number, start, length)
                ]
        if self.write_back and margins:
            with self._each_tile(b, condition, threaded) as place:
                b.ops.append(self.write_back.afterwards(margins, *place).without_unit_dims().to_op())
        for (generic, output), partial in partials.items():
            kept = _kept(output)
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
                "sge", size, maps.volume(heaviest.extents) * worth_threads // cycles(self.group, self.context)
            )
        ]


def _kept(output: Output) -> list[int]:
    return sorted(maps.dims_in(output.access.index))


def _partial_shape(generic: Generic, output: Output) -> list[Extent]:
    return [generic.extents[dim] for dim in _kept(output)]


def _order(base: Value) -> list[int]:
    return sorted(range(len(base.shape)), key=lambda axis: -maps.estimate(base.type.strides[axis]))
