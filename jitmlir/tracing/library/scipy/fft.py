"""`scipy.fft`, while its own backend is the only one."""

from __future__ import annotations

import numpy as np
import scipy.fft

from jitmlir.tracing.library import composes, fourier
from jitmlir.tracing.library.arguments import Array, Given, Result, as_tuple
from jitmlir.tracing.numpy.intrinsics import constant, require
from jitmlir.tracing.numpy.transforms import has_scipys_backend, transformed


def _operand(
    x: Array, norm: Given = None, overwrite_x: Given = False, workers: Given = None, *, plan: Given = None
) -> tuple[Array, Given]:
    """With its norm. It takes the arguments that all the transforms end with."""
    require(isinstance(x, np.ndarray) and fourier.is_norm(norm) and overwrite_x is False and plan is None)
    require(workers is None or (isinstance(workers, int) and (workers == -1 or 0 < workers < 1 << 16)))
    require(has_scipys_backend())
    return x.astype(np.float32) if x.dtype == np.float16 else x, norm


def _one_axis(kind: str, x: Array, norm: Given, n: Given, axis: Given) -> Result:
    return transformed(x, (fourier.step_of(kind, x, n, axis),), norm, is_scipys=True)


def _several_axes(kind: str, x: Array, norm: Given, s: Given, axes: Given) -> Result:
    s = None if s is None else as_tuple(constant(s))
    axes = as_tuple(range(-(x.ndim if s is None else len(s)), 0) if axes is None else constant(axes))
    require(len(axes) > 0 and (s is None or (len(s) == len(axes) and None not in s)))
    steps = fourier.steps_of(kind, x, s, axes)
    require(all(step[2] != other[2] for at, step in enumerate(steps) for other in steps[:at]))
    if kind != "irfft" and x.dtype.kind != "c":  # the real axis comes first
        steps = steps[-1:] + steps[:-1]
    return transformed(x, steps, norm, is_scipys=True)


@composes(scipy.fft.fft)
def fft(x: Array, n: Given = None, axis: Given = -1, *rest: Given, **named: Given) -> Result:
    return _one_axis("fft", *_operand(x, *rest, **named), n, axis)


@composes(scipy.fft.ifft)
def ifft(x: Array, n: Given = None, axis: Given = -1, *rest: Given, **named: Given) -> Result:
    return _one_axis("ifft", *_operand(x, *rest, **named), n, axis)


@composes(scipy.fft.rfft)
def rfft(x: Array, n: Given = None, axis: Given = -1, *rest: Given, **named: Given) -> Result:
    return _one_axis("rfft", *_operand(x, *rest, **named), n, axis)


@composes(scipy.fft.irfft)
def irfft(x: Array, n: Given = None, axis: Given = -1, *rest: Given, **named: Given) -> Result:
    return _one_axis("irfft", *_operand(x, *rest, **named), n, axis)


@composes(scipy.fft.fft2)
def fft2(x: Array, s: Given = None, axes: Given = (-2, -1), *rest: Given, **named: Given) -> Result:
    return _several_axes("fft", *_operand(x, *rest, **named), s, axes)


@composes(scipy.fft.ifft2)
def ifft2(x: Array, s: Given = None, axes: Given = (-2, -1), *rest: Given, **named: Given) -> Result:
    return _several_axes("ifft", *_operand(x, *rest, **named), s, axes)


@composes(scipy.fft.rfft2)
def rfft2(x: Array, s: Given = None, axes: Given = (-2, -1), *rest: Given, **named: Given) -> Result:
    return _several_axes("rfft", *_operand(x, *rest, **named), s, axes)


@composes(scipy.fft.irfft2)
def irfft2(x: Array, s: Given = None, axes: Given = (-2, -1), *rest: Given, **named: Given) -> Result:
    return _several_axes("irfft", *_operand(x, *rest, **named), s, axes)


@composes(scipy.fft.fftn)
def fftn(x: Array, s: Given = None, axes: Given = None, *rest: Given, **named: Given) -> Result:
    return _several_axes("fft", *_operand(x, *rest, **named), s, axes)


@composes(scipy.fft.ifftn)
def ifftn(x: Array, s: Given = None, axes: Given = None, *rest: Given, **named: Given) -> Result:
    return _several_axes("ifft", *_operand(x, *rest, **named), s, axes)


@composes(scipy.fft.rfftn)
def rfftn(x: Array, s: Given = None, axes: Given = None, *rest: Given, **named: Given) -> Result:
    return _several_axes("rfft", *_operand(x, *rest, **named), s, axes)


@composes(scipy.fft.irfftn)
def irfftn(x: Array, s: Given = None, axes: Given = None, *rest: Given, **named: Given) -> Result:
    return _several_axes("irfft", *_operand(x, *rest, **named), s, axes)


composes(scipy.fft.fftfreq)(fourier.fftfreq)
composes(scipy.fft.rfftfreq)(fourier.rfftfreq)
composes(scipy.fft.fftshift)(fourier.fftshift)
composes(scipy.fft.ifftshift)(fourier.ifftshift)
