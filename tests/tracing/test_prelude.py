"""NumPy's functions that call the user's code, or take or give an iterator."""

import numpy as np
import pytest
from oracle import assert_same, assert_same_heap, define, outcome

import jitmlir

M = np.arange(24.0).reshape(4, 6) % 7 - 2


@pytest.mark.parametrize(
    "example",
    [
        "np.vectorize(lambda x, y: x if x > y else y / 2)(m, m[0])",
        "np.vectorize(lambda x: 1 if x < 0 else x / 2)(m), np.vectorize(lambda x: 1 if x > 0 else x / 2)(m)",
        "np.vectorize(lambda x: x > 0, otypes=[np.float32])(m[0]), np.vectorize(abs)(-2.5)",
        "np.apply_along_axis(lambda row, k: row.max() * k, 0, m, 2), np.apply_along_axis(np.sort, -1, m)",
        "np.apply_along_axis(lambda row: np.outer(row, row[:2]), 0, m)",
        "np.fromiter((x * x for x in m.flat if x), float), np.fromiter(range(99), np.int16, 70)",
        "np.fromiter((x for x in np.tile(m.ravel(), 9)), np.float32)",
        "np.fromiter((x for x in m[0] if x > 0), float, 6)",
        "np.fromfunction(lambda i, j: i * 10 + j, m.shape, dtype=int)",
        "np.piecewise(m, [m < 0, m > 2], [np.negative, lambda x: x * x, 0.5])",
        "np.piecewise(m, [m > 9], [abs])",
        "[m[at] * at[0] for at in np.ndindex(m.shape)], sum(i * x for (i, _), x in np.ndenumerate(m))",
        "np.arange(m[0, 0], m[1, 0], 0.3), np.arange(m[0, 5], 0, m[0, 1] / 7), np.arange(m[0, 5], 0.5)",
    ],
)
def test_compiles(example):
    assert_same(define(["def f(m):", f"    return {example}"]), M)


def test_a_function_that_was_vectorised_beforehand():
    step = np.vectorize(lambda x: 0.0 if x < 0 else x + 1)
    assert_same(lambda m: step(m) * 2, M)


def test_python_goes_on_inside_a_vectorised_function():
    def f(m, log):
        def grow(x):
            log.append(x)
            return float(len(log) ** 15)

        return np.vectorize(grow)(m)

    assert_same_heap(f, lambda: (M, []), whole=False)


def test_vectorising_nothing_raises():
    with pytest.raises(ValueError, match="size 0"):
        jitmlir.compile(lambda m: np.vectorize(abs)(m))(M[:0])


@pytest.mark.parametrize(
    "example", ["lambda x: (x, x)", "lambda x: 'p' if x > 0 else 'n'", "lambda x: None", "abs, otypes=float"]
)
def test_vectorize_of_what_gives_no_number(example):
    function = define(["def f(m):", f"    return repr(np.vectorize({example})(m))"])
    assert outcome(jitmlir.compile(function), M) == outcome(function, M)


@pytest.mark.parametrize("mode", ["warn", "raise"])
def test_vectorize_reports_the_flags_of_pythons_floats(mode):
    with np.errstate(over=mode):
        assert_same(lambda a: np.vectorize(lambda x: x * 1e308)(a), np.arange(3.0))
        assert_same(lambda a: np.vectorize(lambda x: 1 / x if x else 0.0)(a), np.arange(30.0))


def test_sum_of_python_numbers_and_numpys():
    def f(a):
        out = [0]
        for x in a:
            out.append(x if x > 2 else max(0, float(x) - 1))
        return sum(out)

    assert_same(f, np.arange(30, dtype=np.float32) % 5)
