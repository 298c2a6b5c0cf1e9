"""Pure NumPy calls with no lowering stay in the graph, and the work round them merges into few kernels."""

import numpy as np
import pytest
from oracle import difference, faithful_copy, outcome

import jitmlir


def noise(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


def compiled_whole(function, *args, **options):
    """Check the function against NumPy, and give the report of a call that was one compilation."""
    compiled = jitmlir.compile(function, **options)
    for _ in range(2):
        theirs, ours = faithful_copy(args), faithful_copy(args)
        assert (
            difference((outcome(function, *theirs), theirs), (outcome(compiled, *ours), ours), 1e-12) is None
        )
    assert compiled.cache_info()[:2] == (1, 1)
    return compiled


def test_seven_additions_round_three_eager_subtractions_make_two_kernels():
    def total(a, b, c, d, e, f, g, h, i, j):
        s = ((a + b) + (c + d)) + (g - (e - f))
        return j + ((h - s) + (i + s))

    args = [noise(1000, 1000, dtype=np.float32, seed=seed) for seed in range(10)]
    report = compiled_whole(total, *args, eager=[np.subtract]).explain(*args)
    assert len(report.kernels) == 2
    assert [op for kernel in report.kernels for op in kernel.ops] == ["add"] * 7
    assert all("subtract" in fallback.reason for fallback in report.fallbacks)


def test_values_that_feed_two_calls_come_from_one_kernel():
    def both(a, b):
        first = np.unwrap((a + b) * 2 - a * a)
        return first, np.nancumsum((a - b) * 3 + b * b)

    args = noise(50_000), noise(50_000, seed=1)
    (kernel,) = compiled_whole(both, *args).explain(*args).kernels
    assert kernel.outputs == 2


def test_an_eager_function_gives_numpys_own_bits():
    def wave(x):
        return np.exp(x * 0.37 - 1) * 3 + x * x

    x = np.linspace(-20, 20, 100_001)
    assert np.array_equal(compiled_whole(wave, x, eager=[np.exp])(x), wave(x))


def test_calls_work_inside_a_compiled_loop():
    def smooth(x, steps):
        for step in range(steps):
            x = np.partition(x * 0.5 + 1, 9) + x * 0.25 - np.nanmedian(x * x - x) * step + np.i0(step * 0.5)
        return x

    compiled_whole(smooth, noise(20_000), 7)


def test_several_results():
    def spectrum(a):
        found = np.linalg.eigh((a + a.T) * 0.5 + a * a.T)
        return found.eigenvalues * 2 + 1, np.nancumsum(a * a + a * 2, axis=1) * 2 - a

    compiled_whole(spectrum, noise(120, 120), eager=[np.linalg.eigh])


def test_an_exception_comes_after_earlier_writes_and_before_later_ones():
    def invert(log, matrix):
        log += 1
        inverse = np.linalg.inv(matrix * 2)
        log *= 10
        log += 5
        return inverse

    compiled_whole(invert, noise(50_000), np.ones((3, 3)))


@pytest.mark.parametrize("writes_first", [False, True])
def test_a_result_of_another_shape_is_left_to_python(writes_first):
    def positives(a, log):
        if writes_first:
            log += 1
        return np.where(a * a * 2 - a * 3 > 0)[0] * 2 + 1

    compiled_whole(positives, noise(50_000), np.zeros(3), eager=[np.where])


def test_flags_survive_a_call():
    def ratio(a):
        return np.unwrap(1 / (a * a + a)) * 2 + 1

    with pytest.warns(RuntimeWarning, match="divide"):
        jitmlir.compile(ratio)(noise(50_000))


def test_strict_refuses_a_call_back_into_python():
    with pytest.raises(jitmlir.FallbackError, match="unwrap"):
        jitmlir.compile(lambda a: np.unwrap(a * 2), strict=True)(noise(9))


def test_a_ufunc_made_from_a_python_function_runs_once_for_each_element():
    seen = []
    record = np.frompyfunc(seen.append, 1, 1)
    jitmlir.compile(lambda a: record(a * 2))(np.arange(3))
    assert seen == [0, 2, 4]
