"""Order statistics and sets, at the sizes where each of their methods takes over."""

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define

import jitmlir

RNG = np.random.default_rng(0)


def kinds_of_data(shape, dtype):
    size = int(np.prod(shape))
    scattered = RNG.standard_normal(size) * 40 + 120
    lines = [scattered, np.sort(scattered), np.full(size, 3), RNG.integers(0, 3, size), np.arange(size) % 64]
    arrays = [line.clip(0, 255).astype(dtype).reshape(shape) for line in lines]
    if np.dtype(dtype).kind == "f":
        for share, values in ((0.001, [np.nan]), (0.3, [np.nan, np.inf]), (0.6, [np.inf, -np.inf, 1])):
            holed = arrays[0].copy()
            mask = RNG.random(shape) < share
            holed[mask] = RNG.choice(values, mask.sum())
            arrays.append(holed)
    return arrays


def check(expression, shape, dtype="f8", **options):
    compiled = jitmlir.compile(define(["def f(a):", f"    return {expression}"]), strict=True, **options)
    for a in kinds_of_data(shape, dtype):
        assert_faithful(compiled, a)
    return compiled.lower(a).as_text("tensor", dialect="jitmlir")


@pytest.mark.parametrize(
    ("expression", "shape", "dtype"),
    [
        ("np.median(a, axis=0)", (15, 70), "f8"),
        ("np.median(a, axis=1)", (70, 6), "u1"),
        ("np.median(a, axis=(0, 2), keepdims=True)", (3, 70, 4), "f4"),
        ("np.nanmedian(a, axis=0)", (20, 70), "f8"),
        ("np.percentile(a, [10, 90], axis=1)", (70, 21), "f8"),
        ("np.nanquantile(a, 0.3, axis=1, method='nearest')", (70, 21), "f8"),
        ("np.sort(a, axis=0)", (5, 70), "f8"),
        ("np.sort(a)", (70, 3), "i2"),
        ("a.sort()", (70, 8), "f4"),
    ],
)
def test_short_rows_go_through_a_network(expression, shape, dtype):
    assert "order_statistic" in check(expression, shape, dtype)


@pytest.mark.parametrize("length", range(1, 18))
def test_network_sorts_every_row_of_zeros_and_ones(length):
    from jitmlir.dialects.networks import _comparators

    rows = list(np.arange(1 << length) >> np.arange(length)[:, None] & 1)
    for low, high in _comparators(length):
        rows[low], rows[high] = rows[low] & rows[high], rows[low] | rows[high]
    assert (np.diff(rows, axis=0) >= 0).all()


@pytest.mark.parametrize(
    ("expression", "shape", "dtype"),
    [
        ("np.median(a)", (30_000,), "f8"),
        ("np.median(a)", (30_001,), "u2"),
        ("np.median(a > 100)", (30_000,), "u1"),
        ("np.nanmedian(a, axis=0)", (25_000, 3), "f4"),
        ("np.percentile(a, [0, 1, 60, 100])", (200, 150), "u1"),
        ("np.nanpercentile(a, [0.01, 99.99])", (30_000,), "f8"),
        ("np.nanmedian(a, axis=1)", (5, 500), "f8"),
        ("np.nanmedian(a, axis=1)", (5, 601), "i8"),
        ("np.quantile(a, np.linspace(0, 1, 9), axis=0, method='midpoint')", (40, 7), "f8"),
        ("np.nanquantile(a, [0.2, 0.5], axis=1, method='higher')", (7, 40), "f8"),
    ],
)
def test_long_rows(expression, shape, dtype):
    check(expression, shape, dtype)


def test_sample_that_misleads():
    length = 27_000
    a = RNG.random(length)
    a[(np.arange(900) * ((5**0.5 - 1) / 2) % 1.0 * length).astype(int)] = -1
    assert_same(lambda a: np.median(a), a)


@pytest.mark.parametrize(
    ("expression", "shape"),
    [
        ("np.argsort(a)[:5]", (1003,)),
        ("a.argsort(kind='stable')[::-1][:3]", (1003,)),
        ("np.argsort(a, axis=1)[:, -4:]", (6, 500)),
        ("np.sort(a, axis=0)[1:3]", (500, 6)),
        ("np.sort(a)[..., -2]", (2, 3, 500)),
        ("np.partition(a, 3, axis=1)[:, 3]", (6, 500)),
    ],
)
def test_one_end_of_a_sort_is_found_by_itself(expression, shape):
    assert "scf.if" in check(expression, shape)


@pytest.mark.parametrize(
    "expression",
    [
        "np.argsort(a)[:200]",
        "np.sort(a)[500]",
        "np.partition(a, 500)[500]",
        "np.sort(a.reshape(2, -1))[0]",
        "np.partition(a, 3)[:3]",
        "np.partition(a, 3)[2]",
        "np.partition(a, 5000)",
        "np.argpartition(a, [3, -4])",
        "np.apply_along_axis(np.sort, 0, a.reshape(2, -1))[:1]",
    ],
)
def test_other_subscripts_get_the_whole(expression):
    check(expression, (1000,))


def test_count_that_changes():
    f = jitmlir.compile(lambda a, k: np.argsort(a)[:k], strict=True)
    for k in (3, 3, 5, 700, 0, -2):
        assert_faithful(f, RNG.random(1000), k)


@pytest.mark.parametrize("dtype", ["u1", "i8"])
@pytest.mark.parametrize("scale", ["", " * -77_777_777"])
def test_unique_with_all_its_outputs(dtype, scale):
    check(f"np.unique(a{scale * (dtype == 'i8')}, True, True, True)", (40, 50), dtype)


def test_integers_that_span_their_whole_range():
    a = RNG.choice([np.iinfo(np.int64).min, -1, 0, np.iinfo(np.int64).max], 2000)
    assert_same(lambda a: (np.unique(a), np.isin(a, a[:50] >> 62), np.isin(a >> 62, a[:50])), a)


@pytest.mark.parametrize(
    ("members", "dtype"),
    [("[1, 120, np.nan]", "f8"), ("a[0]", "f8"), ("a[0]", "u1"), ("a[0] * 99_999", "i8")],
)
def test_isin(members, dtype):
    check(f"np.isin(a, {members}), np.isin(a[1], {members}, invert=True)", (40, 50), dtype)
