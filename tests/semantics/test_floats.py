"""IEEE arithmetic is bit-exact; other functions are within 4 ULP with exact special values."""

import numpy as np

from semantics.scenario import scenario

FLOATS = [np.float32, np.float64]
ULP4_SINGLE = 4 * 2.0**-23
ULP4_DOUBLE = 4 * 2.0**-52


def specials(dtype):
    info = np.finfo(dtype)
    sizes = np.array(
        [0.0, info.smallest_subnormal, info.tiny, 0.1, 0.5, 1.0, 2.5, 3.0, info.max, np.inf], dtype
    )
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def transcendentals(x, positive, unit):
    return (
        (np.exp(x), np.exp2(x), np.expm1(x), np.sinh(x), np.cosh(x), np.tanh(x)),
        (np.log(positive), np.log2(positive), np.log10(positive), np.log1p(positive), positive**unit),
        (np.sin(x), np.cos(x), np.tan(x), np.arctan(x), np.arcsin(unit), np.arccos(unit)),
        (np.arctan2(x, unit), np.hypot(x, positive), np.cbrt(x), np.arcsinh(x), np.arctanh(unit)),
    )


def samples(seed, dtype):
    rng = np.random.default_rng(seed)
    drawn = rng.uniform(-80, 80, 5001), 10 ** rng.uniform(-20, 20, 5001), rng.uniform(-0.999, 0.999, 5001)
    return [values.astype(dtype) for values in drawn]


@scenario(tier="core")
def test_arithmetic_on_special_values_is_ieee(jit):
    @jit
    def arithmetic(a, b):
        return a + b, a - b, a * b, a / b, np.sqrt(a), -a, np.abs(a)

    return [arithmetic(sign * specials(t)[:, None], specials(t)) for t in FLOATS for sign in (1, -1)]


@scenario(tier="core")
def test_multiply_then_add_rounds_twice(jit):
    @jit
    def cross(a, b, c):
        return a * b + c, a * b - b * a, c - a * a

    rng = np.random.default_rng(2)
    return [cross(*rng.standard_normal((3, 501)).astype(t)) for t in FLOATS for _ in range(2)]


@scenario(tier="core")
def test_operations_are_not_reassociated(jit):
    @jit
    def ordered(a, b):
        return (a + 1e16) - 1e16, (a + b) - a - b, a * 0.1 * 10.0, a + 0.1 + 0.2, a * b + a * 3.0, a / b / 7.0

    rng = np.random.default_rng(3)
    return [ordered(*rng.standard_normal((2, 501)).astype(t)) for t in FLOATS for _ in range(2)]


@scenario(tier="core")
def test_division_is_not_multiplication_by_a_reciprocal(jit):
    @jit
    def divide(a, k, column):
        return a / 3, a / 1e9, a / k, a / column, 1 / np.sqrt(a)

    a = np.arange(1, 601).reshape(6, 100)
    return [divide(a.astype(t), k, a[:, 6:7].astype(t)) for t in FLOATS for k in (49.0, 0.7)]


@scenario(tier="core")
def test_algebraic_identities_do_not_hold_for_nan_inf_and_minus_zero(jit):
    @jit
    def identities(a):
        return a * 0, a - a, a / a, a + 0, 0 - a, a == a, np.sqrt(a * a), np.sqrt(a) ** 2, -(a - 1)

    return [identities(specials(t)) for t in FLOATS]


@scenario(tier="core")
def test_comparisons_with_nan_are_false_and_nan_is_truthy(jit):
    @jit
    def compare(a, b):
        ordering = a < b, ~(a >= b), a <= b, a != b, np.where(a > b, a, b)
        return ordering, np.isnan(a), np.isinf(a), np.isfinite(a), a.astype(bool), np.logical_and(a, b)

    return [compare(specials(t)[:, None], specials(t)) for t in FLOATS]


@scenario(tier="core")
def test_maximum_propagates_nan_and_fmax_ignores_it(jit):
    @jit
    def extremes(a, b):
        return np.maximum(a, b), np.minimum(a, b), np.fmax(a, b), np.fmin(a, b), np.maximum(a, 0.5)

    values = np.array([np.nan, -np.inf, -1.5, 2.0, np.inf])
    return [extremes(np.repeat(values, 5).astype(t), np.tile(values, 5).astype(t)) for t in FLOATS]


@scenario(tier="core")
def test_clip_propagates_nan_and_lets_the_upper_bound_win(jit):
    @jit
    def clamp(a, low, high):
        return np.clip(a, low, high)

    bounds = [(-1.0, 1.0), (np.nan, 1.0), (-1.0, np.nan), (2.0, -2.0), (np.inf, np.inf), (None, 1.0)]
    arrays = [np.array([-3.0, 0.25, np.nan, np.inf]), np.array([-3, 1, 2, 9])]
    return [clamp(a, low, high) for a in arrays for low, high in bounds]


