"""Reading the caller's world: arguments, globals, closures, attributes and containers."""

from __future__ import annotations

import abc
import enum
import functools
import types
import typing
from typing import Any

import numpy as np

from jitmlir.ir import affine
from jitmlir.ir import types as ir_types
from jitmlir.ir.types import INDEX
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Reason, Unsupported, about
from jitmlir.tracing import extents
from jitmlir.tracing.guards import Binding, Guard, Source
from jitmlir.tracing.hints import Hint
from jitmlir.tracing.registry import Rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    INT_MAX,
    INT_MIN,
    Array,
    AVal,
    Method,
    Outside,
    Scalar,
    attempt,
    children,
    is_numpy_number,
    is_plain_tuple,
)

#: The most items of one container that are each read and guarded.
MAX_ITEMS = 256

#: An int argument within this is compiled for as such, which proves most arithmetic on it safe.
_MODEST_INT = 2**40

#: Bits of an array's flags.
_WRITEABLE, _WARNS_ON_WRITE = 1 << 10, 1 << 31
_BY_IDENTITY = (type, types.ModuleType, np.ufunc, type(np.sum), enum.Enum, Rule, bool, type(None), type(...))
#: Those of slots, and of a named tuple's fields.
_PLAIN_DESCRIPTORS = (types.MemberDescriptorType, type(vars(Guard)["kind"]))


def wrap(t: Trace, source: Source) -> AVal:
    """What the tracer holds for an outside object, with the guards that make that sound."""
    if source not in t.wrapped:
        t.wrapped[source] = _wrap(t, source)
    return t.wrapped[source]


def _wrap(t: Trace, source: Source) -> AVal:
    value, guards = source.value, t.guards
    kind = type(value)
    if kind is np.ndarray:
        return _wrap_array(t, source)
    if value is MISSING or issubclass(kind, _BY_IDENTITY) or _is_library_function(value):
        return guards.check("identity", source)
    if source.path[0] == "constant" and kind in (int, float, complex):
        return value
    guards.check("type", source)
    if kind is int:
        return _wrap_int(t, source)
    if kind in (complex, np.complex64, np.complex128):
        return _wrap_complex(t, source)
    if kind is float or is_numpy_number(kind):
        guards.check("unbox", source)
        return Scalar(kind, t.input(source, ir_types.scalar(np.dtype(kind))))
    if kind in (str, bytes):
        return guards.check("equality", source)
    if kind is slice and all(type(part) in (int, type(None)) for part in children(value)):
        for name in ("start", "stop", "step"):  # or a float would pass for an int
            guards.check("type", guards.fetch(source, "attribute", name))
        return guards.check("equality", source)
    if issubclass(kind, np.dtype):
        if value.metadata is not None or value.fields or value.subdtype:  # `==` overlooks parts of these
            return guards.check("identity", source)
        guards.check("identity", guards.fetch(source, "attribute", "metadata"))
        return guards.check("equality", source)
    if kind is range:
        return range(
            *(
                t.hints.pin(wrap(t, guards.fetch(source, "attribute", n)), "")
                for n in ("start", "stop", "step")
            )
        )
    if kind is tuple and len(value) <= MAX_ITEMS:
        return opened(t, Outside(source))
    if kind is types.MethodType:
        function, receiver = (wrap(t, guards.fetch(source, "attribute", n)) for n in ("__func__", "__self__"))
        return Method(function, receiver, getattr(value, "__name__", ""))
    return Outside(source)


def _is_library_function(value: Any) -> bool:
    if type(value) is types.BuiltinFunctionType:
        return isinstance(value.__self__, types.ModuleType | None)
    return type(value) is types.FunctionType and (value.__module__ or "").partition(".")[0] == "numpy"


def _wrap_int(t: Trace, source: Source) -> AVal:
    if not INT_MIN <= source.value <= INT_MAX:
        return t.guards.check("equality", source)
    t.guards.check("unbox", source)
    symbol = t.input(source, INDEX)
    low, high = (-_MODEST_INT, _MODEST_INT) if abs(source.value) <= _MODEST_INT else (INT_MIN, INT_MAX)
    if high != INT_MAX:
        t.guards.steps.append(Guard("within", source, (low, high)))
    symbol.lower, symbol.upper = (low,), (high,)
    return Scalar(int, affine.of(symbol))


def _wrap_complex(t: Trace, source: Source) -> Scalar:
    """Each part is an input of its own."""
    kind = type(source.value)
    sources = [t.guards.fetch(source, "attribute", name) for name in ("real", "imag")]
    with t.hints.in_prelude():
        value = t.b.elementwise("complex.create", [t.ir(wrap(t, one)) for one in sources], np.dtype(kind))
    t.hints[value] = Hint(source.value, frozenset(sources))
    return Scalar(kind, value)


