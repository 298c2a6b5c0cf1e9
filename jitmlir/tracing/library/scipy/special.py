"""Those of `scipy.special` that are written in Python. Its ufuncs are in `dialects/special.py`."""

from __future__ import annotations

import numpy as np
import scipy.special

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result
from jitmlir.tracing.numpy.intrinsics import require

#: Earlier releases work in the dtype of integers, and warn of overflow beside an infinity or a NaN.
_IS_RECENT = np.lib.NumpyVersion(scipy.__version__) >= "1.16.0"


def _real_array(x: Given) -> Array:
    require(isinstance(x, (np.ndarray, list, tuple)))
    x = np.asarray(x)
    require(x.ndim > 0 and x.size > 0 and (x.dtype.kind in "iu" or x.dtype.char in "fd"))
    return np.asarray(x)


@composes(scipy.special.softmax)
def softmax(x: Given, axis: Axes = None) -> Result:
    x = _real_array(x)
    weights = np.exp(x - np.max(x, axis=axis, keepdims=True))
    return weights / np.sum(weights, axis=axis, keepdims=True)


@composes(scipy.special.log_softmax)
def log_softmax(x: Given, axis: Axes = None) -> Result:
    x = _real_array(x)
    largest = np.max(x, axis=axis, keepdims=True)
    shifted = x - np.where(np.isfinite(largest), largest, 0)
    total = np.sum(np.exp(shifted), axis=axis, keepdims=True)
    is_zero = total == 0  # of which SciPy does not warn
    return shifted - np.where(is_zero, -np.inf, np.log(np.where(is_zero, 1, total)))


def _terms(a: Array, axis: Axes) -> Result:
    """The largest along the axis, which are equal to it, and the exponentials of the others over its."""
    largest = np.max(a, axis=axis, keepdims=True)
    shift = np.where(np.isfinite(largest), largest, np.nan if _IS_RECENT else 0)
    is_largest = a == largest
    return largest, is_largest, np.where(is_largest, 0, np.exp(a - shift))


def _plain(a: Array, axis: Axes) -> Result:
    """The largest terms are kept out of the sum, so that the others count however small they are."""
    largest, is_largest, others = _terms(a, axis)
    count = np.maximum(np.sum(is_largest.astype(a.dtype), axis=axis, keepdims=True), 1)
    excess = np.log1p(np.sum(others, axis=axis, keepdims=True) / count) + np.log(count)
    return np.where(np.isfinite(largest), excess + largest, largest)


def _weighted(a: Array, b: Array, axis: Axes) -> Result:
    """The logarithm of the size of the sum, and its sign. Releases disagree on any that is not finite."""
    require(np.isfinite(b).all())
    largest, is_largest, others = _terms(np.where(b == 0, -np.inf, a), axis)
    weight = np.sum(np.where(is_largest, b, 0), axis=axis, keepdims=True)
    ratio = np.sum(b * others, axis=axis, keepdims=True) / np.where(weight == 0, np.nan, weight)
    require((np.isfinite(largest) & np.isfinite(ratio) & (ratio != -1)).all())
    excess = np.log1p(np.where(ratio < -1, -ratio - 2, ratio)) + np.log(np.abs(weight))
    return excess + largest, np.sign(ratio + 1) * np.sign(weight)


def _reduced(result: Array, axis: Axes, keepdims: bool) -> Result:
    if keepdims:
        return result
    result = np.squeeze(result, axis)
    return result if result.ndim else result[()]


@composes(scipy.special.logsumexp)
def logsumexp(
    a: Given, axis: Axes = None, b: Given = None, keepdims: bool = False, return_sign: bool = False
) -> Result:
    a = _real_array(a)
    require(_IS_RECENT or a.dtype.kind == "f")
    if b is None and not return_sign:
        return _reduced(_plain(a.astype(np.result_type(a, 1.0), copy=False), axis), axis, keepdims)
    if b is None:
        b = np.ones((), a.dtype)
    elif isinstance(b, (int, float, np.floating)):
        require(_IS_RECENT or a.dtype == np.float64)
        b = np.asarray(b, np.result_type(a, b, 1.0))
    else:
        b = _real_array(b)
    dtype = np.result_type(a, b, 1.0)
    require(_IS_RECENT or a.dtype == dtype)
    size, sign = _weighted(a.astype(dtype, copy=False), b.astype(dtype, copy=False), axis)
    if return_sign:
        return _reduced(size, axis, keepdims), _reduced(sign, axis, keepdims)
    require(_IS_RECENT or (sign > 0).all())
    return _reduced(np.where(sign > 0, size, np.nan), axis, keepdims)
