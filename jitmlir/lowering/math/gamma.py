"""The logarithm of the gamma function. Like SciPy's, it raises no flags."""

from __future__ import annotations

import math

from jitmlir.ir.llvm import Val, mangled, vector
from jitmlir.lowering.math import libm, logarithm
from jitmlir.lowering.math.coefficients import LGAMMA, LGAMMA_LIMIT, SINPI, STIRLING, STIRLING_CONSTANT
from jitmlir.lowering.math.floats import (
    at_least,
    at_most,
    fma,
    format_of,
    is_nan,
    magnitude,
    muladd,
    polynomial,
    rational,
    replace,
    within,
)
from jitmlir.lowering.math.power import extended_log
from jitmlir.targets.target import Target

_STIRLING_START = 3.0

#: The reflection's error is absolute, so a smaller result than this would lose too many of its bits.
_LEAST_REFLECTED = {"float": 2.0**-20, "double": 0.5}


def _stirling_remainder(x: Val) -> Val:
    """`lgamma(x) - (x - 1/2) (log(x) - 1)`."""
    inverse = 1.0 / x
    return muladd(inverse, polynomial(inverse * inverse, STIRLING), STIRLING_CONSTANT[x.scalar][0])


def _of_one_plus(w: Val) -> Val:
    """For `w` from -1/2 to 2. Both zeros are factors, so that it stays accurate beside them."""
    zeros = w * (w - 1.0)
    return muladd(zeros, rational(w + 0.5, LGAMMA), zeros * 0.5) + 0.0


def _reflection(a: Val) -> Val:
    """`lgamma(-a) = -log(|sin(pi a)| / pi) - lgamma(1 + a)`. The terms that cancel are added first."""
    r = magnitude(a - a.intrinsic("roundeven"))
    sine_high, sine_low = extended_log(muladd(r * r * r, polynomial(r * r, SINPI), r))
    stepped, large = at_least(a, 2.0), at_least(a, _STIRLING_START)
    high, low = extended_log(stepped.select(a, 1.0))
    small = _of_one_plus(at_most(stepped.select(a - 1.0, a), 2.0))
    near = (sine_high + high) + (small + (sine_low + low))
    lows = muladd(a + 0.5, low, sine_low) + _stirling_remainder(replace(a, ~large, _STIRLING_START))
    far = (fma(a, high - 1.0, sine_high) + muladd(high, 0.5, 0.5)) + lows
    return -large.select(far, near)


def _reflected(target: Target, a: Val) -> Val:
    """A register at a time and out of line, so that it takes little compiling."""
    fn, lanes = a.fn, min(a.lanes, target.vector_bytes // 8)
    piece = vector("double", lanes)
    name = f"lgamma.reflection.{mangled(piece)}"
    if name not in fn.module:
        shared = fn.module.function(name, piece, [piece], attributes="noinline")
        shared.ret(_reflection(*shared.args))
    values = fn.variable(a)
    with fn.count(a.lanes // lanes) as position:
        address = values.address.offset(position, piece)
        address.store(fn.call(piece, name, address.load(piece)))
    return values.get()


def _unusual_lanes(target: Target, x: Val, result: Val, unusual: Val) -> Val:
    """Poles and overflows are kept from libm, which would raise flags. SciPy leaves -inf as it is."""
    is_infinite = at_least(magnitude(x), LGAMMA_LIMIT[x.scalar][0]) | x.intrinsic("floor").eq(x)
    is_kept = is_nan(x) | x.eq(-math.inf)
    left = x.fn.variable(unusual & ~is_infinite & ~is_kept)
    # In doubles, because glibc's lgammaf is 6 ULP out below zero.
    wide = x.cast("fpext", "double")
    fixed = x.fn.variable(unusual.select(is_kept.select(x, math.inf), result).cast("fpext", "double"))
    if target.has_fma:
        negative = left.get() & within(wide, -format_of(wide).smallest_normal, -math.inf)
        with x.fn.when(negative.any()):
            reflected = _reflected(target, replace(-wide, ~negative, 0.5))
            fixed.set(negative.select(reflected, fixed.get()))
            left.set(left.get() & ~(negative & at_least(magnitude(reflected), _LEAST_REFLECTED[x.scalar])))
    return libm.patch("lgamma", left.get(), fixed.get(), wide).cast("fptrunc", x.scalar)


def lgamma(target: Target, argument: Val) -> Val:
    fn, form = argument.fn, format_of(argument)
    unusual = ~within(argument, form.smallest_normal, LGAMMA_LIMIT[argument.scalar][0])
    x = replace(argument, unusual, _STIRLING_START)
    large, tiny = at_least(x, _STIRLING_START), ~at_least(x, 0.5)
    result = fn.variable(x)
    with fn.when(large.any()):
        bounded = replace(x, ~large, _STIRLING_START)
        log_less_one = logarithm.natural(*logarithm.split(bounded), plus=-1)
        result.set(muladd(bounded - 0.5, log_less_one, _stirling_remainder(bounded)))
    with fn.when((~large).any()):
        small = _of_one_plus(replace(tiny.select(x, x - 1.0), large, 0.0))
        result.set(large.select(result.get(), small))
        with fn.when(tiny.any()):
            result.set(tiny.select(small - logarithm.natural(*logarithm.split(x)), result.get()))
    with fn.when(unusual.any(), unlikely=True):
        result.set(_unusual_lanes(target, argument, result.get(), unusual))
    return result.get()
