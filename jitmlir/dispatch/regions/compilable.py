"""Which calls the tracer knows, by name. That is kept on disk, so that cutting a function needs no tracer."""

from __future__ import annotations

import functools
import sys
import types
from typing import Any

import numpy as np

from jitmlir.runtime import disk, library


def _name(function: Any) -> str:
    """None of the user's code runs."""
    has_one = type(function) in (types.FunctionType, types.BuiltinFunctionType, type, type(np.sum))
    return f"{function.__module__}.{function.__qualname__}" if has_one else ""


@functools.cache
def _names() -> frozenset[str]:
    optional = ("scipy", "pandas", "xarray")  # whose compositions are loaded only if they are
    loaded = [name for name in list(sys.modules) if name.startswith(optional) and name.count(".") <= 1]
    entry = disk.key(__name__, sorted(loaded))
    if library.uses_disk and (found := disk.load(entry)):
        return frozenset(found[0])
    import jitmlir.tracing.tracer  # noqa: F401 - importing it fills the table
    from jitmlir.tracing import library as compositions
    from jitmlir.tracing import registry

    compositions.find(np.sort)
    known = {key: one for key, one in registry.ENTRIES.items() if one.rule or one.composition}
    names = {_name(one.subject) for key, one in known.items() if isinstance(key, int)}
    names |= {key[1] for key in known if isinstance(key, tuple) and key[0] is np.generic}
    kept = sorted(name for name in names if name and not name.startswith("numpy.random"))
    if library.uses_disk:
        disk.store(entry, kept, b"")
    return frozenset(kept)


def is_method(name: str) -> bool:
    """Of arrays."""
    return name in _names()


def is_function(callee: object) -> bool:
    is_scalar_type = isinstance(callee, type) and issubclass(callee, np.generic)
    return isinstance(callee, np.ufunc) or is_scalar_type or _name(callee) in _names()
