"""NumPy's own C loops, called from machine code, and the library functions that are built on them."""

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define
from scipy import special

import jitmlir
from jitmlir.tracing.numpy import inner_loops

#: An older NumPy lacks some of the loops, so those calls need only be right.
IS_RECENT = np.lib.NumpyVersion(np.__version__) >= "2.2.0"

RNG = np.random.default_rng(5)
VECTOR, MATRIX, STACK = (
    RNG.standard_normal(37),
    RNG.standard_normal((6, 4)),
    RNG.standard_normal((2, 3, 4, 4)),
)
DEFINITE = MATRIX.T @ MATRIX + np.eye(4)
COMPLEX = DEFINITE + 1j * (STACK[0, 0] - STACK[0, 0].T) / 8
TIES = RNG.integers(-4, 5, 40)
SPECIAL = np.array([2.0, np.nan, -np.inf, 0.5, np.inf, 2.0, np.nan, -1.0])
EDGES = np.array([-1.0, -0.25, 0.5, 0.5, 2.0])
EMPTY = np.empty(0)


def function_of(expression, count):
    return define([f"def f({', '.join('abc'[:count])}):", f"    return {expression}"])


def cases(*rows):
    return pytest.mark.parametrize(
        ("expression", "args"),
        [pytest.param(text, args, id=f"{n}: {text[:50]}") for n, (text, *args) in enumerate(rows)],
    )


def single(array):
    return array.astype(np.complex64 if array.dtype.kind == "c" else np.float32)


