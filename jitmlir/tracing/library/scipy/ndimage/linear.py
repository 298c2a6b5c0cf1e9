"""Weighted sums. As in SciPy they are made in doubles, and in its order, so they come to the same bits."""

from __future__ import annotations

import sys

import numpy as np
from scipy import ndimage
from scipy.ndimage._filters import _gaussian_kernel1d

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result, counted_from_the_start
from jitmlir.tracing.library.scipy.ndimage.arguments import (
    destination,
    distinct_axes,
    fill_value,
    for_each,
    image,
    margins,
    newer_axes,
    padding,
    placed,
    whole,
)
from jitmlir.tracing.library.scipy.stencils import (
    MOST_UNROLLED,
    Pass,
    extended,
    fold,
    fold_over_kernel,
    in_turn,
    window,
)
from jitmlir.tracing.numpy.intrinsics import constant, require, require_apart, while_tracing

#: SciPy takes a weight, or a difference between two, that is no greater than this for zero.
_NEGLIGIBLE = sys.float_info.epsilon

_LEAST_SIGMA = 1e-15


def _filtered(a: Array, passes: list[Pass], cval: Given, out: Array) -> Array:
    fill = fill_value(cval)
    with np.errstate(all="ignore"):
        out[...] = in_turn(a, passes, fill, np.float64, out.dtype)
    return out


def _in_pairs(half: Given, pair: Given, axis: int, mode: Given, origin: Given = 0) -> Pass:
    """For weights that are symmetric or antisymmetric, given up to their centre."""
    radius = len(half) - 1
    size, weights = 2 * radius + 1, np.asarray(half) if radius > MOST_UNROLLED else half

    def apply(a: Array) -> Result:
        def term(n: int) -> Result:
            return pair(window(a, axis, size, n), window(a, axis, size, size - 1 - n)) * weights[n]

        return fold(np.add, window(a, axis, size, radius) * weights[radius], radius, term)

    return Pass(axis, margins(size, origin), padding(mode), apply)


def _one_by_one(weights: Array, size: int, axis: int, mode: Given, origin: Given) -> Pass:
    def apply(a: Array) -> Result:
        def term(n: int) -> Result:
            return window(a, axis, size, n) * weights[n]

        return fold(np.add, term(size - 1), size - 1, term)

    return Pass(axis, margins(size, origin), padding(mode), apply)


def _is_symmetric(weights: Array, sign: float) -> Result:
    radius = len(weights) // 2
    return not (np.abs(weights[:radius] - sign * weights[:radius:-1]) > _NEGLIGIBLE).any()


def _weights(given: Given, out: Array) -> Array:
    weights = np.asarray(given)
    require(weights.dtype.kind in "biuf" and weights.ndim > 0)
    require_apart(weights, out)
    return weights.astype(np.float64, copy=False)


