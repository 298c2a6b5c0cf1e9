"""Reductions, and the statistics that are made of them."""

from __future__ import annotations

import functools
import operator
from contextlib import ExitStack

import numpy as np

from jitmlir.dialects.elementwise import IDENTITIES
from jitmlir.dialects.expansion import Expander
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Value
from jitmlir.ir.flags import EMPTY_MEAN, NO_FREEDOM
from jitmlir.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, INT64, DType
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.tracing import constants, exits
from jitmlir.tracing.library import extremes
from jitmlir.tracing.numpy import arrays, creation, masks, parts, selection, shapes, ufuncs
from jitmlir.tracing.python import calls, integers, numbers
from jitmlir.tracing.registry import member, rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import INT_MAX, Array, AVal, Operand, attempt, integer, is_complex, kind_of


def _axes(t: Trace, a: Array, axis: AVal) -> tuple[int, ...]:
    axis = constants.constant(t, axis, "an axis")
    if isinstance(axis, list | range) or (axis is not None and not a.ndim):
        raise Unsupported("a list of axes, or an axis of a scalar")
    return tuple(range(a.ndim)) if axis is None else tuple(sorted(arrays.axes_named(t, axis, a.ndim)))


def _count(t: Trace, a: Array, axes: tuple[int, ...]) -> Extent:
    return arrays.size_of(t, [a.shape[axis] for axis in axes])


def _refuse_empty(t: Trace, a: Array, axes: tuple[int, ...], replay: AVal) -> None:
    for axis in axes:
        if not t.hints.prove(a.shape[axis] - 1):
            exits.raise_if(t, integers.outside_of(t, a.shape[axis], 1, INT_MAX), replay, ())


def _deliver(
    t: Trace,
    value: Value,
    a: Array,
    axes: tuple[int, ...],
    keepdims: AVal,
    out: Array | None,
    order: list[int],
) -> AVal:
    """Return a reduced tensor as NumPy does. `order` is of the input's axes."""
    kept = [axis for axis in range(a.ndim) if axis not in axes]
    keepdims = constants.constant(t, keepdims, "keepdims=")
    if type(keepdims) is not bool and (type(keepdims) is not int or keepdims not in (0, 1)):
        raise Unsupported(f"keepdims={keepdims!r}")
    if keepdims:
        shape = tuple(1 if axis in axes else extent for axis, extent in enumerate(a.shape))
        value = t.b.view(value, tuple(maps.identity(shape)[axis] for axis in kept), shape)
    else:
        order = [kept.index(axis) for axis in order if axis in kept]
    target = ufuncs.destination(out)
    if target is None:
        return arrays.result(t, value, value.shape, order)
    if target.dtype != value.dtype:
        raise Unsupported("a reduction into an out= of another dtype")
    if target.shape != value.shape:
        is_certain = maps.is_static(target.shape + value.shape)
        raise (WillRaise if is_certain else Unsupported)("an out= of another shape")
    arrays.write(t, target, value)
    return target


def _reduced(t: Trace, a: Array, name: str, dtype: DType, axes: tuple[int, ...], where: AVal) -> Value:
    """Elements that a mask leaves out count as the identity."""
    if where is not True:
        if not isinstance(where, Array) or where.dtype != BOOL or not a.ndim:
            raise Unsupported("a where= that is not a mask")
        arrays.require_broadcast(t, where.shape, a.shape)
    elif axes and (selection := masks.selection_in(t, a)):
        where, a = selection
        axes = tuple(range(a.ndim))
    else:
        return t.b.reduce(arrays.tensor(t, a, dtype), name, axes)
    return t.b.reduce(masks.chosen(t, where, a, dtype, t.ir(IDENTITIES[name](dtype), dtype)), name, axes)


def _walked_in_steps(a: Array, axes: tuple[int, ...]) -> list[int]:
    """The reduced axes, slowest first, along which NumPy's iterator steps between calls of its loop."""
    order = [axis for axis in arrays.memory_order([a], a.shape) if a.shape[axis] != 1]
    inner = None
    while order and order[-1] in axes:
        if inner is not None and not _continues(a, order[-1], inner):
            break
        inner = order.pop()
    return [axis for axis in order if axis in axes]


def _continues(a: Array, outer: int, inner: int) -> bool:
    return a.strides[outer] == affine.product(a.strides[inner], a.shape[inner])


def _rounded_at_each_step(t: Trace, a: Array, name: str, axes: tuple[int, ...], initial: AVal) -> Value:
    """NumPy keeps a float16 total in float32 only within one call of its loop."""
    stepped = _walked_in_steps(a, axes)
    if any(a.shape[axis] != 1 for axis in axes if axis not in stepped):
        raise Unsupported("a sum or a product of float16 along both inner and outer axes")
    kept = [axis for axis in range(a.ndim) if axis not in axes]
    shape, strides = (tuple(of[axis] for axis in kept) for of in (a.shape, a.strides))
    first = IDENTITIES[name](FLOAT16) if initial is MISSING else initial
    total = arrays.holding(t, arrays.item(t, first, FLOAT16), shape)
    with ExitStack() as loops:
        at = {axis: loops.enter_context(t.b.loop(a.shape[axis])) for axis in stepped}
        at |= dict(zip(kept, maps.D, strict=False))
        terms = a.view(tuple(at.get(axis, 0) for axis in range(a.ndim)), shape, strides)
        arrays.write(t, total, t.b.elementwise(name, [arrays.tensor(t, x, FLOAT16) for x in (total, terms)]))
    return arrays.tensor(t, total)


