"""`scipy.linalg`'s solves and their factorisations, by the routines of LAPACK that SciPy itself calls.

Where SciPy would raise or warn, it is left to do so.
"""

from __future__ import annotations

import numpy as np
import scipy.linalg

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.numpy.intrinsics import constant, raises_unless, require, while_tracing
from jitmlir.tracing.numpy.lapack import call_lapack
from jitmlir.tracing.numpy.unchecked import span

#: Beyond this order SciPy's own `solve` and `inv` are quicker, since they look for structure.
_LARGEST_INVERTED = 16


def _operands(check_finite: Given, *given: Array) -> Result:
    """A matrix and any right-hand sides, as arrays. Then the dtype that SciPy works in."""
    arrays = [np.asarray(one) for one in given]
    require(arrays[0].ndim == 2)
    dtype = np.dtype(np.float32)
    for one in arrays:
        require(one.ndim in (1, 2) and one.size > 0 and one.dtype.char in "fdFDilq")
        dtype = np.promote_types(dtype, one.dtype)
        if check_finite:
            raises_unless(np.isfinite(one).all())
    return *arrays, dtype


def _order(a: Array) -> Result:
    raises_unless(a.shape[0] == a.shape[1])
    return len(a)


def _right_hand_sides(b: Array, n: int, dtype: Given) -> Result:
    """A copy for LAPACK to solve in place, and its number of columns."""
    raises_unless(len(b) == n)
    return np.array(b, dtype, order="F"), b.shape[1] if b.ndim == 2 else 1


def _triangle(lower: Given) -> str:
    require(isinstance(lower, (bool, np.bool_)) or np.asarray(lower).shape == ())
    return "L" if lower else "U"


def _sample(name: str, dtype: Given) -> Result:
    a = np.array([[4, 1], [1, 3]], dtype)
    return getattr(scipy.linalg, name)(*[a] * (1 + (name == "solve")))


def _memory_order(name: str, dtype: Given) -> str:
    """Of a function's result, which differs between releases."""
    return "F" if _sample(name, dtype).flags.f_contiguous else "C"


def _habits_of_cho_factor(dtype: Given) -> Result:
    """Its memory order, whether it clears the other triangle, and whether it gives `lower` as an array."""
    factor, lower = _sample("cho_factor", dtype)
    return "F" if factor.flags.f_contiguous else "C", bool(factor[1, 0] == 0), type(lower) is np.ndarray


def _cholesky(a: Array, lower: Given, check_finite: Given, clears: bool, order: Given) -> Result:
    a, dtype = _operands(check_finite, a)
    n, factor = _order(a), np.array(a, dtype, order="F")
    raises_unless(call_lapack("potrf", (_triangle(lower), n), (factor, n)) == 0)
    if not clears:
        return np.asarray(factor, order=order)
    rows, result = np.arange(n)[:, None], np.empty((n, n), dtype, order)
    result[...] = np.where(rows >= rows.T if lower else rows <= rows.T, factor, 0)
    return result


