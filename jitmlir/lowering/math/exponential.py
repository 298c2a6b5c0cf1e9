"""Exponentials and hyperbolic functions, from `x = n log(2) + r`. None of them branches."""

from __future__ import annotations

import math

from jitmlir.ir.llvm import Val
from jitmlir.lowering.math.coefficients import EXPM1, LN2, TANH
from jitmlir.lowering.math.floats import (
    Whole,
    at_most,
    clamp,
    format_of,
    from_bits,
    horner,
    magnitude,
    muladd,
    nearest_whole,
    polynomial,
    replace,
    with_sign,
)
from jitmlir.targets.target import Target

_LN2 = math.log(2)


def saturation(x: Val) -> float:
    """An argument beyond which `exp` and `exp2` are surely zero or infinite, yet `scale` works."""
    return 1.25 * format_of(x).bias


def reduce(x: Val) -> tuple[Whole, Val]:
    """`n`, and exactly what is left of `x` after `n` times the first piece of log(2)."""
    n = nearest_whole(x, 1 / _LN2)
    return n, muladd(n.value, -LN2[x.scalar][0], x)


def scale(target: Target, x: Val, n: Whole, argument: Val | None = None) -> Val:
    """`x * 2 ** n`, or else `argument` where that is +inf or NaN, for which overflow would be false."""

    def unless_unbounded(value: Val) -> Val:
        return value if argument is None else argument.compare("ueq", math.inf).select(argument, value)

    if (floats := target.floats) and floats.suits(x):
        return floats.scale(x, unless_unbounded(n.value))
    # 2 ** n may be out of range. Half of it goes straight into the exponent of x, where there is room.
    form = format_of(x)
    half = n.low_bits.binary("lshr", 1) << form.fraction_bits
    rest = from_bits(n.power_of_two().bits() - half)
    return from_bits(x.bits() + half) * unless_unbounded(rest)


def zero_if_vanishing(target: Target, x: Val, n: Whole) -> Val:
    """`x`, or zero where scaling would give that anyway: AVX-512 underflows ten times slower."""
    if not (target.floats and target.floats.suits(x)):
        return x
    form = format_of(x)
    vanishes = n.value.bits().compare("ugt", form.encode(-(form.bias + form.fraction_bits)))
    return replace(x, vanishes, 0.0)


def reduced_exp(r: Val) -> Val:
    """`exp(r)`, for `|r|` up to half of log(2)."""
    return muladd(muladd(polynomial(r, EXPM1), r, 1.0), r, 1.0)


def _scaled_exp(target: Target, r: Val, n: Whole, argument: Val) -> Val:
    return scale(target, zero_if_vanishing(target, reduced_exp(r), n), n, argument)


def exp(target: Target, x: Val) -> Val:
    n, r_high = reduce(clamp(x, -saturation(x), saturation(x)))
    r = muladd(n.value, -LN2[x.scalar][1], r_high)
    return _scaled_exp(target, r, n, x)


def exp2(target: Target, x: Val) -> Val:
    bounded = clamp(x, -saturation(x), saturation(x))
    n = nearest_whole(bounded)
    return _scaled_exp(target, (bounded - n.value) * _LN2, n, x)


def _vanishing_power(n: Whole, times: int) -> Val:
    """`2 ** (-times * n)`, held at a negligible size before it leaves the range."""
    held = nearest_whole(clamp(n.value, -60.0, 60.0))
    return held.power_of_two(-times)


def expm1(target: Target, x: Val) -> Val:
    n, r_high = reduce(clamp(x, -40.0, saturation(x)))
    r_low = n.value * -LN2[x.scalar][1]
    r = r_high + r_low
    # The terms that cancel are added first, and exactly.
    head = (1.0 - _vanishing_power(n, 1)) + r_high
    tail = muladd(r * r, polynomial(r, EXPM1), r_low)
    return with_sign(scale(target, head + tail, n, x), x)


def _hyperbolic(target: Target, a: Val, sign: float) -> Val:
    """`(exp(a) + sign * exp(-a)) / 2` for `a >= 0`, from cosh(r) and sinh(r) with no division."""
    n, r_high = reduce(clamp(a, -1.0, saturation(a)))
    r_low = n.value * -LN2[a.scalar][1]
    r = r_high + r_low
    square = r * r
    cosh_tail = square * horner(square, EXPM1[a.scalar][0::2])
    sinh_tail = muladd(square * r, horner(square, EXPM1[a.scalar][1::2]), r_low)
    mirror = _vanishing_power(n, 2)
    of_cosh, of_sinh = muladd(mirror, sign / 2, 0.5), muladd(mirror, -sign / 2, 0.5)
    rounded_off = muladd(mirror, sign / 2, 0.5 - of_cosh)
    tail = muladd(of_cosh, cosh_tail, muladd(of_sinh, sinh_tail, rounded_off))
    return scale(target, muladd(of_sinh, r_high, of_cosh) + tail, n, a)


def sinh(target: Target, x: Val) -> Val:
    return with_sign(_hyperbolic(target, magnitude(x), -1.0), x)


def cosh(target: Target, x: Val) -> Val:
    return _hyperbolic(target, magnitude(x), 1.0)


def tanh(target: Target, x: Val) -> Val:
    """One polynomial gives t = tanh(r), and with it exp(2 a) = 4 ** n (1 + t) / (1 - t)."""
    a = at_most(magnitude(x), 20.0)
    # Off centre, so that n is 0 until tanh reaches 1/2 and the last subtraction stops cancelling.
    n = nearest_whole(a - (0.55 - _LN2 / 2), 1 / _LN2)
    r = muladd(n.value, -_LN2, a)
    square = r * r
    t = muladd(square * r, polynomial(square, TANH), r)
    complement = 1.0 - t
    far = muladd(complement / muladd(n.power_of_two(2), 1.0 + t, complement), -2.0, 1.0)
    return with_sign(n.value.eq(0.0).select(t, far), x)
