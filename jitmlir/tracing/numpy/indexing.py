"""Basic indexing: integers, slices, None and the ellipsis."""

from __future__ import annotations

import operator
from typing import NoReturn

import numpy as np

from jitmlir.dialects.expansion import Expander
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Region
from jitmlir.ir.types import INDEX, INT64
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import exits, outside
from jitmlir.tracing.hints import fits_in_64_bits
from jitmlir.tracing.numpy import arrays, creation
from jitmlir.tracing.python import integers, iteration, numbers
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import INT_MAX, Array, AVal, Operand, integer


def _holds(t: Trace, expr: Extent) -> bool:
    """Whether `expr >= 0`: proved, or assumed if it depends only on the arguments."""
    if t.hints.prove(expr):
        return True
    return (
        t.hints.of(expr) is not None
        and fits_in_64_bits(expr)
        and integers.outside_of(t, expr, 0, INT_MAX) is False
    )


def from_the_start(t: Trace, position: Extent, size: Extent) -> Extent:
    """An index that is within bounds, without its option of counting from the end."""
    if _holds(t, position):
        return position
    if _holds(t, -1 - position):
        return position + size
    negative = t.b.compare("slt", position, 0)
    return t.b.symbol(
        Expander(t.b).where(negative, t.b.apply(position + size), t.b.apply(position)), (0,), (size - 1,)
    )


def _out_of_bounds(position: int, axis: int, size: int) -> NoReturn:
    raise IndexError(f"index {position} is out of bounds for axis {axis} with size {size}")


def _checked(t: Trace, position: Extent, axis: int, size: Extent) -> Extent:
    b, key = t.b, ("index", position, size)
    if not fits_in_64_bits(position):
        raise Unsupported(Code.BIG_INT.of("an index"))

    def check(counted: Extent) -> None:
        if _holds(t, counted) and _holds(t, size - 1 - counted):
            return
        beyond = maps.is_static((counted, size)) or b.compare("uge", counted, size)
        exits.raise_if(t, beyond, _out_of_bounds, integer(position), axis, integer(size))

    if key not in b.symbols:
        if _holds(t, position) or _holds(t, -1 - position):
            counted = from_the_start(t, position, size)
            check(counted)
        else:
            # One comparison clears the usual index; a negative one takes the slow path.
            op = b.add("scf.if", (b.compare("uge", position, size),), [Region(), Region()], rare=True)
            with b.inside(op.regions[0].ops):
                beyond = b.compare("uge", position + size, size)
                exits.raise_if(t, beyond, _out_of_bounds, integer(position), axis, integer(size))
                b.add("scf.yield", (b.apply(position + size),), to=op)
            with b.inside(op.regions[1].ops):
                b.add("scf.yield", (b.apply(position),), to=op)
            counted = b.symbol(op.add_result(INDEX), (0,), (size - 1,))
        b.symbols[key] = counted
    return b.symbols[key]


def _clamped(t: Trace, bound: AVal, size: Extent, low: Extent, high: Extent) -> Extent:
    b, value = t.b, numbers.extent(t, t.hints.pin_if_steady(bound))
    if isinstance(value, int):
        value = max(min(value, 2**62), -(2**62))
    if _holds(t, value):
        return value if _holds(t, high - value) else b.minimum(value, high)
    if _holds(t, -1 - value):
        return value + size if _holds(t, value + size - low) else b.maximum(value + size, low)
    key = ("bound", value, size, low)
    if key not in b.symbols:
        e, given = Expander(b), b.apply(value)
        from_end = e.maximum(b.apply(value + size), b.apply(low))
        b.symbols[key] = b.symbol(
            e.where(e.less(given, 0), from_end, e.minimum(given, b.apply(high))), (low,), (high,)
        )
    return b.symbols[key]


