"""The program for one compiled specialisation."""

from __future__ import annotations

import array
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

import numpy as np

from jitmlir.driver.launch import safepoints, scratch, warnings
from jitmlir.driver.launch.needs import Needs
from jitmlir.driver.launch.program import Program
from jitmlir.errors import FallbackError
from jitmlir.ir import frame
from jitmlir.runtime import blas_threads, library, thread_limits
from jitmlir.tracing.exits import Exit
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.tracer import Traced


class Settings(NamedTuple):
    plain: Callable[..., Any]
    strict: bool
    threads: int
    watches_flags: bool
    hits: array.array[int]  # its one item counts the runs


def assemble(t: Trace, traced: Traced, needs: Needs, code: Any, settings: Settings) -> Program:
    program = Program(settings.plain, t.inputs, needs.cells)
    program.keep((code, settings.hits))
    program.check(t.guards)
    if settings.watches_flags and (traced.writes_outside or traced.has_unused_work):
        warnings.require_policy(program, t.flags_may_raise)
    _provide_buffers(program, t, needs)
    if needs.uses_threads:
        _provide_threads(program, settings.threads)
    if traced.calls:
        program.step("set_cell", frame.CALLBACKS, program.keep(traced.calls))
    if traced.safepoints:
        addresses = [safepoints.assemble(program, point) for point in traced.safepoints]
        program.step("set_cell", frame.SAFEPOINTS, program.table(addresses))
    if settings.watches_flags:
        reporter = functools.partial(
            warnings.report, traced.culprits, not traced.writes_outside, traced.is_unfenced
        )
        program.step("clear_flags", program.keep(reporter))
    offsets = array.array("q", [0] * (frame.FIRST_EXIT + len(traced.exits)))
    program.keep(offsets)
    program.step(
        "run",
        code[frame.ENTRY],
        offsets.buffer_info()[0],
        # Another thread would find arrays that have moved on beside variables that have not.
        needs.releases_gil and traced.stored <= t.private,
        settings.hits.buffer_info()[0],
    )
    start = len(program.words)
    program.step("forward")  # for `frame.RERUN`, whose offset stays zero
    for number, exit_ in enumerate(traced.exits, frame.FIRST_EXIT):
        offsets[number] = len(program.words) - start
        _leave(program, exit_, settings, can_rerun=not traced.writes_outside)
    program.forget_sources()
    return program


def _provide_buffers(program: Program, t: Trace, needs: Needs) -> None:
    sources = list(t.inputs)
    for position, cell in needs.owned_arguments:
        program.step("copy", cell, program.cell_of(sources[position]))
    for cell, dtype, sizes, is_zeroed in needs.results:
        program.step(
            "allocate_zeros" if is_zeroed else "allocate",
            cell,
            program.keep(np.dtype(dtype)),
            len(sizes) // 2,
            program.table(sizes),
        )
    if needs.arena_bytes:
        scratch.provide(program, needs.cells[1], needs.arena_bytes)


def _provide_threads(program: Program, most: int) -> None:
    pool, gauge = library.thread_pool(), blas_threads.gauge()
    limit = thread_limits.current.buffer_info()[0]
    grow = program.keep(lambda: pool.grow(gauge.limited(most) - 1))
    program.step("provide_threads", most, limit, *gauge, pool.started, grow)


def _refuse(*details: Any) -> NoReturn:
    raise FallbackError(*details)


def _leave(program: Program, exit_: Exit, settings: Settings, can_rerun: bool) -> None:
    if exit_.kind == "side" and settings.strict:
        assert exit_.location is not None
        refusal = functools.partial(_refuse, exit_.reason, *exit_.location[:2])
        program.step("finish", program.make("call", program.keep(refusal), program.make("constant", id(()))))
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
