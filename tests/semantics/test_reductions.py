"""Reductions. Whole-number data makes a float sum exact in any order."""

import math

import numpy as np

from semantics.scenario import scenario


def whole(seed, shape, dtype=np.float64):
    return np.random.default_rng(seed).integers(-50, 50, shape).astype(dtype)


@scenario(tier="core")
def test_sum_and_prod_widen_bools_and_small_integers(jit):
    @jit
    def totals(a):
        return a.sum(), a.sum(axis=1), a[:, :5].prod(axis=1), a.max(), (a > 0).sum(axis=1), a.any()

    a = np.random.default_rng(1).integers(100, 128, (3, 700))
    return [totals(a.astype(t)) for t in ("?", "i1", "u1", "i2", "u2", "i4", "u4")]


@scenario(tier="core")
def test_integer_sums_are_exact_and_wrap(jit):
    @jit
    def totals(a):
        return a.sum(), a.prod(), a.sum(dtype=np.int8), np.sum(a, dtype=np.uint32)

    return [totals(np.arange(start, start + 74, 2)) for start in (2**53 + 1, 2**62 + 1, -(2**61) + 1)]


@scenario(tier="core", rtol=1e-14)
def test_integer_mean_accumulates_in_float64(jit):
    @jit
    def moments(a):
        return a.mean(), a.mean(axis=0), a.var()

    small = np.array([[250, 255], [200, 251], [255, 3]], np.uint8)
    return moments(small), moments(small > 220), moments(small.astype(np.int64) << 55)


@scenario(tier="core")
def test_every_axis_and_keepdims_combination_agrees(jit):
    @jit
    def reduce(a, axis, keepdims):
        return a.sum(axis=axis, keepdims=keepdims), np.max(a, axis=axis, keepdims=keepdims)

    axes = [None, 0, 1, 2, -1, -3, (0, 2), (2, 1), (0, 1, 2), ()]
    return [reduce(whole(2, (3, 17, 5)), axis, keepdims) for axis in axes for keepdims in (False, True)]


@scenario(tier="core")
def test_full_reductions_return_numpy_scalars(jit):
    @jit
    def summary(a):
        return (
            a.sum(),
            a.min(),
            a.mean(),
            a.argmax(),
            a.any(),
            (a > 0).all(),
            a.sum() * 2,
            a.sum(keepdims=True),
            a @ a,
        )

    return [summary(whole(seed, 16, t)) for t in ("f4", "f8", "i4") for seed in (3, 4)]


@scenario(tier="core")
def test_max_and_min_propagate_nan_from_any_position(jit):
    @jit
    def extremes(a):
        return a.max(), a.min(), a.argmax(), a.argmin()

    return [
        extremes(np.where(np.arange(37) == at, np.nan, whole(5, 37)).astype(t))
        for t in ("f4", "f8")
        for at in range(38)
    ]


@scenario(tier="core")
def test_argmax_returns_the_first_of_equal_values(jit):
    @jit
    def first(a):
        return a.argmax(), a.argmin(), a.argmax(axis=0), np.argmin(a, axis=1), (a > 1).argmax(axis=1)

    rng = np.random.default_rng(6)
    ties = [rng.integers(0, 3, (67, 131)).astype(t) for t in ("f8", "f4", "i1", "u8")]
    return [first(a) for a in [*ties, np.full((67, 131), -np.inf), np.full((67, 131), np.nan)]]


@scenario(tier="core")
def test_flat_argmax_counts_in_c_order_whatever_the_layout(jit):
    @jit
    def where_largest(a):
        return a.argmax(), a.T.argmax(), a[::-1].argmin()

    a = np.zeros((9, 14))
    a[2, 10] = a[5, 4] = a[7, 0] = 1
    a[1, 2] = a[6, 12] = a[4, 0] = -1
    return where_largest(a), where_largest(np.asfortranarray(a)), where_largest(a[::-1, ::2])


