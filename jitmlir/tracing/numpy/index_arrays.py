"""Indexing by arrays of integers: gathers, which fuse, and scatters, which run in order.

Every index is checked before anything is read or written.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import ExitStack
from typing import NamedTuple

import numpy as np

from jitmlir.ir import maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Value
from jitmlir.ir.types import BOOL, INT64
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.tracing import exits
from jitmlir.tracing.numpy import arrays, contents, creation, indexing, masks, shapes, ufuncs
from jitmlir.tracing.python import numbers
from jitmlir.tracing.registry import member
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Operand


class Plan(NamedTuple):
    view: Array  # with the indexed axes first
    indices: list[Array]  # as int64, each of `shape`, checked, and counted from the start
    shape: Index
    place: int  # how many of the other axes come before `shape` in the result

    @property
    def others(self) -> Index:
        return self.view.shape[len(self.indices) :]

    @property
    def result_shape(self) -> Index:
        return (*self.others[: self.place], *self.shape, *self.others[self.place :])


def _as_tuple(key: AVal) -> tuple[AVal, ...]:
    return key if isinstance(key, tuple) else (key,)


def has_arrays(key: AVal) -> bool:
    return any(isinstance(part, Array) or creation.is_nested(part) for part in _as_tuple(key))


def _is_mask(part: AVal) -> bool:
    return isinstance(part, Array) and part.dtype == BOOL


def _covering_mask(array: Array, key: AVal) -> Array | None:
    """The mask, if the key is nothing but one for all of the array's axes."""
    parts = _as_tuple(key)
    return parts[0] if len(parts) == 1 and masks.covers(array, parts[0]) else None


def _parts(t: Trace, array: Array, key: AVal) -> list[AVal]:
    """The key with lists as arrays, and each mask as the positions that it picks."""
    parts = [creation.array(t, part) if creation.is_nested(part) else part for part in _as_tuple(key)]
    if any(
        isinstance(part, Array) and (part.dtype.kind not in "biu" or (_is_mask(part) and not part.ndim))
        for part in parts
    ):
        raise Unsupported("an index array that is not of integers, or a mask with no axes")
    widths = [part.ndim if _is_mask(part) else int(part is not None and part is not ...) for part in parts]
    spare, axis = array.ndim - sum(widths), 0
    expanded: list[AVal] = []
    if spare < 0:
        raise WillRaise("too many indices")
    for part, width in zip(parts, widths, strict=True):
        is_mask = _is_mask(part)
        for extent, wanted in zip(part.shape if is_mask else (), array.shape[axis:], strict=False):
            arrays.common_extent(t, extent, wanted)
        expanded += t.call(t, np.nonzero, [part], {}) if is_mask else [part]
        axis += spare if part is ... else width
    return expanded


def _plan(t: Trace, array: Array, key: AVal) -> Plan:
    parts = _parts(t, array, key)
    is_index = [isinstance(part, Array) or numbers.is_integer(part) for part in parts]
    basic = [slice(None) if picks else part for part, picks in zip(parts, is_index, strict=True)]
    view = indexing.get(t, array, tuple(basic) if any(part is ... for part in parts) else (*basic, ...))
    spare = view.ndim - sum(part is not ... for part in parts)
    starts = [
        position + (spare - 1) * any(part is ... for part in parts[:position])
        for position in range(len(parts))
    ]
    axes = [start for start, picks in zip(starts, is_index, strict=True) if picks]
    given = [part for part, picks in zip(parts, is_index, strict=True) if picks]
    shape = arrays.broadcast_shapes(t, [arrays.shape_of(part) for part in given])
    indices = [
        _checked(t, creation.as_array(t, part), view.shape[axis], shape)
        for part, axis in zip(given, axes, strict=True)
    ]
    together = [position for position, picks in enumerate(is_index) if picks]
    place = axes[0] if together[-1] - together[0] == len(together) - 1 else 0
    others = [axis for axis in range(view.ndim) if axis not in axes]
    return Plan(shapes.rearranged(view, axes + others), indices, shape, place)


def _checked(t: Trace, index: Array, size: Extent, shape: Index) -> Array:
    b, positions = t.b, arrays.tensor(t, index, INT64)
    negative = b.elementwise("np.less", (positions, t.ir(0)), BOOL)
    counted = b.elementwise(
        "np.add", (positions, b.elementwise("np.where", (negative, b.apply(size), t.ir(0))))
    )
    unsigned = [b.cast(value, types.UINT64) for value in (counted, b.apply(size))]
    beyond = b.reduce(
        b.elementwise("np.greater_equal", unsigned, BOOL), "np.logical_or", tuple(range(index.ndim))
    )
    exits.raise_through_python_if(t, t.ir(arrays.result(t, beyond, ())), "an index that is out of bounds")
    return arrays.broadcast(arrays.holding(t, counted, index.shape), shape)