@cases(
    ("np.linalg.inv(a), np.linalg.det(a), np.linalg.slogdet(a)", STACK[:, ::2].transpose(1, 0, 3, 2)),
    ("np.linalg.inv(a), np.linalg.det(a), np.linalg.cholesky(a, upper=True)", single(DEFINITE)),
    ("np.linalg.inv(a), np.linalg.slogdet(a), np.linalg.cholesky(a), np.linalg.eigh(a)", COMPLEX),
    ("np.linalg.solve(a, b), np.linalg.solve(a, b[:, None]), np.linalg.solve(a[0, 0], a)", STACK, TIES[:4]),
    ("np.linalg.inv(a), np.linalg.det(a), np.linalg.cholesky(a)", np.empty((0, 0))),
    ("np.linalg.inv(a)", np.ones((3, 3))),
    ("np.linalg.inv(a), np.linalg.det(a)", np.full((2, 2), np.nan)),
    ("np.linalg.inv(a)", np.ones((130, 130))),
    ("np.linalg.cholesky(-a)", DEFINITE),
    ("np.linalg.det(a * 1e100), np.linalg.slogdet(0 * a)", DEFINITE),
    ("np.log(0 * a), np.linalg.inv(a)", DEFINITE),
    ("np.linalg.eigh(a).eigenvectors, np.linalg.eigvalsh(a, 'U')", single(STACK)),
    ("np.linalg.svd(a), np.linalg.svd(a.T, False), np.linalg.svd(a, compute_uv=False)", MATRIX),
    ("np.linalg.svd(a)", np.full((2, 2), np.nan)),
    ("np.linalg.qr(a), np.linalg.qr(a, 'complete'), np.linalg.qr(a.T, 'r')", MATRIX),
    ("np.linalg.lstsq(a, b), np.linalg.lstsq(a.T, a[:4], 1e-3)", MATRIX, VECTOR[:6]),
    ("np.linalg.lstsq(a, b)", np.ones((5, 2), np.float32), single(MATRIX[:5])),
    ("np.linalg.matrix_power(a, b), np.linalg.matrix_power(a, 0)", TIES[:9].reshape(3, 3), 6),
    (
        "np.fft.fft(a), np.fft.ifft(a, 16, norm='ortho'), np.fft.rfft(a), np.fft.irfft(a, norm='forward')",
        VECTOR,
    ),
    ("np.fft.fft(a, axis=0), np.fft.ifft(a), np.fft.rfft(a, 7), np.fft.irfft(a)", single(MATRIX)),
    ("np.fft.fft2(a), np.fft.ifft2(a.T), np.fft.irfft2(a)", single(COMPLEX)),
    ("np.fft.rfftn(a), np.fft.ifftn(a, (3, -1), (0, 2)), np.fft.irfftn(a, axes=(2, 1))", STACK),
    ("np.fft.fftfreq(a, b), np.fft.fftfreq(a + 1), np.fft.rfftfreq(a, b)", 9, 0.3),
    ("np.sort(a), np.argsort(a), a.argsort(kind='stable'), np.sort(a[a > 0])", SPECIAL),
    ("np.sort(a, stable=True), np.argsort(a), np.argsort(a > 0, stable=True)", TIES.astype(np.int16)),
    ("np.sort(a, 1), np.argsort(a, 0), np.sort(a, None), a[0, ::-1].sort(axis=1)", STACK.T),
    ("np.sort(a), np.argsort(a), np.unique(a, return_counts=True), np.searchsorted(a, b)", EMPTY, VECTOR),
    ("np.sort(a, axis=0), np.argsort(a)", COMPLEX),
    ("np.sort(a)", RNG.random(20_000)),
    ("np.median(a), np.median(a[2:6]), np.median(a[a > -2]), np.quantile(a, 0.3)", SPECIAL),
    (
        "np.median(a, 1), np.median(a, (0, 2), keepdims=True), np.percentile(a, [5, 50, 100], 2)",
        single(STACK),
    ),
    ("np.percentile(a, b), np.quantile(a, 0.99), np.quantile(a, 1.0, keepdims=True)", single(VECTOR), 31),
    ("np.median(a), np.quantile(a, b)", TIES, np.array([0.0, 0.37, 0.9])),
    ("np.quantile(a, b)", VECTOR, np.array([0.5, 1.5])),
    ("np.unique(a), np.unique(a, return_counts=True), np.unique(a, equal_nan=False)", SPECIAL),
    ("np.unique(a, True, True, True)", TIES.reshape(5, 8)),
    (
        "np.searchsorted(np.sort(a), b), np.sort(a).searchsorted(a, 'right'), np.searchsorted(a, 1)",
        SPECIAL,
        MATRIX.T,
    ),
    ("np.searchsorted(a, b, side='right')", np.arange(1000), np.array([7.5, 3.0, 999.0])),
    ("np.digitize(a, b), np.digitize(a, b[::-1], True), np.digitize(0.5, b)", SPECIAL, EDGES),
    ("np.searchsorted(a[::2], a), np.searchsorted(a[5:-5], a, 'right')", np.sort(TIES)),
    ("np.searchsorted(np.sort(a[a > 0]), a), np.histogram(a[a > 0], 3, weights=a[a > 0])", VECTOR),
    ("np.digitize(a, a)", VECTOR),
    ("np.interp(a, b, c), np.interp(b, b, c, 7, -7.0), np.interp(0.1, b, c)", MATRIX, EDGES, VECTOR[:5]),
    ("np.interp(a, b, c)", np.append(SPECIAL, VECTOR), EDGES, np.array([1, np.inf, np.inf, 0, -np.inf])),
    (
        "np.bincount(a), np.bincount(a, b), np.bincount(a[:0], minlength=3)",
        abs(TIES[:8]).astype("u1"),
        SPECIAL,
    ),
    ("np.bincount(a)", TIES),
    (
        "np.histogram(a), np.histogram(a, 7, (-1, 1), weights=a), np.histogram(a, 3, density=True)",
        single(MATRIX),
    ),
    ("np.histogram(a, 4), np.histogram(a[:1]), np.histogram(a, 5, (-2.5, 3), weights=a)", TIES),
    ("np.histogram(a, 30, (0, 3)), np.histogram(a, 7, weights=a)", np.arange(70_000) % 31 / 10),
    ("np.histogram(a, 4, (0.0, 2.0)), np.histogram(a, b), np.histogram(a[:0])", SPECIAL, EDGES),
    ("np.histogram(a)", SPECIAL),
    ("np.modf(a.T), np.frexp(a[:, 1:, :3]), np.spacing(a[0, 0, 0, 0])", STACK),
    ("np.ldexp(a, 2000), 1 / (a - a)", VECTOR),
    ("np.vecdot(a, a[0, 0])", STACK),
)
def test_results_are_numpys_very_bits(expression, args):
    assert_same(function_of(expression, len(args)), *args, strict=IS_RECENT)


