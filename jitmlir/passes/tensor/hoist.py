"""Computes a costly tensor once, if it is the same in every iteration of a loop."""

from __future__ import annotations

from jitmlir.dialects.expansion import traits
from jitmlir.dialects.scf import poll_of
from jitmlir.ir import maps, types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, effects, is_flag_fence
from jitmlir.ir.types import BOOL
from jitmlir.targets.pipeline import Context


def hoist_invariants(function: Op, context: Context) -> None:
    memory = Memory(function)

    def visit(region: Region) -> None:
        b = Builder()
        for op in region.ops:
            for inner in op.regions:
                visit(inner)
            if op.name in ("scf.for", "scf.while") and any(
                inner.name == "tensor.write" for inner in op.body.ops
            ):
                b.location = op.location
                _hoist(b, op, memory, context.tuning.round_trip_in_cache)
            b.ops.append(op)
        region.ops = b.ops

    visit(function.body)


def _invariant_costs(loop: Op, memory: Memory, worth_storing: int) -> dict[Op, int]:
    writes, varying = effects(loop).writes, set(loop.body.args)
    costs: dict[Op, int] = {}
    for op in loop.body.ops:
        is_movable = op.kind.pure and not op.kind.unique and "python" not in op.attrs
        if (
            is_movable
            and varying.isdisjoint(op.uses())
            and not any(
                memory.may_alias(read.access.base, write.access.base)
                for read in effects(op).reads
                for write in writes
            )
        ):
            own = (
                worth_storing
                if op.name == "tensor.reduce"
                else traits(op).cost * (op.result.type.kind == "tensor")
            )
            costs[op] = own + sum(costs[value.op] for value in set(op.operands) if value.op in costs)
        else:
            varying.update(op.results)
    return costs


def _exposed(loop: Op, invariant: dict[Op, int], memory: Memory) -> set[Op | None]:
    """Those that depend on memory which Python may write to at a safepoint."""
    handed_over = (value for op in loop.walk() if op.name == "func.safepoint" for value in op.operands)
    published = {root for value in handed_over if value.type.kind == "memref" for root in memory.roots(value)}
    found: set[Op | None] = set()
    for op in invariant:
        buffers = [read.access.base for read in effects(op).reads]
        reads_it = any(memory.is_visible(base) or published & memory.roots(base) for base in buffers)
        if reads_it or any(value.op in found for value in op.operands):
            found.add(op)
    return found


def _hoist(b: Builder, loop: Op, memory: Memory, worth_storing: int) -> None:
    if any(map(is_flag_fence, loop.body.ops)):
        return
    costs, body, poll = _invariant_costs(loop, memory, worth_storing), loop.body, poll_of(loop)
    polls = [op for op in loop.walk() if op.name == "scf.poll"]
    exposed = _exposed(loop, costs, memory) if polls else set()
    wanted = {value.op for op in body.ops if op not in costs for value in op.operands}
    for op in reversed(costs):  # a view is free, so what it shows is stored instead
        wanted.update([op.operands[0].op] if op in wanted and op.name == "tensor.view" else [])
    for op in [op for op in reversed(costs) if op in wanted and costs[op] >= worth_storing]:
        if op.result.type.kind != "tensor" or op.name == "tensor.view" or (op in exposed and polls != [poll]):
            continue
        stored = Access(b.alloc(op.result.dtype, op.result.shape), maps.identity(op.result.shape))
        position, again = body.ops.index(op), Builder(location=op.location)
        earlier = [other for other in body.ops[:position] if other is not poll]
        if loop.name == "scf.for" and not any(effects(other).leaves for other in earlier):
            with b.when(b.compare("sgt", loop.attrs["count"], 0)):
                b.write(_copied(b, op, costs), stored)
            again.write(_copied(again, op, costs), stored)
        else:
            # It may never be reached, or be safe only after a check, so it is computed where it first is.
            pending, inside = Access(b.alloc(BOOL, ()), ()), Builder(location=op.location)
            for builder in (b, again):
                builder.store(builder.constant(True, types.scalar(BOOL)), pending)
            with inside.when(inside.load(pending)):
                inside.write(_copied(inside, op, costs), stored)
                inside.store(inside.constant(False, types.scalar(BOOL)), pending)
            body.ops[position:position] = inside.ops
        if poll and op in exposed:
            poll.body.ops[-1:-1] = again.ops
        op.name, op.operands, op.attrs = "tensor.read", [stored.base], {"index": stored.index}


def _copied(b: Builder, root: Op, invariant: dict[Op, int]) -> Value:
    """A copy of an op, and of those in the loop that it needs."""
    needed: set[Op | None] = {root}
    for op in reversed(invariant):
        needed.update((value.op for value in op.operands) if op in needed else ())
    copies: dict[Value, Value] = {}
    for op in (op for op in invariant if op in needed):
        b.location = op.location
        copies[op.result] = b.value(
            op.name, [copies.get(value, value) for value in op.operands], op.result.type, **op.attrs
        )
    return copies[root.result]
