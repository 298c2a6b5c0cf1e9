"""NumPy's elementwise functions. One entry here is all that a new one needs.

Operands arrive already promoted to the dtypes of the ufunc's own loop.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.dialects import half
from jitmlir.dialects.expansion import Expander, elementwise, expands
from jitmlir.dialects.probes import is_invalid
from jitmlir.ir.core import Value
from jitmlir.ir.flags import DIVIDE, INVALID, OVERFLOW
from jitmlir.ir.types import BOOL, FLOAT16, FLOAT32, INT32, INT64, UINT8, UINT64, DType


def _same(b: Expander, x: Value) -> Value:
    return x


# Arithmetic

elementwise(np.add, float="arith.addf", int="arith.addi", bool="arith.ori")
elementwise(np.subtract, float="arith.subf", int="arith.subi")
elementwise(np.multiply, float="arith.mulf", int="arith.muli", bool="arith.andi")
elementwise(np.divide, float="arith.divf")
elementwise(np.negative, float="arith.negf", int=lambda b, x: b.subtract(0, x))
elementwise(np.positive, all=_same)
elementwise(np.conjugate, all=_same)
elementwise(np.square, all=lambda b, x: b.multiply(x, x))
elementwise(np.reciprocal, float=lambda b, x: b.divide(1, x))
elementwise(np.sqrt, float="math.sqrt")
elementwise(np.power, float="math.pow", int="math.ipowi")
elementwise(np.float_power, float="math.pow")
elementwise(np.absolute, exact=_same, float="math.absf", signed=lambda b, x: b.maximum(x, b.negative(x)))
elementwise(np.fabs, float="math.absf")
elementwise(np.copysign, float="math.copysign")
elementwise(np.floor, exact=_same, float="math.floor")
elementwise(np.ceil, exact=_same, float="math.ceil")
elementwise(np.trunc, exact=_same, float="math.trunc")
elementwise(np.rint, float="math.roundeven")
elementwise(np.gcd, int=lambda b, x, y: b.primitive("math.gcd", b.absolute(x), b.absolute(y)))


@expands(np.lcm, "int")
def lcm(b: Expander, x: Value, y: Value) -> Value:
    divisor = b.primitive("arith.maxui", b.gcd(x, y), 1)
    return b.multiply(b.primitive("arith.divui", b.absolute(x), divisor), b.absolute(y))


@expands(np.sign)
def sign(b: Expander, x: Value) -> Value:
    if x.dtype.kind == "f":
        return b.where(b.compare("one", x, 0), b.copysign(1, x), b.absolute(x))
    return b.minimum(x, 1) if x.dtype.kind == "u" else b.maximum(b.minimum(x, 1), -1)


@expands(np.heaviside, "float")
def heaviside(b: Expander, x: Value, at_zero: Value) -> Value:
    return b.where(b.equal(x, 0), at_zero, b.maximum(b.sign(x), 0))


# Division that rounds down


def _safe_divisor(b: Expander, x: Value, y: Value) -> tuple[Value, Value]:
    """A divisor on which the CPU does not trap, and where the division overflows."""
    by_zero = b.equal(y, 0)
    if y.constant is not None and y.constant > 0:
        return y, b.like(by_zero, False)
    b.signal(by_zero, DIVIDE)
    if x.dtype.kind == "u":
        return b.where(by_zero, 1, y), b.like(by_zero, False)
    overflows = b.bitwise_and(b.equal(x, np.iinfo(x.dtype).min), b.equal(y, -1))
    return b.where(b.bitwise_or(by_zero, overflows), 1, y), overflows


def _rounded_the_wrong_way(b: Expander, remainder: Value, divisor: Value) -> Value:
    return b.bitwise_and(b.not_equal(remainder, 0), b.not_equal(b.less(remainder, 0), b.less(divisor, 0)))


def _power_of_two(y: Value) -> bool:
    return y.dtype.kind != "f" and y.constant is not None and y.constant > 0 and y.constant.bit_count() == 1


@expands(np.floor_divide, "int")
def floor_divide_integers(b: Expander, x: Value, y: Value) -> Value:
    if _power_of_two(y):
        return b.right_shift(x, y.constant.bit_length() - 1)
    divisor, overflows = _safe_divisor(b, x, y)
    if x.dtype.kind == "u":
        return b.where(b.equal(y, 0), 0, b.primitive("arith.divui", x, divisor))
    b.signal(overflows, OVERFLOW)
    quotient = b.primitive("arith.divsi", x, divisor)
    too_high = _rounded_the_wrong_way(b, b.subtract(x, b.multiply(quotient, divisor)), divisor)
    return b.where(b.equal(y, 0), 0, b.subtract(quotient, b.astype(too_high, dtype=x.dtype)))


@expands(np.floor_divide, "float")
def floor_divide_floats(b: Expander, x: Value, y: Value) -> Value:
    by_zero = b.equal(y, 0)
    remainder = b.fmod(b.where(by_zero, 0, x), b.where(by_zero, 1, y))
    exact = b.divide(b.subtract(x, remainder), y)
    quotient = b.where(by_zero, 0, exact)
    quotient = b.subtract(quotient, b.astype(_rounded_the_wrong_way(b, remainder, y), dtype=x.dtype))
    whole = b.floor(quotient)
    whole = b.add(whole, b.astype(b.greater(b.subtract(quotient, whole), 0.5), dtype=x.dtype))
    zero = b.multiply(b.copysign(0, x), b.copysign(1, y))
    return b.where(by_zero, exact, b.where(b.equal(quotient, 0), zero, whole))


elementwise(
    np.fmod,
    float="math.fmod",
    signed=lambda b, x, y: b.primitive("arith.remsi", x, _safe_divisor(b, x, y)[0]),
    unsigned=lambda b, x, y: b.primitive("arith.remui", x, _safe_divisor(b, x, y)[0]),
)


@expands(np.remainder)
def remainder(b: Expander, x: Value, y: Value) -> Value:
    if _power_of_two(y):
        return b.bitwise_and(x, y.constant - 1)
    truncated = b.fmod(x, y)
    result = b.add(truncated, b.where(_rounded_the_wrong_way(b, truncated, y), y, 0))
    return b.where(b.equal(truncated, 0), b.copysign(0, y), result) if x.dtype.kind == "f" else result


# Bits and logic

elementwise(np.bitwise_and, exact="arith.andi")
elementwise(np.bitwise_or, exact="arith.ori")
elementwise(np.bitwise_xor, exact="arith.xori")
elementwise(np.invert, exact=lambda b, x: b.bitwise_xor(x, -1))
elementwise(
    np.bitwise_count, int=lambda b, x: b.astype(b.primitive("math.ctpop", b.absolute(x)), dtype=UINT8)
)
elementwise(np.logical_not, all=lambda b, x: b.equal(x, 0))
elementwise(np.logical_and, all=lambda b, x, y: b.bitwise_and(b.not_equal(x, 0), b.not_equal(y, 0)))
elementwise(np.logical_or, all=lambda b, x, y: b.bitwise_or(b.not_equal(x, 0), b.not_equal(y, 0)))
elementwise(np.logical_xor, all=lambda b, x, y: b.bitwise_xor(b.not_equal(x, 0), b.not_equal(y, 0)))
elementwise(np.where, all=lambda b, condition, x, y: b.primitive("arith.select", condition, x, y))


def _shift(b: Expander, primitive: str, x: Value, count: Value) -> Value:
    """LLVM leaves a shift by the width or more undefined; NumPy shifts everything out."""
    width = x.dtype.itemsize * 8
    shifted = b.primitive(primitive, x, b.primitive("arith.minui", count, width - 1))
    return shifted if primitive == "arith.shrsi" else b.where(b.compare("ult", count, width), shifted, 0)


elementwise(np.left_shift, int=lambda b, x, n: _shift(b, "arith.shli", x, n))
elementwise(
    np.right_shift,
    signed=lambda b, x, n: _shift(b, "arith.shrsi", x, n),
    unsigned=lambda b, x, n: _shift(b, "arith.shrui", x, n),
)

# Comparisons


def _comparison(ufunc: np.ufunc, relation: str) -> None:
    @expands(ufunc)
    def compare(b: Expander, x: Value, y: Value) -> Value:
        if x.dtype.kind == "f":
            return b.compare("une" if relation == "ne" else f"o{relation}", x, y)
        prefix = "" if relation in ("eq", "ne") else "s" if x.dtype.kind == y.dtype.kind == "i" else "u"
        if x.dtype == y.dtype:
            return b.compare(prefix + relation, x, y)
        # int64 against uint64: a negative number is below every unsigned one.
        signed, if_negative = (x, ufunc(-1, 0)) if x.dtype.kind == "i" else (y, ufunc(0, -1))
        as_unsigned = b.compare(prefix + relation, b.astype(x, dtype=UINT64), b.astype(y, dtype=UINT64))
        return b.where(b.less(signed, 0), bool(if_negative), as_unsigned)


_comparison(np.equal, "eq")
_comparison(np.not_equal, "ne")
_comparison(np.less, "lt")
_comparison(np.less_equal, "le")
_comparison(np.greater, "gt")
_comparison(np.greater_equal, "ge")

elementwise(np.isnan, all=lambda b, x: b.not_equal(x, x))
elementwise(np.isinf, exact=lambda b, x: b.isnan(x), float=lambda b, x: b.equal(b.absolute(x), math.inf))
elementwise(np.isfinite, exact=lambda b, x: b.equal(x, x), float=lambda b, x: b.less(b.absolute(x), math.inf))
elementwise(np.signbit, float=lambda b, x: b.less(b.copysign(1, x), 0))


def _extremum(ufunc: np.ufunc, which: str, keeps_nan: bool) -> None:
    def of_floats(b: Expander, x: Value, y: Value) -> Value:
        wins = b.greater(x, y) if which == "max" else b.less(x, y)
        return b.where(b.bitwise_or(wins, b.isnan(x if keeps_nan else y)), x, y)

    elementwise(ufunc, exact=f"arith.{which}ui", signed=f"arith.{which}si", float=of_floats)


_extremum(np.maximum, "max", keeps_nan=True)
_extremum(np.minimum, "min", keeps_nan=True)
_extremum(np.fmax, "max", keeps_nan=False)
_extremum(np.fmin, "min", keeps_nan=False)

# Transcendental functions

for _name in ("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt", "hypot", "nextafter"):
    elementwise(getattr(np, _name), float=f"math.{_name}")
for _name in ("sin", "cos", "tan", "sinh", "cosh", "tanh"):
    elementwise(getattr(np, _name), float=f"math.{_name}")
    elementwise(getattr(np, f"arc{_name}"), float=f"math.a{_name}")
elementwise(np.arctan2, float="math.atan2")


def _ratio(x: Value, numerator: float, denominator: float) -> float:
    """NumPy works its constants out in the operand's own precision."""
    return float(x.dtype.type(numerator) / x.dtype.type(denominator))


