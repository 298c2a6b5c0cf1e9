"""Our own Fourier kernels, the windows and the shifts."""

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define

import jitmlir
from jitmlir.runtime.fourier.plans import roots_of_unity

IS_RECENT = np.lib.NumpyVersion(np.__version__) >= "2.2.0"

RNG = np.random.default_rng(3)


def noise(shape, dtype="d"):
    real, imag = RNG.standard_normal((2, *shape))
    return (real + 1j * imag if np.dtype(dtype).kind == "c" else 9 * real).astype(dtype)


def function_of(expression):
    return define(["def f(a):", f"    return {expression}"])


def assert_close(got, want):
    """In norm, as the error of a transform is."""
    for x, y in zip(got, want, strict=True):
        assert (x.dtype, x.shape) == (y.dtype, y.shape)
        assert all(p == q for p, q, n in zip(x.strides, y.strides, x.shape, strict=True) if n > 1)
        assert np.linalg.norm((x - y).ravel()) <= 4 * np.finfo(x.dtype).eps * np.linalg.norm(y.ravel())


def assert_ours_is_close(expression, a):
    plain = function_of(expression + ",")
    if not (IS_RECENT or a.flags.c_contiguous):
        a = a.copy()
    compiled, before = jitmlir.compile(plain, strict=IS_RECENT), a.copy()
    assert_close(compiled(a), plain(a))
    assert np.array_equal(a, before)
    assert not IS_RECENT or "jitmlir_transform" in compiled.lower(a).as_text("tensor")


ALL_FOUR = "np.fft.fft(a, {0}), np.fft.ifft(a, {0}), np.fft.rfft(a.real, {0}), np.fft.irfft(a, {0})"


@pytest.mark.parametrize(
    ("shape", "dtype", "arguments"),
    [
        ((33, 4), "D", "4"),
        ((9, 64), "D", "64, norm='ortho'"),
        ((7, 210), "D", "210"),
        ((5, 225), "D", "225"),
        ((3, 2048), "D", "2048, norm='forward'"),
        ((13, 1960), "F", "1960, norm='ortho'"),
        ((6, 37), "D", "96"),
        ((6, 101), "F", "40, norm='ortho'"),
        ((48, 5, 3), "D", "48, 0"),
        ((4, 36, 3), "F", "36, 1"),
        ((1024,), "D", "1024"),
        ((4410,), "F", "4410, norm='ortho'"),
        ((777,), "D", "1500"),
        ((700, 2), "D", "600, 0"),
        ((3, 20_000), "D", "20_000"),
    ],
)
def test_one_axis(shape, dtype, arguments):
    assert_ours_is_close(ALL_FOUR.format(arguments), noise(shape, dtype))


@pytest.mark.parametrize(
    ("expression", "a"),
    [
        ("np.fft.fft2(a), np.fft.ifft2(a.T), np.fft.irfft2(a[::-1, :17])", noise((24, 20), "D")),
        ("np.fft.fft2(a), np.fft.rfft2(a), np.fft.ifft(a), np.fft.irfft(a, 8)", noise((18, 32), "f")),
        ("np.fft.rfftn(a), np.fft.ifftn(a, (11, 16), (0, 2))", noise((6, 13, 10), "h")),
        ("np.fft.fftn(a, axes=(1, 0, 1)), np.fft.irfftn(a)", noise((2, 300), "D")[:, :256]),
        ("np.fft.hfft(a, 64), np.fft.ihfft(a.real, norm='forward')", noise((5, 30), "D")),
        ("np.fft.rfft(a), np.fft.fft(a[0])", np.broadcast_to(noise((512,)), (6, 512))),
    ],
)
def test_several_axes_and_odd_operands(expression, a):
    assert_ours_is_close(expression, a)


def test_a_transform_may_be_written_over_its_input():
    def in_place(a):
        return np.fft.ifftn(np.fft.fft(a, out=a), out=a.T) is a

    assert_same(in_place, noise((16, 16), "D"), rtol=1e-12, strict=IS_RECENT)


def test_rows_may_have_a_run_time_count_and_length():
    def energies(a):
        total = 0.0
        for k in range(2, 40, 3):
            total += np.abs(np.fft.rfft(a[: k - 2, :k], 32)).sum() + np.abs(np.fft.fft(a[0, :k], 256)).sum()
        return total

    assert_same(energies, noise((40, 40)), rtol=1e-13, strict=IS_RECENT)


@pytest.mark.parametrize("shape", [(67, 512), (1 << 16,)])
def test_threads_change_no_bit(shape):
    plain, a = function_of("np.fft.irfft(np.fft.rfft(a))"), noise(shape)
    alone, shared = (jitmlir.compile(plain, strict=True, threads=n) for n in (1, 3))
    assert np.array_equal(alone(a), shared(a))
    assert max(kernel.threads for kernel in shared.explain(a).kernels) > 1


def test_a_loop_of_transforms_is_shared_out():
    def spectra(a):
        found = np.empty((len(a), 129))
        for k in range(len(a)):
            found[k] = np.fft.rfft(a[k]).real
        return found

    compiled, a = jitmlir.compile(spectra, strict=True, threads=2), noise((200, 256))
    assert_close([compiled(a)], [spectra(a)])
    assert "by our Fourier kernel, 2 threads" in str(compiled.explain(a))
    a[-1, 0] = np.inf
    assert_faithful(compiled, a, rtol=1e-9)


@pytest.mark.parametrize("shape", [(9, 32), (512,)])
def test_what_is_not_finite_spreads_and_warns_as_in_numpy(shape):
    compiled = jitmlir.compile(function_of("np.fft.rfft(a)"), strict=True)
    for special in (np.nan, np.inf, 1.7e308):
        a = noise(shape)
        a.flat[-2:] = special
        assert_faithful(compiled, a)


def test_the_spectrum_of_reals_is_exactly_symmetric():
    whole, half = jitmlir.compile(function_of("np.fft.fft(a), np.fft.rfft(a)"), strict=True)(noise((1000,)))
    assert np.array_equal(whole[1:], whole[:0:-1].conj())
    assert half.imag[[0, -1]].tobytes() == bytes(16)


@pytest.mark.parametrize("n", [7, 24, 1000])
def test_roots_of_unity_are_accurate(n):
    powers = np.arange(-n, 2 * n)
    exact = np.exp(-8j * np.arctan(np.longdouble(1)) * (powers % n) / n)
    assert np.abs(roots_of_unity(powers, n) - exact).max() < 2e-16 + 8 * np.finfo(np.longdouble).eps


@pytest.mark.parametrize("length", [2, 9, 64])
def test_windows(length):
    names = "hanning(a)", "hamming(a)", "blackman(a)", "bartlett(a)", "kaiser(a, 0)", "kaiser(a, 8.6)"
    assert_same(function_of(", ".join(f"np.{name} + 1" for name in names)), length, rtol=2e-15)
    assert_same(function_of("np.kaiser(a, 60)"), length, rtol=1e-13)


def test_windows_that_are_left_to_numpy():
    assert_same(function_of("np.hanning(a), np.bartlett(a - 1), np.hamming(a + 1.5)"), 1, strict=False)
