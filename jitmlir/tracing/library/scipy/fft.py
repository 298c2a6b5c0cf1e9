"""`scipy.fft`, while its own backend is the only one."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import scipy.fft

from jitmlir.tracing.library import composes, fourier
from jitmlir.tracing.library.arguments import Array, Given, Result, as_tuple
from jitmlir.tracing.numpy.intrinsics import constant, require
from jitmlir.tracing.numpy.transforms import has_scipys_backend, transformed


def _operand(x: Array, norm: Given, overwrite_x: Given, workers: Given, plan: Given) -> Array:
    require(isinstance(x, np.ndarray) and fourier.is_norm(norm) and overwrite_x is False and plan is None)
    require(workers is None or (isinstance(workers, int) and (workers == -1 or 0 < workers < 1 << 16)))
    require(has_scipys_backend())
    return x.astype(np.float32) if x.dtype == np.float16 else x


def _of_one_axis(kind: str) -> Callable[..., Result]:
    def transform(
        x: Array,
        n: Given = None,
        axis: Given = -1,
        norm: Given = None,
        overwrite_x: Given = False,
        workers: Given = None,
        *,
        plan: Given = None,
    ) -> Result:
        x = _operand(x, norm, overwrite_x, workers, plan)
        return transformed(x, (fourier.step_of(kind, x, n, axis),), norm, is_scipys=True)

    return transform


def _of_several_axes(kind: str, usual_axes: Given) -> Callable[..., Result]:
    def transform(
        x: Array,
        s: Given = None,
        axes: Given = usual_axes,
        norm: Given = None,
        overwrite_x: Given = False,
        workers: Given = None,
        *,
        plan: Given = None,
    ) -> Result:
        x, s = _operand(x, norm, overwrite_x, workers, plan), None if s is None else as_tuple(constant(s))
        axes = as_tuple(range(-(x.ndim if s is None else len(s)), 0) if axes is None else constant(axes))
        require(len(axes) > 0 and (s is None or (len(s) == len(axes) and None not in s)))
        steps = fourier.steps_of(kind, x, s, axes)
        require(all(step[2] != other[2] for at, step in enumerate(steps) for other in steps[:at]))
        if kind != "irfft" and x.dtype.kind != "c":  # the real axis comes first
            steps = steps[-1:] + steps[:-1]
        return transformed(x, steps, norm, is_scipys=True)

    return transform


for _kind in ("fft", "ifft", "rfft", "irfft"):
    composes(getattr(scipy.fft, _kind))(_of_one_axis(_kind))
    composes(getattr(scipy.fft, _kind + "2"))(_of_several_axes(_kind, (-2, -1)))
    composes(getattr(scipy.fft, _kind + "n"))(_of_several_axes(_kind, None))

composes(scipy.fft.fftfreq)(fourier.fftfreq)
composes(scipy.fft.rfftfreq)(fourier.rfftfreq)
composes(scipy.fft.fftshift)(fourier.fftshift)
composes(scipy.fft.ifftshift)(fourier.ifftshift)
