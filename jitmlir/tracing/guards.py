"""A record of everything that a trace read from outside, to be checked again on every call."""

from __future__ import annotations

import operator
import types
from typing import Any, Literal, NamedTuple

import numpy as np

from jitmlir.support.builds import IS_FREE_THREADED
from jitmlir.support.markers import MISSING


def class_attribute(owner: type, name: str) -> Any:
    return next((vars(base)[name] for base in owner.__mro__ if name in vars(base)), MISSING)


def _attribute(owner: Any, name: str) -> Any:
    try:
        return object.__getattribute__(owner, name)
    except AttributeError:
        return MISSING


def _contents(cell: types.CellType, _: None) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


def _function_field(name: str) -> Any:
    return lambda function, _: MISSING if getattr(function, name) is None else getattr(function, name)


class Fetch(NamedTuple):
    """One way to reach an object from another, none of which runs the user's code."""

    read: Any  # in Python
    c_function: str  # the same, in the C API
    new_reference: bool


FETCHES = {
    "item": Fetch(lambda mapping, key: dict.get(mapping, key, MISSING), "PyDict_GetItemWithError", False),
    "keys": Fetch(lambda mapping, _: list(dict.keys(mapping)), "PyDict_Keys", True),
    "tuple_item": Fetch(tuple.__getitem__, "PyTuple_GetItem", False),
    "list_item": Fetch(list.__getitem__, "PyList_GetItem", False),
    "attribute": Fetch(_attribute, "PyObject_GenericGetAttr", True),
    "class_attribute": Fetch(class_attribute, "_PyType_Lookup", False),
    "call": Fetch(lambda function, _: function(), "PyObject_CallNoArgs", True),
    "contents": Fetch(_contents, "PyCell_Get", True),
    "__code__": Fetch(_function_field("__code__"), "PyFunction_GetCode", False),
    "__globals__": Fetch(_function_field("__globals__"), "PyFunction_GetGlobals", False),
    "__closure__": Fetch(_function_field("__closure__"), "PyFunction_GetClosure", False),
    "__defaults__": Fetch(_function_field("__defaults__"), "PyFunction_GetDefaults", False),
    "__kwdefaults__": Fetch(_function_field("__kwdefaults__"), "PyFunction_GetKwDefaults", False),
}

if IS_FREE_THREADED:  # another thread could free what is only borrowed
    FETCHES |= {
        how: Fetch(FETCHES[how].read, c_function, True)
        for how, c_function in (
            ("item", "jitmlir_item"),
            ("list_item", "PyList_GetItemRef"),
            ("class_attribute", "_PyType_LookupRef"),
        )
    }

_TRACED_PACKAGES = (f"{__package__}.library", f"{__package__}.prelude")
_NEVER_REASSIGNED = ("__globals__", "__closure__", "tuple_item")


def _is_our_library(value: Any) -> bool:
    namespace = value.__globals__ if type(value) is types.FunctionType else value
    return type(namespace) is dict and str(namespace.get("__package__")) in _TRACED_PACKAGES


#: The way to an object from an argument or a constant. It is the same from one trace to the next.
Path = tuple[Any, ...]


def _without_ids(path: Path) -> Path:
    if path[0] == "constant":
        return path[0], path[2]
    return (_without_ids(path[0]), *path[1:]) if type(path[0]) is tuple else path


def _label(value: Any) -> object:
    if type(value) is dict:
        return name if type(name := value.get("__name__")) is str else ""
    return (value if issubclass(type(value), type | types.FunctionType) else type(value)).__qualname__


class Source:
    """Where an object comes from, and the one found there on the call being traced."""

    __slots__ = ("fixed", "path", "value")

    def __init__(self, path: Path, value: Any, fixed: bool = False) -> None:
        self.path, self.value = path, value
        self.fixed = fixed  # whether it is always this very object

    @property
    def name(self) -> Path:
        """The same in every process, and seldom that of another."""
        return _without_ids(self.path)


