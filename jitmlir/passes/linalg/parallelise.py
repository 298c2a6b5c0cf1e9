"""Runs a loop on threads if no iteration touches what another writes."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic
from jitmlir.dialects.scf import LOOP_OPS, poll_of, without_polls
from jitmlir.ir import affine, frame, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import INTERPRETER, Memory, Place, affects, effects, effects_of, underlying
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.passes.linalg import polls
from jitmlir.passes.linalg.tile import cycles_worth_threads, wakes_blas_threads
from jitmlir.passes.loops.buffers import bounded_bytes
from jitmlir.targets.pipeline import Context

_CHUNKS, _FEWEST_ITERATIONS = 64, 8

#: What a loop counts as when only the data knows its length.
_UNKNOWN_ITERATIONS, _LOOSE_BOUND = 12, 1 << 30

#: Between safepoints a thread takes about this many cycles, but at least a few iterations, to share evenly.
#: A loop of unknown length is then counted as a long one, since a round that is too short costs little.
_ROUND, _ITERATIONS_PER_THREAD, _CAUTIOUS_ITERATIONS = 50_000_000, 4, 1000

#: In cycles: what a safepoint may have to wait for, in a loop that cannot be cut short.
_LONGEST_ITERATION = 1 << 30


def parallelise(function: Op, context: Context) -> None:
    memory = Memory(function)

    def visit(region: Region, in_loop: bool, can_rerun: bool) -> None:
        b = Builder()
        for op in region.ops:
            can_rerun = can_rerun and not memory.is_seen(op)
            b.location = op.location
            if op.name == "scf.for":
                poll = polls.take(op)
                fewest = _fewest_worth_threads(op, in_loop, context)
                if (
                    fewest is not None
                    and _is_self_contained(op, can_rerun, context)
                    and _is_independent(op, memory)
                ):
                    _share_out(b, op, poll, fewest, can_rerun, context)
                    continue
                polls.put_back(op, poll)
            b.ops.append(op)
            for inner in op.regions if op.name.startswith("scf.") else ():
                visit(inner, in_loop or op.name in LOOP_OPS, can_rerun)
        region.ops = b.ops

    if any(op.name == "scf.for" for op in function.walk()):
        visit(function.body, False, True)


def _cycles(op: Op, context: Context) -> int:
    if op.name == "scf.poll":
        return 0
    if op.name == "linalg.generic":
        return 2 * Generic.of(op).cycles(context.target.vector_bytes)
    if op.name == "blas.matmul":
        return 4 * maps.volume(op.attrs["extents"]) // context.target.vector_bytes
    if op.name == "native.call":
        return 1 + int(op.attrs.get("cycles", 0)) * maps.volume(op.attrs["batches"])
    inside = sum(_cycles(inner, context) for region in op.regions for inner in region.ops)
    if op.name not in LOOP_OPS:
        is_free = op.name.startswith(("affine.", "scf.", "arith.constant"))
        return inside + (context.tuning.math_cycles if op.name.startswith("math.") else not is_free)
    count = op.attrs.get("count")
    most = None if count is None else affine.greatest(count)
    if most is None or most > _LOOSE_BOUND:
        return inside * _UNKNOWN_ITERATIONS
    return inside * (most if most == count else most // 2)


def _fewest_worth_threads(loop: Op, in_loop: bool, context: Context) -> int | None:
    """The number of iterations from which threads pay, if the loop can have that many."""
    each = 1 + sum(_cycles(op, context) for op in loop.body.ops)
    fewest = max(cycles_worth_threads(in_loop, context) * 2 // each, _FEWEST_ITERATIONS)
    most = affine.greatest(loop.attrs["count"])
    # Iterations that each write a column would fight over its cache lines, unless there are many of them.
    for (base, index), shape in effects(loop).writes:
        counted = affine.substitute_all(index, {loop.body.args[0]: maps.D[len(shape)]})
        step = Access(base, counted).stride(len(shape))
        if isinstance(step, int) and step and len(base.shape) > 1:
            fewest = max(fewest, context.tuning.falsely_shared // abs(step * base.dtype.itemsize))
    return fewest if most is None or fewest <= most else None


def _is_self_contained(loop: Op, can_rerun: bool, context: Context) -> bool:
    """An iteration may fail, or be cut short, only if Python can then start again, since later ones may have
    run. One that cannot be cut short must be known to end.
    """
    inside, varying = set(without_polls(loop)), _varying(loop)
    for op in inside:
        if op.name in LOOP_OPS and poll_of(op) and not can_rerun and _most_iterations(op, varying) is None:
            return False
        if op.name.startswith("scf.") and any(value.type.kind == "memref" for value in op.operands):
            return False
        if affects(op, INTERPRETER, ("write", "accumulate")) or (
            op.name.startswith("func.exit") and (op.attrs["kind"] == "return" or not can_rerun)
        ):
            return False
        if op.attrs.get("to", loop) not in inside or (
            op.name == "memref.alloc"
            and (BufferSchedule(op.attrs).zeroed or bounded_bytes(op.result.dtype, op.result.shape) is None)
        ):
            return False
        if wakes_blas_threads(op, context):
            return False
    return not loop.operands


def _varying(loop: Op) -> set[Value]:
    found = {value for op in loop.walk() for value in op.results}
    return found.union(*(region.args for region in loop.all_regions()))


def _most_iterations(loop: Op, varying: set[Value]) -> Extent | None:
    """A bound that is known beforehand, if there is a useful one."""
    if "count" not in loop.attrs:
        return None
    bounds = [-one for one in affine.lower_bounds(-loop.attrs["count"], lambda symbol: symbol not in varying)]
    return next((one for one in bounds if not isinstance(one, int) or one <= _LOOSE_BOUND), None)


def _is_independent(loop: Op, memory: Memory) -> bool:
    counter = loop.body.args[0]
    varying = _varying(loop) - {counter}
    private = {op.result for op in loop.walk() if op.name == "memref.alloc"}
    reads, writes, _ = effects_of(op for op in without_polls(loop) if not op.kind.hands_over(op))

    def reaches(expr: Extent, place: Place) -> list[tuple[Extent, Extent]]:
        """Bounds on an index that hold throughout one iteration."""
        low, high = maps.span(expr, place.shape)
        lows, highs = (
            list(affine.lower_bounds(end, keep=lambda symbol: symbol not in varying)) for end in (low, -high)
        )
        return [(least, -negated) for least in lows for negated in highs]

    def keep_to_their_iteration(x: Place, y: Place) -> bool:
        for x_expr, y_expr in zip(x.access.index, y.access.index, strict=True):
            for x_low, x_high in reaches(x_expr, x):
                for y_low, y_high in reaches(y_expr, y):
                    (step, *others) = {
                        affine.coefficient(end, counter) for end in (x_low, x_high, y_low, y_high)
                    }
                    gaps = (abs(step) - 1 - (x_high - y_low), abs(step) - 1 - (y_high - x_low))
                    if step and not others and all(map(affine.never_negative, gaps)):
                        return True
        return False

    for written in {place for place in writes if underlying(place.access.base) not in private}:
        base = written.access.base
        for place in {place for place in reads + writes if memory.may_alias(base, place.access.base)}:
            if (
                place.access.base is not base
                or base in varying
                or not keep_to_their_iteration(written, place)
            ):
                return False
    return True


def _polled_cycles(b: Builder, ops: list[Op], varying: set[Value]) -> Extent:
    """Those of the long loops among these ops, up to `_LONGEST_ITERATION`."""
    total: Extent = 0
    for op in ops:
        inside = _polled_cycles(b, [inner for region in op.regions for inner in region.ops], varying)
        if op.name in LOOP_OPS and (poll := poll_of(op)):
            most = _most_iterations(op, varying)
            count = (
                _CAUTIOUS_ITERATIONS if most is None else b.maximum(b.minimum(most, _LONGEST_ITERATION), 0)
            )
            inside = b.multiply(count, b.minimum(inside + poll.attrs["work"], _LONGEST_ITERATION))
        total = b.minimum(total + inside, _LONGEST_ITERATION)
    return total


def _share_out(b: Builder, loop: Op, poll: Op | None, fewest: int, can_rerun: bool, context: Context) -> None:
    """A long loop runs in rounds, with its safepoint between them."""
    for op in loop.walk():
        if op.name.startswith("func.exit") and op.attrs["kind"] == "raise":
            op.operands, op.attrs["exit"] = op.operands[: op.name == "func.exit_if"], frame.RERUN
    count, is_threaded = b.maximum(loop.attrs["count"], 0), context.threads > 1
    conditions = [] if isinstance(count, int) else [b.compare("sge", count, fewest)]
    if poll is None:
        _in_chunks(b, loop, 0, count, conditions, is_threaded)
        return
    inner_polls = [op for op in loop.walk() if op.name == "scf.poll"]
    each = _polled_cycles(b, loop.body.ops, _varying(loop)) + poll.attrs["work"]
    if inner_polls:
        # Iterations that are too long to wait for run in order, on one thread, and keep their safepoints.
        is_worthwhile = b.compare("sge", count, fewest)
        if not can_rerun:
            is_brief = b.compare("slt", each, _LONGEST_ITERATION)
            is_worthwhile = b.elementwise("np.logical_and", (is_worthwhile, is_brief))
        conditions = [is_worthwhile]
        for inner in inner_polls if is_threaded else ():
            inner.operands, inner.attrs["reruns"] = [is_worthwhile], can_rerun
    size = b.maximum(_quotient(b, _ROUND * context.threads, each), _ITERATIONS_PER_THREAD * context.threads)
    with b.loop(_quotient(b, b.maximum(count, 1) - 1, size) + 1) as number:
        done = b.multiply(number, size)
        length = b.minimum(size, count - done)
        polls.put_between_rounds(b, poll, loop.body.args[0], done, {}, b.multiply(length, each))
        _in_chunks(b, loop, done, length, conditions, is_threaded)


def _quotient(b: Builder, numerator: Extent, divisor: Extent) -> Extent:
    if isinstance(divisor, int):
        return b.divide(numerator, divisor)
    return b.derived("arith.divui", numerator, divisor, (0,), (numerator,))


def _in_chunks(
    b: Builder, loop: Op, first: Extent, count: Extent, conditions: list[Value], is_threaded: bool
) -> None:
    counter, length = loop.body.args[0], b.divide(count + _CHUNKS - 1, _CHUNKS)
    chunks = -(-count // length) if isinstance(count, int) and isinstance(length, int) and count else _CHUNKS
    with b.loop(chunks, "scf.forall", conditions, threaded=is_threaded, of_user=True) as chunk:
        start = b.multiply(chunk, length)
        loop.attrs["count"] = b.minimum(length, count - start)
        offset = loop.body.args[0] = Value(counter.type)
        offset.lower, offset.upper = (0,), (loop.attrs["count"] - 1,)
        b.ops.append(loop)
    inside = Builder(location=loop.location)
    counter.op = inside.add("affine.symbol", [inside.apply(first + start + affine.of(offset))])
    counter.op.results.append(counter)
    loop.body.ops[:0] = inside.ops
