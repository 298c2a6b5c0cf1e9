"""Turns each nest into loops, one of which steps through explicit vectors.

Each load and each op goes in the outermost loop that it can. An output is accumulated in registers
over the innermost loops that it reduces, and in memory over any others.
"""

from __future__ import annotations

import functools
from collections.abc import Callable

from jitmlir.dialects.expansion import traits
from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir import affine, maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, underlying
from jitmlir.ir.rewrite import replace_ops
from jitmlir.ir.schedule import LoopSchedule
from jitmlir.ir.types import BOOL
from jitmlir.passes import masked, runs
from jitmlir.passes.linalg.order import distance
from jitmlir.passes.loops import accumulate
from jitmlir.passes.loops.accumulate import State
from jitmlir.passes.loops.lanes import Lanes
from jitmlir.targets.pipeline import Context
from jitmlir.targets.target import Target

#: A body larger than this gets no separate copy for the last, partial vector.
_LARGE_BODY = 60


def vectorise(function: Op, context: Context) -> None:
    in_cache = {op for loop in function.walk() if LoopSchedule(loop.attrs).in_cache for op in loop.walk()}
    memory = Memory(function)

    def build(b: Builder, op: Op) -> None:
        nest = Generic.of(op)
        shared = [one for one in nest.outputs if masked.is_shared(one.value, one.access.base, memory)]
        masks = {output.access: masked.masks_of(nest, output) for output in shared}
        _Nest(b, nest, context, op not in in_cache, masks).emit()

    replace_ops(function, "linalg.generic", build)


