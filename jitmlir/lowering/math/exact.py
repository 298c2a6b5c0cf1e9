"""Functions whose results need no rounding."""

from __future__ import annotations

import math

from jitmlir.ir.llvm import Val
from jitmlir.lowering.math import libm
from jitmlir.lowering.math.floats import (
    fma,
    format_of,
    from_bits,
    is_negative,
    is_positive_normal,
    magnitude,
    replace,
    with_sign,
)
from jitmlir.targets.target import Target


def _remainder(a: Val, b: Val) -> Val:
    """For a quotient that fits the fraction. Rounding can make that one too large, never too small."""
    rest = fma(-(a / b).intrinsic("trunc"), b, a)
    return rest + replace(b, ~is_negative(rest), 0.0)


def fmod(target: Target, x: Val, y: Val) -> Val:
    fn, form = x.fn, format_of(x)
    a, b = magnitude(x), magnitude(y)
    ordinary = is_positive_normal(b) & (a.bits() <= form.encode(form.largest))
    unusual = ~ordinary & x.compare("ord", y)
    b, left, digit = replace(b, unusual, math.nan), fn.variable(a), 1 << form.fraction_bits
    # A larger quotient is taken off a fraction's worth at a time, by the divisor times a power of two.
    with fn.forever() as done:
        gap = left.get().bits() - b.bits()
        is_large = ordinary & (gap >= (form.fraction_bits - 1) * digit)
        excess = gap - (form.fraction_bits - 2) * digit
        fn.jump_if(~is_large.any(), done)
        left.set(_remainder(left.get(), from_bits(b.bits() + is_large.select(excess & -digit, 0))))
    return libm.patch("fmod", unusual, with_sign(_remainder(left.get(), b), x), x, y)


def nextafter(target: Target, x: Val, y: Val) -> Val:
    outwards = (x < y) ^ is_negative(x)
    neighbour = from_bits(x.bits() + outwards.select(1, x.bits().like(-1)))
    result = x.eq(0.0).select(with_sign(from_bits(x.bits().like(1)), y), neighbour)
    result = x.compare("uno", y).select(math.nan, x.eq(y).select(y, result))
    may_overflow = magnitude(x).eq(format_of(x).largest)
    return libm.patch("nextafter", may_overflow, result, x, y)