class Binding(NamedTuple):
    """A variable outside every traced frame."""

    holder: Source  # its module's dict, its cell, or the object whose attribute it is
    name: str
    how: Literal["item", "contents", "attribute"]

    @property
    def is_global(self) -> bool:
        return self.how == "item"

    @property
    def fetch(self) -> tuple[str, str | None]:
        """How its value is read from the holder."""
        return self.how, None if self.how == "contents" else self.name

    def get(self) -> Any:
        return FETCHES[self.how].read(self.holder.value, self.fetch[1])

    def set(self, value: Any) -> None:
        holder, name = self.holder.value, "cell_contents" if self.how == "contents" else self.name
        if value is not self.get() and value is MISSING:
            (operator.delitem if self.is_global else delattr)(holder, name)
        elif value is not self.get():
            (operator.setitem if self.is_global else setattr)(holder, name, value)


class Guard(NamedTuple):
    """A step that `runtime.program` turns into native ones."""

    kind: str
    source: Source
    detail: Any = None

    def reads(self, binding: Binding) -> bool:
        """Another function's cell may be the very same."""
        if self.kind != "fetch":
            return False
        holder, how, key = self.detail
        return holder.value is binding.holder.value and (how, key) == binding.fetch


class Guards:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.positional, self.keywords = len(args), tuple(kwargs)
        self.arguments = [Source(("argument", n), value) for n, value in enumerate([*args, *kwargs.values()])]
        self.steps: list[Guard] = []
        self.reads: list[Guard] = []  # of what may change, each time that the traced code made one
        self._sources: dict[Any, Source] = {}
        self._ours: set[Source] = set()  # the parts of our library's functions, which never change
        self._checked: set[tuple[object, Source]] = set()

    def constant(self, value: Any, label: object = None) -> Source:
        key = ("constant", id(value))
        if key not in self._sources:
            self._sources[key] = Source((*key, label or _label(value)), value, fixed=True)
        return self._sources[key]

    def sources(self) -> list[Source]:
        return [*self.arguments, *self._sources.values()]

    def fetch(self, parent: Source, how: str, key: Any = None) -> Source:
        if parent.fixed:
            parent = self.constant(parent.value)
            is_ours = parent in self._ours or _is_our_library(parent.value)
            if is_ours or how in _NEVER_REASSIGNED:
                found = self.constant(FETCHES[how].read(parent.value, key), (parent.path[2], how, key))
                if is_ours and how in ("__kwdefaults__", "__closure__", "tuple_item"):
                    self._ours.add(found)
                return found
        path = (parent.path, how, key)
        if path not in self._sources:
            source = self._sources[path] = Source(path, FETCHES[how].read(parent.value, key))
            self.steps.append(Guard("fetch", source, (parent, how, key)))
        if how not in _NEVER_REASSIGNED:
            self.reads.append(Guard("fetch", self._sources[path], (parent, how, key)))
        return self._sources[path]

    def as_object(self, source: Source) -> Source:
        """The same object, for an input that is its address rather than its value."""
        path = (source.path, "object", None)
        self._sources[path] = Source(path, source.value)
        self.steps.append(Guard("object", self._sources[path], source))
        return self._sources[path]

    def forget_values(self) -> None:
        for source in self.sources():
            source.value = None

    def check(self, kind: str, source: Source) -> Any:
        """Require the source to stay like its value in "identity", "type", "length", "equality" and so on."""
        is_certain = source.fixed and (kind in ("identity", "type") or type(source.value) in (tuple, str))
        if (kind, source) not in self._checked and not is_certain:
            self._checked.add((kind, source))
            self.steps.append(Guard(kind, source))
            source.fixed |= kind == "identity"
        if kind == "length":
            self.reads.append(Guard(kind, source, len(source.value)))
        return source.value

    def same_object(self, left: Source, right: Source) -> bool:
        if left is not right and not (left.fixed and right.fixed) and (left, right) not in self._checked:
            self._checked.add((left, right))
            self.steps.append(Guard("same_object", left, right))
        return left.value is right.value

    def overlapping(self, left: Source, right: Source) -> bool:
        """Whether two arrays may share memory. If not, that is required of later calls too."""
        if np.may_share_memory(left.value, right.value):
            return True
        if left.value.size and right.value.size:
            self.steps.append(Guard("disjoint", left, right))
        return False