def reduce(
    ufunc: np.ufunc,
    t: Trace,
    a: Operand,
    axis: AVal = None,
    dtype: AVal = None,
    out: Array | None = None,
    keepdims: AVal = False,
    initial: AVal = MISSING,
    where: AVal = True,
) -> AVal:
    name = ufuncs.op_name(t, ufunc)
    if name not in IDENTITIES or (initial is not MISSING and not kind_of(initial)):
        raise Unsupported(f"{name}.reduce, or an initial= that is not a number")
    a = creation.as_array(t, a)
    axes, wanted = _axes(t, a, axis), None if dtype is None else arrays.dtype_named(t, dtype)
    if is_complex(a) and wanted is not None and wanted.kind not in "bc":
        raise Unsupported("a cast that discards an imaginary part")
    wanted = arrays.supported(attempt(ufunc.reduce, np.zeros(1, a.dtype), dtype=wanted).dtype)
    if wanted.kind == "c" and ufunc is not np.add:
        raise Unsupported(f"{name}.reduce of complex numbers")
    rounds_to_half = wanted == FLOAT16 and ufunc in (np.add, np.multiply)
    if rounds_to_half and where is not True:
        raise Unsupported("a sum or a product of float16 with where=")
    if initial is not MISSING and ufunc is np.multiply and wanted.kind == "f":
        raise Unsupported("a product of floats with initial=")  # it would be multiplied in last, not first
    if initial is MISSING and ufunc.identity is None:
        _refuse_empty(t, a, axes, ufunc.reduce)
    if where is not True and initial is MISSING and ufunc.identity is None:
        raise WillRaise("a reduction with where= that has nothing to start from")
    if rounds_to_half and _walked_in_steps(a, axes):
        value = _rounded_at_each_step(t, a, name, axes, initial)
    else:
        value = _reduced(t, a, name, wanted, axes, where)
        if initial is not MISSING:
            value = t.b.elementwise(name, (arrays.item(t, initial, wanted), value))
    result = _deliver(t, value, a, axes, keepdims, out, arrays.memory_order([a], a.shape))
    t.may_warn("reduce")
    return result


@member(np.ufunc, "reduce")
def ufunc_reduce(
    t: Trace,
    ufunc: np.ufunc,
    array: AVal,
    axis: AVal = 0,
    dtype: AVal = None,
    out: Array | None = None,
    keepdims: AVal = False,
    initial: AVal = MISSING,
    where: AVal = True,
) -> AVal:
    return reduce(ufunc, t, array, axis, dtype, out, keepdims, initial, where)


def _extreme(
    ufunc: np.ufunc,
    t: Trace,
    a: Operand,
    axis: AVal = None,
    out: Array | None = None,
    keepdims: AVal = False,
    initial: AVal = MISSING,
    where: AVal = True,
) -> AVal:
    return reduce(ufunc, t, a, axis, None, out, keepdims, initial, where)


def _truth(
    ufunc: np.ufunc,
    t: Trace,
    a: Operand,
    axis: AVal = None,
    *,
    out: Array | None = None,
    keepdims: AVal = False,
    where: AVal = True,
) -> AVal:
    return reduce(ufunc, t, a, axis, BOOL, out, keepdims, where=where)


rule(np.sum, method="sum")(functools.partial(reduce, np.add))
rule(np.prod, method="prod")(functools.partial(reduce, np.multiply))
rule(np.max, np.amax, method="max")(functools.partial(_extreme, np.maximum))
rule(np.min, np.amin, method="min")(functools.partial(_extreme, np.minimum))
rule(np.any, method="any")(functools.partial(_truth, np.logical_or))
rule(np.all, method="all")(functools.partial(_truth, np.logical_and))


def _quotient(t: Trace, total: AVal, count: AVal, out: Array | None) -> AVal:
    """NumPy divides by a 64-bit count, and then rounds to the total's own dtype."""
    dtype = arrays.dtype_of(total)
    if type(count) is int and dtype.type(count) == np.float64(count):
        return ufuncs.apply(t, np.divide, (total, count), out)  # which gives the same bits
    exact = ufuncs.apply(t, np.divide, (total, ufuncs.construct_scalar(t, np.float64, count)), out)
    return exact if out is not None else creation.astype(t, exact, dtype, copy=False)


def _accumulator(t: Trace, a: Array, dtype: AVal) -> DType:
    if dtype is None:
        return a.dtype if a.dtype.kind in "fc" else FLOAT64
    wanted = arrays.dtype_named(t, dtype)
    if wanted.kind not in "fc":
        raise Unsupported(f"statistics in {wanted}")
    return wanted


