"""What the rules share: reading, broadcasting, allocating and writing arrays."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jitmlir.dialects.expansion import Expander
from jitmlir.dialects.memref import access_of
from jitmlir.ir import affine, maps, memory, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.types import BOOL, FLOAT16, FLOAT32, FLOAT64, DType
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import constants, exits, outside
from jitmlir.tracing.numpy import installed
from jitmlir.tracing.python import integers, numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import PYTHON_NUMBERS, Array, AVal, Scalar, attempt, kind_of

#: For the overlap test within one buffer, which needs to know nothing of the function.
_NO_ALIASES = memory.Memory(Op("func.func", regions=[Region()]))


def dtype_named(t: Trace, description: AVal) -> DType:
    return supported(attempt(np.dtype, constants.constant(t, description, "a dtype")))


def supported(dtype: DType) -> DType:
    if not types.is_supported(dtype):
        raise Unsupported(Code.DTYPE.of(dtype))
    return dtype


def dtype_of(value: AVal) -> DType:
    if isinstance(value, Array):
        return value.dtype
    kind = kind_of(value)
    if kind is None:
        raise Unsupported(outside.unfit("{} where an array or a number is expected", value))
    return supported(np.asarray(value).dtype) if type(value) is int else np.dtype(kind)


def shape_of(value: AVal) -> Index:
    return value.shape if isinstance(value, Array) else ()


def size_of(t: Trace, shape: Sequence[Extent]) -> Extent:
    size: Extent = 1
    for extent in shape:
        size = t.b.multiply(size, extent)
    return size


def axes_named(t: Trace, axes: AVal, ndim: int) -> tuple[int, ...]:
    given = constants.constant(t, axes, "an axis")
    if any(isinstance(axis, bool) for axis in (given if isinstance(given, tuple | list) else [given])):
        raise Unsupported("a bool as an axis")
    return tuple(attempt(np.lib.array_utils.normalize_axis_tuple, given, ndim))


def is_carried(t: Trace, array: Array) -> bool:
    """Whether the buffer depends on the path that was taken."""
    base = array.access.base
    while base.op is not None and base.op.name == "memref.reinterpret":
        base = base.op.operands[0]
    return not base.producer("memref.alloc") and base not in t.inputs.values()


# Shapes


def common_extent(t: Trace, left: Extent, right: Extent) -> Extent:
    """An extent that two operands must agree on. Where they may not, Python finds out what happens."""
    if left == right or (affine.never_negative(left - right) and affine.never_negative(right - left)):
        return right if isinstance(right, int) else left
    difference = t.hints.of(left - right)
    if difference is not None and difference.value != 0:
        t.hints.pin_sources(difference.origins)
        if isinstance(left, int) and isinstance(right, int):
            raise WillRaise("arrays whose shapes do not agree")
    if difference is None or difference.value != 0:
        exits.side_exit_if(t, t.b.compare("ne", left, right), "extents that differ at run time")
    else:
        integers.outside_of(t, left - right, 0, 0)
    return right if isinstance(right, int) else left


def broadcast_shapes(t: Trace, shapes: Sequence[Index]) -> Index:
    result: list[Extent] = [1] * max(map(len, shapes))
    for shape in shapes:
        for axis, extent in enumerate(shape, len(result) - len(shape)):
            if extent != 1:
                result[axis] = extent if result[axis] == 1 else common_extent(t, result[axis], extent)
    return tuple(result)


def require_broadcast(t: Trace, shape: Index, target: Index) -> None:
    if len(shape) > len(target):
        raise WillRaise("an array that has too many axes to be broadcast")
    for extent, wanted in zip(reversed(shape), reversed(target), strict=False):
        if extent != 1:
            common_extent(t, extent, wanted)


def _stretched(shape: Index, target: Index) -> Index:
    whole = maps.identity(target)
    return tuple(
        0 if extent == 1 else whole[axis] for axis, extent in enumerate(shape, len(target) - len(shape))
    )


def broadcast(array: Array, shape: Index) -> Array:
    strides = [
        0 if extent == 1 else stride for extent, stride in zip(array.shape, array.strides, strict=True)
    ]
    return array.view(
        _stretched(array.shape, shape), shape, (0,) * (len(shape) - array.ndim) + tuple(strides)
    )


def restrided(t: Trace, array: Array, shape: Index, strides: Index) -> Array:
    """A view from the same first element, for when no index map can express it."""
    base = t.b.reinterpret(array.first, shape, strides)
    return Array.of(base, array.dtype, array.writeable, whole=False)


def stride_size(stride: Extent) -> int:
    return abs(stride) if isinstance(stride, int) else max(2, maps.estimate(stride), maps.estimate(-stride))


def memory_order(operands: Sequence[AVal], shape: Index) -> list[int]:
    """The axes of a result, slowest first: as the operands have them where they agree, else as in C."""
    layouts = [broadcast(x, shape).strides for x in operands if isinstance(x, Array)]
    fastest_first: list[int] = []
    for axis in reversed(range(len(shape))):
        position = len(fastest_first)
        for earlier in reversed(range(position)):
            pairs = [(strides[axis], strides[fastest_first[earlier]]) for strides in layouts]
            votes = [stride_size(new) < stride_size(old) for new, old in pairs if new != 0 and old != 0]
            if votes and not all(votes):
                break
            position = earlier if votes else position
        fastest_first.insert(position, axis)
    return fastest_first[::-1]


def is_contiguous(t: Trace, array: Array, order: str) -> bool:
    step: Extent = 1
    axes = list(zip(array.shape, array.strides, strict=True))
    for extent, stride in reversed(axes) if order == "C" else axes:
        if extent != 1 and stride != step and 0 not in array.shape:
            margins = (extent - 2, stride - step - 1, *(other - 1 for other in array.shape))
            if not (maps.is_static((extent, stride, step)) or all(map(affine.never_negative, margins))):
                raise Unsupported(Code.RUN_TIME_SHAPE.of("asking for the layout of"))
            return False
        step = t.b.multiply(step, extent)
    return True


# Reading


def element(t: Trace, array: Array) -> Scalar:
    """The first element, as a NumPy scalar."""
    return Scalar(array.dtype.type, t.b.load(array.first))


def number(t: Trace, value: AVal, dtype: DType) -> Value:
    """A number as NumPy converts an operand: a Python int must fit, and anything else is cast."""
    if kind_of(value) is int and dtype.kind in "iu":
        beyond = integers.outside_of(t, numbers.extent(t, value), *types.limits(dtype))
        exits.raise_if(t, beyond, dtype.type, value)
        return t.b.cast(t.ir(value, dtype), dtype)
    if kind_of(value) is int and not isinstance(value, Scalar):
        value = attempt(float, value)
    elif kind_of(value) is int and dtype.kind in "fc":
        return t.b.cast(t.b.cast(t.ir(value), FLOAT64), dtype)
    dtype_of(value)
    return _cast(t, t.ir(value), dtype)


def item(t: Trace, value: AVal, dtype: DType) -> Value:
    """A number as NumPy converts it for storing, which is by way of `int` more often."""
    if isinstance(value, Array):
        return _cast(t, t.ir(element(t, value)), dtype)
    checked = dtype.kind == "i" or (dtype.kind == "u" and kind_of(value) in PYTHON_NUMBERS)
    if checked and kind_of(value) is not int and not np.can_cast(dtype_of(value), dtype):
        value = numbers.to_int(t, value)
    return number(t, value, dtype)


def read(t: Trace, value: AVal, dtype: DType, shape: Index) -> Value:
    """An operand of an elementwise op of this shape: a tensor, or a scalar that stands for one."""
    if not isinstance(value, Array):
        return number(t, value, dtype)
    if not value.ndim:
        return _cast(t, t.ir(element(t, value)), dtype)
    return t.b.view(tensor(t, value, dtype), _stretched(value.shape, shape), shape)


def tensor(t: Trace, array: Array, dtype: DType | None = None) -> Value:
    return _cast(t, t.b.read(array.access, array.shape), array.dtype if dtype is None else dtype)


def _cast(t: Trace, value: Value, dtype: DType) -> Value:
    is_to_integer = value.dtype.kind in "fc" and dtype.kind in "iu"
    if is_to_integer and (limits := installed.castable_range(value.dtype, dtype, bool(value.shape))):
        wide = t.b.cast(value, FLOAT32 if value.dtype.char in "efF" else FLOAT64)
        bounds = zip(("np.greater_equal", "np.less"), limits, strict=True)
        within = [t.b.elementwise(name, (wide, t.ir(bound, wide.dtype)), BOOL) for name, bound in bounds]
        beyond = t.b.negated(t.b.elementwise("np.logical_and", within))
        leave_to_numpy_if(t, anywhere(t, beyond), f"a float that {dtype} cannot hold")
    return t.b.cast(value, dtype)


# Writing


def refuse_huge(dtype: DType, shape: Index) -> None:
    """An empty axis does not excuse the others, since the strides must still fit."""
    if maps.volume([n for n in shape if isinstance(n, int) and n]) * dtype.itemsize >= 2**48:
        raise Unsupported("an array too large for any memory")


def allocate(t: Trace, dtype: DType, shape: Index, order: Sequence[int] | None = None) -> Array:
    refuse_huge(dtype, shape)
    return Array.of(t.b.alloc(dtype, shape, order), dtype)


def write(t: Trace, array: Array, value: Value) -> None:
    """Set every element, from a scalar or a tensor of the array's shape."""
    if not array.writeable:
        raise WillRaise("writing to a read-only array")
    if 0 in array.shape:
        return
    value = _cast(t, value, array.dtype)
    if value.type.kind == "scalar" and not array.ndim:
        t.b.store(value, array.access)
    else:
        t.b.write(t.b.splat(value, array.shape) if value.type.kind == "scalar" else value, array.access)


