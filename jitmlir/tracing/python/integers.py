"""Arithmetic on Python ints in 64 bits. Where a result may not fit, a check leaves by the side exit."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from jitmlir.dialects.expansion import Expander
from jitmlir.ir import affine
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Value
from jitmlir.ir.types import BOOL, FLOAT64
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import exits
from jitmlir.tracing.hints import fits_in_64_bits
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import INT_MAX, INT_MIN, integer

OVERFLOW = "a Python int outgrew 64 bits"

_LONGEST_PRODUCT = 8


def interval(number: Extent) -> tuple[int, int]:
    low, high = affine.least(number), affine.greatest(number)
    return INT_MIN if low is None else max(low, INT_MIN), INT_MAX if high is None else min(high, INT_MAX)


def _value(t: Trace, number: Extent) -> Value:
    return t.ir(integer(number))


def _bounded(t: Trace, value: Value, low: int, high: int) -> Extent:
    return t.b.symbol(value, (max(low, INT_MIN),), (min(high, INT_MAX),))


def outside_of(t: Trace, number: Extent, low: int, high: int) -> bool | Value:
    """Whether the number lies outside [low, high]. For one made of the arguments, that is assumed."""
    least, greatest = interval(number) if not isinstance(number, int) else (number, number)
    if low <= least and greatest <= high:
        return False
    if isinstance(number, int):
        return True
    low, high = max(low, INT_MIN), min(high, INT_MAX)
    hint = t.hints.of(number)
    if hint is None:
        return t.b.compare("ugt", number - low, high - low)
    with t.hints.in_prelude():
        beyond = t.b.compare("ugt", number - low, high - low)
    t.hints[beyond] = hint._replace(value=not low <= hint.value <= high)
    return t.hints.assume(beyond)


def side_exit_unless_within(t: Trace, number: Extent, low: int, high: int, reason: str) -> None:
    beyond = outside_of(t, number, low, high)
    if beyond is True:
        raise Unsupported(reason)
    if beyond is not False:
        exits.side_exit_if(t, beyond, reason)


def _checked(t: Trace, name: str, x: Extent, y: Extent, exact: Extent | None) -> Extent:
    if exact is not None and fits_in_64_bits(exact):
        return exact
    e, operands = Expander(t.b), (_value(t, x), _value(t, y))
    function = getattr(operator, name)
    corners = [function(left, right) for left in interval(x) for right in interval(y)]
    if min(corners) < INT_MIN or max(corners) > INT_MAX:
        exits.side_exit_if(t, e.primitive(f"arith.{name}si_overflows", *operands, dtype=BOOL), OVERFLOW)
    return _bounded(t, e.primitive(f"arith.{name}i", *operands), min(corners), max(corners))


def _add(t: Trace, x: Extent, y: Extent) -> Extent:
    return _checked(t, "add", x, y, x + y)


def _subtract(t: Trace, x: Extent, y: Extent) -> Extent:
    return _checked(t, "sub", x, y, x - y)


def _multiply(t: Trace, x: Extent, y: Extent) -> Extent:
    key = (operator.mul, x, y)
    if key not in t.b.symbols:
        t.b.symbols[key] = _checked(t, "mul", x, y, affine.product(x, y))
    return t.b.symbols[key]


def _check_divisor(t: Trace, function: Callable[..., Any], y: Extent) -> None:
    low, high = interval(y)
    if low <= 0 <= high:
        exits.raise_if(t, y == 0 or t.b.compare("eq", y, 0), function, 1, 0)


def _floor_divide(t: Trace, x: Extent, y: Extent) -> Extent:
    _check_divisor(t, operator.floordiv, y)
    (low, high), e = interval(x), Expander(t.b)
    if low >= 0 and isinstance(y, int) and 0 < y <= INT_MAX:
        return t.b.divide(x, y)
    dividend, divisor = _value(t, x), _value(t, y)
    if low == INT_MIN and interval(y)[0] < 0:
        exits.side_exit_if(t, e.logical_and(e.equal(dividend, INT_MIN), e.equal(divisor, -1)), OVERFLOW)
    if low >= 0 and interval(y)[0] >= 0:
        return _bounded(t, e.primitive("arith.divui", dividend, divisor), 0, high)
    quotient = t.b.elementwise("np.floor_divide", (dividend, divisor), python=True)
    if isinstance(y, int):
        return _bounded(t, quotient, *sorted((low // y, high // y)))
    return _bounded(t, quotient, -max(-low, high), max(-low, high))


def _modulo(t: Trace, x: Extent, y: Extent) -> Extent:
    _check_divisor(t, operator.mod, y)
    (low, high), operands = interval(y), (_value(t, x), _value(t, y))
    name = "arith.remui" if low >= 0 and interval(x)[0] >= 0 else "np.remainder"
    remainder = t.b.elementwise(name, operands, python=True)
    if low >= 0:
        return t.b.symbol(remainder, (0,), (y - 1,))
    return _bounded(t, remainder, low + 1, max(high - 1, 0))


def _power(t: Trace, x: Extent, y: Extent) -> Extent:
    if isinstance(y, int) and y <= _LONGEST_PRODUCT:
        result: Extent = 1
        for _ in range(y):
            result = _multiply(t, result, x)
        return result
    e, base, exponent = Expander(t.b), _value(t, x), _value(t, y)
    side_exit_unless_within(t, y, 0, INT_MAX, "an int to a negative power is a float")
    size = e.maximum(e.absolute(t.b.cast(base, FLOAT64)), 1)
    bits_each = t.b.elementwise("math.log2", (size,), python=True)
    bits = t.b.elementwise("arith.mulf", (bits_each, t.b.cast(exponent, FLOAT64)), python=True)
    exits.side_exit_if(t, e.greater(bits, 62.999), OVERFLOW)
    return _bounded(t, e.power(base, exponent), 0 if interval(x)[0] >= 0 else INT_MIN, INT_MAX)


def _shift_count(t: Trace, y: Extent) -> Value:
    exits.raise_if(t, outside_of(t, y, 0, INT_MAX), operator.lshift, 1, -1)
    return _value(t, y)


def _shift_left(t: Trace, x: Extent, y: Extent) -> Extent:
    e, value, count = Expander(t.b), _value(t, x), _shift_count(t, y)
    if isinstance(y, int) and y < 63:
        return _multiply(t, x, 1 << y)
    shifted = e.left_shift(value, count)
    low, high = (bound << min(max(interval(y)[1], 0), 64) for bound in interval(x))
    if low < INT_MIN or high > INT_MAX:
        exits.side_exit_if(t, e.not_equal(e.right_shift(shifted, count), value), OVERFLOW)
    return _bounded(t, shifted, min(low, 0), max(high, 0))


def _shift_right(t: Trace, x: Extent, y: Extent) -> Extent:
    shifted = Expander(t.b).right_shift(_value(t, x), _shift_count(t, y))
    low, high = (bound >> min(max(interval(y)[0], 0), 64) for bound in interval(x))
    return _bounded(t, shifted, min(low, 0), max(high, 0))


def _bitwise(name: str) -> Callable[[Trace, Extent, Extent], Extent]:
    def operate(t: Trace, x: Extent, y: Extent) -> Extent:
        result = Expander(t.b).primitive(name, _value(t, x), _value(t, y))
        intervals = [interval(x), interval(y)]
        masks = [high for low, high in intervals if low >= 0]
        if masks and name == "arith.andi":
            return _bounded(t, result, 0, min(masks))
        size = 1 << max(max(-low - 1, high).bit_length() for low, high in intervals)
        return _bounded(t, result, 0 if len(masks) == 2 else -size, size - 1)

    return operate


def _absolute(t: Trace, x: Extent) -> Extent:
    negated, (low, high) = _subtract(t, 0, x), interval(x)
    return _bounded(t, _value(t, t.b.maximum(x, negated)), 0, max(-low, high))


OPERATORS: dict[Any, Callable[..., Extent]] = {
    operator.add: _add,
    operator.sub: _subtract,
    operator.mul: _multiply,
    operator.floordiv: _floor_divide,
    operator.mod: _modulo,
    operator.pow: _power,
    operator.lshift: _shift_left,
    operator.rshift: _shift_right,
    operator.and_: _bitwise("arith.andi"),
    operator.or_: _bitwise("arith.ori"),
    operator.xor: _bitwise("arith.xori"),
    operator.neg: lambda t, x: _subtract(t, 0, x),
    operator.pos: lambda t, x: x,
    operator.invert: lambda t, x: -1 - x,
    abs: _absolute,
}
