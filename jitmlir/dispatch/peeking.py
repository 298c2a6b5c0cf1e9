"""Looks at the program's objects. None of its code runs, and NumPy need not be loaded."""

from __future__ import annotations

import sys
import types
from contextlib import suppress
from typing import Any

#: These go round any metaclass.
_DICT_OF, _BASES_OF = (vars(type)[name].__get__ for name in ("__dict__", "__mro__"))


def is_one_of(value: Any, *kinds: type) -> bool:
    return any(type(value) is kind for kind in kinds)


def is_array(value: Any) -> bool:
    return type(value) is getattr(sys.modules.get("numpy"), "ndarray", None)


def attribute(holder: Any, name: str) -> Any:
    """What an object or its class holds under a name, or None."""
    classes = [_DICT_OF(kind) for kind in _BASES_OF(type(holder))]
    getter = next((members["__dict__"] for members in classes if "__dict__" in members), None)
    if issubclass(type(holder), type) or not is_one_of(
        getter, types.GetSetDescriptorType, types.MemberDescriptorType
    ):
        return None
    namespaces = (object.__getattribute__(holder, "__dict__"), *classes)
    plain = (one for one in namespaces if is_one_of(one, dict, types.MappingProxyType))
    return next((namespace[name] for namespace in plain if name in namespace), None)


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
