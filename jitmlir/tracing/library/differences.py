"""Differences and integrals of samples."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import (
    ABSENT,
    Array,
    Axes,
    Given,
    Result,
    along,
    axes_named,
    counted_from_the_start,
    on_axis,
    replaced,
)
from jitmlir.tracing.numpy.intrinsics import constant, require


@composes(np.diff)
def diff(a: Array, n: Given = 1, axis: Given = -1, prepend: Given = ABSENT, append: Given = ABSENT) -> Result:
    require(isinstance(n, (int, np.integer)) and constant(n) >= 0)
    if n == 0:
        return a
    a = np.asarray(a)
    axis = counted_from_the_start(axis, a.ndim)
    if prepend is not ABSENT or append is not ABSENT:
        parts = [np.asarray(part) for part in (prepend, a, append) if part is not ABSENT]
        slab = replaced(a.shape, axis, 1)
        a = np.concatenate([part if part.ndim else np.broadcast_to(part, slab) for part in parts], axis)
    for _ in (None,) * n:  # over a tuple, so that it is unrolled and each shape is known
        later, earlier = a[along(axis, 1, None)], a[along(axis, None, -1)]
        a = later != earlier if a.dtype == bool else later - earlier
    return a


def _derivative(f: Array, axis: int, spacing: Given, edge_order: int) -> Array:
    require(f.shape[axis] > edge_order)
    result = np.empty_like(f)
    y, slope = np.moveaxis(f, axis, 0), np.moveaxis(result, axis, 0)
    if np.ndim(spacing) == 0:
        _evenly_spaced(slope, y, spacing, edge_order)
        return result
    x = np.asarray(spacing)
    require(x.shape == (len(y),) and x.dtype.kind in "iuf" and edge_order == 1)
    gaps = diff(x if x.dtype.kind == "f" else x.astype(np.float64))
    if (gaps == gaps[0]).all():
        _evenly_spaced(slope, y, gaps[0], edge_order)
    else:
        _unevenly_spaced(slope, y, gaps)
    return result


def _evenly_spaced(slope: Given, y: Array, gap: Given, edge_order: int) -> None:
    slope[1:-1] = (y[2:] - y[:-2]) / (2.0 * gap)
    if edge_order == 1:
        _one_sided(slope, y, gap, gap)
    else:
        slope[0] = -1.5 / gap * y[0] + 2.0 / gap * y[1] + -0.5 / gap * y[2]
        slope[-1] = 0.5 / gap * y[-3] + -2.0 / gap * y[-2] + 1.5 / gap * y[-1]


def _unevenly_spaced(slope: Given, y: Array, gaps: Given) -> None:
    column = on_axis(gaps, 0, y.ndim)
    behind, ahead = column[:-1], column[1:]
    slope[1:-1] = (
        -ahead / (behind * (behind + ahead)) * y[:-2]
        + (ahead - behind) / (behind * ahead) * y[1:-1]
        + behind / (ahead * (behind + ahead)) * y[2:]
    )
    _one_sided(slope, y, gaps[0], gaps[-1])


def _one_sided(slope: Given, y: Array, first_gap: Given, last_gap: Given) -> None:
    slope[0] = (y[1] - y[0]) / first_gap
    slope[-1] = (y[-1] - y[-2]) / last_gap


@composes(np.gradient)
def gradient(f: Array, *varargs: Given, axis: Axes = None, edge_order: int = 1) -> Result:
    f = np.asarray(f)
    require(f.dtype != bool and f.ndim > 0 and constant(edge_order) in (1, 2))
    f = f.astype(np.float64) if f.dtype.kind in "iu" else f
    axes = axes_named(axis, f.ndim)
    require(all(one not in axes[:n] for n, one in enumerate(axes)))
    spacings = varargs or (1.0,)
    spacings = spacings * len(axes) if len(spacings) == 1 and np.ndim(spacings[0]) == 0 else spacings
    slopes = [_derivative(f, one, spacing, edge_order) for one, spacing in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@composes(np.trapezoid)
def trapezoid(y: Given, x: Given = None, dx: Given = 1.0, axis: Given = -1) -> Result:
    y = np.asarray(y)
    own = counted_from_the_start(axis, y.ndim)
    if x is not None:
        dx = on_axis(diff(x), own, y.ndim) if np.ndim(x) == 1 else diff(x, 1, axis)
    return (dx * (y[along(own, 1, None)] + y[along(own, None, -1)]) / 2.0).sum(axis)
