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

_CALLEE = {"of": TEXT, "symbol": TEXT, "data": ~TEXT}

# May write to all but the first `reads` operands. Gives the flags that it raised; those in `flag` warn.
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
        "sizes": EXTENTS,
        "steps": ~EXTENTS,
        "flag": INT,
        "may_raise": TRUTH,
    },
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