@cases(
    ("np.linalg.norm(a), np.linalg.norm(a, axis=1, keepdims=True), np.linalg.norm(a, 3, 0)", STACK),
    ("[np.linalg.norm(a, order) for order in (None, 0, 1, 2, np.inf, -np.inf, 0.5)]", TIES),
    ("[np.linalg.norm(a, order) for order in ('fro', 'nuc', 1, -1, 2, np.inf)]", COMPLEX),
    ("np.linalg.norm(a, 1, (2, 0), True), np.linalg.norm(a[:0])", STACK),
    ("np.linalg.pinv(a), np.linalg.pinv(a.T, 0.5), np.linalg.matrix_power(a.T @ a, -5)", MATRIX),
)
def test_results_with_sums_are_close(expression, args):
    assert_same(function_of(expression, len(args)), *args, rtol=1e-11, strict=IS_RECENT)


def test_results_are_laid_out_as_numpys():
    plain = function_of(
        "np.sort(a, 1), np.argsort(a, 1), np.linalg.inv(a), np.fft.fft(a), np.median(a, 1)", 1
    )
    stack = np.asfortranarray(STACK)
    assert [x.strides for x in jitmlir.compile(plain, strict=IS_RECENT)(stack)] == [
        x.strides for x in plain(stack)
    ]


def test_a_singular_matrix_raises_after_the_writes_before_it():
    def invert_each(stack):
        for k in range(len(stack)):
            stack[k] = np.linalg.inv(stack[k])

    stack = np.stack([DEFINITE, 0 * DEFINITE, DEFINITE])
    assert assert_same(invert_each, stack, rtol=1e-14) == "raised LinAlgError"


def test_threads_may_share_out_small_systems():
    def solve_each(stack, b):
        x = np.empty(stack.shape[:2])
        for k in range(len(stack)):
            x[k] = np.linalg.solve(stack[k] + 1, b)
        return x

    stack = RNG.random((3000, 4, 4))
    assert_same(solve_each, stack, VECTOR[:4], threads=2, rtol=1e-8)
    stack[-1] = 0
    assert assert_same(solve_each, stack, VECTOR[:4], threads=2) == "raised LinAlgError"


def test_a_flag_that_raises_stops_the_write_that_follows():
    def store_determinant(a):
        a[0, 0] = np.linalg.det(a)

    with np.errstate(over="raise"):
        assert assert_same(store_determinant, DEFINITE * 1e100) == "raised FloatingPointError"


def test_matrices_may_have_run_time_shapes():
    def leading_minors(a):
        total = 0.0
        for k in range(1, len(a) + 1):
            total += np.linalg.det(a[:k, :k]) + np.sort(np.linalg.solve(a[:k, :k], a[0, :k]))[0]
        return total

    assert_same(leading_minors, DEFINITE)


def test_a_numpy_without_the_hooks_falls_back(monkeypatch):
    monkeypatch.setattr(inner_loops, "_ufunc_layout_holds", lambda: False)
    compiled = jitmlir.compile(function_of("np.linalg.inv(a) + 1", 1))
    assert_faithful(compiled, DEFINITE)
    assert compiled.explain(DEFINITE).fallbacks


def test_special_functions_fuse():
    pytest.importorskip("scipy", minversion="1.15")  # the oldest NumPy comes with an older one
    compiled = jitmlir.compile(lambda x: special.exprel(2 * x) + special.kv(2, x), strict=True)
    assert_faithful(compiled, RNG.random(50_001))
    assert len(compiled.explain(VECTOR).kernels) == 1


@pytest.mark.parametrize("name", ["gammaln", "ndtri"])
def test_special_functions_obey_their_errstate(name):
    function, x = getattr(special, name), np.full(50_000, 0.5)
    x[-1] = -1
    compiled = jitmlir.compile(lambda x: function(x) + 1, strict=True)
    assert_faithful(compiled, x)
    with special.errstate(all="raise"):
        assert assert_faithful(compiled, x) == "raised SpecialFunctionError"
