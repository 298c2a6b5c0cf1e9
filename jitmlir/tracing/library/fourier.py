"""`numpy.fft`, by way of NumPy's own transforms of one axis."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result, counted_from_the_start, replaced
from jitmlir.tracing.numpy.intrinsics import constant, require
from jitmlir.tracing.numpy.native import call_loop

#: Earlier versions lay some results out differently, and take the axes of `rfftn` in another order.
_IS_RECENT = np.lib.NumpyVersion(np.__version__) >= "2.2.0"


def _scale(n: int, norm: str | None, is_inverse: bool, real: Given) -> Result:
    """Its type takes part in choosing the precision of the loop."""
    require(norm is None or (isinstance(norm, str) and norm in ("backward", "ortho", "forward")))
    if norm == "ortho":
        return 1 / np.sqrt(real.type(n))
    return 1 if (norm == "forward") == is_inverse else 1 / real.type(n)


def _transform(kind: str, a: Array, n: int | None, axis: Axes, norm: str | None, out: Array | None) -> Result:
    a = np.asarray(a)
    axis = counted_from_the_start(constant(axis), a.ndim)
    require(out is None and a.dtype != np.float16 and a.shape[axis] > 0)
    require(_IS_RECENT or a.flags.c_contiguous)
    if n is None:
        n = 2 * (a.shape[axis] - 1) if kind == "irfft" else a.shape[axis]
    require(isinstance(n, (int, np.integer)) and n > 0)
    n = constant(int(n))
    real = np.finfo(a.dtype).dtype if a.dtype.kind in "fc" else np.dtype(np.float64)
    loop, length = "fft." + kind, n
    if kind == "rfft":
        loop, length = loop + ("_n_odd" if n % 2 else "_n_even"), n // 2 + 1
    dtype = real if kind == "irfft" else np.promote_types(real, np.complex64)
    result = np.empty_like(a, dtype, shape=replaced(a.shape, axis, length))
    scale = _scale(n, norm, kind in ("ifft", "irfft"), real)
    call_loop(loop, (np.moveaxis(a, axis, -1), scale), (np.moveaxis(result, axis, -1),))
    return result


@composes(np.fft.fft)
def fft(
    a: Array, n: int | None = None, axis: Axes = -1, norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform("fft", a, n, axis, norm, out)


@composes(np.fft.ifft)
def ifft(
    a: Array, n: int | None = None, axis: Axes = -1, norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform("ifft", a, n, axis, norm, out)


@composes(np.fft.rfft)
def rfft(
    a: Array, n: int | None = None, axis: Axes = -1, norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform("rfft", a, n, axis, norm, out)


@composes(np.fft.irfft)
def irfft(
    a: Array, n: int | None = None, axis: Axes = -1, norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform("irfft", a, n, axis, norm, out)


def _transform_each(kind: str, a: Array, s: Given, axes: Given, norm: str | None, out: Array | None) -> Array:
    """Only the last of the axes is real. It comes first, except on the way back to real numbers."""
    a, s, axes = np.asarray(a), constant(s), constant(axes)
    require(s is None or (axes is not None and len(s) == len(axes) and None not in s))
    axes = tuple(range(a.ndim) if axes is None else axes)
    require(len(axes) > 0 and (_IS_RECENT or kind != "rfft" or len(axes) < 3))
    lengths = [a.shape[axis] if s is None or s[at] == -1 else s[at] for at, axis in enumerate(axes)]
    if kind == "irfft" and s is None:
        lengths[-1] = 2 * (lengths[-1] - 1)
    kinds = ("ifft" if kind in ("ifft", "irfft") else "fft",) * (len(axes) - 1) + (kind,)
    steps = tuple(zip(kinds, lengths, axes, strict=True))
    for step, length, axis in steps if kind == "irfft" else steps[::-1]:
        a = _transform(step, a, length, axis, norm, out)
    return a


@composes(np.fft.fftn)
def fftn(
    a: Array, s: Given = None, axes: Given = None, norm: str | None = None, out: Array | None = None
) -> Array:
    return _transform_each("fft", a, s, axes, norm, out)


@composes(np.fft.fft2)
def fft2(
    a: Array, s: Given = None, axes: Given = (-2, -1), norm: str | None = None, out: Array | None = None
) -> Array:
    return _transform_each("fft", a, s, axes, norm, out)


@composes(np.fft.ifftn)
def ifftn(
    a: Array, s: Given = None, axes: Given = None, norm: str | None = None, out: Array | None = None
) -> Array:
    return _transform_each("ifft", a, s, axes, norm, out)


@composes(np.fft.ifft2)
def ifft2(
    a: Array, s: Given = None, axes: Given = (-2, -1), norm: str | None = None, out: Array | None = None
) -> Array:
    return _transform_each("ifft", a, s, axes, norm, out)


@composes(np.fft.rfftn)
def rfftn(
    a: Array, s: Given = None, axes: Given = None, norm: str | None = None, out: Array | None = None
) -> Array:
    return _transform_each("rfft", a, s, axes, norm, out)


@composes(np.fft.rfft2)
def rfft2(
    a: Array, s: Given = None, axes: Given = (-2, -1), norm: str | None = None, out: Array | None = None
) -> Array:
    return _transform_each("rfft", a, s, axes, norm, out)


@composes(np.fft.irfftn)
def irfftn(
    a: Array, s: Given = None, axes: Given = None, norm: str | None = None, out: Array | None = None
) -> Array:
    return _transform_each("irfft", a, s, axes, norm, out)


@composes(np.fft.irfft2)
def irfft2(
    a: Array, s: Given = None, axes: Given = (-2, -1), norm: str | None = None, out: Array | None = None
) -> Array:
    return _transform_each("irfft", a, s, axes, norm, out)


@composes(np.fft.fftfreq)
def fftfreq(n: Given, d: Given = 1.0) -> Result:
    require(isinstance(n, int) and n > 0)
    cycles = np.arange(n)
    return np.where(cycles > (n - 1) // 2, cycles - n, cycles) * (1.0 / (n * d))


@composes(np.fft.rfftfreq)
def rfftfreq(n: Given, d: Given = 1.0) -> Result:
    require(isinstance(n, int) and n > 0)
    return np.arange(n // 2 + 1) * (1.0 / (n * d))
