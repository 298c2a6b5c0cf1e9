"""Making arrays: from a shape, from a range, from numbers, and from other arrays."""

from __future__ import annotations

import ast
import functools
import operator
from collections import deque

import numpy as np

from jitmlir.dialects.expansion import Expander
from jitmlir.ir import maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Value
from jitmlir.ir.types import BOOL, FLOAT16, FLOAT64, INT64, DType
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import constants, exits, joins, outside
from jitmlir.tracing.numpy import arrays, installed
from jitmlir.tracing.objects import boxing, containers, listed, rows, streams
from jitmlir.tracing.python import integers, iteration, numbers
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    INT_MAX,
    PYTHON_NUMBERS,
    Array,
    AVal,
    Boxed,
    Lazy,
    Operand,
    Outside,
    Rows,
    Scalar,
    attempt,
    class_of,
    integer,
    is_concrete,
    kind_of,
)

#: No run-time extent or size is taken to be larger, so that sizes in bytes cannot overflow.
_LARGEST_SIZE = 2**40

#: A MemoryError in compiled code would leave the shared variables stale, so Python makes larger arrays then.
_LIKELY_TO_FIT = 2**28


def is_nested(value: AVal) -> bool:
    is_range = isinstance(value, range) or (isinstance(value, Lazy) and value.function is range)
    is_real = isinstance(value, Boxed | Rows) and class_of(value) in (list, deque)
    return isinstance(value, tuple | list) or is_range or is_real or outside.is_sequence(value)


def operand(t: Trace, value: AVal) -> AVal:
    """An array or a number."""
    if is_nested(value):
        return array(t, value)
    if not kind_of(value):
        arrays.dtype_of(value)
    return value


def as_array(t: Trace, value: AVal) -> Array:
    return value if isinstance(value, Array) else array(t, value)


def shape_named(t: Trace, shape: AVal) -> Index:
    given = iteration.unrolled(t, shape) if is_nested(shape) else [shape]
    if len(given) > 32 or not all(map(numbers.is_integer, given)):
        raise Unsupported("a shape that is not a few integers")
    extents, size = [], 1
    for value in map(t.hints.pin_if_steady, given):
        extent = numbers.extent(t, value)
        exits.raise_if(t, integers.outside_of(t, extent, 0, INT_MAX), np.empty, -1)
        size = numbers.operate(t, operator.mul, size, integer(extent))
        if not isinstance(extent, int):
            largest = _LIKELY_TO_FIT if t.shared.assigned() or t.tries else _LARGEST_SIZE
            integers.side_exit_unless_within(t, numbers.extent(t, size), 0, largest, "a huge array")
        extents.append(extent if t.hints.prove(extent) else t.b.maximum(extent, 0))
    return tuple(extents)


def axis_order(t: Trace, order: AVal, ndim: int, model: Array | None = None) -> list[int]:
    order = constants.constant(t, order, "an order")
    if order not in ("C", "F") and (model is None or order not in ("K", "A")):
        raise Unsupported(f"order={order!r}")
    axes = list(range(ndim))
    if model is None or order in ("C", "F") or (order == "K" and model.ndim != ndim) or ndim < 2:
        return axes[::-1] if order == "F" else axes
    if maps.is_static(model.shape + model.strides):
        if arrays.is_contiguous(t, model, "C"):
            return axes
        if arrays.is_contiguous(t, model, "F"):
            return axes[::-1]
    elif order == "A" and model.strides[0] == 1 and model.ndim > 1:
        raise Unsupported(Code.RUN_TIME_SHAPE.of("asking for the layout of"))
    return sorted(axes, key=lambda axis: -arrays.stride_size(model.strides[axis])) if order == "K" else axes


# From a shape


def _filled(t: Trace, result: Array, value: AVal) -> Array:
    if value is not None:
        value = operand(t, value)
        if kind_of(value) is not int:
            value = as_array(t, value)  # so that it is cast, without the checks of an assignment
        arrays.assign(t, result, value)
    return result


def _new(value: AVal, t: Trace, shape: AVal, dtype: AVal = None, order: AVal = "C") -> Array:
    shape = shape_named(t, shape)
    result = arrays.allocate(t, arrays.dtype_named(t, dtype), shape, axis_order(t, order, len(shape)))
    return _filled(t, result, value)


def new_like(
    value: AVal, t: Trace, a: Operand, /, dtype: AVal = None, order: AVal = "K", *, shape: AVal = None
) -> Array:
    a = as_array(t, a)
    dtype = a.dtype if dtype is None else arrays.dtype_named(t, dtype)
    shape = a.shape if shape is None else shape_named(t, shape)
    return _filled(t, arrays.allocate(t, dtype, shape, axis_order(t, order, len(shape), a)), value)


