"""What the families share for making sense of axes, shapes and numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from jitmlir.tracing.numpy.intrinsics import require

#: The default of an argument for which None has a meaning, or is an error.
ABSENT: Any = object


def counted_from_the_start(axis: Any, ndim: int) -> Any:
    require(isinstance(axis, (int, np.integer)) and -ndim <= axis < ndim)
    return axis % ndim


def along(axis: int, start: Any, stop: Any) -> Any:
    """The subscript that slices one axis."""
    return (slice(None),) * axis + (slice(start, stop),)


def replaced(shape: Any, axis: int, length: Any) -> Any:
    return (*shape[:axis], length, *shape[axis + 1 :])


def as_tuple(one_or_more: Any) -> Any:
    return tuple(one_or_more) if isinstance(one_or_more, (tuple, list, range)) else (one_or_more,)


def axes_named(axis: Any, ndim: int) -> Any:
    """One axis, several, or None for all."""
    return [counted_from_the_start(one, ndim) for one in (range(ndim) if axis is None else as_tuple(axis))]


def on_axis(vector: Any, axis: int, ndim: int) -> Any:
    """A view of the vector that lies along one of `ndim` axes."""
    return vector[(None,) * axis + (slice(None),) + (None,) * (ndim - axis - 1)]


def is_python_number(value: Any) -> bool:
    """These promote weakly, so must not be made into arrays too soon."""
    return type(value) in (bool, int, float, complex)
