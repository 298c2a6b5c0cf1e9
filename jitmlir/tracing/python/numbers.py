"""Python's own ints, floats and bools: they raise where NumPy's warn, and ints never wrap."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitmlir.dialects.expansion import Expander
from jitmlir.ir import affine, types
from jitmlir.ir.affine import Affine, Extent
from jitmlir.ir.core import Value
from jitmlir.ir.flags import UNDERFLOW
from jitmlir.ir.types import BOOL, COMPLEX128, FLOAT16, FLOAT32, FLOAT64, INDEX, INT64, UINT64
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.tracing import exits, joins
from jitmlir.tracing.hints import Hint
from jitmlir.tracing.python import integers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    INT_MAX,
    INT_MIN,
    Array,
    AVal,
    Encoded,
    Number,
    Reference,
    Scalar,
    Union,
    attempt,
    integer,
    is_complex,
    is_huge_int,
    kind_of,
)

_COMPARISONS = {
    operator.eq: "np.equal",
    operator.ne: "np.not_equal",
    operator.lt: "np.less",
    operator.le: "np.less_equal",
    operator.gt: "np.greater",
    operator.ge: "np.greater_equal",
}
_FLOAT_OPS: dict[AVal, str] = {
    operator.add: "arith.addf",
    operator.sub: "arith.subf",
    operator.mul: "arith.mulf",
    operator.truediv: "arith.divf",
    operator.floordiv: "np.floor_divide",
    operator.mod: "np.remainder",
    operator.pow: "np.power",
    operator.neg: "np.negative",
    operator.pos: "np.positive",
    abs: "np.absolute",
}
_INEXACT = "an int that a float cannot hold exactly"
#: Those that the standard library's draws use, and that we round in our own way.
_IN_LIBM = {"np.power": "pow"} | {
    f"math.{name}": name for name in ("exp", "log", "log2", "sin", "cos", "acos")
}
_NEVER_UNDERFLOW = ("arith.addf", "arith.subf", "np.negative", "np.positive", "np.absolute", "math.sqrt")
_BITWISE = {operator.and_: "np.bitwise_and", operator.or_: "np.bitwise_or", operator.xor: "np.bitwise_xor"}


def computed(
    t: Trace, reference: Callable[..., Any], operands: Sequence[AVal], build: Callable[..., Any]
) -> AVal:
    """`reference(*operands)`: run now on constants, built in the prelude on hinted numbers, else here."""
    operands = [t.hints.settled(operand) for operand in operands]
    hints = [hint for hint in map(t.hints.of, operands) if hint is not None]
    if len(hints) < len(operands):
        return build(*operands)
    try:
        with np.errstate(all="raise", under="ignore"):
            expected = attempt(reference, *(hint.value for hint in hints))
    except FloatingPointError:  # NumPy warns, so it must happen on every call
        return build(*operands)
    except WillRaise:
        if not any(isinstance(operand, Scalar) for operand in operands):
            raise
        return build(*operands)
    if not any(isinstance(operand, Scalar) for operand in operands):
        return expected
    origins = frozenset().union(*(hint.origins for hint in hints))
    if kind_of(expected) is None or any(map(is_huge_int, (expected, *operands))):
        t.hints.pin_sources(origins)
        return expected
    if isinstance(expected, np.number) and (t.mode.precise or t.has_branched):
        return build(*operands)  # moving it could move a warning
    with t.hints.in_prelude():
        result = build(*operands)
        is_value = isinstance(result, Scalar) and isinstance(result.value, Value)
        known = t.hints.get(result.value) if is_value else None
        if known is not None and type(known.value) is not result.kind:  # a hint is of one kind of number
            result = Scalar(result.kind, t.b.elementwise("np.astype", (result.value,)))
    if kind_of(result) is not type(expected):
        t.hints.pin_sources(origins)
        return expected
    if t.hints.of(result) is None:
        value = result.value
        t.hints[value if isinstance(value, Value) else value.terms[-1][0]] = Hint(expected, origins)
    return result


def operate(t: Trace, function: Callable[..., Any], *operands: AVal) -> AVal:
    def build(*operands: AVal) -> AVal:
        kinds = {kind_of(operand) for operand in operands}
        if function in _COMPARISONS:
            return _compare(t, function, *operands)
        if kinds == {bool} and function in _BITWISE:
            return Scalar(bool, t.b.elementwise(_BITWISE[function], [t.ir(operand) for operand in operands]))
        if function is operator.matmul or (float in kinds and function not in _FLOAT_OPS):
            raise WillRaise("an operator that these numbers do not have")
        inverse_power = function is operator.pow and is_negative(t, operands[1])
        if float in kinds or function is operator.truediv or inverse_power:
            return _operate_on_floats(t, function, operands)
        return integer(integers.OPERATORS[function](t, *(extent(t, operand) for operand in operands)))

    return computed(t, function, operands, build)


def add(t: Trace, left: Number, right: Number) -> AVal:
    return operate(t, operator.add, left, right)


def is_negative(t: Trace, number: Number) -> bool:
    if kind_of(number) is not int:
        return False
    if t.hints.of(number) is not None:
        return bool(
            joins.branch(t, condition(t, operate(t, operator.lt, number, 0)), lambda: True, lambda: False)
        )
    return affine.never_negative(-1 - extent(t, number))


def _compare(t: Trace, function: Callable[..., Any], left: Number, right: Number) -> AVal:
    if float in (kind_of(left), kind_of(right)):
        operands = [_exact_float(t, left), _exact_float(t, right)]
    else:
        x, y = extent(t, left), extent(t, right)
        least, greatest = affine.least(x - y), affine.greatest(x - y)
        low, high = -math.inf if least is None else least, math.inf if greatest is None else greatest
        signs = [sign for sign, possible in ((-1, low < 0), (0, low <= 0 <= high), (1, high > 0)) if possible]
        if len(answers := {function(sign, 0) for sign in signs}) == 1:
            return answers.pop()
        operands = [t.b.apply(x), t.b.apply(y)]
    return Scalar(bool, t.b.elementwise(_COMPARISONS[function], operands, BOOL))


def refuse_complex(number: Number) -> None:
    """As a real number, Python's raises and NumPy's warns."""
    if is_complex(number):
        raise Unsupported("a complex number used as a real one")


def to_float(t: Trace, number: Number) -> Value:
    return t.b.cast(t.ir(number), FLOAT64) if isinstance(number, Scalar) else t.ir(attempt(float, number))


def as_float(t: Trace, number: Number) -> AVal:
    """`float(number)`."""
    refuse_complex(number)
    return computed(t, float, [number], lambda one: Scalar(float, to_float(t, one)))


def as_python(t: Trace, number: AVal) -> AVal:
    """`number.item()`."""
    kind = np.dtype(kind_of(number)).kind
    if kind == "b":
        return is_nonzero(t, number) if isinstance(number, Scalar) else bool(number)
    if kind == "c":
        return computed(t, complex, [number], lambda one: Scalar(complex, t.b.cast(t.ir(one), COMPLEX128)))
    return as_float(t, number) if kind == "f" else to_int(t, number)


def _exact_float(t: Trace, number: Number) -> Value:
    """Python compares and divides ints without rounding them first."""
    if kind_of(number) is int:
        value = extent(t, number)
        if not isinstance(value, int):
            integers.side_exit_unless_within(t, value, -(2**53), 2**53, _INEXACT)
        elif attempt(float, value) != value:
            raise Unsupported(_INEXACT)
    return to_float(t, number)


def _operate_on_floats(t: Trace, function: Callable[..., Any], operands: Sequence[AVal]) -> Scalar:
    e = Expander(t.b)
    exact = function is operator.truediv and float not in map(kind_of, operands)
    values = [(_exact_float if exact else to_float)(t, operand) for operand in operands]
    if function in (operator.truediv, operator.floordiv, operator.mod) and not values[1].constant:
        exits.raise_if(t, e.equal(values[1], 0), function, *operands)
    if function is operator.pow and not (values[1].constant is not None and values[1].constant.is_integer()):
        fractional = e.logical_and(e.less(values[0], 0), e.compare("one", e.floor(values[1]), values[1]))
        if values[0].constant is None or values[0].constant < 0:
            exits.side_exit_if(t, fractional, "a negative float to a fractional power is complex")
    if function is operator.floordiv:
        return Scalar(float, _floor_divide(t, *values))
    result = function_of_floats(t, _FLOAT_OPS[function], values)
    if function is operator.pow:
        raise_unless_finite(t, result, values, function, operands)
    elif len(values) == 2 and not t.floats_warn:
        t.b.add("arith.discard_flag", (result, *values))
    return Scalar(float, result)


def function_of_floats(t: Trace, name: str, values: Sequence[Value]) -> Value:
    if t.frames and t.frame.draws and name in _IN_LIBM:
        result = t.b.elementwise("native.libm", values, symbol=_IN_LIBM[name], python=True)
    else:
        result = t.b.elementwise(name, values, python=not t.floats_warn)
    if t.mode.precise and not t.floats_warn and name not in _NEVER_UNDERFLOW:
        _discard_underflow(t, result)
    return result


def _discard_underflow(t: Trace, result: Value) -> None:
    """Or it would be put down to NumPy's next operation. Without `precise`, NumPy is asked instead."""
    e = Expander(t.b)
    with t.b.when(e.less(t.b.elementwise("np.absolute", (result,)), 2 * sys.float_info.min)):
        raised = t.b.value("func.take_flags", (), INDEX)
        kept = t.b.elementwise("np.bitwise_and", (raised, t.b.apply(~UNDERFLOW)))
        t.b.add("func.restore_flags", (kept,), ignored=0)


