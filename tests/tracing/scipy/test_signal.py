"""The direct convolutions of `scipy.signal`, compiled. Whole numbers make every order of summing agree."""

import numpy as np
import pytest
from oracle import assert_same
from scipy import signal

RNG = np.random.default_rng(0)
IMAGE = RNG.integers(1, 100, (9, 20)).astype(float)
KERNEL = RNG.integers(1, 9, (2, 3))


@pytest.mark.parametrize(
    ("mode", "boundary"), [("full", "symm"), ("same", "wrap"), ("same", "fill"), ("valid", "fill")]
)
def test_modes_and_boundaries(mode, boundary):
    def both(a, k):
        return signal.convolve2d(a, k, mode, boundary, 3), signal.correlate2d(a, k.T, mode, boundary, 3)

    assert_same(both, IMAGE, KERNEL)


def test_integers_wrap():
    assert_same(lambda a, k: signal.convolve2d(a, k), IMAGE.astype(np.uint8), KERNEL.astype(np.uint8))


def test_large_kernel_that_outgrows_the_image():
    assert_same(lambda a, k: signal.correlate2d(a, k, "same", "symm"), IMAGE[:3, :4], IMAGE)


def test_infinite_weight_meets_the_fill_without_a_warning():
    assert_same(lambda a, k: signal.convolve(a, k, "same", "direct"), IMAGE, np.where(KERNEL > 4, np.inf, 0))


@pytest.mark.parametrize(("shape", "window"), [((180,), (6,)), ((9, 4, 5), (1, 2, 3))])
def test_any_number_of_axes(shape, window):
    def both(a, k):
        return signal.convolve(a, k, "same", "direct"), signal.correlate(a, k, "same", "direct")

    assert_same(both, IMAGE.reshape(shape), KERNEL.reshape(window))


def test_scipy_chooses_the_method():
    assert_same(lambda a, k: signal.convolve(a, k), IMAGE.ravel(), KERNEL.ravel())
    holed = np.ones((99, 99))
    holed[50, 50] = np.nan
    assert np.isnan(assert_same(lambda a: signal.convolve(a, a[:9, :9]), holed, strict=False)).all()


@pytest.mark.parametrize(
    "call",
    [
        lambda a, k: signal.correlate2d(k, a, "valid"),
        lambda a, k: signal.convolve2d(a[:1], k, "valid"),
        lambda a, k: signal.convolve2d(k, k, fillvalue=1j),
        lambda a, k: signal.convolve2d(a, k, boundary="reflect"),
    ],
)
def test_other_arguments_are_left_to_scipy(call):
    assert_same(call, IMAGE, KERNEL, strict=False)
