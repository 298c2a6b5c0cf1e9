"""Sorting, by way of NumPy's own sorts, and the statistics that come from a sorted array."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result, counted_from_the_start
from jitmlir.tracing.numpy.intrinsics import constant, raises_unless, require
from jitmlir.tracing.numpy.sorts import sorted_rows
from jitmlir.tracing.numpy.unchecked import look_up

_JUST_PAST = np.quantile(np.array([0, 0, 1], np.float32), 0.5 + 1e-12)

#: Older releases round a quantile to the dtype of the data first, or give a double.
_SINGLES_ARE_RANKED_IN_DOUBLES = bool(_JUST_PAST > 0 and _JUST_PAST.dtype == np.float32)


def _is_stable(kind: str | None, order: Given, stable: bool) -> bool:
    require(order is None and (kind is None or (stable is None and isinstance(kind, str))))
    require(kind in (None, "quicksort", "stable", "mergesort"))
    require(stable is None or isinstance(stable, bool))
    return stable is True or kind in ("stable", "mergesort")


def _with_axis(a: Array, axis: Axes) -> Result:
    a = np.asarray(a)
    return (a.ravel(), 0) if axis is None else (a, counted_from_the_start(constant(axis), a.ndim))


def _sorted_along(a: Array, axis: int, stable: bool, positions: bool = False) -> Result:
    rows = sorted_rows(np.moveaxis(a, axis, -1), stable, positions=positions)
    return rows if axis == a.ndim - 1 else np.moveaxis(rows, -1, axis)


@composes(np.sort)
def sort(
    a: Given, axis: Given = -1, kind: Given = None, order: Given = None, *, stable: Given = None
) -> Result:
    a, axis = _with_axis(a, axis)
    ordered = _sorted_along(a, axis, _is_stable(kind, order, stable))
    if a.ndim == 1:
        return ordered
    result = np.empty_like(a)
    result[...] = ordered
    return result


@composes(method="sort")
def sort_in_place(
    a: Given, axis: Given = -1, kind: Given = None, order: Given = None, *, stable: Given = None
) -> None:
    a[...] = _sorted_along(a, counted_from_the_start(constant(axis), a.ndim), _is_stable(kind, order, stable))


@composes(np.argsort, method="argsort")
def argsort(
    a: Given, axis: Given = -1, kind: Given = None, order: Given = None, *, stable: Given = None
) -> Result:
    a, axis = _with_axis(a, axis)
    positions = _sorted_along(a, axis, _is_stable(kind, order, stable), positions=True)
    return positions if axis == a.ndim - 1 else positions.copy()


def _samples(a: Array, axis: Axes, out: Array | None, overwrite_input: bool) -> Result:
    """The data with the given axes made into one, sorted, at the end; and those axes."""
    a, axis = np.asarray(a), constant(axis)
    require(out is None and not overwrite_input and a.ndim > 0 and a.dtype.kind != "c")
    given = tuple(range(a.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = tuple(counted_from_the_start(one, a.ndim) for one in given)
    rows = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    if len(axes) != 1:
        rows = rows.ravel() if len(axes) == a.ndim else rows.reshape((*rows.shape[: a.ndim - len(axes)], -1))
    require(rows.shape[-1] > 0)
    return sorted_rows(rows), axes


def _statistic(found: Given, rows: Array, kept_axes: Given) -> Array:
    """A NaN sorts last, and spoils its row."""
    if rows.dtype.kind == "f":
        found = np.where(np.isnan(rows[..., -1]), np.nan, found)
    if kept_axes:
        return np.expand_dims(np.asarray(found), kept_axes)
    return found if found.ndim else np.asarray(found)[()]


@composes(np.median)
def median(
    a: Array,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    keepdims: bool = False,
) -> Array:
    rows, axes = _samples(a, axis, out, overwrite_input)
    count = rows.shape[-1]
    middle = rows[..., (count - 1) // 2 : count // 2 + 1].mean(axis=-1)
    return _statistic(middle, rows, axes if keepdims else ())


def _at_rank(rows: Array, rank: int) -> Result:
    """Between the two nearest values, from the nearer of them so that it never passes either."""
    last, below = rows.shape[-1] - 1, int(rank)
    fraction = rank + 1 if rank >= last else rank - np.floor(rank)
    fraction = float(fraction) if type(rank) is float else fraction
    low, high = rows[..., min(below, last)][()], rows[..., min(below + 1, last)][()]
    gap = high - low
    from_below, shortfall = low + gap * fraction, gap * (1 - fraction)
    return high - shortfall if fraction >= 0.5 else from_below


def _fractions(q: Given) -> Array:
    return q if type(q) in (int, float) else np.asarray(q)


@composes(np.quantile)
def quantile(
    a: Array,
    q: Given,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    rows, axes = _samples(a, axis, out, overwrite_input)
    q, last = _fractions(q), rows.shape[-1] - 1
    require(method == "linear" and np.asarray(q).dtype == np.float64 and np.ndim(q) < 2)
    require(rows.dtype.kind in "iu" or rows.dtype == np.float64 or _SINGLES_ARE_RANKED_IN_DOUBLES)
    raises_unless(0 <= q <= 1 if type(q) is float else q.min() >= 0 and q.max() <= 1)
    if np.ndim(q) == 0:
        return _statistic(_at_rank(rows, last * q), rows, axes if keepdims else ())
    found = np.empty(q.shape + rows.shape[:-1])
    for at in range(len(q)):
        found[at] = _at_rank(rows, last * q[at])
    return _statistic(found, rows, tuple(one + 1 for one in axes) if keepdims else ())


@composes(np.percentile)
def percentile(
    a: Array,
    q: Given,
    axis: Axes = None,
    out: Array | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
) -> Array:
    return quantile(a, _fractions(q) / 100, axis, out, overwrite_input, method, keepdims)


@composes(np.unique)
def unique(
    ar: Array,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: Axes = None,
    *,
    equal_nan: bool = True,
) -> Result:
    ar = np.asarray(ar)
    require(axis is None and ar.ndim > 0 and ar.dtype.kind != "c")
    flat = ar.ravel()
    if return_index or return_inverse:
        origins = sorted_rows(flat, bool(return_index), positions=True)
        ordered = look_up(flat, origins)
    else:
        ordered = sorted_rows(flat)
    is_first = np.ones(len(flat), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    if equal_nan and ar.dtype.kind == "f":
        is_first[1:] &= ~np.isnan(ordered[:-1])
    results = [ordered[is_first]]
    if return_index:
        results.append(origins[is_first])
    if return_inverse:
        inverse = np.empty(len(flat), np.intp)
        inverse[origins] = np.cumsum(is_first) - 1
        results.append(inverse if ar.ndim == 1 else inverse.reshape(ar.shape))
    if return_counts:
        starts = np.arange(len(flat))[is_first]
        counts = len(flat) - starts
        counts[:-1] = starts[1:] - starts[:-1]
        results.append(counts)
    return tuple(results) if len(results) > 1 else results[0]
