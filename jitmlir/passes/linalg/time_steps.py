"""Takes each band of a large grid through several time steps while it is in cache.

A band's rows depend on its neighbours', so it narrows with every step. When all the bands have run, the
wedges between them are filled in. Nothing is computed twice, and no two tiles of a phase touch.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import VARIABLES, Memory, affects
from jitmlir.ir.rewrite import replace_uses
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.passes.linalg import polls
from jitmlir.passes.linalg.skew import Skew, Sweep, skew_of
from jitmlir.targets.pipeline import Context

_FEWEST_STEPS, _MOST_STEPS = 3, 16


class _Blocking(NamedTuple):
    rows: int
    steps: int


def tile_time_steps(function: Op, context: Context) -> None:
    memory = Memory(function)

    def visit(region: Region) -> None:
        b = Builder()
        for op in region.ops:
            # Python may keep a buffer that a safepoint has published, so that cannot be part of a ring.
            is_candidate = op.name == "scf.for" and not any(affects(one, VARIABLES) for one in op.walk())
            is_candidate = is_candidate and not any(BufferSchedule(one.attrs).zeroed for one in op.body.ops)
            if is_candidate and _bytes_swept(op) > context.target.l3_bytes:
                poll = polls.take(op)
                skew = skew_of(op, memory)
                if skew and (blocking := _blocking(op, skew, context)):
                    b.location = op.location
                    _emit(b, op, poll, skew, blocking, context)
                    continue
                polls.put_back(op, poll)
            b.ops.append(op)
            for inner in op.regions if op.name.startswith("scf.") and op.name != "scf.forall" else ():
                visit(inner)
        region.ops = b.ops

    visit(function.body)


def _bytes_swept(loop: Op) -> int:
    touched = Counter[Value]()
    for nest in (Generic.of(op) for op in loop.body.ops if op.name == "linalg.generic"):
        for access in nest.accesses():
            touched[access.base] += nest.bytes_touched(access)
    return sum(min(size, maps.volume(base.shape) * base.dtype.itemsize) for base, size in touched.items())


def _blocking(loop: Op, skew: Skew, context: Context) -> _Blocking | None:
    """Bands that fit L2 if they can take enough steps, or else a thread's share of L3."""
    total = max(maps.estimate(sweep.first + sweep.length) for sweep in skew.sweeps.values())
    row_bytes, target = max(_bytes_swept(loop) // total, 1), context.target
    most_rows = min(target.l3_bytes // (4 * context.threads) // row_bytes, total // (2 * context.threads))
    last_lag = max(sweep.lag for sweep in skew.sweeps.values())
    wanted = 2 * (skew.period * (_MOST_STEPS - 1) + last_lag)
    rows = min(max(target.l2_bytes // 2 // row_bytes, wanted, 1), most_rows)
    steps = min((rows // 2 - last_lag) // max(skew.period, 1) + 1, _MOST_STEPS)
    steps = min(steps, maps.estimate(loop.attrs["count"]))
    return _Blocking(rows, steps) if steps >= _FEWEST_STEPS else None


def _hoist_allocations(b: Builder, loop: Op) -> None:
    """Tiles share every buffer. One that a step hands to the next becomes a ring that the loop turns."""
    body, handed_on = loop.body, list(loop.body.ops[-1].operands)
    for alloc in [op for op in body.ops if op.name == "memref.alloc"]:
        body.ops.remove(alloc)
        if alloc.result not in handed_on:
            b.ops.append(alloc)
            continue
        size, holders = 1, {alloc.result}
        while holders := {
            arg for arg, value in zip(body.args[1:], handed_on, strict=False) if value in holders
        }:
            size += 1
        type_ = alloc.result.type
        ring = [Value(type_) for _ in range(size)]
        replace_uses(loop, {alloc.result: ring[0]})
        loop.operands += [b.value("memref.alloc", (), type_) for _ in ring]
        body.args += ring
        body.ops[-1].operands += [*ring[1:], ring[0]]


def _emit(b: Builder, loop: Op, poll: Op | None, skew: Skew, blocking: _Blocking, context: Context) -> None:
    """The user's loop becomes the innermost, and a new one that gives its results goes round the blocks."""
    results, counter, count = loop.results, loop.body.args[0], b.maximum(loop.attrs["count"], 0)
    _hoist_allocations(b, loop)
    carried, following = loop.body.args[1:], loop.body.ops[-1].operands
    total: Extent = 0
    for sweep in skew.sweeps.values():
        total = b.maximum(total, sweep.first + sweep.length)

    def block(number: Extent, buffers: list[Value]) -> list[Value]:
        done = number * blocking.steps
        steps = b.minimum(blocking.steps, count - done)
        if poll:
            now = dict(zip(carried, buffers, strict=True))
            polls.put_between_rounds(b, poll, counter, done, now, poll.attrs["work"] * blocking.steps)
        tiles = b.divide(total, blocking.rows) + 2
        with (
            b.loop(2) as phase,
            b.loop(tiles, "scf.forall", threaded=context.threads > 1, in_cache=True) as tile,
        ):
            step = loop.body.args[0] = Value(counter.type)
            step.lower, step.upper = (0,), (steps - 1,)
            loop.operands, loop.attrs, loop.results = buffers, {"count": steps}, []
            for value in buffers:
                loop.add_result(value.type)
            b.ops.append(loop)
            inside = Builder(location=loop.location)
            counter.op = inside.add("affine.symbol", [inside.apply(done + affine.of(step))])
            counter.op.results.append(counter)
            for op in loop.body.ops:
                if sweep := skew.sweeps.get(op):
                    lag = affine.of(step) * skew.period + sweep.lag
                    _emit_part(inside, Generic.of(op), sweep, tile * blocking.rows, blocking.rows, phase, lag)
                else:
                    inside.ops.append(op)
            loop.body.ops = inside.ops
        if not buffers:
            return []
        return b.fold(steps, buffers, lambda _, now: [now[carried.index(value)] for value in following])

    b.fold(b.divide(count + blocking.steps - 1, blocking.steps), loop.operands, block)
    blocks = b.ops[-1]
    blocks.results[: len(results)] = results
    for result in results:
        result.op = blocks


def _emit_part(
    b: Builder, nest: Generic, sweep: Sweep, edge: Extent, rows: int, phase: Extent, lag: Extent
) -> None:
    """In phase 0, the band that starts at `edge`, less `lag` at each side. In phase 1, the wedge there."""
    inset = b.multiply(1 - 2 * phase, lag)
    start = b.maximum(edge + inset, sweep.first)
    end = b.minimum(edge + (1 - phase) * rows - inset, sweep.first + sweep.length)
    length = b.minimum(end - start, rows)
    with b.when(b.compare("sgt", length, 0)):
        if sweep.dim is not None:
            nest = nest.slice(sweep.dim, start - sweep.first, b.symbol(b.apply(length), (1,), (rows,)))
        b.ops.append(nest.to_op())
