"""The arguments that the filters have in common."""

from __future__ import annotations

import numpy as np
from scipy import ndimage

from jitmlir.tracing.library.arguments import Array, Given, Result, axes_named
from jitmlir.tracing.numpy.installed import castable_range
from jitmlir.tracing.numpy.intrinsics import constant, require, require_apart, while_tracing

#: SciPy's names, and `np.pad`'s for the same.
_PADDINGS = {
    "reflect": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "constant": "constant",
}


def image(input: Given) -> Array:
    a = np.asarray(input)
    require(a.ndim > 0 and (a.dtype.kind in "biu" or a.dtype in (np.float32, np.float64)))
    require(all(length > 0 for length in a.shape))
    return a


def _truncates_as_we_do() -> bool:
    """C leaves it to the CPU whether a product is rounded, and what a negative unsigned number comes to."""
    near_one = 1 + 2.0**-30
    residue = ndimage.correlate1d([near_one, -1 - 2.0**-29], [near_one, 1.0])[1]
    wrapped = ndimage.correlate1d([-1.0], [1.0], output=np.uint8)[0]
    is_left_to_scipy = castable_range(np.dtype(float), np.dtype(np.uint8), True) is not None
    return bool(residue == 0 and (wrapped == 255 or is_left_to_scipy))


def destination(output: Given, a: Array, kinds: str = "iuf", *, may_be_input: bool = True) -> Result:
    """The array to fill, whose dtype must be of one of these kinds."""
    if isinstance(output, np.ndarray):
        require(output.shape == a.shape and output.flags.writeable)
        if not (may_be_input and output is a):
            require_apart(output, a)
    else:
        require(output is None or isinstance(output, (type, np.dtype)))
        output = np.empty(a.shape, a.dtype if output is None else output)
    require(output.dtype.kind in kinds and output.dtype not in (np.float16, np.uint64))
    require(output.dtype.kind == "f" or while_tracing(_truncates_as_we_do))
    return output


def padding(mode: Given) -> str:
    require(isinstance(mode, str) and mode in _PADDINGS)
    return _PADDINGS[mode]


def fill_value(cval: Given) -> float:
    require(isinstance(cval, (int, float, np.integer, np.floating)))
    return float(cval)


def whole(number: Given) -> int:
    require(isinstance(number, (int, np.integer)))
    return int(constant(number))


def margins(size: int, origin: Given) -> tuple[int, int]:
    """How far a window reaches on either side of its element."""
    before = size // 2 + whole(origin)
    require(0 <= before < size)
    return before, size - 1 - before


def distinct_axes(axes: Given, ndim: int) -> Result:
    named = axes_named(constant(axes), ndim)
    require(all(axis not in named[:position] for position, axis in enumerate(named)))
    return named


def _has_axes_throughout() -> bool:
    return "axes" in (ndimage.laplace.__kwdefaults__ or ())


def newer_axes(options: Given, ndim: int) -> Result:
    """For the filters that took no `axes` in older releases."""
    require("axes" not in options or while_tracing(_has_axes_throughout))
    return distinct_axes(options.get("axes"), ndim)


def for_each(axes: Given, given: Given) -> Result:
    """An argument that may be given once, or for each axis."""
    if isinstance(given, (tuple, list)):
        require(len(given) == len(axes))
        return list(given)
    require(not isinstance(given, np.ndarray))
    return [given] * len(axes)


def placed(a: Array, kernel: Array, axes: Given, origin: Given, mode: str) -> Result:
    """The kernel with as many axes as the image, and the margins that it needs."""
    require(kernel.ndim == len(axes) and axes == sorted(axes))
    origins = dict(zip(axes, for_each(axes, origin), strict=True))
    kernel = kernel[tuple(slice(None) if axis in axes else None for axis in range(a.ndim))]
    reach = [margins(size, origins.get(axis, 0)) for axis, size in enumerate(constant(kernel.shape))]
    if mode == "symmetric":  # any further out, SciPy's own reflection strays from the array
        require(all(max(pair) < 4 * length for pair, length in zip(reach, a.shape, strict=True)))
    return kernel, reach
