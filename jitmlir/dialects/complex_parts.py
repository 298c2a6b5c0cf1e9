"""Complex ops in terms of real ones. One entry here is all that a new one needs.

Every lane computes every case, so the operands of a case that does not apply are replaced by ones
that raise no flag.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from jitmlir.dialects.probes import is_invalid
from jitmlir.ir import types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.types import BOOL, DType

F = TypeVar("F", bound=Callable[..., Any])


def _operator(name: str, dtype: DType | None = None) -> Callable[..., Real]:
    return lambda *operands: _apply(name, *operands, dtype=dtype)


class Real:
    """A real or boolean value, with operators that build `np.*` ops."""

    def __init__(self, b: Builder, value: Value) -> None:
        self.b, self.value = b, value

    def like(self, number: float) -> Real:
        return Real(self.b, self.b.constant(number, types.scalar(self.value.dtype)))

    __add__, __sub__, __neg__ = _operator("np.add"), _operator("np.subtract"), _operator("np.negative")
    __mul__, __truediv__, __abs__ = _operator("np.multiply"), _operator("np.divide"), _operator("np.absolute")
    __and__, __or__ = _operator("np.bitwise_and"), _operator("np.bitwise_or")
    __invert__ = _operator("np.invert")
    __lt__, __gt__ = _operator("np.less", BOOL), _operator("np.greater", BOOL)
    __ge__, equals = _operator("np.greater_equal", BOOL), _operator("np.equal", BOOL)


def _apply(name: str, *operands: Real | float, dtype: DType | None = None) -> Real:
    """A Python number takes the dtype of its neighbours."""
    model = next(x for x in reversed(operands) if isinstance(x, Real))
    values = [(x if isinstance(x, Real) else model.like(x)).value for x in operands]
    return Real(model.b, model.b.elementwise(name, values, dtype))


_where, _copysign, _muladd = _operator("np.where"), _operator("np.copysign"), _operator("math.muladd")
_sqrt, _exp, _sin, _cos = (_operator(f"np.{name}") for name in ("sqrt", "exp", "sin", "cos"))
_log, _log1p, _arctan2 = (_operator(f"np.{name}") for name in ("log", "log1p", "arctan2"))
_isnan, _isinf, _isfinite = (_operator(f"np.{name}", BOOL) for name in ("isnan", "isinf", "isfinite"))


class Complex(NamedTuple):
    re: Real
    im: Real


#: By the name of the op. Each takes a `Complex` or a `Real` for each operand, then the op's attributes.
COMPLEX: dict[str, Callable[..., Complex | Real]] = {
    "complex.create": Complex,
    "complex.re": lambda z: z.re,
    "complex.im": lambda z: z.im,
    "np.positive": lambda z: z,
    "np.negative": lambda z: Complex(-z.re, -z.im),
    "np.conjugate": lambda z: Complex(z.re, -z.im),
    "np.add": lambda z, w: Complex(z.re + w.re, z.im + w.im),
    "np.subtract": lambda z, w: Complex(z.re - w.re, z.im - w.im),
    "np.rint": lambda z: Complex(_apply("np.rint", z.re), _apply("np.rint", z.im)),
    "np.equal": lambda z, w: z.re.equals(w.re) & z.im.equals(w.im),
    "np.not_equal": lambda z, w: ~(z.re.equals(w.re) & z.im.equals(w.im)),
    "np.logical_not": lambda z: _is_zero(z),
    "np.isnan": lambda z: _isnan(z.re) | _isnan(z.im),
    "np.isinf": lambda z: _isinf(z.re) | _isinf(z.im),
    "np.isfinite": lambda z: _isfinite(z.re) & _isfinite(z.im),
}


def _splits(name: str) -> Callable[[F], F]:
    def declare(entry: F) -> F:
        COMPLEX[name] = entry
        return entry

    return declare


def _is_zero(z: Complex) -> Real:
    return z.re.equals(0) & z.im.equals(0)


@_splits("np.where")
def where(condition: Real, z: Complex, w: Complex, **attrs: Any) -> Complex:
    b, pairs = condition.b, zip(z, w, strict=True)
    return Complex(
        *(Real(b, b.elementwise("np.where", (condition.value, x.value, y.value), **attrs)) for x, y in pairs)
    )


@_splits("np.astype")
def astype(z: Complex | Real, dtype: DType) -> Complex | Real:
    if isinstance(z, Real):
        re = Real(z.b, z.b.cast(z.value, types.part_of(dtype)))
        return Complex(re, re.like(0))
    if dtype == BOOL:
        return ~_is_zero(z)
    return Complex(*(Real(x.b, x.b.cast(x.value, types.part_of(dtype))) for x in z))


# Arithmetic


def _unfused_product(z: Complex, w: Complex) -> Complex:
    return Complex(z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re)


@_splits("np.multiply")
def multiply(z: Complex, w: Complex) -> Complex:
    """NumPy's loop over arrays fuses these very steps where the CPU can. Its scalars do not."""
    if z.re.value.type.kind == w.re.value.type.kind == "scalar":
        return _unfused_product(z, w)
    return Complex(_muladd(z.re, w.re, -(z.im * w.im)), _muladd(z.re, w.im, z.im * w.re))


