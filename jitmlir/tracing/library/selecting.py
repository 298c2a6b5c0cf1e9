"""Finding and taking elements by position."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Axes, Given, Result, counted_from_the_start
from jitmlir.tracing.numpy.intrinsics import require, require_apart, while_tracing

_COUNTS_ARE_INTS = not isinstance(np.count_nonzero(np.ones(1)), np.generic)  # before NumPy 2.3


def _positions_along(shape: Given, axis: int) -> Array:
    """The positions on one axis, shaped to broadcast against the rest."""
    return np.arange(shape[axis])[(slice(None),) + (None,) * (len(shape) - axis - 1)]


@composes(np.nonzero, method="nonzero")
def nonzero(a: Array) -> Result:
    mask = np.asarray(a, dtype=bool)
    require(mask.ndim > 0)
    return tuple(
        np.broadcast_to(_positions_along(mask.shape, axis), mask.shape)[mask] for axis in range(mask.ndim)
    )


@composes(np.flatnonzero)
def flatnonzero(a: Array) -> Result:
    return nonzero(np.ravel(a))[0]


@composes(np.extract)
def extract(condition: Array, arr: Array) -> Result:
    mask, flat = np.asarray(np.ravel(condition), dtype=bool), np.ravel(arr)
    require(len(mask) == len(flat))
    return flat[mask]


@composes(np.place)
def place(arr: Array, mask: Array, vals: Array) -> None:
    """The values are taken in turn, and again from the first if there are too few."""
    require(isinstance(arr, np.ndarray) and arr.ndim > 0)
    mask, values = np.asarray(mask, dtype=bool), np.asarray(vals).ravel()
    require_apart(arr, values)
    require_apart(arr, mask)
    require(
        mask.shape == arr.shape and while_tracing(np.can_cast, values.dtype, arr.dtype) and len(values) > 0
    )
    count = np.count_nonzero(mask)
    if len(values) == 1:
        arr[mask] = values[0]
    elif len(values) >= count:
        arr[mask] = values[:count]
    else:
        arr[mask] = values[np.arange(count) % len(values)]


@composes(np.argwhere)
def argwhere(a: Array) -> Array:
    found = nonzero(a)
    result = np.empty((len(found[0]), len(found)), np.intp, order="F")
    for axis, positions in enumerate(found):
        result[:, axis] = positions
    return result


@composes(np.count_nonzero)
def count_nonzero(a: Array, axis: Axes = None, *, keepdims: bool = False) -> Result:
    count = np.asarray(a, dtype=bool).sum(axis=axis, dtype=np.intp, keepdims=keepdims)
    return int(count) if axis is None and not keepdims and _COUNTS_ARE_INTS else count


@composes(np.take, method="take")
def take(
    a: Array, indices: Given, axis: Axes = None, out: Array | None = None, mode: str = "raise"
) -> Result:
    a, indices = np.asarray(a), np.asarray(indices)
    require(out is None and mode in ("raise", "wrap", "clip"))
    require(indices.dtype.kind in "iu" and indices.dtype != np.uint64)
    if axis is None:
        a, axis = a.ravel(), 0
    axis = counted_from_the_start(axis, a.ndim)
    require(a.shape[axis] > 0)
    if mode != "raise":
        indices = indices.astype(np.intp)
        indices = indices % a.shape[axis] if mode == "wrap" else np.clip(indices, 0, a.shape[axis] - 1)
    taken = a[(slice(None),) * axis + (indices,)]
    return taken.copy() if taken.ndim else taken


def _along(shape: Given, indices: Given, axis: Axes) -> Result:
    require(isinstance(indices, np.ndarray) and indices.dtype.kind in "iu" and indices.ndim == len(shape))
    axis = counted_from_the_start(axis, len(shape))
    return tuple(indices if other == axis else _positions_along(shape, other) for other in range(len(shape)))


@composes(np.take_along_axis)
def take_along_axis(arr: Array, indices: Given, axis: Axes) -> Array:
    require(isinstance(arr, np.ndarray))
    if axis is None:
        arr, axis = arr.ravel(), 0
    return arr[_along(arr.shape, indices, axis)]


@composes(np.put_along_axis)
def put_along_axis(arr: Array, indices: Given, values: Array, axis: Axes) -> None:
    require(isinstance(arr, np.ndarray))
    arr[_along(arr.shape, indices, axis)] = values


@composes(np.unravel_index)
def unravel_index(indices: Given, shape: Given, order: Given = "C") -> Result:
    flat = np.asarray(indices)
    require(order == "C" and flat.dtype.kind == "i" and flat.size > 0 and flat.ndim < 2)
    require(isinstance(shape, tuple) and len(shape) > 0 and min(shape) > 0)
    rest, found = flat.astype(np.intp), []
    for extent in shape[::-1]:
        found.append(rest % extent)
        rest = rest // extent
    require(np.all(rest == 0))
    return tuple(found[::-1])
