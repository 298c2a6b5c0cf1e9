"""Products of CSR and CSC matrices with dense arrays, summed in SciPy's order, and their transposes."""

from __future__ import annotations

import numpy as np
from scipy.sparse import csc_array, csc_matrix, csr_array, csr_matrix

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.numpy.intrinsics import instance_with, raises_unless, require, while_tracing
from jitmlir.tracing.numpy.unchecked import clamped, span, trusted


def _is_by_rows(matrix: Given) -> bool:
    return type(matrix) is csr_array or type(matrix) is csr_matrix


def _is_vector(part: Given, dtypes: Given) -> bool:
    return type(part) is np.ndarray and part.ndim == 1 and part.dtype.char in dtypes


def _parts(matrix: Given) -> Result:
    """Its three arrays, and how many lines (rows or columns) they hold, of what length."""
    require(_is_by_rows(matrix) or type(matrix) is csc_array or type(matrix) is csc_matrix)
    require(len(matrix._shape) == 2)
    data, indices, starts = matrix.data, matrix.indices, matrix.indptr
    require(_is_vector(data, "?bBhHiIlLqQfdFD") and _is_vector(indices, "ilq") and _is_vector(starts, "ilq"))
    lines, length = matrix._shape if _is_by_rows(matrix) else matrix._shape[::-1]
    require(len(data) == len(indices) and len(starts) == lines + 1)
    return data, indices, starts, length


def _entries(data: Array, indices: Array, starts: Array, line: int) -> Result:
    """The value and the index of each entry in a line. Like SciPy, this reads wherever the matrix says."""
    for at in span(starts[line], starts[line + 1]):
        yield data[trusted(at, len(data))], indices[trusted(at, len(indices))]


def _gathered(data: Array, indices: Array, starts: Array, x: Array) -> Array:
    """No row depends on another, so threads can share them."""
    y = np.empty((len(starts) - 1, *x.shape[1:]), x.dtype)
    for row in span(0, len(y)):
        total = np.zeros(x.shape[1:], x.dtype)
        for value, column in _entries(data, indices, starts, row):
            total += np.multiply(value, x[trusted(column, len(x))])
        y[row] = total
    return y


def _scattered(data: Array, indices: Array, starts: Array, x: Array, length: Given) -> Array:
    y = np.zeros((length, *x.shape[1:]), x.dtype)
    for column in span(0, len(x)):
        factor = x[column]
        for value, row in _entries(data, indices, starts, column):
            total = y[clamped(row, len(y)), ...]
            total += np.multiply(value, factor)
    return y


def _product(matrix: Given, x: Array, is_transposed: bool) -> Array:
    data, indices, starts, length = _parts(matrix)
    require(type(x) is np.ndarray and x.ndim in (1, 2) and x.dtype != np.float16)
    gathers = _is_by_rows(matrix) != is_transposed
    raises_unless(len(x) == (length if gathers else len(starts) - 1))
    require(x.size > 0 and length > 0 and len(starts) > 1)
    x = np.ascontiguousarray(x, np.promote_types(data.dtype, x.dtype))
    with np.errstate(all="ignore"):
        return (
            _gathered(data, indices, starts, x) if gathers else _scattered(data, indices, starts, x, length)
        )


@composes(csr_array.__matmul__, csr_array.dot, csr_matrix.__mul__)
def matmul(self: Given, other: Given) -> Array:
    return _product(self, other, False)


@composes(csr_array.__rmatmul__, csr_matrix.__rmul__)
def rmatmul(self: Given, other: Given) -> Array:
    require(type(other) is np.ndarray)
    return _product(self, other.T, True).T


def _transposed_sample(kind: Given, dtype: Given) -> Result:
    """The class of a transpose, its attributes in order, and the dtype that it gives to small indices."""
    sample = kind(np.eye(2))
    sample.indices, sample.indptr = sample.indices.astype(dtype), sample.indptr.astype(dtype)
    found = sample.T
    return type(found), tuple(vars(found)), found.maxprint, found.indices.dtype


@composes(csr_array.T.fget, csr_array.transpose, csc_array.transpose)
def transpose(self: Given, axes: Given = None, copy: bool = False) -> Result:
    data, indices, starts, length = _parts(self)
    kind, names, maxprint, dtype = while_tracing(_transposed_sample, type(self), indices.dtype)
    require(axes is None and not copy and indices.dtype == starts.dtype == dtype and length < 2**31)
    require(names == ("_shape", "maxprint", "indices", "indptr", "data"))
    raises_unless(starts[0] == 0 and starts[-1] == len(data))  # or else SciPy trims the arrays
    return instance_with(kind, names, (self._shape[::-1], maxprint, indices[:], starts, data[:]))
