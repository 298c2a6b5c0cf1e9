"""Result dtypes and result types: NEP 50, casts, and Python scalars against NumPy's."""

import numpy as np

from semantics.scenario import scenario

DTYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]


@scenario(tier="core")
def test_every_pair_of_dtypes_promotes_as_numpy_does(jit):
    @jit
    def mix(a, b):
        return a + b, a * b, a / b, a < b

    a, b = np.array([0, 1, 100, 127]), np.array([3, 1, 101, 127])
    return [mix(a.astype(s), b.astype(t)) for i, s in enumerate(DTYPES) for t in DTYPES[i:]]


@scenario(tier="core")
def test_python_literals_take_the_dtype_of_the_array(jit):
    @jit
    def literals(a):
        return a + 100, a * 0.1, 3 - a, a + True

    return [literals(np.array(v).astype(t)) for t in DTYPES for v in ([0, 7, 127], [99, 1, 64])]


@scenario(tier="core")
def test_python_float_argument_is_rounded_to_float32_before_use(jit):
    @jit
    def affine(a, k):
        return a * k + k, a == k, a > k

    a = np.array([0.1, 0.3, 1 / 3, 16777216.0, 7.7], np.float32)
    return [affine(a, k) for k in (0.1, 0.3, 1 / 3, 16777217.0)]


@scenario(tier="core")
def test_numpy_scalars_and_0d_arrays_are_not_weak(jit):
    @jit
    def scale(a, k):
        return a * k

    factors = [3, np.int64(3), np.array(3), np.int8(3), 3.0, np.float64(3), np.float32(3), np.array(3.0)]
    return [scale(np.array([1, 90, 200], t), k) for t in ("u1", "f4") for k in factors]


@scenario(tier="core")
def test_arithmetic_on_python_scalars_stays_weak_until_a_ufunc_sees_it(jit):
    @jit
    def step(a, dt, n):
        return a * (dt * 0.5 / n), a * np.sqrt(dt), a * abs(-dt), a / a.shape[0], a * np.multiply(n, 2)

    a = np.array([0.1, 2.7, -9.3], np.float32)
    return step(a, 0.3, 7), step(a + 1, 1.9, 11)


@scenario(tier="core")
def test_python_scalars_in_give_python_scalars_out(jit):
    @jit
    def scalars(x, y):
        return x + y, x * y, x / y, x // y, x % y, x < y, -x, np.add(x, y)

    pairs = [(7, 2), (-7, 2), (7.5, -2), (True, True), (np.int32(7), 2), (2.5, np.float32(0.1))]
    return [scalars(x, y) for x, y in pairs]


@scenario(tier="core")
def test_uint64_and_int64_compare_exactly_but_add_as_float64(jit):
    @jit
    def mixed(u, s):
        return u == s, u > s, s >= u, u + s

    u = np.array([2**63, 2**53 + 1, 2**64 - 1, 0, 2**62 + 1], np.uint64)
    s = np.array([2**63 - 1, 2**53, -1, -1, 2**62 + 1], np.int64)
    return mixed(u, s), mixed(u[::-1].copy(), s)


@scenario(tier="core")
def test_uint64_plus_python_int_stays_uint64(jit):
    @jit
    def late(now, start, allowed):
        return start + allowed, now >= start + allowed

    start = np.uint64(2**61 + 1)
    return [late(start + np.uint64(gap), start, 900) for gap in (899, 900, 901)]


@scenario(tier="core")
def test_comparison_with_a_python_int_beyond_the_dtype_is_by_value(jit):
    @jit
    def compare(a, k):
        return a < k, a == k, a >= k, a != -1, a < 256

    return [
        compare(np.array([0, 44, 127, -1]).astype(t), k) for t in ("u1", "i1") for k in (44, 300, -1, -212)
    ]


@scenario(tier="core")
def test_bool_arrays_add_as_or_and_multiply_as_and(jit):
    @jit
    def logic(p, q):
        return p + q, p * q, ~p, p ^ q, p + q + 1, 1 + p + q, np.maximum(p, q), np.abs(p)

    p, q = np.array([0, 0, 1, 1], bool), np.array([0, 1, 0, 1], bool)
    return logic(p, q), logic(q, q.copy())


@scenario(tier="core")
def test_in_place_operator_computes_wide_and_stores_narrow(jit):
    @jit
    def accumulate(narrow, wide):
        narrow += wide
        narrow *= wide

    rng = np.random.default_rng(1)
    single, small = rng.random(200, np.float32), np.arange(-5, 5, dtype=np.int8)
    for _ in range(2):
        accumulate(single, rng.random(200))
        accumulate(small, np.arange(295, 305))
    return single, small


@scenario(tier="core")
def test_where_and_clip_promote_across_all_their_operands(jit):
    @jit
    def choose(a, b):
        return (
            np.where(a > 1, a, 0.5),
            np.where(a > 1, a, b),
            np.where(a > 1, 1, 0),
            np.clip(a, 0.5, 2),
            np.clip(a, 1, b),
        )

    pairs = [("f4", "i1"), ("i4", "f4"), ("u1", "i1"), ("i8", "i8")]
    return [choose(np.arange(5, dtype=s), np.full(5, 3, t)) for s, t in pairs]


@scenario(tier="core")
def test_casts_truncate_wrap_and_round_once(jit):
    @jit
    def casts(x, n):
        floats = x.astype(np.int32), x.astype(bool), x.astype(np.float32).astype(np.float64)
        return (
            floats,
            n.astype(np.uint8),
            n.astype(bool),
            n.astype(np.float32),
            n.astype(np.uint64).astype(np.float64),
        )

    x = np.array([-2.9, -0.5, -0.0, 0.1, 1e-300, 2.5, 2**31 - 0.5])
    n = np.array([256, -1, 2**53 + 1, 2**60 + 2**36 + 1, -(2**63), 2**24 + 1])
    return casts(x, n), casts(-x, ~n)


@scenario(tier="core")
def test_dtype_keyword_sets_the_precision_and_out_does_not(jit):
    @jit
    def widen(a, out):
        np.add(a, a, out=out)
        return np.add(a, a, dtype=np.int32), np.multiply(a, 0.1, dtype=np.float32), out

    return [widen(np.array(v, np.int8), np.zeros(3, np.int64)) for v in ([100, -100, 3], [127, -128, 64])]


@scenario(tier="library")
def test_float_functions_of_small_integers_give_small_floats(jit):
    @jit
    def root(a):
        return np.sqrt(a), np.rint(a), np.copysign(a, -1)

    return [root(np.array([0, 2, 99]).astype(t)) for t in DTYPES]
