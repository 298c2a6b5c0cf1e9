"""Folds constants, and applies those identities that hold for every NaN, infinity and signed zero."""

from __future__ import annotations

import math

import numpy as np

from jitmlir.dialects.arith import SMALL_EXPONENTS, is_small_power
from jitmlir.dialects.expansion import ELEMENTWISE, evaluate
from jitmlir.ir import affine, maps, types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.memory import Memory
from jitmlir.ir.rewrite import Rules, rewrite
from jitmlir.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT32, INT64, UINT8, UINT64
from jitmlir.targets.pipeline import Context

#: These powers round at most once.
_PLAIN_EXPONENTS = range(-1, 3)

_ON_BYTES = {"np.logical_or": "np.bitwise_or", "np.logical_and": "np.bitwise_and"}

_rules, _fastmath_rules = Rules(), Rules()

#: Bools are counted in bytes, so many deep and so many abreast.
_DEEP, _ABREAST = 64, 128


def simplify(function: Op, context: Context) -> None:
    rewrite(function, _rules)
    if context.fastmath:
        rewrite(function, _fastmath_rules)
    _delay_exits(function)


def _delay_exits(function: Op) -> None:
    """An exit keeps nests apart, so one that may wait, and hands nothing over, goes as late as it can."""
    if not any("may_wait" in op.attrs for op in function.walk()):
        return
    memory = Memory(function)

    def shows(op: Op) -> bool:
        is_ordered = any(effect.how == "leave" for effect in op.kind.effects) or op.kind.cycles is not None
        return bool(op.regions) or op.kind.terminator or is_ordered or memory.is_seen(op)

    for region in function.all_regions():
        ops: list[Op] = []
        waiting: list[Op] = []
        for op in region.ops:
            if op.attrs.pop("may_wait", False) and len(op.operands) == 1:
                waiting.append(op)
                continue
            if waiting and shows(op):
                ops += waiting
                waiting.clear()
            ops.append(op)
        region.ops = ops


def _number(b: Builder, number: float, like: Value) -> Value:
    return b.constant(number, types.scalar(like.dtype))


def _shaped(b: Builder, value: Value, like: Value) -> Value:
    return b.splat(value, like.shape) if value.type.kind != like.type.kind else value


@_rules("tensor.view")
def _merge_views(b: Builder, op: Op) -> Value | None:
    (tensor,), index, shape = op.operands, op.attrs["index"], op.result.shape
    if tensor.shape == shape and index == maps.identity(shape):
        return tensor
    if inner := tensor.producer("tensor.view"):
        return b.view(inner.operands[0], maps.compose(inner.attrs["index"], index), shape)
    splat = tensor.producer("tensor.splat")
    return b.splat(splat.operands[0], shape) if splat else None


@_rules(*ELEMENTWISE)
def _work_on_scalars(b: Builder, op: Op) -> Value | None:
    splats = [value.producer("tensor.splat") for value in op.operands]
    if not any(splats):
        return None
    operands = [
        splat.operands[0] if splat else value for splat, value in zip(splats, op.operands, strict=True)
    ]
    return _shaped(b, b.elementwise(op.name, operands, op.result.dtype, **op.attrs), op.result)


@_rules(*ELEMENTWISE)
def _fold(b: Builder, op: Op) -> Value | None:
    numbers = [value.constant for value in op.operands]
    if None in numbers:
        return None
    try:
        with np.errstate(all="raise", under="ignore"):
            return _number(b, evaluate(op, numbers), op.result)
    except (FloatingPointError, ValueError):
        hidden = [b.value("arith.opaque", (value,), value.type) for value in op.operands]
        return b.elementwise(op.name, hidden, op.result.dtype, **op.attrs)


def _is_of_bytes(value: Value, depth: int = 3) -> bool:
    """Whether it comes of bytes in memory by a few steps, so that widening it would be most of the work."""
    if value.type.kind != "tensor" or value.op is None:
        return True
    is_close = depth > 0 and all(_is_of_bytes(one, depth - 1) for one in value.op.operands)
    return value.dtype.itemsize == 1 and is_close


