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


def fmod(target: Target, x: Val, y: Val) -> Val:
    form = format_of(x)
    a, b = magnitude(x), magnitude(y)
    quotient_fits = a.bits() - b.bits() < (form.fraction_bits << form.fraction_bits)
    ordinary = quotient_fits & is_positive_normal(b) & (a.bits() <= form.encode(form.largest))
    unusual = ~ordinary & x.compare("ord", y)
    b = replace(b, unusual, math.nan)
    # Rounding can make the quotient one too large, never too small. Both steps are exact.
    rest = fma(-(a / b).intrinsic("trunc"), b, a)
    rest = rest + replace(b, ~is_negative(rest), 0.0)
    return libm.patch("fmod", unusual, with_sign(rest, x), x, y)


def nextafter(target: Target, x: Val, y: Val) -> Val:
    outwards = (x < y) ^ is_negative(x)
    neighbour = from_bits(x.bits() + outwards.select(1, x.bits().like(-1)))
    result = x.eq(0.0).select(with_sign(from_bits(x.bits().like(1)), y), neighbour)
    result = x.compare("uno", y).select(math.nan, x.eq(y).select(y, result))
    may_overflow = magnitude(x).eq(format_of(x).largest)
    return libm.patch("nextafter", may_overflow, result, x, y)
