"""Turns tensors into loop nests. Each value is computed inside the nests that use it, or else stored.

A value is stored if it is a reduction, if a write would spoil its inputs before it is needed, or if
computing it again at each use would cost more.
"""

from __future__ import annotations

import bisect
import math
from collections import Counter
from typing import Any

from jitmlir.dialects.expansion import traits
from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir import maps, types
from jitmlir.ir.affine import Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place, effects, is_flag_fence
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.ir.types import INDEX, DType
from jitmlir.passes import masked, runs
from jitmlir.targets.pipeline import HORIZON, Context

_MOST_COPIED_COST = 600


class Nest:
    """A generic under construction, which will run at `position` among the region's ops."""

    def __init__(self, position: int, op: Op, value: Value, axes: tuple[int, ...] = ()) -> None:
        self.position, self.value, self.axes = position, value, axes
        self.generic = Generic(value.shape, op.location)
        self.scalars: dict[tuple[Value, Index], Value] = {}

    @property
    def everywhere(self) -> Index:
        return maps.identity(self.generic.extents)


def to_linalg(function: Op, context: Context) -> None:
    memory = Memory(function)
    for region in function.all_regions():
        if any(op.name == "tensor.write" or _is_tensor(op) for op in region.ops):
            _Lowering(region, memory, context).run()


def _is_tensor(op: Op) -> bool:
    return bool(op.results) and op.result.type.kind == "tensor"


def _tensors(op: Op) -> list[Value]:
    return [value for value in op.operands if value.type.kind == "tensor"]


def temporary(b: Builder, dtype: DType, shape: Index) -> Access:
    """A buffer whose layout a later pass may choose."""
    base = b.alloc(dtype, shape)
    BufferSchedule.of(base).free_layout = True
    return Access(base, maps.identity(shape))


