"""The same programs at every vector width, with and without masked loads and stores."""

import numpy as np
import pytest
from oracle import assert_same

import jitmlir
from jitmlir.runtime import host


def runnable(cpu):
    try:
        return host.target_for(cpu)
    except ValueError:
        return None


#: LLVM splits wide vectors and emulates masks, so the code meant for AVX-512 runs on any CPU.
WIDE = "wide and masked"
TARGETS = [*filter(runnable, ["x86-64", "x86-64-v3"]), WIDE]


@pytest.fixture(params=TARGETS, autouse=True)
def target(request, monkeypatch):
    if request.param == WIDE:
        wide = host.target_for(None)._replace(vector_bytes=64, has_masks=True, has_word_masks=True)
        monkeypatch.setattr(host, "host_target", lambda: wide)
    else:
        monkeypatch.setenv("JITMLIR_CPU", request.param)
    return host.host_target()


def numbers(shape, dtype=np.float64):
    """Small, positive and whole, so that a sum is exact in any order."""
    return np.random.default_rng(0).integers(1, 100, shape).astype(dtype)


def check(function, *args, **options):
    assert_same(function, *args, cache=False, **options)


def test_the_target_sets_the_vector_width(target):
    text = jitmlir.compile(lambda x: x + x).lower(np.ones(4096)).as_text("loops")
    assert f"vector<{2 * target.vector_bytes // 8}xf64>" in text


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float32, np.float64])
def test_tails_write_nothing_beyond_the_end(dtype):
    def update(*views):
        for view in views:
            view *= view + 3

    check(update, *(numbers(300, dtype)[5 : 5 + length] for length in (1, 3, 17, 63, 131)))


def test_lanes_beyond_the_end_raise_no_flags():
    check(lambda x, n: (1 / x, np.log(x) / np.sqrt(x), 100 // n), numbers(37), numbers(37, int), rtol=1e-14)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_strides(dtype):
    def strided(x, out):
        out[::2] = x[:45] + x[:135:3]
        return x[::-1] + x, x[::2] * 3, x[::-7] + 1

    check(strided, numbers(203, dtype), numbers(89, dtype))


@pytest.mark.parametrize(("dtype", "channels"), [(np.uint8, 3), (np.float32, 4), (np.float64, 2)])
def test_interleaved_channels(dtype, channels):
    def adjust(image, gains):
        image[..., 0] += image[..., 1]
        return image * gains, image.max(axis=-1)

    check(adjust, numbers((5, 27, channels), dtype), numbers(channels, dtype))


def test_transposes_and_broadcasts():
    check(lambda a, b: a + b.T * a[:, :1] - a[0], numbers((37, 301)), numbers((301, 37)))


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.float64])
def test_reductions(dtype):
    def reduce(a):
        return a.sum(), a.sum(axis=0), a.min(axis=1), (-a).max(), (a > 0).all(), a.argmax(axis=1)

    check(reduce, numbers((43, 77), dtype))


def test_casts_and_selection():
    def convert(x, n):
        return np.where(x > 50, x / 7, n).astype(np.int16), np.floor(x / 3), np.rint(x / 2), n % 7 << 2

    check(convert, numbers(75, np.float32), numbers(75, np.uint8))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_math_functions(dtype):
    x = np.linspace(0.1, 30, 101, dtype=dtype)
    check(lambda x: (np.exp(x), np.log(x), np.sin(x), np.tanh(x), x**1.7), x, rtol=8 * np.finfo(dtype).eps)


def test_small_products():
    check(lambda a, b: (a @ b, a @ b[:, 0]), numbers((9, 13)), numbers((13, 21)))


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
def test_run_time_extents(dtype):
    def triangle(a, x):
        out = np.zeros(len(x))
        for i in range(len(x)):
            out[i] = (a[i, :i] * x[:i]).sum()
            a[i, i:] += x[i:]
            a[:i, i] -= 1
        return out

    check(triangle, numbers((70, 70), dtype), numbers(70, dtype) % 8)


def test_threads():
    check(lambda a: (a - a.max(axis=1, keepdims=True), a.sum()), numbers((701, 333)), threads=3)
