"""Products of vectors, tensors and polynomials."""

from __future__ import annotations

import math

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result, as_tuple, counted_from_the_start
from jitmlir.tracing.library.views import sliding_window_view, with_axes
from jitmlir.tracing.numpy.intrinsics import constant, require

#: Up to this many coefficients, a polynomial is one fused expression rather than a pass for each.
_MOST_FUSED_TERMS = 32


def conjugated(a: Array) -> Array:
    return np.conjugate(a) if a.dtype.kind == "c" else a


def _split_off(a: Array, axes: Given) -> Result:
    """The summed axes, and the others."""
    summed = [counted_from_the_start(axis, a.ndim) for axis in axes]
    return summed, [axis for axis in range(a.ndim) if axis not in summed]


def _as_matrix(a: Array, rows: Array, columns: Array) -> Array:
    return a.transpose(rows + columns).reshape([math.prod([a.shape[k] for k in x]) for x in (rows, columns)])


@composes(np.tensordot)
def tensordot(a: Array, b: Array, axes: Given = 2) -> Array:
    a, b, axes = np.asarray(a), np.asarray(b), constant(axes)
    if isinstance(axes, int):
        require(axes >= 0)
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    of_a, of_b = axes
    (inner_a, rows), (inner_b, columns) = _split_off(a, as_tuple(of_a)), _split_off(b, as_tuple(of_b))
    require([a.shape[k] for k in inner_a] == [b.shape[k] for k in inner_b])
    product = _as_matrix(a, rows, inner_a) @ _as_matrix(b, inner_b, columns)
    return product.reshape([a.shape[k] for k in rows] + [b.shape[k] for k in columns])


@composes(np.inner)
def inner(a: Array, b: Array, /) -> Array:
    a, b = np.asarray(a), np.asarray(b)
    require(a.ndim > 0 and b.ndim > 0)
    return np.dot(a, b.T) if b.ndim <= 2 else tensordot(a, b, (-1, -1))


@composes(np.vdot)
def vdot(a: Array, b: Array, /) -> Result:
    x, y = conjugated(np.ravel(a)), np.ravel(b)
    require(len(x) == len(y))
    return np.einsum("i,i", x, y)


@composes(np.kron)
def kron(a: Array, b: Array) -> Result:
    a, b = with_axes(a, np.ndim(b)), np.asarray(b)
    if b.ndim == 0:
        return a * b
    b = with_axes(b, a.ndim)
    blocks = a[(slice(None), None) * a.ndim] * b[(None, slice(None)) * a.ndim]
    return blocks.reshape([m * n for m, n in zip(a.shape, b.shape, strict=True)])


@composes(np.cross)
def cross(
    a: Array, b: Array, axisa: int = -1, axisb: int = -1, axisc: int = -1, axis: Given = None
) -> Result:
    if axis is not None:
        axisa = axisb = axisc = axis
    a, b = np.moveaxis(np.asarray(a), axisa, -1), np.moveaxis(np.asarray(b), axisb, -1)
    require(a.shape[-1] == 3 and b.shape[-1] == 3)
    parts = [np.subtract(a[..., j] * b[..., k], a[..., k] * b[..., j]) for j, k in ((1, 2), (2, 0), (0, 1))]
    result = np.empty((*parts[0].shape, 3), parts[0].dtype)
    for position, part in enumerate(parts):
        result[..., position] = part
    return np.moveaxis(result, -1, axisc)


@composes(np.polyval)
def polyval(p: Given, x: Array) -> Array:
    p, x = np.asarray(p), np.asarray(x)
    value = np.zeros_like(x)
    for coefficient in tuple(p) if constant(len(p)) <= _MOST_FUSED_TERMS else p:
        value = value * x + coefficient
    return value


def _slide(signal: Array, taps: Array, mode: str, longer_margin_first: bool) -> Array:
    """The dot product of the taps with each window of a signal that is at least as long."""
    require(mode in ("valid", "same", "full") and signal.ndim == taps.ndim == 1 and len(taps) > 0)
    dtype, count = np.result_type(signal, taps), constant(len(taps))
    margin = {"valid": 0, "same": count - 1, "full": 2 * (count - 1)}[mode]
    before = (margin + longer_margin_first) // 2
    whole = len(signal) - count + 1
    result = np.empty(whole + margin, dtype)
    result[before : before + whole] = np.einsum("ij,j", sliding_window_view(signal, count), taps)
    # Padding with zeros would turn an infinite tap into a NaN.
    for missing in range(1, before + 1):
        result[before - missing] = np.einsum("i,i", signal[: count - missing], taps[missing:])
    for missing in range(1, margin - before + 1):
        ending = signal[whole - 1 + missing :]
        result[before + whole - 1 + missing] = np.einsum("i,i", ending, taps[: count - missing])
    return result


@composes(np.convolve)
def convolve(a: Array, v: Array, mode: str = "full") -> Array:
    a, v = with_axes(a, 1), with_axes(v, 1)
    if constant(len(v) > len(a)):
        a, v = v, a
    return _slide(a, v[::-1], mode, longer_margin_first=True)


@composes(np.correlate)
def correlate(a: Array, v: Array, mode: str = "valid") -> Array:
    a, v = np.asarray(a), conjugated(np.asarray(v))
    if constant(len(v) > len(a)):
        return _slide(v[::-1], a[::-1], mode, longer_margin_first=False)
    return _slide(a, v, mode, longer_margin_first=True)
