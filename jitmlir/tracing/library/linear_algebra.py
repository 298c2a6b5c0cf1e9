"""`numpy.linalg`, by way of the LAPACK loops that NumPy itself calls, which always work in doubles.

Small real matrices are unrolled where that pays, and LAPACK then gets only those that are in doubt.
"""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes, small_matrices
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.numpy.intrinsics import constant, empty_in_order, has_fixed_shape, raises_unless, require
from jitmlir.tracing.numpy.native import call_loop
from jitmlir.tracing.numpy.unrolled import call_loop_where, pays_to_unroll, unroll

_LARGEST_UNROLLED = 8

#: By order: the sweeps of Jacobi's method that finish nearly every matrix. LAPACK takes the rest.
_SWEEPS = (0, 0, 1, 4, 5, 6, 6, 7, 7)


def _result_class(function: Given) -> Result:
    """NumPy gives its named tuples no public name."""
    return type(function(np.ones((1, 1))))


_Slogdet, _Eigh, _Svd, _Qr = map(
    _result_class, (np.linalg.slogdet, np.linalg.eigh, np.linalg.svd, np.linalg.qr)
)


def _result_dtype(*operands: Given) -> Result:
    dtype = np.dtype(np.float32)
    for operand in operands:
        require(operand.dtype != np.float16)
        dtype = np.promote_types(dtype, operand.dtype if operand.dtype.kind in "fc" else np.float64)
    return dtype


def _double(dtype: Given) -> Result:
    return np.promote_types(dtype, np.float64)


def _real(dtype: Given) -> Result:
    return np.finfo(dtype).dtype


def _matrices(a: Array) -> Result:
    """A stack of matrices in doubles, and the dtype of the results."""
    a = np.asarray(a)
    require(a.ndim >= 2)
    dtype = _result_dtype(a)
    return a.astype(_double(dtype), copy=False), dtype


def _square_matrices(a: Array) -> Result:
    a, dtype = _matrices(a)
    require(a.shape[-1] == a.shape[-2])
    return a, dtype


def _stack_like(a: Array, core: Given, dtype: Given) -> Array:
    """Room for a result of shape `core` from each matrix, with the stack laid out as that of `a` is."""
    rank = a.ndim - 2
    if rank < 2:
        return np.empty(a.shape[:rank] + core, dtype)
    require(a.size > 0)
    corners = a[(Ellipsis, 0, 0) + (None,) * len(core)]
    return np.empty_like(np.broadcast_to(corners, a.shape[:rank] + core), dtype)


def _delivered(result: Given, dtype: Given) -> Result:
    return (result if result.ndim else result[()]).astype(dtype, copy=False)


def _is_small(a: Array, columns: Given = 0) -> Result:
    """Whether to unroll the elimination of these matrices, with so many more columns."""
    n = a.shape[-1]
    if a.dtype.kind == "c" or a.size == 0 or not has_fixed_shape(a, (-2, -1)) or n > _LARGEST_UNROLLED:
        return False
    return pays_to_unroll(a, n * n * (n + 8 + 3 * columns))


def _settle(doubts: Array, loop: str, inputs: Given, outputs: Given, **options: Given) -> None:
    """Let LAPACK do again the matrices that are in doubt: singly, unless there are many."""
    count = np.count_nonzero(doubts) if doubts.ndim else doubts[()]
    if count > doubts.size // 8:
        call_loop(loop, inputs, outputs, **options)
    elif doubts.ndim and count:
        call_loop_where(doubts, loop, inputs, outputs, **options)


def _factorise(loop: str, kernel: Given, inputs: Given, outputs: Given, **options: Given) -> None:
    """By the kernel if there is one. Then the inputs and outputs must have the same leading axes."""
    if kernel is None:
        call_loop(loop, inputs, outputs, **options)
    else:
        doubts = np.empty(inputs[0].shape[:-2], bool)
        unroll(kernel, doubts.ndim, inputs, (*outputs, doubts))
        _settle(doubts, loop, inputs, outputs, **options)


def _same_shaped(loop: str, kernel: Given, a: Array) -> Result:
    a, dtype = _square_matrices(a)
    result = _stack_like(a, a.shape[-2:], a.dtype)
    is_small = _is_small(a, a.shape[-1] * (loop == "linalg.inv"))
    _factorise(loop, kernel if is_small else None, (a,), (result,), raises_if_invalid=True)
    return _delivered(result, dtype)


