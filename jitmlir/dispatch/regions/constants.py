"""Objects for generated code to use. As its constants, they add no global and no closure cell."""

from __future__ import annotations

import ast
import atexit
import sys
import weakref
from types import CodeType
from typing import Any

from jitmlir.syntax import rewriting


class Constants:
    """An object that goes in must still work, switched off, once its `__dict__` has been emptied."""

    def __init__(self) -> None:
        self._objects: dict[bytes, Any] = {}

    def node(self, owner: object) -> ast.expr:
        placeholder = b"\0jitmlir %d" % id(owner)
        self._objects[placeholder] = owner
        release_at_exit(owner)
        return ast.Constant(placeholder)

    def bound(self, code: CodeType) -> CodeType:
        """The code, with the objects in the place of their nodes' constants."""

        def real(constant: object) -> object:
            return self._objects.get(constant, constant) if type(constant) is bytes else constant

        return rewriting.mapped_code(code, lambda one: one.replace(co_consts=tuple(map(real, one.co_consts))))


def stand_in(**members: Any) -> tuple[Any, ...]:
    """What to pickle such an object as, when a function that is pickled by value takes it along."""
    return type, ("SwitchedOff", (), members)  # a class, since a code object's constants must be hashable


def release_at_exit(owner: Any) -> None:
    """Empty its `__dict__` as Python ends."""
    _owners.add(owner)


class _Release:
    """The collector cannot see into code, so the user's globals would never go, nor their files close."""

    def __init__(self) -> None:
        self._owners = _owners

    def __del__(self) -> None:
        for owner in list(self._owners):
            owner.__dict__.clear()


@atexit.register
def _release_with_the_modules() -> None:
    """They are dropped when no other thread can run any more, just before the last collection."""
    sys.modules[f"{__name__}.release"] = _Release()  # type: ignore[assignment]


_owners: weakref.WeakSet[Any] = weakref.WeakSet()
