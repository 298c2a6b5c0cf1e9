"""An array's attributes, and the views that rearrange its axes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitmlir.ir import maps
from jitmlir.ir.affine import Extent, Index
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import constants
from jitmlir.tracing.numpy import arrays, creation, indexing, installed
from jitmlir.tracing.registry import member, rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Operand, attempt, integer, kind_of

_ATTRIBUTES: dict[str, Callable[[Trace, AVal], AVal]] = {
    "shape": lambda t, a: tuple(map(integer, arrays.shape_of(a))),
    "ndim": lambda t, a: len(arrays.shape_of(a)),
    "size": lambda t, a: integer(arrays.size_of(t, arrays.shape_of(a))),
    "dtype": lambda t, a: arrays.dtype_of(a),
    "itemsize": lambda t, a: arrays.dtype_of(a).itemsize,
    "nbytes": lambda t, a: integer(arrays.size_of(t, arrays.shape_of(a)) * arrays.dtype_of(a).itemsize),
    "T": lambda t, a: _reversed_axes(a) if isinstance(a, Array) else a,
    "mT": lambda t, a: _like_numpy(t, np.matrix_transpose, a),
}
for _name, _getter in _ATTRIBUTES.items():
    member(np.generic, _name, is_property=True)(_getter)


def _attribute_of(name: str, t: Trace, /, a: Operand) -> AVal:
    return _ATTRIBUTES[name](t, creation.operand(t, a))


for _name in ("shape", "ndim", "size"):
    rule(getattr(np, _name))(functools.partial(_attribute_of, _name))


def _array(t: Trace, a: Operand) -> Array:
    """NumPy's scalars stay scalars through these functions, so they are left to it."""
    if kind_of(a):
        raise Unsupported("rearranging the axes of a scalar")
    return creation.as_array(t, a)


def rearranged(a: Array, axes: Sequence[int | None]) -> Array:
    """A view of these axes. None adds one of length one, and any left out must have that length."""
    index = tuple(maps.D[axes.index(axis)] if axis in axes else 0 for axis in range(a.ndim))
    shape = tuple(1 if axis is None else a.shape[axis] for axis in axes)
    return a.view(index, shape, tuple(0 if axis is None else a.strides[axis] for axis in axes))


def _like_numpy(t: Trace, function: Callable[..., Any], a: Operand, *arguments: AVal) -> Array:
    """Find out which axes a function moves, drops or adds by trying it on a stand-in with marked strides."""
    a = _array(t, a)
    shape = [1 if extent == 1 else 2 for extent in a.shape]
    marks = [1001 + 2 * axis for axis in range(a.ndim)]
    stand_in = np.lib.stride_tricks.as_strided(np.empty(1, np.uint8), shape, marks, writeable=False)
    found = attempt(function, stand_in, *constants.constant(t, arguments, "an axis"))
    axes = [
        None if extent == 1 else marks.index(mark)
        for extent, mark in zip(found.shape, found.strides, strict=True)
    ]
    return a if found is stand_in else rearranged(a, axes)


@rule(np.transpose)
def transpose(t: Trace, a: Operand, axes: AVal = None) -> Array:
    return _like_numpy(t, np.transpose, a, axes)


@rule(method="transpose")
def transpose_method(t: Trace, a: Operand, *axes: AVal) -> Array:
    return _like_numpy(t, np.ndarray.transpose, a, *axes)


@rule(np.swapaxes, method="swapaxes")
def swapaxes(t: Trace, a: Operand, axis1: AVal, axis2: AVal) -> Array:
    return _like_numpy(t, np.swapaxes, a, axis1, axis2)


@rule(np.moveaxis)
def moveaxis(t: Trace, a: Operand, source: AVal, destination: AVal) -> Array:
    return _like_numpy(t, np.moveaxis, a, source, destination)


@rule(np.expand_dims)
def expand_dims(t: Trace, a: Operand, axis: AVal) -> Array:
    return _like_numpy(t, np.expand_dims, creation.as_array(t, a), axis)


@rule(np.squeeze, method="squeeze")
def squeeze(t: Trace, a: Operand, axis: AVal = None) -> Array:
    if not maps.is_static(arrays.shape_of(a)):
        raise Unsupported(Code.RUN_TIME_SHAPE.of("squeezing"))
    return _like_numpy(t, np.squeeze, a, axis)


@rule(np.flip)
def flip(t: Trace, m: AVal, axis: AVal = None) -> AVal:
    m = _array(t, m)
    axes = range(m.ndim) if axis is None else arrays.axes_named(t, axis, m.ndim)
    return indexing.get(t, m, tuple(slice(None, None, -1 if n in axes else None) for n in range(m.ndim)))


