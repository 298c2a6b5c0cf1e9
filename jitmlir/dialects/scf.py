"""Structured control flow. A yield may end any op round it, which is how `break` and `return` leave."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from jitmlir.ir.core import Op, Value
from jitmlir.ir.kinds import ANYTHING, CONDITION, EXTENT, TRUTH, Constraint, Jump, Machine, declare
from jitmlir.ir.memory import PASSES_ON_BUFFERS
from jitmlir.ir.schedule import LoopSchedule
from jitmlir.ir.types import INDEX

LOOP_OPS = ("scf.for", "scf.while", "scf.forall")


def carried(op: Op) -> list[Value]:
    """The values that a yield to this op sets."""
    if op.name == "scf.for":
        return op.body.args[1:]
    return op.body.args if op.name == "scf.while" else op.results


def poll_of(loop: Op) -> Op | None:
    """The poll at a loop's head."""
    return next((op for op in loop.body.ops if op.name == "scf.poll"), None)


def without_polls(op: Op) -> Iterator[Op]:
    """`op.walk()`, less the polls and what is in them."""
    if op.name != "scf.poll":
        yield op
        for inner in (inner for region in op.regions for inner in region.ops):
            yield from without_polls(inner)


def _fit(given: list[Value], taken: list[Value]) -> bool:
    return [value.dtype for value in given] == [value.dtype for value in taken]


def _counts(op: Op) -> bool:
    return [value.type for value in op.body.args[:1]] == [INDEX]


@declare(
    "scf.yield",
    [~ANYTHING],
    effects=[PASSES_ON_BUFFERS],
    attributes={"to": Constraint("a label", lambda value: isinstance(value, Op))},
    check=lambda op: _fit(op.operands, carried(op.attrs["to"])),
    terminator=True,
)
def yield_(m: Machine, op: Op, *values: Any) -> Jump:
    """Ends the enclosing op `to`, or its current iteration if it is a loop."""
    return Jump(op.attrs["to"], values)


@declare("scf.if", [CONDITION], [~ANYTHING], effects=(), attributes={"rare": ~TRUTH}, regions=2)
def if_(m: Machine, op: Op, condition: Any) -> Jump:
    return m.region(op.regions[0 if condition else 1], ())


@declare("scf.scope", [], [~ANYTHING], effects=(), regions=1)
def scope(m: Machine, op: Op) -> Jump:
    """Runs its region once."""
    return m.region(op.body, ())


@declare(
    "scf.for",
    [~ANYTHING],
    [~ANYTHING],
    effects=[PASSES_ON_BUFFERS],
    attributes={"count": EXTENT, **LoopSchedule.attributes()},
    regions=1,
    check=lambda op: _counts(op) and _fit(op.operands, carried(op)),
)
def for_(m: Machine, op: Op, *initial: Any) -> Jump:
    """Runs `count` times. The region takes the counter, then the carried values, which it also gives."""
    jump = Jump(op, initial)
    for counter in range(m.number(op.attrs["count"])):
        jump = m.region(op.body, [np.int64(counter), *jump.values])
        if jump.to is not op:
            break
    return jump


@declare(
    "scf.while",
    [~ANYTHING],
    effects=[PASSES_ON_BUFFERS],
    attributes=LoopSchedule.attributes(),
    regions=1,
    check=lambda op: _fit(op.operands, carried(op)),
)
def while_(m: Machine, op: Op, *initial: Any) -> Jump:
    """Runs until something jumps out of it."""
    jump = Jump(op, initial)
    while jump.to is op:
        jump = m.region(op.body, jump.values)
    return jump


@declare(
    "scf.forall",
    [~CONDITION],
    effects=(),
    attributes={"count": EXTENT, **LoopSchedule.attributes()},
    regions=1,
    check=_counts,
)
def forall(m: Machine, op: Op, *condition: Any) -> Jump:
    """Runs `count` independent iterations, on several threads if `threaded` and any operand holds."""
    return for_(m, op)


@declare("scf.poll", [~CONDITION], effects=(), attributes={"work": EXTENT, "reruns": ~TRUTH}, regions=1)
def poll(m: Machine, op: Op, *is_on_threads: Any) -> Jump:
    """Runs its region now and then: when enough `work` has added up, and enough time has passed.

    While its operand holds, if it has one, the loop round it is on threads. The region is then not run, but
    if the function `reruns`, Python is let in once a safepoint is long overdue.
    """
    return Jump(op, ())