for _name, _value in {"empty": None, "zeros": 0, "ones": 1}.items():
    rule(getattr(np, _name))(functools.partial(_new, _value))
    rule(getattr(np, f"{_name}_like"))(functools.partial(new_like, _value))


@rule(np.ndarray)
def ndarray(t: Trace, shape: AVal, dtype: AVal = None) -> Array:
    return _new(None, t, shape, dtype)


@rule(np.full)
def full(t: Trace, shape: AVal, fill_value: AVal, dtype: AVal = None, order: AVal = "C") -> Array:
    fill_value = operand(t, fill_value)
    return _new(fill_value, t, shape, arrays.dtype_of(fill_value) if dtype is None else dtype, order)


@rule(np.full_like)
def full_like(
    t: Trace, a: Operand, fill_value: AVal, dtype: AVal = None, order: AVal = "K", *, shape: AVal = None
) -> Array:
    return new_like(operand(t, fill_value), t, a, dtype, order, shape=shape)


# From positions


def positions(t: Trace, expr: Extent, shape: Index) -> Value:
    (expr,) = maps.compose((expr,), maps.identity(shape))
    return t.b.value("tensor.iota", (), types.tensor(INT64, shape), expr=expr)


def _is_at(t: Trace, expr: Extent, shape: Index) -> Value:
    return t.b.elementwise("np.equal", (positions(t, expr, shape), t.ir(0)), BOOL)


@rule(np.eye)
def eye(t: Trace, N: AVal, M: AVal = None, k: AVal = 0, dtype: AVal = float) -> Array:
    shape = shape_named(t, (N, N if M is None else M))
    diagonal = _is_at(t, maps.D[1] - maps.D[0] - numbers.extent(t, k), shape)
    return arrays.holding(t, t.b.cast(diagonal, arrays.dtype_named(t, dtype)), shape)


@rule(np.identity)
def identity(t: Trace, n: AVal, dtype: AVal = None) -> Array:
    return eye(t, n, dtype=dtype)


def _require_exact_length(t: Trace, bounds: list[AVal], step: int) -> None:
    """NumPy subtracts the bounds in their own types, which may wrap, and then divides as floats."""
    narrow = {arrays.dtype_of(x) for x in bounds if kind_of(x) not in PYTHON_NUMBERS} - {INT64}
    ranges = list(map(types.limits, narrow)) + [(-(2**52), 2**52)] * (abs(step) * _LARGEST_SIZE > 2**52)
    start, stop = (numbers.extent(t, x) for x in bounds[:2])
    for low, high in ranges:
        for number in (start, stop, step, stop - start, start + step):
            integers.side_exit_unless_within(t, number, low, high, "np.arange with bounds too far apart")


def _float_range(t: Trace, *bounds: AVal) -> tuple[Value, Value, Index]:
    """The first two elements and the shape. Whatever is out of the ordinary is left to NumPy."""
    b, e, reason = t.b, Expander(t.b), "np.arange with extreme bounds"
    for bound in (bound for bound in bounds if kind_of(bound) is int):
        integers.side_exit_unless_within(t, numbers.extent(t, bound), -(2**50), 2**50, reason)
    start, stop, step = (numbers.to_float(t, bound) for bound in bounds)
    checks = [e.less(e.absolute(x), 1e100) for x in (start, stop, step)] + [
        e.greater(e.absolute(step), 1e-100)
    ]
    span = e.subtract(*(e.where(functools.reduce(e.logical_and, checks), x, 0) for x in (stop, start)))
    checks.append(e.logical_or(e.equal(span, 0), e.greater(e.absolute(span), 1e-100)))
    checks.append(e.less(e.absolute(span), e.multiply(e.absolute(step), float(_LIKELY_TO_FIT))))
    exits.side_exit_if(t, e.logical_not(functools.reduce(e.logical_and, checks)), reason)
    count = b.cast(e.maximum(e.ceil(e.divide(span, step)), 0), INT64)
    return start, e.add(start, step), (b.symbol(count, (0,), (_LIKELY_TO_FIT + 1,)),)


