"""The rules that send NumPy's functions of functions and of iterators to the prelude."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import constants
from jitmlir.tracing.numpy import arrays, creation
from jitmlir.tracing.objects import attributes
from jitmlir.tracing.prelude import arrays as loops
from jitmlir.tracing.python import iteration, numbers
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Lazy, Outside, class_of, integer


@rule(np.ndindex)
def ndindex(t: Trace, *shape: AVal) -> AVal:
    extents = creation.shape_named(t, shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape)
    return t.through(loops.positions, tuple(map(integer, extents)))


rule(np.ndenumerate)(lambda t, arr: t.through(loops.enumerated, creation.as_array(t, arr)))


@rule(np.vectorize)
def vectorize(t: Trace, pyfunc: AVal, otypes: AVal = None) -> Lazy:
    return Lazy(np.vectorize, pyfunc, otypes if type(otypes) is not list else tuple(otypes))


def is_vectorized(function: AVal) -> bool:
    return class_of(function) is np.vectorize or (
        isinstance(function, Lazy) and function.function is np.vectorize
    )


def _count_excluded(t: Trace, function: Outside) -> int:
    guards = t.guards
    excluded = guards.fetch(function.source, "attribute", "excluded")
    return int(guards.check("equality", guards.fetch(guards.fetch(excluded, "attribute", "__len__"), "call")))


def call_vectorized(t: Trace, function: AVal, args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
    if isinstance(function, Lazy):
        plain, otypes = function.arguments
    else:
        plain, otypes, *options = (
            attributes.get(t, function, name) for name in ("pyfunc", "otypes", "signature", "cache")
        )
        if options != [None, False] or not isinstance(function, Outside) or _count_excluded(t, function):
            raise Unsupported("np.vectorize with options")
    otypes = constants.constant(t, otypes, "otypes=")
    if (
        kwargs
        or not args
        or not (otypes is None or (type(otypes) in (str, tuple, list) and len(otypes) == 1))
    ):
        raise Unsupported("np.vectorize with keywords, or several results")
    given = [creation.operand(t, one) for one in args]
    if any(
        isinstance(one, Array) and arrays.memory_order([one], one.shape) != list(range(one.ndim))
        for one in given
    ):
        raise Unsupported("np.vectorize of an array that is not in C order")
    copies = [creation.copy(t, one) for one in given]  # as NumPy makes, so the function may change them
    shape = arrays.broadcast_shapes(t, [one.shape for one in copies])
    dtype = otypes and arrays.dtype_named(t, otypes[0])
    before, t.floats_warn = t.floats_warn, True
    try:
        result = t.through(loops.vectorized, plain, dtype, *(arrays.broadcast(one, shape) for one in copies))
    finally:
        t.floats_warn = before
    t.may_warn("vectorize")
    return result


@rule(np.apply_along_axis)
def apply_along_axis(t: Trace, func1d: AVal, axis: AVal, arr: AVal, *args: AVal, **kwargs: AVal) -> AVal:
    a = creation.as_array(t, arr)
    (axis,) = arrays.axes_named(t, numbers.index(t, axis), a.ndim)
    return t.through(loops.along_axis, func1d, axis, a, args, t.heap.add(kwargs))


@rule(np.fromiter)
def fromiter(t: Trace, iter: AVal, dtype: AVal, count: AVal = -1) -> AVal:
    return t.through(loops.from_items, iter, arrays.dtype_named(t, dtype), numbers.index(t, count))


@rule(np.fromfunction)
def fromfunction(t: Trace, function: AVal, shape: AVal, *, dtype: AVal = float, **kwargs: AVal) -> AVal:
    if "like" in kwargs:
        raise Unsupported("np.fromfunction with like=")
    return t.through(loops.from_function, function, shape, dtype, t.heap.add(kwargs))


@rule(np.piecewise)
def piecewise(t: Trace, x: AVal, condlist: AVal, funclist: AVal, *args: AVal, **kw: AVal) -> AVal:
    conditions, choices = (
        tuple(iteration.unrolled(t, one)) if creation.is_nested(one) else () for one in (condlist, funclist)
    )
    fits = isinstance(x, Array) and x.ndim and all(arrays.shape_of(one) == x.shape for one in conditions)
    if not (fits and conditions and len(choices) - len(conditions) in (0, 1)):
        raise Unsupported("np.piecewise, unless with lists of masks of the array's shape and of choices")
    return t.through(loops.piecewise, x, conditions, choices, args, t.heap.add(kw))