def holding(t: Trace, value: Value, shape: Index, order: Sequence[int] | None = None) -> Array:
    array = allocate(t, value.dtype, shape, order)
    write(t, array, value)
    return array


def result(t: Trace, value: Value, shape: Index, order: Sequence[int] | None = None) -> AVal:
    """A new array, or a NumPy scalar if it has no axes."""
    if value.type.kind == "scalar" and not shape:
        return Scalar(value.dtype.type, value)
    array = holding(t, value, shape, order)
    return array if shape else element(t, array)


def anywhere(t: Trace, condition: Value) -> Value:
    """Whether a tensor of bools, or a single one, holds a true."""
    if condition.type.kind == "scalar":
        return condition
    return t.ir(result(t, t.b.reduce(condition, "np.logical_or", tuple(range(len(condition.shape)))), ()))


def leave_to_numpy_if(t: Trace, condition: Value, reason: str) -> None:
    """An exit that no later op relies on, so that it may wait until something would show."""
    exits.raise_through_python_if(t, condition, reason)
    t.b.ops[-1].attrs["may_wait"] = True


def _offset(t: Trace, access: Access) -> Extent:
    """Of one element, from the start of the buffer that underlies it."""
    base = access.base
    own = sum(t.b.multiply(at, stride) for at, stride in zip(access.index, base.type.strides, strict=True))
    view = base.producer("memref.reinterpret")
    if view is None:
        return own
    parts = view.operands[0].dtype.itemsize // base.dtype.itemsize
    return own + _offset(t, access_of(view)) * parts


