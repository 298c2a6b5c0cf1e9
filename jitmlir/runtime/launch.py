"""The program for one compiled specialisation."""

from __future__ import annotations

import array
import functools
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn

from jitmlir.dialects.structure import LOOP_OPS
from jitmlir.errors import FallbackError
from jitmlir.ir import affine, frame, maps
from jitmlir.ir.core import Op
from jitmlir.ir.memory import Memory
from jitmlir.runtime import library, scratch, warnings
from jitmlir.runtime.program import Program
from jitmlir.tracing.exits import Exit
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.tracer import Traced

#: With fewer ops to run than this, releasing the GIL would be a large part of the call.
_BRIEF_CALL = 20_000


class Settings(NamedTuple):
    plain: Callable[..., Any]
    strict: bool
    threads: int
    watches_flags: bool
    hits: array.array[int]  # its one item counts the runs


def assemble(t: Trace, traced: Traced, code: Any, entry: int, settings: Settings) -> Program:
    function = traced.function
    program = Program(settings.plain, function, t.inputs)
    program.keep((code, settings.hits))
    program.check(t.guards)
    if settings.watches_flags and traced.writes_outside:
        warnings.require_policy(program, t.careful)
    _provide_buffers(program, t, function)
    if any(op.attrs.get("threaded") for op in function.walk()):
        pool, workers = library.thread_pool(), settings.threads - 1
        program.step("set_cell", frame.THREADS, settings.threads)
        program.step("ensure", pool.started, workers, program.keep(functools.partial(pool.grow, workers)))
    if traced.calls:
        program.step("set_cell", frame.CALLBACKS, program.keep(traced.calls))
    if settings.watches_flags:
        reporter = functools.partial(warnings.report, traced.culprits, not traced.writes_outside)
        program.step("clear_flags", program.keep(reporter))
    offsets = array.array("q", [0] * (frame.FIRST_EXIT + len(traced.exits)))
    program.keep(offsets)
    program.step(
        "run",
        entry,
        offsets.buffer_info()[0],
        _most_ops(function) > _BRIEF_CALL,
        settings.hits.buffer_info()[0],
    )
    start = len(program.words)
    program.step("forward")  # for `frame.RERUN`, whose offset stays zero
    for number, exit_ in enumerate(traced.exits, frame.FIRST_EXIT):
        offsets[number] = len(program.words) - start
        _leave(program, exit_, settings)
    program.forget_sources()
    return program


def _provide_buffers(program: Program, t: Trace, function: Op) -> None:
    layout, memory = program.layout, Memory(function)
    assert layout is not None
    exits = (op for op in function.walk() if op.name.startswith("func."))
    handed_over = {
        root
        for op in exits
        for value in op.operands
        if value.type.kind == "memref"
        for root in memory.roots(value)
    }
    for source, argument in t.inputs.items():
        if argument in handed_over:
            program.step("copy", layout.owners[argument], program.cell_of(source))
    for op in function.body.ops:
        if op.attrs.get("place") == "array":
            _, dtype, shape, strides = op.result.type
            sizes = program.table(maps.static((*shape, *(stride * dtype.itemsize for stride in strides))))
            program.step("allocate", layout.owners[op.result], program.keep(dtype), len(shape), sizes)
    if function.attrs["arena_bytes"]:
        scratch.provide(program, function.attrs["arena_bytes"])


def _most_ops(op: Op) -> float:
    if op.name in ("blas.matmul", "scf.while"):
        return maps.volume(op.attrs["extents"]) / 8 if op.name == "blas.matmul" else float("inf")
    count = affine.greatest(op.attrs["count"]) if op.name in LOOP_OPS else 1
    inside = sum(_most_ops(inner) for region in op.regions for inner in region.ops)
    return 1 + (float("inf") if count is None else max(count, 1) * inside)


def _refuse(*details: Any) -> NoReturn:
    raise FallbackError(*details)


def _leave(program: Program, exit_: Exit, settings: Settings) -> None:
    if exit_.kind == "side" and settings.strict:
        assert exit_.location is not None
        refusal = functools.partial(_refuse, exit_.reason, *exit_.location[:2])
        program.step("finish", program.make("call", program.keep(refusal), program.make("constant", id(()))))
    elif exit_.result is None:
        program.step("forward")
    else:
        if settings.watches_flags:
            program.step("report_flags")
        program.step("finish", program.build(exit_.result, {}))
