"""Reading the caller's world: arguments, globals, closures, attributes and containers."""

from __future__ import annotations

import abc
import enum
import functools
import types
import typing
from collections import defaultdict
from typing import Any

import numpy as np

from jitmlir.ir import affine
from jitmlir.ir import types as ir_types
from jitmlir.ir.types import INDEX
from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Reason, Unsupported, about
from jitmlir.tracing import extents, library, registry
from jitmlir.tracing.guards import Binding, Guard, Source, class_attribute
from jitmlir.tracing.hints import Hint
from jitmlir.tracing.objects import api
from jitmlir.tracing.registry import Rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    CONTAINERS,
    INT_MAX,
    INT_MIN,
    Array,
    AVal,
    Boxed,
    Encoded,
    Method,
    Outside,
    Scalar,
    attempt,
    children,
    class_of,
    is_numpy_number,
    is_plain_tuple,
    is_unknown,
)

#: The most items of one container that are each read and guarded.
MAX_ITEMS = 256

#: An int argument within this is compiled for as such, which proves most arithmetic on it safe.
_MODEST_INT = 2**40

#: Bits of an array's flags.
_WRITEABLE, _WARNS_ON_WRITE = 1 << 10, 1 << 31
_MAKERS = ("__new__", "__new_member__", "__init__", "__call__", "__init_subclass__")
_BY_IDENTITY = (type, types.ModuleType, np.ufunc, type(np.sum), enum.Enum, Rule, bool, type(None), type(...))


def wrap(t: Trace, source: Source) -> AVal:
    """What the tracer holds for an outside object, with the guards that make that sound."""
    if source not in t.wrapped:
        t.wrapped[source] = _wrap(t, source)
    return t.wrapped[source]


def _wrap(t: Trace, source: Source) -> AVal:
    value, guards = source.value, t.guards
    kind = type(value)
    if kind is np.ndarray or kind is np.memmap:
        return _wrap_array(t, source)
    if issubclass(kind, enum.Enum | type) and _has_operators(kind):  # which folding a constant would run
        guards.check("identity", source)
        return Outside(source)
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
    if kind in (np.datetime64, np.timedelta64):
        guards.check("unbox", source)
        dtype = guards.check("equality", guards.fetch(source, "attribute", "dtype"))
        return Encoded("ticks", Scalar(np.int64, t.input(source, INDEX, has_hint=False)), dtype)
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
    if (
        kind in CONTAINERS
        and t.lessons.uses_objects
        and (
            id(value) in t.lessons.real or source.name in t.lessons.varying or kind not in (list, tuple, dict)
        )
    ):
        t.lessons.declined_to_unroll |= source.name in t.lessons.varying
        if kind is defaultdict:
            guards.check("identity", guards.fetch(source, "attribute", "default_factory"))
        return Boxed(api.held(t, source), t.lessons.guess_from(value))
    if kind is tuple and len(value) <= MAX_ITEMS:
        return opened(t, Outside(source))
    if kind is types.BuiltinMethodType and _is_traced(method := _descriptor_of(value)):
        guards.check("identity", source)
        return Method(method, wrap(t, guards.constant(value.__self__)), value.__name__)
    if kind is types.MethodType:
        function, receiver = (wrap(t, guards.fetch(source, "attribute", n)) for n in ("__func__", "__self__"))
        return Method(function, receiver, getattr(value, "__name__", ""))
    return Outside(source)


def _has_operators(kind: type) -> bool:
    """Whether an enum or a metaclass has special methods of its own, other than to make objects."""
    return any(
        name.startswith("__")
        and name not in _MAKERS
        and type(member) is types.FunctionType
        and member.__module__ not in ("enum", "abc", "typing")
        for base in kind.__mro__
        for name, member in vars(base).items()
    )


def _descriptor_of(method: Any) -> object:
    """That of a bound method which is written in C."""
    owner = method.__self__
    found = class_attribute(type(owner), method.__name__)
    return found if type(found) is types.MethodDescriptorType and found.__get__(owner) == method else None


