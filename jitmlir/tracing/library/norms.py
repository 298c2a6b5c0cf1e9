"""Norms of vectors and of matrices."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result, counted_from_the_start
from jitmlir.tracing.library.linear_algebra import svd
from jitmlir.tracing.numpy.intrinsics import constant, require


def _euclidean(x: Array, axis: Axes, keepdims: bool) -> Result:
    squares = x.real * x.real + x.imag * x.imag if x.dtype.kind == "c" else x * x
    return np.sqrt(squares.sum(axis=axis, keepdims=keepdims))


def _of_vectors(x: Array, order: Given, axis: int, keepdims: bool) -> Result:
    require(isinstance(order, (int, float, np.integer, np.floating)))
    if order == 2:
        return _euclidean(x, axis, keepdims)
    if order == 0:
        return (x != 0).astype(x.real.dtype).sum(axis=axis, keepdims=keepdims)
    sizes = np.abs(x)
    if order == 1:
        return sizes.sum(axis=axis, keepdims=keepdims)
    if abs(order) == np.inf:
        require(x.shape[axis] > 0)
        return (np.max if order > 0 else np.min)(sizes, axis, keepdims=keepdims)
    sizes **= order
    return sizes.sum(axis=axis, keepdims=keepdims) ** (1 / sizes.dtype.type(order))


def _of_matrices(x: Array, order: Given) -> Result:
    """Of the last two axes."""
    require(x.size > 0 and order in ("nuc", 2, -2, 1, -1, np.inf, -np.inf))
    if order in ("nuc", 2, -2):
        values = svd(x, compute_uv=False)
    else:
        values = np.abs(x).sum(axis=-2 if abs(order) == 1 else -1)
    if order == "nuc":
        return values.sum(axis=-1)
    return values.max(axis=-1) if order > 0 else values.min(axis=-1)


@composes(np.linalg.norm)
def norm(x: Array, ord: Given = None, axis: Axes = None, keepdims: bool = False) -> Result:
    x, order, axis = np.asarray(x), constant(ord), constant(axis)
    require(x.dtype != np.float16 and (x.ndim > 0 or not keepdims))
    x = x if x.dtype.kind in "fc" else x.astype(np.float64)
    if axis is None and order is None:
        return _euclidean(x, None, keepdims)
    given = range(x.ndim) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = tuple(counted_from_the_start(one, x.ndim) for one in tuple(given))
    if len(axes) == 1:
        return _of_vectors(x, 2 if order is None else order, axes[0], keepdims)
    require(len(axes) == 2 and axes[0] != axes[1])
    if order in (None, "fro", "f"):
        return _euclidean(x, axes, keepdims)
    result = _of_matrices(np.moveaxis(x, axes, (-2, -1)), order)
    return np.expand_dims(np.asarray(result), axes) if keepdims else result