@composes(np.linalg.inv)
def inv(a: Array) -> Result:
    return _same_shaped("linalg.inv", small_matrices.inv, a)


@composes(np.linalg.cholesky)
def cholesky(a: Array, /, *, upper: bool = False) -> Result:
    if upper:
        return _same_shaped("linalg.cholesky_up", small_matrices.cholesky_up, a)
    return _same_shaped("linalg.cholesky_lo", small_matrices.cholesky_lo, a)


@composes(np.linalg.solve)
def solve(a: Array, b: Array) -> Result:
    a, b = np.asarray(a), np.asarray(b)
    require(a.ndim >= 2 and b.ndim >= 1)
    dtype = _result_dtype(a, b)
    a, b = a.astype(_double(dtype), copy=False), b.astype(_double(dtype), copy=False)
    if b.ndim <= 2:
        x = _stack_like(a, b.shape, a.dtype)
    else:
        x = np.empty(np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:], a.dtype)
    loop, core = ("linalg.solve1", (-1,)) if b.ndim == 1 else ("linalg.solve", (-2, -1))
    batch, kernel = x.shape[: core[0]], None
    raises_unless(a.shape[-2] == a.shape[-1] == b.shape[core[0]])
    if x.size and has_fixed_shape(b, core):
        stack = np.broadcast_to(a, batch + a.shape[-2:])
        if _is_small(stack, 1 if b.ndim == 1 else b.shape[-1]):
            kernel = small_matrices.solve_for_vector if b.ndim == 1 else small_matrices.solve
            a, b = stack, np.broadcast_to(b, x.shape)
    _factorise(loop, kernel, (a, b), (x,), raises_if_invalid=True)
    return _delivered(x, dtype)


@composes(np.linalg.det)
def det(a: Array) -> Result:
    a, dtype = _square_matrices(a)
    result = _stack_like(a, (), a.dtype)
    _factorise("linalg.det", small_matrices.det if _is_small(a) else None, (a,), (result,))
    return _delivered(result, dtype)


@composes(np.linalg.slogdet)
def slogdet(a: Array) -> Result:
    a, dtype = _square_matrices(a)
    sign, logarithm = _stack_like(a, (), a.dtype), _stack_like(a, (), np.float64)
    _factorise("linalg.slogdet", small_matrices.slogdet if _is_small(a) else None, (a,), (sign, logarithm))
    return _Slogdet(_delivered(sign, dtype), _delivered(logarithm, _real(dtype)))


def _decompose(loop: str, inputs: Given, outputs: Given, overwrites: bool = False) -> None:
    """LAPACK may reject these routines' arguments, NaNs for one, which some builds turn into an exception."""
    call_loop(loop, inputs, outputs, raises_if_invalid=True, may_raise=True, overwrites=overwrites)


def _triangle(name: Given) -> str:
    require(isinstance(name, str) and name in ("L", "l", "U", "u"))
    return "_lo" if name in "Ll" else "_up"