@_splits("np.square")
def square(z: Complex) -> Complex:
    return multiply(z, z)


def _by_size(w: Complex) -> tuple[Real, Real, Real]:
    """Whether the real part is the larger, then the larger part and the smaller."""
    is_wide = abs(w.re) >= abs(w.im)
    return is_wide, _where(is_wide, w.re, w.im), _where(is_wide, w.im, w.re)


def _ratio(smaller: Real, larger: Real) -> Real:
    if is_invalid(np.reciprocal, complex(math.nan, 1)):
        has_nan = _isnan(smaller) | _isnan(larger)
        return _where(has_nan, 0, smaller) / _where(has_nan, 0, larger)
    return smaller / larger


@_splits("np.divide")
def divide(z: Complex, w: Complex) -> Complex:
    """Smith's method. By zero, each part is scaled by an infinity, which warns if it makes a new one."""
    is_wide, larger, smaller = _by_size(w)
    by_zero = _is_zero(w)
    ratio = _ratio(smaller, _where(by_zero, 1, larger))
    warns = (_isfinite(z.re) & ~z.re.equals(0)) | (_isfinite(z.im) & ~z.im.equals(0))
    scale = _where(by_zero & ~warns, math.inf, ratio.like(1)) / _where(by_zero, 0, larger + smaller * ratio)
    first, second = _where(is_wide, z.re, z.im), _where(is_wide, z.im, z.re)
    turned = _where(by_zero, 0, first) * ratio
    re = first + _where(by_zero, 0, second) * ratio
    im = _where(is_wide, second, turned) - _where(is_wide, turned, second)
    return Complex(re * scale, im * scale)


@_splits("np.reciprocal")
def reciprocal(z: Complex) -> Complex:
    is_wide, larger, smaller = _by_size(z)
    ratio = _ratio(smaller, larger)
    divisor = larger + smaller * ratio
    with np.errstate(all="ignore"):  # newer releases give an infinity for zero
        under_real = _where(_is_zero(z), 0, divisor) if np.isinf(np.reciprocal(0j)) else divisor
    return Complex(_where(is_wide, 1, ratio) / under_real, -_where(is_wide, ratio, 1) / divisor)


@_splits("complex.powi")
def whole_power(z: Complex, exponent: int) -> Complex:
    """To a positive power, in the order of NumPy's own products, which decides where a NaN comes up."""
    if exponent <= 3:
        result = z
        for _ in range(exponent - 1):
            result = _unfused_product(z, result)
    else:
        result, power = Complex(z.re.like(1), z.re.like(0)), z
        for position, bit in enumerate(reversed(f"{exponent:b}")):
            power = _unfused_product(power, power) if position else power
            result = _unfused_product(result, power) if bit == "1" else result
    return where(_is_zero(z), Complex(z.re.like(0), z.re.like(0)), result)


# Magnitudes


class _Scaled(NamedTuple):
    """The magnitude of a number, after scaling it by a power of two so that its squares are in range."""

    magnitude: Real  # NaN if either part is
    factor: Real
    is_large: Real
    is_small: Real
    shift: int

    def pick(self, if_large: float, if_small: float, otherwise: float) -> Real:
        return _where(self.is_large, if_large, _where(self.is_small, if_small, self.factor.like(otherwise)))


