"""Python's operators, sent to NumPy's rules, to those of Python numbers, or to Python itself."""

from __future__ import annotations

import ast
import operator
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitmlir.ir.core import Value
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, NeedsConstant, Unsupported, WillRaise
from jitmlir.tracing import exits, joins, outside, registry
from jitmlir.tracing.numpy import arrays, encoded, products, ufuncs
from jitmlir.tracing.objects import api, boxing, containers, instances, rows, streams
from jitmlir.tracing.python import complexes, numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    CONTAINERS,
    PYTHON_NUMBERS,
    Array,
    AVal,
    Boxed,
    Closure,
    Encoded,
    Generator,
    Instance,
    Lazy,
    Method,
    Outside,
    Reference,
    Rows,
    Scalar,
    Union,
    attempt,
    children,
    class_of,
    integer,
    is_concrete,
    is_unknown,
    kind_of,
    python_type,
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


#: CPython has one object for each of these, and its `random` relies on that.
_SHARED_INTS = range(-5, 257)

#: The tracer keeps what these are equal to, and not which objects they are.
_HELD_BY_VALUE = (str, bytes, tuple, range, slice, Method, np.dtype)


_ORDERINGS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)

#: A list that is repeated to more items than this is made at run time.
_LONGEST_REPEAT = 64


def unary(t: Trace, op: AVal, operand: AVal, node: ast.AST | None = None) -> AVal:
    """`node` is what the result stands for, should Python take over inside a special method."""
    return joins.distribute(t, lambda one: _operate(t, op, (one,), node), operand)


def binary(t: Trace, op: type, left: AVal, right: AVal, node: ast.AST | None = None) -> AVal:
    if op in (ast.In, ast.NotIn) and (containers.is_real(right) or isinstance(right, Rows)):
        found = (
            rows.contains(t, right, left) if isinstance(right, Rows) else containers.contains(t, right, left)
        )
        return found if op is ast.In else numbers.logical_not(t, truth(t, found))

    def one_case(left: AVal, right: AVal) -> AVal:
        if op in (ast.Is, ast.IsNot):
            if kind_of(left) is kind_of(right) is bool:
                return numbers.operate(t, operator.eq if op is ast.Is else operator.ne, left, right)
            is_same = _is_same_object(t, left, right)
            return numbers.boolean(is_same) if op is ast.Is else numbers.logical_not(t, is_same)
        if op in (ast.In, ast.NotIn):
            with containers.unless_real(t, right):
                found = _contains(t, right, left)
            return found if op is ast.In else numbers.logical_not(t, truth(t, found))
        return _operate(t, op, (left, right), node)

    return joins.distribute(t, one_case, left, right)


def in_place(t: Trace, op: type, target: AVal, operand: AVal, node: ast.AST | None = None) -> AVal:
    def one_case(target: AVal, operand: AVal) -> AVal:
        if isinstance(target, Encoded) and isinstance(target.storage, Array):
            return encoded.update(t, target, lambda numbers: one_case(numbers, operand))
        if isinstance(target, Array):
            if op is ast.MatMult:
                raise Unsupported("`@=`")
            function, ufunc = OPERATORS[op]
            return ufuncs.apply(
                t, ufunc, [target, encoded.decoded(t, operand)], out=target, by_operator=function
            )
        if not containers.is_at_trace_time(target):
            return _operate(t, op, (target, operand), node, in_place=True)
        with containers.unless_real(t, target):
            if type(target) is not list or op is not ast.Add or not isinstance(operand, list | tuple):
                raise Unsupported(outside.unfit("an in-place operator on {}", target))
            t.heap.will_mutate(target)
        target += operand
        return target

    if containers.is_at_trace_time(target) or isinstance(
        target, Reference
    ):  # which unions in it do not change
        return (
            joins.each_case(t, operand, lambda one: one_case(target, one))
            if isinstance(operand, Union)
            else one_case(target, operand)
        )
    return joins.distribute(t, one_case, target, operand)


