"""Medians and quantiles, with NaN spoiling its row or left out of it."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes, ranks
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result, counted_from_the_start
from jitmlir.tracing.numpy.intrinsics import constant, has_fixed_shape, raises_unless, require

_JUST_PAST = np.quantile(np.array([0, 0, 1], np.float32), 0.5 + 1e-12)

#: Older releases round a quantile to the dtype of the data first, or give a double.
_SINGLES_ARE_RANKED_IN_DOUBLES = bool(_JUST_PAST > 0 and _JUST_PAST.dtype == np.float32)

#: `nanmedian` goes by way of masked arrays for rows shorter than this, and then always adds two values.
_MASKED_BELOW = 600


def _samples(a: Array, axis: Axes, out: Array | None, overwrite_input: bool) -> Result:
    """The data with the given axes made into one, at the end; and those axes."""
    a, axis = np.asarray(a), constant(axis)
    require(out is None and not overwrite_input and a.ndim > 0 and a.dtype.kind != "c" and a.size > 0)
    given = tuple(range(a.ndim)) if axis is None else axis if isinstance(axis, tuple) else (axis,)
    axes = tuple(counted_from_the_start(one, a.ndim) for one in given)
    rows = np.moveaxis(a, axes, tuple(range(-len(axes), 0)))
    if len(axes) != 1:
        rows = rows.ravel() if len(axes) == a.ndim else rows.reshape((*rows.shape[: a.ndim - len(axes)], -1))
    return rows, axes


def _count(rows: Array, skips_nan: bool) -> Result:
    """How many take part in each row. NumPy warns of a row with none in words of its own."""
    if not skips_nan or rows.dtype.kind != "f":
        return rows.shape[-1]
    require(rows.dtype != np.float16)
    count = ranks.numbers_in(rows)
    raises_unless(np.all(count > 0))
    return count if count.ndim else int(count)


def _statistic(found: Given, rows: Array, skips_nan: bool, kept_axes: Given) -> Array:
    if rows.dtype.kind == "f" and not skips_nan:
        found = np.where(ranks.numbers_in(rows) < rows.shape[-1], np.nan, found)
    if kept_axes:
        return np.expand_dims(np.asarray(found), kept_axes)
    return found if found.ndim else np.asarray(found)[()]


def _median(rows: Array, skips_nan: bool, kept_axes: Given) -> Array:
    count = _count(rows, skips_nan)
    low, high = ranks.finder(rows, 1)((count - 1) // 2, count // 2)
    exact = rows.dtype if rows.dtype.kind == "f" else np.dtype(np.float64)
    wide = np.promote_types(exact, np.float32)
    is_single = count % 2 == 1
    if skips_nan and rows.ndim > 1:
        is_single = is_single & (rows.shape[-1] >= _MASKED_BELOW)
    # A sum starts from zero, which decides the sign of a zero.
    total = (low.astype(wide) + 0) + np.where(is_single, 0, high.astype(wide))
    middle = (total * np.where(is_single, wide.type(1), wide.type(0.5))).astype(exact)
    return _statistic(middle, rows, skips_nan, kept_axes)


@composes(np.median)
def median(
    a: Array, axis: Axes = None, out: Given = None, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    rows, axes = _samples(a, axis, out, overwrite_input)
    return _median(rows, False, axes if keepdims else ())


@composes(np.nanmedian)
def nanmedian(
    a: Array, axis: Axes = None, out: Given = None, overwrite_input: bool = False, keepdims: bool = False
) -> Array:
    rows, axes = _samples(a, axis, out, overwrite_input)
    return _median(rows, True, axes if keepdims else ())


def _at_share(find: Given, count: Given, share: Given, method: str, dtype: Given) -> Result:
    """The quantile of each row. Between two values it is reached from the nearer, so it passes neither."""
    last = count - 1
    rank = last * np.float64(share)
    below, above = np.floor(rank), np.ceil(rank)
    if method in ("lower", "higher", "nearest"):
        nearest = (below if method == "lower" else above if method == "higher" else np.rint(rank)).astype(
            np.intp
        )
        return find(nearest, nearest)[0]
    if method == "midpoint":
        rank = 0.5 * (below + above)
    fraction = np.where(rank >= last, rank + 1, rank - below)
    if method == "midpoint":
        fraction = np.where(below == above, 0.0, 0.5)
    position = np.minimum(below.astype(np.intp), last)
    low, high = find(position, np.minimum(position + 1, last))
    gap, is_nearer_high = high - low, fraction >= 0.5
    # A quantile that is a Python number leaves the dtype of the data alone.
    weights = dtype if type(share) is float and dtype.kind == "f" else np.float64
    from_below, shortfall = low + gap * fraction.astype(weights), gap * (1 - fraction).astype(weights)
    return np.where(is_nearer_high, high - np.where(is_nearer_high, shortfall, 0), from_below)


def _fractions(q: Given) -> Array:
    return q if type(q) in (int, float) else np.asarray(q)


def _quantile(rows: Array, q: Given, method: str, skips_nan: bool, kept_axes: Given) -> Array:
    require(isinstance(method, str) and method in ("linear", "lower", "higher", "nearest", "midpoint"))
    require(np.asarray(q).dtype == np.float64 and np.ndim(q) < 2 and rows.dtype.kind != "b")
    require(rows.dtype.kind in "iu" or rows.dtype == np.float64 or _SINGLES_ARE_RANKED_IN_DOUBLES)
    raises_unless(0 <= q <= 1 if type(q) is float else q.min() >= 0 and q.max() <= 1)
    count = _count(rows, skips_nan)
    if np.ndim(q) == 0:
        found = _at_share(ranks.finder(rows, 1), count, q, method, rows.dtype)
        return _statistic(found, rows, skips_nan, kept_axes)
    sought = len(q) if has_fixed_shape(q) else ranks.MOST_SOUGHT + 1
    find = ranks.finder(rows, sought)
    is_taken = method in ("lower", "higher", "nearest")
    dtype, batch = rows.dtype if is_taken else np.float64, rows.shape[:-1]
    found = (
        np.moveaxis(np.empty(batch + q.shape, dtype), -1, 0)
        if skips_nan
        else np.empty(q.shape + batch, dtype)
    )
    for at in range(len(q)):
        found[at] = _at_share(find, count, q[at], method, rows.dtype)
    return _statistic(found, rows, skips_nan, tuple(one + 1 for one in kept_axes))


def _compose(function: Given, skips_nan: bool, whole: int) -> None:
    @composes(function)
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
        shares = _fractions(q) if whole == 1 else _fractions(q) / whole
        return _quantile(rows, shares, method, skips_nan, axes if keepdims else ())


_compose(np.quantile, False, 1)
_compose(np.percentile, False, 100)
_compose(np.nanquantile, True, 1)
_compose(np.nanpercentile, True, 100)