def _warn_if_too_few(t: Trace, count: Extent, fewest: int, flag: int) -> None:
    too_few = not t.hints.prove(count - fewest) and integers.outside_of(t, count, fewest, INT_MAX)
    if too_few is not False:
        Expander(t.b).signal(t.condition(too_few), flag)
        t.may_warn("reduce")


def _mean(t: Trace, a: Array, axis: AVal, dtype: AVal, out: Array | None, keepdims: AVal) -> AVal:
    total = reduce(np.add, t, a, axis, _accumulator(t, a, dtype), out, keepdims)
    return _quotient(t, total, integer(_count(t, a, _axes(t, a, axis))), ufuncs.destination(out))


@rule(np.mean, method="mean")
def mean(
    t: Trace,
    a: Operand,
    axis: AVal = None,
    dtype: AVal = None,
    out: Array | None = None,
    keepdims: AVal = False,
) -> AVal:
    a = creation.as_array(t, a)
    _warn_if_too_few(t, _count(t, a, _axes(t, a, axis)), 1, EMPTY_MEAN)
    if a.dtype == FLOAT16 and dtype is None:
        if out is not None:
            raise Unsupported("a mean of float16 with out=")
        return creation.astype(t, _mean(t, a, axis, FLOAT32, None, keepdims), FLOAT16)
    return _mean(t, a, axis, dtype, out, keepdims)


def _squared_sizes(t: Trace, a: Operand) -> AVal:
    if not is_complex(a):
        return ufuncs.apply(t, np.square, (a,))
    return ufuncs.apply(t, np.add, [_squared_sizes(t, parts.part(name, t, a)) for name in parts.PARTS])


@rule(np.var, method="var")
def var(
    t: Trace,
    a: Operand,
    axis: AVal = None,
    dtype: AVal = None,
    out: Array | None = None,
    ddof: AVal = 0,
    keepdims: AVal = False,
) -> AVal:
    a, ddof = creation.as_array(t, a), constants.constant(t, ddof, "ddof=")
    if type(ddof) is not int:
        raise Unsupported("a ddof= that is not an int")
    count = _count(t, a, _axes(t, a, axis))
    _warn_if_too_few(t, count, ddof + 1, NO_FREEDOM)
    deviations = ufuncs.apply(t, np.subtract, (a, _mean(t, a, axis, dtype, None, True)))
    total = reduce(np.add, t, _squared_sizes(t, deviations), axis, dtype, out, keepdims)
    freedom = numbers.operate(t, operator.sub, integer(count), ddof)
    return _quotient(t, total, integer(t.b.maximum(numbers.extent(t, freedom), 0)), ufuncs.destination(out))


@rule(np.std, method="std")
def std(
    t: Trace,
    a: Operand,
    axis: AVal = None,
    dtype: AVal = None,
    out: Array | None = None,
    ddof: AVal = 0,
    keepdims: AVal = False,
) -> AVal:
    return ufuncs.apply(t, np.sqrt, (var(t, a, axis, dtype, out, ddof, keepdims),), ufuncs.destination(out))


def _is_long_line(t: Trace, a: Array) -> bool:
    is_long = maps.is_static(a.shape) and maps.volume(a.shape) * a.dtype.itemsize >= extremes.FEWEST_BYTES
    return is_long and not is_complex(a) and maps.is_static(a.strides) and arrays.is_contiguous(t, a, "C")


def _position_of(
    ufunc: np.ufunc, t: Trace, a: AVal, axis: AVal = None, out: AVal = None, *, keepdims: AVal = False
) -> AVal:
    """The least position that holds the extreme, or a NaN."""
    a = creation.as_array(t, a)
    axes = _axes(t, a, axis if axis is None else (axis,))
    _refuse_empty(t, a, axes, np.argmax if ufunc is np.maximum else np.argmin)
    if len(axes) == a.ndim and _is_long_line(t, a):
        line = (shapes.ravel(t, a), ufunc is np.maximum)
        found = calls.composed(t, extremes.position_of_extreme, line, {}, "argmax or argmin")
        return _deliver(t, arrays.tensor(t, creation.as_array(t, found)), a, axes, keepdims, out, list(axes))
    position: Extent = 0
    for one in axes:
        length = (
            1
            if one == axes[0]
            else t.hints.pin(integer(a.shape[one]), "an inner extent of a flattened array")
        )
        position = position * length + maps.D[one]
    is_extreme = ufuncs.apply(t, np.equal, (a, reduce(ufunc, t, a, axes or None, keepdims=True)))
    if a.dtype.kind == "f":
        is_extreme = ufuncs.apply(t, np.bitwise_or, (is_extreme, ufuncs.apply(t, np.isnan, (a,))))
    everywhere = arrays.holding(t, creation.positions(t, position, a.shape), a.shape)
    candidates = arrays.tensor(t, selection.where(t, is_extreme, everywhere, INT_MAX), INT64)
    return _deliver(
        t, t.b.reduce(candidates, "np.minimum", axes), a, axes, keepdims, out, list(range(a.ndim))
    )


rule(np.argmax, method="argmax")(functools.partial(_position_of, np.maximum))
rule(np.argmin, method="argmin")(functools.partial(_position_of, np.minimum))
