"""Calls to NumPy's and SciPy's own C loops, found by `symbol`."""

from __future__ import annotations

from jitmlir.dialects.func import through_each_buffer
from jitmlir.ir.kinds import (
    BUFFER,
    EXTENTS,
    INT,
    INTEGER,
    NUMBERS,
    SCALAR,
    TEXT,
    TRUTH,
    beyond_the_interpreter,
    declare,
)
from jitmlir.ir.memory import FLAGS, INTERPRETER, accumulates, reads, whole, writes
from jitmlir.ir.schedule import CallSchedule

_CALLEE = {"of": TEXT, "symbol": TEXT, "data": ~TEXT}

# Takes a step at each position in `batches`, along each of which each operand has one of the `strides`.
# May write to all but the first `reads` operands. Gives the flags that it raised; those in `flag` warn.
# If the `cycles` of a step are given, threads may share out the steps, `granule` at a time.
declare(
    "native.call",
    [~BUFFER],
    [INTEGER],
    effects=[
        reads(lambda op: map(whole, op.operands)),
        writes(lambda op: map(whole, op.operands[op.attrs["reads"] :])),
        accumulates(lambda op: [FLAGS, *[INTERPRETER] * op.attrs["may_raise"]]),
    ],
    attributes=_CALLEE
    | {
        "convention": TEXT,
        "reads": INT,
        "batches": EXTENTS,
        "strides": EXTENTS,
        "sizes": EXTENTS,
        "steps": ~EXTENTS,
        "flag": INT,
        "may_raise": TRUTH,
        "cycles": ~INT,
        "granule": ~INT,
    }
    | CallSchedule.attributes(),
    check=lambda op: len(op.attrs["strides"]) == len(op.attrs["batches"]) * len(op.operands) > 0,
    cycles=through_each_buffer,
)(beyond_the_interpreter("it calls one of NumPy's C functions"))

# An elementwise op that one of a ufunc's own loops computes.
declare("native.map", [~NUMBERS], [NUMBERS], effects=(), attributes=_CALLEE)(
    beyond_the_interpreter("it calls one of a ufunc's C loops")
)

# A function of the C math library, for a draw that must have its very bits.
declare("native.libm", [SCALAR, ~SCALAR], [SCALAR], effects=(), attributes={"symbol": TEXT, "python": TRUTH})(
    beyond_the_interpreter("it calls the C math library")
)
