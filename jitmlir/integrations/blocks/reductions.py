"""Each reduction as partial results of the blocks, which Dask combines in a tree."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from jitmlir.integrations.blocks.formulas import Delegated, Formula, Partial, Shape

#: Each with the Dask function that combines its partial results.
_SIMPLE: dict[Any, str] = {
    **{getattr(np, name): name for name in ("sum", "prod", "min", "max", "any", "all")},
    **{np.amin: "min", np.amax: "max", np.nansum: "sum"},
}

FUNCTIONS = (*_SIMPLE, np.mean, np.var, np.std)


def _float_sum(x: Any, axes: Shape, keepdims: bool) -> Any:
    return x.sum(axes, np.float64, keepdims=keepdims)


def _count(x: Any, axes: Shape, keepdims: bool) -> Any:
    shape = [1 if axis in axes else x.shape[axis] for axis in range(x.ndim)]
    return np.full(shape, math.prod([x.shape[axis] for axis in axes]), np.float64)


def reduced(
    function: Any, x: Formula, axis: Any = None, *, keepdims: bool = False, **options: Any
) -> Formula:
    rank = len(x.shape)
    axes = tuple(sorted(normalize_axis_tuple(range(rank) if axis is None else axis, rank)))
    count, lost = math.prod(x.shape[axis] for axis in axes), options.pop("ddof", 0)
    is_moment = function in (np.var, np.std)
    is_odd = x.dtype.kind not in ("biuf" if is_moment else "biufc") or x.dtype == np.float16
    if options or is_odd or not axes or 0 in x.shape or type(keepdims) is not bool or count <= lost:
        raise TypeError("a reduction that is left to Dask")
    dtype = function(np.ones(1, x.dtype)).dtype
    over = {"axis": axes, "keepdims": keepdims}

    def combine(da: Any, *parts: Any) -> Any:
        if function in _SIMPLE:
            return getattr(da, _SIMPLE[function])(*parts, **over)
        if function is np.mean:
            return (da.sum(*parts, **over) / dtype.type(count)).astype(dtype)
        counts, means, variances = parts  # as in Chan, Golub and LeVeque, 1979
        mean = (counts * means).sum(axis=axes, keepdims=True) / count
        variance = (counts * (variances + (means - mean) ** 2)).sum(**over) / (count - lost)
        return (da.sqrt(variance) if function is np.std else variance).astype(dtype)

    partials: list[Any] = [_count, np.mean, np.var] if is_moment else [function]
    if function is np.mean:
        partials = [np.sum if x.dtype.kind in "fc" else _float_sum]
    shape = tuple(1 if axis in axes else n for axis, n in enumerate(x.shape) if keepdims or axis not in axes)
    return Delegated(combine, [Partial(one, x, axes) for one in partials], shape, dtype)