def _floor_divide(t: Trace, x: Value, y: Value) -> Value:
    """Rounding a quotient that has overflowed would raise a second flag, which nothing discards."""
    e, quotient = Expander(t.b), t.b.elementwise("arith.divf", (x, y), python=True)
    t.b.add("arith.discard_flag", (quotient, x, y))
    overflowed = e.logical_and(e.isinf(quotient), e.isfinite(x))
    result = t.b.elementwise("np.floor_divide", (e.where(overflowed, y, x), y), python=True)
    t.b.add("arith.discard_flag", (result, x, y))
    return e.where(overflowed, quotient, result)


def raise_unless_finite(
    t: Trace, result: Value, arguments: Sequence[Value], replay: Callable[..., Any], operands: Sequence[AVal]
) -> None:
    """Python raises where a NaN or an infinity comes from arguments that were not."""
    e = Expander(t.b)
    t.b.add("arith.discard_flag", (result, *arguments))
    new_nan, new_infinity = e.isnan(result), e.isinf(result)
    for argument in arguments:
        new_nan = e.logical_and(new_nan, e.equal(argument, argument))
        new_infinity = e.logical_and(new_infinity, e.isfinite(argument))
    exits.raise_if(t, e.logical_or(new_nan, new_infinity), replay, *operands)


