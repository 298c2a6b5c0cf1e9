"""The median of each small window, or its element of another rank, by a sorting network."""

from __future__ import annotations

import math

import numpy as np
from scipy import ndimage

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Given, Result
from jitmlir.tracing.library.scipy.ndimage.arguments import (
    destination,
    distinct_axes,
    fill_value,
    for_each,
    image,
    margins,
    padding,
    whole,
)
from jitmlir.tracing.library.scipy.stencils import extended, holds
from jitmlir.tracing.library.views import sliding_window_view
from jitmlir.tracing.numpy.intrinsics import constant, require, unless_any, while_tracing
from jitmlir.tracing.numpy.sorts import by_network

#: A larger network takes too long to compile.
_LARGEST_WINDOW = 49


def _ranked(
    input: Given,
    rank_among: Given,
    size: Given = None,
    footprint: Given = None,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
    *,
    axes: Given = None,
) -> Result:
    a, fill = image(input), constant(fill_value(cval))
    out, axes = destination(output, a), distinct_axes(axes, a.ndim)
    require(footprint is None and axes == sorted(axes) and isinstance(origin, int) and origin == 0)
    require(out.dtype == a.dtype and while_tracing(holds, a.dtype, fill))
    sizes = dict(zip(axes, for_each(axes, size), strict=True))
    shape = [whole(sizes.get(axis, 1)) for axis in range(a.ndim)]
    reach, count = [margins(one, 0) for one in shape], math.prod(shape)
    rank = rank_among(count)
    require(0 <= rank < count <= _LARGEST_WINDOW)
    require(all(before < length for (before, _), length in zip(reach, a.shape, strict=True)))
    if a.dtype.kind == "f":
        unless_any(np.isnan(a))  # what SciPy then picks is an accident of its algorithm
    elif a.dtype.itemsize == 8:
        unless_any((a > 2**53) | (a < -(2**53)))  # which it may round to doubles
    windows = sliding_window_view(extended(a, reach, padding(mode), a.dtype.type(fill), a.dtype), shape)
    out[...] = by_network(windows, rank, a.ndim)
    return out


@composes(ndimage.median_filter)
def median_filter(input: Given, *args: Given, **kwargs: Given) -> Result:
    return _ranked(input, lambda count: count // 2, *args, **kwargs)


@composes(ndimage.rank_filter)
def rank_filter(input: Given, rank: Given, *args: Given, **kwargs: Given) -> Result:
    position = whole(rank)
    return _ranked(input, lambda count: position + count * (position < 0), *args, **kwargs)


@composes(ndimage.percentile_filter)
def percentile_filter(input: Given, percentile: Given, *args: Given, **kwargs: Given) -> Result:
    share = constant(percentile)
    require(isinstance(share, (int, float)) and 0 <= share < 100)
    return _ranked(input, lambda count: int(float(count) * share / 100.0), *args, **kwargs)
