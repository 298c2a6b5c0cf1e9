"""`scipy.linalg`'s solves give SciPy's results, memory order, errors and warnings."""

import warnings

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define, difference, outcome

import jitmlir

linalg = pytest.importorskip("scipy.linalg")

#: By the very routines that SciPy calls.
EXACT = [
    "L.solve_triangular(a, b, lower=True), L.solve_triangular(a.T, b[:, 0], 'C', unit_diagonal=True)",
    "L.solve_triangular(a, b, 1, check_finite=False)",
    "L.lu_factor(a[:3]), L.lu_solve(L.lu_factor(a[::-1]), b, 1)",
    "L.solve_banded((1, 1), a[:3], b), L.solve_banded((2, 1), a, b[:, 1])",
]
CLOSE = [
    "L.cholesky(a), L.cholesky(a, True)",
    "L.cho_factor(a, True), L.cho_solve(L.cho_factor(a), b)",
    "L.solve(a, b), L.inv(a)",
]
OF_DOUBLES = [
    "L.det(a), L.det(a[::-1][:3, :3])",
    "L.solve(a, b[:, 0], assume_a='pos'), L.solve(a, b, True, assume_a='sym')",
]

A = np.array([[9.0, 1, -2, 0.5], [2, 8, 3, 1], [-1, 4, 12, 2], [3, -3, 1, 11]])
B = np.arange(1.0, 9).reshape(4, 2) ** 1.5


def compiled(expression, strict=True):
    function = define(["def f(a, b):", f"    return {expression}"])
    function.__globals__["L"] = linalg
    return jitmlir.compile(function, strict=strict)


def layout(result):
    return [layout(one) for one in result] if isinstance(result, tuple) else np.asarray(result).strides


def observed(function, *args):
    with warnings.catch_warnings(record=True, action="always") as given:
        return outcome(function, *args), [one.category.__name__ for one in given]


@pytest.mark.parametrize("expression", EXACT + CLOSE + OF_DOUBLES)
def test_results_errors_and_warnings(expression):
    function = compiled(expression)
    singular, holed = A * [1, 1, 0, 1], np.where(A == 8, np.nan, A)
    for a, b in [
        (A, B),
        (-A, B),
        (singular, B),
        (holed, B),
        (A, B * np.inf),
        (A * [1, 1, 1, 1e-20], B),
        (A, B[:3]),
    ]:
        want, got = observed(function.__wrapped__, a, b), observed(function, a, b)
        assert difference(want, got, 0 if expression in EXACT else 1e-12) is None
        assert layout(got[0]) == layout(want[0])


@pytest.mark.parametrize("expression", EXACT + CLOSE)
def test_other_dtypes(expression):
    a = np.asfortranarray(A + 1j * np.tri(4, k=-1) - 1j * np.tri(4, k=-1).T, np.complex64)
    function, args = compiled(expression), (a, B.astype(np.float32))
    assert layout(assert_faithful(function, *args, rtol=1e-4)) == layout(function.__wrapped__(*args))


def test_a_large_factorisation_serves_a_loop():
    def implicit(matrix, x, steps):
        factors = linalg.lu_factor(matrix)
        for _ in range(steps):
            x = linalg.lu_solve(factors, x)
        return x

    assert_same(implicit, np.random.default_rng(0).random((150, 150)), np.arange(150.0), 4)


def test_one_version_serves_any_order():
    function = compiled("L.solve_triangular(a, b), L.det(a)")
    for n in range(3, 9):
        assert_faithful(function, np.tri(n).T * 1e100 + 1, np.ones(n))
    assert function.cache_info().compiles + function.cache_info().disk_hits <= 3


def test_factors_from_outside():
    def both(cholesky, lu, b):
        return linalg.cho_solve(cholesky, b), linalg.lu_solve(lu, b)

    function = jitmlir.compile(both, strict=True)
    for lower in (True, False):
        assert_faithful(function, linalg.cho_factor(A, lower), linalg.lu_factor(A), B.astype(int))


@pytest.mark.parametrize(
    "expression",
    [
        "L.solve_triangular(a, b, overwrite_b=True)",
        "L.cho_factor(a, overwrite_a=True)",
        "L.solve(a, b, transposed=True)",
    ],
)
def test_what_is_left_to_scipy(expression):
    assert_faithful(compiled(expression, strict=False), np.asfortranarray(A), np.asfortranarray(B))