for _name in ("radians", "deg2rad"):
    elementwise(getattr(np, _name), float=lambda b, x: b.multiply(x, _ratio(x, math.pi, 180)))
for _name in ("degrees", "rad2deg"):
    elementwise(getattr(np, _name), float=lambda b, x: b.multiply(x, _ratio(x, 180, math.pi)))


def _minus_distance(b: Expander, x: Value, y: Value) -> Value:
    """-|x - y|, which is 0 for equal infinities."""
    same = b.equal(x, y)
    if is_invalid(np.logaddexp, 0.0, math.nan):
        b.signal(b.compare("uno", x, y), INVALID)
    return b.negative(b.absolute(b.subtract(b.where(same, 0, x), b.where(same, 0, y))))


@expands(np.logaddexp, "float")
def logaddexp(b: Expander, x: Value, y: Value) -> Value:
    return b.add(b.maximum(x, y), b.log1p(b.exp(_minus_distance(b, x, y))))


@expands(np.logaddexp2, "float")
def logaddexp2(b: Expander, x: Value, y: Value) -> Value:
    excess = b.log1p(b.exp2(_minus_distance(b, x, y)))
    return b.add(b.maximum(x, y), b.multiply(excess, math.log2(math.e)))


# Casts


@expands(np.ndarray.astype)
def astype(b: Expander, x: Value, dtype: DType) -> Value:
    source = x.dtype
    if dtype == source:
        return x
    if dtype == BOOL:
        return b.not_equal(x, 0)
    if dtype == FLOAT16:
        return half.narrow(b, x if source.kind == "f" else b.astype(x, dtype=FLOAT32))
    if dtype.kind == "f" and source.kind == "f":
        return b.primitive(
            "arith.extf" if dtype.itemsize > source.itemsize else "arith.truncf", x, dtype=dtype
        )
    if dtype.kind == "f":
        return b.primitive("arith.sitofp" if source.kind == "i" else "arith.uitofp", x, dtype=dtype)
    if source.kind == "f":
        return _float_to_integer(b, x, dtype)
    if source == BOOL or dtype.itemsize > source.itemsize:
        return b.primitive("arith.extsi" if source.kind == "i" else "arith.extui", x, dtype=dtype)
    return b.primitive(
        "arith.trunci" if dtype.itemsize < source.itemsize else "arith.bitcast", x, dtype=dtype
    )


