"""The filters of `scipy.ndimage`, compiled. Without an `rtol`, they give SciPy's very bits."""

import numpy as np
import pytest
from interpreters import run, written
from oracle import assert_faithful, assert_same
from scipy import ndimage

import jitmlir

RNG = np.random.default_rng(0)
IMAGE = RNG.standard_normal((19, 21))
BYTES = RNG.integers(0, 256, (19, 21), np.uint8)
SPOILT = IMAGE.copy()
SPOILT[3, 4], SPOILT[12, 0], SPOILT[13, 2] = np.nan, np.inf, -np.inf
KERNEL = np.array([[1, 0, -2.5], [0.1, 1e-17, 3]])
MODES = ("reflect", "mirror", "nearest", "wrap", "constant")


@pytest.mark.parametrize("mode", MODES)
def test_edges(mode):
    assert_same(lambda a: ndimage.gaussian_filter(a, 0.5, mode=mode, cval=7.5), BYTES)
    assert_same(lambda a, k: ndimage.convolve(a, k, mode=mode, cval=2, origin=(-1, 1)), BYTES, KERNEL)


@pytest.mark.parametrize("mode", MODES[:4])
def test_image_smaller_than_the_kernel(mode):
    assert_same(lambda a: ndimage.gaussian_filter1d(a, 1.2, mode=mode), IMAGE[:3, :2])


def test_each_pass_has_its_own_mode_and_is_rounded():
    assert_same(lambda a: ndimage.sobel(a, 1, mode=["constant", "wrap"], cval=3.5), BYTES)
    assert_same(lambda a: ndimage.prewitt(a, 0, np.float32), IMAGE.reshape(19, 3, 7))
    assert_same(lambda a: ndimage.gaussian_filter(a, (1, 0.5), (1, 2), radius=2, axes=(-1, 0)), IMAGE)


def test_result_is_in_c_order():
    assert assert_same(lambda a: ndimage.laplace(a), np.asfortranarray(BYTES)).flags.c_contiguous


def test_derivatives_of_gaussians():
    assert_same(lambda a: ndimage.gaussian_laplace(a, 0.5, radius=1), IMAGE)
    assert_same(lambda a: ndimage.gaussian_gradient_magnitude(a, 1, truncate=1), BYTES)


def test_weights_are_paired_when_scipy_would_pair_them():
    compiled = jitmlir.compile(lambda a, k: ndimage.convolve1d(a, k, 0, origin=1), strict=True)
    taps = RNG.standard_normal(5)
    for weights in (taps, taps + taps[::-1], taps - taps[::-1], taps * 1e-17, taps[:4]):
        assert_faithful(compiled, IMAGE, weights)


def test_only_negligible_weights_in_several_dimensions_hide_a_nan():
    assert_same(lambda a, k: (ndimage.correlate(a, k), ndimage.correlate1d(a, k[0, :2])), SPOILT, KERNEL)


def test_large_kernels_are_loops_in_the_same_order():
    def blurred(a, sigma):
        return ndimage.gaussian_filter1d(a, sigma)

    line, compiled = BYTES.ravel(), jitmlir.compile(blurred, strict=True)
    assert_faithful(compiled, line, 20)
    assert compiled.lower(line, 20).as_text(dialect="jitmlir").count("np.add") < 60
    sparse = np.where(RNG.random((7, 7)) < 0.5, RNG.random((7, 7)), 0)
    assert_same(lambda a, k: ndimage.correlate(a, k), SPOILT, sparse)


@pytest.mark.parametrize("size", [4, 27, 40])
def test_means(size):
    assert_same(lambda a: ndimage.uniform_filter(a, size, origin=-1), BYTES)
    assert_same(lambda a: ndimage.uniform_filter1d(a + 9, size, 0), IMAGE, rtol=1e-14)


