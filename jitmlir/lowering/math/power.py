"""Powers and roots."""

from __future__ import annotations

import math

from jitmlir.ir.llvm import Val, mangled
from jitmlir.lowering.math import exponential, libm, logarithm
from jitmlir.lowering.math.coefficients import EXPM1, INVERSE_CBRT, LN2, LOG_EXTENDED, TWELFTH
from jitmlir.lowering.math.floats import (
    at_least,
    clamp,
    fma,
    format_of,
    from_bits,
    is_negative,
    is_positive_normal,
    is_positive_subnormal,
    magnitude,
    muladd,
    opaque,
    polynomial,
    replace,
    with_sign,
    within,
)
from jitmlir.targets.target import Target


def extended_log(x: Val) -> tuple[Val, Val]:
    """`log(x)` as a sum of two floats. It has a dozen extra bits, which `exp` uses up."""
    ln2_high, ln2_low = LN2[x.scalar]
    twelfth_high, twelfth_low = TWELFTH[x.scalar]
    k, f = logarithm.split(x)
    reciprocal = 1.0 / fma(f, 0.5, 1.0)
    s = f * reciprocal
    s_low = fma(s * -0.5, f, f - s) * reciprocal

    square = s * s
    cube = square * s
    cube_low = fma(fma(s, s, -square), s, fma(square, s, -cube))
    series = polynomial(square, LOG_EXTENDED)
    factor = fma(square, series, twelfth_high)
    factor_low = fma(square, series, twelfth_high - factor) + twelfth_low

    # log(1 + f) = s + cube * factor, whose slope carries s_low over.
    slope = fma(square, fma(square, 1 / 16, 1 / 4), 1.0)
    partial = fma(cube, factor, s)
    low = fma(cube, factor, s - partial)
    low = fma(s_low, slope, fma(cube, factor_low, fma(cube_low, factor, low)))
    high = fma(k, ln2_high, partial)
    return high, fma(k, ln2_low, (fma(k, ln2_high, -high) + partial) + low)


def _extended_exp(target: Target, high: Val, low: Val) -> Val:
    """`exp(high + low)`, so nearly correctly rounded that a representable result is exact."""
    limit = exponential.saturation(high)
    n, r_high = exponential.reduce(clamp(high, -limit, limit))
    r_low = fma(n.value, -LN2[high.scalar][1], clamp(low, -0.25, 0.25))
    r = r_high + r_low
    head = 1.0 + r_high
    tail = fma(r * r, polynomial(r, EXPM1), ((1.0 - head) + r_high) + r_low)
    return exponential.scale(target, exponential.zero_if_vanishing(target, head + tail, n), n)


def _positive_power(target: Target, x: Val, y: Val) -> Val:
    log_high, log_low = extended_log(x)
    high = y * log_high
    return _extended_exp(target, high, fma(y, log_low, fma(y, log_high, -high)))


def _is_whole(x: Val) -> Val:
    return x.intrinsic("trunc").eq(x)


def _huge_exponent(y: Val) -> float:
    """From here on a power is 0, 1 or infinite, and `y * log(x)` itself might overflow."""
    return 2.0 ** format_of(y).width


def pow(target: Target, x: Val, y: Val) -> Val:
    fn = x.fn
    moderate = within(magnitude(y), 0.0, _huge_exponent(y))
    any_special = (~(is_positive_normal(x) & moderate)).any()
    base, exponent = fn.variable(x), fn.variable(y)
    with fn.when(any_special, unlikely=True):
        computable = is_positive_normal(magnitude(x)) & moderate & (~is_negative(x) | _is_whole(y))
        base.set(magnitude(x))
        exponent.set(replace(y, ~computable, 0.0))
    result = fn.variable(_positive_power(target, base.get(), exponent.get()))
    with fn.when(any_special, unlikely=True):
        name = f"pow.specials.{mangled(x.type)}"
        if name not in fn.module:
            shared = fn.module.function(name, x.type, [x.type] * 3, attributes=libm.OUT_OF_LINE)
            shared.ret(_pow_specials(*shared.args))
        result.set(fn.call(x.type, name, x, y, result.get()))
    return result.get()


