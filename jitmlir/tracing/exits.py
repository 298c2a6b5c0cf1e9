"""The ways out of compiled code: returning, raising, and the side exit back to Python."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, NoReturn

from jitmlir import library
from jitmlir.ir.core import Location, Op, Value
from jitmlir.tracing import resume
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.templates import Handover, Template
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Diverged, Unsupported, WillRaise


class Exit(NamedTuple):
    """`result` builds what the call returns, or raises. With none, the plain function runs from the top."""

    kind: Literal["return", "raise", "side"]
    result: Template | None
    reason: str
    location: Location | None


class Pending(NamedTuple):
    """An exit to Python. What it hands over is settled once it is known whether a write precedes it."""

    kind: Literal["raise", "side"]
    reason: str
    snapshot: resume.Snapshot


def leave_with(t: Trace, value: Any) -> NoReturn:
    handover = Handover(t)
    result = handover.describe(value)
    t.b.add("func.exit", handover.operands, exit=Exit("return", result, "", t.b.location))
    raise Diverged


def raise_if(t: Trace, condition: bool | Value, replay: Callable[..., Any], *arguments: Any) -> None:
    """Where the condition holds, `replay(*arguments)` raises the exception that Python would."""
    if condition is True:
        raise WillRaise("an operation that always raises")
    if condition is False:
        return
    if t.b.ops is t.prelude:
        t.miss_if(condition)
        return
    handover = Handover(t)
    assert t.b.location is not None
    result = handover.call(functools.partial(resume.call_from, t.b.location, replay), *arguments)
    op = t.b.add(
        "func.exit_if", [condition, *handover.operands], exit=Exit("raise", result, "", t.b.location)
    )
    if errstates := [errstate for frame in t.frames for errstate in frame.errstates]:
        op.attrs["errstates"] = errstates


def close_errstates(t: Trace, op: Op, after_a_write: bool) -> list[Op]:
    """Keep an exception from reporting the flags that its blocks ignore. Gives the ops to go before it."""
    errstates = op.attrs.pop("errstates")
    if not after_a_write:  # with no fence in it, a loop can still run on threads
        op.attrs["exit"] = op.attrs["exit"]._replace(result=None)
        return []
    setup: list[Op] = []
    with t.b.inside(setup), t.b.when(op.operands[0]):
        for before, ignored in reversed(errstates):
            t.b.add("func.restore_flags", (before,), ignored=ignored)
    return setup


def side_exit_if(t: Trace, condition: Value, reason: str) -> None:
    """Where the condition holds, Python takes over at the operation being traced."""
    if t.b.ops is not t.prelude:
        t.b.add("func.exit_if", (condition,), exit=Pending("side", reason, resume.Snapshot(_users_frames(t))))
    elif t.has_branched:  # the operation may never be reached
        t.miss_if(condition)
    else:
        t.b.add("func.exit_if", (condition,), exit=Exit("side", None, reason, t.b.location))


def raise_through_python_if(t: Trace, condition: Value, reason: str) -> None:
    """Where the condition holds, Python runs the operation being traced, and so raises NumPy's own error."""
    t.b.add("func.exit_if", (condition,), exit=Pending("raise", reason, resume.Snapshot(_users_frames(t))))


def _users_frames(t: Trace) -> list[Frame]:
    """Python never resumes inside a composition. It makes the real call instead."""
    return list(itertools.takewhile(lambda frame: not library.holds(frame.definition.filename), t.frames))


def leave_to_raise(t: Trace, reason: str, certain: bool) -> NoReturn:
    """Have Python run the current statement, which raises. Unless that is certain, it could go on."""
    frames = _users_frames(t)
    snapshot = resume.Snapshot(frames, last_statement=certain and frames == t.frames)
    t.b.add("func.exit", exit=Pending("raise", reason, snapshot))
    raise Diverged


def settle(t: Trace, op: Op, after_a_write: bool) -> list[Op]:
    """Complete a pending exit. Gives the ops that must go before it."""
    kind, reason, snapshot = op.attrs["exit"]
    op.attrs["exit"] = Exit(kind, None, reason, op.location)
    if kind == "side" and not after_a_write:
        return []
    setup: list[Op] = []
    try:
        with t.b.inside(setup):
            handover = Handover(t)
            continuation, state = snapshot.continuation()
            op.attrs["exit"] = Exit(kind, handover.call(continuation, *state), reason, op.location)
    except Unsupported as problem:
        if not after_a_write:
            return []
        problem.location = op.location
        raise
    op.operands += handover.operands
    return setup