@rule(np.broadcast_to)
def broadcast_to(t: Trace, array: AVal, shape: AVal) -> Array:
    array, shape = creation.as_array(t, array), creation.shape_named(t, shape)
    arrays.refuse_huge(array.dtype, shape)
    arrays.require_broadcast(t, array.shape, shape)
    view = arrays.broadcast(array, shape)
    view.writeable = False
    return view


# Reshaping


def _regrouped(t: Trace, a: Array, shape: tuple[int, ...]) -> Array | None:
    """The same elements in C order under another shape, if strides can express that."""
    old = [(axis, extent) for axis, extent in enumerate(maps.static(a.shape)) if extent != 1]
    index: list[Extent] = [0] * a.ndim
    strides: list[Extent] = [1] * len(shape)
    merges, new = False, len(shape)
    while old:
        # Take runs of old and new axes from the end, until they hold as many elements.
        axis, held = old.pop()
        taken = 1
        while taken != held:
            if taken < held:
                new -= 1
                strides[new] = a.strides[axis] * taken
                index[axis] += maps.D[new] * taken
                taken *= shape[new]
            else:
                outer, extent = old.pop()
                if a.strides[outer] != a.strides[axis] * held:
                    return None
                held, merges = held * extent, True
    if not merges:
        return a.view(tuple(index), shape, tuple(strides))
    return arrays.restrided(t, a, shape, tuple(strides))


def _reshaped(t: Trace, a: Array, wanted: AVal) -> Array:
    if not maps.is_static(a.shape):
        return _with_unit_axes(t, a, wanted)
    stand_in = np.broadcast_to(0, maps.static(a.shape))
    shape = attempt(stand_in.reshape, constants.constant(t, wanted, "a shape")).shape
    if math.prod(shape) == 0:
        return arrays.restrided(t, a, shape, maps.dense_strides(shape, range(len(shape))))
    view = _regrouped(t, a, shape) or _regrouped(t, creation.array(t, a, order="C"), shape)
    assert view is not None
    return view


def _with_unit_axes(t: Trace, a: Array, wanted: AVal) -> Array:
    """The one reshape that is compiled for run-time extents."""
    given: list[AVal] = [getattr(n, "value", n) for n in (wanted if isinstance(wanted, tuple) else (wanted,))]
    old = [axis for axis, extent in enumerate(a.shape) if extent != 1]
    new: Index = tuple(extent for extent in given if extent != 1)
    if new != tuple(a.shape[axis] for axis in old) and (new != (-1,) or len(old) != 1):
        raise Unsupported(Code.RUN_TIME_SHAPE.of("reshaping"))
    return rearranged(a, [None if extent == 1 else old.pop(0) for extent in given])


def _reversed_axes(a: Array) -> Array:
    return rearranged(a, range(a.ndim - 1, -1, -1))


def _is_fortran(t: Trace, order: AVal) -> bool:
    if constants.constant(t, order, "an order") not in ("C", "F"):
        raise Unsupported(f"order={order!r}")
    return bool(order == "F")


@rule(np.reshape)
def reshape_function(t: Trace, /, *args: AVal, **kwargs: AVal) -> Array:
    given = installed.arguments_of(np.reshape, *args, **kwargs)
    if len(args) > 1 and "shape" not in given:  # its older name
        given["shape"] = given.pop("newshape")
    if given.keys() - {"order"} != {"a", "shape"}:
        raise Unsupported("np.reshape with no shape, or with copy= or newshape=")
    return reshape(t, given.pop("a"), **given)


def reshape(t: Trace, a: Operand, /, shape: AVal, order: AVal = "C") -> Array:
    a = _array(t, a)
    if not _is_fortran(t, order):
        return _reshaped(t, a, shape)
    shape = constants.constant(t, shape, "a shape")
    return _reversed_axes(
        _reshaped(t, _reversed_axes(a), shape[::-1] if isinstance(shape, Sequence) else shape)
    )


@rule(method="reshape")
def reshape_method(t: Trace, a: Operand, *shape: AVal, order: AVal = "C") -> Array:
    if not shape:
        raise WillRaise("reshape with no shape")
    return reshape(t, a, shape[0] if len(shape) == 1 else shape, order)


@rule(method="flatten")
def flatten(t: Trace, a: Operand, order: AVal = "C") -> Array:
    a = creation.as_array(t, a)
    a = _reversed_axes(a) if _is_fortran(t, order) else a
    flat = arrays.allocate(t, a.dtype, (arrays.size_of(t, a.shape),))
    strides = tuple(arrays.size_of(t, a.shape[axis + 1 :]) for axis in range(a.ndim))
    arrays.assign(t, arrays.restrided(t, flat, a.shape, strides), a)
    return flat


@rule(np.ravel, method="ravel")
def ravel(t: Trace, a: Operand, order: AVal = "C") -> Array:
    a = creation.as_array(t, a)
    is_view = arrays.is_contiguous(t, a, "F" if _is_fortran(t, order) else "C")
    return reshape(t, a, -1, order) if is_view else flatten(t, a, order)
