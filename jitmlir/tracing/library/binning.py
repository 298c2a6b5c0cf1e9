"""Finding where values fall among sorted ones, and counting them."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.numpy.installed import fuses_multiply_adds
from jitmlir.tracing.numpy.intrinsics import constant, has_fixed_shape, raises_unless, require, while_tracing
from jitmlir.tracing.numpy.unchecked import look_up, tally

#: With this many entries in the table for each key, checking its order costs more than the search.
_SPARSE = 64

#: In a table as long as this, keys that are in order are found faster by one pass over both.
_WORTH_WALKING = 16

#: NumPy adds up the weights of this many values at a time, which decides how the totals are rounded.
_BLOCK = 65536


def _is_less(x: Array, y: Array) -> Array:
    """In the order of a sort, where NaN comes last."""
    return (x < y) | ((y != y) & (x == x)) if x.dtype.kind == "f" else x < y


def _goes_before(entry: Given, key: Given, after_equals: bool) -> Array:
    return ~_is_less(key, entry) if after_equals else _is_less(entry, key)


def _bisect(table: Array, key: Given, after_equals: bool, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if _goes_before(look_up(table, middle), key, after_equals):
            low = middle + 1
        else:
            high = middle
    return low


def _search_in_turn(table: Array, keys: Array, after_equals: bool) -> Array:
    """Each search starts from the one before, as NumPy's does, which matters if the table is not sorted."""
    places, place = np.empty(keys.shape, np.intp), 0
    flat, found = keys.ravel(), places.ravel()
    for at in range(len(flat)):
        if at == 0 or _is_less(flat[at - 1], flat[at]):
            place = _bisect(table, flat[at], after_equals, place, len(table))
        else:
            place = _bisect(table, flat[at], after_equals, 0, min(place + 1, len(table)))
        found[at] = place
    return places


