"""Joining arrays and splitting them."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import (
    Array,
    Axes,
    Given,
    Result,
    along,
    counted_from_the_start,
    is_python_number,
    replaced,
)
from jitmlir.tracing.library.grids import count_of, range_of
from jitmlir.tracing.library.views import with_axes
from jitmlir.tracing.numpy.intrinsics import constant, empty_in_order, require, stride_sizes, while_tracing


def _joined_order(layouts: list[tuple[int | None, ...]]) -> tuple[int, ...]:
    """An axis goes ahead of another only if every part that has both says so."""
    order: list[int] = []
    for axis in range(len(layouts[0])):
        place = len(order)
        for earlier in reversed(range(len(order))):
            pairs = [(sizes[axis], sizes[order[earlier]]) for sizes in layouts]
            votes = [new > old for new, old in pairs if new is not None and old is not None]
            if not all(votes):
                break
            place = earlier if votes else place
        order.insert(place, axis)
    return tuple(order)


def _parts(arrays: Given) -> Result:
    require(isinstance(arrays, (tuple, list, np.ndarray)) and len(arrays) > 0)
    return [np.asarray(part) for part in arrays]


@composes(np.concatenate)
def concatenate(
    arrays: Given,
    /,
    axis: Axes = 0,
    out: Array | None = None,
    *,
    dtype: Given = None,
    casting: str = "same_kind",
) -> Result:
    require(out is None)
    parts = _parts(arrays)
    if axis is None:
        require(not any(is_python_number(part) for part in arrays))  # which would promote weakly
        parts, axis = [part.ravel() for part in parts], 0
    first = parts[0]
    axis = counted_from_the_start(axis, first.ndim)
    dtype = np.result_type(*parts) if dtype is None else np.dtype(dtype)
    for part in parts:
        require(part.ndim == first.ndim and while_tracing(np.can_cast, part.dtype, dtype, casting))
        require(replaced(part.shape, axis, 0) == replaced(first.shape, axis, 0))
    shape = replaced(first.shape, axis, sum(part.shape[axis] for part in parts))
    result = empty_in_order(shape, dtype, while_tracing(_joined_order, [stride_sizes(x) for x in parts]))
    start = 0
    for part in parts:
        result[along(axis, start, start + part.shape[axis])] = part
        start += part.shape[axis]
    return result


@composes(np.stack)
def stack(
    arrays: Given,
    axis: Axes = 0,
    out: Array | None = None,
    *,
    dtype: Given = None,
    casting: str = "same_kind",
) -> Result:
    parts = _parts(arrays)
    axis = counted_from_the_start(axis, parts[0].ndim + 1)
    return concatenate([np.expand_dims(x, axis) for x in parts], axis, out, dtype=dtype, casting=casting)


@composes(np.vstack)
def vstack(tup: Given, *, dtype: Given = None, casting: str = "same_kind") -> Result:
    return concatenate([with_axes(part, 2) for part in _parts(tup)], dtype=dtype, casting=casting)


@composes(np.hstack)
def hstack(tup: Given, *, dtype: Given = None, casting: str = "same_kind") -> Result:
    parts = [with_axes(part, 1) for part in _parts(tup)]
    return concatenate(parts, 0 if parts[0].ndim == 1 else 1, dtype=dtype, casting=casting)


@composes(np.dstack)
def dstack(tup: Given) -> Result:
    return concatenate([np.atleast_3d(part) for part in _parts(tup)], 2)


def _as_columns(a: Array) -> Array:
    return a if a.ndim > 1 else with_axes(a, 2).T


@composes(np.column_stack)
def column_stack(tup: Given) -> Result:
    return concatenate([_as_columns(part) for part in _parts(tup)], 1)


@composes(np.append)
def append(arr: Array, values: Array, axis: Axes = None) -> Result:
    return concatenate(_parts((arr, values)), axis)


def _subscript_parts(key: Given) -> Result:
    items: Given = key if isinstance(key, tuple) else (key,)
    require(len(items) > 0 and not any(isinstance(item, str) for item in items))
    items = [_spanned(item) if isinstance(item, slice) else item for item in items]
    dtype = np.result_type(*[item if is_python_number(item) else np.asarray(item) for item in items])
    return [np.asarray(item, dtype) for item in items]


def _spanned(span: Given) -> Array:
    if isinstance(span.step, complex):
        return np.linspace(
            0 if span.start is None else span.start, span.stop, while_tracing(count_of, span.step)
        )
    return range_of(span)


@composes(np.r_)
def r_(key: Given) -> Result:
    return concatenate([with_axes(part, 1) for part in _subscript_parts(key)])


@composes(np.c_)
def c_(key: Given) -> Result:
    return concatenate([_as_columns(part) for part in _subscript_parts(key)], -1)


@composes(np.array_split)
def array_split(ary: Array, indices_or_sections: Given, axis: Axes = 0) -> Result:
    require(isinstance(ary, np.ndarray))
    axis = counted_from_the_start(axis, ary.ndim)
    if np.ndim(indices_or_sections):
        cuts = [0, *indices_or_sections, ary.shape[axis]]
    else:
        count = constant(indices_or_sections)
        require(isinstance(count, (int, np.integer)) and count > 0)
        length, longer = divmod(ary.shape[axis], int(count))
        cuts = [n * length + min(n, longer) for n in range(int(count) + 1)]
    return [ary[along(axis, cuts[n], cuts[n + 1])] for n in range(len(cuts) - 1)]


@composes(np.split)
def split(ary: Array, indices_or_sections: Given, axis: Axes = 0) -> Result:
    pieces = array_split(ary, indices_or_sections, axis)
    require(np.ndim(indices_or_sections) or ary.shape[axis] % len(pieces) == 0)
    return pieces


@composes(np.hsplit)
def hsplit(ary: Array, indices_or_sections: Given) -> Result:
    return split(ary, indices_or_sections, 1 if np.ndim(ary) > 1 else 0)


@composes(np.vsplit)
def vsplit(ary: Array, indices_or_sections: Given) -> Result:
    require(np.ndim(ary) > 1)
    return split(ary, indices_or_sections)


@composes(np.dsplit)
def dsplit(ary: Array, indices_or_sections: Given) -> Result:
    return split(ary, indices_or_sections, 2)