def _scaled(z: Complex) -> _Scaled:
    limit, shift = (2.0**40, 88) if z.re.value.dtype.itemsize == 4 else (2.0**400, 600)
    x, y = abs(z.re), abs(z.im)
    is_large, is_small = (x > limit) | (y > limit), (x < 1 / limit) & (y < 1 / limit)
    factor = _where(is_large, 2.0**-shift, _where(is_small, 2.0**shift, x.like(1)))
    x, y = x * factor, y * factor
    return _Scaled(_sqrt(_muladd(x, x, y * y)), factor, is_large, is_small, shift)


def _has_infinity(z: Complex) -> Real:
    return _isinf(z.re) | _isinf(z.im)


@_splits("np.absolute")
def absolute(z: Complex) -> Real:
    """NumPy does not warn if this overflows."""
    scaled = _scaled(z)
    greatest = float(np.finfo(z.re.value.dtype).max) * 2.0**-scaled.shift
    is_infinite = _has_infinity(z) | (scaled.is_large & (scaled.magnitude > greatest))
    undo = scaled.pick(2.0**scaled.shift, 2.0**-scaled.shift, 1)
    return _where(is_infinite, math.inf, scaled.magnitude) * undo


@_splits("np.sqrt")
def sqrt(z: Complex) -> Complex:
    scaled, is_steep = _scaled(z), _isinf(z.im)
    undo = scaled.pick(2.0 ** (scaled.shift // 2), 2.0 ** (-scaled.shift // 2), 1)
    larger = _sqrt((abs(z.re) * scaled.factor + scaled.magnitude) * 0.5) * undo
    larger = _where(_has_infinity(z), math.inf, larger)
    smaller = abs(z.im) / _where(is_steep | larger.equals(0), 1, larger * 2)
    is_left = z.re < 0
    return Complex(_where(is_left, smaller, larger), _copysign(_where(is_left, larger, smaller), z.im))


# Transcendental functions


@_splits("np.exp")
def exp(z: Complex) -> Complex:
    has_angle, is_real = _isfinite(z.im), z.im.equals(0)
    vanishes = z.re.equals(-math.inf) & ~has_angle
    angle = _where(vanishes, _copysign(0, z.im), z.im)
    if is_invalid(np.exp, complex(1, math.nan)):  # as are the sine and the cosine of an infinity
        lone_nan = (_isfinite(z.re) & _isnan(z.im)) | (_isnan(z.re) & has_angle & ~is_real)
        angle = _where(lone_nan, math.inf, angle)
    power = _where(has_angle | ~_isfinite(z.re), z.re, 0)
    # The product may be in range when the exponential is not, so a large one is applied in two halves.
    is_large = power > math.floor(math.log(np.finfo(z.re.value.dtype).max))
    first = _exp(_where(is_large, power * 0.5, power))
    second = _where(is_large, first, 1)
    re = _where(z.re.equals(math.inf) & ~has_angle, 1, _cos(angle)) * first * second
    return Complex(re, _sin(angle) * _where(is_real, 1, first) * _where(is_real, 1, second))


@_splits("np.log")
def log(z: Complex) -> Complex:
    scaled, (_, larger, smaller) = _scaled(z), _by_size(z)
    offset = scaled.shift * math.log(2)
    far = _log(_where(_has_infinity(z), math.inf, scaled.magnitude)) + scaled.pick(offset, -offset, 0)
    # Near the unit circle, the rounding of the magnitude would be all that its logarithm shows.
    is_near = (abs(larger) > 0.5) & (abs(larger) < 2) & _isfinite(smaller)
    larger, smaller = _where(is_near, larger, 1), _where(is_near, smaller, 0)
    near = _log1p(_muladd(smaller, smaller, (larger - 1) * (larger + 1))) * 0.5
    return Complex(_where(is_near, near, far), _arctan2(z.im, z.re))


def involves_complex(op: Op) -> bool:
    return any(value.dtype.kind == "c" for value in (*op.operands, *op.results))


def split_op(b: Builder, op: Op, operands: Sequence[Sequence[Value]]) -> list[Value]:
    """The parts of an op's result, from the one or two parts of each operand."""
    reals = [[Real(b, part) for part in parts] for parts in operands]
    options = {"dtype": op.result.dtype} if op.name == "np.astype" else dict(op.attrs)
    options.pop("filler", None)  # a hint for real ops
    result = COMPLEX[op.name](*(Complex(*x) if len(x) == 2 else x[0] for x in reals), **options)
    return [result.value] if isinstance(result, Real) else [part.value for part in result]
