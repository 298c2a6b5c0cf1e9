"""What compiling a trace costs, and what it would save on each run. Both are counted, and rough."""

from __future__ import annotations

import math
from collections.abc import Sequence

from jitmlir.dialects.expansion import traits
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Value
from jitmlir.tracing.trace import Trace

# All in nanoseconds.
_OUR_CALL, _NUMPY_CALL, _NUMPY_REDUCTION, _SCALAR_OP, _CALL_BACK = 500, 500, 2000, 40, 2500
_OBJECT_OP, _CALL_INTO_PYTHON, _DRAW, _PER_DRAW, _ITEM = 10, 500, 1200, 2, 100
_LAPACK_CALL, _PER_UNROLLED_OP = 3000, 1
_PER_TRANSFORM_CYCLE, _PER_SHARED_CYCLE = 0.4, 0.1
_PER_BYTE, _PER_UNIT_OF_COST = 0.08, 0.1

#: Generous, since to leave a long loop to Python is worse than to compile a short one.
_UNKNOWN_ITERATIONS, _FEWEST_ITERATIONS, _UNKNOWN_EXTENT = 1000, 4, 32

#: A bound this large comes from the range of a type, and not from the call.
_NO_REAL_BOUND = 1 << 28

#: How often a branch that calls into Python is taken to run. It is mostly a report, or a check.
_SELDOM = 0.1

#: Each of these stands for a step that the interpreter would have taken.
_INTERPRETED = ("np.", "math.", "arith.discard_flag", "scf.yield")


# Fitted to the benchmarks' workloads. Code in a loop of the user's gets the whole of LLVM's optimiser.
_TRACE, _PER_VALUE, _PER_STATEMENT = 3_000_000, 55_000, 150_000
_BACKEND, _PER_OP, _PER_OPTIMISED_OP, _PER_HANDOVER = 12_000_000, 80_000, 200_000, 300_000
_PER_REDUCTION, _PER_WRITE, _PER_INSTRUCTION = 6_000_000, 1_200_000, 130_000
_PER_NATIVE_CALL = 4_000_000

#: Work on fewer elements than this becomes little code.
_SMALL = 64


def cost_of_tracing(t: Trace) -> float:
    return _TRACE + _PER_VALUE * t.b.values_made + _PER_STATEMENT * t.statements


def cost_of_compiling(function: Op) -> float:
    ops = list(function.walk())

    def of(op: Op) -> float:
        if op.name == "native.call":
            return _PER_NATIVE_CALL
        if op.name == "linalg.generic":
            return _PER_REDUCTION + 3 * _PER_INSTRUCTION * len(op.body.ops)
        tensors = [value for value in (*op.operands, *op.results) if value.type.kind == "tensor"]
        if not any(maps.volume(value.shape) > _SMALL for value in tensors):
            return _PER_HANDOVER * len(op.operands) * ("exit" in op.attrs)
        nests = {"tensor.reduce": _PER_REDUCTION, "tensor.matmul": _PER_REDUCTION, "tensor.write": _PER_WRITE}
        return nests.get(op.name, 0) + _PER_INSTRUCTION * traits(op).size

    each = _PER_OPTIMISED_OP if any("of_user" in op.attrs for op in ops) else _PER_OP
    return _BACKEND + each * len(ops) + sum(map(of, ops))