def _halves(length: int) -> tuple[int, ...]:
    return (length // 2, *_halves(length - length // 2)) if length > 1 else ()


def _walk_in_step(table: Array, rising_keys: Given, after_equals: bool) -> Array:
    places, place = np.empty(len(rising_keys), np.intp), 0
    for at in range(len(rising_keys)):
        while place < len(table) and _goes_before(look_up(table, place), rising_keys[at], after_equals):
            place += 1
        places[at] = place
    return places


def _never_falls(values: Array) -> Result:
    """False if there is a NaN, unless it is all that there is."""
    return (values[1:] >= values[:-1]).all()


def search_sorted(table: Array, keys: Array, after_equals: bool) -> Array:
    """For a sorted table. As a rule this takes a fixed number of steps, which fuse into one kernel."""
    if not has_fixed_shape(table) or len(table) == 0 or keys.ndim == 0:
        return _search_in_turn(table, keys, after_equals)
    if keys.ndim == 1 and _WORTH_WALKING <= len(table) <= len(keys) and _never_falls(keys):
        return _walk_in_step(table, keys, after_equals)
    places = np.zeros(keys.shape, np.intp)
    for step in (*while_tracing(_halves, len(table)), 1):
        places += _goes_before(look_up(table, places + (step - 1)), keys, after_equals) * step
    return places


@composes(np.searchsorted, method="searchsorted")
def searchsorted(a: Array, v: Array, side: str = "left", sorter: Given = None) -> Result:
    a, v = np.asarray(a), np.asarray(v)
    dtype = np.promote_types(a.dtype, v.dtype)
    require(a.ndim == 1 and dtype.kind != "c" and isinstance(side, str) and side in ("left", "right"))
    require(sorter is None)
    table, keys, after_equals = a.astype(dtype, copy=False), v.astype(dtype, copy=False), side == "right"
    if keys.ndim == 0:
        return np.intp(_bisect(table, keys[()], after_equals, 0, len(table)))
    if len(table) <= _SPARSE * keys.size and not _is_less(table[1:], table[:-1]).any():
        return search_sorted(table, keys, after_equals)
    return _search_in_turn(table, keys, after_equals)


@composes(np.digitize)
def digitize(x: Array, bins: Given, right: Given = False) -> Result:
    bins, side = np.asarray(bins), "left" if right else "right"
    require(bins.ndim == 1 and bins.dtype.kind != "c")
    edges = bins.astype(np.float64)
    rises = _never_falls(edges)
    raises_unless(rises or _never_falls(edges[::-1]))
    table = bins.copy()
    if not rises:
        table[:] = bins[::-1]
    return np.abs(searchsorted(table, x, side) - len(bins) * int(not rises))


@composes(np.interp)
def interp(
    x: Array, xp: Array, fp: Array, left: Given = None, right: Given = None, period: Given = None
) -> Array:
    x, xp, fp = np.asarray(x), np.asarray(xp), np.asarray(fp)
    require(period is None and "c" not in (x.dtype.kind, xp.dtype.kind, fp.dtype.kind))
    require(not while_tracing(fuses_multiply_adds))
    require(xp.ndim == fp.ndim == 1 and len(xp) == len(fp) and len(xp) > 1)
    x, xp, fp = np.asarray(x, np.float64, order="C"), xp.astype(np.float64), fp.astype(np.float64)
    require(_never_falls(xp))
    before, after = fp[0] if left is None else float(left), fp[-1] if right is None else float(right)
    slopes, rescues = np.zeros(len(xp)), np.zeros(len(xp))  # the last piece is a single point
    piece = np.maximum(search_sorted(xp, x, after_equals=True) - 1, 0)
    x0, y0 = look_up(xp, piece), look_up(fp, piece)
    with np.errstate(all="ignore"):
        slopes[:-1] = (fp[1:] - fp[:-1]) / (xp[1:] - xp[:-1])
        # Next to an infinity, the far end may give a number where the near one gives none, whatever x is.
        backwards = slopes[:-1] * np.where(np.isinf(xp[1:]), -np.inf, -1.0) + fp[1:]
        rescues[:-1] = np.where(np.isnan(backwards) & (fp[:-1] == fp[1:]), fp[1:], backwards)
        y = look_up(slopes, piece) * (x - x0) + y0
        y = np.where(x == x0, y0, np.where(np.isnan(y) & (x == x), look_up(rescues, piece), y))
    y = np.where(x < xp[0], before, np.where(x > xp[-1], after, y))
    return y if y.ndim else y[()]


@composes(np.bincount)
def bincount(x: Array, /, weights: Given = None, minlength: int = 0) -> Array:
    x = np.asarray(x)
    require(x.ndim == 1 and x.dtype.kind in "biu" and x.dtype != np.uint64)
    require(isinstance(minlength, (int, np.integer)) and minlength >= 0)
    if weights is not None:
        weights = np.asarray(weights)
        require(weights.ndim == 1 and weights.dtype.kind != "c" and len(weights) == len(x) and len(x) > 0)
    raises_unless(x.min(initial=0) >= 0)
    length = max(int(x.astype(np.intp).max(initial=-1)) + 1, int(minlength))
    totals = np.zeros(length, np.intp if weights is None else np.float64)
    tally(totals, x, weights)
    return totals


def _limits(a: Array, limits: Given) -> Result:
    """The outer edges, as floats that promote with the data as the given ones do."""
    if limits is None:
        first, last = (a.min(), a.max()) if a.size else (np.float64(0), np.float64(1))
        require(a.dtype == np.float64 or a.size > 0)
        first, last = (first, last) if a.dtype.kind == "f" else (np.float64(first), np.float64(last))
    else:
        first, last = limits
        for limit in (first, last):
            require(
                type(limit) in (int, float) or type(limit) is type(first) is type(last) or a.itemsize == 8
            )
            require(
                np.asarray(limit).dtype in (np.float64, np.int64) or type(limit) is a.dtype.type is np.float32
            )
            require(isinstance(limit, (float, np.floating)) or -(2**52) < limit < 2**52)
        first, last = first * 1.0, last * 1.0
    raises_unless(np.isfinite(first) and np.isfinite(last) and first <= last)
    return (first - 0.5, last + 0.5) if first == last else (first, last)


def _even_edges(first: Given, last: Given, count: int, dtype: Given) -> Result:
    steps = np.arange(count + 1).astype(np.asarray(first).dtype)
    edges = steps * (np.subtract(last, first) / count) + first
    edges[-1] = last
    edges = edges.astype(dtype)
    raises_unless((edges[:-1] < edges[1:]).all())
    return edges


def _even_bins(values: Array, first: Given, last: Given, edges: Array) -> Array:
    """The bin of each value, or one past the last for a value that is in none."""
    count, is_inside = len(edges) - 1, (values >= first) & (values <= last)
    values = np.where(is_inside, values.astype(edges.dtype), edges[0])
    guess = np.clip(((values - first) / np.subtract(last, first) * count).astype(np.int32), 0, count - 1)
    guess = np.maximum(guess - (values < look_up(edges, guess)), 0)
    guess = np.minimum(guess + (values >= look_up(edges, guess + 1)), count - 1)
    return np.where(is_inside, guess, count)


def _even_histogram(a: Array, count: int, limits: Given, weights: Given) -> Result:
    require(0 < count < 2**31 - 1)
    first, last = _limits(a, limits)
    edges = _even_edges(first, last, count, (np.zeros(1, a.dtype) + first).dtype)
    bins = _even_bins(a, first, last, edges)
    if weights is None:
        counts = np.zeros(count + 1, np.intp)
        tally(counts, bins)
        return counts[:count].copy(), edges
    totals = np.zeros(count, weights.dtype)
    for start in range(0, len(a), _BLOCK):
        sums = np.zeros(count + 1)
        tally(sums, bins[start : start + _BLOCK], weights[start : start + _BLOCK])
        totals += sums[:count].astype(weights.dtype)
    return totals, edges


def _counts_between(a: Array, edges: Array) -> Array:
    require(edges.ndim == 1 and len(edges) > 1 and edges.dtype.kind != "c")
    raises_unless(_never_falls(edges))
    dtype = np.promote_types(a.dtype, edges.dtype)
    a, edges, counts = a.astype(dtype), edges.astype(dtype), np.zeros(len(edges) + 1, np.intp)
    tally(counts, np.where(a == edges[-1], len(edges) - 1, search_sorted(edges, a, after_equals=True)))
    return counts[1:-1].copy()


@composes(np.histogram)
def histogram(
    a: Given, bins: Given = 10, range: Given = None, density: Given = None, weights: Given = None
) -> Result:
    a = np.asarray(a)
    require(a.dtype.kind in "iuf" and a.dtype != np.float16)
    if weights is not None:
        weights = np.asarray(weights)
        require(weights.dtype.kind in "iuf" and weights.shape == a.shape)
        weights = weights.ravel()
    if isinstance(bins, (int, np.integer)):
        totals, edges = _even_histogram(a.ravel(), constant(int(bins)), range, weights)
    else:
        require(weights is None)
        edges = np.asarray(bins)
        totals = _counts_between(a.ravel(), edges)
    if density:
        return totals / (edges[1:] - edges[:-1]).astype(np.float64) / totals.sum(), edges
    return totals, edges