def _operate(
    t: Trace, op: AVal, operands: tuple[AVal, ...], node: ast.AST | None, in_place: bool = False
) -> AVal:
    function, ufunc = OPERATORS[op]
    if unboxed := [operand for operand in operands if isinstance(operand, Rows)]:
        raise rows.must_be_real(*unboxed)
    if any(isinstance(operand, Encoded) for operand in operands):
        by_operator = registry.Rule(lambda t, *plain: _operate(t, op, plain, None))
        return encoded.call(t, by_operator, ufunc.__name__, operands, {}, is_ufunc=True)
    if any(map(instances.is_instance, operands)):
        return _operate_on_instances(t, op, operands, node, in_place)
    if any(isinstance(x, Boxed) for x in operands) and not any(
        isinstance(x, Array | np.generic) for x in operands
    ):
        return _operate_on_real(t, op, operands, in_place)
    if op is ast.Mult and any(type(operand) is list for operand in operands):
        _refuse_long_repeat(t, *sorted(operands, key=lambda operand: type(operand) is not list))
    operands = tuple(t.hints.settled(outside.opened(t, operand)) for operand in operands)
    kinds = [kind_of(operand) for operand in operands]
    if op is ast.Invert and kinds == [bool] and sys.version_info >= (3, 12):
        raise Unsupported("`~` on a Python bool, which this Python warns of")
    if complexes.handles(function, kinds):
        return complexes.operate(t, function, *operands)
    if all(kind in PYTHON_NUMBERS for kind in kinds):
        return numbers.operate(t, function, *operands)
    # A NumPy scalar makes an array of a list, unless the list could be repeated.
    has_list = any(type(operand) in (list, tuple) for operand in operands) and op in (
        ast.Add,
        ast.Sub,
        ast.Div,
    )
    converts = has_list and not in_place and any(kind not in (None, *PYTHON_NUMBERS) for kind in kinds)
    if all(kinds) or converts or any(isinstance(operand, Array) for operand in operands):
        if ufunc is np.matmul:
            return products.multiply_matrices(t, *operands)
        return ufuncs.apply(t, ufunc, operands, by_operator=function)
    return _operate_on_objects(t, op, operands)


def _operate_on_instances(
    t: Trace, op: AVal, operands: tuple[AVal, ...], node: ast.AST | None, in_place: bool
) -> AVal:
    result = instances.operate(t, OPERATORS[op][0], operands, node, in_place)
    is_plain = all(instances.is_instance(x) or x is None or kind_of(x) or type(x) is str for x in operands)
    if result is MISSING and op in (ast.Eq, ast.NotEq) and is_plain:
        return binary(t, ast.Is if op is ast.Eq else ast.IsNot, *operands)
    if result is MISSING:
        raise Unsupported(outside.unfit("an operator on {}", next(filter(instances.is_instance, operands))))
    return result


def _operate_on_real(t: Trace, op: AVal, operands: tuple[AVal, ...], in_place: bool) -> AVal:
    odd = [x for x in operands if isinstance(x, Boxed) and class_of(x) not in (*CONTAINERS, str)]
    if odd or len(operands) == 1 or any(kind_of(x) not in (None, *PYTHON_NUMBERS) for x in operands):
        raise Unsupported(outside.unfit("an operator on {}", (odd or operands)[0]))
    return containers.operate(t, OPERATORS[op][0], operands[0], operands[1], in_place)


def _refuse_long_repeat(t: Trace, items: list[AVal], count: AVal) -> None:
    if kind_of(count) is int and t.may_leave_to_run_time and (remedy := containers.remedy(t, items)):
        hint = t.hints.of(count)
        if hint is None or hint.value * len(items) > _LONGEST_REPEAT:
            t.lessons.declined_to_unroll = True
            raise NeedsConstant("a number of repeats that is only known at run time").unless_real(remedy)


def _ordered(t: Trace, op: type, left: Sequence[AVal], right: Sequence[AVal]) -> AVal:
    """Sequences are ordered by the first items that differ. A NaN differs from all but its very self."""
    if not (left and right):
        return OPERATORS[op][0](len(left), len(right))
    if _may_be_nan(left[0]) and _may_be_nan(right[0]):
        nans = [t.condition(truth(t, binary(t, ast.NotEq, x, x))) for x in (left[0], right[0])]
        exits.side_exit_if(t, t.b.elementwise("np.logical_and", nans), "ordering sequences that hold NaNs")
    is_equal = left[0] is right[0] or truth(t, binary(t, ast.Eq, left[0], right[0]))
    return joins.branch(
        t, is_equal, lambda: _ordered(t, op, left[1:], right[1:]), lambda: binary(t, op, left[0], right[0])
    )


