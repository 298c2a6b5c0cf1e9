"""Python's own complex numbers, whose arithmetic is that of Python floats on their parts."""

from __future__ import annotations

import cmath
import functools
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from jitmlir.ir import types
from jitmlir.ir.types import BOOL, COMPLEX128
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.tracing import exits
from jitmlir.tracing.python import numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Number, Scalar, is_complex, kind_of

Parts: TypeAlias = tuple[Any, Any]

#: Python multiplies out the powers up to this.
_LARGEST_WHOLE_POWER = 100

#: From 3.14, as in C, a real operand has no imaginary part, and a result of two NaNs may become an infinity.
_FOLLOWS_C = sys.version_info >= (3, 14)

_ARITHMETIC = (operator.add, operator.sub, operator.mul, operator.truediv, operator.pow)
_BINARY = (*_ARITHMETIC, operator.eq, operator.ne)


def handles(function: Callable[..., Any], kinds: Sequence[type | None]) -> bool:
    """A float64 is a Python float too, so a complex to its left does not defer to NumPy."""
    if list(kinds) == [complex, np.float64]:
        return function in _BINARY
    return complex in kinds and all(kind in (bool, int, float, complex) for kind in kinds)


def part(t: Trace, number: Number, name: str) -> AVal:
    """The attribute `real` or `imag` of a complex number, Python's or NumPy's."""

    def build(number: Scalar) -> Scalar:
        dtype = types.part_of(np.dtype(number.kind))
        value = t.b.elementwise(f"complex.{name[:2]}", (t.ir(number),), dtype)
        return Scalar(float if number.kind is complex else dtype.type, value)

    return numbers.computed(t, operator.attrgetter(name), [number], build)


def create(t: Trace, real: Number, imag: Number) -> AVal:
    def build(*parts: AVal) -> Scalar:
        values = [numbers.to_float(t, one) for one in parts]
        return Scalar(complex, t.b.elementwise("complex.create", values, COMPLEX128))

    return numbers.computed(t, complex, [real, imag], build)


def _parts(t: Trace, number: Number) -> Parts:
    if is_complex(number):
        return part(t, number, "real"), part(t, number, "imag")
    return numbers.as_float(t, number), 0.0


def conjugate(t: Trace, number: Number, /) -> AVal:
    real, imag = _parts(t, number)
    return create(t, real, numbers.operate(t, operator.neg, imag))


def operate(t: Trace, function: Callable[..., Any], *operands: AVal) -> AVal:
    def build(*operands: AVal) -> AVal:
        if function in (operator.eq, operator.ne):
            return _compare(t, function, operands)
        if function is operator.pow:
            return _power(t, *operands)
        parts = [_parts(t, operand) for operand in operands]
        if function is abs:
            return _magnitude(t, parts[0], operands[0])
        if _FOLLOWS_C and function in _ARITHMETIC and not all(map(is_complex, operands)):
            return create(t, *_mixed(t, function, parts[0], parts[1], operands))
        if function is operator.mul:
            return create(t, *_product(t, *parts))
        if function is operator.truediv:
            return create(t, *_quotient(t, parts[0], parts[1], operands))
        if function not in (operator.add, operator.sub, operator.neg, operator.pos):
            raise WillRaise("an operator that complex numbers do not have")
        return create(t, *(numbers.operate(t, function, *alike) for alike in zip(*parts, strict=True)))

    def reference(*values: Any) -> Any:
        result = function(*values)
        if _FOLLOWS_C and function in _ARITHMETIC and not all(map(cmath.isfinite, (result, *values))):
            raise FloatingPointError  # which keeps it out of the prelude, where Python cannot take over
        return result

    return numbers.computed(t, reference, operands, build)


def _compare(t: Trace, function: Callable[..., Any], operands: Sequence[AVal]) -> AVal:
    left, right = ((x, 0.0) if kind_of(x) is int else _parts(t, x) for x in operands)  # an int is not rounded
    answers = (numbers.operate(t, function, *alike) for alike in zip(left, right, strict=True))
    return numbers.operate(t, operator.and_ if function is operator.eq else operator.or_, *answers)


