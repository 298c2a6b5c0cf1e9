"""`scipy.spatial.distance`. Distances come from differences, so points far from the origin lose nothing."""

from __future__ import annotations

import math

import numpy as np
from scipy.spatial import distance

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result
from jitmlir.tracing.numpy.intrinsics import constant, raises_unless, require, while_tracing

_METRICS = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski", "hamming", "cosine")

#: Between these, a sum of squares has neither overflowed nor lost a term that matters.
_LEAST_SQUARE, _GREATEST_SQUARE = 1e-280, 1e300


def _points(x: Given) -> Array:
    points = np.asarray(x)
    require(points.ndim == 2 and points.dtype.kind in "biuf" and points.shape[1] > 0)
    return points.astype(np.float64, copy=False)


def _metric(name: Given, options: Given) -> Result:
    """The metric's name, and the power if it is Minkowski's."""
    require(isinstance(name, str) and name in _METRICS)
    require(all(name == "minkowski" and option == "p" for option in options))
    power = constant(options.get("p", 2))
    require(isinstance(power, (int, float)) and power > 0)
    if name != "minkowski" or power not in (1, 2, math.inf):
        return name, power
    return "cityblock" if power == 1 else "euclidean" if power == 2 else "chebyshev", power


def _lengths(points: Array) -> Result:
    return np.sqrt((points * points).sum(axis=1))


def _from_cosines(products: Array, lengths: Array) -> Result:
    return 1 - np.clip(products / lengths, -1, 1)


def _between(a: Array, b: Array, metric: str, power: float) -> Result:
    """Of points that broadcast against each other, with their coordinates on the last axis."""
    if metric == "hamming":
        return (a != b).astype(np.float64).mean(axis=-1)
    gaps = a - b
    if metric == "cityblock":
        return np.abs(gaps).sum(axis=-1)
    if metric == "chebyshev":
        return np.fmax(np.fmax.reduce(np.abs(gaps), axis=-1), 0)  # SciPy passes over a NaN
    if metric == "minkowski":
        return (np.abs(gaps) ** power).sum(axis=-1) ** (1 / power)
    squares = (gaps * gaps).sum(axis=-1)
    return np.sqrt(squares) if metric == "euclidean" else squares


@composes(distance.cdist)
def cdist(XA: Given, XB: Given, metric: Given = "euclidean", *, out: Given = None, **kwargs: Given) -> Array:
    a, b, (metric, power) = _points(XA), _points(XB), _metric(metric, kwargs)
    require(out is None and a.shape[1] == b.shape[1])
    result = np.empty((len(a), len(b)))
    with np.errstate(all="ignore"):
        if metric == "cosine":
            result[...] = _from_cosines(a @ b.T, _lengths(a)[:, None] * _lengths(b))
        else:
            result[...] = _between(a[:, None], b, metric, power)
    return result


def _pairs_from(row: int, count: int) -> slice:
    """Where the pairs of one point with those after it lie in a condensed matrix."""
    start = row * (2 * count - row - 1) // 2
    return slice(start, start + count - row - 1)


@composes(distance.pdist)
def pdist(X: Given, metric: Given = "euclidean", *, out: Given = None, **kwargs: Given) -> Array:
    points, (metric, power) = np.asfortranarray(_points(X)), _metric(metric, kwargs)
    require(out is None)
    count = len(points)
    result = np.empty(count * (count - 1) // 2)
    with np.errstate(all="ignore"):
        lengths = _lengths(points)
        for row in range(count - 1):
            point, later = points[row], points[row + 1 :]
            if metric == "cosine":
                found = _from_cosines((point * later).sum(axis=1), lengths[row] * lengths[row + 1 :])
            else:
                found = _between(point, later, metric, power)
            result[_pairs_from(row, count)] = found
    return result


def _count_with_pairs(pairs: int) -> int:
    return (1 + math.isqrt(1 + 8 * pairs)) // 2


@composes(distance.squareform)
def squareform(X: Given, force: str = "no", checks: bool = True) -> Array:
    given = np.asarray(X)
    require(given.ndim in (1, 2) and force in ("no", "tomatrix" if given.ndim == 1 else "tovector"))
    if given.ndim == 1:
        count = while_tracing(_count_with_pairs, len(given))
        raises_unless(count * (count - 1) // 2 == len(given))
        matrix = np.empty((count, count), given.dtype)
        for row in range(count):
            pairs = given[_pairs_from(row, count)]
            matrix[row, row], matrix[row, row + 1 :], matrix[row + 1 :, row] = 0, pairs, pairs
        return matrix
    count = len(given)
    raises_unless(given.shape[1] == count)
    if checks:
        raises_unless((given == given.T).all() and not given.diagonal().any())
    condensed = np.empty(count * (count - 1) // 2, given.dtype)
    for row in range(count - 1):
        condensed[_pairs_from(row, count)] = given[row, row + 1 :]
    return condensed


# Of two vectors. SciPy works these out with NumPy, so they warn as it does.


def _vectors(u: Given, v: Given, w: Given) -> Result:
    u, v = np.asarray(u), np.asarray(v)
    require(w is None and u.ndim == v.ndim == 1 and u.dtype == v.dtype == np.float64)
    require(len(u) == len(v) and len(u) > 0)
    return u, v


def _type_of_norm(power: float) -> type:
    """Older releases hand on the Python float that BLAS gives them."""
    return type(distance.minkowski([0.0], [1.0], power))


@composes(distance.minkowski)
def minkowski(u: Given, v: Given, p: Given = 2, w: Given = None) -> Result:
    (u, v), (metric, power) = _vectors(u, v, w), _metric("minkowski", {"p": p})
    gaps = u - v
    raises_unless(np.isfinite(gaps).all())
    if metric != "euclidean":
        return _between(u, v, metric, power)
    with np.errstate(all="ignore"):
        total = (gaps * gaps).sum()
    require(total < _GREATEST_SQUARE and (total > _LEAST_SQUARE or not gaps.any()))
    return while_tracing(_type_of_norm, power)(np.sqrt(total))


@composes(distance.euclidean)
def euclidean(u: Given, v: Given, w: Given = None) -> Result:
    return minkowski(u, v, 2, w)


@composes(distance.sqeuclidean)
def sqeuclidean(u: Given, v: Given, w: Given = None) -> Result:
    u, v = _vectors(u, v, w)
    return np.dot(u - v, u - v)


@composes(distance.cityblock)
def cityblock(u: Given, v: Given, w: Given = None) -> Result:
    u, v = _vectors(u, v, w)
    return np.abs(u - v).sum()


@composes(distance.chebyshev)
def chebyshev(u: Given, v: Given, w: Given = None) -> Result:
    u, v = _vectors(u, v, w)
    gaps = np.abs(u - v)
    return gaps[0] if np.isnan(gaps[0]) else np.fmax.reduce(gaps)  # as Python's `max` goes


@composes(distance.cosine)
def cosine(u: Given, v: Given, w: Given = None) -> Result:
    u, v = _vectors(u, v, w)
    return np.clip(1.0 - np.dot(u, v) / np.sqrt(np.dot(u, u) * np.dot(v, v)), 0.0, 2.0)
