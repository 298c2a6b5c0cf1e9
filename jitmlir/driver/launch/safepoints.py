"""At a safepoint, compiled code stores its shared variables, lets Python run, and looks again."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitmlir.driver.launch.program import Program, table
from jitmlir.runtime.artefact import Word
from jitmlir.syntax.callers import with_frames
from jitmlir.tracing.guards import FETCHES, Guard
from jitmlir.tracing.safepoints import Safepoint

#: Reading one of these may make a new object each time.
_PLAIN_VALUES = frozenset({int, float, complex, str, np.float32, np.float64})


def assemble(program: Program, point: Safepoint) -> Word:
    """Steps that miss if something has changed. Entering a Python function is what runs
    signal handlers and lets in other threads, so all the stores come before that.
    """
    with program.subroutine() as steps:
        program.store(point.stores, {})
        before = [program.bound_to(binding) for binding in point.contested]
        seen = [program.cell_of(source) for guard in point.guards for source in _sources(guard)]
        reads = list(map(_read, point.guards))
        check = with_frames(point.callers, functools.partial(has_changed, reads))
        answer = program.make("call", program.keep(check), program.make("pack", len(seen), table(seen)))
        program.step("between", answer, program.keep(False), program.keep(False))
        # After the last moment at which another thread can run, or its write could be lost.
        for binding, cell in zip(point.contested, before, strict=True):
            program.step("same", cell, program.bound_to(binding), 1)
        program.step("finish", answer)
    return steps


def _sources(guard: Guard) -> list[Any]:
    return [guard.detail[0] if guard.kind == "fetch" else guard.source, guard.source]


def _read(guard: Guard) -> tuple[str, Any]:
    """A way to fetch and its key, or else the length or the type that was found."""
    if guard.kind == "fetch":
        return guard.detail[1], guard.detail[2]
    return guard.kind, type(guard.source.value) if guard.kind == "type" else guard.detail


def has_changed(reads: Sequence[tuple[str, Any]], *seen: Any) -> bool:
    """For each read, `seen` has the object that it was of, and what it gave."""
    try:
        return any(map(_differs, reads, seen[::2], seen[1::2]))
    except IndexError:  # a list has shrunk since its length was checked
        return True


def _differs(read: tuple[str, Any], holder: Any, old: Any) -> bool:
    how, detail = read
    if how == "type":
        return type(holder) is not detail
    if how == "length":
        return bool(len(holder) != detail)
    new = FETCHES[how].read(holder, detail)
    if how == "keys":
        return list(map(id, new)) != list(map(id, old))
    is_plain = type(new) is type(old) and type(old) in _PLAIN_VALUES
    return new is not old and not (is_plain and repr(new) == repr(old))