def gather(t: Trace, plan: Plan) -> Value:
    b, view, shape, rank = t.b, plan.view, plan.result_shape, len(plan.shape)
    dims, count = maps.identity(shape), len(plan.indices)
    inside = dims[plan.place : plan.place + rank]
    picked = (b.view(arrays.tensor(t, index, INT64), inside, shape) for index in plan.indices)
    steps = list(zip(picked, view.strides, strict=False))
    others = list(zip(dims[: plan.place] + dims[plan.place + rank :], view.strides[count:], strict=True))
    if others and maps.is_static(view.strides[count:]):  # as one expression, their loops can be merged
        others = [(sum(b.multiply(dim, stride) for dim, stride in others), 1)]
    steps += [(creation.positions(t, expr, shape), stride) for expr, stride in others]
    offsets = [b.elementwise("np.multiply", (step, b.apply(stride))) for step, stride in steps]
    offset = functools.reduce(lambda x, y: b.elementwise("np.add", (x, y)), offsets)
    return b.value("memref.gather", (offset, t.buffer(view)), types.tensor(view.dtype, shape))


def get(t: Trace, array: Array, key: AVal) -> AVal:
    if mask := _covering_mask(array, key):
        return masks.select(t, array, mask)
    plan = _plan(t, array, key)
    view, shape, rank, count = plan.view, plan.result_shape, len(plan.shape), len(plan.indices)
    gathered = gather(t, plan)
    # NumPy lays the indexed axes out first, and then transposes.
    one_pick = view.view((0,) * count + maps.D[: view.ndim - count], plan.others, view.strides[count:])
    rest = arrays.memory_order([one_pick], plan.others)
    order = [*range(plan.place, plan.place + rank), *(axis + rank * (axis >= plan.place) for axis in rest)]
    has_ellipsis = any(part is ... for part in _as_tuple(key))
    return (arrays.holding if has_ellipsis else arrays.result)(t, gathered, shape, order)


def _scatter(
    t: Trace, array: Array, plan: Plan, value: Array | None, update: Callable[[Array, AVal], AVal]
) -> None:
    """For each position in the index arrays in turn, update what it picks with its part of the value."""
    b, rank, others = t.b, len(plan.shape), plan.others
    if value is not None:
        surplus = max(value.ndim - len(plan.result_shape), 0)
        arrays.require_broadcast(t, value.shape, (1,) * surplus + plan.result_shape)
        if contents.may_share_memory(value.access.base, array.access.base):
            value = creation.array(t, value)
        value = arrays.broadcast(shapes.rearranged(value, range(surplus, value.ndim)), plan.result_shape)
    with ExitStack() as loops:
        position = tuple(loops.enter_context(b.loop(extent)) for extent in plan.shape)
        picked = [
            b.symbol(b.load(index.access.through(position)), (0,), (size - 1,))
            for index, size in zip(plan.indices, plan.view.shape, strict=False)
        ]
        free = maps.D[: len(others)]
        target = plan.view.view((*picked, *free), others, plan.view.strides[len(picked) :])
        if value is not None:
            strides = value.strides[: plan.place] + value.strides[plan.place + rank :]
            value = value.view((*free[: plan.place], *position, *free[plan.place :]), others, strides)
        update(target, value)


def put(t: Trace, array: Array, key: AVal, value: AVal) -> None:
    if mask := _covering_mask(array, key):
        masks.store(
            t, array, mask, creation.array(t, value, array.dtype) if creation.is_nested(value) else value
        )
        return
    value = creation.array(t, value, array.dtype, copy=None)
    _scatter(t, array, _plan(t, array, key), value, functools.partial(arrays.assign, t))


@member(np.ufunc, "at")
def at(t: Trace, ufunc: np.ufunc, a: Operand, indices: AVal, b: AVal = None, /) -> None:
    if (
        not (isinstance(a, Array) and has_arrays(indices) and a.writeable)
        or (b is None) != (ufunc.nin == 1)
        or t.mode.precise
    ):
        raise Unsupported(
            "ufunc.at, unless of a writeable array by index arrays, with warnings that cannot raise"
        )
    ufuncs.op_name(t, ufunc)

    def update(target: Array, operand: Array | None) -> None:
        ufuncs.apply(t, ufunc, [target, operand][: ufunc.nin], out=target, casting="unsafe")

    if ufunc is np.power:  # which may raise midway
        raise Unsupported("np.power.at")
    value = None if b is None else creation.as_array(t, b)
    if a.dtype.kind in "iu" and np.result_type(a.dtype, (value or a).dtype).kind in "fc":
        raise Unsupported("ufunc.at that casts floats to integers")  # which it does without a warning
    _scatter(t, a, _plan(t, a, indices), value, update)