@scenario(tier="core")
def test_max_and_min_are_not_polluted_by_a_starting_value(jit):
    @jit
    def extremes(a):
        return a.max(), a.min(), a.argmax(), a.argmin()

    ramp = np.arange(1, 22)
    arrays = [(sign * ramp).astype(t) for t in ("i1", "i2", "f4") for sign in (1, -1)]
    arrays += [(ramp + 200).astype("u1"), ramp + 2**62, np.full(21, -(2**63)), np.full(21, 2**64 - 1, "u8")]
    return [extremes(a) for a in [*arrays, np.full(21, np.inf), np.full(21, -np.inf)]]


@scenario(tier="core")
def test_empty_reductions_give_the_identity(jit):
    @jit
    def totals(a):
        return (
            a.sum(),
            a.prod(),
            a.any(),
            a.all(),
            a.sum(axis=0),
            a.prod(axis=-1),
            a.mean(),
            a.max(initial=-5),
        )

    return [totals(np.zeros(shape, t)) for shape in ((0,), (0, 3), (3, 0)) for t in ("f8", "i4")]


@scenario(tier="core")
def test_sums_with_infinities_follow_ieee(jit):
    @jit
    def totals(a):
        return a.sum(), a.mean(), a.var(), a.prod()

    results = []
    for first, last in [(np.inf, 1), (np.inf, -np.inf), (0, np.inf), (-np.inf, -np.inf), (1, np.nan)]:
        a = np.ones(300)
        a[3], a[-1] = first, last
        results.append(totals(a))
    return results


@scenario(tier="core")
def test_reduction_finishes_before_its_result_is_broadcast_back(jit):
    @jit
    def normalise(a):
        return (
            a / a.max(),
            a - a.sum(axis=0),
            a - a.min(axis=1, keepdims=True),
            a - a.sum(axis=1),
            (a - a.max()).sum(),
        )

    return [normalise(whole(seed, (33, 33))) for seed in (8, 9)]


@scenario(tier="core")
def test_reduction_over_a_broadcast_axis_counts_every_repeat(jit):
    @jit
    def repeated(column, row):
        return (column + row).sum(), (column + 0 * row).sum(axis=1), np.broadcast_to(row, (6, 11)).sum(axis=0)

    return [repeated(whole(seed, (6, 1), "i8"), whole(seed + 1, 11, "i8")) for seed in (10, 12)]


@scenario(tier="core")
def test_initial_and_out_are_applied_once(jit):
    @jit
    def totals(a, out):
        np.sum(a, axis=0, out=out)
        return (
            a.sum(initial=1000),
            a.min(axis=0, initial=-49),
            np.add.reduce(a),
            np.maximum.reduce(a, axis=None),
        )

    out = np.full(4, 77.0)
    return [(totals(whole(seed, (200_000, 4)), out), out.copy()) for seed in (14, 15)]


@scenario(tier="core")
def test_float64_sums_are_as_accurate_as_pairwise_summation(jit):
    @jit
    def totals(a):
        return a.sum(), a[::2].sum(), a.reshape(2, -1).sum(axis=1)

    verdicts = []
    for value in (0.1, 1 / 3):
        a = np.full(2_000_000, value)
        everything, strided, rows = totals(a)
        for got, part in [(everything, a), (strided, a[::2]), (rows[1], a[10**6 :])]:
            truth = math.fsum(part.tolist())
            verdicts.append(bool(abs(got - truth) <= max(abs(part.sum() - truth), 4 * 2.0**-52 * truth)))
    return verdicts


@scenario(tier="core")
def test_matmul_handles_vectors_batches_transposes_and_integers(jit):
    @jit
    def product(a, b):
        return a @ b

    shapes = [
        ((7,), (7,)),
        ((5, 7), (7,)),
        ((7,), (7, 3)),
        ((37, 65), (65, 19)),
        ((2, 1, 4, 3), (5, 3, 2)),
        ((3, 0), (0, 2)),
    ]
    results = [product(whole(16, s, t), whole(17, r, t)) for s, r in shapes for t in ("f4", "f8", "i8")]
    a = whole(18, (12, 12))
    return (
        results,
        product(a.T, a[::-1, ::2]),
        product(a > 30, a < -30),
        product(a.astype("i1"), a.astype("i1")),
    )