def _pow_specials(x: Val, y: Val, result: Val) -> Val:
    """Finish a power, given that of `abs(x)` where the fast path applies and 1 elsewhere."""
    a, zero_base = magnitude(x), x.eq(0.0)
    unusual = is_positive_subnormal(a) | a.eq(math.inf) | at_least(magnitude(y), _huge_exponent(y))
    has_nan = x.compare("uno", y) & x.ne(1.0) & y.ne(0.0)
    no_real_root = is_negative(x) & ~zero_base & ~_is_whole(y)
    vanishes = zero_base & y.ne(0.0) & ~is_negative(y)
    pole = zero_base & y.ne(0.0) & is_negative(y)

    # A real division, so that 1 / 0 and 0 / 0 raise their flags and NaN / 0 raises none.
    numerator = replace((vanishes | no_real_root).select(0.0, result), has_nan | unusual, math.nan)
    result = opaque(numerator / replace(x.like(1.0), pole | no_real_root, 0.0))
    odd = _is_whole(y) & ~_is_whole(y * 0.5)
    return libm.patch("pow", unusual, odd.select(with_sign(result, x), result), x, y)


def _halves(x: Val) -> tuple[Val, Val]:
    """Veltkamp's split of a double into two of 26 bits, whose products are exact."""
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high


def _exact_product(target: Target, x: Val, y: Val) -> tuple[Val, Val]:
    """The rounded product, and what it lacks."""
    product = x * y
    if target.has_fma:
        return product, fma(x, y, -product)
    (x_high, x_low), (y_high, y_low) = _halves(x), _halves(y)
    return product, (x_high * y_high - product) + x_high * y_low + x_low * y_high + x_low * y_low


def small_power(target: Target, x: Val, exponent: int) -> Val:
    """A double to a whole power, multiplied out in pairs of doubles and then rounded once."""
    # Within these bounds no step overflows, and no low part underflows.
    limit, size = 2.0 ** (900 // abs(exponent) - 53), magnitude(x)
    tiny = size < 1 / limit
    unusual = (size > limit) | (tiny & x.ne(0.0) if exponent > 0 else tiny)
    base = replace(x, unusual, 1.0)
    high, low = _exact_product(target, base, base)
    for position, bit in enumerate(f"{abs(exponent):b}"[1:]):
        if position:
            twice = high + high
            high, error = _exact_product(target, high, high)
            low = muladd(twice, low, error)
        if bit == "1":
            high, error = _exact_product(target, high, base)
            low = muladd(base, low, error)
    if exponent < 0:
        inverse = 1.0 / high
        one, error = _exact_product(target, inverse, high)
        high, low = inverse, inverse * muladd(-inverse, low, (1.0 - one) - error)
    result = with_sign(high + low, x) if exponent % 2 else high + low  # the sum loses the sign of a zero
    return libm.patch("pow", unusual, opaque(result), x, x.like(exponent))


def cbrt(target: Target, x: Val) -> Val:
    form, half_width = format_of(x), format_of(x).width // 2
    own_root = x.eq(0.0) | magnitude(x).compare("ueq", math.inf)
    a = replace(magnitude(x), own_root, 1.0)
    # Scaling by a power of 8 keeps the residual below clear of underflow and overflow.
    small = a.bits() < form.encode(1.0)
    a = a * opaque(small.select(8.0**20, a.like(1 / 8)))

    # A float's bits are nearly its logarithm, so minus a third of them is nearly 1 / cbrt.
    third = a.bits().binary("lshr", half_width) * (2**half_width // 3)
    guess = from_bits(int((4 / 3 * form.bias - 1 / 15) * 2**form.fraction_bits) - third)
    error = muladd(a * guess, guess * guess, -1.0)
    inverse = muladd(guess * error, polynomial(error, INVERSE_CBRT), guess)

    inverse_square = inverse * inverse
    root = a * inverse_square
    root = muladd(muladd(root * root, root, -a), inverse_square * (-1 / 3), root)
    return own_root.select(x, with_sign(root * small.select(2.0**-20, a.like(2.0)), x))


def hypot(target: Target, x: Val, y: Val) -> Val:
    form = format_of(x)
    larger = magnitude(x).bits().intrinsic("umax", magnitude(y).bits())
    size = clamp(from_bits(larger), -1.0, 2.0 ** (form.bias - 1)).bits()
    size = (size & form.encode(math.inf)).intrinsic("umax", form.encode(form.smallest_normal))
    shrink = from_bits(2 * form.encode(1.0) - size)
    u, v = x * shrink, y * shrink
    result = muladd(u, u, v * v).intrinsic("sqrt") * from_bits(size)
    # An infinite side wins even over NaN.
    return (magnitude(x).eq(math.inf) | magnitude(y).eq(math.inf)).select(math.inf, opaque(result))
