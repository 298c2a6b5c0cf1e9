"""Cuts groups of nests into tiles along a shared dimension, to run on threads and to stay in cache.

A buffer that only the group uses shrinks to one tile. A reduction across tiles leaves one partial
result for each, to be combined in order, so the answer does not depend on the number of threads.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.dialects.scf import LOOP_OPS
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place
from jitmlir.ir.types import INDEX
from jitmlir.passes.linalg.bands import in_bands
from jitmlir.passes.linalg.grouping import group_nests
from jitmlir.passes.linalg.in_place import WriteBack
from jitmlir.passes.linalg.tile_groups import (
    Group,
    Grouper,
    alone,
    carried_over,
    count_users,
    cycles,
    kept_dims,
    partial_shape,
    private_buffers,
    slices,
    split_reductions,
)
from jitmlir.passes.linalg.tile_sizes import rows_per_band, rows_per_tile
from jitmlir.passes.loops.buffers import bounded_bytes
from jitmlir.targets.pipeline import Context


def cycles_worth_threads(in_loop: bool, context: Context) -> int:
    return context.tuning.worth_sharing if in_loop else context.tuning.worth_waking


def wakes_blas_threads(op: Op, context: Context) -> bool:
    return op.name == "blas.matmul" and maps.volume(op.attrs["extents"]) > context.tuning.serial_product


def cycles_worth_contending(function: Op, context: Context) -> int:
    """The least work for which our threads pay, if they must win their cores from those of BLAS."""
    return context.tuning.worth_contending * any(wakes_blas_threads(op, context) for op in function.walk())


def tile(function: Op, context: Context) -> None:
    memory, users = Memory(function), count_users([function])
    least = cycles_worth_contending(function, context)

    def visit(region: Region, in_loop: bool, in_tile: bool) -> None:
        """Inside a tile the threads are all in use, so only cache can be a reason to cut it again."""
        worth_threads = max(cycles_worth_threads(in_loop, context), least)
        nests = (Generic.of(op) for op in region.ops if op.name == "linalg.generic")
        if sum(nest.cycles(context.target.vector_bytes) for nest in nests) >= worth_threads:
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
    slices.cache_clear()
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
        self.rows = rows_per_tile(group, self.write_back, context)
        if self.write_back and not self.write_back.suits(self.rows):
            self.write_back, self.scratch = None, private_buffers(group, users)
        self.band = None if self.write_back else rows_per_band(group, self.rows, context)

    def relieves_cache(self) -> bool:
        size = sum(maps.volume(base.shape) * base.dtype.itemsize for base in self.scratch)
        most_tiles = (affine.greatest(self.extent) or 0) // self.rows + 1
        # A worker cannot allocate, be it scratch or partial results.
        is_bounded = all(bounded_bytes(base.dtype, base.shape) for base in self.scratch) and all(
            bounded_bytes(output.value.dtype, (most_tiles, *partial_shape(generic, output)))
            for generic, output in split_reductions(self.group)
        )
        return (
            is_bounded
            and size > self.context.target.l2_bytes // 2
            and 2 * self.rows <= maps.estimate(self.extent)
        )

    @contextmanager
    def _each_tile(
        self, b: Builder, condition: Sequence[Value], threaded: bool
    ) -> Iterator[tuple[Extent, Extent, Extent]]:
        """Gives a tile's number, first row and length."""
        with b.blocks(self.extent, self.rows, "scf.forall", condition, threaded=threaded) as (number, length):
            yield number, number * self.rows, length

    def emit(self, b: Builder, worth_threads: int, threaded: bool) -> None:
        tiles = b.divide(self.extent + self.rows - 1, self.rows)
        partials = {
            (generic, output): b.alloc(output.value.dtype, (tiles, *partial_shape(generic, output)))
            for generic, output in split_reductions(self.group)
        }
        margins = self.write_back.allocate(b, tiles) if self.write_back else None
        condition = self._is_worth_threads(b, worth_threads)
        rows = self.band or self.rows
        shapes = {
            base: (*base.shape[:axis], rows + base.shape[axis] - self.extent, *base.shape[axis + 1 :])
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
        with self._each_tile(b, condition, threaded) as (number, start, length), ExitStack() as stack:
            thread = (
                b.symbol(b.value("func.thread", (), INDEX), (0,), (self.context.threads - 1,))
                if shared
                else 0
            )
            small = {
                base: shared.get(base) or b.alloc(base.dtype, shape, _order(base))
                for base, shape in shapes.items()
            }
            totals = [(output, _row_of(partial, number)) for (_, output), partial in partials.items()]
            shares = [total.access for _, total in totals]
            if self.band:  # what follows is then emitted for one band of the tile
                start, length, shares = stack.enter_context(in_bands(b, self.band, start, length, totals))
            destinations = dict(zip(partials, shares, strict=True))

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
                        index: Index = tuple(maps.D[dim] for dim in kept_dims(output))
                        piece.outputs[n] = piece.outputs[n]._replace(
                            access=destinations[member.generic, output].through(index)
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
        b.ops += [_combined(*reduction, partial).to_op() for reduction, partial in partials.items()]

    def _is_worth_threads(self, b: Builder, worth_threads: int) -> list[Value]:
        """The run-time test of that, if the size is not known now."""
        heaviest = max(
            (generic for generic, _ in self.group),
            key=lambda generic: generic.cycles(self.context.target.vector_bytes),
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


def _combined(generic: Generic, output: Output, partial: Value) -> Generic:
    """Reduces the tiles' partial results, in order, to the output."""
    kept = kept_dims(output)
    index = tuple(maps.D[kept.index(dim) + 1] if dim in kept else 0 for dim in range(len(generic.extents)))
    source = Access(partial, maps.D[: len(partial.shape)])
    nest = Generic.copying(source, output.access.through(index), partial.shape, generic.location)
    nest.outputs[0] = nest.outputs[0]._replace(combiner=output.combiner)
    return nest


def _row_of(buffer: Value, number: Extent) -> Place:
    shape = buffer.shape[1:]
    return Place(Access(buffer, (number, *maps.identity(shape))), shape)


def _order(base: Value) -> list[int]:
    return sorted(range(len(base.shape)), key=lambda axis: -maps.estimate(base.type.strides[axis]))