class _Lowering:
    def __init__(self, region: Region, memory: Memory, context: Context) -> None:
        self.region, self.memory, self.context = region, memory, context
        self.users = Counter(value for op in region.ops for value in _tensors(op))
        self.like_reads = {value for op in region.ops for value in runs.parts_of(op)}
        self.deadline: dict[Value, float] = {}  # the position of the first write that spoils its inputs
        self.cost: dict[Value, float] = {}  # with its share of its operands' costs
        self.needs: dict[Value, dict[tuple[Nest, Index], None]] = {}  # who wants which of its elements
        self.nests: dict[Op, Nest] = {}
        self.stored: dict[Value, Access] = {}
        self.upstream: dict[Value, list[Place]] = {}  # all that a stencil's stored stage is made from

    def run(self) -> None:
        self._measure()
        self._decide()
        self._build()

    def _measure(self) -> None:
        fences = [at for at, op in enumerate(self.region.ops) if any(map(is_flag_fence, op.walk()))]
        writes: dict[Any, list[tuple[int, Place]]] = {}
        for position, op in enumerate(self.region.ops):
            for place in effects(op).writes:
                for family in self.memory.families(place.access.base):
                    writes.setdefault(family, []).append((position, place))
        for position, op in enumerate(self.region.ops):
            if not _is_tensor(op):
                continue
            operands = [] if op.name == "tensor.reduce" else _tensors(op)
            # An operand whose deadline has passed is stored, so it sets none.
            deadlines = (self.deadline[value] for value in operands)
            deadline = min((at for at in deadlines if at > position), default=math.inf)
            own = traits(op).cost + (op.name in ("tensor.read", "tensor.reduce"))
            if traits(op).flags:
                deadline = min(deadline, next((at for at in fences if at > position), math.inf))
            for read in effects(op).reads:
                for family in self.memory.families(read.access.base):
                    later = writes.get(family, [])
                    start = bisect.bisect(later, position, key=lambda write: write[0])
                    spoilers = (
                        at
                        for seen, (at, place) in enumerate(later[start : start + HORIZON + 1])
                        if seen == HORIZON or self.memory.overlap(read, place)
                    )
                    deadline = min(deadline, next(spoilers, math.inf))
            self.deadline[op.result] = deadline
            cost = own + sum(self.cost[value] / self.users[value] for value in operands)
            self.cost[op.result] = 1 if op.result in self.like_reads else cost

    def _must_store(self, op: Op, position: int) -> bool:
        if op.name == "tensor.view":
            return False
        last_use = max(nest.position for nest, _ in self.needs[op.result])
        return op.name == "tensor.reduce" or position < self.deadline[op.result] < last_use

    def _pays_to_store(self, op: Op) -> bool:
        value, needs = op.result, self.needs[op.result]
        if op.name.startswith("tensor.") or value in self.like_reads:
            return False
        size = max(maps.volume(value.shape), 1)
        repeats = sum(maps.volume(nest.generic.extents) for nest, _ in needs) / size - 1
        # Nests that take it element for element end up fused or tiled together, so it stays in cache.
        is_shifted = len({index for _, index in needs}) > 1
        spills = is_shifted and size * value.dtype.itemsize > self.context.target.l2_bytes // 8
        round_trip = (
            self.context.tuning.round_trip_in_memory if spills else self.context.tuning.round_trip_in_cache
        )
        return (
            repeats * self.cost[value] > round_trip or (len(needs) - 1) * self.cost[value] > _MOST_COPIED_COST
        )

    def _direct_reduction(self, write: Op, position: int) -> Op | None:
        """The reduction that a write stores, if it can accumulate straight into the destination."""
        value = write.operands[0]
        view = value.producer("tensor.view")
        source = view.operands[0] if view else value
        reduce = source.producer("tensor.reduce")
        if reduce is None or self.users[value] > 1 or self.users[source] > 1:
            return None
        if view and _long(view.attrs["index"], source.shape) != _long(
            maps.identity(value.shape), value.shape
        ):
            return None
        return reduce if self.deadline[reduce.operands[0]] > position else None

    def _decide(self) -> None:
        for position, op in reversed(list(enumerate(self.region.ops))):
            if op.name == "tensor.write":
                reduce = self._direct_reduction(op, position)
                self._start(op, position, (reduce or op).operands[0], reduce)
            elif _is_tensor(op) and op.result in self.needs:
                if op.name == "tensor.reduce":
                    self._start(op, position, op.operands[0], op)
                    continue
                if self._must_store(op, position) or self._pays_to_store(op):
                    self.nests[op] = Nest(position, op, op.result)
                for nest, index in self._places_computed(op):
                    index = maps.compose(op.attrs["index"], index) if op.name == "tensor.view" else index
                    for operand in _tensors(op):
                        self.needs.setdefault(operand, {})[nest, index] = None

    def _start(self, op: Op, position: int, value: Value, reduce: Op | None) -> None:
        nest = self.nests[op] = Nest(position, op, value, reduce.attrs["axes"] if reduce else ())
        self.needs.setdefault(value, {})[nest, nest.everywhere] = None

    def _places_computed(self, op: Op) -> list[tuple[Nest, Index]]:
        nest = self.nests.get(op)
        return list(self.needs.get(op.result, ())) if nest is None else [(nest, nest.everywhere)]

    def _build(self) -> None:
        b = Builder()
        for op in self.region.ops:
            b.location = op.location
            if op.name == "tensor.write":
                self._finish(b, op, Access(op.operands[1], op.attrs["index"]))
            elif not _is_tensor(op):
                b.ops.append(op)
            else:
                for nest, index in self._places_computed(op) if op.name != "tensor.reduce" else ():
                    nest.scalars[op.result, index] = self._compute(op, nest, index)
                if op in self.nests:
                    access = temporary(b, op.result.dtype, op.result.shape)
                    self._finish(b, op, access)
                    self.stored[op.result] = access
                    if self._is_large_stage(op):
                        generic = self.nests[op].generic
                        own = [Place(source, generic.extents) for source in generic.inputs]
                        self.upstream[access.base] = own + self._upstream_of(generic)
        self.region.ops = b.ops

    def _is_large_stage(self, op: Op) -> bool:
        """Whether it is stored only to be read at several shifts, so that tiles could make it as they go."""
        value, needs = op.result, self.needs[op.result]
        is_shifted = len({index for _, index in needs}) > 1 and all(
            len(nest.generic.extents) == len(value.shape) for nest, _ in needs
        )
        is_large = maps.volume(value.shape) * value.dtype.itemsize > self.context.target.l2_bytes
        return is_shifted and is_large and not self._must_store(op, self.nests[op].position)

    def _upstream_of(self, generic: Generic) -> list[Place]:
        return list({place for access in generic.inputs for place in self.upstream.get(access.base, ())})

    def _element(self, value: Value, nest: Nest, index: Index) -> Value:
        if value in self.stored:
            return nest.generic.input(self.stored[value].through(index))
        return nest.scalars[value, index] if value.type.kind == "tensor" else value

    def _compute(self, op: Op, nest: Nest, index: Index) -> Value:
        b = Builder(nest.generic.body, op.location)
        if op.name == "tensor.read":
            return nest.generic.input(Access(op.operands[0], op.attrs["index"]).through(index))
        if op.name == "tensor.view":
            return self._element(op.operands[0], nest, maps.compose(op.attrs["index"], index))
        if op.name == "tensor.iota":
            return b.value("affine.apply", (), INDEX, expr=maps.compose((op.attrs["expr"],), index)[0])
        operands = [self._element(value, nest, index) for value in op.operands]
        if op.name == "tensor.splat":
            return operands[0]
        return b.value(op.name, operands, types.scalar(op.result.dtype), **op.attrs)

    def _finish(self, b: Builder, op: Op, destination: Access) -> None:
        nest = self.nests[op]
        generic, extents = nest.generic, nest.generic.extents
        written = op.operands[0] if op.name == "tensor.write" else op.result
        kept = iter(
            index for axis, index in enumerate(nest.everywhere) if axis not in nest.axes and index != 0
        )
        destination = destination.through(tuple(0 if extent == 1 else next(kept) for extent in written.shape))
        generic.outputs = [
            Output(destination, self._element(nest.value, nest, nest.everywhere), _combiner(nest, written))
        ]
        others = [Place(access, extents) for access in generic.inputs if access != destination]
        # Tiles can share the stages before an update only if it writes back afterwards.
        others += generic.gathered() + ([] if nest.axes else self._upstream_of(generic))
        if self.memory.any_overlap(others, [Place(destination, extents)]):
            between = temporary(b, destination.base.dtype, extents)
            BufferSchedule.of(between.base).written_back = True
            generic.outputs = [generic.outputs[0]._replace(access=between)]
            copy = Generic.copying(between, destination, extents, op.location)
            if masked.is_shared(written, destination.base, self.memory):
                masked.write_back(generic, copy, temporary(b, types.BOOL, extents))
            b.ops.append(generic.without_unit_dims().to_op())
            generic = copy
        b.ops.append(generic.without_unit_dims().to_op())


def _long(index: Index, shape: Index) -> list[Any]:
    return [pair for pair in zip(index, shape, strict=True) if pair[1] != 1]


def _combiner(nest: Nest, written: Value) -> str | None:
    if not nest.axes:
        return None
    view = written.producer("tensor.view")
    reduce = (view.operands[0] if view else written).producer("tensor.reduce")
    assert reduce is not None
    return str(reduce.attrs["combiner"])
