"""Python's built-in functions of types, attributes and numbers."""

from __future__ import annotations

import ast
import copy
import functools
import operator
from collections.abc import Callable
from typing import NoReturn

import numpy as np

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.tracing import constants, joins, outside, prelude
from jitmlir.tracing.numpy import arrays, creation, selection
from jitmlir.tracing.objects import attributes, boxing, containers, instances
from jitmlir.tracing.python import interpreter, numbers, objects, operators
from jitmlir.tracing.registry import rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    PYTHON_NUMBERS,
    Array,
    AVal,
    Boxed,
    Closure,
    Encoded,
    Instance,
    Lazy,
    Method,
    Number,
    Outside,
    Reference,
    Scalar,
    attempt,
    class_of,
    kind_of,
    python_type,
)

# Types


rule(type)(lambda t, value, /: python_type(value))
rule(np.isscalar)(
    lambda t, element: np.isscalar(python_type(element)()) if kind_of(element) else _is_text(element)
)


def _is_text(value: AVal) -> bool:
    if isinstance(value, Reference | Encoded):
        raise Unsupported(outside.unfit("np.isscalar of {}", value))
    return np.isscalar(value)


@rule(isinstance)
def isinstance_(t: Trace, value: AVal, kinds: AVal, /) -> bool:
    kinds = constants.constant(t, kinds, "a type")
    actual = python_type(value)
    if isinstance(value, Outside) and isinstance(value.source.value, kinds) != issubclass(actual, kinds):
        raise Unsupported("isinstance of an object that poses as another class")
    if (
        isinstance(value, Boxed | Instance)
        and outside.special_method(t, actual, "__class__") is not vars(object)["__class__"]
    ):
        raise Unsupported("isinstance of an object that poses as another class")
    for kind in kinds if isinstance(kinds, tuple) else (kinds,):
        checker = type(kind).__instancecheck__.__qualname__.partition(".")[0]
        if checker not in ("type", "ABCMeta", "UnionType") and kind is not np.dtype:
            raise Unsupported("isinstance of a class with a check of its own")
    return outside.is_subclass(t, actual, kinds)


@rule(issubclass)
def issubclass_(t: Trace, kind: AVal, kinds: AVal, /) -> bool:
    kind, kinds = constants.constant(t, (kind, kinds), "a type")
    for one in kinds if isinstance(kinds, tuple) else (kinds,):
        if type(one).__subclasscheck__.__qualname__.partition(".")[0] not in ("type", "ABCMeta", "UnionType"):
            raise Unsupported("issubclass of a class with a check of its own")
    return outside.is_subclass(t, kind, kinds)


@rule(callable)
def callable_(t: Trace, value: AVal, /) -> bool:
    if isinstance(value, Reference):
        return outside.special_method(t, python_type(value), "__call__") is not MISSING
    return isinstance(value, Closure | Method) or callable(value)


def _attribute_name(name: AVal) -> str:
    if type(name) is not str:
        raise Unsupported("an attribute's name that is not a constant string")
    return name


@rule(getattr, takes_unions=True)
def getattr_(t: Trace, owner: AVal, name: AVal, default: AVal = MISSING, /) -> AVal:
    def one_case(owner: AVal) -> AVal:
        if default is MISSING:
            return objects.attribute(t, owner, _attribute_name(name))
        t.frame.calling = None  # Python would have to catch the error
        if instances.is_instance(owner) and isinstance(owner := attributes.routed(t, owner, name), Boxed):
            has_it = numbers.condition(t, attributes.has(t, owner, _attribute_name(name)))
            return joins.branch(
                t, has_it, lambda: boxing.unbox(t, attributes.get(t, owner, name)), lambda: default
            )
        found = objects.find_attribute(t, owner, _attribute_name(name))
        return default if found is MISSING else found

    return objects.each_case(t, owner, one_case, t.frame.calling)


@rule(hasattr)
def hasattr_(t: Trace, owner: AVal, name: AVal, /) -> AVal:
    if isinstance(owner, Encoded) and owner.how == "mapped":
        raise Unsupported(outside.unfit("hasattr of {}", owner))
    if isinstance(owner, Array | Scalar | Encoded) or containers.is_real(owner):
        return bool(attempt(hasattr, python_type(owner), name))
    if isinstance(owner, type) and outside.special_method(t, owner, _attribute_name(name)) is not MISSING:
        return True
    if isinstance(owner, Reference) and isinstance(owner := attributes.routed(t, owner, name), Boxed):
        return attributes.has(t, owner, _attribute_name(name))
    return getattr_(t, owner, name, Lazy) is not Lazy