def _magnitude(t: Trace, parts: Parts, number: Number) -> Scalar:
    values = [t.ir(one) for one in parts]
    result = t.b.elementwise("np.hypot", values, python=True)
    numbers.raise_unless_finite(t, result, values, abs, [number])
    return Scalar(float, result)


def _arithmetic(t: Trace, *functions: Callable[..., Any]) -> list[Callable[..., Any]]:
    return [functools.partial(numbers.operate, t, function) for function in functions]


def _product(t: Trace, z: Parts, w: Parts) -> Parts:
    add, sub, mul = _arithmetic(t, operator.add, operator.sub, operator.mul)
    return _settled(t, sub(mul(z[0], w[0]), mul(z[1], w[1])), add(mul(z[0], w[1]), mul(z[1], w[0])))


def _settled(t: Trace, real: Any, imag: Any) -> Parts:
    if _FOLLOWS_C:
        are_nans = [t.b.elementwise("np.isnan", (t.ir(one),), BOOL) for one in (real, imag)]
        is_lost = t.b.elementwise("np.logical_and", are_nans)
        if t.b.ops is t.hints.prelude:
            t.hints.miss_if(is_lost)
        else:
            exits.raise_through_python_if(t, is_lost, "a complex NaN")
    return real, imag


def _mixed(t: Trace, function: Callable[..., Any], z: Parts, w: Parts, operands: Sequence[AVal]) -> Parts:
    """Arithmetic on a complex number and a real one."""
    apply, neg = _arithmetic(t, function, operator.neg)
    is_first = is_complex(operands[0])
    if function in (operator.add, operator.sub):
        return apply(z[0], w[0]), z[1] if is_first else w[1] if function is operator.add else neg(w[1])
    if is_first:
        return apply(z[0], w[0]), apply(z[1], w[0])
    if function is operator.mul:
        return apply(z[0], w[0]), apply(z[0], w[1])
    return _quotient(t, (z[0], None), w, operands)


def _quotient(t: Trace, z: Parts, w: Parts, operands: Sequence[AVal]) -> Parts:
    add, sub, mul, div = _arithmetic(t, operator.add, operator.sub, operator.mul, operator.truediv)
    size, at_least, equal, both = _arithmetic(t, abs, operator.ge, operator.eq, operator.and_)
    by_zero = both(equal(w[0], 0.0), equal(w[1], 0.0))
    exits.raise_if(t, numbers.condition(t, by_zero), operator.truediv, *operands)
    is_wide = t.ir(at_least(size(w[0]), size(w[1])))

    def ordered(pair: Parts) -> Parts:
        return numbers.select(t, is_wide, *pair), numbers.select(t, is_wide, *pair[::-1])

    larger, smaller = ordered(w)
    has_nan = t.b.elementwise("np.isnan", (t.ir(smaller),), BOOL)  # beside which the other may be zero
    ratio = div(smaller, numbers.select(t, has_nan, smaller, larger))
    divisor = add(larger, mul(smaller, ratio))
    if z[1] is None:
        real, imag = ordered((z[0], mul(z[0], ratio)))
        imag = numbers.operate(t, operator.neg, imag)
    else:
        first, second = ordered(z)
        real, imag = add(first, mul(second, ratio)), sub(*ordered((second, mul(first, ratio))))
    return _settled(t, div(real, divisor), div(imag, divisor))


def _power(t: Trace, base: AVal, exponent: Number) -> AVal:
    exponent = t.hints.pin_if_steady(exponent)
    if type(exponent) not in (int, float) or exponent not in range(_LARGEST_WHOLE_POWER + 1):
        raise Unsupported("a power of Python complex numbers, unless a small constant whole one")
    result, square = (1.0, 0.0), _parts(t, base)
    for position, bit in enumerate(reversed(f"{int(exponent):b}")):
        square = _product(t, square, square) if position else square
        result = _product(t, result, square) if bit == "1" else result
    power = create(t, *result)
    exits.raise_if(t, t.b.elementwise("np.isinf", (t.ir(power),), BOOL), operator.pow, base, exponent)
    return power
