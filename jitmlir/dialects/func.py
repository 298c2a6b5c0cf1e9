"""The function, its exits, and its dealings with Python and with the floating-point flags."""

from __future__ import annotations

from typing import Any

from jitmlir.ir.core import Op, Value
from jitmlir.ir.kinds import (
    ANYTHING,
    BUFFER,
    CONDITION,
    INT,
    INTEGER,
    TEXT,
    TRUTH,
    Machine,
    Volume,
    beyond_the_interpreter,
    declare,
    list_of,
    one_of,
)
from jitmlir.ir.memory import (
    ARRAYS,
    FLAGS,
    HEAP,
    INTERPRETER,
    KEPT,
    LEAVES,
    OBJECTS,
    PASSES_ON_BUFFERS,
    VARIABLES,
    accumulates,
    reads,
    whole,
    writes,
)
from jitmlir.ir.verifier import InvalidIR

#: `kind` says why it is left. One that `may_wait` guards no later op, so it may be put off.
_EXIT = {"exit": INT, "kind": ~one_of("return", "raise", "side", "resume"), "may_wait": ~TRUTH}


@declare(
    "func.func",
    effects=(),
    attributes={"name": TEXT, "overlaps": ~list_of(list_of(INT)), "arena_bytes": ~INT}
    | dict.fromkeys(("flags_raise", "precise", "unfenced", "has_unused_work"), ~TRUTH),
    regions=1,
)
def func(m: Machine, op: Op, *arguments: Any) -> None:
    """`overlaps` has the pairs of arguments that may share memory.

    If `flags_raise`, a floating-point flag may raise; if `precise`, at its very op; and if `unfenced`,
    any flag has NumPy run the function again.
    """
    m.region(op.body, arguments)
    raise InvalidIR("the function ends without an exit")


@declare(
    "func.exit",
    [~ANYTHING],
    effects=[PASSES_ON_BUFFERS, LEAVES],
    attributes=_EXIT,
    terminator=True,
    hands_over=lambda op: op.operands,
)
def exit_(m: Machine, op: Op, *values: Any) -> None:
    """Leaves the function through exit number `exit`, handing over the operands."""
    m.leave(op, values)


@declare(
    "func.exit_if",
    [CONDITION, ~ANYTHING],
    effects=[PASSES_ON_BUFFERS, LEAVES],
    attributes=_EXIT,
    hands_over=lambda op: op.operands[1:],
)
def exit_if(m: Machine, op: Op, condition: Any, *values: Any) -> None:
    """`func.exit` if the first operand is true, which is expected to be rare."""
    if condition:
        m.leave(op, values)


@declare("func.unreachable", effects=[LEAVES], terminator=True)
def unreachable(m: Machine, op: Op) -> None:
    """Follows a loop that is only ever left by a jump."""
    raise InvalidIR("func.unreachable was reached")


@declare(
    "func.safepoint",
    [~ANYTHING],
    [CONDITION],
    effects=[
        PASSES_ON_BUFFERS,
        writes(lambda op: [HEAP, *[VARIABLES] * op.attrs["publishes"]]),
        accumulates(lambda op: [KEPT] * op.attrs["publishes"]),
        LEAVES,
    ],
    attributes={"site": INT, "publishes": TRUTH, "catches": ~TRUTH},
    hands_over=lambda op: op.operands,
)
def safepoint(m: Machine, op: Op, *values: Any) -> bool:
    """Hands over the operands, for the shared variables, and lets Python run. Leaves if that raises.

    Gives whether it has changed something that the function reads from outside; or, if it `catches`,
    raised an exception, which is then left set.
    """
    return False


_IN_A_ROUTINE = beyond_the_interpreter("it has a function that is called, rather than inlined")
_PASSES_TO_A_ROUTINE = [PASSES_ON_BUFFERS, accumulates(KEPT), LEAVES]

# A routine, whose region may use only the function's inputs. An exit from it has Python finish that call.
declare("func.define", effects=(), attributes={"name": TEXT}, regions=1)(_IN_A_ROUTINE)

# Gives whether the routine left by an exit. What it then gave is one object, which is null if it raised.
declare(
    "func.call",
    [~ANYTHING],
    [CONDITION],
    effects=[*_PASSES_TO_A_ROUTINE, reads(ARRAYS), writes(lambda op: [HEAP, INTERPRETER, OBJECTS, ARRAYS])],
    attributes={"callee": TEXT},
    hands_over=lambda op: op.operands,
)(_IN_A_ROUTINE)

declare(
    "func.return",
    [~ANYTHING],
    effects=[*_PASSES_TO_A_ROUTINE, writes(OBJECTS)],
    terminator=True,
    hands_over=lambda op: op.operands,
)(_IN_A_ROUTINE)

# One of the values that a call or a return has just passed, by its first `cell`.
declare(
    "func.receive",
    [~BUFFER],
    [ANYTHING],
    effects=[writes(INTERPRETER)],
    attributes={"cell": INT, "spares": ~INT},
    unique=True,
)(_IN_A_ROUTINE)

# Whether the thread has used up the part of its stack that routines may.
declare("func.is_deep", [], [CONDITION], effects=(), unique=True)(_IN_A_ROUTINE)


def _filled(op: Op) -> list[Value]:
    return op.operands[op.attrs["reads"] : op.attrs["passed"]]


def through_each_buffer(op: Op, volume: Volume) -> float:
    """The cycles of a routine of which nothing else is known."""
    return 8 * sum(volume(buffer.shape) for buffer in op.operands)


# Calls back with the first `passed` operands, of which it fills all but the first `reads`, by way of `copies`
# or in place. Gives whether the result was not as expected; or, if it has an `exit`, leaves through that.
declare(
    "func.call_python",
    [~BUFFER],
    [CONDITION],
    effects=[
        reads(lambda op: [whole(value) for value in op.operands if value not in _filled(op)]),
        writes(lambda op: map(whole, _filled(op))),
        accumulates(INTERPRETER),
    ],
    attributes={"site": INT, "reads": INT, "passed": INT, "copies": TRUTH}
    | {k: ~c for k, c in _EXIT.items()},
    hands_over=lambda op: op.operands,
    cycles=through_each_buffer,
)(beyond_the_interpreter("it calls back into Python"))


@declare("func.report_flags", effects=[writes(INTERPRETER), LEAVES], attributes={"site": INT, "of": TEXT})
def report_flags(m: Machine, op: Op) -> None:
    """Reports the floating-point flags raised so far, and leaves if that raises."""


@declare("func.take_flags", [], [INTEGER], effects=[writes(FLAGS), LEAVES], attributes={"is_ours": ~TRUTH})
def take_flags(m: Machine, op: Op) -> int:
    """Gives the floating-point flags raised so far, and clears them."""
    return 0


@declare("func.restore_flags", [INTEGER], effects=[writes(FLAGS), LEAVES], attributes={"ignored": INT})
def restore_flags(m: Machine, op: Op, taken: Any) -> None:
    """Adds back flags that were taken, after dropping the `ignored` ones that have been raised since."""


@declare("func.keep", [BUFFER], effects=[PASSES_ON_BUFFERS, accumulates(FLAGS)])
def keep(m: Machine, op: Op, buffer: Any) -> None:
    """Counts as reading its buffer, so that the work which fills that is done."""


@declare("func.thread", [], [INTEGER], effects=(), unique=True)
def thread(m: Machine, op: Op) -> int:
    """The number of the thread that is running, from 0."""
    return 0
