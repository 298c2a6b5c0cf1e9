"""Writes docs/numpy.md, the list of what compiles, from the compiler's own tables."""

from __future__ import annotations

import functools
import importlib
import operator
import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import jitmlir.tracing.tracer  # noqa: F401 - importing it fills the tables of rules
from jitmlir.dialects.expansion import ELEMENTWISE
from jitmlir.tracing import library, registry

PAGE = Path(__file__).parent.parent / "docs" / "numpy.md"

INTRODUCTION = """\
# What compiles

<!-- Written by tools/list_supported.py. Run that, rather than editing this page. -->

Each function here takes NumPy's own arguments. One that the compiler does not handle is never ignored:
that call is left to NumPy, and `f.explain(...)` says why.
"""

ENCODED = """\
Record arrays, unaligned arrays and `np.memmap` can be indexed, assigned to, looped over, and given to any
function that makes a new array or a number of them. A field or a record stays a view.
"""

LEFT_TO_NUMPY = """\
## Left to NumPy

The work round these is still compiled, unless `strict=True`, which refuses them.

| What | Why |
|---|---|
| `np.ma`, `np.matrix`, other subclasses | A subclass may redefine any operation. |
| `np.frompyfunc` | It gives an array of objects. |
| `.view()` as a dtype of another size | The compiler counts strides in elements. |
| Strings, objects, long doubles | The compiler has no such element types. |
"""

_OF_SCIPY = ("fft", "linalg", "ndimage", "signal", "spatial.distance", "special")

_NAMESPACES = ("", "linalg.", "fft.", "lib.stride_tricks.")


@functools.cache
def _public_names() -> dict[int, list[str]]:
    """By the id of the object, which may have several."""
    names: dict[int, list[str]] = {}
    for prefix in _NAMESPACES:
        module = operator.attrgetter(prefix[:-1])(np) if prefix else np
        for name in getattr(module, "__all__", vars(module)):
            names.setdefault(id(vars(module).get(name)), []).append(prefix + name)
    return names


def _names(functions: Iterable[Any]) -> set[str]:
    return {name for function in functions for name in _public_names().get(id(function), ())}


def _functions(way: str) -> list[Any]:
    """Those whose entries have this field filled in."""
    return [
        one.subject for key, one in registry.ENTRIES.items() if isinstance(key, int) and getattr(one, way)
    ]


def _members(*owners: type) -> set[str]:
    return {key[1] for key in registry.ENTRIES if isinstance(key, tuple) and key[0] in owners}


def _of_module(module: str) -> set[str]:
    return {one.__name__ for one in _functions("rule") if getattr(one, "__module__", None) == module}


def _paragraph(title: str, names: Iterable[str]) -> str:
    return textwrap.fill(f"**{title}.** " + ", ".join(f"`{name}`" for name in sorted(names)), 110) + "\n"


def _families() -> list[str]:
    families: dict[str, list[Any]] = {}
    for function in _functions("composition"):
        families.setdefault(library.find(function).composition.__module__.rpartition(".")[2], []).append(
            function
        )
    return [
        _paragraph(name.replace("_", " ").capitalize(), _names(families[name]))
        for name in sorted(families)
        if _names(families[name])
    ]


def _methods(kind: type) -> list[str]:
    public = {name: method for name, method in vars(kind).items() if callable(method) and name[0] != "_"}
    compiled = {name for name, method in public.items() if library.find(method).composition}
    return [
        _paragraph(f"Methods of `{kind.__name__}`", compiled),
        _paragraph("Its others, which are left to NumPy", public.keys() - compiled),
    ]


def _in_scipy() -> list[str]:
    modules = {name: importlib.import_module(f"scipy.{name}") for name in _OF_SCIPY}

    def is_compiled(function: Any) -> bool:
        is_an_op = isinstance(function, np.ufunc) and f"np.special.{function.__name__}" in ELEMENTWISE
        return is_an_op or (callable(function) and library.find(function).composition is not None)

    return [
        _paragraph(f"`{name}`", {member for member in module.__all__ if is_compiled(getattr(module, member))})
        for name, module in modules.items()
    ]


def page() -> str:
    library.find(np.random.seed)  # which loads all of the library
    ufuncs = _names(entry.reference for entry in ELEMENTWISE.values())
    core = _names(_functions("rule") + _functions("is_folded")) - ufuncs
    composed = _names(_functions("composition"))
    called_back = _names(_functions("is_called_back")) - core - composed
    sections = [
        INTRODUCTION,
        "## The core\n",
        _paragraph("Elementwise", ufuncs),
        "Other ufuncs, SciPy's included, run their own C loops, which machine code calls directly.\n",
        _paragraph("Functions", core),
        _paragraph("Members of arrays", _members(np.ndarray, np.generic)),
        _paragraph("Methods of ufuncs", _members(np.ufunc)),
        _paragraph("Python's built-in functions", _of_module("builtins")),
        _paragraph("From `math`", _of_module("math")),
        "## The library\n",
        "These are written in terms of the core, one family to a file of `jitmlir/tracing/library/`.\n",
        *_families(),
        "`broadcast_arrays` is left to NumPy if it would stretch an array.\n",
        "## SciPy\n",
        "[Library routines](routines.md#scipy) has the conditions, and covers `sparse` and `stats` too.\n",
        *_in_scipy(),
        "## Random numbers\n",
        "[These draw](random.md) the same stream. The functions of `np.random` are a `RandomState`'s.\n",
        *_methods(np.random.Generator),
        *_methods(np.random.RandomState),
        "## Records, dates and memory maps\n",
        ENCODED,
        _paragraph("For `datetime64` and `timedelta64`", _members(np.datetime64)),
        "## Called from compiled code\n",
        _paragraph("NumPy runs these in the midst of a compiled function, unless it is strict", called_back),
        LEFT_TO_NUMPY,
    ]
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