def saving(t: Trace, ops: Sequence[Op], versions: int) -> float:
    """A function that has had many `versions` already gets less benefit of the doubt."""

    def of(op: Op, guess: int) -> float:
        if op.name == "scf.poll" or op.attrs.get("rare"):
            return 0
        if op.name == "scf.if" and any(inner.attrs.get("touches") == "everything" for inner in op.walk()):
            arms = [sum(of(inner, guess) for inner in region.ops) for region in op.regions]
            return max(arms) * (1 - _SELDOM) + min(arms) * _SELDOM
        if op.kind.dialect == "random" and op.name != "random.uniform":
            return _DRAW + _PER_DRAW * _at_most(t, op.attrs.get("count", 0), _UNKNOWN_ITERATIONS)
        if op.name == "py.rows":
            return _SCALAR_OP
        if op.name == "py.call":
            return -_CALL_INTO_PYTHON if op.attrs["touches"] == "everything" else _OBJECT_OP
        if op.name == "scf.for" and "of_user" not in op.attrs:  # NumPy has such a loop too, in C
            return _NUMPY_CALL + _iterations(t, op, _UNKNOWN_EXTENT) * _PER_UNIT_OF_COST
        if op.name == "linalg.generic":  # an unrolled factorisation, which LAPACK would have done
            matrices = math.prod(_at_most(t, extent, _UNKNOWN_EXTENT) for extent in op.attrs["extents"])
            return _LAPACK_CALL + matrices * len(op.body.ops) * _PER_UNROLLED_OP
        if op.name == "native.call":
            steps = math.prod(_at_most(t, extent, _UNKNOWN_EXTENT) for extent in op.attrs["batches"])
            gain = _PER_TRANSFORM_CYCLE if op.attrs["convention"] == "transform" else _PER_SHARED_CYCLE
            return _NUMPY_REDUCTION + gain * int(steps * op.attrs.get("cycles", 0)) * (steps > 1)
        if op.regions:
            count = _iterations(t, op, guess)
            guess = (
                min(_UNKNOWN_EXTENT, guess // 8 + 1) if count == guess else guess
            )  # or guesses would multiply
            return count * sum(of_block(region.ops, guess) for region in op.regions)
        if op.name in ("tensor.write", "tensor.reduce"):
            overhead = _NUMPY_CALL if op.name == "tensor.write" else _NUMPY_REDUCTION
            return overhead + _traffic(t, op.operands[0])
        if op.name == "func.call_python":
            copied = op.operands[op.attrs["reads"] : op.attrs["passed"]] if op.attrs["copies"] else []
            return -_CALL_BACK - sum(_traffic(t, value) for value in copied)
        if op.name.startswith("np.") and op.result.shape:
            return _size(t, op.result) * (traits(op).cost - 1) * _PER_UNIT_OF_COST
        if op.attrs.get("kind") == "return":  # the arrays that leave must be written whoever does it
            return -sum(_traffic(t, value) for value in op.operands if value.producer("memref.alloc"))
        if op.name in ("memref.load", "memref.store"):
            return _ITEM
        return _SCALAR_OP * op.name.startswith(_INTERPRETED)

    def of_block(block: Sequence[Op], guess: int) -> float:
        lines = t.spared.keys() & {op.location for op in block if not op.regions} if t.spared else ()
        return sum(of(op, guess) for op in block) + sum(sum(t.spared[line].values()) for line in lines)

    return of_block(ops, max(_UNKNOWN_ITERATIONS >> 2 * max(versions - 1, 0), _FEWEST_ITERATIONS)) - _OUR_CALL


def _at_most(t: Trace, extent: Extent, otherwise: int) -> int:
    """On this call, as far as the arguments tell."""
    if (exact := t.hints.of(extent)) is not None:
        t.hints.consulted |= exact.origins
        return max(int(exact.value), 0)
    hints = [t.hints.of(-bound) for bound in affine.lower_bounds(-extent, keep=t.hints.__contains__)]
    t.hints.consulted.update(*(hint.origins for hint in hints if hint))
    most: int = min((hint.value for hint in hints if hint), default=otherwise)
    return max(most, 0) if most < _NO_REAL_BOUND else otherwise


def _size(t: Trace, value: Value) -> int:
    return math.prod(_at_most(t, extent, _UNKNOWN_EXTENT) for extent in value.shape)


def _traffic(t: Trace, value: Value) -> float:
    return _size(t, value) * value.dtype.itemsize * _PER_BYTE


def _iterations(t: Trace, op: Op, guess: int) -> float:
    if op.name != "scf.for":
        return {"scf.while": guess, "func.define": guess, "scf.if": 0.5}.get(op.name, 1)
    count = _at_most(t, op.attrs["count"], guess)
    return count if count < 1 << 48 else guess
