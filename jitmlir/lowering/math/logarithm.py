"""Logarithms and inverse hyperbolic functions, from `x = 2 ** k (1 + f)`.

With `s = f / (1 + f / 2)`, `log(1 + f)` is `2 atanh(s / 2)`, an odd series that converges quickly.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from jitmlir.ir.llvm import Val
from jitmlir.lowering.math import libm
from jitmlir.lowering.math.coefficients import LN2, LOG, LOG2_E, LOG10_2, LOG10_E
from jitmlir.lowering.math.floats import (
    Table,
    at_least,
    format_of,
    from_bits,
    is_nan,
    is_negative,
    is_positive_normal,
    is_positive_subnormal,
    magnitude,
    muladd,
    polynomial,
    replace,
    with_sign,
    within,
)
from jitmlir.targets.target import FloatInstructions, Target


def split(x: Val) -> tuple[Val, Val]:
    """`k` and `f`, with `1 + f` between sqrt(1/2) and sqrt(2). Finite junk unless `x` is normal."""
    form = format_of(x)
    k = (x.bits() - form.encode(math.sqrt(0.5))) >> form.fraction_bits
    f = from_bits(x.bits() - (k << form.fraction_bits)) - 1.0
    # Through 32 bits, because few CPUs can convert wider integers in vectors.
    return k.cast("trunc", "i32").cast("sitofp", x.scalar), f


def _split_natively(floats: FloatInstructions, x: Val) -> tuple[Val, Val]:
    """As `split`, but right for subnormals too."""
    k, m = floats.exponent(x), floats.significand(x)
    high = m.bits() >= format_of(x).encode(math.sqrt(2))
    return high.select(k + 1.0, k), high.select(m * 0.5, m) - 1.0


def _series(f: Val) -> tuple[Val, Val]:
    """`s`, and a factor `w` such that `log(1 + f) = f + s w`. Thus the error of `s` hardly counts."""
    s = f / muladd(f, 0.5, 1.0)
    square = s * s
    return s, muladd(square, polynomial(square, LOG), f * -0.5)


def natural(k: Val, f: Val, plus: int = 0) -> Val:
    """The logarithm of what was split. A small whole number is added to it at no cost in accuracy."""
    ln2_high, ln2_low = LN2[f.scalar]
    s, w = _series(f)
    rest = f + muladd(s, w, k * ln2_low)
    return muladd(k, ln2_high, plus) + rest if plus else muladd(k, ln2_high, rest)


def _times_log(f: Val, factor: Table) -> Val:
    high, low = factor[f.scalar]
    s, w = _series(f)
    return muladd(f, high, muladd(s * w, high, f * low))


def _binary(k: Val, f: Val) -> Val:
    return k + _times_log(f, LOG2_E)


def _decimal(k: Val, f: Val) -> Val:
    high, low = LOG10_2[f.scalar]
    return muladd(k, high, muladd(k, low, _times_log(f, LOG10_E)))


def _specials(x: Val) -> Val:
    """The logarithm, and its flag, where `x` is not positive and finite; quiet junk elsewhere."""
    below_zero = is_negative(x) & ~is_nan(x)
    numerator = x.eq(0.0).select(-1.0, below_zero.select(0.0, x))
    finite_logarithm = (x.bits() - 1).compare("ult", format_of(x).encode(math.inf) - 1)
    return replace(numerator, finite_logarithm, math.nan) / 0.0


def _logarithm(name: str, combine: Callable[[Val, Val], Val], target: Target, x: Val) -> Val:
    if (floats := target.floats) and floats.suits(x):
        return floats.logarithm_specials(combine(*_split_natively(floats, x)), x)
    result = x.fn.variable(combine(*split(x)))
    special = ~is_positive_normal(x)
    with x.fn.when(special.any(), unlikely=True):
        fixed = special.select(_specials(x), result.get())
        result.set(libm.patch(name, is_positive_subnormal(x), fixed, x))
    return result.get()


def log(target: Target, x: Val) -> Val:
    return _logarithm("log", natural, target, x)


def log2(target: Target, x: Val) -> Val:
    return _logarithm("log2", _binary, target, x)


def log10(target: Target, x: Val) -> Val:
    return _logarithm("log10", _decimal, target, x)


def _log1p(x: Val, x_low: Val | None = None) -> Val:
    """`log(1 + x + x_low)`, for finite `x > -1` or NaN."""
    ln2_high, ln2_low = LN2[x.scalar]
    total = 1.0 + x
    lost = x - (total - 1.0)
    if x_low is not None:
        lost = lost + x_low
    k, f = split(total)
    s, w = _series(f)
    # 1 / total is about 2 ** -k (1 - s). The factor 4 keeps that power of two in range.
    scale = from_bits((f + 1.0).bits() - total.bits() + format_of(x).encode(4.0))
    low = muladd(lost * scale, muladd(s, -0.25, 0.25), k * ln2_low)
    return muladd(k, ln2_high, f + muladd(s, w, low))


def _log1p_of_sum(larger: Val, smaller: Val) -> Val:
    total = larger + smaller
    return _log1p(total, (larger - total) + smaller)


def log1p(target: Target, x: Val) -> Val:
    special = within(x, -1.0, -math.inf) | x.eq(math.inf)
    result = x.fn.variable(with_sign(_log1p(replace(x, special, 0.0)), x))
    with x.fn.when(special.any(), unlikely=True):
        result.set(special.select(_specials(1.0 + x), result.get()))
    return result.get()


def _too_big_to_square(x: Val) -> Val:
    return at_least(x, 2.0 ** (format_of(x).bias // 2))


def asinh(target: Target, x: Val) -> Val:
    unusual = _too_big_to_square(magnitude(x))
    a = replace(magnitude(x), unusual, 0.0)
    result = _log1p_of_sum(a, a * a / (1.0 + muladd(a, a, 1.0).intrinsic("sqrt")))
    return libm.patch("asinh", unusual, with_sign(result, x), x)


def acosh(target: Target, x: Val) -> Val:
    unusual = (x < 1.0) | _too_big_to_square(x)
    excess = replace(x, unusual, 1.0) - 1.0
    result = _log1p_of_sum(muladd(excess, excess, excess + excess).intrinsic("sqrt"), excess)
    return libm.patch("acosh", unusual, result, x)


def atanh(target: Target, x: Val) -> Val:
    unusual = at_least(magnitude(x), 1.0)
    a = replace(magnitude(x), unusual, 0.0)
    twice = a + a
    result = _log1p_of_sum(twice, twice * a / (1.0 - a)) * 0.5
    return libm.patch("atanh", unusual, with_sign(result, x), x)
