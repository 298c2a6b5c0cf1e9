"""Users' classes: their constructors, and the methods behind operators."""

from __future__ import annotations

import _random
import abc
import ast
import operator
import types
from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import exits, outside, prelude
from jitmlir.tracing.objects import api
from jitmlir.tracing.python import integers, numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    INT_MAX,
    PYTHON_NUMBERS,
    Array,
    AVal,
    Boxed,
    Instance,
    Outside,
    Union,
    class_of,
    is_users_class,
    kind_of,
    python_type,
)

_REFLECTED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le", "eq": "eq", "ne": "ne"}
_LOOKS_LIKE_AN_ARRAY = (
    "__array__",
    "__array_ufunc__",
    "__array_priority__",
    "__array_interface__",
    "__getitem__",
)


def is_instance(value: AVal) -> bool:
    return (kind := class_of(value)) is not None and is_users_class(kind)


def can_construct(t: Trace, kind: AVal) -> bool:
    if not (isinstance(kind, type) and is_users_class(kind) and type(kind) in (type, abc.ABCMeta)):
        return False
    new, finaliser = (outside.special_method(t, kind, name) for name in ("__new__", "__del__"))
    is_plain = new in (object.__new__, _random.Random.__new__) or kind is types.SimpleNamespace
    return is_plain and finaliser is MISSING and not getattr(kind, "__abstractmethods__", None)


def allocate(t: Trace, kind: type) -> Instance | Boxed:
    """An object with no attributes yet. It is real if an earlier trace found that it must be."""
    site = t.site(t.frame.calling), kind
    if site in t.lessons.real or issubclass(kind, _random.Random):
        made = api.apply(t, kind.__new__, api.constant(t, kind), compares=False)
        return Boxed(made, t.lessons.guess(kind), is_ours=True)
    instance = t.heap.add(Instance(kind, {}))
    t.heap.sites[id(instance)] = {site}
    return instance


def method(t: Trace, kind: type | None, name: str) -> AVal:
    """A special method that a class of the user's has in Python, or None if it has only `object`'s."""
    if kind is None or not is_users_class(kind):
        return None
    found = outside.special_method(t, kind, name)
    if found is MISSING or found is getattr(object, name, MISSING):
        return None
    if t.frame.is_in_library or not (
        type(found) is types.FunctionType or hasattr(found, "_jitmlir_function")
    ):
        raise Unsupported(f"{kind.__name__}.{name}")
    return Outside(t.guards.constant(found))


def call_method(t: Trace, function: Outside, args: Sequence[AVal], node: ast.AST | None, *then: AVal) -> AVal:
    """Python can take over inside it if there is a `node` that the result stands for, once through `then`."""
    t.frame.calling = node
    with t.frame.passing_through(*then) if then else nullcontext():
        return t.call(t, function, args, {})


# What Python does with the results of special methods.


def initialised(instance: object, result: object) -> object:
    if result is not None:
        raise TypeError(f"__init__() should return None, not '{type(result).__name__}'")
    return instance


def _as_truth(result: object) -> bool:
    return bool(type("instance", (), {"__bool__": lambda self: result})())


def _as_length(result: object) -> int:
    return len(type("instance", (), {"__len__": lambda self: result})())


def as_float(result: object) -> float:
    return float(type("instance", (), {"__float__": lambda self: result})())


def as_iterator(result: object) -> object:
    return iter(type("instance", (), {"__iter__": lambda self: result})())


def _unless_declined(name: str, operands: Sequence[object], others: Sequence[Any], result: object) -> object:
    for function, args in others:
        result = function(*args) if result is NotImplemented else result
    if result is NotImplemented and name not in ("eq", "ne") and len(operands) == 2:
        raise TypeError(
            f"unsupported operand types for {name}: {', '.join(type(x).__name__ for x in operands)}"
        )
    return (
        (operands[0] is operands[1]) == (name == "eq")
        if result is NotImplemented and name in ("eq", "ne")
        else result
    )