def _jacobi(a: Array, values: Array) -> Array:
    """Fill in the eigenvalues, from the lower triangles. Gives which are in doubt."""
    batch, n, rank = a.shape[:-2], a.shape[-1], a.ndim - 2
    packed = empty_in_order((*batch, n * (n + 1) // 2), np.float64, (rank, *range(rank)))
    doubts = np.empty(batch, bool)
    unroll(small_matrices.pack, rank, (a,), (packed, doubts))
    unroll(small_matrices.sweep, rank, (packed,), (packed,), _SWEEPS[n])
    unroll(small_matrices.eigenvalues, rank, (packed, doubts), (values, doubts))
    return doubts


@composes(np.linalg.eigvalsh)
def eigvalsh(a: Array, UPLO: str = "L") -> Result:
    a, dtype = _square_matrices(a)
    values = _stack_like(a, a.shape[-1:], np.float64)
    loop = "linalg.eigvalsh" + _triangle(UPLO)
    if _is_small(a, a.shape[-1] // 2) and a.shape[-1] > 1:
        doubts = _jacobi(a if UPLO in "Ll" else a.mT, values)
        _settle(doubts, loop, (a,), (values,), raises_if_invalid=True, may_raise=True)
    else:
        _decompose(loop, (a,), (values,))
    return _delivered(values, _real(dtype))


@composes(np.linalg.eigh)
def eigh(a: Array, UPLO: str = "L") -> Result:
    a, dtype = _square_matrices(a)
    values, vectors = _stack_like(a, a.shape[-1:], np.float64), _stack_like(a, a.shape[-2:], a.dtype)
    _decompose("linalg.eigh" + _triangle(UPLO), (a,), (values, vectors))
    return _Eigh(_delivered(values, _real(dtype)), _delivered(vectors, dtype))


@composes(np.linalg.svd)
def svd(a: Array, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Result:
    a, dtype = _matrices(a)
    m, n = a.shape[-2:]
    require(not hermitian and m > 0 and n > 0)
    k = min(m, n)
    values = _stack_like(a, (k,), np.float64)
    if not compute_uv:
        _decompose("linalg.svd", (a,), (values,))
        return _delivered(values, _real(dtype))
    left = _stack_like(a, (m, m if full_matrices else k), a.dtype)
    right = _stack_like(a, (n if full_matrices else k, n), a.dtype)
    _decompose("linalg.svd_f" if full_matrices else "linalg.svd_s", (a,), (left, values, right))
    return _Svd(_delivered(left, dtype), _delivered(values, _real(dtype)), _delivered(right, dtype))


@composes(np.linalg.pinv)
def pinv(a: Array, rcond: Given = None, hermitian: bool = False) -> Result:
    a = np.asarray(a)
    left, values, right = svd(np.conjugate(a), full_matrices=False, hermitian=hermitian)
    cutoff = np.asarray(1e-15 if rcond is None else rcond)[..., None] * values.max(axis=-1, keepdims=True)
    matters = values > cutoff
    inverses = np.where(matters, 1 / np.where(matters, values, 1), 0)
    return right.mT @ (inverses[..., None] * left.mT)


@composes(np.linalg.qr)
def qr(a: Array, mode: str = "reduced") -> Result:
    a, dtype = _matrices(a)
    m, n = a.shape[-2:]
    require(isinstance(mode, str) and mode in ("reduced", "complete", "r") and m > 0 and n > 0)
    packed, scales = np.copy(a), _stack_like(a, (min(m, n),), a.dtype)
    _decompose("linalg.qr_r_raw", (packed,), (scales,), overwrites=True)
    is_complete = mode == "complete" and m > n
    k = m if is_complete else min(m, n)
    r = _delivered(np.where(np.arange(k)[:, None] > np.arange(n), 0, packed[..., :k, :]), dtype)
    if mode == "r":
        return r
    q = _stack_like(a, (m, k), a.dtype)
    _decompose("linalg.qr_complete" if is_complete else "linalg.qr_reduced", (packed, scales), (q,))
    return _Qr(_delivered(q, dtype), r)


@composes(np.linalg.lstsq)
def lstsq(a: Array, b: Array, rcond: Given = None) -> Result:
    a, b = np.asarray(a), np.asarray(b)
    require(a.ndim == 2 and b.ndim in (1, 2) and a.size > 0 and b.size > 0 and np.ndim(rcond or 0) == 0)
    dtype, columns = _result_dtype(a, b), b if b.ndim == 2 else b[:, None]
    double, (m, n), count = _double(dtype), a.shape, columns.shape[1]
    cutoff = np.float64(np.finfo(np.float64).eps * max(m, n) if rcond is None else rcond)
    x, residuals = np.empty((n, count), double), np.empty(count)
    rank, values = np.empty((), np.intc), np.empty(min(m, n))
    _decompose(
        "linalg.lstsq",
        (a.astype(double, copy=False), columns.astype(double, copy=False), cutoff),
        (x, residuals, rank, values),
    )
    reported = count * int(rank[()] == n) if m > n else 0
    return (
        (x if b.ndim == 2 else x[:, 0]).astype(dtype),
        residuals[:reported].astype(_real(dtype)),
        rank[()],
        _delivered(values, _real(dtype)),
    )


def _power_by_squaring(square: Given, n: int, product: Given) -> Array:
    if n % 2:
        product = square if product is None else product @ square
    return product if n == 1 else _power_by_squaring(square @ square, n // 2, product)


@composes(np.linalg.matrix_power)
def matrix_power(a: Array, n: Given) -> Result:
    a = np.asarray(a)
    require(a.ndim >= 2 and a.shape[-1] == a.shape[-2] and isinstance(n, (int, np.integer)))
    n = constant(int(n))
    if n == 0:
        result = np.empty_like(a)
        result[...] = np.eye(a.shape[-1], dtype=a.dtype)
        return result
    base = inv(a) if n < 0 else a
    return base @ base @ base if abs(n) == 3 else _power_by_squaring(base, abs(n), None)
