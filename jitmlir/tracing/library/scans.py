"""Running totals, taken in order so that they have NumPy's bits."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import counted_from_the_start
from jitmlir.tracing.numpy.intrinsics import empty_in_order, memory_order, require, while_tracing


def _accumulator(ufunc: Any, given: Any, wanted: Any) -> Any:
    return ufunc.accumulate(np.zeros(1, given), dtype=wanted).dtype


def _scan(ufunc: Any, target: Any, source: Any, axis: int) -> None:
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
def accumulate(ufunc: Any, array: Any, axis: Any = 0, dtype: Any = None, out: Any = None) -> Any:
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


def _running(ufunc: Any, a: Any, axis: Any, dtype: Any, out: Any) -> Any:
    return accumulate(ufunc, np.ravel(a) if axis is None else a, 0 if axis is None else axis, dtype, out)


@composes(np.cumsum, method="cumsum")
def cumsum(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return _running(np.add, a, axis, dtype, out)


@composes(np.cumprod, method="cumprod")
def cumprod(a: Any, axis: Any = None, dtype: Any = None, out: Any = None) -> Any:
    return _running(np.multiply, a, axis, dtype, out)
