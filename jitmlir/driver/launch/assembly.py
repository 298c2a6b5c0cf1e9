"""Puts one compiled version together as an artefact."""

from __future__ import annotations

import array
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from jitmlir.driver.launch import safepoints, scratch, warnings
from jitmlir.driver.launch.program import Program, symbol, table
from jitmlir.driver.launch.requirements import Requirements
from jitmlir.errors import FallbackError
from jitmlir.ir import frame
from jitmlir.runtime import flags, library, system
from jitmlir.runtime.artefact import Artefact, Word
from jitmlir.tracing.exits import Exit
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.tracer import Traced


class Settings(NamedTuple):
    plain: Callable[..., Any]
    strict: bool
    threads: int
    watches_flags: bool
    hits: array.array[int]  # its one item counts the runs
    mispredicted: Callable[[str], None]  # told of an exit that the next version might not need


def assemble(t: Trace, traced: Traced, required: Requirements, code: bytes, settings: Settings) -> Artefact:
    program = Program(settings.plain, t.inputs, required.cells)
    program.check(t.guards)
    if settings.watches_flags and (traced.writes_outside or required.has_unused_work):
        warnings.require_policy(program, t.mode.flags_may_raise)
    _provide_buffers(program, t, required)
    if required.uses_threads:
        _provide_threads(program, settings.threads)
    if traced.calls:
        program.step("set_cell", frame.CALLBACKS, program.keep(traced.calls))
    if traced.safepoints:
        program.last_seen = {one: program.as_guarded(one, t.guards) for one in traced.safepoints[0].contested}
        policy = t.mode.flags_may_raise if settings.watches_flags else None
        program.step(
            "set_cell", frame.SAFEPOINTS, table(safepoints.assemble(program, traced.safepoints, policy))
        )
    if t.routines:
        _provide_for_routines(program, traced, settings)
    if settings.watches_flags:
        reporter = functools.partial(
            flags.report,
            [one[:] for one in traced.flag_sources],
            not traced.writes_outside,
            traced.is_unfenced,
        )
        program.step("clear_flags", program.keep(reporter))
    offsets = [0] * (frame.FIRST_EXIT + len(traced.exits))
    # Another thread would find arrays that have moved on beside variables that have not, or lose an update.
    contested = [binding for binding in traced.stored if t.shared.is_contested(binding)]
    is_risky = contested and (traced.writes_outside or not t.shared.on_entry.keys().isdisjoint(contested))
    releases_gil = required.releases_gil and not (is_risky or traced.updates_shared_items)
    program.step(
        "run", symbol(frame.ENTRY), ["table", offsets], int(releases_gil), program.keep(settings.hits, "data")
    )
    start = len(program.words)
    program.step("forward")  # for `frame.RERUN`, whose offset stays zero
    for number, exit_ in enumerate(traced.exits, frame.FIRST_EXIT):
        if not exit_.is_in_routine:
            offsets[number] = len(program.words) - start
            _leave(program, exit_, settings, can_rerun=not traced.writes_outside)
    given = {name: len(program.constants) + n for n, name in enumerate(t.native_symbols)}
    program.constants += t.native_symbols.values()
    return program.finish(code, {name: given.get(name) for name in required.imports})


def _provide_buffers(program: Program, t: Trace, required: Requirements) -> None:
    sources = list(t.inputs)
    for position, cell in required.owned_arguments:
        program.step("copy", cell, program.cell_of(sources[position]))
    for cell, dtype, sizes, is_zeroed in required.results:
        program.step(
            "allocate_zeros" if is_zeroed else "allocate",
            cell,
            program.keep(np.dtype(dtype)),
            len(sizes) // 2,
            table(sizes),
        )
    if required.arena_bytes:
        scratch.provide(program, required.cells[1], required.arena_bytes)


def _provide_threads(program: Program, most: int) -> None:
    watched = map(symbol, ("thread_limit", "blas_getter", "blas_usual", "workers_started"))
    program.step(
        "provide_threads", most, *watched, program.keep(functools.partial(library.start_workers, most))
    )


def _provide_for_routines(program: Program, traced: Traced, settings: Settings) -> None:
    program.step("unbox_int", frame.SCRATCH, program.call(system.stack_end))
    program.step(
        "stack_above", frame.SCRATCH, program.keep(RecursionError), program.keep("C stack exhausted")
    )
    program.step("unbox_int", frame.STACK_FLOOR, program.call(system.stack_floor))
    subroutines: list[Word] = [0] * (frame.FIRST_EXIT + len(traced.exits))
    for number, exit_ in enumerate(traced.exits, frame.FIRST_EXIT):
        if exit_.is_in_routine:
            with program.subroutine(is_poll=False) as subroutines[number]:
                _leave(program, exit_, settings, can_rerun=False)
    program.step("set_cell", frame.ROUTINE_EXITS, table(subroutines))


def _refuse(*details: Any) -> NoReturn:
    raise FallbackError(*details)


def _leave(program: Program, exit_: Exit, settings: Settings, can_rerun: bool) -> None:
    if exit_.mispredicts:
        program.call(functools.partial(settings.mispredicted, exit_.mispredicts))
    if exit_.kind == "side" and settings.strict:
        assert exit_.location is not None
        refusal = functools.partial(_refuse, exit_.reason, *exit_.location[:2])
        program.step("finish", program.call(refusal))
    elif exit_.result is None:
        program.step("forward")
    else:
        # A report may call for a rerun, which no store must precede. Otherwise a handler may run in it.
        built: dict[int, int] = {}
        if settings.watches_flags and can_rerun:
            program.step("report_flags")
        program.store(exit_.stores, built)
        if settings.watches_flags and not can_rerun:
            program.step("report_flags")
        program.step("finish", program.build(exit_.result, built))
