"""Makes in this process the objects that `writing` described."""

from __future__ import annotations

import functools
import hashlib
import importlib
import struct
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitmlir.driver.warm import routes
from jitmlir.runtime.artefact import Artefact

_CONTAINERS: dict[str, Any] = {kind.__name__: kind for kind in (tuple, list, set, frozenset, dict)}
_FROM_TEXT: dict[str, Callable[[str], object]] = {
    "int": lambda text: int(text, 16),
    "float": lambda text: struct.unpack("d", bytes.fromhex(text))[0],
    "bytes": bytes.fromhex,
    "str": sys.intern,
}


def read(document: dict[str, Any], given: Sequence[Any]) -> Any:
    found = routes.follow(document["steps"], given)
    alike = routes.likeness([found[place] for place in document["compared"]])
    if hashlib.sha256(alike.encode()).hexdigest() != document["likeness"]:
        raise routes.NoRoute
    # The arguments must not be kept alive.
    needed = {node[1]: found[node[1]] for node in document["nodes"] if node[0] in ("found", "filename")}
    return _Reader(document["nodes"], needed).value(document["root"])


class _Reader:
    def __init__(self, nodes: list[list[Any]], found: dict[int, Any]) -> None:
        self._nodes, self._found = nodes, found
        self._made: dict[int, Any] = {}

    def value(self, reference: Any) -> Any:
        if type(reference) is not list:
            return sys.intern(reference) if type(reference) is str else reference
        (number,) = reference
        if number not in self._made:
            self._made[number] = self._make(*self._nodes[number])
        return self._made[number]

    def _make(self, tag: str, *parts: Any) -> Any:
        match tag:
            case "found" | "filename":
                return self._found[parts[0]] if tag == "found" else self._found[parts[0]].co_filename
            case "ours":
                return functools.reduce(getattr, parts[1:], importlib.import_module(parts[0]))
            case "syntax":
                fields = {key: self.value(field) for key, field in parts[1].items()}
                return getattr(importlib.import_module("ast"), parts[0])(**fields)
            case "artefact":
                return Artefact(parts[0], list(map(self._constant, parts[1])), b"", parts[2])
            case "scalar":
                return np.frombuffer(bytes.fromhex(parts[1]), self.value(parts[0]))[0]
        if tag in _FROM_TEXT:
            return _FROM_TEXT[tag](*parts)
        values = list(map(self.value, parts))
        if tag in _CONTAINERS:
            return _CONTAINERS[tag](values)
        if tag == "partial":
            return functools.partial(values[0], *values[1], **values[2])
        return tuple.__new__(values[0], values[1:]) if tag == "record" else values[0](*values[1:])

    def _constant(self, reference: Any) -> Any:
        """Most of what a program may call is for exits that it never takes, so that waits for a call."""
        tag, *parts = self._nodes[reference[0]] if type(reference) is list else [""]
        is_unloaded = tag == "ours" and parts[0] not in sys.modules and ".prelude" not in parts[0]
        if tag not in ("partial", "later") and not (is_unloaded and parts[-1].islower()):
            return self.value(reference)

        def first_call(*args: Any, **kwargs: Any) -> Any:
            real = functools.partial(self.value(reference))
            stub.__setstate__((real.func, real.args, real.keywords, None))
            return real(*args, **kwargs)

        stub: Any = functools.partial(first_call)
        return stub