def _operate_on_objects(t: Trace, op: AVal, operands: tuple[AVal, ...]) -> AVal:
    function = OPERATORS[op][0]
    sequences = [isinstance(operand, tuple | list) for operand in operands]
    if (
        op in _ORDERINGS
        and all(sequences)
        and type(operands[0]) is type(operands[1])
        and not is_concrete(operands)
    ):
        return _ordered(t, op, *operands)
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


def _is_same_object(t: Trace, left: AVal, right: AVal) -> bool | Value:
    pair = (left, right)
    if all(kind_of(x) is int and (hint := t.hints.of(x)) and hint.value in _SHARED_INTS for x in pair):
        return bool(t.hints.pin(left, "") == t.hints.pin(right, ""))
    if any(isinstance(x, Instance) for x in pair):
        if (
            left is not right
            and all(isinstance(x, Instance) for x in pair)
            and left.kin
            and left.kin is right.kin
        ):
            raise t.heap.unless_real(Unsupported("`is` on objects that depend on the path"), *left.kin)
        return left is right
    if any(isinstance(x, Boxed) for x in pair):
        is_known = not any(map(is_unknown, pair))
        if any(isinstance(x, list | dict | Closure) for x in pair) or (
            is_known and python_type(left) is not python_type(right)
        ):
            return False
        if not any(
            isinstance(x, _HELD_BY_VALUE) or kind_of(x) not in (None, bool) or class_of(x) in (str, tuple)
            for x in pair
        ):
            return api.is_same(t, boxing.box(t, left), boxing.box(t, right))
        raise Unsupported("`is` between values whose identity Python does not define")
    return _is(t, left, right)


def _is(t: Trace, left: AVal, right: AVal) -> bool:
    if any(x is None or x is ... or kind_of(x) is bool or isinstance(x, type) for x in (left, right)):
        return left is right
    if any(kind_of(x) or isinstance(x, _HELD_BY_VALUE) for x in (left, right)):
        if any(isinstance(x, Array | Outside) for x in (left, right)):
            return False
        raise Unsupported("`is` between values whose identity Python does not define")
    if left is right:
        return True
    if any(isinstance(x, Encoded) for x in (left, right)):
        raise Unsupported(outside.unfit("`is` on {}", left if isinstance(left, Encoded) else right))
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
    if containers.is_real(container):
        return containers.contains(t, container, item)
    if method := instances.method(t, class_of(container), "__contains__"):
        return numbers.boolean(truth(t, instances.call_method(t, method, [container, item], None)))
    if streams.is_long(container) and isinstance(container, Outside) and t.may_leave_to_run_time:
        return containers.contains(t, containers.for_reading(t, container), item)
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


def truth(t: Trace, value: AVal, node: ast.AST | None = None) -> bool | Value:
    """`node` is the expression that gave the value, if nothing but its truth matters."""
    if isinstance(value, tuple | list | dict):  # whatever unions it holds
        return bool(value)
    result = joins.distribute(t, lambda one: _truth(t, one, node), value)
    return t.ir(result) if isinstance(result, Scalar) else bool(result)


def _truth(t: Trace, value: AVal, node: ast.AST | None) -> AVal:
    if instances.is_instance(value):
        return instances.truth(t, value, node)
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
    if (streams.is_stream(value) and hasattr(python_type(value), "__len__")) or class_of(value) is str:
        return numbers.operate(t, operator.gt, integer(containers.length(t, value)), 0)
    if isinstance(value, Rows):
        return numbers.operate(t, operator.gt, integer(rows.length(t, value)), 0)
    if isinstance(value, Reference):
        kind = python_type(value)
        if any(outside.special_method(t, kind, name) is not MISSING for name in ("__bool__", "__len__")):
            raise Unsupported(outside.unfit("the truth of {}", value))
        return True
    if isinstance(value, Encoded):
        raise Unsupported(outside.unfit("the truth of {}", value))
    if isinstance(value, Lazy):
        raise Unsupported(Code.ITERATOR.of("the truth of a range, a view of a dict or an iterator"))
    return isinstance(value, Closure | Method | Generator) or attempt(bool, value)
