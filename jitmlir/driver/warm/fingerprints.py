"""All that a trace can take for granted of an object, once a guard has made sure that it is that very one.

In another process the same way leads to another object. That will do if it has the same fingerprint.
None of the user's code runs.
"""

from __future__ import annotations

import enum
import functools
import hashlib
import struct
import sys
import types
from typing import Any

import numpy as np

from jitmlir.support.ownership import is_users

_HEAP_TYPE = 1 << 9

#: The bits of a type's flags that do not change as it is used.
_STEADY_FLAGS = ~(1 << 19)

_CODE_FIELDS = (
    *(
        "co_code",
        "co_names",
        "co_varnames",
        "co_freevars",
        "co_cellvars",
        "co_flags",
        "co_qualname",
        "co_name",
    ),
    *("co_argcount", "co_posonlyargcount", "co_kwonlyargcount", "co_firstlineno", "co_linetable"),
    "co_exceptiontable",
)

#: Python and its library add these to a class when they are first asked for.
_CACHED_IN_CLASSES = ("__slotnames__", "__annotations__")


def of(item: Any) -> object:
    kind = type(item)
    if item is None or item is ... or kind in (bool, str, bytes, range):
        return item
    if kind in (int, float, complex):
        return hex(item) if kind is int else struct.pack("dd", item.real, item.imag), kind.__name__
    if kind is types.CodeType:
        return _of_code(item)
    if kind is types.FunctionType:
        return item.__module__, item.__qualname__, _version(item.__module__), of(item.__code__)
    if issubclass(kind, type):
        is_static = kind is type and not item.__flags__ & _HEAP_TYPE
        return _of_static_classes(item) if is_static else _of_classes(item)
    return of(kind), _contents(item)


def _of_classes(kind: type) -> object:
    return [_of_class(base) for one in (kind, type(kind)) for base in vars(type)["__mro__"].__get__(one)]


@functools.cache
def _of_static_classes(kind: type) -> str:
    return hashlib.sha256(repr(_of_classes(kind)).encode()).hexdigest()[:16]


def _contents(item: Any) -> object:
    kind = type(item)
    if issubclass(kind, tuple):
        return list(map(of, tuple.__iter__(item)))
    if kind is frozenset:
        return sorted(map(repr, map(of, item)))
    if kind is slice:
        return of((item.start, item.stop, item.step))
    if issubclass(kind, np.generic):
        return of(item.dtype), item.tobytes()
    if issubclass(kind, np.dtype):
        return repr(item), item.char, repr(item.metadata)
    if issubclass(kind, enum.Enum):
        return vars(item)["_name_"], of(vars(item)["_value_"])
    if issubclass(kind, types.ModuleType):
        return vars(item).get("__name__"), _version(vars(item).get("__name__"))
    if kind is np.ufunc:
        return (
            item.__name__,
            item.types,
            item.signature,
            vars(np).get(item.__name__) is item,
            _version("scipy"),
        )
    if kind is types.BuiltinFunctionType:
        return item.__qualname__, of(item.__self__)
    if kind in (types.MethodDescriptorType, types.WrapperDescriptorType, types.GetSetDescriptorType):
        return item.__qualname__
    if type(kind) is type and kind.__module__ == "uarray":  # as the functions of `scipy.fft` are
        return vars(item).get("__module__"), vars(item).get("__qualname__"), _version("scipy")
    is_numpys_function = kind is type(np.sum) or kind.__name__ == "cython_function_or_method"
    return (item.__module__, item.__qualname__) if is_numpys_function else None


def _version(module: object) -> object:
    """That of the package, which stands for its code in C."""
    package = sys.modules.get(str(module).partition(".")[0])
    version = vars(package).get("__version__") if isinstance(package, types.ModuleType) else None
    return version if type(version) is str else None


def members_of(kind: type) -> dict[str, Any]:
    """An enum's, aliases included."""
    return dict(vars(kind).get("_member_map_", {})) if issubclass(type(kind), enum.EnumType) else {}


def _of_class(kind: type) -> object:
    members, flags = (vars(type)[name].__get__(kind) for name in ("__dict__", "__flags__"))
    module, name = (vars(type)[name].__get__(kind) for name in ("__module__", "__qualname__"))
    if not flags & _HEAP_TYPE:
        return module, name, _version(module)
    kinds = [(key, type(member).__name__) for key, member in members.items() if key not in _CACHED_IN_CLASSES]
    kinds.sort(key=repr)  # some libraries add methods from a set, in an order that changes
    new = getattr(members.get("__new__"), "__func__", None)  # a named tuple's is run while tracing
    run = of(new) if type(new) is not types.FunctionType else (of(new), of(new.__defaults__))
    aliases = [(key, vars(member)["_name_"]) for key, member in members_of(kind).items()]
    layout = of(members.get("_fields")), flags & _STEADY_FLAGS, vars(type)["__name__"].__get__(kind)
    return module, name, _version(module), kinds, run, aliases, layout


def _of_code(code: types.CodeType) -> bytes:
    """Code that we have generated stands for its syntax tree. A file may move."""
    origins = [constant for constant in code.co_consts if type(constant).__name__ == "Origin"]
    fields = [getattr(code, name) for name in _CODE_FIELDS]
    described = (origins[0].text(), code.co_freevars) if origins else (fields, list(map(of, code.co_consts)))
    return hashlib.sha256(repr((described, is_users(code.co_filename))).encode()).digest()
