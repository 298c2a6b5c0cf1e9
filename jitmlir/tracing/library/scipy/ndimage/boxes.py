"""The mean, the least and the greatest of each window.

SciPy carries these along each line, so a NaN there affects more than its own windows. Such images are left
to it.
"""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result, counted_from_the_start
from jitmlir.tracing.library.scipy.ndimage.arguments import (
    destination,
    distinct_axes,
    fill_value,
    for_each,
    image,
    margins,
    padding,
    placed,
    whole,
)
from jitmlir.tracing.library.scipy.stencils import Pass, extended, fold_over_kernel, holds, in_turn, window
from jitmlir.tracing.numpy.intrinsics import (
    constant,
    raises_unless,
    require,
    require_apart,
    unless_any,
    while_tracing,
)

#: A window of more than the first many parts is made of shorter ones, each of the second many.
_MOST_PARTS, _RADIX = 12, 4

#: From this size on, it is quicker to carry a sum along as SciPy does.
_LEAST_CARRIED = 32

#: A double holds the sum of so many whole numbers, none greater than this.
_LONGEST_EXACT, _GREATEST_EXACT = 2**20, 2.0**32


def _slid(combine: Given, a: Array, axis: int, count: int, step: int = 1) -> Result:
    """Combines each `count` elements that are `step` apart, in order. The work grows as the logarithm."""
    size, done = (count - 1) * step + 1, 1
    total = window(a, axis, size, 0)
    if count > _MOST_PARTS:
        done = count // _RADIX * _RADIX
        longer = _slid(combine, _slid(combine, a, axis, _RADIX, step), axis, count // _RADIX, step * _RADIX)
        total = window(longer, axis, (count - done) * step + 1, 0)
    for n in tuple(range(done, count)):
        total = combine(total, window(a, axis, size, n * step))
    return total


def _sums(a: Array, axis: int, size: int) -> Result:
    if size < _LEAST_CARRIED:
        return _slid(np.add, a, axis, size)
    lines = np.moveaxis(a, axis, 0)
    sums = np.empty_like(lines[size - 1 :])
    sums[0] = lines[:size].sum(axis=0)
    sums[1:] = lines[size:] - lines[:-size]
    return np.moveaxis(np.cumsum(sums, axis=0), 0, axis)


def _boxes(a: Array, size: Given, mode: Given, origin: Given, axes: Given) -> Result:
    """The axis, size, margins and mode of each pass."""
    axes = distinct_axes(axes, a.ndim)
    each = zip(axes, *[for_each(axes, one) for one in (size, mode, origin)], strict=True)
    return [(axis, whole(n), margins(whole(n), o), padding(m)) for axis, n, m, o in each if whole(n) > 1]


def _box(a: Array, size: Given, axis: Given, mode: Given, origin: Given) -> Result:
    axis = counted_from_the_start(constant(axis), a.ndim)
    return [(axis, whole(size), margins(whole(size), origin), padding(mode))]


def _mean(a: Array, boxes: Given, output: Given, cval: Given) -> Result:
    def one(axis: int, size: int, reach: Given, mode: str) -> Pass:
        return Pass(axis, reach, mode, lambda wider: _sums(wider, axis, size) / size)

    out, fill = destination(output, a), fill_value(cval)
    require(len(boxes) > 0)
    if out.dtype.kind != "f":  # truncation would show the order of any sum that is not exact
        require(a.dtype.kind != "f" and all(size <= _LONGEST_EXACT for _, size, _, _ in boxes))
        require(fill % 1 == 0 and abs(fill) <= _GREATEST_EXACT)
        if a.dtype.itemsize == 8:
            unless_any(np.abs(a.astype(np.float64)) > _GREATEST_EXACT)
    with np.errstate(all="ignore"):
        means = in_turn(a, [one(*box) for box in boxes], fill, np.float64, out.dtype)
    if out.dtype.kind == "f":
        unless_any(~np.isfinite(means))
    out[...] = means
    return out


@composes(ndimage.uniform_filter1d)
def uniform_filter1d(
    input: Given,
    size: Given,
    axis: Given = -1,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
) -> Result:
    a = image(input)
    return _mean(a, _box(a, size, axis, mode, origin), output, cval)


@composes(ndimage.uniform_filter)
def uniform_filter(
    input: Given,
    size: Given = 3,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
    *,
    axes: Given = None,
) -> Result:
    a = image(input)
    return _mean(a, _boxes(a, size, mode, origin, axes), output, cval)


def _for_extremes(a: Array, output: Given, cval: Given) -> Result:
    """The array to fill, and the constant in the dtype to work in. SciPy rounds an int64 to a double."""
    out, fill = destination(output, a, "biuf"), constant(fill_value(cval))
    require(out.dtype == a.dtype and while_tracing(holds, a.dtype, fill))
    return out, np.float64(fill) if a.dtype.itemsize == 8 else a.dtype.type(fill)


def _extremes_of_boxes(pick: Given, a: Array, boxes: Given, fill: Given) -> Array:
    def one(axis: int, size: int, reach: Given, mode: str) -> Pass:
        return Pass(axis, reach, mode, lambda wider: _slid(pick, wider, axis, size))

    return in_turn(a, [one(*box) for box in boxes], fill, fill.dtype, a.dtype)


def _delivered(extremes: Array, out: Array) -> Array:
    if out.dtype.kind == "f":
        unless_any(np.isnan(extremes))
    out[...] = extremes
    return out


def _extremes_along(
    pick: Given,
    input: Given,
    size: Given,
    axis: Given = -1,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
) -> Array:
    a = image(input)
    out, fill = _for_extremes(a, output, cval)
    return _delivered(_extremes_of_boxes(pick, a, _box(a, size, axis, mode, origin), fill), out)


def _never_picked(pick: Given, dtype: Given) -> Result:
    if dtype.kind == "b":
        return np.bool_(pick is np.minimum)
    low, high = (-np.inf, np.inf) if dtype.kind == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return dtype.type(high if pick is np.minimum else low)


def _extremes_under(pick: Given, wider: Array, mask: Array) -> Result:
    def combine(best: Array, values: Array) -> Result:
        return pick(values, best)  # of two zeros, the first stays

    def term(values: Array, counts: bool) -> Result:
        return np.where(counts, values, neutral)

    neutral = _never_picked(pick, wider.dtype)
    return fold_over_kernel(combine, neutral, wider, mask, term, mask)


def _extremes(
    pick: Given,
    input: Given,
    size: Given = None,
    footprint: Given = None,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
    *,
    axes: Given = None,
) -> Array:
    a = image(input)
    out, fill = _for_extremes(a, output, cval)
    require((size is None) != (footprint is None))
    if footprint is not None:
        require(axes is None)
        require_apart(np.asarray(footprint), out)
        mask, reach = placed(
            a, np.asarray(footprint, bool), distinct_axes(None, a.ndim), origin, padding(mode)
        )
        raises_unless(mask.any())
        size = constant(mask.shape)
        if not mask.all():
            wider = extended(a, reach, padding(mode), fill, fill.dtype)
            return _delivered(_extremes_under(pick, wider, mask), out)
    return _delivered(_extremes_of_boxes(pick, a, _boxes(a, size, mode, origin, axes), fill), out)


@composes(ndimage.minimum_filter1d)
def minimum_filter1d(*args: Given, **kwargs: Given) -> Array:
    return _extremes_along(np.minimum, *args, **kwargs)


@composes(ndimage.maximum_filter1d)
def maximum_filter1d(*args: Given, **kwargs: Given) -> Array:
    return _extremes_along(np.maximum, *args, **kwargs)


@composes(ndimage.minimum_filter)
def minimum_filter(*args: Given, **kwargs: Given) -> Array:
    return _extremes(np.minimum, *args, **kwargs)


@composes(ndimage.maximum_filter)
def maximum_filter(*args: Given, **kwargs: Given) -> Array:
    return _extremes(np.maximum, *args, **kwargs)
