"""The ways that lead to an object, from those that a call is given or from a module."""

from __future__ import annotations

import importlib
import sys
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from jitmlir.driver.warm import fingerprints
from jitmlir.support.markers import MISSING
from jitmlir.tracing.guards import FETCHES, class_attribute

#: Where to look for an object that does not know its own name.
_HOMES = (
    *(
        "numpy",
        "builtins",
        "sys",
        "types",
        "jitmlir.support.markers",
        "jitmlir.runtime.flags",
        "jitmlir.dispatch.flow",
    ),
    *("jitmlir.driver.launch.scratch", "numpy._core._multiarray_umath", "numpy.linalg._umath_linalg"),
    *("numpy.fft._pocketfft_umath", "numpy.random", "scipy.special"),
)


class NoRoute(Exception):
    """An object cannot be found again, or what is found is not like it."""


def _module(_: None, name: str) -> object:
    """One of the user's is never imported, since that would run it."""
    package = name.partition(".")[0]
    if name not in sys.modules and package in ("jitmlir", "numpy", *sys.stdlib_module_names):
        return importlib.import_module(name)
    return sys.modules[name]


_MRO, _MEMBERS = (vars(type)[name].__get__ for name in ("__mro__", "__dict__"))


def _attribute(owner: Any, name: str) -> object:
    """What was a plain attribute may since have become a property."""
    kind = type(class_attribute(type(owner), name))
    if issubclass(kind, property) or type(class_attribute(kind, "__get__")) is types.FunctionType:
        raise NoRoute
    return FETCHES["attribute"].read(owner, name)


def _of_a_function(read: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda owner, key: read(owner if type(owner) is types.FunctionType else None, key)


#: Each takes an object and a key. None runs the user's code, whatever the object has become.
STEPS: dict[str, Callable[[Any, Any], Any]] = {
    name: _of_a_function(fetch.read) if name.startswith("__") else fetch.read
    for name, fetch in FETCHES.items()
} | {
    "attribute": _attribute,
    "module": _module,
    "member": lambda owner, name: (_MEMBERS if issubclass(type(owner), type) else vars)(owner)[name],
    "namespace": lambda module, _: vars(module),
    "type": lambda item, _: type(item),
    "base": lambda kind, position: _MRO(kind)[position],
    "cell": _of_a_function(lambda function, position: function.__closure__[position]),
}


def links(item: Any) -> Iterator[tuple[str, Any]]:
    """The steps that the tracer takes from it with no guard, since they always lead to the same object."""
    kind = type(item)
    yield "type", None
    if kind is types.FunctionType:
        yield from (("__globals__", None), ("__code__", None), ("attribute", "__builtins__"))
        yield from (("cell", position) for position in range(len(item.__closure__ or ())))
    elif issubclass(kind, types.ModuleType):
        yield "namespace", None
    elif issubclass(kind, type):
        yield from (("base", position) for position in range(len(_MRO(item))))
        yield from (("member", name) for name in fingerprints.members_of(item) if name in _MEMBERS(item))
    elif issubclass(kind, tuple):
        yield from (("tuple_item", position) for position in range(min(tuple.__len__(item), 256)))
    elif kind in (property, types.BuiltinFunctionType):
        yield from (("attribute", name) for name in (("fget", "fset") if kind is property else ("__self__",)))


def name_of(item: Any) -> list[str] | None:
    """A module and the names that lead from it."""
    kind = type(item)
    if issubclass(kind, types.ModuleType):
        name = vars(item).get("__name__")
        return [name] if type(name) is str and sys.modules.get(name) is item else None
    if kind in (types.MethodDescriptorType, types.WrapperDescriptorType):
        owner = name_of(item.__objclass__)
        return owner and [*owner, item.__name__]
    has_name = issubclass(kind, type | types.FunctionType | types.BuiltinFunctionType) or kind.__name__ in (
        "cython_function_or_method",
        "_ArrayFunctionDispatcher",
        "_lru_cache_wrapper",
    )
    home = str((item if has_name else kind).__module__)
    found: Any = sys.modules.get(home, MISSING)
    for part in item.__qualname__.split(".") if has_name else ():
        is_holder = issubclass(type(found), type | types.ModuleType)
        found = vars(found).get(part, MISSING) if is_holder else MISSING
    if has_name and id(found) == id(item):
        return [home, *item.__qualname__.split(".")]
    for name in (home, *_HOMES):
        members = vars(sys.modules[name]) if isinstance(sys.modules.get(name), types.ModuleType) else {}
        if keys := [key for key, value in list(members.items()) if value is item]:
            return [name, keys[0]]
    return None


def follow(steps: Sequence[Sequence[Any]], given: Sequence[Any]) -> list[Any]:
    """The given objects, and then one for each step: its kind, where it starts, and its key."""
    found = list(given)
    try:
        for how, start, key in steps:
            found.append(STEPS[how](None if start is None else found[start], key))
    except (LookupError, AttributeError, TypeError, ImportError) as problem:
        raise NoRoute from problem
    return found


def likeness(objects: Sequence[Any]) -> str:
    """What they are, which of them are one, and which lead to which."""
    places = {id(item): position for position, item in enumerate(objects)}
    linked = [[places.get(id(STEPS[how](item, key))) for how, key in links(item)] for item in objects]
    return repr((list(map(fingerprints.of, objects)), [places[id(item)] for item in objects], linked))
