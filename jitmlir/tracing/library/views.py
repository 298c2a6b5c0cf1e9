"""Other views of the same memory."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import (
    ABSENT,
    Array,
    Axes,
    Given,
    Result,
    as_tuple,
    axes_named,
    counted_from_the_start,
    replaced,
)
from jitmlir.tracing.numpy.encoded import viewed
from jitmlir.tracing.numpy.intrinsics import constant, read_only, reindexed, require

#: Each item of a list is traced by itself.
_LONGEST_LIST = 64


def with_axes(a: Array, ndim: int) -> Array:
    """The array, with leading axes of length one if it has fewer than `ndim`."""
    a = np.asarray(a)
    return a if a.ndim >= ndim else a[(None,) * (ndim - a.ndim)]


def _one_or_all(results: Given) -> Result:
    return results[0] if len(results) == 1 else tuple(results)


@composes(np.atleast_1d)
def atleast_1d(*arys: Given) -> Result:
    return _one_or_all([with_axes(a, 1) for a in arys])


@composes(np.atleast_2d)
def atleast_2d(*arys: Given) -> Result:
    return _one_or_all([with_axes(a, 2) for a in arys])


@composes(np.atleast_3d)
def atleast_3d(*arys: Given) -> Result:
    matrices = [with_axes(a, 2) for a in arys]
    return _one_or_all([a[:, :, None] if a.ndim == 2 else a for a in matrices])


@composes(np.flipud)
def flipud(m: Array) -> Array:
    return np.asarray(m)[::-1]


@composes(np.fliplr)
def fliplr(m: Array) -> Array:
    return np.asarray(m)[:, ::-1]


@composes(np.rot90)
def rot90(m: Array, k: int = 1, axes: Given = (0, 1)) -> Result:
    m = np.asarray(m)
    first, second = [counted_from_the_start(axis, m.ndim) for axis in axes]
    require(first != second and isinstance(k, (int, np.integer)))
    turns = constant(k % 4)
    if turns % 2 == 0:
        return np.flip(m, (first, second)) if turns else m[:]
    return np.flip(m, second if turns == 1 else first).swapaxes(first, second)


@composes(np.rollaxis)
def rollaxis(a: Array, axis: Axes, start: Given = 0) -> Result:
    require(isinstance(a, np.ndarray) and isinstance(start, int) and -a.ndim <= start <= a.ndim)
    axis, start = counted_from_the_start(axis, a.ndim), start + a.ndim if start < 0 else start
    return np.moveaxis(a, axis, start - 1 if axis < start else start)[...]


@composes(np.broadcast_arrays)
def broadcast_arrays(*args: Given, subok: bool = False) -> Result:
    """Only NumPy can make a stretched array that warns when written to. No subclass is traced."""
    arrays = tuple(np.asarray(a) for a in args)
    require(all(a.shape == arrays[0].shape for a in arrays))
    return arrays


@composes(np.lib.stride_tricks.sliding_window_view)
def sliding_window_view(
    x: Array, window_shape: Given, axis: Axes = None, *, subok: bool = False, writeable: bool = False
) -> Result:
    x, windows = np.asarray(x), constant(as_tuple(window_shape))
    axes = axes_named(axis, x.ndim)
    require(not writeable and len(windows) == len(axes))
    shape = x.shape
    for one, window in zip(axes, windows, strict=True):
        require(isinstance(window, (int, np.integer)) and 0 < window <= shape[one])
        shape = replaced(shape, one, shape[one] - int(window) + 1)
    sums = [(k, *[x.ndim + n for n, one in enumerate(axes) if one == k]) for k in range(x.ndim)]
    return read_only(reindexed(x, shape + windows, sums))


@composes(method="view")
def view(a: Array, dtype: Given = ABSENT, type: Given = np.ndarray) -> Array:
    require(type is np.ndarray)
    return (
        a[...] if dtype is ABSENT or dtype is np.ndarray or np.dtype(dtype) == a.dtype else viewed(a, dtype)
    )


@composes(method="tolist")
def tolist(a: Array) -> Result:
    require(constant(a.size) <= _LONGEST_LIST)
    return [tolist(a[n, ...]) for n in range(len(a))] if a.ndim else a.item()