def _sliced(t: Trace, key: slice, size: Extent) -> tuple[Extent, Extent, Extent]:
    """The start, length and step."""
    step = 1 if key.step is None else numbers.extent(t, t.hints.pin_if_steady(key.step))
    if not isinstance(step, int):
        return *_sliced_by_unknown_step(t, key, size, step), step
    if step == 0:
        raise WillRaise("a slice whose step is zero")
    if abs(step) > 2**40:
        raise Unsupported("a slice with a huge step")
    low, high = (0, size) if step > 0 else (-1, size - 1)
    first, last = (low, high) if step > 0 else (high, low)
    start = first if key.start is None else _clamped(t, key.start, size, low, high)
    stop = last if key.stop is None else _clamped(t, key.stop, size, low, high)
    span = stop - start if step > 0 else start - stop
    span = span if _holds(t, span) else t.b.maximum(span, 0)
    if affine.least(span) == affine.greatest(span) is not None:
        span = affine.least(span) or 0
    return 0 if span == 0 else start, t.b.divide(span + abs(step) - 1, abs(step)), step


def _sliced_by_unknown_step(t: Trace, key: slice, size: Extent, step: Extent) -> tuple[Extent, Extent]:
    b, e = t.b, Expander(t.b)
    exits.raise_if(t, b.compare("eq", step, 0), operator.getitem, (), slice(0, 0, 0))
    falls = b.compare("slt", step, 0)
    low = b.symbol(e.negative(b.cast(falls, INT64)), (-1,), (0,))
    ends = []
    for bound, defaults in ((key.start, (size - 1, 0)), (key.stop, (-1, size))):
        default = b.symbol(e.where(falls, *map(b.apply, defaults)), (-1,), (size,))
        ends.append(default if bound is None else _clamped(t, bound, size, low, size + low))
    return ends[0], b.symbol(b.apply(iteration.range_length(t, ends[0], ends[1], step)), (0,), (size,))


def _select(t: Trace, array: Array, key: AVal) -> tuple[Array, bool]:
    """The view that the key picks, and whether it stands for a single element."""
    parts = list(key) if isinstance(key, tuple) else [key]
    for part in parts:
        if not (part is None or part is ... or isinstance(part, slice) or numbers.is_integer(part)):
            raise Unsupported(outside.unfit("{} as an index", part))
    ellipses = [position for position, part in enumerate(parts) if part is ...]
    spare = array.ndim - sum(part is not None and part is not ... for part in parts)
    if spare < 0 or len(ellipses) > 1:
        raise WillRaise("too many indices")
    gap = ellipses[0] if ellipses else len(parts)
    parts[gap : gap + 1] = [slice(None)] * spare
    index: list[Extent] = []
    shape: list[Extent] = []
    strides: list[Extent] = []
    is_affine = True
    for part in parts:
        axis = len(index)
        if part is None:
            shape.append(1)
            strides.append(0)
        elif isinstance(part, slice):
            start, length, step = _sliced(t, part, array.shape[axis])
            is_affine &= isinstance(step, int)
            index.append(start + maps.D[len(shape)] * (step if isinstance(step, int) else 0))
            shape.append(length)
            strides.append(t.b.multiply(array.strides[axis], 1 if length == 0 else step))
        else:
            index.append(_checked(t, numbers.extent(t, part), axis, array.shape[axis]))
    view = array.view(tuple(index), tuple(shape), tuple(strides))
    if not is_affine:
        view = arrays.restrided(t, view, view.shape, view.strides)
    return view, not shape and not ellipses


def get(t: Trace, array: Array, key: AVal) -> AVal:
    view, is_element = _select(t, array, key)
    return arrays.element(t, view) if is_element else view


def put(t: Trace, array: Array, key: AVal, value: AVal) -> None:
    view, is_element = _select(t, array, key)
    is_sequence = not isinstance(value, Array) and creation.is_nested(value)
    value = creation.array(t, value, view.dtype) if is_sequence else value
    if (is_element and arrays.shape_of(value)) or (is_sequence and value.ndim > view.ndim):
        raise Unsupported("assigning a sequence to fewer axes than it has")
    arrays.assign(t, view, value)


@rule(method="fill")
def fill(t: Trace, a: Operand, value: AVal, /) -> None:
    if not isinstance(a, Array) or arrays.shape_of(value):
        raise Unsupported("filling anything but an array with a number")
    arrays.assign(t, a, value)


@rule(np.copyto)
def copyto(t: Trace, dst: AVal, src: AVal) -> None:
    if not (
        isinstance(dst, Array) and isinstance(src, Array) and np.can_cast(src.dtype, dst.dtype, "same_kind")
    ):
        raise Unsupported("np.copyto between anything but arrays of one kind")
    arrays.assign(t, dst, src)
