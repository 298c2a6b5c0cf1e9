"""Pickles a decorated function by name wherever a plain one would be, and by value otherwise.

Only the pickler knows which it will be: cloudpickle sends what is in `__main__` by value, and pickle
does not. So the function is sent as two plain functions that are named as its attributes, and the
pickler decides for those. One finds or makes the object; the other fills it in afterwards, which lets
the function refer to itself.
"""

from __future__ import annotations

import functools
import sys
import types
from collections.abc import Callable
from typing import Any


def envelope(owner: Any, state: Any) -> types.SimpleNamespace:
    def label() -> None: ...

    def contents() -> Any:
        return state

    for function in (label, contents):
        function.__module__ = owner.__module__
        function.__qualname__ = f"{owner.__qualname__}._envelope.{function.__name__}"
    return types.SimpleNamespace(label=label, contents=contents)


def named(module: str, qualname: str) -> Any:
    return functools.reduce(
        lambda owner, name: getattr(owner, name, None), qualname.split("."), sys.modules.get(module)
    )


def restore(kind: type, label: Callable[[], None] | None = None) -> Any:
    """The function itself if its label came by name, or else an empty one."""
    if label is not None and named(label.__module__, label.__qualname__) is label:
        return named(label.__module__, label.__qualname__.rsplit(".", 2)[0])
    return object.__new__(kind)
