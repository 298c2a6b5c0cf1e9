"""What the families share for making sense of axes, shapes and numbers."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np

from jitmlir.tracing.numpy.intrinsics import require

Array: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"
Axes: TypeAlias = int | tuple[int, ...] | None

#: An argument as the user gave it, of any type until it has been `require`d to be of one.
Given: TypeAlias = Any

#: What the real function returns. The arguments decide whether that is an array, a number, or several.
Result: TypeAlias = Any

#: The default of an argument for which None has a meaning, or is an error.
ABSENT: Any = object


def counted_from_the_start(axis: Given, ndim: int) -> Result:
    require(isinstance(axis, (int, np.integer)) and -ndim <= axis < ndim)
    return axis % ndim


def along(axis: int, start: Given, stop: Given) -> Result:
    """The subscript that slices one axis."""
    return (slice(None),) * axis + (slice(start, stop),)


def replaced(shape: Given, axis: int, length: Given) -> Result:
    return (*shape[:axis], length, *shape[axis + 1 :])


def as_tuple(one_or_more: Given) -> Result:
    return tuple(one_or_more) if isinstance(one_or_more, (tuple, list, range)) else (one_or_more,)


def axes_named(axis: Axes, ndim: int) -> Result:
    """One axis, several, or None for all."""
    return [counted_from_the_start(one, ndim) for one in (range(ndim) if axis is None else as_tuple(axis))]


def on_axis(vector: Array, axis: int, ndim: int) -> Array:
    """A view of the vector that lies along one of `ndim` axes."""
    return vector[(None,) * axis + (slice(None),) + (None,) * (ndim - axis - 1)]


def is_python_number(value: Given) -> bool:
    """These promote weakly, so must not be made into arrays too soon."""
    return type(value) in (bool, int, float, complex)
