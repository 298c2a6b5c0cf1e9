"""The convolutions of `scipy.signal`. The direct ones are summed in the operands' dtype, so integers wrap."""

from __future__ import annotations

import numpy as np
from scipy import signal

from jitmlir.dialects.fourier import smooth_length
from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.library.scipy.stencils import MOST_UNROLLED, extended, fold_over_kernel, holds
from jitmlir.tracing.library.views import sliding_window_view
from jitmlir.tracing.numpy.intrinsics import constant, require, while_tracing
from jitmlir.tracing.numpy.transforms import has_scipys_backend, transformed

#: SciPy's names for boundaries, and `np.pad`'s for the same.
_PADDINGS = {"fill": "constant", "wrap": "wrap", "symm": "symmetric"}


def _operands(in1: Given, in2: Given, mode: Given) -> Result:
    a, kernel = np.asarray(in1), np.asarray(in2)
    require(isinstance(mode, str) and mode in ("full", "same", "valid"))
    require(a.ndim == kernel.ndim > 0 and a.size > 0 and kernel.size > 0)
    dtype = np.result_type(a, kernel)
    require(dtype.kind in "iuf" and dtype != np.float16)
    return a, kernel.astype(dtype, copy=False)


def _covers(a: Array, b: Array) -> bool:
    return all(ours >= theirs for ours, theirs in zip(a.shape, b.shape, strict=True))


def _margins(size: int, mode: str, leans_back: bool) -> tuple[int, int]:
    margin = {"valid": 0, "same": size - 1, "full": 2 * (size - 1)}[mode]
    before = (margin + leans_back) // 2
    return before, margin - before


def _slid(a: Array, kernel: Array, mode: str, leans_back: bool, boundary: Given, fill: Given) -> Result:
    """The sum of the kernel's products with each window. An even kernel has to lean one way."""
    require(isinstance(boundary, str) and boundary in _PADDINGS and isinstance(fill, (int, float)))
    require(kernel.dtype == np.float64 or while_tracing(holds, kernel.dtype, fill))
    require(mode != "valid" or _covers(a, kernel))
    shape, dtype = constant(kernel.shape), kernel.dtype
    margins = [_margins(size, mode, leans_back) for size in shape]
    with np.errstate(all="ignore"):
        wider = extended(a, margins, _PADDINGS[boundary], dtype.type(fill), dtype)
        if kernel.size <= MOST_UNROLLED:
            total = fold_over_kernel(np.add, dtype.type(0), wider, kernel, np.multiply)
        else:
            axes = "ijk"[: a.ndim]
            total = np.einsum(f"...{axes},{axes}", sliding_window_view(wider, shape), kernel)
        return np.array(total, order="C")


@composes(signal.convolve2d)
def convolve2d(
    in1: Given, in2: Given, mode: Given = "full", boundary: Given = "fill", fillvalue: Given = 0
) -> Result:
    a, kernel = _operands(in1, in2, mode)
    require(a.ndim == 2)
    return _slid(a, np.flip(kernel), mode, True, boundary, fillvalue)


@composes(signal.correlate2d)
def correlate2d(
    in1: Given, in2: Given, mode: Given = "full", boundary: Given = "fill", fillvalue: Given = 0
) -> Result:
    a, kernel = _operands(in1, in2, mode)
    require(a.ndim == 2)
    return _slid(a, kernel, mode, False, boundary, fillvalue)


def _prefers_direct(shape: Given, other: Given, mode: str) -> bool:
    """Large integers are another reason for SciPy to, but nothing in the data is a reason not to."""
    stand_ins = (np.broadcast_to(0.0, one) for one in (shape, other))
    return bool(signal.choose_conv_method(*stand_ins, mode) == "direct")


@composes(signal.convolve)
def convolve(in1: Given, in2: Given, mode: Given = "full", method: Given = "auto") -> Result:
    a, kernel = _operands(in1, in2, mode)
    require(a.ndim <= 3 and _covers(a, kernel) and isinstance(method, str))
    require(
        method == "direct"
        or (method == "auto" and while_tracing(_prefers_direct, a.shape, kernel.shape, mode))
    )
    return np.convolve(a, kernel, mode) if a.ndim == 1 else _slid(a, np.flip(kernel), mode, True, "fill", 0)


@composes(signal.correlate)
def correlate(in1: Given, in2: Given, mode: Given = "full", method: Given = "auto") -> Result:
    return convolve(in1, np.flip(np.asarray(in2)), mode, method)


def _centred(size: int, other: int, mode: str) -> slice:
    """The part of an axis of a full convolution that the mode keeps."""
    full, is_broadcast = size + other - 1, size == 1 or other == 1
    kept = size if mode == "same" else full if mode == "full" or is_broadcast else abs(size - other) + 1
    return slice((full - kept) // 2, (full - kept) // 2 + kept)


@composes(signal.fftconvolve)
def fftconvolve(in1: Given, in2: Given, mode: Given = "full", axes: Given = None) -> Result:
    a, b = np.asarray(in1), np.asarray(in2)
    require(
        isinstance(mode, str) and mode in ("full", "same", "valid") and axes is None and has_scipys_backend()
    )
    require(
        a.ndim == b.ndim and a.size > 0 and b.size > 0 and a.dtype != np.float16 and b.dtype != np.float16
    )
    require(mode != "valid" or _covers(a, b) or _covers(b, a))
    sizes = list(zip(constant(a.shape), constant(b.shape), strict=True))
    lengths = [
        (while_tracing(smooth_length, m + n - 1), axis)
        for axis, (m, n) in enumerate(sizes)
        if m > 1 and n > 1
    ]
    require(len(lengths) > 0)
    last = "fft" if a.dtype.kind == "c" or b.dtype.kind == "c" else "rfft"
    forward = [(last, *lengths[-1])] + [("fft", *one) for one in lengths[:-1]]
    backward = [("i" + kind, n, axis) for kind, n, axis in forward[::-1]]
    product = transformed(a, tuple(forward), None, is_scipys=True) * transformed(
        b, tuple(forward), None, is_scipys=True
    )
    full = transformed(product, tuple(backward), None, is_scipys=True)
    return full[tuple([_centred(m, n, mode) for m, n in sizes])].copy()
