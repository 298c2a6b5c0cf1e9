"""Describes objects in JSON: the program's by the ways that lead to them, and our own by their contents."""

from __future__ import annotations

import ast
import functools
import hashlib
import struct
import sys
import types
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitmlir.driver.launch import scratch
from jitmlir.driver.warm import routes
from jitmlir.driver.warm.routes import NoRoute
from jitmlir.runtime import flags
from jitmlir.runtime.artefact import Artefact
from jitmlir.support import recipes
from jitmlir.support.location import Location
from jitmlir.support.reasons import Code
from jitmlir.tracing.guards import Guards

_PLAIN = (types.NoneType, bool, str)

#: Any that is equal will do, unless a guard compares identities.
_VALUES = (int, float, complex, str, bytes, tuple, frozenset, slice, range, np.generic, np.dtype)


class Writer:
    def __init__(self, given: Sequence[Any], ours: int, guards: Guards) -> None:
        """The first so many of the given objects are `ours`, and need no comparing."""
        self._nodes: list[list[Any]] = []
        self._written: dict[int, tuple[object, Any]] = {}
        self._steps: list[list[Any]] = []
        self._first_step, self._ours = len(given), ours
        order = [*range(ours, len(given)), *range(ours)]  # the plain function may be given twice
        self._places: dict[int, int] = {id(given[position]): position for position in reversed(order)}
        self._compared: dict[int, Any] = {}  # by place
        self._ways: dict[int, tuple[Any, str, Any]] = {}
        self._known = list(given)
        self._outside = {id(source.value) for source in guards.sources()}
        self._identified = {id(guard.source.value) for guard in guards.steps if guard.kind == "identity"}
        self._identified.update(id(x.value) for x in guards.sources() if x.fixed and type(x.value) is tuple)
        for item in given[ours:]:
            self._explore(item)
        for guard in guards.steps:
            if guard.kind == "fetch" and self._can_reach(guard.detail[0].value):
                self._learn(guard.source.value, guard.detail[0].value, *guard.detail[1:])
        self._files = {
            item.co_filename: item for item in reversed(self._known) if type(item) is types.CodeType
        }

    def document(self, root: object, essential: object) -> dict[str, Any]:
        """`essential` is compared whether or not anything refers to it."""
        self._found(essential)
        reference, alike = self._write(root), routes.likeness(list(self._compared.values()))
        return {
            "steps": self._steps,
            "compared": list(self._compared),
            "likeness": hashlib.sha256(alike.encode()).hexdigest(),
            "nodes": self._nodes,
            "root": reference,
        }

    # The program's objects

    def _is_known(self, item: object) -> bool:
        return id(item) in self._ways or id(item) in self._places

    def _learn(self, item: object, start: object, how: str, key: object) -> None:
        if not self._is_known(item) and type(key) in (types.NoneType, int, str):
            self._ways[id(item)] = start, how, key
            self._known.append(item)
            self._explore(item)

    def _explore(self, item: object) -> None:
        for how, key in routes.links(item):
            self._learn(routes.STEPS[how](item, key), item, how, key)

    def _can_reach(self, item: object) -> bool:
        if not self._is_known(item) and (name := self._name_of(item)):
            start = None
            for position, key in enumerate(name):
                how = "member" if position else "module"
                self._learn(found := routes.STEPS[how](start, key), start, how, key)
                start = found
        return self._is_known(item)

    def _name_of(self, item: Any) -> list[str] | None:
        if type(item) is dict and type(name := item.get("__name__")) is str and name in sys.modules:
            self._can_reach(sys.modules[name])  # which leads to its namespace
            return None
        return routes.name_of(item)

    def _place(self, item: object) -> int:
        if id(item) not in self._places:
            start, how, key = self._ways[id(item)]
            self._steps.append([how, None if how == "module" else self._place(start), key])
            self._places[id(item)] = self._first_step + len(self._steps) - 1
        return self._places[id(item)]

    def _found(self, item: object) -> list[Any]:
        if not self._can_reach(item):
            raise NoRoute(f"a {type(item).__name__} cannot be found again")
        if (place := self._place(item)) >= self._ours:
            self._compared[place] = item
        return ["found", place]

    # Nodes

    def _write(self, item: Any) -> Any:
        """A plain value, or a list of the number of a node."""
        kind = type(item)
        if (kind in _PLAIN or (kind is int and abs(item) < 2**64)) and (
            item is None or kind is bool or id(item) not in self._identified
        ):
            return item
        if id(item) not in self._written:
            self._nodes.append(self._describe(item))
            self._written[id(item)] = item, [len(self._nodes) - 1]
        return self._written[id(item)][1]

    def _call(self, function: object, *arguments: object) -> list[Any]:
        return ["call", *map(self._write, (function, *arguments))]

    def _describe(self, item: Any) -> list[Any]:
        kind = type(item)
        if issubclass(kind, ast.AST) and id(item) not in self._outside:
            return [
                "syntax",
                kind.__name__,
                {
                    key: self._write(x)
                    for key, x in vars(item).items()
                    if key in kind._fields or key in kind._attributes
                },
            ]
        if recipe := recipes.of(item):
            return (
                self._call(recipe[0], *recipe[1])
                if kind is not functools.partial
                else ["later", *self._call(recipe[0], *recipe[1])[1:]]
            )
        if issubclass(kind, _VALUES) and not (id(item) in self._identified and self._is_known(item)):
            return self._value(item)
        is_container = kind in (list, dict, set, functools.partial)
        if self._is_known(item) and (
            not is_container or id(item) in self._outside or id(item) in self._places or kind is dict
        ):
            return self._by_name(item) or self._found(item)
        if kind is functools.partial:
            return ["partial", *map(self._write, (item.func, item.args, dict(item.keywords)))]
        if is_container and id(item) not in self._outside and not _is_shared(item):
            parts = item.items() if kind is dict else item
            return [kind.__name__, *map(self._write, parts)]
        if kind is Code:
            return self._call(getattr, Code, item.name)
        if kind is types.MethodType and id(item) not in self._identified:
            return self._call(kind, item.__func__, item.__self__)
        if kind is types.BuiltinMethodType and type(item.__self__) is np.ufunc and not self._is_known(item):
            return self._call(getattr, item.__self__, item.__name__)
        return self._by_name(item) or self._found(item)

    def _by_name(self, item: Any) -> list[Any] | None:
        """One of our own functions or classes, which is not loaded until it is needed."""
        is_named = issubclass(type(item), type | types.FunctionType) and id(item) not in self._identified
        name = routes.name_of(item) if is_named and str(item.__module__).startswith("jitmlir.") else None
        return name and ["ours", *name]

    def _value(self, item: Any) -> list[Any]:
        kind = type(item)
        if kind is Artefact:
            return ["artefact", item.steps, list(map(self._write, item.constants)), dict(item.imports)]
        if kind is Location:
            code = self._files.get(item.filename)
            filename = self._write(item.filename) if code is None else self._filename(code)
            return ["call", self._write(Location), filename, item.lineno, item.function]
        if kind in (tuple, frozenset):
            return [kind.__name__, *map(self._write, item)]
        if issubclass(kind, tuple):
            return ["record", self._write(kind), *map(self._write, tuple.__iter__(item))]
        if kind in (slice, range):
            return self._call(kind, item.start, item.stop, item.step)
        if kind in (int, float, complex, bytes, str):
            packed: Any = {int: hex, float: lambda x: struct.pack("d", x).hex(), bytes: bytes.hex, str: str}
            return (
                self._call(complex, item.real, item.imag)
                if kind is complex
                else [kind.__name__, packed[kind](item)]
            )
        if issubclass(kind, np.generic) and kind is item.dtype.type and not item.dtype.hasobject:
            return ["scalar", self._write(item.dtype), item.tobytes().hex()]
        if issubclass(kind, np.dtype) and item.metadata is None and not (item.fields or item.subdtype):
            return self._call(np.dtype, item.char if item.isbuiltin == 1 else item.str)
        if (
            kind is np.dtypes.VoidDType
            and item.names
            and len(item.fields) == len(item.names)
            and not item.metadata
        ):
            formats, offsets = zip(*item.fields.values(), strict=True)
            fields = {"names": item.names, "formats": formats, "offsets": offsets, "itemsize": item.itemsize}
            if item.type is np.void:
                return self._call(np.dtype, fields, item.isalignedstruct)
        return self._found(item)

    def _filename(self, code: types.CodeType) -> list[int]:
        self._nodes.append(["filename", self._place(code)])
        return [len(self._nodes) - 1]


def _is_shared(container: object) -> bool:
    return container is flags.seen or container is scratch.spare or container is vars(warnings)
