"""The error function and its complements. Like SciPy's, they raise no flags."""

from __future__ import annotations

import math

from jitmlir.ir.llvm import Val
from jitmlir.lowering.math import exponential
from jitmlir.lowering.math.coefficients import (
    ERF,
    ERFC,
    LN2,
    LOG_ERFC,
    NDTR,
)
from jitmlir.lowering.math.floats import (
    Table,
    clamp,
    format_of,
    from_bits,
    is_nan,
    is_negative,
    magnitude,
    muladd,
    nearest_whole,
    polynomial,
    rational,
    with_sign,
)
from jitmlir.targets.target import Target

#: From here on erf rounds to one, and erfc and ndtr's tail round to zero.
_ERF_END = {"float": 4.0, "double": 6.0}
_ERFC_END = {"float": 10.25, "double": 27.5}
_NDTR_END = {"float": 14.5, "double": 39.0}


def erf(target: Target, x: Val) -> Val:
    a = clamp(magnitude(x), -1.0, _ERF_END[x.scalar])
    result = x.fn.variable(muladd(a, polynomial(a * a, ERF), a))
    far = a.bits() >= format_of(x).encode(1.0)
    with x.fn.when(far.any()):
        n, r_high = exponential.reduce(polynomial(a - 1.0, LOG_ERFC))
        near_one = exponential.reduced_exp(muladd(n.value, -LN2[x.scalar][1], r_high))
        complement = muladd(near_one, -n.power_of_two(), 1.0)
        result.set(is_nan(x).select(x, far.select(complement, result.get())))
    return with_sign(result.get(), x)


def _gaussian_tail(
    target: Target, x: Val, end: float, rate: float, line: tuple[float, float], table: Table
) -> Val:
    """`exp(-rate a^2) / D(a)` for `a = |x|`. D is nearly a line, so its curve's error hardly counts."""
    a = clamp(magnitude(x), -1.0, end)
    intercept, slope = line
    divisor = muladd(a, slope, muladd(a, rational(a, table), intercept))
    # The exponential would magnify the rounding of the square. That of the upper half of the bits is exact.
    high = from_bits(a.bits() & -(1 << (format_of(x).fraction_bits + 2) // 2))
    ln2_high, ln2_low = (piece / rate for piece in LN2[x.scalar])
    n = nearest_whole(a * a, -rate / math.log(2))
    exact = muladd(high, high, n.value * ln2_high)
    r = (exact + muladd(a - high, a + high, n.value * ln2_low)) * -rate
    quotient = exponential.zero_if_vanishing(target, exponential.reduced_exp(r) / divisor, n)
    return is_nan(x).select(x, exponential.scale(target, quotient, n))


def erfc(target: Target, x: Val) -> Val:
    tail = _gaussian_tail(target, x, _ERFC_END[x.scalar], 1.0, (1.0, 1.75), ERFC)
    return is_negative(x).select(2.0 - tail, tail)


def ndtr(target: Target, x: Val) -> Val:
    """The normal distribution function. By way of erfc, its tail would be hundreds of ULP out."""
    tail = _gaussian_tail(target, x, _NDTR_END[x.scalar], 0.5, (2.0, 2.5), NDTR)
    return is_negative(x).select(tail, 1.0 - tail)
