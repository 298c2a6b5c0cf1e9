"""Looks at a running frame without disturbing it. No user code runs."""

from __future__ import annotations

import ast
import collections
import sys
import types
from collections.abc import Mapping
from typing import Any

from jitmlir.dispatch.peeking import attribute
from jitmlir.syntax import trees

_CO_OPTIMIZED = 1  # `inspect` is slow to import


def in_sight(frame: types.FrameType) -> Mapping[str, Any]:
    """What the frame's names stand for."""
    # Reading the variables would change the dictionary that `locals()` has given the program.
    own = variables(frame) if {"locals", "vars", "exec"}.isdisjoint(frame.f_code.co_names) else {}
    return collections.ChainMap(own, frame.f_globals)


def within_reach(frame: types.FrameType, node: ast.AST) -> list[Any]:
    """The values of the variables that the node names, and of their attributes."""
    parts, known = list(trees.walk(node)), in_sight(frame)
    names = dict.fromkeys(part.id for part in parts if isinstance(part, ast.Name))
    attributes = dict.fromkeys(part.attr for part in parts if isinstance(part, ast.Attribute))
    values = list(map(known.get, names))
    return values + [attribute(holder, name) for holder in values for name in attributes]


def can_be_left(frame: types.FrameType) -> bool:
    """Not if `exec` has given a module's code locals of its own."""
    return bool(frame.f_code.co_flags & _CO_OPTIMIZED) or frame.f_locals is frame.f_globals


def variables(frame: types.FrameType) -> dict[str, Any]:
    """A copy of a function's variables, or the globals themselves."""
    if not frame.f_code.co_flags & _CO_OPTIMIZED:
        return frame.f_globals
    found = dict(frame.f_locals)
    # An older frame keeps a copy too, and so the values alive. Under a debugger, that is written back.
    if sys.version_info < (3, 13) and sys.gettrace() is None:
        frame.f_locals.clear()
    return found
