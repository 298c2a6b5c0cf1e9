"""Runs a loop on threads if no iteration touches what another writes."""

from __future__ import annotations

from jitmlir.dialects.linalg import Generic
from jitmlir.dialects.structure import LOOP_OPS
from jitmlir.ir import affine, frame, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import FLAG_FENCES, Memory, Place, effects, underlying
from jitmlir.passes.buffers import bounded_bytes
from jitmlir.passes.context import Context
from jitmlir.passes.tile import cycles_worth_threads, wakes_blas_threads

_CHUNKS, _FEWEST_ITERATIONS, _SHARED_BYTES, _MATH_CYCLES = 64, 8, 1024, 25

#: What a loop counts as when only the data knows its length.
_UNKNOWN_ITERATIONS, _LOOSE_BOUND = 12, 1 << 30


def parallelise(function: Op, context: Context) -> None:
    memory = Memory(function)

    def writes_outside(op: Op) -> bool:
        return any(memory.is_visible(place.access.base) for place in effects(op).writes)

    def visit(region: Region, in_loop: bool, can_rerun: bool) -> None:
        b = Builder()
        for op in region.ops:
            can_rerun = can_rerun and not writes_outside(op)
            b.location = op.location
            fewest = _fewest_worth_threads(op, in_loop, context) if op.name == "scf.for" else None
            if fewest is not None and _is_self_contained(op, can_rerun) and _is_independent(op, memory):
                _share_out(b, op, fewest, context)
                continue
            b.ops.append(op)
            for inner in op.regions if op.name.startswith("scf.") else ():
                visit(inner, in_loop or op.name in LOOP_OPS, can_rerun)
        region.ops = b.ops

    if any(op.name == "scf.for" for op in function.walk()):
        visit(function.body, False, True)


def _cycles(op: Op, context: Context) -> int:
    if op.name == "linalg.generic":
        return 2 * Generic.of(op).cycles(context.target)
    if op.name == "blas.matmul":
        return 4 * maps.volume(op.attrs["extents"]) // context.target.vector_bytes
    inside = sum(_cycles(inner, context) for region in op.regions for inner in region.ops)
    if op.name not in LOOP_OPS:
        is_free = op.name.startswith(("affine.", "scf.", "arith.constant"))
        return inside + (_MATH_CYCLES if op.name.startswith("math.") else not is_free)
    count = op.attrs.get("count")
    most = None if count is None else affine.greatest(count)
    if most is None or most > _LOOSE_BOUND:
        return inside * _UNKNOWN_ITERATIONS
    return inside * (most if most == count else most // 2)


def _fewest_worth_threads(loop: Op, in_loop: bool, context: Context) -> int | None:
    """The number of iterations from which threads pay, if the loop can have that many."""
    each = 1 + sum(_cycles(op, context) for op in loop.body.ops)
    fewest = max(cycles_worth_threads(in_loop) * 2 // each, _FEWEST_ITERATIONS)
    most = affine.greatest(loop.attrs["count"])
    # Iterations that each write a column would fight over its cache lines, unless there are many of them.
    for (base, index), shape in effects(loop).writes:
        counted = affine.substitute_all(index, {loop.body.args[0]: maps.D[len(shape)]})
        step = Access(base, counted).stride(len(shape))
        if isinstance(step, int) and step and len(base.shape) > 1:
            fewest = max(fewest, _SHARED_BYTES // abs(step * base.dtype.itemsize))
    return fewest if most is None or fewest <= most else None


def _is_self_contained(loop: Op, can_rerun: bool) -> bool:
    """An iteration may fail only if Python can then start again, since later ones may have run."""
    inside = set(loop.walk())
    for op in inside:
        if op.name.startswith("scf.") and any(value.type.kind == "memref" for value in op.operands):
            return False
        if op.name in ("func.report_flags", "func.call_python", *FLAG_FENCES) or (
            op.name.startswith("func.exit") and (op.attrs["kind"] == "return" or not can_rerun)
        ):
            return False
        if op.attrs.get("to", loop) not in inside or (
            op.name == "memref.alloc" and bounded_bytes(op.result.dtype, op.result.shape) is None
        ):
            return False
        if wakes_blas_threads(op):
            return False
    return not loop.operands


def _is_independent(loop: Op, memory: Memory) -> bool:
    counter = loop.body.args[0]
    varying = {value for op in loop.walk() for value in op.results}
    varying.update(value for region in loop.all_regions() for value in region.args if value is not counter)
    private = {op.result for op in loop.walk() if op.name == "memref.alloc"}
    reads, writes, _ = effects(loop, with_exits=False)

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


def _share_out(b: Builder, loop: Op, fewest: int, context: Context) -> None:
    for op in loop.walk():
        if op.name.startswith("func.exit") and op.attrs["kind"] == "raise":
            op.operands, op.attrs["exit"] = op.operands[: op.name == "func.exit_if"], frame.RERUN
    count, counter = b.maximum(loop.attrs["count"], 0), loop.body.args[0]
    length = b.divide(count + _CHUNKS - 1, _CHUNKS)
    chunks = -(-count // length) if isinstance(count, int) and isinstance(length, int) else _CHUNKS
    worthwhile = [] if isinstance(count, int) else [b.compare("sge", count, fewest)]
    with b.loop(chunks, "scf.forall", worthwhile, threaded=context.threads > 1, of_user=True) as chunk:
        start = b.multiply(chunk, length)
        loop.attrs["count"] = b.minimum(length, count - start)
        offset = loop.body.args[0] = Value(counter.type)
        offset.lower, offset.upper = (0,), (loop.attrs["count"] - 1,)
        b.ops.append(loop)
    inside = Builder(location=loop.location)
    counter.op = inside.add("affine.symbol", [inside.apply(start + affine.of(offset))])
    counter.op.results.append(counter)
    loop.body.ops[:0] = inside.ops
