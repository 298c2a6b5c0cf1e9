"""The ways out of compiled code: returning, raising, and the side exit back to Python."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal, NamedTuple, NoReturn

from jitmlir.ir.core import Op, Value
from jitmlir.support.location import Location
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.syntax.callers import called_from
from jitmlir.tracing import prelude, snapshots
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.templates import Handover, Store, Template
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Boxed, Diverged

UNEXPECTED = "an object of a type or shape that was not expected"
_CHANGED = "something that a loop reads has changed while it ran"


class Exit(NamedTuple):
    """`result` builds what the call returns, or raises. With none, the plain function runs from the top."""

    kind: Literal["return", "raise", "side", "resume"]
    result: Template | None
    reason: str
    location: Location | None
    stores: Sequence[Store] = ()
    mispredicts: Literal["", "object", "call"] = ""  # what the next version should think again about
    is_in_routine: bool = False  # then it ends only that call

    def as_rerun(self) -> Exit:
        return self._replace(result=None, stores=())


class Pending(NamedTuple):
    """An exit to Python. What it hands over is settled once it is known whether a write precedes it."""

    kind: Literal["raise", "side", "resume"]
    reason: str
    snapshot: snapshots.Snapshot


def leave_with(t: Trace, value: AVal) -> NoReturn:
    handover = Handover(t)
    result, stores = handover.describe(value), handover.stores(t.shared.assigned())
    t.b.add("func.exit", handover.operands, exit=Exit("return", result, "", t.b.location, stores))
    raise Diverged


def callers(t: Trace) -> list[Location]:
    """The user's lines that a traceback from here would show."""
    calls = [frame.called_from for frame in _users_frames(t) if not prelude.holds(frame.definition.filename)]
    return [location for location in (*calls, t.b.location) if location]


def _leave(t: Trace, operands: Sequence[Value], exit_: Exit | Pending) -> Op:
    """The first operand, if there is any, is the condition."""
    op = t.b.add("func.exit_if" if operands else "func.exit", operands, exit=exit_)
    if errstates := [errstate for frame in t.frames for errstate in frame.errstates]:
        op.attrs["errstates"] = errstates
    return op


def raise_if(t: Trace, condition: bool | Value, replay: Callable[..., Any], *arguments: AVal) -> None:
    """Where the condition holds, `replay(*arguments)` raises the exception that Python would."""
    if condition is True:
        raise WillRaise("an operation that always raises")
    if condition is False:
        return
    if t.b.ops is t.hints.prelude:
        t.hints.miss_if(condition)
        return
    if t.tries:
        with when(t, condition):
            t.tries[-1].replay(replay, *arguments)
        return
    handover = Handover(t)
    result = handover.call(called_from(callers(t), replay), *arguments)
    exit_ = Exit("raise", result, "", t.b.location, handover.stores(t.shared.assigned()))
    _leave(t, [condition, *handover.operands], exit_)


def side_exit_if(t: Trace, condition: Value, reason: str) -> None:
    """Where the condition holds, Python takes over at the operation being traced."""
    if t.b.ops is not t.hints.prelude:
        _leave(t, [condition], Pending("side", reason, _snapshot(t)))
    elif t.has_branched:  # the operation may never be reached
        t.hints.miss_if(condition)
    else:
        t.b.add("func.exit_if", (condition,), exit=Exit("side", None, reason, t.b.location))


def resume_if(t: Trace, condition: Value, mispredicts: str = "") -> None:
    """A safepoint's side exit. That has stored the shared variables, and Python may have done so since."""
    exit_ = _leave(t, [condition], Pending("resume", _CHANGED, _snapshot(t, stores=False)))
    exit_.attrs["mispredicts"] = mispredicts


def resume(t: Trace, raising: AVal = None, stores: bool = False) -> NoReturn:
    """`resume_if`, with an exception for Python to raise first, or None."""
    _leave(t, [], Pending("resume", _CHANGED, _snapshot(t, stores, raising)))
    raise Diverged


def mispredict(t: Trace, can_learn: bool = True) -> NoReturn:
    """Leave, since an object is none of the things that were guessed. The next call is compiled afresh."""
    exit_ = _leave(t, [], Pending("resume", UNEXPECTED, _snapshot(t)))
    exit_.attrs["mispredicts"] = "object" * can_learn
    raise Diverged


def raise_through_python_if(t: Trace, condition: Value, reason: str) -> None:
    """Where the condition holds, Python runs the operation being traced, and so raises NumPy's own error."""
    _leave(t, [condition], Pending("raise", reason, _snapshot(t)))


