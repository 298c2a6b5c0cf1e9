"""float16 against NumPy, bit for bit."""

import itertools

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define

import jitmlir

PATTERNS = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
EVERY = PATTERNS[~np.isnan(PATTERNS)]
EDGES = np.array(
    [0.0, -0.0, 6e-8, 6.2e-5, 0.5, -1, 3, 2049, 65504, -65504, np.inf, -np.inf, np.nan], np.float16
)


def test_every_value_widens_exactly():
    assert_same(lambda a: (a.astype(np.float32), a.astype(np.float64), a.astype(bool), -a), EVERY)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_narrowing_rounds_once_to_nearest_even(dtype):
    finite = np.sort(EVERY[np.isfinite(EVERY)]).astype(dtype)
    ties = (finite[1:] + finite[:-1]) / 2
    compiled = jitmlir.compile(lambda a: a.astype(np.float16), strict=True)
    for values in (ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf)):
        assert_faithful(compiled, values)
    for value, under in itertools.product(
        (65519.9, 65520, -1e30, np.inf, np.nan, 1e-30, 2**-24), ("ignore", "warn")
    ):
        with np.errstate(under=under):
            assert_faithful(compiled, np.full(19, value, dtype))


@pytest.mark.parametrize(
    "expression",
    [
        "a * b + a",
        "a / b",
        "a // b, a % b",
        "a < b, np.where(a, a, b)",
        "a ** 0.5, b ** -1",
        "np.nextafter(a, b)",
    ],
)
def test_edge_values_and_their_warnings(expression):
    compiled = jitmlir.compile(define(["def f(a, b):", f"    return {expression}"]), strict=True)
    for a, b in itertools.product(EDGES, EDGES):
        assert_faithful(compiled, np.full(19, a), np.full(19, b))


def test_numbers_and_layouts():
    def f(a, x):
        total = x
        for value in a[0]:
            total += value
        a[1, ::2] = 0.1
        return total, int(total), float(x), a.T * x, a[::-1] ** 3, a / 4096, a[a > 1] * 2, a * 1j

    assert_same(f, np.random.default_rng(0).uniform(-3, 3, (5, 21)).astype(np.float16), np.float16(0.3))


def test_sums_and_products_of_matrices_accumulate_in_float32():
    def f(a):
        return a.sum(), a.mean(), a.max(), a.argmin(), a @ a, a[:8].var(), a.reshape(50, -1) @ a[:100]

    assert_same(f, np.resize(np.array([1, 2, 0, 1], np.float16), 5000))


def test_float_functions_of_small_integers():
    assert_same(lambda a: (np.sqrt(a), np.rint(a), np.copysign(a, -1)), np.arange(100, dtype=np.int8))
