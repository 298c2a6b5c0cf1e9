"""Small factorisations are unrolled, and leave to LAPACK whatever it could fail on or warn of."""

import numpy as np
import pytest
from oracle import assert_faithful, assert_same, define

import jitmlir

CALLS = ["inv(a)", "det(a)", "slogdet(a)", "solve(a, a[..., :2] + 1)", "cholesky(a)", "eigvalsh(a)[..., 2]"]


def compiled(call, **options):
    return jitmlir.compile(define(["def f(a):", f"    return np.linalg.{call}"]), strict=True, **options)


def random(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def definite(*shape):
    a = random(*shape)
    return a @ a.mT + np.eye(shape[-1])


def is_unrolled(function, *args):
    return "arith.select" in function.lower(*args).as_text("linalg")


@pytest.mark.parametrize("call", CALLS)
def test_unusual_matrices_among_usual_ones(call):
    function, usual = compiled(call), definite(37, 3, 3)
    assert is_unrolled(function, usual)
    unusual = [usual[0] * scale for scale in (0, 1e-320, 1e-200, 1e-30, 1e30, 1e200, -1, np.nan, np.inf)]
    unusual += [
        np.ones((3, 3)),
        np.arange(1.0, 10).reshape(3, 3),
        np.eye(3)[::-1],
        np.diag([1, 1e-300, 1e300]),
    ]
    for entry in (np.nan, np.inf, 1e308):
        unusual += [np.where(np.arange(9).reshape(3, 3) == at, entry, usual[0]) for at in (1, 4, 6)]
    for matrix in unusual:
        for where in (36, slice(None)):
            a = usual.copy()
            a[where] = matrix
            assert_faithful(function, a, rtol=1e-9)


def test_whether_a_matrix_is_singular_is_for_lapack_to_say():
    inverse, determinant = compiled("inv(a)[0]"), compiled("det(a)[0]")
    rng, a, outcomes = np.random.default_rng(1), definite(8, 4, 4), set()
    for _ in range(200):
        a[0] = rng.integers(-9, 9, (4, 3)) @ rng.integers(-9, 9, (3, 4)) * rng.choice([1, 1e-7], 4)
        outcomes.add(type(assert_faithful(inverse, a)))
        assert_faithful(determinant, a)
    assert outcomes == {str, np.ndarray}


@pytest.mark.parametrize("n", [1, 5])
def test_errors_are_of_lapacks_order(n):
    @jitmlir.compile(strict=True)
    def factorised(a, b, gram):
        return np.linalg.solve(a, b), np.linalg.det(a), np.linalg.cholesky(gram, upper=True)

    a, b, gram = random(4001, n, n), random(n), definite(4001, n, n)
    a[::2, 0, 0] *= n == 1
    x, determinant, upper = factorised(a, b, gram)
    assert (abs(a @ x[..., None] - b[:, None]).max((1, 2)) < 1e-14 * abs(x).max(1)).all()
    np.testing.assert_allclose(determinant, np.linalg.det(a), rtol=1e-9)
    np.testing.assert_allclose(upper, np.linalg.cholesky(gram, upper=True), atol=1e-14)


@pytest.mark.parametrize("n", [2, 3, 4])
def test_eigenvalues_that_are_close_repeated_or_graded(n):
    rng = np.random.default_rng(n)
    spectra = [rng.standard_normal((500, n)), 1 + 1e-9 * rng.random((500, n)), rng.integers(-1, 2, (500, n))]
    values = np.concatenate([*spectra, 10.0 ** rng.integers(-18, 3, (500, n))])
    q = np.linalg.qr(random(2000, n, n)).Q
    a = np.triu(q * values[:, None] @ q.mT) + np.tril(np.full((n, n), np.nan), -1)
    function, want = compiled("eigvalsh(a, 'U')"), np.linalg.eigvalsh(a, "U")
    with np.errstate(all="raise"):
        got = function(a)
    assert is_unrolled(function, a)
    assert (abs(got - want).max(1) <= 4e-15 * abs(want).max(1)).all()
    assert_faithful(function, values[:, None] * np.eye(n))


def test_layouts_dtypes_and_broadcasting():
    def mixed(a, b):
        return np.linalg.solve(a, b), np.linalg.solve(a[0, 0], b), np.linalg.inv(a), np.linalg.slogdet(a)

    a, b = definite(4, 9, 2, 2).astype(np.float32).T.transpose(2, 3, 0, 1), np.arange(24).reshape(4, 2, 3)
    a[3, 1, 0, 0] = 1e30
    got = assert_same(mixed, a, b, rtol=1e-6)
    assert got[2].strides == np.linalg.inv(a).strides
    assert assert_same(mixed, a, b[:, :1]) == "raised ValueError"


def test_one_matrix_in_a_loop_raises_after_the_earlier_writes():
    def steps(matrices, x):
        for i in range(len(matrices)):
            x[:] = np.linalg.solve(matrices[i], x)

    def caught(matrices, x):
        for i in range(len(matrices)):
            try:
                x = np.linalg.solve(matrices[i], x)
            except np.linalg.LinAlgError:
                x = x + 1
        return x

    a, function = definite(30, 4, 4), jitmlir.compile(steps, strict=True)
    assert is_unrolled(function, a, np.ones(4))
    assert_faithful(function, a, np.ones(4), rtol=1e-9)
    a[20, 1] = 0
    assert assert_faithful(function, a, np.ones(4), rtol=1e-9) == "raised LinAlgError"
    assert_same(caught, a, np.ones(4), rtol=1e-9)
    with np.errstate(all="raise"):
        assert_faithful(function, definite(30, 4, 4) + 1e-200, np.array([1, 1e-305, 0, 0]), rtol=1e-9)


def test_one_version_serves_any_number_of_matrices():
    function = compiled("det(a)")
    for count in (20, 21, 22, 2, 23, 5001):
        assert_faithful(function, random(count, 2, 2), rtol=1e-9)
    assert function.cache_info().compiles + function.cache_info().disk_hits <= 3


def test_threads_change_no_bit():
    a = definite(6000, 3, 3)
    a[::100] *= 1e30
    assert np.array_equal(*(compiled("eigvalsh(a)", threads=threads)(a) for threads in (1, 2)))


def test_what_would_not_pay_is_left_to_lapack():
    for shape in [(3, 3), (20, 8, 8), (3000, 9, 9)]:
        assert not is_unrolled(compiled("inv(a)"), definite(*shape))
