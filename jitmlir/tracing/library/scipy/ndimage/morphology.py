"""Erosion and dilation of masks."""

from __future__ import annotations

import math

import numpy as np
from scipy import ndimage

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.library.scipy.ndimage.arguments import image, margins, whole
from jitmlir.tracing.library.scipy.stencils import extended, fold_over_kernel
from jitmlir.tracing.numpy.intrinsics import constant, require, while_tracing

#: SciPy stops at the first neighbour that settles a pixel, and so wins where there are more to look at.
_MOST_LOOKS = 256


def _neighbourhood(rank: int, connectivity: int) -> Result:
    return tuple(ndimage.generate_binary_structure(rank, connectivity).ravel().tolist())


@composes(ndimage.generate_binary_structure)
def generate_binary_structure(rank: Given, connectivity: Given) -> Array:
    rank = whole(rank)
    require(0 < rank <= 4)
    return np.array(while_tracing(_neighbourhood, rank, whole(connectivity))).reshape((3,) * rank)


def _spread(value: bool, input: Given, structure: Given, iterations: Given, options: Given) -> Result:
    """A pixel takes this value if any neighbour has it."""
    require(all(name == "border_value" for name in options))
    a, count, border = image(input), whole(iterations), whole(options.get("border_value", 0))
    mask = generate_binary_structure(a.ndim, 1) if structure is None else np.asarray(structure, bool)
    shape = constant(mask.shape)
    require(mask.ndim == a.ndim and 0 < count * math.prod(shape) <= _MOST_LOOKS and border in (0, 1))
    # SciPy repeats in another way, which holds only for a structure that fits in the image.
    require(count == 1 or all(size <= length for size, length in zip(shape, a.shape, strict=True)))
    reach = [margins(size, 0) for size in shape]
    if value:
        mask, reach = np.flip(mask), [(after, before) for before, after in reach]

    def step(marked: Array) -> Result:
        wider = extended(marked, reach, "constant", np.uint8(border == value), np.uint8)
        return fold_over_kernel(np.bitwise_or, np.uint8(0), wider, mask.astype(np.uint8), np.bitwise_and)

    marked = ((a != 0) == value).astype(np.uint8)
    for _ in range(count):
        marked[...] = step(marked)
    return np.array((marked != 0) == value, order="C")


@composes(ndimage.binary_erosion)
def binary_erosion(input: Given, structure: Given = None, iterations: Given = 1, **options: Given) -> Result:
    return _spread(False, input, structure, iterations, options)


@composes(ndimage.binary_dilation)
def binary_dilation(input: Given, structure: Given = None, iterations: Given = 1, **options: Given) -> Result:
    return _spread(True, input, structure, iterations, options)


@composes(ndimage.binary_opening)
def binary_opening(input: Given, structure: Given = None, iterations: Given = 1, **options: Given) -> Result:
    eroded = _spread(False, input, structure, iterations, options)
    return _spread(True, eroded, structure, iterations, options)


@composes(ndimage.binary_closing)
def binary_closing(input: Given, structure: Given = None, iterations: Given = 1, **options: Given) -> Result:
    dilated = _spread(True, input, structure, iterations, options)
    return _spread(False, dilated, structure, iterations, options)
