"""Running totals, taken in order so that they have NumPy's bits."""

from __future__ import annotations

import operator

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result, counted_from_the_start
from jitmlir.tracing.numpy.intrinsics import empty_in_order, memory_order, require, while_tracing


def _accumulator(ufunc: np.ufunc, given: Given, wanted: Given) -> Result:
    return ufunc.accumulate(np.zeros(1, given), dtype=wanted).dtype


def _scan(ufunc: np.ufunc, target: Array, source: Array, axis: int) -> None:
    """The axes are in memory order, so that all those after `axis` go at once."""
    if axis > 0:
        for outer in range(len(source)):
            _scan(ufunc, target[outer], source[outer], axis - 1)
    elif source.ndim > 1:
        target[0] = source[0]
        for row in range(1, len(source)):
            target[row] = ufunc(target[row - 1], source[row].astype(target.dtype))
    else:
        target[0] = total = source[0].astype(target.dtype)
        for position in range(1, len(source)):
            target[position] = total = ufunc(total, source[position].astype(target.dtype))


@composes(ufunc_method="accumulate")
def accumulate(
    ufunc: np.ufunc, array: Array, axis: Axes = 0, dtype: Given = None, out: Array | None = None
) -> Result:
    a = np.asarray(array)
    axis = counted_from_the_start(axis, a.ndim)
    order = memory_order(a)
    result = empty_in_order(a.shape, while_tracing(_accumulator, ufunc, a.dtype, dtype), order)
    require(
        out is None or (isinstance(out, np.ndarray) and out.dtype == result.dtype and out.shape == a.shape)
    )
    if a.shape[axis] > 0:
        _scan(
            ufunc, result.transpose(order), a.transpose(order), while_tracing(operator.indexOf, order, axis)
        )
    if out is None:
        return result
    out[...] = result
    return out


def _running(ufunc: np.ufunc, a: Array, axis: Axes, dtype: Given, out: Array | None) -> Result:
    return accumulate(ufunc, np.ravel(a) if axis is None else a, 0 if axis is None else axis, dtype, out)


@composes(np.cumsum, method="cumsum")
def cumsum(a: Array, axis: Axes = None, dtype: Given = None, out: Array | None = None) -> Result:
    return _running(np.add, a, axis, dtype, out)


@composes(np.cumprod, method="cumprod")
def cumprod(a: Array, axis: Axes = None, dtype: Given = None, out: Array | None = None) -> Result:
    return _running(np.multiply, a, axis, dtype, out)
