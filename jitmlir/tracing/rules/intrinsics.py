"""The library's intrinsics, and the members of an array that tell of its memory."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from jitmlir.ir import maps
from jitmlir.ir.affine import Extent
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import iteration, numbers
from jitmlir.tracing.library import intrinsics
from jitmlir.tracing.rules import arrays, creation, indexing, registry, shapes
from jitmlir.tracing.rules.registry import member, rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, Lazy, Outside, attempt


@rule(intrinsics.while_tracing)
def while_tracing(t: Trace, helper: Any, *arguments: Any) -> Any:
    helper = t.guards.check("identity", helper.source) if isinstance(helper, Outside) else helper
    return attempt(helper, *constant(t, arguments))


@rule(intrinsics.constant)
def constant(t: Trace, value: Any) -> Any:
    return registry.constant(t, value, "an argument that decides a shape")


@rule(intrinsics.likely_shape)
def likely_shape(t: Trace, a: Array) -> tuple[int, ...]:
    return tuple(n if isinstance(n, int) else max(2, maps.estimate(n)) for n in a.shape)


@rule(intrinsics.has_fixed_shape)
def has_fixed_shape(t: Trace, a: Array) -> bool:
    return maps.is_static(a.shape)


@rule(intrinsics.stride_sizes)
def stride_sizes(t: Trace, a: Array) -> tuple[int | None, ...]:
    axes = zip(a.shape, a.strides, strict=True)
    return tuple(None if extent == 1 else arrays.stride_size(stride) for extent, stride in axes)


@rule(intrinsics.memory_order)
def memory_order(t: Trace, *operands: Array) -> tuple[int, ...]:
    return tuple(arrays.memory_order(operands, arrays.broadcast_shapes(t, [x.shape for x in operands])))


@rule(intrinsics.empty_in_order)
def empty_in_order(t: Trace, shape: Any, dtype: Any, order: Any) -> Array:
    return arrays.allocate(t, arrays.dtype_named(t, dtype), creation.shape_named(t, shape), list(order))


@rule(intrinsics.reindexed)
def reindexed(t: Trace, a: Array, shape: Any, axes: Any) -> Array:
    extents = creation.shape_named(t, shape)
    strides = tuple(
        sum(stride for stride, summed in zip(a.strides, axes, strict=True) if axis in summed)
        for axis in range(len(extents))
    )
    used = [axis for summed in axes for axis in summed]
    if len(set(used)) < len(used):  # a diagonal, which passes would take for the square that it spans
        return arrays.restrided(t, a, extents, strides)
    return a.view(tuple(sum(maps.D[axis] for axis in summed) for summed in axes), extents, strides)


@rule(intrinsics.read_only)
def read_only(t: Trace, a: Array) -> Array:
    return Array(a.access, a.dtype, a.shape, a.strides, writeable=False, whole=False)


# `.flags` and `.flat` are held as the calls that make them, so that Python can be handed the real ones.

_FLAGS, _FLAT = operator.attrgetter("flags"), operator.attrgetter("flat")

member(np.ndarray, "flags", is_property=True)(lambda t, a: Lazy(_FLAGS, a))
member(np.ndarray, "flat", is_property=True)(lambda t, a: t.created(Lazy(_FLAT, a)))

_ORDERS = {"c_contiguous": "C", "contiguous": "C", "f_contiguous": "F", "fortran": "F"}


def is_flags(value: Any) -> bool:
    return isinstance(value, Lazy) and value.function is _FLAGS


def is_flat(value: Any) -> bool:
    return isinstance(value, Lazy) and value.function is _FLAT


def flag(t: Trace, flags: Lazy, name: str) -> bool:
    (a,) = flags.arguments
    if name in _ORDERS:
        return arrays.is_contiguous(t, a, _ORDERS[name])
    # What `broadcast_arrays` gives is traced as read-only, but NumPy says that it is not, and warns.
    if name == "writeable" and (a.writeable or 0 not in a.strides):
        return bool(a.writeable)
    raise Unsupported(f"the flag {name}")


def flag_item(t: Trace, flags: Lazy, key: Any) -> bool:
    if type(key) is not str or not key.isupper():
        raise Unsupported("a flag that is not named in capitals")
    short = {"C": "c_contiguous", "F": "f_contiguous", "W": "writeable"}
    return flag(t, flags, short.get(key, key.lower()))


def flat_item(t: Trace, flat: Lazy, key: Any) -> Any:
    (a,) = flat.arguments
    if flat.consumed or not (isinstance(key, slice) or numbers.is_integer(key)):
        raise Unsupported("a subscript of .flat that is not an integer or a slice, or while looping over it")
    if isinstance(key, slice):
        return creation.copy(t, indexing.get(t, shapes.ravel(t, a), key))
    size = arrays.size_of(t, a.shape)
    indexing.get(t, a.view((0,) * a.ndim, (size,), (0,)), key)  # for its check of the bounds
    return _element_at(t, a, indexing.from_the_start(t, numbers.extent(t, key), size))


def _element_at(t: Trace, a: Array, position: Extent) -> Any:
    if a.ndim == 1:
        return arrays.row(t, a, position)
    if not maps.is_static(a.shape):
        raise Unsupported(Code.RUN_TIME_SHAPE.of(".flat of"))
    if arrays.is_contiguous(t, a, "C"):
        return arrays.row(t, shapes.ravel(t, a), position)
    key, rest = [], t.integer(position)
    for extent in reversed(a.shape):
        key.append(numbers.operate(t, operator.mod, rest, extent))
        rest = numbers.operate(t, operator.floordiv, rest, extent)
    return indexing.get(t, a, tuple(reversed(key)))


def _flat_items(t: Trace, a: Array) -> iteration.Items:
    return iteration.Items(arrays.size_of(t, a.shape), lambda position: _element_at(t, a, position))


iteration.ADAPTERS[_FLAT] = _flat_items