@scenario(tier="core")
def test_subnormals_are_not_flushed_inside_or_after_a_call(jit):
    @jit
    def faint(a):
        return a + 0.0, a * 0.5, a * 2**40, a > 0, np.sqrt(a)

    arrays = [np.finfo(t).smallest_subnormal * np.arange(40, dtype=t) for t in FLOATS]
    return [(faint(a), faint(a * 3), a * 2) for a in arrays]


@scenario(tier="core")
def test_rounding_goes_to_even_and_keeps_the_sign_of_zero(jit):
    @jit
    def rounded(a):
        return np.rint(a), np.round(a), np.floor(a), np.ceil(a), np.trunc(a), np.sign(a)

    a = np.array([0.5, 1.5, 2.5, 0.2, 0.0, 0.49999999999999994, 2**23 + 1, 2**52 + 1, 1e30, np.inf, np.nan])
    return [rounded((sign * a).astype(t)) for t in FLOATS for sign in (1, -1)]


@scenario(tier="core")
def test_float_floor_division_and_remainder_are_exact(jit):
    @jit
    def divide(a, b):
        return a // b, a % b, np.fmod(a, b)

    a = np.array([1.0, -1.0, 0.0, -0.0, 6.0, -6.0, 5.3, -1e-20, 1e22, np.inf, np.nan])
    b = np.array([0.1, -0.1, 3.0, -3.0, 0.0, np.inf, -np.inf])
    return [divide(a.astype(t)[:, None], b.astype(t)) for t in FLOATS]


@scenario(tier="core")
def test_power_operator_with_2_half_and_minus_1_is_square_sqrt_and_reciprocal(jit):
    @jit
    def powers(a):
        return a**2, a**0.5, a**-1, a**0, a**1

    return [powers(a) for t in FLOATS for a in (specials(t), np.linspace(0.1, 9, 21, dtype=t))]


@scenario(tier="core", rtol=ULP4_DOUBLE)
def test_float64_transcendentals_are_within_4_ulp(jit):
    compiled = jit(transcendentals)
    return [compiled(*samples(seed, np.float64)) for seed in (4, 5)]


@scenario(tier="core", rtol=ULP4_SINGLE)
def test_float32_transcendentals_are_within_4_ulp(jit):
    compiled = jit(transcendentals)
    return [compiled(*samples(seed, np.float32)) for seed in (6, 7)]


@scenario(tier="core")
def test_transcendentals_are_exact_at_special_values(jit):
    @jit
    def ends(x, big):
        odd = np.sin(x), np.tan(x), np.sinh(x), np.tanh(x), np.expm1(x), np.log1p(x), np.cbrt(x), np.arcsin(x)
        return (
            odd,
            np.exp(x),
            np.cos(x),
            np.log(x),
            np.exp(big),
            np.tanh(big),
            np.cosh(big),
            np.log(-np.abs(big)),
        )

    x, big = np.tile([0.0, -0.0, np.inf, -np.inf, np.nan], 7), np.tile([1e3, -1e3, 1e30, -1e30], 9)
    return [ends(x.astype(t), big.astype(t)) for t in FLOATS]


@scenario(tier="core", rtol=ULP4_DOUBLE)
def test_trigonometry_reduces_huge_arguments_exactly(jit):
    @jit
    def trig(x):
        return np.sin(x), np.cos(x), np.tan(x)

    huge = np.array([0.3, 1e5, 1e9, 2.0**53, 1.0, 1e22, 1e100, -1e300, 1.7e308])
    return trig(huge), trig(np.pi / 2 * np.arange(1, 10) ** 5)


@scenario(tier="core")
def test_float32_sum_of_ten_million_items_keeps_its_accuracy(jit):
    @jit
    def totals(a):
        return a.sum(), a.mean(), (a / np.float32(255)).sum()

    verdicts = []
    for a in (np.full(10**7, 0.1, np.float32), np.random.default_rng(8).random(10**7, np.float32)):
        scaled = a / np.float32(255)
        exact = a.sum(dtype=np.float64), a.mean(dtype=np.float64), scaled.sum(dtype=np.float64)
        for got, eager, truth in zip(totals(a), (a.sum(), a.mean(), scaled.sum()), exact):
            verdicts.append(
                (
                    type(got).__name__,
                    bool(abs(float(got) - truth) <= max(abs(eager - truth), ULP4_SINGLE * truth)),
                )
            )
    return verdicts


@scenario(tier="core", rtol=1e-9)
def test_variance_survives_a_large_offset(jit):
    @jit
    def spread(a):
        return a.var(), a.std(), a.var(axis=1, ddof=1), np.std(a, axis=0)

    noise = np.random.default_rng(9).standard_normal((40, 250))
    return spread(noise + 1e9), spread(noise - 3e8)
