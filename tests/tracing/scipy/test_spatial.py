"""`scipy.spatial.distance`, compiled."""

import numpy as np
import pytest
from oracle import assert_faithful, assert_same
from scipy.spatial import distance

import jitmlir

RNG = np.random.default_rng(0)
POINTS = RNG.standard_normal((23, 6))
ODD = np.array([[1, np.nan, 3], [np.nan] * 3, [0, 0, 0], [np.inf, 1, 1], [-9, 1e200, 2], [5, 1, 7]])
METRICS = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "hamming", "cosine")


@pytest.mark.parametrize("metric", METRICS)
def test_each_metric(metric):
    def both(a, b):
        return distance.cdist(a, b, metric) + 1, distance.pdist(a, metric) + 1

    assert_same(both, POINTS, POINTS[:9].astype(np.float32), rtol=1e-14)
    assert_same(lambda a: distance.cdist(a, a[::-1], metric) + 1, ODD, rtol=1e-14)


@pytest.mark.parametrize("p", [1, 3, 0.7, np.inf])
def test_powers(p):
    assert_same(lambda a, p: distance.cdist(a, a[:5], "minkowski", p=p), POINTS, p, rtol=1e-14)


def test_points_far_from_the_origin_lose_nothing():
    assert_same(lambda a: distance.cdist(a, a), 1e8 + POINTS)


def test_integers_do_not_wrap_and_the_result_is_in_c_order():
    a = np.asfortranarray(RNG.integers(0, 256, (9, 5), np.uint8))
    assert assert_same(lambda a: distance.cdist(a, a), a).flags.c_contiguous


def test_any_number_of_points():
    both = jitmlir.compile(lambda a: (distance.cdist(a, a[:3]), distance.pdist(a)), strict=True)
    for count in (5, 1, 0, 9, 14, 20):
        assert_faithful(both, POINTS[:count], rtol=1e-15)


@pytest.mark.parametrize("options", [{"metric": "canberra"}, {"w": np.arange(6.0)}, {"p": 3}])
def test_other_arguments_are_left_to_scipy(options):
    assert_same(lambda a: distance.cdist(a, a, **options), POINTS, strict=False)


@pytest.mark.parametrize(
    "given",
    [np.arange(10), np.zeros(0), np.arange(4.0), distance.cdist(POINTS, POINTS), np.eye(3), np.zeros((1, 1))],
)
def test_squareform(given):
    assert_same(lambda x: distance.squareform(x), given)


def test_two_vectors():
    def each(u, v):
        sums = distance.sqeuclidean(u, v), distance.cityblock(u, v), distance.cosine(u, v)
        return sums, distance.euclidean(u, v), distance.minkowski(u, v, 3), distance.chebyshev(u, v)

    compiled = jitmlir.compile(each, strict=True)
    assert_faithful(compiled, POINTS[0], POINTS[1], rtol=1e-14)
    assert assert_faithful(compiled, POINTS[0], POINTS[1] * np.nan) == "raised ValueError"


@pytest.mark.parametrize("scale", [0, 1e-200, 1e200])
def test_euclidean_distance_at_the_ends_of_the_range(scale):
    assert_same(lambda u, v: distance.euclidean(u, v), *POINTS[:2] * scale, strict=False)


def test_chebyshev_distance_keeps_only_a_leading_nan():
    compiled = jitmlir.compile(lambda u, v: distance.chebyshev(u, v), strict=True)
    for u in ODD:
        assert_faithful(compiled, u, ODD[-1])
