"""`numpy.fft`, by way of NumPy's own transforms of one axis."""

from __future__ import annotations

from typing import Any

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import counted_from_the_start, replaced
from jitmlir.tracing.numpy.intrinsics import constant, require
from jitmlir.tracing.numpy.native import call_loop

#: Earlier versions lay some results out differently, and take the axes of `rfftn` in another order.
_IS_RECENT = np.lib.NumpyVersion(np.__version__) >= "2.2.0"


def _scale(n: int, norm: Any, is_inverse: bool, real: Any) -> Any:
    """Its type takes part in choosing the precision of the loop."""
    require(norm is None or (isinstance(norm, str) and norm in ("backward", "ortho", "forward")))
    if norm == "ortho":
        return 1 / np.sqrt(real.type(n))
    return 1 if (norm == "forward") == is_inverse else 1 / real.type(n)


def _transform(kind: str, a: Any, n: Any, axis: Any, norm: Any, out: Any) -> Any:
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
def fft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
    return _transform("fft", a, n, axis, norm, out)


@composes(np.fft.ifft)
def ifft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
    return _transform("ifft", a, n, axis, norm, out)


@composes(np.fft.rfft)
def rfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
    return _transform("rfft", a, n, axis, norm, out)


@composes(np.fft.irfft)
def irfft(a: Any, n: Any = None, axis: Any = -1, norm: Any = None, out: Any = None) -> Any:
    return _transform("irfft", a, n, axis, norm, out)


def _transform_each(kind: str, a: Any, s: Any, axes: Any, norm: Any, out: Any) -> Any:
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
def fftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Any:
    return _transform_each("fft", a, s, axes, norm, out)


@composes(np.fft.fft2)
def fft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Any:
    return _transform_each("fft", a, s, axes, norm, out)


@composes(np.fft.ifftn)
def ifftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Any:
    return _transform_each("ifft", a, s, axes, norm, out)


@composes(np.fft.ifft2)
def ifft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Any:
    return _transform_each("ifft", a, s, axes, norm, out)


@composes(np.fft.rfftn)
def rfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Any:
    return _transform_each("rfft", a, s, axes, norm, out)


@composes(np.fft.rfft2)
def rfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Any:
    return _transform_each("rfft", a, s, axes, norm, out)


@composes(np.fft.irfftn)
def irfftn(a: Any, s: Any = None, axes: Any = None, norm: Any = None, out: Any = None) -> Any:
    return _transform_each("irfft", a, s, axes, norm, out)


@composes(np.fft.irfft2)
def irfft2(a: Any, s: Any = None, axes: Any = (-2, -1), norm: Any = None, out: Any = None) -> Any:
    return _transform_each("irfft", a, s, axes, norm, out)


@composes(np.fft.fftfreq)
def fftfreq(n: Any, d: Any = 1.0) -> Any:
    require(isinstance(n, int) and n > 0)
    cycles = np.arange(n)
    return np.where(cycles > (n - 1) // 2, cycles - n, cycles) * (1.0 / (n * d))


@composes(np.fft.rfftfreq)
def rfftfreq(n: Any, d: Any = 1.0) -> Any:
    require(isinstance(n, int) and n > 0)
    return np.arange(n // 2 + 1) * (1.0 / (n * d))
