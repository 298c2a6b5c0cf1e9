"""Elementwise functions that are not ufuncs: where, clip and round."""

from __future__ import annotations

import numpy as np

from jitmlir.ir import types
from jitmlir.ir.types import BOOL, COMPLEX64, FLOAT16, FLOAT32, DType
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import constants
from jitmlir.tracing.numpy import arrays, creation, installed, ufuncs
from jitmlir.tracing.python import calls, integers, numbers
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Operand, Scalar, attempt, kind_of


def promoted(*operands: AVal) -> DType:
    """`np.result_type`, in which Python's numbers are weak."""
    weak: dict[AVal, AVal] = {int: 0, float: 0.0, complex: 0j}
    stand_ins = [weak[kind_of(x)] if kind_of(x) in weak else arrays.dtype_of(x) for x in operands]
    return arrays.supported(np.result_type(*stand_ins))


@rule(np.result_type)
def result_type(t: Trace, *operands: AVal) -> AVal:
    def stand_in(value: AVal) -> AVal:
        if isinstance(value, Array):
            return value.dtype
        return value.kind() if isinstance(value, Scalar) else constants.constant(t, value, "a dtype")

    return attempt(np.result_type, *map(stand_in, operands))


@rule(np.where)
def where(t: Trace, condition: AVal, x: AVal = MISSING, y: AVal = MISSING, /) -> AVal:
    if x is MISSING:
        return calls.call(t, np.nonzero, [condition], {})
    operands = [creation.operand(t, value) for value in (condition, x, y)]
    dtype = promoted(*operands[1:])
    for choice in operands[1:]:
        is_weak = kind_of(choice) is int and dtype.kind in "iu"
        if is_weak and integers.outside_of(t, numbers.extent(t, choice), *types.limits(dtype)) is not False:
            raise Unsupported(f"np.where with an int that {dtype} may not hold")
    shape = arrays.broadcast_shapes(t, [arrays.shape_of(value) for value in operands])
    values = [
        t.b.cast(t.ir(value), one)
        if kind_of(value) is int and one in (FLOAT32, COMPLEX64) and installed.where_rounds_ints_once(one)
        else arrays.read(t, value, one, shape)
        for value, one in zip(operands, (BOOL, dtype, dtype), strict=True)
    ]
    return arrays.holding(t, t.b.elementwise("np.where", values), shape, arrays.memory_order(operands, shape))


@rule(method="clip")
def clip_method(t: Trace, a: Operand, min: AVal = None, max: AVal = None, out: Array | None = None) -> AVal:
    a, out = creation.as_array(t, a), ufuncs.destination(out)
    low, high = (_bound(t, a.dtype, value, side) for side, value in enumerate((min, max)))
    if low is None and high is None:
        attempt(np.zeros(1, a.dtype).clip)  # which older releases refuse
        return ufuncs.apply(t, np.positive, (a,), out)
    if low is None or high is None:
        ufunc, bound = (np.minimum, high) if low is None else (np.maximum, low)
        return ufuncs.apply(t, ufunc, (a, bound), out)
    dtype = promoted(a, low, high)
    if dtype.kind == "c":
        raise Unsupported("np.clip of complex numbers")
    # Of two equal zeros, np.maximum and np.minimum give the second, except in float16.
    gives_bound = installed.clip_gives_equal_bound(dtype, bool(arrays.shape_of(low) or arrays.shape_of(high)))
    step = 1 if gives_bound != (dtype == FLOAT16) else -1
    raised = ufuncs.apply(t, np.maximum, (a, low)[::step], dtype=dtype)
    return ufuncs.apply(t, np.minimum, (raised, high)[::step], out, dtype)


def _bound(t: Trace, dtype: DType, value: AVal, side: int) -> AVal:
    """A Python int beyond the dtype's range counts as no bound, unless this release raises."""
    if kind_of(value) is int and dtype.kind in "iu":
        limit = types.limits(dtype)[side]
        binding = (-(2**64), limit) if side else (limit, 2**64)
        beyond = integers.outside_of(t, numbers.extent(t, value), *binding)
        if beyond is not False:
            if beyond is not True:
                return _bound(t, dtype, t.hints.pin(value, "a bound of np.clip"), side)
            attempt(np.zeros(1, dtype).clip, *((0, limit + 1) if side else (limit - 1, 0)))
            return None
    return value if value is None else creation.operand(t, value)


@rule(np.clip)
def clip(t: Trace, /, *args: AVal, **kwargs: AVal) -> AVal:
    given = installed.arguments_of(np.clip, *args, **kwargs)
    if given.keys() & {"a_min", "a_max", "min", "max"} == {"a_min", "a_max"}:
        given["min"], given["max"] = given.pop("a_min"), given.pop("a_max")
    if not given.keys() <= {"a", "min", "max", "out"}:
        raise Unsupported("np.clip with its bounds half given or given twice, or with a ufunc's options")
    return clip_method(t, **given)


@rule(np.round, np.around, method="round")
def round_(t: Trace, a: Operand, decimals: AVal = 0, out: Array | None = None) -> AVal:
    a, decimals = creation.as_array(t, a), constants.constant(t, decimals, "a number of decimals")
    if a.dtype.kind in "iu" and type(decimals) is int and decimals >= 0 and out is None:
        sample = np.zeros(1, a.dtype)  # only newer versions of NumPy make a copy
        return a if a.ndim and np.round(sample) is sample else ufuncs.apply(t, np.positive, (a,))
    if (
        a.dtype.kind != "f"
        or type(decimals) is not int
        or abs(decimals) > 22
        or (out is not None and (decimals or arrays.shape_of(out) != a.shape))
    ):
        raise Unsupported("np.round of integers to tens, to very many decimals, or with an unusual out=")
    if not decimals:
        return ufuncs.apply(t, np.rint, (a,), ufuncs.destination(out))
    there, back = (np.multiply, np.divide) if decimals > 0 else (np.divide, np.multiply)
    scale = 10.0 ** abs(decimals)
    whole = ufuncs.apply(t, np.rint, (ufuncs.apply(t, there, (a, scale)),))
    return ufuncs.apply(t, back, (whole, scale), creation.new_like(None, t, a, order="A") if a.ndim else None)