def _float_to_integer(b: Expander, x: Value, dtype: DType) -> Value:
    """Out of range, C leaves this undefined. These are the steps that C compilers take."""
    if dtype != UINT64:
        through = INT32 if np.can_cast(dtype, INT32) else INT64
        return b.astype(b.primitive("arith.fptosi", x, dtype=through), dtype=dtype)
    high = b.greater_equal(x, 2.0**63)
    low_bits = b.astype(b.subtract(x, b.where(high, b.like(x, 2.0**63), 0)), dtype=INT64)
    return b.bitwise_xor(b.astype(low_bits, dtype=UINT64), b.left_shift(b.astype(high, dtype=UINT64), 63))


# Reductions


def _extreme(dtype: DType, top: bool) -> Any:
    if dtype.kind in "bf":
        return top if dtype.kind == "b" else math.inf if top else -math.inf
    return np.iinfo(dtype).max if top else np.iinfo(dtype).min


#: The ops that can reduce an axis, each with the value that a reduction starts from.
IDENTITIES: dict[str, Callable[[DType], Any]] = {
    "np.add": lambda dtype: 0,
    "np.multiply": lambda dtype: 1,
    "np.maximum": lambda dtype: _extreme(dtype, top=False),
    "np.minimum": lambda dtype: _extreme(dtype, top=True),
    "np.fmax": lambda dtype: math.nan if dtype.kind == "f" else _extreme(dtype, top=False),
    "np.fmin": lambda dtype: math.nan if dtype.kind == "f" else _extreme(dtype, top=True),
    "np.logical_and": lambda dtype: True,
    "np.logical_or": lambda dtype: False,
    "np.logical_xor": lambda dtype: False,
    "np.bitwise_and": lambda dtype: ~dtype.type(0),
    "np.bitwise_or": lambda dtype: 0,
    "np.bitwise_xor": lambda dtype: 0,
}