def _is_traced(method: object) -> bool:
    """Whether it is a method in C or Cython of a random generator, that has a rule or a composition."""
    if not str(getattr(method, "__qualname__", "")).startswith(("Random.", "RandomState.", "Generator.")):
        return False
    return bool(registry.find(method).rule or library.find(method).composition)


def _is_library_function(value: Any) -> bool:
    if type(value).__name__ == "cython_function_or_method":
        return str(value.__module__).startswith("numpy.random")
    if type(value) is types.BuiltinFunctionType:
        return isinstance(value.__self__, types.ModuleType | None)
    if type(value) is not types.FunctionType:
        return False
    return (value.__module__ or "").partition(".")[0] == "numpy" or registry.find(value).rule is not None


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
    how = _encoding(array)
    layout = None if how else extents.layout(t, source)
    if layout is None:
        t.guards.check("array", source)
    if how == "none":
        return Outside(source)
    dtype = np.dtype({"ticks": np.int64, "bytes": np.uint8}.get(how, array.dtype.type))
    shape, strides = layout or (array.shape, tuple(stride // dtype.itemsize for stride in array.strides))
    if how == "bytes":
        shape, strides = (*shape, array.itemsize), (*strides, 1)
    base = t.input(source, ir_types.memref(dtype, shape, strides))
    # NumPy warns of a write to what `broadcast_arrays` gives, and even of asking whether one is allowed.
    writeable = bool(array.flags.num & _WRITEABLE and not array.flags.num & _WARNS_ON_WRITE)
    if not how:
        return Array.of(base, dtype, writeable)
    model = Outside(source) if how == "mapped" else None
    return Encoded(how, Array.of(base, dtype, writeable, whole=False), array.dtype, model)


def _encoding(array: Any) -> Any:
    """The way in which it is `Encoded`; or "" if it need not be, or "none" if it cannot be."""
    dtype = array.dtype
    if type(array) is np.memmap:
        return "none" if unusual_array(array) else "mapped"
    if not unusual_array(array):
        return ""
    if dtype.metadata is not None or not dtype.isnative or dtype.hasobject or not dtype.itemsize:
        return "none"
    is_aligned = array.flags.aligned and not any(stride % array.itemsize for stride in array.strides)
    if dtype.kind in "mM" and is_aligned:
        return "ticks"
    is_record = dtype.names is not None and dtype.type is np.void
    return (
        "bytes"
        if is_record or dtype.kind in "mM" or (ir_types.is_supported(dtype) and dtype.kind != "c")
        else "none"
    )


def unusual_array(array: Any) -> str | None:
    if not ir_types.is_supported(array.dtype) or array.dtype.metadata is not None:
        return f"an array of dtype {array.dtype}"
    if not array.flags.aligned or any(stride % array.itemsize for stride in array.strides):
        return "an unaligned array"
    return None


def describe(value: AVal) -> str:
    if isinstance(value, Array):
        return "an array"
    if isinstance(value, Encoded):
        return "an np.memmap" if value.how == "mapped" else f"an array or a scalar of dtype {value.dtype}"
    if isinstance(value, Outside) and type(value.source.value) is np.ndarray:
        return unusual_array(value.source.value) or "an array"
    return f"a value of type {(class_of(value) or type(value)).__name__}"


def unfit(message: str, value: AVal) -> Reason:
    """Why a use of this value is not compiled. `message` has a place for its description."""
    text = message.format(describe(value))
    if isinstance(value, Encoded):
        return Code.ODD_ARRAY.of(text)
    if (kind := class_of(value)) is None:
        return Code.UNKNOWN_OBJECT.of() if is_unknown(value) else Code.NO_RULE.of(text)
    # `np.asarray` would make an array of one object from a sparse matrix, and would lose a mask.
    converts = hasattr(kind, "__array__") and not hasattr(kind, "filled")
    code = Code.ODD_ARRAY if kind is np.ndarray else Code.OBJECT if converts else Code.NO_RULE
    return about(kind, code.of(text))


def is_sequence(value: AVal) -> bool:
    return isinstance(value, Outside) and (
        type(value.source.value) is list or is_plain_tuple(type(value.source.value))
    )


def is_dict(value: AVal) -> bool:
    return isinstance(value, Outside) and type(value.source.value) is dict


def length(t: Trace, container: Outside) -> int:
    if is_dict(container):
        t.keys_read[container.source].add(None)
    return len(t.guards.check("length", container.source))


def item(t: Trace, container: Outside, key: AVal) -> AVal:
    """An item of a sequence or a dict, or `MISSING`."""
    source = container.source
    if is_dict(container):
        if type(key) not in (str, int):
            raise Unsupported(f"a dict key of type {type(key).__name__}")
        if t.shared.find(Binding(source, key, "item")):
            raise Unsupported("reading a global that is assigned here through its module's dict")
        t.keys_read[source].add(key)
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
        problem = Unsupported(Code.LIMIT.of(f"a container of more than {MAX_ITEMS} items"))
        raise problem.unless_real([id(value.source.value)])
    if is_dict(value):
        keys = t.guards.fetch(value.source, "keys")
        for position in range(len(keys.value)):  # or 2.0 would pass for 2
            t.guards.check("type", t.guards.fetch(keys, "list_item", position))
        return {key: item(t, value, key) for key in t.guards.check("equality", keys)}
    items = [item(t, value, position) for position in range(length(t, value))]
    return items if type(value.source.value) is list else tuple(items)


def is_subclass(t: Trace, kind: type, kinds: AVal) -> bool:
    """A class may be registered with an abstract one at any time, or not at all in another process."""

    def has_abstract(kinds: AVal) -> bool:
        parts = kinds if isinstance(kinds, tuple) else typing.get_args(kinds)
        return isinstance(kinds, abc.ABCMeta) or any(map(has_abstract, parts))

    answer = bool(attempt(issubclass, kind, kinds))
    if has_abstract(kinds):
        question = t.guards.constant(functools.partial(issubclass, kind, kinds), "issubclass")
        t.guards.check("identity", t.guards.fetch(question, "call"))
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


def bound(t: Trace, source: Source, instance: AVal, owner: type, name: str) -> AVal:
    """A class attribute, as its descriptor gives it."""
    kind = type(source.value)
    if kind in (classmethod, staticmethod):
        t.guards.check("type", source)
        function = wrap(t, t.guards.fetch(source, "attribute", "__func__"))
        return Method(function, owner, name) if kind is classmethod else function
    if instance is not None and kind is not types.FunctionType and _is_traced(source.value):
        return Method(t.guards.check("identity", source), instance, name)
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
        if _has_operators(owner):
            return wrap(t, t.guards.constant(owner[name]))
        return owner.__members__[name]
    if owner is object and registry.find(source.value).rule:
        return source.value
    if source.value is MISSING or hasattr(type(owner), name):
        raise Unsupported(f"{owner.__name__}.{name}")
    return bound(t, source, None, owner, name)


def special_method(t: Trace, kind: type, name: str) -> AVal:
    """What a class has by this name, or `MISSING`. A class can be changed too."""
    return t.guards.check("identity", t.guards.fetch(t.guards.constant(kind), "class_attribute", name))


def partial_parts(t: Trace, value: AVal) -> tuple[AVal, tuple[AVal, ...], dict[str, AVal]] | None:
    if not (isinstance(value, Outside) and type(value.source.value) is functools.partial):
        return None
    function, args, keywords = (
        wrap(t, t.guards.fetch(value.source, "attribute", n)) for n in ("func", "args", "keywords")
    )
    return function, opened(t, args), opened(t, keywords)


def is_own_attribute(t: Trace, instance: Outside, name: str) -> bool:
    """Whether setting the attribute to the object that it already holds does nothing."""
    guards, owner = t.guards, type(instance.source.value)
    in_class = guards.fetch(guards.constant(owner), "class_attribute", name).value
    if in_class is MISSING or type(in_class) is types.MemberDescriptorType:
        return True
    if hasattr(type(in_class), "__get__") or not owner.__dictoffset__:
        return False
    own = guards.fetch(guards.fetch(instance.source, "attribute", "__dict__"), "item", name)
    return guards.check("type", own) is not MISSING