def boolean(condition: bool | Value) -> AVal:
    return Scalar(bool, condition) if isinstance(condition, Value) else condition


def condition(t: Trace, flag: Number) -> bool | Value:
    return t.ir(flag) if isinstance(flag, Scalar) else bool(flag)


def logical_not(t: Trace, truth: bool | Value) -> AVal:
    return computed(t, operator.not_, [boolean(truth)], lambda flag: Scalar(bool, t.b.negated(t.ir(flag))))


def is_nonzero(t: Trace, number: Scalar) -> AVal:
    if number.kind is int:
        return operate(t, operator.ne, number, 0)
    return computed(t, bool, [number], lambda one: Scalar(bool, t.b.cast(t.ir(one), BOOL)))


def is_integer(value: AVal) -> bool:
    kind = kind_of(value)
    return kind is not None and np.dtype(kind).kind in "iu"


def select(t: Trace, truth: Value, if_true: Number, if_false: Number) -> AVal:
    """One of two numbers of the same type, without a branch."""
    kind = kind_of(if_true)
    assert kind is not None
    chosen = t.b.elementwise("np.where", (truth, t.ir(if_true), t.ir(if_false)))
    if kind is not int:
        return Scalar(kind, chosen)
    (low, high), (other_low, other_high) = (integers.interval(extent(t, x)) for x in (if_true, if_false))
    return integer(t.b.symbol(chosen, (min(low, other_low),), (max(high, other_high),)))


def index(t: Trace, value: AVal) -> AVal:
    """`operator.index`."""
    if isinstance(value, Union):
        return joins.each_case(t, value, lambda one: index(t, one))
    if isinstance(value, Array) and not value.ndim:
        value = Scalar(value.dtype.type, t.b.load(value.access))
    if isinstance(value, Reference | Encoded):
        raise Unsupported("an object used as an integer")
    if not (is_integer(value) or kind_of(value) is bool or isinstance(value, int)):
        raise WillRaise("something that is not an integer, used as one")
    return to_int(t, value)


def extent(t: Trace, value: AVal) -> Extent:
    number = t.hints.settled(value if kind_of(value) is int else index(t, value))
    result = number.value if isinstance(number, Scalar) else number
    assert isinstance(result, int | Affine)
    return result


def to_int(t: Trace, number: Number, rounding: Callable[[AVal], AVal] = int) -> AVal:
    """`int(number)`, or one of the other functions that round to an int."""
    refuse_complex(number)

    def build(number: Scalar) -> AVal:
        if isinstance(number.value, Affine):
            return number
        value, e = number.value, Expander(t.b)
        key = (rounding, value)
        if key not in t.b.symbols:
            low, high = INT_MIN, INT_MAX
            if value.dtype.kind == "f":
                value = t.b.cast(value, FLOAT32) if value.dtype == FLOAT16 else value
                exits.raise_if(t, e.logical_not(e.isfinite(value)), rounding, number)
                exits.side_exit_if(t, e.greater_equal(e.absolute(value), 2.0**63), integers.OVERFLOW)
                to_whole = {math.floor: e.floor, math.ceil: e.ceil, round: e.rint}.get(rounding, e.positive)
                value = to_whole(value)
            elif value.dtype == UINT64:
                exits.side_exit_if(t, e.greater(value, INT_MAX), integers.OVERFLOW)
                low = 0
            else:
                low, high = types.limits(value.dtype)
            t.b.symbols[key] = t.b.symbol(t.b.cast(value, INT64), (low,), (high,))
        return integer(t.b.symbols[key])

    return computed(t, rounding, [number], build)
