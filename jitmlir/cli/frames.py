"""Looks at a running frame without disturbing it. No user code runs."""

from __future__ import annotations

import sys
import types
from collections.abc import Collection
from typing import Any

_CO_OPTIMIZED = 1  # `inspect` is slow to import


def line(frame: types.FrameType) -> int:
    """Signals are handled at a loop's backward jump, which may have no line of its own."""
    earlier = (line for start, _, line in frame.f_code.co_lines() if line and start <= frame.f_lasti)
    return frame.f_lineno or [0, *earlier][-1]


def within_reach(frame: types.FrameType, wanted: Collection[str] | None) -> list[Any]:
    """The values of the wanted variables, or of all that the frame names, and their attributes."""
    code, names = frame.f_code, frame.f_code.co_names
    if wanted is None:
        wanted = (*names, *code.co_varnames, *code.co_cellvars, *code.co_freevars)
    # Reading the variables would change the dictionary that `locals()` has given the program.
    own = variables(frame) if {"locals", "vars", "exec"}.isdisjoint(names) else {}
    values = [own.get(name, frame.f_globals.get(name)) for name in wanted]
    for holder in [value for value in values if not issubclass(type(value), type)]:
        classes = [vars(kind) for kind in type(holder).__mro__]
        getter = next((members["__dict__"] for members in classes if "__dict__" in members), None)
        if type(getter) in (types.GetSetDescriptorType, types.MemberDescriptorType):
            namespaces = [object.__getattribute__(holder, "__dict__"), *classes]
            values += [namespace[name] for namespace in namespaces for name in names if name in namespace]
    return values


def variables(frame: types.FrameType) -> dict[str, Any]:
    """A copy of a function's variables, or the globals themselves."""
    if not frame.f_code.co_flags & _CO_OPTIMIZED:
        return frame.f_globals
    found = dict(frame.f_locals)
    # An older frame keeps a copy too, and so the values alive. Under a debugger, that is written back.
    if sys.version_info < (3, 13) and sys.gettrace() is None:
        frame.f_locals.clear()
    return found
