"""`scipy.fft`."""

import numpy as np
import pytest
from interpreters import run, written
from oracle import assert_faithful, assert_same
from scipy import fft, signal

import jitmlir
from tracing.test_transforms import assert_close, noise


def of_one_axis(a):
    return fft.fft(a), fft.ifft(a, 15, 0, "ortho"), fft.rfft(a.real, workers=-1), fft.irfft(a, norm="forward")


def of_several_axes(a):
    return fft.fft2(a), fft.ifftn(a, (8, -1)), fft.rfftn(a.real, axes=(1, 0)), fft.irfft2(a)


@pytest.mark.parametrize("plain", [of_one_axis, of_several_axes])
@pytest.mark.parametrize(
    "a", [noise((24, 16), "D").T, noise((11, 13)), noise((20, 33), "f"), noise((2, 6, 20), "b")]
)
def test_results_have_scipys_dtype_and_order(plain, a):
    assert_close(jitmlir.compile(plain, strict=True)(a), plain(a))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (noise((1001,)), noise((64,), "h")),
        (noise((4, 3), "f"), noise((30, 41), "f").T[:30]),
        (noise((5, 50), "D"), noise((1, 7))),
    ],
)
def test_convolution(a, b):
    def convolved(a, b):
        return [signal.fftconvolve(a, b, mode) for mode in ("full", "same", "valid")]

    assert_close(jitmlir.compile(convolved, strict=True)(a, b), convolved(a, b))


def test_helpers():
    assert_same(
        lambda a: (fft.fftshift(a), fft.ifftshift(a, 1), fft.fftfreq(5, 0.1), fft.rfftfreq(6)), noise((3, 5))
    )


@pytest.mark.parametrize("length", [11, 64])
def test_infinities_give_no_warning(length):
    assert_same(lambda a: fft.fft(a), np.full((4, length), np.inf))


def test_an_input_may_be_overwritten():
    assert_same(lambda a: fft.fft(a, overwrite_x=True), noise((8, 32), "D"), strict=False)


def test_another_backend_is_obeyed():
    class Backend:
        __ua_domain__ = "numpy.scipy.fft"

        @staticmethod
        def __ua_function__(method, args, kwargs):
            return np.zeros(3)

    compiled, a = jitmlir.compile(lambda a: fft.rfft(a) + 1), noise((64, 512))
    compiled(a)
    assert compiled.cache_info().hits + compiled.cache_info().compiles + compiled.cache_info().disk_hits
    with fft.set_backend(Backend):
        assert assert_faithful(compiled, a).shape == (3,)
    assert compiled(a).shape == (64, 257)


def test_a_second_process_loads_the_code_unless_it_is_stale(tmp_path):
    program = """
from scipy import fft

transform = fft.rfft

def work(x):
    return np.fft.irfft(transform(x * np.hanning(64)))

f, x = jitmlir.compile(work, strict=True), np.arange(640.0).reshape(10, 64)
assert np.allclose(f(x), work(x))
print("jitmlir.tracing.tracer" in sys.modules)
with fft.skip_backend("scipy"):
    try:
        f(x)
    except (jitmlir.FallbackError, NotImplementedError):
        sys.exit()
sys.exit("the backend was ignored")
"""
    texts = program, program, program.replace("= fft.rfft", "= fft.fft")
    assert [run(written(tmp_path, text)) for text in texts] == ["True", "False", "True"]
