"""Python's operators, sent to NumPy's rules, to those of Python numbers, or to Python itself."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.ir.core import Value
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import joins, outside
from jitmlir.tracing.numpy import arrays, products, ufuncs
from jitmlir.tracing.python import complexes, numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    PYTHON_NUMBERS,
    Array,
    AVal,
    Closure,
    Lazy,
    Method,
    Number,
    Outside,
    Scalar,
    attempt,
    children,
    is_concrete,
    kind_of,
)

OPERATORS: dict[Any, tuple[Callable[..., Any], np.ufunc]] = {
    ast.Add: (operator.add, np.add),
    ast.Sub: (operator.sub, np.subtract),
    ast.Mult: (operator.mul, np.multiply),
    ast.Div: (operator.truediv, np.divide),
    ast.FloorDiv: (operator.floordiv, np.floor_divide),
    ast.Mod: (operator.mod, np.remainder),
    ast.Pow: (operator.pow, np.power),
    ast.MatMult: (operator.matmul, np.matmul),
    ast.LShift: (operator.lshift, np.left_shift),
    ast.RShift: (operator.rshift, np.right_shift),
    ast.BitAnd: (operator.and_, np.bitwise_and),
    ast.BitOr: (operator.or_, np.bitwise_or),
    ast.BitXor: (operator.xor, np.bitwise_xor),
    ast.Eq: (operator.eq, np.equal),
    ast.NotEq: (operator.ne, np.not_equal),
    ast.Lt: (operator.lt, np.less),
    ast.LtE: (operator.le, np.less_equal),
    ast.Gt: (operator.gt, np.greater),
    ast.GtE: (operator.ge, np.greater_equal),
    ast.USub: (operator.neg, np.negative),
    ast.UAdd: (operator.pos, np.positive),
    ast.Invert: (operator.invert, np.invert),
    abs: (abs, np.absolute),
}


#: The tracer keeps what these are equal to, and not which objects they are.
_HELD_BY_VALUE = (str, bytes, tuple, range, slice, Method, np.dtype)


def unary(t: Trace, op: AVal, operand: AVal) -> AVal:
    return joins.distribute(t, lambda one: _operate(t, op, one), operand)


def binary(t: Trace, op: type, left: Number, right: Number) -> AVal:
    def one_case(left: AVal, right: AVal) -> AVal:
        if op in (ast.Is, ast.IsNot):
            if kind_of(left) is kind_of(right) is bool:
                return numbers.operate(t, operator.eq if op is ast.Is else operator.ne, left, right)
            return _is(t, left, right) == (op is ast.Is)
        if op in (ast.In, ast.NotIn):
            found = _contains(t, right, left)
            return found if op is ast.In else numbers.logical_not(t, truth(t, found))
        return _operate(t, op, left, right)

    return joins.distribute(t, one_case, left, right)


def in_place(t: Trace, op: type, target: AVal, operand: AVal) -> AVal:
    def one_case(target: AVal, operand: AVal) -> AVal:
        if isinstance(target, Array):
            if op is ast.MatMult:
                raise Unsupported("`@=`")
            function, ufunc = OPERATORS[op]
            return ufuncs.apply(t, ufunc, [target, operand], out=target, by_operator=function)
        if isinstance(target, list | dict) or (isinstance(target, Outside) and not _is_outside_tuple(target)):
            if type(target) is not list or op is not ast.Add or not isinstance(operand, list | tuple):
                raise Unsupported(outside.unfit("an in-place operator on {}", target))
            t.heap.will_mutate(target)
            target += operand
            return target
        return _operate(t, op, target, operand)

    return joins.distribute(t, one_case, target, operand)


def _is_outside_tuple(value: Outside) -> bool:
    return outside.is_sequence(value) and isinstance(value.source.value, tuple)


def _operate(t: Trace, op: AVal, *operands: AVal) -> AVal:
    function, ufunc = OPERATORS[op]
    operands = tuple(t.hints.settled(outside.opened(t, operand)) for operand in operands)
    kinds = [kind_of(operand) for operand in operands]
    if op is ast.Invert and kinds == [bool] and sys.version_info >= (3, 12):
        raise Unsupported("`~` on a Python bool, which this Python warns of")
    if complexes.handles(function, kinds):
        return complexes.operate(t, function, *operands)
    if all(kind in PYTHON_NUMBERS for kind in kinds):
        return numbers.operate(t, function, *operands)
    if all(kinds) or any(isinstance(operand, Array) for operand in operands):
        if ufunc is np.matmul:
            return products.multiply_matrices(t, *operands)
        return ufuncs.apply(t, ufunc, operands, by_operator=function)
    return _operate_on_objects(t, op, operands)


def _operate_on_objects(t: Trace, op: AVal, operands: tuple[AVal, ...]) -> AVal:
    function = OPERATORS[op][0]
    sequences = [isinstance(operand, tuple | list) for operand in operands]
    if op in (ast.Eq, ast.NotEq) and not is_concrete(operands):
        equal = _equal(t, *operands)
        return equal if op is ast.Eq else numbers.logical_not(t, truth(t, equal))
    if op not in (ast.Eq, ast.NotEq) and all(x is None or kind_of(x) for x in operands):
        raise WillRaise("an operator on None")
    if op is ast.Mult and any(sequences):
        operands = tuple(t.hints.pin(operand, "a number of repeats") for operand in operands)
    rearranges = (op is ast.Add and all(sequences)) or (
        op is ast.Mult and any(type(x) is int for x in operands) and any(sequences)
    )
    if not rearranges and (not is_concrete(operands) or any(isinstance(x, np.generic) for x in operands)):
        odd = next(operand for operand in operands if not kind_of(operand))
        raise Unsupported(outside.unfit("an operator on {}", odd))
    result = attempt(function, *operands)
    return t.heap.add(result) if isinstance(result, list | dict) else result


def _equal(t: Trace, left: AVal, right: AVal) -> AVal:
    is_none_or_text = any(x is None or type(x) is str for x in (left, right))
    if is_none_or_text and any(isinstance(x, Scalar) for x in (left, right)):
        return False
    if not (isinstance(left, tuple | list) and isinstance(right, tuple | list)):
        raise Unsupported(f"comparing {outside.describe(left)} with {outside.describe(right)}")
    if isinstance(left, list) != isinstance(right, list) or len(left) != len(right):
        return False
    if any(map(_may_be_nan, (*left, *right))):
        raise Unsupported("comparing sequences of floats, where a NaN may equal itself")
    if not left:
        return True
    first = truth(t, binary(t, ast.Eq, left[0], right[0]))
    return joins.branch(t, first, lambda: _equal(t, left[1:], right[1:]), lambda: False)


def _is(t: Trace, left: AVal, right: AVal) -> bool:
    if any(x is None or x is ... or kind_of(x) is bool or isinstance(x, type) for x in (left, right)):
        return left is right
    if any(kind_of(x) or isinstance(x, _HELD_BY_VALUE) for x in (left, right)):
        if any(isinstance(x, Array | Outside) for x in (left, right)):
            return False
        raise Unsupported("`is` between values whose identity Python does not define")
    if left is right:
        return True
    if isinstance(left, Outside) and isinstance(right, Outside):
        return t.guards.same_object(left.source, right.source)
    if isinstance(left, Array) and isinstance(right, Array):
        if any(arrays.is_carried(t, array) for array in (left, right)):
            raise Unsupported("`is` on an array that depends on a run-time loop or branch")
        sources = [
            source for source in t.inputs if any(t.wrapped.get(source) is array for array in (left, right))
        ]
        return len(sources) == 2 and t.guards.same_object(*sources)
    return False


def _is_nan(value: AVal) -> bool:
    return isinstance(value, float | complex | np.inexact) and bool(value != value)


def _may_be_nan(value: AVal) -> bool:
    return _is_nan(value) or (isinstance(value, Scalar) and np.dtype(value.kind).kind in "fc")


def _contains(t: Trace, container: AVal, item: AVal) -> AVal:
    if outside.is_dict(container):
        return outside.item(t, container, t.hints.pin(item, "a dict key")) is not MISSING
    container = outside.opened(t, container)
    if isinstance(container, dict):
        container = tuple(container)
    if _may_be_nan(item) and any(map(_is_nan, children(container))):
        raise Unsupported("looking for a float among NaNs, which are found by identity")
    if is_concrete((container, item)):
        return attempt(operator.contains, container, item)
    if isinstance(container, range) and container.step == 1 and numbers.is_integer(item):
        item = numbers.index(t, item)
        above = truth(t, binary(t, ast.GtE, item, container.start))
        return joins.branch(t, above, lambda: binary(t, ast.Lt, item, container.stop), lambda: False)
    if not isinstance(container, tuple | list) or any(
        isinstance(x, Scalar) and x.kind is not int for x in container
    ):
        raise Unsupported(outside.unfit("`in` on {}", container))
    if not container:
        return False
    if container[0] is item:
        return True
    first = truth(t, binary(t, ast.Eq, container[0], item))
    return joins.branch(t, first, lambda: True, lambda: _contains(t, container[1:], item))


def truth(t: Trace, value: AVal) -> bool | Value:
    if isinstance(value, tuple | list | dict):  # whatever unions it holds
        return bool(value)
    result = joins.distribute(t, lambda one: _truth(t, one), value)
    return t.ir(result) if isinstance(result, Scalar) else bool(result)


def _truth(t: Trace, value: AVal) -> AVal:
    if isinstance(value, Array):
        if any(isinstance(extent, int) and extent > 1 for extent in value.shape):
            raise WillRaise("the truth of an array of several elements")
        if any(extent != 1 for extent in value.shape):
            raise Unsupported("the truth of an array that may not have one element")
        value = arrays.element(t, value)
    if isinstance(value, Scalar):
        return numbers.is_nonzero(t, value)
    if outside.is_sequence(value) or outside.is_dict(value):
        return outside.length(t, value) > 0
    if isinstance(value, Outside):
        if any(outside.special_method(t, value, name) is not MISSING for name in ("__bool__", "__len__")):
            raise Unsupported(outside.unfit("the truth of {}", value))
        return True
    if isinstance(value, Lazy):
        raise Unsupported(Code.ITERATOR.of("the truth of a range, a view of a dict or an iterator"))
    return isinstance(value, Closure | Method) or attempt(bool, value)
