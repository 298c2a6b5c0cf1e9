"""NumPy's functions that call the user's code, or take or give an iterator."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from jitmlir.tracing.prelude import leave_to
from jitmlir.tracing.prelude.iterables import product

_NUMBERS = (bool, int, float, complex, np.number, np.bool_)


def positions(shape: Any) -> Any:
    return product(tuple([range(extent) for extent in shape]))


def enumerated(a: Any) -> Iterator[Any]:
    for at in positions(a.shape):
        yield at, a[at]


def vectorized(function: Any, dtype: Any, *arrays: Any) -> Any:
    """Unless it is given, the dtype is that of a first call, on NumPy's scalars rather than Python's."""
    if dtype is None:
        if not arrays[0].size:
            return leave_to(np.vectorize, function)(*arrays)
        first = function(*[a[(0,) * a.ndim] for a in arrays])
        if not isinstance(first, _NUMBERS):
            return leave_to(vectorize, first, function, arrays)
        result = np.empty(arrays[0].shape, np.asarray(first).dtype)
    else:
        result = np.empty(arrays[0].shape, dtype)
    for at in positions(arrays[0].shape):
        result[at] = function(*[a[at].item() for a in arrays])
    return result


def vectorize(first: Any, function: Any, args: Any) -> Any:
    """The real one, once the call that finds the types has been made."""
    parts = first if isinstance(first, tuple) else (first,)
    return np.vectorize(function, "".join(np.asarray(part).dtype.char for part in parts))(*args)


def along_axis(function: Any, axis: int, a: Any, args: Any, kwargs: Any) -> Any:
    rows, rank = np.moveaxis(a, axis, -1), a.ndim - 1
    if not math.prod(rows.shape[:-1]):
        return leave_to(np.apply_along_axis, function, axis, a, *args, **kwargs)
    first = np.asanyarray(function(rows[(0,) * rank + (...,)], *args, **kwargs))
    result, is_first = np.zeros_like(first, shape=rows.shape[:-1] + first.shape, order="C"), True
    result[(0,) * rank + (...,)] = first
    for at in positions(rows.shape[:-1]):
        if not is_first:
            result[(*at, ...)] = np.asanyarray(function(rows[(*at, ...)], *args, **kwargs))
        is_first = False
    return result.transpose((*range(axis), *range(rank, result.ndim), *range(axis, rank)))


def from_items(iterable: Any, dtype: Any, count: int) -> Any:
    result, length = np.empty(64 if count < 0 else count, dtype), 0
    if count:
        for item in iterable:
            if length == len(result):
                result = np.concatenate((result, np.empty_like(result)))
            result[length] = item
            length += 1
            if length == count:
                break
    if length < count:
        return leave_to(np.fromiter, result[:length], dtype, count)
    return result[:length].copy()


def from_function(function: Any, shape: Any, dtype: Any, kwargs: Any) -> Any:
    return function(*np.indices(shape, dtype=dtype), **kwargs)


def piecewise(x: Any, conditions: Any, choices: Any, args: Any, kwargs: Any) -> Any:
    masks = [np.array(condition, dtype=bool) for condition in conditions]
    if len(choices) > len(masks):
        masks.append(~functools.reduce(np.logical_or, masks))
    result = np.zeros_like(x)
    for mask, choice in zip(masks, choices, strict=True):
        if not callable(choice):
            result[mask] = choice
        elif (picked := x[mask]).size:
            result[mask] = choice(picked, *args, **kwargs)
    return result
