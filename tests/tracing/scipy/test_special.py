"""`logsumexp`, `softmax` and `log_softmax`."""

import numpy as np
import pytest
import scipy
from oracle import assert_faithful, assert_same
from scipy.special import log_softmax, logsumexp, softmax

import jitmlir

RNG = np.random.default_rng(0)
BLOCK = RNG.normal(size=(5, 6, 37)) * 5
SIGNED = RNG.normal(size=37)

INF, NAN = np.inf, np.nan
ROWS = [
    [1000, 1000, 999],
    [-1000, -1001, -INF],
    [-INF, -INF, -INF],
    [INF, 1000, 0],
    [INF, INF, -INF],
    [NAN, 1000, 0],
    [NAN, INF, 0],
    [1.7e308, -1.7e308, 0],
]

every_function = pytest.mark.parametrize("function", [logsumexp, softmax, log_softmax])
recent = pytest.mark.skipif(np.lib.NumpyVersion(scipy.__version__) < "1.16.0", reason="left to SciPy")


@every_function
@pytest.mark.parametrize(
    ("x", "axis"),
    [(BLOCK, None), (BLOCK.T, 1), (BLOCK, (0, -1)), (BLOCK[0].astype(np.float32), -1), (BLOCK[0, 0], 0)],
)
def test_axes_dtypes_and_orders(function, x, axis):
    got = assert_same(lambda x: function(x, axis=axis), x, rtol=1e-9 if x.dtype == np.float64 else 1e-4)
    assert got.strides == function(x, axis=axis).strides


@every_function
def test_infinities_and_nans_with_their_warnings(function):
    compiled = jitmlir.compile(lambda x: function(x, axis=0), strict=True)
    for row in ROWS:
        assert_faithful(compiled, np.repeat(np.array(row, float), 23), rtol=1e-13)


@recent
@every_function
def test_integers_and_lists(function):
    assert_same(lambda x: (function(x), function([x[0], 2.5])), np.arange(40), rtol=1e-13)


@recent
def test_terms_far_below_the_largest_count():
    assert assert_same(lambda x: logsumexp(x, keepdims=True), np.array([0.0, -40.0]), rtol=1e-14) > 0


@recent
@pytest.mark.parametrize(
    ("weights", "return_sign"),
    [(None, True), (0.5, False), (SIGNED, True), (SIGNED, False), (RNG.integers(0, 3, (6, 37)), False)],
)
def test_weights_and_signs(weights, return_sign):
    x = BLOCK[0].astype(np.float32)
    assert_same(lambda x, b: logsumexp(x, 1, b, return_sign=return_sign), x, weights, rtol=1e-4)


def test_weighted_sums_that_are_not_finite_are_scipys():
    compiled = jitmlir.compile(lambda x, b: logsumexp(x, b=b, return_sign=True))
    for weights in ([1, 2, 3], [1, -1, 0], [0, 0, 0], [0, 1, 1], [INF, 1, 1]):
        for row in ROWS:
            assert_faithful(compiled, np.array(row, float), np.array(weights, float), rtol=1e-13)


@every_function
@pytest.mark.parametrize(("x", "axis"), [(np.ones(0), None), (BLOCK * 1j, 0), (BLOCK, 3), (2.0, None)])
def test_other_arguments_are_scipys(function, x, axis):
    assert_same(lambda x: function(x, axis=axis), x, strict=False)