def test_extremes():
    zeros = np.where(IMAGE > 0, 0.0, -0.0)
    assert_same(lambda a: ndimage.maximum_filter(a, (3, 14), mode="constant"), zeros)
    assert_same(lambda a: ndimage.minimum_filter1d(a, 4, origin=1), BYTES.astype(np.int64) + 2**60)
    compiled = jitmlir.compile(lambda a, mask: ndimage.minimum_filter(a, footprint=mask), strict=True)
    for mask in (KERNEL > 0, KERNEL > -9, KERNEL > 9):
        assert_faithful(compiled, zeros - (IMAGE > 1), mask)


@pytest.mark.parametrize("function", [ndimage.uniform_filter1d, ndimage.maximum_filter1d])
def test_a_nan_that_scipy_carries_along_is_left_to_it(function):
    assert_same(lambda a: function(a, 3) + 1, SPOILT)


def test_large_integers_whose_sums_round_are_left_to_scipy():
    assert_same(lambda a: ndimage.uniform_filter1d(a, 3), RNG.integers(0, 2**60, 50))


def test_ranks():
    compiled = jitmlir.compile(lambda a: ndimage.median_filter(a, (2, 3), mode="wrap"), strict=True)
    assert_faithful(compiled, IMAGE)
    assert_faithful(compiled, SPOILT)
    assert_same(lambda a: (ndimage.rank_filter(a, -2, 5), ndimage.percentile_filter(a, 30, 4)), BYTES[0])


def test_erosion_and_dilation():
    assert_same(lambda a: ndimage.binary_dilation(a, iterations=2), IMAGE > 1)
    assert_same(lambda a, k: ndimage.binary_opening(a // 60, k, border_value=1), BYTES, KERNEL > 0)
    assert_same(lambda a: ndimage.binary_closing(a, ndimage.generate_binary_structure(2, 2)), IMAGE > 1)
    assert_same(lambda a: ndimage.binary_erosion(a), np.where(IMAGE > -1, SPOILT, 0).T)


def test_output_arrays():
    assert_same(lambda a: ndimage.gaussian_filter(a, 0.5, output=a) is a, IMAGE)
    assert_same(lambda a, out: ndimage.sobel(a, output=out), SPOILT, np.zeros((21, 19), np.float32).T)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: ndimage.laplace(a, output=a),
        lambda a: ndimage.sobel(a[1:], 0, a[:-1]),
        lambda a: ndimage.sobel(a + 1j),
        lambda a: ndimage.sobel(a.astype(np.float16)),
        lambda a: ndimage.sobel(a, mode="bounce"),
        lambda a: ndimage.gaussian_filter1d(a, 0),
        lambda a: ndimage.gaussian_filter(a, 1, axes=(0, 0)),
        lambda a: ndimage.uniform_filter(a, 3, origin=2),
        lambda a: ndimage.uniform_filter(a * 9, 3, np.int16),
        lambda a: ndimage.correlate(a, np.ones(3)),
    ],
)
def test_other_arguments_are_left_to_scipy(call):
    assert_same(call, IMAGE, strict=False)


def test_images_of_many_sizes_share_code():
    compiled = jitmlir.compile(lambda a: ndimage.sobel(a, 1), strict=True)
    for size in range(20, 28):
        assert_faithful(compiled, RNG.random((size + 9, size)))
    assert compiled.cache_info().compiles < 5


def test_passes_over_a_large_image_share_tiles():
    def edges(a):
        return np.hypot(ndimage.sobel(a, 0), ndimage.sobel(a, 1))

    image, compiled = RNG.random((600, 500)), jitmlir.compile(edges, strict=True, threads=2)
    assert_faithful(compiled, image, rtol=1e-15)
    assert compiled.lower(image).as_text("linalg", dialect="jitmlir").count("scf.forall") == 1


def test_second_process_does_not_trace(tmp_path):
    script = written(
        tmp_path,
        """
        from scipy import ndimage

        def work(a):
            return ndimage.maximum_filter1d(ndimage.gaussian_filter1d(a, 0.5), 2)

        a = np.arange(20.0).reshape(4, 5)
        assert np.allclose(jitmlir.compile(work, strict=True)(a), work(a))
        print("jitmlir.tracing.tracer" in sys.modules)
        """,
    )
    assert [run(script), run(script)] == ["True", "False"]
