"""Diagonals and triangles."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result, counted_from_the_start
from jitmlir.tracing.numpy.intrinsics import constant, read_only, reindexed, require


def _offset(k: int) -> Result:
    require(isinstance(k, (int, np.signedinteger)) and -(2**31) < k < 2**31)
    return int(k)


def _writeable_diagonal(a: Array, offset: int) -> Result:
    """Of the last two axes."""
    corner = a[..., max(-offset, 0) :, max(offset, 0) :]
    axes = [(min(axis, a.ndim - 2),) for axis in range(a.ndim)]
    return reindexed(corner, (*a.shape[:-2], min(corner.shape[-2:])), axes)


@composes(np.diagonal, method="diagonal")
def diagonal(a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Result:
    a = np.asarray(a)
    axes = counted_from_the_start(axis1, a.ndim), counted_from_the_start(axis2, a.ndim)
    return read_only(_writeable_diagonal(np.moveaxis(a, axes, (-2, -1)), _offset(offset)))


@composes(np.trace, method="trace")
def trace(
    a: Array, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Given = None, out: Array | None = None
) -> Result:
    require(out is None)
    return diagonal(a, offset, axis1, axis2).sum(-1, dtype)


@composes(np.diag)
def diag(v: Array, k: int = 0) -> Result:
    v = np.asarray(v)
    require(v.ndim in (1, 2))
    if v.ndim == 2:
        return diagonal(v, k)
    offset = _offset(constant(k))
    result = np.zeros((len(v) + abs(offset),) * 2, v.dtype)
    _writeable_diagonal(result, offset)[...] = v
    return result


@composes(np.fill_diagonal)
def fill_diagonal(a: Array, val: Given, wrap: bool = False) -> None:
    require(isinstance(a, np.ndarray) and a.ndim > 1 and not wrap)
    require(a.ndim == 2 or a.shape == a.shape[:1] * a.ndim)
    length = min(a.shape)
    values = np.array(val, a.dtype)
    require(values.shape in ((), (1,), (length,)))
    if isinstance(val, np.ndarray) and val.ndim:
        # Should they overlap, NumPy reads each value after it has written the one before.
        source = val if val.dtype == a.dtype and val.flags.c_contiguous else values
        for position in range(length):
            a[(position,) * a.ndim] = source[position if len(source) > 1 else 0]
    else:
        reindexed(a, (length,), ((0,),) * a.ndim)[...] = values


def _lower_triangle(rows: Given, columns: Given, k: Given) -> Result:
    return np.arange(columns) <= np.arange(rows)[:, None] + k


@composes(np.tri)
def tri(N: Given, M: Given = None, k: int = 0, dtype: Given = float) -> Result:
    return _lower_triangle(_offset(N), _offset(N if M is None else M), _offset(k)).astype(dtype)


@composes(np.tril)
def tril(m: Array, k: int = 0) -> Result:
    m = np.asarray(m)
    return np.where(_lower_triangle(m.shape[-2:][0], m.shape[-1], _offset(k)), m, np.zeros((), m.dtype))


@composes(np.triu)
def triu(m: Array, k: int = 0) -> Result:
    m = np.asarray(m)
    return np.where(_lower_triangle(m.shape[-2:][0], m.shape[-1], _offset(k) - 1), np.zeros((), m.dtype), m)
