"""At a safepoint, compiled code stores its shared variables, lets Python run, and looks again."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from jitmlir.driver.launch import warnings
from jitmlir.driver.launch.program import Program, table
from jitmlir.driver.launch.rechecks import has_changed
from jitmlir.runtime.artefact import Word
from jitmlir.support.builds import IS_FREE_THREADED
from jitmlir.syntax.callers import with_frames
from jitmlir.tracing.guards import FETCHES, Guard
from jitmlir.tracing.safepoints import Safepoint


def assemble(program: Program, points: Sequence[Safepoint], flags_may_raise: bool | None) -> list[Word]:
    """For each, steps that miss if something has changed. With no flags to watch, that is None."""
    before = program.last_seen
    subroutines = []
    for point in points:
        with program.subroutine(is_poll=point.kind == "poll") as steps:
            if point.kind != "check":
                program.store(point.stores, {})
                if point.kind == "call" and flags_may_raise is not None:  # it may change the filters
                    program.step("report_flags")
                for binding, cell in () if IS_FREE_THREADED else before.items():  # or `store` has
                    program.step("swap", cell, program.bound_to(binding))
            if point.kind == "check" and flags_may_raise is not None:
                warnings.require_policy(program, flags_may_raise)
            if point.kind in ("poll", "check"):
                _check(program, point)
                # After the last moment at which another thread can run, or its write could be lost.
                for binding, cell in before.items():
                    program.step("same", cell, program.bound_to(binding), 1)
            program.step("finish", program.make("constant", program.keep(None)))
        subroutines.append(steps)
    return subroutines


def _check(program: Program, point: Safepoint) -> None:
    """A poll checks in Python, since entering that is what runs signal handlers and lets in other threads."""
    in_python = [guard for guard in point.guards if point.kind == "poll" or not _is_steady(guard)]
    if in_python or point.kind == "poll":
        seen = [program.cell_of(source) for guard in in_python for source in _sources(guard)]
        check = with_frames(point.callers, functools.partial(has_changed, list(map(_read, in_python))))
        answer = program.make("call", program.keep(check), program.make("pack", len(seen), table(seen)))
        program.step("between", answer, program.keep(False), program.keep(False))
    for guard in point.guards if point.kind == "check" else ():
        if _is_steady(guard):
            program.check_again(guard)


def _is_steady(guard: Guard) -> bool:
    """Whether reading again gives the very same object, if nothing has changed."""
    if guard.kind != "fetch":
        return True
    holder, how, key = guard.detail
    return FETCHES[how].read(holder.value, key) is guard.source.value


def _sources(guard: Guard) -> list[Any]:
    return [guard.detail[0] if guard.kind == "fetch" else guard.source, guard.source]


def _read(guard: Guard) -> tuple[str, Any]:
    """A way to fetch and its key, or else the length or the type that was found."""
    if guard.kind == "fetch":
        return guard.detail[1], guard.detail[2]
    return guard.kind, type(guard.source.value) if guard.kind == "type" else guard.detail