@rule(np.arange)
def arange(t: Trace, start: AVal, /, stop: AVal = None, step: AVal = 1, dtype: AVal = None) -> Array:
    # A loop has no use for a constant length, and floats seldom come again.
    is_iterated = isinstance(loop := t.frame.statement, ast.For) and loop.iter is t.frame.calling
    bounds = [
        t.hints.settled(x) if is_iterated and kind_of(x) in (float, np.float64) else t.hints.pin_if_steady(x)
        for x in ((0, start, step) if stop is None else (start, stop, step))
    ]
    natural = np.result_type(INT64, *map(arrays.dtype_of, bounds))
    dtype = natural if dtype is None else arrays.dtype_named(t, dtype)
    if natural == dtype == INT64 and all(map(numbers.is_integer, bounds)):
        step = t.hints.pin(numbers.index(t, bounds[2]), "the step of np.arange")
        if step == 0:
            raise WillRaise("np.arange with a step of zero")
        _require_exact_length(t, bounds, step)
        count = iteration.items_of(t, Lazy(range, *bounds[:2], step)).length
        shape = shape_named(t, integer(t.b.maximum(count, 0)))
        return arrays.holding(t, positions(t, numbers.extent(t, bounds[0]) + maps.D[0] * step, shape), shape)
    if dtype in (BOOL, FLOAT16) or "c" in (dtype.kind, natural.kind):
        raise Unsupported(f"np.arange of {dtype}")
    # NumPy sets the first two elements, and extrapolates from them.
    if (
        not is_concrete(bounds)
        and dtype == FLOAT64
        and all(kind_of(x) in (int, float, np.float64) for x in bounds)
    ):
        first, second, shape = _float_range(t, *bounds)
    else:
        sample = attempt(np.arange, *constants.constant(t, bounds, "a bound of np.arange"), dtype=dtype)
        first, second = (t.ir(x) for x in np.append(sample[:2], np.zeros(2, dtype))[:2])
        shape = sample.shape
    b = t.b
    steps = b.cast(positions(t, maps.D[0], shape), dtype)
    delta = b.elementwise("np.subtract", (second, first))
    if dtype.kind == "f" and installed.fuses_multiply_adds():
        values = b.elementwise("math.muladd", (steps, delta, first))
    else:
        values = b.elementwise("np.add", (first, b.elementwise("np.multiply", (steps, delta))))
    for position, exact in enumerate((first, second)):
        values = b.elementwise("np.where", (_is_at(t, maps.D[0] - position, shape), exact, values))
    return arrays.holding(t, values, shape)


@rule(np.linspace)
def linspace(
    t: Trace, start: AVal, stop: AVal, num: AVal = 50, endpoint: AVal = True, *, dtype: AVal = None
) -> Array:
    b, count = t.b, t.hints.pin(numbers.index(t, num), "a number of samples")
    shape, endpoint = shape_named(t, count), constants.constant(t, endpoint, "endpoint=")
    wanted = FLOAT64 if dtype is None else arrays.dtype_named(t, dtype)
    if (
        wanted.kind not in "fc"
        or count < 1
        or any(not kind_of(x) or arrays.dtype_of(x).char in "efFD" for x in (start, stop))
    ):
        raise Unsupported("np.linspace, unless of some floats between two doubles or ints")
    first, last = (arrays.number(t, x, FLOAT64) for x in (start, stop))
    gaps, zero, one = t.ir(float(max(count - bool(endpoint), 1))), t.ir(0.0), t.ir(1.0)
    distance = b.elementwise("np.subtract", (last, first))
    step = b.elementwise("np.divide", (distance, gaps))
    # Where the step underflows, NumPy divides first.
    vanishes = b.elementwise("np.equal", (step, zero), BOOL)
    values = b.cast(positions(t, maps.D[0], shape), FLOAT64)
    values = b.elementwise("np.divide", (values, b.elementwise("np.where", (vanishes, gaps, one))))
    values = b.elementwise("np.multiply", (values, b.elementwise("np.where", (vanishes, distance, step))))
    values = b.elementwise("np.add", (values, first))
    if endpoint and count > 1:
        values = b.elementwise("np.where", (_is_at(t, maps.D[0] - (count - 1), shape), last, values))
    result = arrays.holding(t, b.cast(values, wanted), shape)
    t.may_warn("multiply")
    return result


# From data


def _if_listed(t: Trace, value: AVal, dtype: DType | None) -> AVal:
    """The array that a real container makes. Anything else is itself."""
    if isinstance(value, Rows):
        found = rows.as_array(t, value)
        if dtype is not None and not np.can_cast(found.dtype, dtype):  # for which NumPy checks each item
            raise rows.must_be_real(value)
        return found
    if isinstance(value, Outside) and streams.is_long(value) and t.lessons.uses_objects:
        value = containers.for_reading(t, value)
    return boxing.unbox(t, listed.call(t, np.array, value, dtype)) if containers.is_real(value) else value


