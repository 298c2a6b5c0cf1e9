"""Integer arithmetic is exact, wraps in its own width, and never traps."""

import numpy as np

from semantics.scenario import scenario

SIGNED = [np.int8, np.int16, np.int32, np.int64]
UNSIGNED = [np.uint8, np.uint16, np.uint32, np.uint64]


def edges(dtype):
    info = np.iinfo(dtype)
    values = [info.min, info.min + 1, -7, -2, -1, 0, 1, 2, 3, 7, info.max // 2 + 1, info.max - 1, info.max]
    return np.array([v for v in values if v >= info.min], dtype)


def all_pairs(dtype):
    values = edges(dtype)
    return np.repeat(values, values.size), np.tile(values, values.size)


@scenario(tier="core")
def test_add_subtract_multiply_wrap_in_every_width(jit):
    @jit
    def ring(a, b):
        return a + b, a - b, a * b

    return [ring(*all_pairs(t)[::order]) for t in SIGNED + UNSIGNED for order in (1, -1)]


@scenario(tier="core")
def test_fused_intermediates_wrap_before_the_next_operation(jit):
    @jit
    def blend(a, b):
        return (a + b) // 2, (a * b) >> 3, (a - b) / 2, (a + b).astype(np.float64), a - b < 0

    return [blend(*all_pairs(t)) for t in (np.uint8, np.int8, np.int16, np.int32, np.uint32)]


@scenario(tier="core")
def test_signed_overflow_is_not_assumed_impossible(jit):
    @jit
    def tautologies(a):
        return a + 1 > a, a * 2 // 2 == a, np.abs(a) >= 0, a * a >= 0, (-a < 0) == (a > 0)

    return [tautologies(edges(t)) for t in SIGNED]


@scenario(tier="core")
def test_floor_division_and_modulo_follow_the_sign_of_the_divisor(jit):
    @jit
    def divide(a, b):
        return a // b, a % b, np.fmod(a, b), np.divmod(a, b)

    a, b = np.repeat(np.arange(-9, 10), 6), np.tile([-4, -3, -1, 1, 3, 4], 19)
    return [divide(sign * a.astype(t), b.astype(t)) for t in SIGNED for sign in (1, -1)]


@scenario(tier="core")
def test_division_by_a_literal_rounds_down_for_negative_values(jit):
    @jit
    def divide(a):
        return a // 2, a % 8, a // 7, a % 7, a // -4, a % -4, a // -1, a % 1

    return [divide(edges(t)) for t in SIGNED]


@scenario(tier="core")
def test_division_by_zero_gives_zero_without_trapping(jit):
    @jit
    def divide(a, b):
        return a // b, a % b, np.fmod(a, b), a // 0, a % 0

    return [divide(edges(t), b) for t in SIGNED + UNSIGNED for b in (np.zeros_like(edges(t)), 3, 0)]


@scenario(tier="core")
def test_most_negative_value_divided_by_minus_one_does_not_trap(jit):
    @jit
    def divide(a, b):
        return a // b, a % b, np.remainder(a, b), np.divmod(a, b)

    return [(divide(*all_pairs(t)), divide(edges(t), -1)) for t in SIGNED]


@scenario(tier="core")
def test_unsigned_values_with_the_top_bit_set_are_large_not_negative(jit):
    @jit
    def unsigned(a, b):
        return a // b, a % b, a < b, np.maximum(a, b), a >> 1, a / 3, np.sign(a), np.abs(a), -a

    return [unsigned(*all_pairs(t)) for t in UNSIGNED]


@scenario(tier="core")
def test_shifts_by_the_width_or_more_shift_everything_out(jit):
    @jit
    def shift(a, n):
        return a << n, a >> n, a << 64, a >> 64

    counts = np.array([0, 1, 7, 8, 9, 15, 16, 31, 32, 33, 63, 64, 65, 127])
    return [shift(edges(t)[:, None], counts.astype(t)) for t in SIGNED + UNSIGNED]


@scenario(tier="core")
def test_integer_power_is_exact_and_wraps(jit):
    @jit
    def power(a, n):
        return a**n, a**2, a**3, a**0, 2**n

    n = np.array([0, 1, 2, 5, 31, 39, 63, 64, 100])
    return [power(edges(t)[:, None], n.astype(t)) for t in (np.int8, np.int32, np.int64, np.uint64)]


@scenario(tier="core")
def test_integer_to_a_float_power_is_float(jit):
    @jit
    def power(a):
        return a**2.0, a**-2.0, a**-1.0

    return power(np.array([1, 2, 4, -8, 2**32])), power(np.array([16, -1, 64, 2, 1]))


@scenario(tier="core")
def test_unary_functions_keep_the_integer_dtype(jit):
    @jit
    def unary(a):
        return -a, np.abs(a), ~a, np.sign(a), np.square(a), np.round(a), np.logical_not(a)

    return [unary(edges(t)) for t in [*SIGNED, np.uint8]]


@scenario(tier="core")
def test_hash_mixing_keeps_all_64_bits(jit):
    @jit
    def scramble(h):
        h = (h ^ (h >> 29)) * 0xD6E8FEB86659FD95
        h = (h << 17) | (h >> 47)
        return h + 0xF000000000000001, h & 0x8000000000000000

    first = scramble(np.arange(1000, dtype=np.uint64))
    return first, scramble(first[0])


@scenario("mixed")
def test_python_ints_grow_past_64_bits(jit):
    @jit
    def factorial(n):
        product = 1
        for k in range(2, n + 1):
            product *= k
        return product

    @jit
    def grow(x, y):
        return x * y, x + y, -x, x << 3, x // -1

    pairs = [(3, 4), (2**62, 2**62), (-(2**63), -1), (10**30, 7), (5, 6)]
    return [factorial(n) for n in (5, 20, 21, 40, 6)], [grow(x, y) for x, y in pairs]