def _wrap_array(t: Trace, source: Source) -> AVal:
    array = source.value
    for earlier in t.inputs:
        if earlier.value is array and earlier in t.wrapped:
            t.guards.same_object(source, earlier)
            return t.wrapped[earlier]
    layout = None if unusual_array(array) else extents.layout(t, source)
    if layout is None:
        t.guards.check("array", source)
        if unusual_array(array):
            return Outside(source)
        layout = array.shape, tuple(stride // array.itemsize for stride in array.strides)
    base = t.input(source, ir_types.memref(array.dtype, *layout))
    # NumPy warns of a write to what `broadcast_arrays` gives, and even of asking whether one is allowed.
    writeable = array.flags.num & _WRITEABLE and not array.flags.num & _WARNS_ON_WRITE
    return Array.of(base, np.dtype(array.dtype.type), bool(writeable))


def unusual_array(array: Any) -> str | None:
    if not ir_types.is_supported(array.dtype) or array.dtype.metadata is not None:
        return f"an array of dtype {array.dtype}"
    if not array.flags.aligned or any(stride % array.itemsize for stride in array.strides):
        return "an unaligned array"
    return None


def describe(value: AVal) -> str:
    if isinstance(value, Array):
        return "an array"
    if isinstance(value, Outside) and type(value.source.value) is np.ndarray:
        return unusual_array(value.source.value) or "an array"
    found = value.source.value if isinstance(value, Outside) else value
    return f"a value of type {type(found).__name__}"


def unfit(message: str, value: AVal) -> Reason:
    """Why a use of this value is not compiled. `message` has a place for its description."""
    text = message.format(describe(value))
    if not isinstance(value, Outside):
        return Code.NO_RULE.of(text)
    kind = type(value.source.value)
    return about(kind, (Code.ODD_ARRAY if kind is np.ndarray else Code.OBJECT).of(text))


def is_sequence(value: AVal) -> bool:
    return isinstance(value, Outside) and (
        type(value.source.value) is list or is_plain_tuple(type(value.source.value))
    )


def is_dict(value: AVal) -> bool:
    return isinstance(value, Outside) and type(value.source.value) is dict


def length(t: Trace, container: Outside) -> int:
    return len(t.guards.check("length", container.source))


def item(t: Trace, container: Outside, key: AVal) -> AVal:
    """An item of a sequence or a dict, or `MISSING`."""
    source = container.source
    if is_dict(container):
        if type(key) not in (str, int):
            raise Unsupported(f"a dict key of type {type(key).__name__}")
        if t.shared.find(Binding(source, key, "item")):
            raise Unsupported("reading a global that is assigned here through its module's dict")
        return wrap(t, t.guards.fetch(source, "item", key))
    size = length(t, container)
    if not -size <= key < size:
        return MISSING
    how = "list_item" if type(source.value) is list else "tuple_item"
    return wrap(t, t.guards.fetch(source, how, key % size))


def opened(t: Trace, value: AVal) -> AVal:
    """A copy of an outside sequence or dict, for reading. Anything else is itself."""
    if not (is_sequence(value) or is_dict(value)):
        return value
    if length(t, value) > MAX_ITEMS:
        raise Unsupported(Code.LIMIT.of(f"a container of more than {MAX_ITEMS} items"))
    if is_dict(value):
        keys = t.guards.fetch(value.source, "keys")
        for position in range(len(keys.value)):  # or 2.0 would pass for 2
            t.guards.check("type", t.guards.fetch(keys, "list_item", position))
        return {key: item(t, value, key) for key in t.guards.check("equality", keys)}
    items = [item(t, value, position) for position in range(length(t, value))]
    return items if type(value.source.value) is list else tuple(items)


def is_subclass(t: Trace, kind: type, kinds: AVal) -> bool:
    """An answer of no may change whenever a class is registered with an abstract one."""

    def has_abstract(kinds: AVal) -> bool:
        parts = kinds if isinstance(kinds, tuple) else typing.get_args(kinds)
        return isinstance(kinds, abc.ABCMeta) or any(map(has_abstract, parts))

    answer = bool(attempt(issubclass, kind, kinds))
    if not answer and has_abstract(kinds):
        t.guards.check("equality", t.guards.fetch(t.guards.constant(abc.get_cache_token), "call"))
    return answer


def binding(t: Trace, function: Source, name: str, is_global: bool) -> Binding:
    """Where a function finds a variable that is not its own."""
    guards, free = t.guards, function.value.__code__.co_freevars
    if name in free and not is_global:
        cell = guards.fetch(guards.fetch(function, "__closure__"), "tuple_item", free.index(name))
        return Binding(cell, name, "contents")
    namespace = guards.fetch(function, "__globals__")
    if type(guards.check("identity", namespace)) is not dict:
        raise Unsupported("globals that are not a plain dict")
    return Binding(namespace, name, "item")


def bound_to(t: Trace, variable: Binding) -> AVal:
    """Its value on entry, or `MISSING`."""
    return wrap(t, t.guards.fetch(variable.holder, *variable.fetch))


def _bound(t: Trace, source: Source, instance: AVal, owner: type, name: str) -> AVal:
    """A class attribute, as its descriptor gives it."""
    kind = type(source.value)
    if kind in (classmethod, staticmethod):
        t.guards.check("type", source)
        function = wrap(t, t.guards.fetch(source, "attribute", "__func__"))
        return Method(function, owner, name) if kind is classmethod else function
    found = wrap(t, source)
    if kind is types.FunctionType or hasattr(kind, "_jitmlir_function"):
        return found if instance is None else Method(found, instance, name)
    if hasattr(kind, "__get__"):
        raise Unsupported(about(owner, Code.NO_RULE.of(f"the descriptor {owner.__name__}.{name}")))
    return found


def type_attribute(t: Trace, owner: type, name: str) -> AVal:
    if name == "__name__":
        return owner.__name__
    source = t.guards.fetch(t.guards.constant(owner), "class_attribute", name)
    if isinstance(owner, enum.EnumType) and name in owner.__members__:
        return owner.__members__[name]
    if source.value is MISSING or hasattr(type(owner), name):
        raise Unsupported(f"{owner.__name__}.{name}")
    return _bound(t, source, None, owner, name)


def _class_of(instance: Outside) -> Any:
    return type(instance.source.value)


def special_method(t: Trace, instance: Outside, name: str) -> AVal:
    """What the object's class has by this name, or `MISSING`. A class can be changed too."""
    guards = t.guards
    return guards.check(
        "identity", guards.fetch(guards.constant(_class_of(instance)), "class_attribute", name)
    )


class Getter(Method):
    """A property, to be called for the attribute's value."""


def instance_attribute(t: Trace, instance: Outside, name: str) -> AVal:
    """The attribute, a `Getter` for it, or `MISSING`."""
    guards, owner = t.guards, _class_of(instance)
    getter = special_method(t, instance, "__getattribute__")
    if not any(getter is plain.__getattribute__ for plain in (object, tuple, types.SimpleNamespace)):
        raise Unsupported(unfit("an attribute of {}", instance))
    in_class = guards.fetch(guards.constant(owner), "class_attribute", name)
    descriptor = type(in_class.value)
    if descriptor is property:
        guards.check("identity", in_class)
        return Getter(wrap(t, guards.constant(in_class.value.fget)), instance, name)
    guards.check("type", in_class)
    if descriptor in _PLAIN_DESCRIPTORS or not hasattr(descriptor, "__get__"):
        found = wrap(t, guards.fetch(instance.source, "attribute", name))
        if found is MISSING and special_method(t, instance, "__getattr__") is not MISSING:
            raise Unsupported(f"{owner.__name__}.__getattr__")
        return found
    if owner.__dictoffset__ and not hasattr(descriptor, "__set__"):
        own = guards.fetch(instance.source, "attribute", "__dict__")
        shadow = wrap(t, guards.fetch(own, "item", name))
        if shadow is not MISSING:
            return shadow
    return _bound(t, in_class, instance, owner, name)


def partial_parts(t: Trace, value: AVal) -> tuple[AVal, tuple[AVal, ...], dict[str, AVal]] | None:
    if not (isinstance(value, Outside) and type(value.source.value) is functools.partial):
        return None
    function, args, keywords = (
        wrap(t, t.guards.fetch(value.source, "attribute", n)) for n in ("func", "args", "keywords")
    )
    return function, opened(t, args), opened(t, keywords)


def is_own_attribute(t: Trace, instance: AVal, name: str) -> bool:
    """Whether setting the attribute to the object that it already holds does nothing."""
    if not isinstance(instance, Outside):
        return isinstance(instance, Array) and name in ("real", "imag")
    guards, owner = t.guards, _class_of(instance)
    setter = special_method(t, instance, "__setattr__")
    if setter not in (object.__setattr__, types.SimpleNamespace.__setattr__):
        return False
    in_class = guards.fetch(guards.constant(owner), "class_attribute", name).value
    if type(in_class) is types.MemberDescriptorType:
        return True
    if hasattr(type(in_class), "__get__") or not owner.__dictoffset__:
        return False
    own = guards.fetch(guards.fetch(instance.source, "attribute", "__dict__"), "item", name)
    return guards.check("type", own) is not MISSING