def _is_copied_in_place(t: Trace, target: Array, source: Array) -> bool:
    """Between overlapping vectors that run the same way, NumPy makes no copy first.

    Unless their steps are equal, it may then read what it has just written.
    """
    if target.ndim != 1 or target.shape[0] in (0, 1) or source.shape[0] == 1 or not target.writeable:
        return False
    steps = [x.strides[0] * x.dtype.itemsize for x in (target, source)]
    opposite = (affine.never_negative(x) and affine.never_negative(-y) for x, y in (steps, steps[::-1]))
    if steps[0] == steps[1] or any(opposite):
        return False
    buffers = [memory.underlying(x.access.base) for x in (target, source)]
    if buffers[0] is not buffers[1]:
        t.b.add("memref.assume_apart", buffers)  # checked once it is known what loops and branches carry
        return False
    places = [memory.Place(x.access, x.shape) for x in (target, source)]
    if places[0].access.base is places[1].access.base and not _NO_ALIASES.overlap(*places):
        return False
    if target.dtype != source.dtype:
        raise Unsupported("assigning between complex numbers and their own parts")
    return True


def _copy_in_order(t: Trace, target: Array, source: Array) -> None:
    """As NumPy does: up through memory, unless the source starts below the target and reaches into it."""
    b, e, (length,) = t.b, Expander(t.b), target.shape
    steps = [x.strides[0] for x in (target, source)]
    falls = b.compare("slt", steps[0], 0)
    if not maps.is_static(tuple(steps)):
        opposite = e.not_equal(falls, b.compare("slt", steps[1], 0))
        exits.side_exit_if(t, opposite, "assigning between overlapping slices that run opposite ways")
    gap, reach = _offset(t, target.first) - _offset(t, source.first), b.multiply(steps[1], length)
    last_gap = gap + b.multiply(steps[0] - steps[1], length - 1)
    lowest_gap = e.where(falls, b.apply(last_gap), b.apply(gap))
    reaches_in = e.logical_and(e.greater(lowest_gap, 0), e.less(lowest_gap, e.absolute(b.apply(reach))))
    backwards = e.not_equal(falls, reaches_in)
    with b.loop(length) as count:
        at = b.symbol(e.where(backwards, b.apply(length - 1 - count), b.apply(count)), (0,), (length - 1,))
        b.store(b.load(source.access.through((at,))), target.access.through((at,)))


def assign(t: Trace, target: Array, value: AVal) -> None:
    """`target[...] = value`, for an array or a number."""
    if not shape_of(value):
        write(t, target, item(t, value, target.dtype))
    else:
        surplus = max(value.ndim - target.ndim, 0)
        require_broadcast(t, value.shape, (1,) * surplus + target.shape)
        value = value.view(
            (0,) * surplus + maps.D[: value.ndim - surplus], value.shape[surplus:], value.strides[surplus:]
        )
        if _is_copied_in_place(t, target, value):
            _copy_in_order(t, target, value)
        else:
            write(t, target, read(t, value, target.dtype, target.shape))
    if (dtype_of(value).kind in "fc" or target.dtype == FLOAT16) and dtype_of(value) != target.dtype:
        t.may_warn("cast")


def part(array: Array, *positions: Extent) -> Array:
    """`array[*positions, ...]`, for positions known to be within bounds."""
    taken = len(positions)
    return array.view((*positions, *maps.D[: array.ndim - taken]), array.shape[taken:], array.strides[taken:])


def row(t: Trace, array: Array, position: Extent) -> AVal:
    view = part(array, position)
    return view if view.ndim else element(t, view)