def _lane_count(generic: Generic, target: Target, found: dict[Op, runs.Run]) -> int:
    if generic.vector is None:
        return 1
    step = max(distance(access, generic.vector) for access in generic.accesses())
    is_scattered = len(generic.gathered()) > len(found)
    is_mostly_loads = generic.size() < 16 and (is_scattered or step > target.tuning.longest_record)
    # A vector that is filled lane by lane gains nothing from the widest registers, and has a longer tail.
    register_bytes = min(target.vector_bytes, 32) if is_mostly_loads else target.vector_bytes
    lanes = max(register_bytes // generic.widest_element(runs.offsets(generic, found)), 2)
    # Several registers at a time hide the latency of a running value, or of a long chain of operations.
    reductions = sum(output.combiner is not None for output in generic.outputs)
    gathers = is_scattered or step > 1
    registers = 1 if gathers or generic.size() > 250 else 4 if reductions == 1 and generic.size() < 16 else 2
    extent = maps.estimate(generic.extents[generic.vector])
    registers = 2 if generic.schedule.in_panels else registers
    while registers > 1 and -extent % (lanes * registers) - -extent % lanes > extent // 8:
        registers //= 2
    # Part of a register would leave the other lanes to raise flags of their own.
    return max(min(lanes * registers, 64, 1 << (extent - 1).bit_length()), 4)


def _is_product(output: Output) -> bool:
    """Whether it is a term of a matrix product, which BLAS too would add without rounding it."""
    op = output.value.op
    return (
        output.combiner == "np.add" and op is not None and op.name == "np.multiply" and "contract" in op.attrs
    )


def _mask_of(op: Op) -> Value | None:
    """The condition that picks the elements for which the op's result is wanted."""
    for value in op.operands:
        while cast := value.producer("np.astype"):
            value = cast.operands[0]
        if (where := value.producer("np.where")) and "filler" in where.attrs:
            return where.operands[0]
    return None


def _only_if_any(b: Builder, op: Op, mask: Value) -> Value:
    any_picked = mask if mask.type.lanes == 1 else b.value("vector.any", (mask,), types.scalar(BOOL))
    branch = b.add("scf.if", (any_picked,), [Region(ops=[op]), Region()])
    with b.inside(branch.regions[0].ops):
        b.add("scf.yield", op.results, to=branch)
    with b.inside(branch.regions[1].ops):
        b.add("scf.yield", [b.constant(1, op.result.type)], to=branch)
    return branch.add_result(op.result.type)


class _Nest:
    def __init__(
        self,
        b: Builder,
        generic: Generic,
        context: Context,
        may_stream: bool,
        masks: dict[Access, list[Value]],
    ) -> None:
        self.masks = masks  # for an output that is to be stored only where one of them holds
        self.b, self.generic, self.context, self.may_stream = b, generic, context, may_stream
        self.runs = runs.find(generic, generic.vector)
        self.offsets = runs.offsets(generic, self.runs)
        self.rank, self.width = len(generic.extents), _lane_count(generic, context.target, self.runs)
        self.dims = {value: maps.dims_in(access.index) for access, value in generic.inputs.items()}
        for op in generic.body:
            own = maps.dims_in([op.attrs["expr"]]) if op.name == "affine.apply" else set()
            self.dims[op.result] = own.union(*(self.dims.get(value, ()) for value in op.operands))
        #: By output: the outermost of the innermost loops that all reduce it.
        self.first_reduced = {
            n: max(maps.dims_in(output.access.index), default=-1) + 1
            for n, output in enumerate(generic.outputs)
            if output.combiner
        }

    def emit(self) -> None:
        for n, first in self.first_reduced.items():
            if self._spills(n, first):
                _Nest(self.b, self._initialiser(self.generic.outputs[n]), self.context, False, {}).emit()
        self._level((), Lanes(self.b, self.context.tuning, self.width, self.width), {}, {})

    def _spills(self, n: int, first: int) -> bool:
        return any(dim < first for dim in self.generic.reduced_dims(self.generic.outputs[n]))

    def _resumes(self, n: int) -> bool:
        """Whether the running value starts from the one in memory, so that the terms keep their order."""
        first, splittable = self.first_reduced[n], self.generic.splittable_dims(self.context.fastmath)
        reduced = self.generic.reduced_dims(self.generic.outputs[n])
        return first < self.rank and self._spills(n, first) and not set(reduced) & set(splittable)

    def _initialiser(self, output: Output) -> Generic:
        fill = Generic(self.generic.extents, self.generic.location)
        fill.outputs = [Output(output.access, accumulate.identity(self.b, output, 1))]
        fill = fill.permuted(sorted(maps.dims_in(output.access.index)))
        fill.schedule.vector = len(fill.extents) - 1 if fill.extents else None
        return fill

    def _is_compensated(self, n: int) -> bool:
        output, dims = self.generic.outputs[n], range(self.first_reduced[n], self.rank)
        if self.context.fastmath or (self.generic.schedule.in_panels and _is_product(output)):
            return False  # a panel needs every register, and BLAS does no better
        terms = maps.volume([self.generic.extents[dim] for dim in dims])
        chain = terms // self.width if self.generic.vector in dims else terms
        return accumulate.needs_compensation(output, chain, _is_product(output))

    def _level(self, position: Index, lanes: Lanes, values: dict[Value, Value], state: State) -> State:
        """All that happens inside the loops that `position` has the counters of."""
        depth, outputs = len(position), self.generic.outputs
        values = self._compute(position, lanes, values)
        starting = [n for n, first in self.first_reduced.items() if first == depth]
        if depth == self.rank:
            return self._deliver(position, lanes, values, state, starting)
        for n in starting:
            running = [accumulate.identity(self.b, outputs[n], self.width)] * (1 + self._is_compensated(n))
            if self._resumes(n):
                (so_far,) = lanes.load([outputs[n].access], position, self.generic.vector)
                running[0] = lanes.widened(so_far, self.width)
            state = state | {n: running}
        state = self._dimension(position, lanes, values, state)
        for n in starting:
            self._finish(n, accumulate.total(self.b, state[n]), position, lanes)
        return {n: running for n, running in state.items() if n not in starting}

    def _compute(self, position: Index, lanes: Lanes, values: dict[Value, Value]) -> dict[Value, Value]:
        b, vector, values = self.b, self.generic.vector, dict(values)

        def is_due(value: Value) -> bool:
            return max(self.dims[value], default=-1) == len(position) - 1

        due = {access: value for access, value in self.generic.inputs.items() if is_due(value)}
        values.update(zip(due.values(), lanes.load(list(due), position, vector), strict=True))
        for op in (op for op in self.generic.body if is_due(op.result)):
            b.location = op.location
            if op.result in self.offsets and vector in self.dims[op.result]:
                continue
            if op.name == "affine.apply":
                values[op.result] = lanes.positions(op.attrs["expr"], position, vector)
                continue
            if op in self.runs:
                line = self.runs[op].access(b, op.operands[1], values)
                (values[op.result],) = lanes.load([line], position, vector)
                continue
            width = self.width if vector in self.dims[op.result] else 1
            operands = [lanes.widened(values.get(value, value), width) for value in op.operands]
            values[op.result] = b.value(op.name, operands, types.vector(op.result.dtype, width), **op.attrs)
            if (mask := _mask_of(op)) and mask in values and traits(op).cost >= lanes.tuning.worth_skipping:
                values[op.result] = _only_if_any(b, b.ops.pop(), values[mask])
        b.location = self.generic.location
        return values

    def _deliver(
        self, position: Index, lanes: Lanes, values: dict[Value, Value], state: State, direct: list[int]
    ) -> State:
        b, vector, state, stores = self.b, self.generic.vector, dict(state), {}
        for n, output in enumerate(self.generic.outputs):
            value = lanes.widened(values.get(output.value, output.value), self.width)
            if masks := self.masks.get(output.access):
                picks = [lanes.widened(values.get(mask, mask), self.width) for mask in masks]
                picked = functools.reduce(lambda x, y: b.elementwise("np.logical_or", (x, y)), picks)
                lanes.store_where(picked, value, output.access, position, vector)
                continue
            if output.combiner is None:
                stores[output.access] = value
                continue
            if vector in self.generic.reduced_dims(output):
                value = lanes.padded(value, accumulate.identity(b, output, self.width))
            if n in direct:
                self._finish(n, value, position, lanes)
            elif _is_product(output) and (
                lanes.count == self.width or vector not in self.generic.reduced_dims(output)
            ):
                assert output.value.op is not None
                factors = [
                    lanes.widened(values.get(factor, factor), self.width)
                    for factor in output.value.op.operands
                ]
                state[n] = [b.value("math.muladd", (*factors, state[n][0]), value.type)]
            else:
                state[n] = [b.elementwise(output.combiner, (state[n][0], value))]
        lanes.store(stores, position, vector, streaming=self._streams(stores))
        return state

    def _streams(self, stores: dict[Access, Value]) -> bool:
        """Whether to write past the cache. A new array's pages have just been cleared, so they are in it."""
        buffers = [underlying(access.base) for access in stores]
        read = {underlying(access.base) for access in self.generic.inputs}
        huge = self.context.target.l3_bytes
        return self.may_stream and all(
            x.op is None and x not in read and maps.volume(x.shape) * x.dtype.itemsize >= huge
            for x in buffers
        )

    def _finish(self, n: int, value: Value, position: Index, lanes: Lanes) -> None:
        output, vector = self.generic.outputs[n], self.generic.vector
        assert output.combiner is not None
        if vector in self.generic.reduced_dims(output):
            value = accumulate.across_lanes(self.b, output.combiner, value)
        if self._spills(n, self.first_reduced[n]) and not self._resumes(n):
            value = self.b.elementwise(
                output.combiner, (*lanes.load([output.access], position, vector), value)
            )
        lanes.store({output.access: value}, position, vector)

    def _dimension(self, position: Index, lanes: Lanes, values: dict[Value, Value], state: State) -> State:
        b, depth, width = self.b, len(position), self.width
        extent, is_last = self.generic.extents[depth], depth == self.rank - 1

        def repeat(count: Extent, state: State, at: Callable[[Extent], tuple[Extent, Lanes]]) -> State:
            def body(counter: Extent, state: State) -> State:
                start, live = at(counter)
                return self._level((*position, start), live, values, state)

            return (accumulate.blocked_loop if is_last else accumulate.loop)(b, count, state, body)

        if depth != self.generic.vector:
            return repeat(extent, state, lambda counter: (counter, lanes))
        whole = affine.exact_quotient(extent, width)
        if whole is not None:
            return repeat(whole, state, lambda counter: (counter * width, lanes))
        is_contiguous = all(access.stride(depth) in (0, 1) for access in self.generic.accesses())
        if self.generic.size() > _LARGE_BODY and is_contiguous and maps.estimate(extent) > width:
            count = b.divide(extent + width - 1, width)
            return repeat(
                count,
                state,
                lambda n: (n * width, Lanes(b, lanes.tuning, width, b.minimum(width, extent - n * width))),
            )
        whole = b.divide(extent, width) if not affine.never_negative(width - 1 - extent) else 0
        state = repeat(whole, state, lambda counter: (counter * width, lanes))
        rest = extent - whole * width
        return repeat(
            b.minimum(rest, 1), state, lambda _: (whole * width, Lanes(b, lanes.tuning, width, rest))
        )