@composes(scipy.linalg.cholesky)
def cholesky(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Result:
    require(not overwrite_a)
    return _cholesky(a, lower, check_finite, True, while_tracing(_memory_order, "cholesky", np.float64))


@composes(scipy.linalg.cho_factor)
def cho_factor(a: Array, lower: bool = False, overwrite_a: bool = False, check_finite: bool = True) -> Result:
    require(not overwrite_a and isinstance(lower, bool))
    order, clears, gives_array = while_tracing(_habits_of_cho_factor, np.float64)
    return _cholesky(a, lower, check_finite, clears, order), np.array(lower) if gives_array else lower


@composes(scipy.linalg.cho_solve)
def cho_solve(c_and_lower: Given, b: Array, overwrite_b: bool = False, check_finite: bool = True) -> Result:
    require(not overwrite_b)
    factor, lower = c_and_lower
    factor, b, dtype = _operands(check_finite, factor, b)
    n = _order(factor)
    x, count = _right_hand_sides(b, n, dtype)
    call_lapack("potrs", (_triangle(lower), n, count, np.asfortranarray(factor, dtype), n), (x, n))
    return x


@composes(scipy.linalg.solve_triangular)
def solve_triangular(
    a: Array,
    b: Array,
    trans: Given = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Result:
    require(not overwrite_b and isinstance(unit_diagonal, bool) and isinstance(trans, (int, str)))
    require(trans in (0, 1, 2) if isinstance(trans, int) else trans in ("N", "T", "C"))
    how = "NTC"[trans] if isinstance(trans, int) else trans
    a, b, dtype = _operands(check_finite, a, b)
    n, triangle = _order(a), _triangle(lower)
    if how != "C" and not a.flags.f_contiguous:  # its transpose needs no copy
        a, triangle, how = a.T, "U" if lower else "L", "T" if how == "N" else "N"
    x, count = _right_hand_sides(b, n, dtype)
    read = triangle, how, "U" if unit_diagonal else "N", n, count, np.asfortranarray(a, dtype), n
    raises_unless(call_lapack("trtrs", read, (x, n)) == 0)
    return x


def _lu(a: Array, dtype: Given) -> Result:
    """The factors, the pivots counted from one, and whether none of those is zero."""
    (m, n), lu = a.shape, np.array(a, dtype, order="F")
    pivots = np.empty(min(m, n), np.intc)
    return lu, pivots, call_lapack("getrf", (m, n), (lu, m, pivots)) == 0


@composes(scipy.linalg.lu_factor)
def lu_factor(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Result:
    require(not overwrite_a)
    lu, pivots, is_regular = _lu(*_operands(check_finite, a))
    raises_unless(is_regular)
    return lu, pivots - 1


@composes(scipy.linalg.lu_solve)
def lu_solve(
    lu_and_piv: Given, b: Array, trans: int = 0, overwrite_b: bool = False, check_finite: bool = True
) -> Result:
    lu, pivots = lu_and_piv
    require(not overwrite_b and isinstance(trans, int) and trans in (0, 1, 2))
    require(isinstance(lu, np.ndarray) and isinstance(pivots, np.ndarray) and pivots.dtype.kind == "i")
    lu, b, dtype = _operands(False, lu, b)
    raises_unless(not check_finite or np.isfinite(b).all())
    n = _order(lu)
    require(pivots.shape == (n,) and ((pivots >= 0) & (pivots < n)).all())
    x, count = _right_hand_sides(b, n, dtype)
    read = "NTC"[trans], n, count, np.asfortranarray(lu, dtype), n, pivots.astype(np.intc) + 1
    call_lapack("getrs", read, (x, n))
    return x


@composes(scipy.linalg.det)
def det(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Result:
    a, dtype = _operands(check_finite, a)
    require(not overwrite_a and dtype == np.float64 and _order(a) > 1)
    lu, pivots, is_regular = _lu(a.T, dtype)
    product = 1.0  # a Python float, which overflows silently
    for k in span(0, len(a)):
        product *= float(lu[k, k] if pivots[k] == k + 1 else -lu[k, k])
    return np.float64(product if is_regular else 0.0)


@composes(scipy.linalg.solve_banded)
def solve_banded(
    l_and_u: Given,
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Result:
    below, above = l_and_u
    require(not (overwrite_ab or overwrite_b) and isinstance(below, int) and isinstance(above, int))
    ab, b, dtype = _operands(check_finite, ab, b)
    n = ab.shape[1]
    require(below >= 0 and above >= 0 and len(ab) == below + above + 1 and n > 1)
    x, count = _right_hand_sides(b, n, dtype)
    if below == above == 1:
        diagonals = ab[2, :-1].astype(dtype), ab[1].astype(dtype), ab[0, 1:].astype(dtype)
        raises_unless(call_lapack("gtsv", (n, count), (*diagonals, x, n)) == 0)
        return x
    band = np.zeros((constant(below) + len(ab), n), dtype, "F")  # with room for what pivoting fills in
    band[below:] = ab
    written = band, len(band), np.empty(n, np.intc), x, n
    raises_unless(call_lapack("gbsv", (n, below, above, count), written) == 0)
    return x


def _inverse(a: Array, dtype: Given) -> Array:
    """In doubles. SciPy warns by an estimate of the condition number, which this bound can only exceed."""
    require(1 < _order(a) <= _LARGEST_INVERTED)
    a = a.astype(np.promote_types(dtype, np.float64))
    inverse = np.linalg.inv(a)
    with np.errstate(all="ignore"):
        condition = np.abs(a).sum() * np.abs(inverse).sum()
    raises_unless(condition < 0.1 / float(np.finfo(dtype).eps))
    return inverse


def _delivered(result: Array, dtype: Given, name: str) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(result, dtype, order=while_tracing(_memory_order, name, dtype))


@composes(scipy.linalg.inv)
def inv(a: Array, overwrite_a: bool = False, check_finite: bool = True) -> Result:
    require(not overwrite_a)
    a, dtype = _operands(False, a)  # what is not finite has no finite condition number
    return _delivered(_inverse(a, dtype), dtype, "inv")


@composes(scipy.linalg.solve)
def solve(
    a: Array,
    b: Array,
    lower: bool = False,
    overwrite_a: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
    assume_a: Given = None,
    transposed: bool = False,
) -> Result:
    require(not (overwrite_a or overwrite_b or transposed) and isinstance(lower, bool))
    a, b, dtype = _operands(check_finite, a, b)
    raises_unless(len(b) == _order(a))
    if assume_a is not None and assume_a != "gen":
        require(assume_a in ("pos", "sym") and dtype.kind == "f")
        rows = np.arange(len(a))[:, None]
        a = np.where(rows >= rows.T if lower else rows <= rows.T, a, a.T)
    _inverse(a, dtype)
    if assume_a == "pos":
        np.linalg.cholesky(a)  # for its error
    double = np.promote_types(dtype, np.float64)
    return _delivered(np.linalg.solve(a.astype(double), b), dtype, "solve")
