"""Arrays made of shifted or repeated copies of another."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library import composes
from jitmlir.tracing.library.arguments import (
    Array,
    Axes,
    Given,
    Result,
    along,
    as_tuple,
    counted_from_the_start,
    replaced,
)
from jitmlir.tracing.library.views import with_axes
from jitmlir.tracing.numpy.intrinsics import constant, has_fixed_shape, raises_unless, require, while_tracing
from jitmlir.tracing.numpy.unchecked import look_up

#: Keeps the sum of the counts from wrapping.
_MOST_REPEATS = 2**31


def _copy_rolled(target: Array, source: Array, shifts: Given, axis: int) -> None:
    if axis == source.ndim:
        target[...] = source
    elif shifts[axis] is None:
        _copy_rolled(target, source, shifts, axis + 1)
    else:
        length = source.shape[axis]
        cut = shifts[axis] % max(length, 1)
        _copy_rolled(target[along(axis, cut, None)], source[along(axis, 0, length - cut)], shifts, axis + 1)
        _copy_rolled(target[along(axis, 0, cut)], source[along(axis, length - cut, None)], shifts, axis + 1)


@composes(np.roll)
def roll(a: Array, shift: Given, axis: Axes = None) -> Array:
    a = np.asarray(a)
    if axis is None:
        return roll(a.ravel(), shift, 0).reshape(a.shape)
    result = np.empty_like(a)
    if type(axis) is int and type(shift) is int:  # the usual form, which this traces much sooner
        before = counted_from_the_start(axis, a.ndim)
        _copy_rolled(result, a, [None] * before + [shift] + [None] * (a.ndim - before - 1), 0)
        return result
    amounts, axes = as_tuple(shift), tuple(counted_from_the_start(one, a.ndim) for one in as_tuple(axis))
    require(all(isinstance(amount, (int, np.signedinteger)) for amount in amounts))
    amounts = amounts * len(axes) if len(amounts) == 1 else amounts
    axes = axes * len(amounts) if len(axes) == 1 else axes
    pairs = list(zip(axes, amounts, strict=True))
    shifts = [sum(int(n) for one, n in pairs if one == k) if k in axes else None for k in range(a.ndim)]
    _copy_rolled(result, a, shifts, 0)
    return result


def _widths(pad_width: Given, ndim: int) -> Result:
    widths = np.asarray(pad_width)
    if widths.dtype.kind != "i" or (widths < 0).any():
        return None
    return tuple(map(tuple, np.broadcast_to(widths, (ndim, 2)).tolist()))


def extension(length: int, start: int, stop: int, mode: str) -> Result:
    """Where positions `start` to `stop` of an axis's endless extension come from, in one of `pad`'s modes."""
    if mode == "edge":
        return np.clip(np.arange(start, stop), 0, length - 1)
    skipped = 1 if mode == "reflect" else 0
    period = length if mode == "wrap" else max(2 * (length - skipped), 1)
    phase = np.arange(start, stop) % period
    return np.where(phase < length, phase, period - 1 + skipped - phase)


def _margin(inner: Given, axis: int, start: int, stop: int, mode: str) -> Result:
    """Positions `start` to `stop` of the endless extension of `inner`. They all lie on one side of it."""
    length = inner.shape[axis]
    require(length > 0)
    if mode == "edge" or length == 1:
        return inner[along(axis, 0, 1) if start < 0 else along(axis, length - 1, None)]
    skipped = 1 if mode == "reflect" else 0
    width = stop - start
    if width <= length - skipped:
        if mode == "wrap":
            return inner[along(axis, length - width, None) if start < 0 else along(axis, 0, width)]
        nearest = skipped if start < 0 else length - skipped - width
        return np.flip(inner[along(axis, nearest, nearest + width)], axis)
    return np.moveaxis(look_up(np.moveaxis(inner, axis, 0), extension(length, start, stop, mode)), 0, axis)


@composes(np.pad)
def pad(array: Array, pad_width: Given, mode: str = "constant", **kwargs: Given) -> Result:
    a = np.asarray(array)
    widths = while_tracing(_widths, pad_width, a.ndim)
    require(widths and mode in ("constant", "edge", "wrap", "reflect", "symmetric"))
    require(all(mode == "constant" and name == "constant_values" for name in kwargs))
    values = np.asarray(kwargs.get("constant_values", 0))
    # NumPy stores one value or one pair as its own scalars, and more as Python's, which are checked more.
    require((values.size <= 2 and values.shape != (2, 1)) or a.dtype.kind != "u" or values.dtype.kind in "bu")
    values = np.broadcast_to(values, (a.ndim, 2))
    shape = [before + length + after for length, (before, after) in zip(a.shape, widths, strict=True)]
    is_fortran = a.ndim > 1 and has_fixed_shape(a) and a.flags.f_contiguous and not a.flags.c_contiguous
    result: Given = np.empty(shape, a.dtype, "F" if is_fortran else "C")
    middle = tuple(
        slice(before, before + length) for length, (before, _) in zip(a.shape, widths, strict=True)
    )
    result[middle] = a
    for axis, (before, after) in enumerate(widths):
        band, length = result[(..., *middle[axis + 1 :])], a.shape[axis]
        inner = band[along(axis, before, before + length)]
        for side, (start, stop) in enumerate(((-before, 0), (length, length + after))):
            margin = band[along(axis, before + start, before + stop)]
            if mode == "constant":
                margin[...] = values[axis, side]
            elif widths[axis][side]:
                margin[...] = _margin(inner, axis, start, stop, mode)
    return result


@composes(np.tile)
def tile(A: Array, reps: Given) -> Array:
    counts = constant(as_tuple(reps))
    require(all(isinstance(count, (int, np.integer)) and count >= 0 for count in counts))
    a = with_axes(A, len(counts))
    if all(count == 1 for count in counts):
        return np.array(a)
    pairs = list(zip((1,) * (a.ndim - len(counts)) + counts, a.shape, strict=True))
    result = np.empty([int(count) * length for count, length in pairs], a.dtype)
    result.reshape([n for pair in pairs for n in pair])[...] = a[(None, slice(None)) * a.ndim]
    return result


@composes(np.repeat, method="repeat")
def repeat(a: Array, repeats: Given, axis: Axes = None) -> Result:
    a = np.asarray(a)
    if axis is None:
        a, axis = a.ravel(), 0
    axis = counted_from_the_start(axis, a.ndim)
    if not isinstance(repeats, (int, np.signedinteger)):
        return _repeat_each(a, np.asarray(repeats), axis)
    count, length = int(constant(repeats)), a.shape[axis]
    require(count >= 0)
    result = np.empty(replaced(a.shape, axis, length * count), a.dtype)
    result.reshape((*a.shape[:axis], length, count, *a.shape[axis + 1 :]))[...] = np.expand_dims(a, axis + 1)
    return result


def _repeat_each(a: Array, counts: Given, axis: int) -> Array:
    require(counts.dtype.kind == "i")
    counts = np.broadcast_to(counts, a.shape[axis])
    raises_unless(((counts >= 0) & (counts.astype(np.int64) < _MOST_REPEATS)).all())
    result = np.empty(replaced(a.shape, axis, int(counts.sum())), a.dtype)
    source, target, filled = np.moveaxis(a, axis, 0), np.moveaxis(result, axis, 0), 0
    for position in range(len(counts)):
        for _ in range(counts[position]):
            target[filled] = source[position]
            filled += 1
    return result
