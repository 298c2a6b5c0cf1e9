"""What earlier compilations of a function saw, from which the next one learns what not to specialise on."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from types import GetSetDescriptorType
from typing import Any, NamedTuple

import numpy as np

from jitmlir.tracing.guards import Guard, Path, Source

#: An array that has had this many shapes gets run-time extents for those axes that have varied.
_SHAPES_TO_GENERALISE = 3

#: After so many versions have met objects that they did not expect, the next leaves objects to Python.
MOST_MISPREDICTIONS = 3

_MOST_REMEMBERED = 256

_CHANGES = {
    "array": "dtype, shape or strides",
    "type": "type",
    "length": "length",
    "same_object": "identity",
    "disjoint": "overlap",
}


class Sighting(NamedTuple):
    """What one trace saw. Sources go by their names."""

    shapes: Any  # of the arguments
    pins: list[tuple[Path, Any]]
    arrays: list[tuple[Any, tuple[int, ...]]]  # the kind and the shape of each
    lengths: list[tuple[Path, int]]
    is_generic: bool
    guards: dict[Any, Any]  # what each requires, which only a message needs

    @classmethod
    def of(cls, shapes: Any, pinned: Iterable[Source], guards: list[Guard]) -> Sighting:
        arrays, sized = (
            [guard.source for guard in guards if guard.kind == kind] for kind in ("array", "length")
        )
        return cls(
            shapes,
            sorted(((source.name, source.value) for source in pinned), key=repr),
            [(_kind(source), source.value.shape) for source in arrays],
            [(source.name, len(source.value)) for source in sized if type(source.value) is not tuple],
            any(guard.kind == "measure" for guard in guards),
            {
                (one.kind, one.source.name): _summary(one)
                for one in guards
                if one.kind not in ("fetch", "unbox")
            },
        )


class History:
    def __init__(self) -> None:
        self._pins: dict[Any, dict[Any, Any]] = {}  # by the arguments' shapes, then by path
        self._shapes: dict[Any, list[tuple[int, ...]]] = {}
        self._guards: dict[Any, Any] = {}
        #: How many versions have met an "object" that they did not expect, or a "call" that changed too much.
        self.mispredictions: Counter[str] = Counter()
        self._lengths: dict[Path, set[int]] = {}
        self.generic_versions = 0  # those that have run-time extents
        self.last_change: str | None = None  # why the latest compilation was needed, if it was not the first

    def pins(self, shapes: Any) -> dict[Any, Any]:
        """The values that numbers were first pinned to. `shapes` is None for run-time extents."""
        return self._pins.get(shapes, {})

    def varying_axes(self, source: Source) -> list[int]:
        """Not those of length 0 or 1, which broadcast and reduce differently."""
        shape = source.value.shape
        seen = {shape, *self._shapes.get(_kind(source), ())}
        varying = [
            axis
            for axis, extent in enumerate(shape)
            if extent > 1 and any(other[axis] != extent for other in seen)
        ]
        return varying if len(seen) >= _SHAPES_TO_GENERALISE and source.value.size else []

    def of_varying_length(self) -> frozenset[Path]:
        """The containers that are best read at run time."""
        return frozenset(path for path, seen in self._lengths.items() if len(seen) >= _SHAPES_TO_GENERALISE)

    def may_generalise(self) -> bool:
        return any(len(shapes) >= _SHAPES_TO_GENERALISE - 1 for shapes in self._shapes.values())

    def key(self) -> str:
        """All that the next trace depends on."""
        lengths = {path: sorted(seen) for path, seen in self._lengths.items()}
        return repr((self._pins, self._shapes, lengths, self.mispredictions, self.generic_versions > 0))

    def glimpse(self, arguments: Iterable[Any]) -> None:
        """Of a call that fitted no version, and was not traced."""
        sources = [Source(("argument", n), value) for n, value in enumerate(arguments)]
        for holder in [one for one in sources if _has_arithmetic(type(one.value))]:
            attributes = list(vars(holder.value).items())
            sources += [Source((holder.name, "attribute", name), value) for name, value in attributes]
        self._see(
            [(_kind(one), one.value.shape) for one in sources if type(one.value) is np.ndarray],
            [(one.name, len(one.value)) for one in sources if type(one.value) in (list, dict)],
        )

    def _see(self, arrays: list[tuple[Any, tuple[int, ...]]], lengths: list[tuple[Path, int]]) -> None:
        for kind, shape in arrays:
            seen = self._shapes.setdefault(kind, [])
            seen[:] = [*dict.fromkeys([*seen, shape])][-_MOST_REMEMBERED:]
        for path, length in lengths:
            self._lengths.setdefault(path, set()).add(length)

    def record(self, sighting: Sighting) -> None:
        for path, value in sighting.pins:
            for key in (sighting.shapes, None):
                self._pins.setdefault(key, {}).setdefault(path, value)
        if len(self._pins) > _MOST_REMEMBERED:
            del self._pins[next(key for key in self._pins if key is not None)]
        self._see(sighting.arrays, sighting.lengths)
        self.generic_versions += sighting.is_generic
        now = sighting.guards
        changed = next((key for key in now if self._guards.get(key, now[key]) != now[key]), None)
        if self._guards:
            self.last_change = (
                f"the {_CHANGES.get(changed[0], 'value')} of {_named(changed[1])}"
                if changed
                else "a condition on its arguments"
            )
        self._guards = now


def _has_arithmetic(kind: type) -> bool:
    """As a vector of arrays has. No code of the user's runs to find that out, or to get its `vars`."""
    is_plain = type(kind) is type and all(
        {"__getattribute__", "__slots__"}.isdisjoint(vars(base)) for base in kind.__mro__[:-1]
    )
    getter = vars(kind).get("__dict__") if is_plain else None
    return type(getter) is GetSetDescriptorType and "__add__" in vars(kind)


def _kind(source: Source) -> Any:
    return source.name, source.value.dtype.str, source.value.ndim


def _summary(guard: Guard) -> Any:
    """What the guard requires, in a form that keeps nothing of the user's alive."""
    value = guard.source.value
    if guard.kind == "array":
        return value.dtype, value.shape, value.strides
    if guard.kind in ("bits", "equality") and isinstance(value, int | float | str | np.generic):
        return repr(value)
    if guard.kind == "length":
        return len(value)
    return id(value if guard.kind == "identity" else type(value))


def _named(path: tuple[Any, ...]) -> str:
    if path[0] == "argument":
        return f"argument {path[1] + 1}"
    if path[0] == "constant":
        return "the function"
    parent, how, key = path
    if parent[0] == "constant" and how == "item":
        return f"the global {key}"
    if how == "contents":
        return "a variable in its closure"
    return f"{_named(parent)}'s {key if isinstance(key, str) else how.replace('_', ' ')}"
