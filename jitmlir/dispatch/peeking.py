"""Looks at the program's objects. None of its code runs, and NumPy need not be loaded."""

from __future__ import annotations

import sys
import types
from contextlib import suppress
from typing import Any

#: These go round any metaclass.
_DICT_OF, _BASES_OF, _FLAGS_OF = (vars(type)[name].__get__ for name in ("__dict__", "__mro__", "__flags__"))

_HEAP_TYPE = 1 << 9

_LABELLED = (("pandas", "Series"), ("xarray", "DataArray"))


def is_one_of(value: Any, *kinds: type) -> bool:
    return any(type(value) is kind for kind in kinds)


def is_array(value: Any) -> bool:
    return type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)


def is_labelled(value: Any) -> bool:
    """Whether it is a Series or a DataArray."""
    kinds = (vars(sys.modules.get(package) or sys).get(name) for package, name in _LABELLED)
    return is_one_of(value, *filter(None, kinds))


def attribute(holder: Any, name: str) -> Any:
    """What an object or its class holds under a name, or None."""
    return next((namespace[name] for namespace in _namespaces(holder) if name in namespace), None)


def operand_size(value: Any) -> int:
    """The elements of an array, or of the largest in an object that has arithmetic, such as a vector."""
    if is_array(value):
        return int(value.size)
    if _FLAGS_OF(type(value)) & _HEAP_TYPE and is_labelled(value):
        return int(value.size)
    if not _FLAGS_OF(type(value)) & _HEAP_TYPE or attribute(value, "__add__") is None:
        return 0
    return max((one.size for one in list(_namespaces(value)[0].values()) if is_array(one)), default=0)


def _namespaces(holder: Any) -> list[Any]:
    """Its own, and then its classes'."""
    classes = [_DICT_OF(kind) for kind in _BASES_OF(type(holder))]
    getter = next((members["__dict__"] for members in classes if "__dict__" in members), None)
    if issubclass(type(holder), type) or not is_one_of(
        getter, types.GetSetDescriptorType, types.MemberDescriptorType
    ):
        return []
    namespaces = (object.__getattribute__(holder, "__dict__"), *classes)
    return [one for one in namespaces if is_one_of(one, dict, types.MappingProxyType)]


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    found = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # if it is empty
            found[name] = cell.cell_contents
    return found


def bound_attribute(holder: Any, name: str) -> Any:
    """`attribute`, with a function of the class as a method."""
    found = attribute(holder, name)
    is_method = type(found) is types.FunctionType and name not in object.__getattribute__(holder, "__dict__")
    return types.MethodType(found, holder) if is_method else found
