"""Coordinate grids."""

from __future__ import annotations

import math

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result, on_axis
from jitmlir.tracing.numpy.intrinsics import constant, require, while_tracing


def _open_grid(vectors: Given) -> Result:
    return tuple(on_axis(vector, axis, len(vectors)) for axis, vector in enumerate(vectors))


def _dense_grid(vectors: Given, dtype: Given) -> Result:
    result = np.empty((len(vectors), *[len(vector) for vector in vectors]), dtype)
    for axis, coordinates in enumerate(_open_grid(vectors)):
        result[axis] = coordinates
    return result


@composes(np.meshgrid)
def meshgrid(*xi: Given, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Result:
    require(copy and indexing in ("xy", "ij"))
    axes = (1, 0, *range(2, len(xi))) if indexing == "xy" and len(xi) > 1 else tuple(range(len(xi)))
    vectors = [np.ravel(x) for x in xi]
    grids = [on_axis(vector, axis, len(xi)) for vector, axis in zip(vectors, axes, strict=True)]
    shape = [len(vectors[axis]) for axis in axes]
    return tuple((grid if sparse else np.broadcast_to(grid, shape)).copy() for grid in grids)


@composes(np.indices)
def indices(dimensions: Given, dtype: Given = int, sparse: Given = False) -> Result:
    require(all(isinstance(length, (int, np.integer)) for length in dimensions))
    for length in dimensions:
        require(length >= 0)
    vectors = [np.arange(length, dtype=dtype) for length in dimensions]
    return _open_grid(vectors) if sparse else _dense_grid(vectors, dtype)


def range_of(span: Given) -> Array:
    return np.arange(
        0 if span.start is None else span.start, span.stop, 1 if span.step is None else span.step
    )


def count_of(step: complex) -> int:
    return int(abs(step))


def _coordinates(span: Given) -> Result:
    """An imaginary step is a number of points, of which the last is the stop."""
    start, step = 0 if span.start is None else span.start, 1 if span.step is None else span.step
    require(all(type(bound) in (int, float) for bound in (start, span.stop)))
    if isinstance(step, complex):
        count = while_tracing(count_of, step)
        gap = 1 if count == 1 else (span.stop - start) / (count - 1)
        return np.arange(count, dtype=float) * gap + start
    require(type(step) in (int, float))
    count = constant(math.ceil((span.stop - start) / step))
    require(count >= 0)
    return np.arange(count, dtype=np.result_type(start, span.stop, step)) * step + start


def _grid(key: Given, sparse: bool) -> Result:
    if isinstance(key, slice):
        return _coordinates(key) if isinstance(key.step, complex) else range_of(key)
    require(isinstance(key, tuple) and all(isinstance(span, slice) for span in key))
    vectors = [_coordinates(span) for span in key]
    dtype = np.result_type(*vectors)
    # NumPy works in the common dtype, which differs from converting only where doubles skip integers.
    for vector, span in zip(vectors, key, strict=True):
        require(vector.dtype == dtype or max(abs(span.start or 0), abs(span.stop)) < 2**52)
    return _open_grid([x.astype(dtype) for x in vectors]) if sparse else _dense_grid(vectors, dtype)


@composes(np.mgrid)
def mgrid(key: Given) -> Result:
    return _grid(key, sparse=False)


@composes(np.ogrid)
def ogrid(key: Given) -> Result:
    return _grid(key, sparse=True)
