"""Averages and spreads, and the reductions that skip NaN.

NumPy warns of a slice with too few numbers in words of its own, so that case is left to it as an error is.
"""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result, counted_from_the_start, on_axis
from jitmlir.tracing.library.products import conjugated
from jitmlir.tracing.library.views import with_axes
from jitmlir.tracing.numpy.intrinsics import constant, raises_unless, require


def _without_nan(a: Array, filler: Given) -> Result:
    a = np.asarray(a)
    return np.where(np.isnan(a), filler, a) if a.dtype.kind in "fc" else a


@composes(np.nansum)
def nansum(
    a: Given, axis: Given = None, dtype: Given = None, out: Given = None, keepdims: Given = False
) -> Result:
    return _without_nan(a, 0).sum(axis, dtype, out, keepdims)


@composes(np.nanprod)
def nanprod(
    a: Given, axis: Given = None, dtype: Given = None, out: Given = None, keepdims: Given = False
) -> Result:
    return _without_nan(a, 1).prod(axis, dtype, out, keepdims)


def _count(a: Array, axis: Axes, keepdims: bool) -> Result:
    return (~np.isnan(a)).sum(axis, np.intp, keepdims=keepdims)


def _share(total: Given, count: Given) -> Result:
    """NaN where the count is not positive, without the flag that dividing would raise."""
    return (total / np.where(count > 0, count, np.nan)).astype(total.dtype)


@composes(np.nanmean)
def nanmean(
    a: Array, axis: Axes = None, dtype: Given = None, out: Array | None = None, keepdims: bool = False
) -> Result:
    a = np.asarray(a)
    require(out is None and a.dtype.kind != "c")
    if a.dtype.kind != "f":
        return a.mean(axis, dtype, keepdims=keepdims)
    require(dtype is None or np.dtype(dtype).kind == "f")
    count = _count(a, axis, keepdims)
    mean = _share(nansum(a, axis, dtype, keepdims=keepdims), count)
    raises_unless(np.all(count > 0))
    return mean


@composes(np.nanvar)
def nanvar(
    a: Array,
    axis: Axes = None,
    dtype: Given = None,
    out: Array | None = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> Result:
    a = np.asarray(a)
    require(out is None and a.dtype.kind != "c")
    if a.dtype.kind != "f":
        return a.var(axis, dtype, ddof=ddof, keepdims=keepdims)
    require(dtype is None or np.dtype(dtype).kind == "f")
    mean = _share(nansum(a, axis, dtype, keepdims=True), _count(a, axis, True))
    deviations = np.where(np.isnan(a), 0, (_without_nan(a, 0) - mean).astype(a.dtype))
    freedom = _count(a, axis, keepdims) - ddof
    variance = _share(np.sum(deviations * deviations, axis, dtype, keepdims=keepdims), freedom)
    raises_unless(np.all(freedom > 0))
    return variance


@composes(np.nanstd)
def nanstd(
    a: Array,
    axis: Axes = None,
    dtype: Given = None,
    out: Array | None = None,
    ddof: int = 0,
    keepdims: bool = False,
) -> Result:
    return np.sqrt(nanvar(a, axis, dtype, out, ddof, keepdims))


def _extreme(ufunc: np.ufunc, a: Array, axis: Axes, out: Array | None, keepdims: bool) -> Result:
    require(out is None and isinstance(a, np.ndarray))
    result = ufunc.reduce(a, axis, keepdims=keepdims)
    if a.dtype.kind in "fc":
        raises_unless(not np.isnan(result).any())
    return result


@composes(np.nanmax)
def nanmax(a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Result:
    return _extreme(np.fmax, a, axis, out, keepdims)


@composes(np.nanmin)
def nanmin(a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Result:
    return _extreme(np.fmin, a, axis, out, keepdims)


@composes(np.ptp)
def ptp(a: Array, axis: Axes = None, out: Array | None = None, keepdims: bool = False) -> Result:
    require(out is None)
    return np.subtract(np.max(a, axis, keepdims=keepdims), np.min(a, axis, keepdims=keepdims))


@composes(np.average)
def average(
    a: Array, axis: Axes = None, weights: Given = None, returned: bool = False, *, keepdims: bool = False
) -> Result:
    a = np.asarray(a)
    if weights is None:
        mean = a.mean(axis, keepdims=keepdims)
        total_weight = mean.dtype.type(a.size / mean.size)
    else:
        weights = np.asarray(weights)
        if weights.ndim != a.ndim:
            own = counted_from_the_start(axis, a.ndim)
            require(weights.shape == (a.shape[own],))
            weights = on_axis(weights, own, a.ndim)
        else:
            require(weights.shape == a.shape)
        dtype = np.result_type(a, weights, a.dtype if a.dtype.kind in "fc" else np.float64)
        total_weight = weights.sum(axis, dtype, keepdims=keepdims)
        raises_unless(np.all(total_weight != 0))
        mean = np.multiply(a, weights, dtype=dtype).sum(axis, keepdims=keepdims) / total_weight
    if not returned:
        return mean
    return mean, np.broadcast_to(total_weight, mean.shape).copy() if mean.ndim else total_weight


def _variables(m: Array, rowvar: bool) -> Array:
    """One in each row."""
    m = np.asarray(m)
    require(m.ndim in (1, 2) and (rowvar or m.ndim == 1 or len(m) > 1))
    return with_axes(m, 2) if rowvar or m.ndim == 1 else m.T


@composes(np.cov)
def cov(
    m: Given,
    y: Given = None,
    rowvar: Given = True,
    bias: Given = False,
    ddof: Given = None,
    *,
    dtype: Given = None,
) -> Result:
    samples = _variables(m, rowvar)
    others = [] if y is None else [_variables(y, rowvar)]
    dtype = np.result_type(samples, *others, np.float64) if dtype is None else np.dtype(dtype)
    require(dtype.kind in "fc" and len(samples) > 0 and isinstance(bias, int))
    samples = samples.astype(dtype, copy=False)
    if others:
        samples = np.concatenate((samples, others[0].astype(dtype)))
    ddof = (0 if bias else 1) if ddof is None else ddof
    require(isinstance(ddof, int) and samples.shape[1] > max(ddof, 0))
    centred = samples - samples.mean(1, keepdims=True)
    result = centred @ conjugated(centred.T)
    result *= np.divide(1, samples.shape[1] - ddof)
    return result[0, 0, ...] if constant(len(result)) == 1 else result


@composes(np.corrcoef)
def corrcoef(x: Given, y: Given = None, rowvar: Given = True, *, dtype: Given = None) -> Result:
    covariance = cov(x, y, rowvar, dtype=dtype)
    require(covariance.dtype.kind == "f")
    if covariance.ndim == 0:
        return covariance / covariance
    spread = np.sqrt(covariance.diagonal())
    return np.clip(covariance / spread[:, None] / spread, -1, 1)
