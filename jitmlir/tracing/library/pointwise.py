"""Elementwise functions that are not ufuncs, and comparisons of whole arrays."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import Array, Given, Result, is_python_number
from jitmlir.tracing.numpy.intrinsics import require, while_tracing


@composes(np.nan_to_num)
def nan_to_num(
    x: Array, copy: bool = True, nan: Given = 0.0, posinf: Given = None, neginf: Given = None
) -> Array:
    require(copy is True or isinstance(x, np.ndarray))
    result = np.array(x) if copy else x
    require(result.dtype.kind != "c")
    if result.dtype.kind == "f":
        limit = np.finfo(result.dtype).max
        fillers = nan, limit if posinf is None else posinf, -limit if neginf is None else neginf
        require(all(np.isscalar(filler) for filler in fillers))
        for_nan, high, low = [result.dtype.type(filler) for filler in fillers]
        bounded = np.where(result == np.inf, high, np.where(result == -np.inf, low, result))
        result[...] = np.where(np.isnan(result), for_nan, bounded)
    return result if result.ndim else result[()]


@composes(np.isclose)
def isclose(a: Array, b: Array, rtol: Given = 1e-05, atol: Given = 1e-08, equal_nan: bool = False) -> Result:
    x, y, rtol, atol = [one if is_python_number(one) else np.asarray(one) for one in (a, b, rtol, atol)]
    require(np.all(np.isfinite(rtol)) and np.all(np.isfinite(atol)))
    y = y * 1.0 if is_python_number(y) else y.astype(np.result_type(y, 1.0), copy=False)
    is_finite = np.isfinite(y)
    # Only equality counts at an infinity, and subtracting it could raise a flag.
    target = (y if is_finite else 0.0) if is_python_number(y) else np.where(is_finite, y, 0)
    close = np.less_equal(abs(x - target), atol + rtol * abs(target)) & is_finite | (x == y)
    return close | np.isnan(x) & np.isnan(y) if equal_nan else close


@composes(np.allclose)
def allclose(a: Array, b: Array, rtol: Given = 1e-05, atol: Given = 1e-08, equal_nan: bool = False) -> Result:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@composes(np.array_equal)
def array_equal(a1: Array, a2: Array, equal_nan: bool = False) -> Result:
    x, y = np.asarray(a1), np.asarray(a2)
    if x.shape != y.shape:
        return False
    return bool(np.all((x == y) | np.isnan(x) & np.isnan(y) if equal_nan else x == y))


@composes(np.select)
def select(condlist: Given, choicelist: Given, default: Given = 0) -> Array:
    conditions = [np.asarray(condition) for condition in condlist]
    require(len(conditions) == len(choicelist) > 0 and all(one.dtype == bool for one in conditions))
    choices = [one if is_python_number(one) else np.asarray(one) for one in (*choicelist, default)]
    dtype = np.result_type(*choices)
    require(
        all(while_tracing(np.can_cast, np.asarray(one).dtype, dtype, "same_kind") for one in choices[:-1])
    )
    chosen = np.asarray(choices[-1]).astype(dtype)
    for position in tuple(range(len(conditions)))[::-1]:
        chosen = np.where(conditions[position], np.asarray(choices[position]).astype(dtype), chosen)
    return chosen.copy()


@composes(np.sinc)
def sinc(x: Array) -> Result:
    angle = np.pi * np.asarray(x)
    require(angle.dtype.kind == "f")
    angle = np.where(angle == 0, np.finfo(angle.dtype).eps, angle)
    return np.sin(angle) / angle
