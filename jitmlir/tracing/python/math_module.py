"""Python's `math` module, which raises where NumPy's functions warn."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import Any

from jitmlir.ir.types import BOOL
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing.python import integers, iteration, numbers
from jitmlir.tracing.python.builtins import plain_number
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import INT_MAX, PYTHON_NUMBERS, AVal, Number, Scalar, integer, kind_of

#: How many arguments each function takes.
_OF_FLOATS = {
    **dict.fromkeys(("sqrt", "cbrt", "exp", "exp2", "expm1", "log2", "log10", "log1p", "erf", "erfc"), 1),
    **dict.fromkeys(("sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"), 1),
    **dict.fromkeys(("asinh", "acosh", "atanh"), 1),
    **dict.fromkeys(("atan2", "pow", "fmod"), 2),
}
_NEVER_RAISING = {"fabs": 1, "copysign": 2, "hypot": 2, "radians": 1, "degrees": 1}


def _of_floats(function: Callable[..., Any], op: str, arity: int, t: Trace, *arguments: AVal) -> AVal:
    if len(arguments) != arity:
        raise Unsupported(f"math.{function.__name__} of {len(arguments)} arguments")

    def build(*operands: AVal) -> Scalar:
        values = [numbers.to_float(t, operand) for operand in operands]
        result = numbers.function_of_floats(t, op, values)
        if function.__name__ in _NEVER_RAISING:
            t.b.add("arith.discard_flag", (result, *values))
        else:
            numbers.raise_unless_finite(t, result, values, function, operands)
        return Scalar(float, result)

    return numbers.computed(t, function, [_number(t, argument) for argument in arguments], build)


def _number(t: Trace, value: AVal) -> AVal:
    value = plain_number(t, value)
    if type(value) is str:
        raise Unsupported("a string as a number")
    return value


for _prefix, _table in (("math", _OF_FLOATS), ("np", _NEVER_RAISING)):
    for _name, _arity in _table.items():
        rule(getattr(math, _name))(
            functools.partial(_of_floats, getattr(math, _name), f"{_prefix}.{_name}", _arity)
        )


@rule(math.log)
def log(t: Trace, x: Number, base: AVal = MISSING, /) -> AVal:
    natural = functools.partial(_of_floats, math.log, "math.log", 1, t)
    return natural(x) if base is MISSING else numbers.operate(t, operator.truediv, natural(x), natural(base))


def _test(function: Callable[[float], bool], t: Trace, x: Number, /) -> AVal:
    def build(operand: AVal) -> Scalar:
        return Scalar(bool, t.b.elementwise(f"np.{function.__name__}", (numbers.to_float(t, operand),), BOOL))

    return numbers.computed(t, function, [_number(t, x)], build)


def _rounded(function: Callable[[float], int], t: Trace, x: Number, /) -> AVal:
    if function is math.trunc and not issubclass(kind_of(x) or object, PYTHON_NUMBERS):
        raise Unsupported("math.trunc of anything but a Python number")
    x = _number(t, x)
    return numbers.to_int(t, x if kind_of(x) in PYTHON_NUMBERS else numbers.as_float(t, x), function)


for _function in (math.isnan, math.isinf, math.isfinite):
    rule(_function)(functools.partial(_test, _function))
for _rounding in (math.floor, math.ceil, math.trunc):
    rule(_rounding)(functools.partial(_rounded, _rounding))


@rule(math.gcd)
def gcd(t: Trace, x: Number, y: Number, /) -> AVal:
    def build(*operands: AVal) -> AVal:
        sizes = [t.b.apply(integers.OPERATORS[abs](t, numbers.extent(t, one))) for one in operands]
        return integer(t.b.symbol(t.b.elementwise("math.gcd", sizes), (0,), (INT_MAX,)))

    return numbers.computed(t, math.gcd, [numbers.index(t, x), numbers.index(t, y)], build)


@rule(math.prod)
def prod(t: Trace, iterable: AVal, /) -> AVal:
    items = iteration.unrolled(t, iterable)
    if not all(kind_of(item) in (bool, int, float) for item in items):
        raise Unsupported("math.prod of anything but real Python numbers")
    return functools.reduce(functools.partial(numbers.operate, t, operator.mul), items, 1)
