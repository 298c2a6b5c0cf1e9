"""Sparse products have SciPy's bits, and read the matrix afresh on each call."""

import numpy as np
import pytest
from interpreters import run, written
from oracle import assert_faithful, assert_same, difference, outcome

import jitmlir

sparse = pytest.importorskip("scipy.sparse")

KINDS = [sparse.csr_array, sparse.csc_array, sparse.csr_matrix, sparse.csc_matrix]


def untidy(kind, shape, count, dtype=float, seed=0):
    """With duplicates, indices out of order, and empty lines."""
    rng = np.random.default_rng(seed)
    lines, length = shape if "csr" in kind.__name__ else shape[::-1]
    starts = np.concatenate([[0], np.sort(rng.integers(0, count + 1, lines - 1)), [count]]).astype(np.int32)
    data = (rng.standard_normal(count) * 40).astype(np.int64 if np.dtype(dtype).kind != "f" else float)
    return kind((data.astype(dtype), rng.integers(0, length, count, np.int32), starts), shape)


def dense(*shape):
    return np.random.default_rng(1).standard_normal(shape)


def products(a, x, y):
    return a @ x, a.T.dot(y), y.T @ a, x.T @ a.transpose()


@pytest.mark.parametrize(("kind", "columns"), list(zip(KINDS, [(), (3,), (1,), ()], strict=True)))
def test_products(kind, columns):
    args = untidy(kind, (9, 7), 30), np.asfortranarray(dense(7, *columns)), dense(18, *columns)[::2]
    got = assert_same(products, *args)
    assert [one.flags.c_contiguous for one in got] == [one.flags.c_contiguous for one in products(*args)]


@pytest.mark.parametrize("dtypes", ["??", "bb", "if", "dF"])
def test_dtypes(dtypes):
    a, x = untidy(sparse.csr_array, (7, 7), 30, dtypes[0]), (dense(7) * 50).astype(int).astype(dtypes[1])
    assert_same(lambda a, x: (a @ x, x @ a), a, x)


def test_the_star_of_a_matrix_is_a_product():
    assert_same(lambda a, x: (a * x, x * a), untidy(sparse.csr_matrix, (7, 7), 30), dense(7))


def test_overflow_is_silent_and_wrong_shapes_raise():
    function, a = jitmlir.compile(lambda a, x: a @ x, strict=True), untidy(sparse.csr_array, (9, 7), 30)
    for x in (np.full(7, 1e308), np.full(7, np.inf), dense(9), dense(6, 2)):
        assert_faithful(function, a, x)
    assert_faithful(function, sparse.csr_array((9, 7)), dense(7))


@pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")
def test_the_matrix_may_change_without_endless_compiling():
    def both(a, x):
        return a @ x, a.T @ x

    function, a, x = jitmlir.compile(both, strict=True), sparse.csr_array(np.eye(12)), dense(12)
    for column in range(1, 10):
        a[0, column] = column
        a.data *= 2
        assert difference(both(a, x), function(a, x)) is None
    assert function.cache_info().compiles + function.cache_info().disk_hits <= 3


def test_rows_on_threads_in_a_loop_that_writes():
    def relax(a, x, steps):
        for _ in range(steps):
            x += 0.001 * (a @ x)

    function, args = (
        jitmlir.compile(relax, strict=True, threads=2),
        (untidy(KINDS[0], (5000, 5000), 40000), dense(5000), 3),
    )
    assert_faithful(function, *args)
    assert "scf.forall" in function.lower(*args).as_text("linalg")


@pytest.mark.parametrize("kind", KINDS[1:3])
def test_a_transpose_that_is_returned_is_scipys(kind):
    a = untidy(kind, (9, 7), 30)
    got = assert_same(lambda a: a.T, a)
    assert list(vars(got)) == list(vars(a.T))
    assert np.shares_memory(jitmlir.compile(lambda a: a.T, strict=True)(a).data, a.data)


def test_other_operands_are_left_to_scipy():
    def dense_product(a, x):
        return a @ x

    class Doubling(sparse.csr_array):
        def _matmul_vector(self, other):
            return 2 * super()._matmul_vector(other)

    a, function = untidy(sparse.csr_array, (7, 7), 30), jitmlir.compile(dense_product)
    for args in [(a.tocoo(), dense(7)), (Doubling(a), dense(7)), (a, [1] * 7), (a, 2.0), (a, dense(7, 0))]:
        assert difference(outcome(dense_product, *args), outcome(function, *args)) is None
    assert (jitmlir.compile(lambda x, a: x * a)(dense(7), a) != dense(7) * a).nnz == 0


def test_a_second_process_does_not_trace(tmp_path):
    program = """
    import scipy.linalg, scipy.sparse

    def work(a, x, square):
        return scipy.linalg.solve_triangular(square, a @ x + a.T @ x + x @ a)

    args = scipy.sparse.csr_array(np.tri(5)), np.arange(5.0), np.tri(5).T + 1
    assert np.array_equal(jitmlir.compile(work, strict=True)(*args), work(*args))
    print("jitmlir.tracing.tracer" in sys.modules)
    """
    assert [run(written(tmp_path, program)) for _ in range(2)] == ["True", "False"]