def raise_in_numpy_if(t: Trace, condition: Value, reason: str) -> None:
    """The same, for a composition that has had no effect. Its real function's error may be caught here."""
    real = _users_frames(t)[-1].composing if t.tries else None
    if real is None:
        raise_through_python_if(t, condition, reason)
    else:
        with when(t, condition):
            t.tries[-1].replay(real.function, *real.arguments)


def throw(t: Trace, error: Boxed, stores: bool = True, has_frames: bool = False) -> NoReturn:
    """Raise an exception that machine code holds. Unless it `stores` them, the shared variables are stale."""
    if t.tries or any(frame.on_yield for frame in t.frames):
        if t.tries and stores:
            t.tries[-1].catch(error)
        _leave(t, [], Pending("raise", "an exception", _snapshot(t, stores, error)))
    else:
        handover = Handover(t)
        result = handover.call(called_from([] if has_frames else callers(t), _raise), error)
        stored = handover.stores(t.shared.assigned()) if stores else []
        op = _leave(t, [], Exit("raise", result, "", t.b.location, stored))
        op.operands += handover.operands
    raise Diverged


def _raise(error: BaseException) -> NoReturn:
    raise error


@contextmanager
def when(t: Trace, condition: Value) -> Iterator[None]:
    """Trace a rare path that never comes back."""
    variables, evaluated = t.variables(t.frame), list(t.frame.evaluated)
    with t.b.when(condition), suppress(Diverged):
        yield
    branch = t.b.ops[-1]
    branch.body.ops.pop()
    branch.attrs["rare"] = True
    t.set_variables(variables)
    t.frame.evaluated = evaluated


def _snapshot(t: Trace, stores: bool = True, raising: AVal = None) -> snapshots.Snapshot:
    return snapshots.Snapshot(t, _users_frames(t), stores, raising=raising)


def _users_frames(t: Trace) -> list[Frame]:
    """Python never resumes inside a composition. It makes the real call instead."""
    return list(itertools.takewhile(lambda frame: not frame.is_in_library, t.frames))


def leave_to_raise(t: Trace, reason: str, certain: bool) -> NoReturn:
    """Have Python run the current statement, which raises. Unless that is certain, it could go on."""
    frames = _users_frames(t)
    is_plain = frames == t.frames and not t.tries and not any(frame.on_yield for frame in frames)
    snapshot = snapshots.Snapshot(t, frames, True, certain and is_plain)
    _leave(t, [], Pending("raise", reason, snapshot))
    raise Diverged


def settle(t: Trace, op: Op, after_a_write: bool) -> list[Op]:
    """Complete an exit. Gives the ops that must go before it."""
    exit_, errstates = op.attrs["exit"], op.attrs.pop("errstates", ())
    stores = exit_.snapshot.assigned if isinstance(exit_, Pending) else exit_.stores
    # With nothing to hand over and no fence, the loop round it can still run on threads.
    would_rerun = (
        exit_.kind == "side"
        or exit_.reason == UNEXPECTED
        or (exit_.kind == "raise" and (stores or errstates or "may_wait" in op.attrs))
    )
    if would_rerun and not after_a_write:
        op.attrs["exit"] = Exit(exit_.kind, None, exit_.reason, op.location)
        del op.operands[op.name == "func.exit_if" :]
        return []
    setup: list[Op] = []
    with t.b.inside(setup):
        if isinstance(exit_, Pending):
            op.attrs["exit"] = _resuming(t, op, exit_, after_a_write)
        if errstates:  # the flags that its blocks ignore must not be reported
            with t.b.when(op.operands[0] if op.name == "func.exit_if" else t.condition(True)):
                for before, ignored in reversed(errstates):
                    t.b.add("func.restore_flags", (before,), ignored=ignored)
    return setup


def _resuming(t: Trace, op: Op, pending: Pending, after_a_write: bool) -> Exit:
    kind, reason, snapshot = pending
    handover = Handover(t, borrows=kind == "resume")
    try:
        continuation, state = snapshot.resumption()
        result, stores = handover.call(continuation, *state), handover.stores(snapshot.assigned)
    except Unsupported as problem:
        if not after_a_write:
            return Exit(kind, None, reason, op.location)
        if reason == _CHANGED and t.mode.strict:  # it raises then, rather than now
            return Exit("side", None, f"{reason}, and {problem}", op.location)
        problem.location = op.location
        raise
    op.operands += handover.operands
    return Exit(kind, result, reason, op.location, stores)