@composes(ndimage.correlate1d)
def correlate1d(
    input: Given,
    weights: Given,
    axis: Given = -1,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
) -> Array:
    a = image(input)
    out, axis = destination(output, a), counted_from_the_start(constant(axis), a.ndim)
    taps = _weights(weights, out)
    size = constant(len(taps))
    require(taps.ndim == 1 and size > 0)
    taps = taps[:size]
    if size % 2:
        with np.errstate(all="ignore"):
            is_even, is_odd = _is_symmetric(taps, 1.0), _is_symmetric(taps, -1.0)
        if is_even or is_odd:
            sign = 1.0 if is_even else -1.0
            paired = _in_pairs(taps[: size // 2 + 1], lambda x, y: x + sign * y, axis, mode, origin)
            return _filtered(a, [paired], cval, out)
    return _filtered(a, [_one_by_one(taps, size, axis, mode, origin)], cval, out)


def _mirrored(origin: Given, size: int) -> int:
    return -whole(origin) - (1 - size % 2)


@composes(ndimage.convolve1d)
def convolve1d(
    input: Given,
    weights: Given,
    axis: Given = -1,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
) -> Array:
    taps = np.asarray(weights)
    return correlate1d(input, taps[::-1], axis, output, mode, cval, _mirrored(origin, constant(len(taps))))


@composes(ndimage.correlate)
def correlate(
    input: Given,
    weights: Given,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
    **options: Given,
) -> Result:
    require(all(name == "axes" for name in options))
    a, mode, fill = image(input), padding(mode), fill_value(cval)
    out = destination(output, a)
    kernel, reach = placed(a, _weights(weights, out), newer_axes(options, a.ndim), origin, mode)
    counts = np.abs(kernel) > _NEGLIGIBLE
    kernel = np.where(counts, kernel, 0.0)

    def term(values: Array, weight: float) -> Result:
        return np.where(weight != 0, values, 0.0) * weight  # a NaN under a zero is passed over

    with np.errstate(all="ignore"):
        wider = extended(a, reach, mode, fill, np.float64)
        out[...] = fold_over_kernel(np.add, 0.0, wider, kernel, term, counts)
    return out


@composes(ndimage.convolve)
def convolve(
    input: Given,
    weights: Given,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    origin: Given = 0,
    **options: Given,
) -> Result:
    kernel = np.asarray(weights)
    sizes = constant(kernel.shape)
    origins = [_mirrored(one, size) for one, size in zip(for_each(sizes, origin), sizes, strict=True)]
    return correlate(input, np.flip(kernel), output, mode, cval, origins, **options)


# Gaussians


def _half_bell(sigma: Given, order: int, truncate: Given, radius: int | None) -> Result:
    """SciPy's own weights up to their centre, and whether the rest are their negatives."""
    radius = int(truncate * float(sigma) + 0.5) if radius is None else radius
    with np.errstate(all="raise", under="ignore"):
        weights = _gaussian_kernel1d(sigma, order, radius)[::-1]
    is_even, is_odd = _is_symmetric(weights, 1.0), _is_symmetric(weights, -1.0)
    return (
        (tuple(weights[: radius + 1].tolist()), not is_even) if radius >= 0 and (is_even or is_odd) else None
    )


def _gaussian(axis: int, sigma: Given, order: Given, mode: Given, truncate: Given, radius: Given) -> Pass:
    found = while_tracing(
        _half_bell, sigma, whole(order), truncate, None if radius is None else whole(radius)
    )
    require(found is not None)
    return _in_pairs(found[0], np.subtract if found[1] else np.add, axis, mode)


@composes(ndimage.gaussian_filter1d)
def gaussian_filter1d(
    input: Given,
    sigma: Given,
    axis: Given = -1,
    order: Given = 0,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    truncate: Given = 4.0,
    *,
    radius: Given = None,
) -> Array:
    a = image(input)
    bell = _gaussian(counted_from_the_start(constant(axis), a.ndim), sigma, order, mode, truncate, radius)
    return _filtered(a, [bell], cval, destination(output, a))


@composes(ndimage.gaussian_filter)
def gaussian_filter(
    input: Given,
    sigma: Given,
    order: Given = 0,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    truncate: Given = 4.0,
    *,
    radius: Given = None,
    axes: Given = None,
) -> Result:
    a = image(input)
    axes, out = distinct_axes(axes, a.ndim), destination(output, a)
    settings = zip(
        axes, *[for_each(axes, one) for one in (constant(sigma), order, mode, radius)], strict=True
    )
    passes = [_gaussian(axis, s, o, m, truncate, r) for axis, s, o, m, r in settings if s > _LEAST_SIGMA]
    if passes:
        return _filtered(a, passes, cval, out)
    out[...] = a
    return out


# Derivatives


def _slope(input: Given, axis: Given, output: Given, mode: Given, cval: Given, centre: float) -> Array:
    """A central difference along one axis, smoothed along the others."""
    a = image(input)
    axis, modes = counted_from_the_start(constant(axis), a.ndim), for_each(a.shape, mode)
    smoothing = [_in_pairs((1.0, centre), np.add, n, modes[n]) for n in range(a.ndim) if n != axis]
    passes = [_in_pairs((-1.0, 0.0), np.subtract, axis, modes[axis]), *smoothing]
    return _filtered(a, passes, cval, destination(output, a))


@composes(ndimage.sobel)
def sobel(
    input: Given, axis: Given = -1, output: Given = None, mode: Given = "reflect", cval: Given = 0.0
) -> Array:
    return _slope(input, axis, output, mode, cval, 2.0)


@composes(ndimage.prewitt)
def prewitt(
    input: Given, axis: Given = -1, output: Given = None, mode: Given = "reflect", cval: Given = 0.0
) -> Array:
    return _slope(input, axis, output, mode, cval, 1.0)


def _along_each_axis(input: Given, output: Given, mode: Given, options: Given, derivative: Given) -> Result:
    """The array to fill, and the derivatives in its dtype. SciPy combines those with NumPy, which warns."""
    a = image(input)
    out, axes = destination(output, a, may_be_input=False), newer_axes(options, a.ndim)
    require(len(axes) > 0)
    pairs = zip(axes, for_each(axes, mode), strict=True)
    return out, [derivative(a, axis, out.dtype, own) for axis, own in pairs]


@composes(ndimage.laplace)
def laplace(
    input: Given, output: Given = None, mode: Given = "reflect", cval: Given = 0.0, **options: Given
) -> Result:
    def curvature(a: Array, axis: int, dtype: Given, mode: Given) -> Array:
        return _filtered(a, [_in_pairs((1.0, -2.0), np.add, axis, mode)], cval, np.empty(a.shape, dtype))

    require(all(name == "axes" for name in options))
    out, parts = _along_each_axis(input, output, mode, options, curvature)
    out[...] = sum(parts[1:], parts[0])
    return out


def _gaussian_derivatives(
    input: Given, sigma: Given, output: Given, mode: Given, cval: Given, order: int, options: Given
) -> Result:
    def derivative(a: Array, axis: int, dtype: Given, mode: Given) -> Result:
        orders = [order * (n == axis) for n in range(a.ndim)]
        return gaussian_filter(a, sigma, orders, dtype, mode, cval, **options)

    require(all(name in ("truncate", "radius") for name in options))
    return _along_each_axis(input, output, mode, options, derivative)


@composes(ndimage.gaussian_laplace)
def gaussian_laplace(
    input: Given,
    sigma: Given,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    **kwargs: Given,
) -> Result:
    out, parts = _gaussian_derivatives(input, sigma, output, mode, cval, 2, kwargs)
    out[...] = sum(parts[1:], parts[0])
    return out


@composes(ndimage.gaussian_gradient_magnitude)
def gaussian_gradient_magnitude(
    input: Given,
    sigma: Given,
    output: Given = None,
    mode: Given = "reflect",
    cval: Given = 0.0,
    **kwargs: Given,
) -> Result:
    out, parts = _gaussian_derivatives(input, sigma, output, mode, cval, 1, kwargs)
    squares = [part * part for part in parts]
    out[...] = np.sqrt(sum(squares[1:], squares[0]))
    return out