@_rules("tensor.reduce")
def _count_in_bytes(b: Builder, op: Op) -> Value | None:
    """A long line of bools is first folded, a block at a time, into a short one of bytes."""
    (terms,), axes = op.operands, op.attrs["axes"]
    cast, last, block = terms.producer("np.astype"), len(terms.shape) - 1, _DEEP * _ABREAST
    if (
        cast is None
        or op.attrs["combiner"] != "np.add"
        or terms.dtype not in (INT64, UINT64)
        or last not in axes
    ):
        return None
    (source,), (*lines, length) = cast.operands, terms.shape
    if source.dtype != BOOL or not isinstance(length, int) or length < 4 * block or not _is_of_bytes(source):
        return None
    shape = (*lines, length // block, _DEEP, _ABREAST)
    *line, number, fold, lane = maps.identity(shape)
    blocks = b.view(source, (*line, number * block + fold * _ABREAST + lane), shape)
    folded = b.reduce(b.cast(blocks, UINT8), "np.add", (last + 1,))
    total = b.reduce(b.cast(folded, terms.dtype), "np.add", (*axes, last + 1))
    if length % block == 0:
        return total
    *line, place = maps.identity(shape := (*lines, length % block))
    rest = b.view(terms, (*line, place + length // block * block), shape)
    return b.elementwise("np.add", (total, b.reduce(rest, "np.add", axes)))


@_rules("tensor.reduce")
def _count_narrowly(b: Builder, op: Op) -> Value | None:
    """A sum of bools or bytes that cannot overflow 32 bits fits twice as many lanes in a register."""
    (terms,), axes = op.operands, op.attrs["axes"]
    cast, counts = terms.producer("np.astype"), [affine.greatest(terms.shape[axis]) for axis in axes]
    if (
        cast is None
        or op.attrs["combiner"] != "np.add"
        or terms.dtype not in (INT64, UINT64)
        or None in counts
    ):
        return None
    (source,) = cast.operands
    largest = math.prod(count or 0 for count in counts) * (1 if source.dtype == BOOL else 256)
    if source.dtype.itemsize > 1 or largest >= 2**31:
        return None
    return b.cast(b.reduce(b.cast(source, INT32), "np.add", axes), terms.dtype)


@_rules("tensor.reduce")
def _reduce_bools_as_bytes(b: Builder, op: Op) -> Value | None:
    """LLVM carries a vector of bools round a loop lane by lane."""
    (terms,), combiner = op.operands, _ON_BYTES.get(op.attrs["combiner"])
    if terms.dtype != BOOL or combiner is None:
        return None
    return b.cast(b.reduce(b.cast(terms, UINT8), combiner, op.attrs["axes"]), BOOL)


@_rules("np.isnan", "np.isinf", "np.isfinite")
def _integers_are_finite(b: Builder, op: Op) -> Value | None:
    if op.operands[0].dtype.kind not in "biu":
        return None
    answer = b.constant(op.name == "np.isfinite", types.scalar(BOOL))
    return b.splat(answer, op.result.shape) if op.result.type.kind == "tensor" else answer


@_rules("np.positive")
def _drop(b: Builder, op: Op) -> Value:
    return op.operands[0]


@_rules("np.multiply")
def _multiply_by_one(b: Builder, op: Op) -> Value | None:
    left, right = op.operands
    return left if right.constant == 1 else right if left.constant == 1 else None


@_rules("np.divide")
def _divide_by_power_of_two(b: Builder, op: Op) -> Value | None:
    x, divisor = op.operands
    mantissa, exponent = math.frexp(divisor.constant or 0)
    if abs(mantissa) != 0.5 or abs(exponent) > (10 if x.dtype == FLOAT16 else 100):
        return None
    return b.elementwise("np.multiply", (x, _number(b, 1 / divisor.constant, x)), **op.attrs)


@_rules("np.divide")
def _divide_by_zero(b: Builder, op: Op) -> Value | None:
    """LLVM may come to know the dividend too, and would then fold the warning away."""
    x, divisor = op.operands
    if divisor.constant != 0:
        return None
    return b.elementwise(op.name, (x, b.value("arith.opaque", (divisor,), divisor.type)), **op.attrs)


@_fastmath_rules("np.divide")
def _divide_by_scalar(b: Builder, op: Op) -> Value | None:
    x, divisor = op.operands
    if x.type.kind != "tensor" or divisor.type.kind != "scalar" or x.dtype == FLOAT16:
        return None
    return b.elementwise("np.multiply", (x, b.elementwise("np.reciprocal", (divisor,))))


@_rules("np.where")
def _known_choice(b: Builder, op: Op) -> Value | None:
    condition, *choices = op.operands
    return None if condition.constant is None else _shaped(b, choices[not condition.constant], op.result)


def _multiplied_out(b: Builder, op: Op, x: Value) -> Value:
    exponent = int(op.operands[1].constant)
    if exponent == 0:
        return _shaped(b, _number(b, 1, x), op.result)
    result = x = b.elementwise("np.reciprocal", (x,), **op.attrs) if exponent < 0 else x
    for bit in f"{abs(exponent):b}"[1:]:
        result = b.elementwise("np.multiply", (result, result), **op.attrs)
        result = b.elementwise("np.multiply", (result, x), **op.attrs) if bit == "1" else result
    return result


@_rules("np.power")
def _whole_power(b: Builder, op: Op) -> Value | None:
    """Products in doubles round a single as `pow` does. A double's own need lowering's extra precision."""
    x, exponent = op.operands[0], op.operands[1].constant
    if exponent is None or x.dtype == FLOAT16:
        return None
    if exponent in _PLAIN_EXPONENTS if x.dtype.kind == "f" else exponent >= 0:
        return _multiplied_out(b, op, x)
    if x.dtype == FLOAT32 and exponent in SMALL_EXPONENTS:
        return b.cast(_multiplied_out(b, op, b.cast(x, FLOAT64)), FLOAT32)
    return None


@_fastmath_rules("np.power")
def _whole_power_of_double(b: Builder, op: Op) -> Value | None:
    return _multiplied_out(b, op, op.operands[0]) if is_small_power(op) else None


@_rules("np.power")
def _half_power(b: Builder, op: Op) -> Value | None:
    x, exponent = op.operands[0], op.operands[1].constant
    if exponent not in (0.5, 1.5, 2.5, -0.5, -1.5) or x.dtype == FLOAT16:
        return None

    def apply(name: str, *operands: Value) -> Value:
        return b.elementwise(f"np.{name}", operands, **op.attrs)

    # Unlike sqrt, pow disregards the sign of a zero or an infinity.
    lowest = b.elementwise("np.equal", (x, _number(b, -math.inf, x)), BOOL)
    x = apply("where", lowest, _number(b, math.inf, x), apply("add", x, _number(b, 0, x)))
    if exponent == -0.5:
        return apply("reciprocal", apply("sqrt", x))
    x = apply("reciprocal", x) if exponent < 0 else x
    result = apply("sqrt", x)
    for _ in range(int(abs(exponent))):
        result = apply("multiply", result, x)
    return result