def length(t: Trace, instance: AVal, node: ast.AST | None) -> AVal:
    """`len`, or None if the class has no such method."""
    if (found := method(t, class_of(instance), "__len__")) is None:
        return None
    count = numbers.index(t, call_method(t, found, [instance], node, _as_length))
    exits.raise_if(t, integers.outside_of(t, numbers.extent(t, count), 0, INT_MAX), _as_length, -1)
    return count


def truth(t: Trace, instance: AVal, node: ast.AST | None) -> AVal:
    if found := method(t, class_of(instance), "__bool__"):
        if kind_of(answer := call_method(t, found, [instance], node, _as_truth)) is not bool:
            raise Unsupported("a `__bool__` that may give something else")
        return answer
    return True if (count := length(t, instance, node)) is None else numbers.operate(t, operator.ne, count, 0)


def _declines(result: AVal) -> bool:
    def is_it(value: AVal) -> bool:
        return isinstance(value, Outside) and value.source.value is NotImplemented

    if isinstance(result, Union) and any(is_it(case) for _, case in result.cases()):
        raise Unsupported("an operator that may or may not be implemented, by the data")
    return is_it(result)


def operate(
    t: Trace, function: AVal, operands: Sequence[AVal], node: ast.AST | None, in_place: bool = False
) -> AVal:
    """An operator, one of whose operands is an instance. Gives `MISSING` if no class has a method for it."""
    name, left, right = function.__name__.rstrip("_"), operands[0], operands[-1]
    ours, theirs = class_of(left), class_of(right)
    reflected = f"__{_REFLECTED.get(name, 'r' + name)}__"
    defers = isinstance(left, Array) and name in ("matmul", "mul") and _outranks_arrays(t, right)
    if ours is None and not (defers or kind_of(left) or left is None or type(left) is str):
        raise Unsupported(outside.unfit("an operator on {}", right))
    if ours is None and kind_of(left) not in (None, *PYTHON_NUMBERS):
        left = _as_numpy_passes_it(t, left, python_type(right), name)
    has_priority = (
        ours and theirs and ours is not theirs and issubclass(theirs, ours) and method(t, theirs, reflected)
    )
    if has_priority and (
        name in _REFLECTED or getattr(theirs, reflected) is not getattr(ours, reflected, None)
    ):
        raise Unsupported("an operator whose right operand is of a subclass of the left's")
    ways = [(ours, f"__i{name}__", operands)] * in_place + [(ours, f"__{name}__", operands)]
    if len(operands) == 2 and (ours is not theirs or name in _REFLECTED):
        ways.append((theirs, reflected, (right, left)))
    found = [pair for kind, special, args in ways if (pair := _way(t, kind, special, tuple(args)))]
    for position, (function, args) in enumerate(found):
        then = _unless_declined, name, tuple(operands), tuple(found[position + 1 :])
        if not _declines(result := call_method(t, function, args, node, *then)):
            return result
    return MISSING


def _outranks_arrays(t: Trace, instance: AVal) -> bool:
    """Whether an array leaves a product to it, as to a sparse matrix."""
    kind = python_type(instance)
    priority, protocol = (
        outside.special_method(t, kind, f"__array_{name}__") for name in ("priority", "ufunc")
    )
    is_scipys = kind.__module__.startswith("scipy.sparse.")  # whose instances have no priorities of their own
    return is_scipys and protocol is MISSING and type(priority) is float and priority > 0


def _way(
    t: Trace, kind: type | None, name: str, args: tuple[AVal, ...]
) -> tuple[Outside, tuple[AVal, ...]] | None:
    if found := method(t, kind, name):
        return found, args
    equal = method(t, kind, "__eq__") if name == "__ne__" else None
    return equal and (Outside(t.guards.constant(prelude.unequal)), (equal, *args))


def _as_numpy_passes_it(t: Trace, number: AVal, kind: type, name: str) -> AVal:
    """A NumPy scalar puts an object in an array, and then hands the operator a Python number."""
    hooks = (outside.special_method(t, kind, hook) for hook in _LOOKS_LIKE_AN_ARRAY)
    if name in _REFLECTED or any(hook is not MISSING for hook in hooks):
        raise Unsupported(f"an operator between a NumPy scalar and a {kind.__name__}")
    return numbers.as_python(t, number)