@rule(setattr, takes_unions=True)
def setattr_(t: Trace, owner: AVal, name: AVal, value: AVal, /) -> None:
    objects.set_attribute(t, owner, _attribute_name(name), value, None)


@rule(object.__setattr__, takes_unions=True)
def set_by_object(t: Trace, owner: AVal, name: AVal, value: AVal, /) -> None:
    t.frame.calling = None
    attributes.put(t, owner, _attribute_name(name), value, by_object=True)


rule(object.__init__)(lambda t, instance, /: None)


@rule(super)
def super_(t: Trace, *arguments: AVal) -> Lazy:
    receiver = t.frame.definition.receiver
    if not arguments and receiver and t.frame.parent is None:
        arguments = (interpreter.variable(t, "__class__"), interpreter.variable(t, receiver))
    if len(arguments) != 2 or not (isinstance(arguments[0], type) and instances.is_instance(arguments[1])):
        raise Unsupported("super() other than in a plain method")
    return Lazy(super, *arguments)


@rule(copy.copy, copy.deepcopy)
def copy_(t: Trace, x: AVal) -> AVal:
    if isinstance(x, Array):
        return creation.copy(t, x)
    if not (kind_of(x) or x is None or type(x) is str):
        raise Unsupported(outside.unfit("a copy of {}", x))
    return x


# Numbers


def plain_number(t: Trace, value: AVal) -> AVal:
    """What converting to a Python number starts from."""
    numbers.refuse_complex(value)
    if isinstance(value, Array) and not value.ndim:
        return arrays.element(t, value)
    if not kind_of(value) and type(value) is not str:
        raise Unsupported(outside.unfit("{} as a number", value))
    return value


rule(bool)(lambda t, value=False, /: numbers.boolean(operators.truth(t, value)))
rule(int)(lambda t, value=0, /: numbers.to_int(t, plain_number(t, value)))
rule(abs)(lambda t, value, /: operators.unary(t, abs, value, t.frame.calling))
rule(pow)(lambda t, base, exp: operators.binary(t, ast.Pow, base, exp))
rule(divmod)(lambda t, x, y, /: (operators.binary(t, ast.FloorDiv, x, y), operators.binary(t, ast.Mod, x, y)))
rule(operator.index)(lambda t, value, /: numbers.index(t, value))


@rule(float)
def float_(t: Trace, value: AVal = 0.0, /) -> AVal:
    if method := instances.method(t, class_of(value), "__float__"):
        value = instances.call_method(t, method, [value], t.frame.calling, instances.as_float)
        if kind_of(value) is not float:
            raise Unsupported("a `__float__` that may give something else")
    return numbers.as_float(t, plain_number(t, value))


def _operator(op: type, t: Trace, /, *operands: AVal) -> AVal:
    operate: Callable[..., AVal] = operators.binary if len(operands) == 2 else operators.unary
    return operate(t, op, *operands, t.frame.calling)


for _op, (_function, _) in operators.OPERATORS.items():
    if _op is not abs:
        rule(_function)(functools.partial(_operator, _op))


@rule(round)
def round_(t: Trace, number: Number, ndigits: AVal = None) -> AVal:
    if kind_of(number) in (None, np.bool_):
        raise Unsupported(outside.unfit("round of {}", number))
    if ndigits is None:
        return numbers.to_int(t, number, round)
    if kind_of(number) in PYTHON_NUMBERS:
        return constants.fold(t, round, (number, ndigits), {})
    return selection.round_(t, number, ndigits)


rule(prelude.by_types)(lambda t, function, /, *args: t.call(t, function, args, {}))


@rule(prelude.either)
def either(t: Trace, condition: AVal, if_true: AVal, if_false: AVal) -> AVal:
    def build(condition: AVal, x: AVal, y: AVal) -> AVal:
        return numbers.select(t, t.ir(condition), x, y)

    return numbers.computed(t, prelude.either, (condition, if_true, if_false), build)


@rule(prelude.leave_to, takes_unions=True)
def leave_to(t: Trace, function: AVal, /, *args: AVal, **kwargs: AVal) -> NoReturn:
    name = (function.source.value if isinstance(function, Outside) else function).__name__
    may_be_rare = t.conditions or (t.frame.returns and t.frame.returns.edges)
    raise (WillRaise if may_be_rare else Unsupported)(f"{name} with these arguments")
