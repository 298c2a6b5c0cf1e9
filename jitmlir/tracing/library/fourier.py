"""`numpy.fft`, and what `scipy.fft` has in common with it."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import (
    Array,
    Axes,
    Given,
    Result,
    axes_named,
    counted_from_the_start,
)
from jitmlir.tracing.numpy.intrinsics import constant, require
from jitmlir.tracing.numpy.transforms import transformed

#: Earlier versions lay some results out differently, and take the axes of `rfftn` in another order.
_IS_RECENT = np.lib.NumpyVersion(np.__version__) >= "2.2.0"


def step_of(kind: str, a: Array, n: Given, axis: Given) -> Result:
    """The transform of one axis, as `transformed` takes it."""
    axis = counted_from_the_start(constant(axis), a.ndim)
    if n is None:
        n = 2 * (a.shape[axis] - 1) if kind == "irfft" else a.shape[axis]
    require(isinstance(n, (int, np.integer)) and not isinstance(n, bool) and n > 0 and a.shape[axis] > 0)
    return kind, constant(int(n)), int(axis)


def steps_of(kind: str, a: Array, s: Given, axes: Given) -> Result:
    """Only the last of the axes is real. A length of -1 is that of the axis."""
    s = (None,) * len(axes) if s is None else [a.shape[axes[at]] if n == -1 else n for at, n in enumerate(s)]
    kinds = ("ifft" if kind in ("ifft", "irfft") else "fft",) * (len(axes) - 1) + (kind,)
    return tuple([step_of(kinds[at], a, s[at], axis) for at, axis in enumerate(axes)])


def is_norm(norm: Given) -> bool:
    return norm is None or (isinstance(norm, str) and norm in ("backward", "ortho", "forward"))


def swapped(norm: Given) -> Result:
    """The norm that scales the opposite transform as this one would be."""
    require(is_norm(norm))
    return norm if norm == "ortho" else "backward" if norm == "forward" else "forward"


def _take_steps(a: Array, steps: Given, norm: str | None, out: Array | None) -> Result:
    require(a.dtype != np.float16 and is_norm(norm) and (_IS_RECENT or a.flags.c_contiguous))
    require(out is None or isinstance(out, np.ndarray))
    return transformed(a, steps, norm, out)


def _transform(kind: str, a: Array, n: int | None, axis: Axes, norm: str | None, out: Array | None) -> Result:
    a = np.asarray(a)
    return _take_steps(a, (step_of(kind, a, n, axis),), norm, out)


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


@composes(np.fft.hfft)
def hfft(
    a: Array, n: int | None = None, axis: Axes = -1, norm: str | None = None, out: Array | None = None
) -> Result:
    require(out is None)
    return _transform("irfft", np.conjugate(a), n, axis, swapped(norm), None)


@composes(np.fft.ihfft)
def ihfft(
    a: Array, n: int | None = None, axis: Axes = -1, norm: str | None = None, out: Array | None = None
) -> Result:
    require(out is None)
    return np.conjugate(_transform("rfft", a, n, axis, swapped(norm), None))


def _transform_each(
    kind: str, a: Array, s: Given, axes: Given, norm: str | None, out: Array | None
) -> Result:
    """The last of the axes comes first, except on the way back to real numbers."""
    a, s, axes = np.asarray(a), constant(s), constant(axes)
    require(s is None or (axes is not None and len(s) == len(axes) and None not in s))
    axes = tuple(range(a.ndim) if axes is None else axes)
    require(len(axes) > 0 and (_IS_RECENT or kind != "rfft" or len(axes) < 3))
    steps = steps_of(kind, a, s, axes)
    return _take_steps(a, steps if kind == "irfft" else steps[::-1], norm, out)


@composes(np.fft.fftn)
def fftn(
    a: Array, s: Given = None, axes: Given = None, norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform_each("fft", a, s, axes, norm, out)


@composes(np.fft.fft2)
def fft2(
    a: Array, s: Given = None, axes: Given = (-2, -1), norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform_each("fft", a, s, axes, norm, out)


@composes(np.fft.ifftn)
def ifftn(
    a: Array, s: Given = None, axes: Given = None, norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform_each("ifft", a, s, axes, norm, out)


@composes(np.fft.ifft2)
def ifft2(
    a: Array, s: Given = None, axes: Given = (-2, -1), norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform_each("ifft", a, s, axes, norm, out)


@composes(np.fft.rfftn)
def rfftn(
    a: Array, s: Given = None, axes: Given = None, norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform_each("rfft", a, s, axes, norm, out)


@composes(np.fft.rfft2)
def rfft2(
    a: Array, s: Given = None, axes: Given = (-2, -1), norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform_each("rfft", a, s, axes, norm, out)


@composes(np.fft.irfftn)
def irfftn(
    a: Array, s: Given = None, axes: Given = None, norm: str | None = None, out: Array | None = None
) -> Result:
    return _transform_each("irfft", a, s, axes, norm, out)


@composes(np.fft.irfft2)
def irfft2(
    a: Array, s: Given = None, axes: Given = (-2, -1), norm: str | None = None, out: Array | None = None
) -> Result:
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


def _shifted(x: Array, axes: Given, sign: int) -> Result:
    x = np.asarray(x)
    axes = axes_named(constant(axes), x.ndim)
    require(len(axes) > 0)
    return np.roll(x, [sign * (x.shape[axis] // 2) for axis in axes], axes)


@composes(np.fft.fftshift)
def fftshift(x: Array, axes: Given = None) -> Result:
    return _shifted(x, axes, 1)


@composes(np.fft.ifftshift)
def ifftshift(x: Array, axes: Given = None) -> Result:
    return _shifted(x, axes, -1)