def _leaves(t: Trace, value: AVal, at: tuple[int, ...], found: dict[tuple[int, ...], AVal]) -> Index:
    """Collect the numbers and arrays in a nest of sequences by position. Gives its shape."""
    value = _if_listed(t, value, None)
    if not is_nested(value):
        found[at] = value
        return arrays.shape_of(value)
    shapes = [_leaves(t, item, (*at, n), found) for n, item in enumerate(iteration.unrolled(t, value))]
    if len(found) > outside.MAX_ITEMS:
        raise Unsupported(Code.LIMIT.of(f"an array made of more than {outside.MAX_ITEMS} Python objects"))
    if any(shape != shapes[0] for shape in shapes):
        raise Unsupported("an array made of sequences whose lengths may differ")
    return (len(shapes), *(shapes[0] if shapes else ()))


def _from_items(t: Trace, value: AVal, dtype: DType | None, order: AVal) -> Array:
    found: dict[tuple[int, ...], AVal] = {}
    shape = _leaves(t, value, (), found)

    def build(items: tuple[AVal, ...]) -> Array:
        natural = functools.reduce(np.promote_types, map(arrays.dtype_of, items)) if items else FLOAT64
        axes = axis_order(t, "C" if order in ("K", "A") else order, len(shape))
        result = arrays.allocate(t, natural if dtype is None else dtype, shape, axes)
        for at, item in zip(found, items, strict=True):
            arrays.assign(t, arrays.part(result, *at), item)
        return result

    result: Array = joins.distribute(t, build, tuple(found.values()))
    return result


@rule(np.array)
def array(t: Trace, object: AVal, dtype: AVal = None, *, copy: AVal = True, order: AVal = "K") -> Array:
    wanted = None if dtype is None else arrays.dtype_named(t, dtype)
    if copy is not True and copy is not None:
        raise Unsupported("copy=, unless True or None")
    if isinstance(object, Scalar) and object.kind not in (int, float) and wanted is not None:
        object = array(t, object)
    object = _if_listed(t, object, wanted)
    if not isinstance(object, Array):
        return _from_items(t, object, wanted, order)
    wanted = object.dtype if wanted is None else wanted
    axes = axis_order(t, "K" if order == "A" and wanted != object.dtype else order, object.ndim, object)
    if (
        copy is None
        and wanted == object.dtype
        and (order in ("K", "A") or arrays.is_contiguous(t, object, order))
    ):
        return object
    result = arrays.allocate(t, wanted, object.shape, axes)
    arrays.assign(t, result, object)
    return result


@rule(np.asarray, np.asanyarray)
def asarray(t: Trace, a: Operand, dtype: AVal = None, order: AVal = None, *, copy: AVal = None) -> Array:
    return array(t, a, dtype, copy=copy, order="K" if order is None else order)


def _contiguous(order: str, t: Trace, a: Operand, dtype: AVal = None) -> Array:
    result = asarray(t, a, dtype, order)
    return result if result.ndim else result.view((), (1,), (1,))


rule(np.ascontiguousarray)(functools.partial(_contiguous, "C"))
rule(np.asfortranarray)(functools.partial(_contiguous, "F"))


@rule(np.copy)
def copy(t: Trace, a: Operand, order: AVal = "K") -> Array:
    return array(t, a, order=order)


@rule(method="copy")
def copy_method(t: Trace, a: Operand, order: AVal = "C") -> AVal:
    result = array(t, a, order=order)
    return result if isinstance(a, Array) else a


@rule(method="astype")
def astype(t: Trace, a: Operand, dtype: AVal, order: AVal = "K", *, copy: AVal = True) -> AVal:
    always = True if constants.constant(t, copy, "copy=") else None
    source = as_array(t, a)
    if order == "A":  # which here, unlike in np.array, asks for a contiguous array
        order = (
            "F" if arrays.is_contiguous(t, source, "F") and not arrays.is_contiguous(t, source, "C") else "C"
        )
    result = array(t, source, arrays.dtype_named(t, dtype), copy=always, order=order)
    return result if isinstance(a, Array) else arrays.element(t, result)


@rule(method="item")
def item(t: Trace, a: Operand) -> AVal:
    if any(extent != 1 for extent in arrays.shape_of(a)):
        raise Unsupported("item() of an array that may not have one element")
    return numbers.as_python(t, arrays.element(t, a) if isinstance(a, Array) else a)
