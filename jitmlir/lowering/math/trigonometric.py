"""Trigonometric functions, from `x = n pi / 2 + r`, and their inverses."""

from __future__ import annotations

import math

from jitmlir.ir.llvm import Val
from jitmlir.lowering.math import libm
from jitmlir.lowering.math.coefficients import ASIN, ATAN, COS, HALF_PI, QUARTER_PI, SIN
from jitmlir.lowering.math.floats import (
    Whole,
    at_least,
    at_most,
    flip_sign,
    fma,
    format_of,
    from_bits,
    is_negative,
    magnitude,
    muladd,
    nearest_whole,
    opaque,
    polynomial,
    replace,
    with_sign,
)
from jitmlir.targets.target import Target

#: Up to here, three pieces of pi / 2 leave `r` accurate and within the polynomials' interval.
_REDUCIBLE = {"float": 2.0**17, "double": 2.0**40}


def _reduce(x: Val) -> tuple[Val, Whole, Val, Val]:
    """The lanes that are too large; for the others `n`, `r`, and the exact first step towards `r`."""
    first, second, third = HALF_PI[x.scalar]
    unusual = at_least(magnitude(x), _REDUCIBLE[x.scalar])
    a = replace(magnitude(x), unusual, 0.0)
    n = nearest_whole(a, 2 / math.pi)
    exact = fma(n.value, -first, a)
    return unusual, n, fma(n.value, -third, fma(n.value, -second, exact)), exact


def _reduction_error(n: Val, r: Val, exact: Val) -> Val:
    _, second, third = HALF_PI[r.scalar]
    step = n * second
    rough = exact - step
    lost = ((exact - rough) - step) - fma(n, third, fma(n, second, -step))
    return (rough - r) + lost


def _sin_and_cos(r: Val) -> tuple[Val, Val]:
    square = r * r
    return fma(square * r, polynomial(square, SIN), r), fma(square, polynomial(square, COS), 1.0)


def _is_odd(n: Whole) -> Val:
    return (n.low_bits & 1).ne(0)


def sin(target: Target, x: Val) -> Val:
    unusual, n, r, _ = x.fn.once(("reduced", str(x)), lambda: _reduce(x))
    sine, cosine = x.fn.once(("sine and cosine", str(x)), lambda: _sin_and_cos(r))
    half_turns = n.low_bits << (format_of(x).width - 2)
    return libm.patch("sin", unusual, flip_sign(_is_odd(n).select(cosine, sine), half_turns ^ x.bits()), x)


def cos(target: Target, x: Val) -> Val:
    unusual, n, r, _ = x.fn.once(("reduced", str(x)), lambda: _reduce(x))
    sine, cosine = x.fn.once(("sine and cosine", str(x)), lambda: _sin_and_cos(r))
    half_turns = (n.low_bits + 1) << (format_of(x).width - 2)
    return libm.patch("cos", unusual, flip_sign(_is_odd(n).select(sine, cosine), half_turns), x)


def tan(target: Target, x: Val) -> Val:
    """Sine over cosine, each with its rounding error, which the quotient would otherwise add up."""
    unusual, n, r, exact = _reduce(x)
    r_low = _reduction_error(n.value, r, exact)
    sine, cosine = _sin_and_cos(r)
    square = r * r
    sine_low = fma(r_low, cosine, fma(square * r, polynomial(square, SIN), r - sine))
    cosine_low = fma(-r_low, sine, fma(square, polynomial(square, COS), 1.0 - cosine))

    odd = _is_odd(n)
    top, top_low = odd.select(cosine, sine), odd.select(cosine_low, sine_low)
    bottom, bottom_low = odd.select(sine, cosine), odd.select(sine_low, cosine_low)
    reciprocal = 1.0 / opaque(bottom)
    quotient = top * reciprocal
    residual = fma(-quotient, bottom_low, fma(-quotient, bottom, top) + top_low)
    signs = (n.low_bits << (format_of(x).width - 1)) ^ x.bits()
    return libm.patch("tan", unusual, flip_sign(fma(residual, reciprocal, quotient), signs), x)


def _add_to_octants(octants: Val, head: Val, square: Val, series: Val) -> Val:
    """`octants * pi / 4 + head + head * square * series`, the terms that cancel first."""
    high, low = QUARTER_PI[head.scalar]
    return muladd(octants, high, head) + muladd(head * square, series, octants * low)


def _fold_arcsine(x: Val) -> tuple[Val, Val, Val]:
    """Where `abs(x) > 1/2`, `asin(abs(x)) = pi / 2 - 2 asin(s)`; elsewhere `s = abs(x)`.

    Gives that condition, `s` doubled where it holds, and `s ** 2`. Beyond 1 the root raises the flag.
    """
    a = at_most(magnitude(x), 2.0)
    folded = a.bits() > format_of(x).encode(0.5)
    square = folded.select(muladd(a, -0.5, 0.5), a * a)
    return folded, folded.select(opaque(muladd(a, -2.0, 2.0).intrinsic("sqrt")), a), square


def asin(target: Target, x: Val) -> Val:
    folded, s, square = _fold_arcsine(x)
    high, low = HALF_PI[x.scalar][:2]
    tail = s * square * polynomial(square, ASIN)
    # Where the angle is just under 1, rounding the difference alone would cost a whole ULP.
    difference = high - s
    far = difference + (((high - difference) - s) + (low - tail))
    return with_sign(folded.select(far, s + tail), x)


def acos(target: Target, x: Val) -> Val:
    folded, s, square = _fold_arcsine(x)
    octants = folded.select(is_negative(x).select(4.0, x.like(0.0)), 2.0)
    return _add_to_octants(octants, folded.select(with_sign(s, x), -x), square, polynomial(square, ASIN))


def _angle(y: Val, x: Val, backwards: Val | None = None) -> Val:
    """The angle of the point (x, y) of the first quadrant, or of (-x, y) where `backwards` holds."""
    steep = y.bits() > x.bits()
    small, large = (from_bits(y.bits().intrinsic(pick, x.bits())) for pick in ("smin", "smax"))
    # Near the diagonal, measure from there. Either way the tangent is at most 1/2.
    gap = large - small
    diagonal = magnitude(gap).bits() < small.bits()
    bottom = diagonal.select(large + small, large)
    tangent = diagonal.select(-gap, small) / replace(bottom, large.bits().eq(0), 1.0)

    octants = diagonal.select(1.0, steep.select(2.0, x.like(0.0)))
    if backwards is not None:
        octants, steep = backwards.select(4.0 - octants, octants), steep ^ backwards
    square = tangent * tangent
    return _add_to_octants(octants, steep.select(-tangent, tangent), square, polynomial(square, ATAN))


def atan(target: Target, x: Val) -> Val:
    return with_sign(_angle(magnitude(x), x.like(1.0)), x)


def atan2(target: Target, y: Val, x: Val) -> Val:
    # Only when both are huge can their sum overflow, or their difference be undefined.
    smaller = from_bits(magnitude(y).bits().intrinsic("smin", magnitude(x).bits()))
    unusual = at_least(smaller, 2.0 ** (format_of(x).bias - format_of(x).fraction_bits - 1))
    angle = _angle(replace(magnitude(y), unusual, 0.0), magnitude(x), is_negative(x))
    return libm.patch("atan2", unusual, with_sign(angle, y), y, x)
