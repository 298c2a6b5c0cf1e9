"""Python objects, by way of the C API. A function with any of these ops holds the GIL.

An op that gives an object, or an ndarray's memory, keeps a reference in a cell of the frame until it runs
again or the call ends. It has `spares` more cells, for earlier results that a loop still carries, and those
are its last operands.
"""

from __future__ import annotations

from jitmlir.ir.core import Op, Value
from jitmlir.ir.kinds import (
    ANYTHING,
    BUFFER,
    CONDITION,
    INT,
    INTEGER,
    PY_OBJECT,
    SCALAR,
    TEXT,
    TRUTH,
    beyond_the_interpreter,
    declare,
    one_of,
)
from jitmlir.ir.memory import ARRAYS, INTERPRETER, KEPT, OBJECTS, Resource, accumulates, reads, whole, writes
from jitmlir.ir.schedule import BufferSchedule

_BEYOND = beyond_the_interpreter("it works on Python objects")

#: What a call may do besides making objects: the resources that it reads, and those that it writes.
_TOUCHES: dict[str, tuple[list[Resource], list[Resource]]] = {
    "nothing": ([], []),
    "containers": ([], [OBJECTS]),
    "reads_arrays": ([ARRAYS], []),
    "writes_arrays": ([ARRAYS], [ARRAYS]),
    "iterator": ([ARRAYS], [OBJECTS]),
    "everything": ([ARRAYS], [OBJECTS, ARRAYS]),
}


def arguments(op: Op) -> list[Value]:
    """The operands, less the earlier results."""
    return op.operands[: len(op.operands) - BufferSchedule(op.attrs).spares]


# Calls the C function `symbol`. The arguments from `listed` on are passed as an array and its length, and the
# first is passed `by_reference` if so marked. It `gives` a new reference, a borrowed one, an int or a word.
# Unless it `may_fail`, a null is a MemoryError, and leaves.
declare(
    "py.call",
    [~ANYTHING],
    [ANYTHING],
    effects=[
        reads(lambda op: _TOUCHES[op.attrs["touches"]][0]),
        writes(lambda op: [INTERPRETER, *_TOUCHES[op.attrs["touches"]][1]]),
    ],
    attributes={
        "symbol": TEXT,
        "gives": one_of("new", "borrowed", "int", "word"),
        "touches": one_of(*_TOUCHES),
    }
    | dict.fromkeys(("may_fail", "by_reference", "takes_frame"), ~TRUTH)
    | {"listed": ~INT, "spares": ~INT},
    unique=True,
)(_BEYOND)

# The ndarray that owns a buffer, if the condition holds, or else a new view of it.
declare(
    "py.array",
    [BUFFER, CONDITION, ~PY_OBJECT],
    [PY_OBJECT],
    effects=[reads(lambda op: [whole(op.operands[0])]), writes(INTERPRETER), accumulates(KEPT)],
    attributes={"writeable": TRUTH, "spares": ~INT},
    hands_over=lambda op: op.operands[:1],
    unique=True,
)(_BEYOND)

# The memory of an ndarray that has been found to have the result's type.
declare(
    "py.buffer",
    [PY_OBJECT, ~BUFFER],
    [BUFFER],
    effects=[writes(INTERPRETER)],
    attributes={"spares": ~INT},
    unique=True,
)(_BEYOND)

declare("py.address", [PY_OBJECT], [INTEGER], effects=())(_BEYOND)

# The number so many bytes into an object, which must be one that never changes.
declare("py.field", [PY_OBJECT], [SCALAR], effects=(), attributes={"at": INT})(_BEYOND)

# Works on rows of numbers in a bytearray that Python never sees. Each row is an i64 or an f64 for each letter
# of `columns`. The operands after the first are a position, a row, or both, and "get" gives a row.
# `lowering/llvm/rows.py` has the layout.
declare(
    "py.rows",
    [PY_OBJECT, ~SCALAR],
    [SCALAR, ~SCALAR],
    effects=[writes(INTERPRETER)],
    attributes={
        "does": one_of(
            "length", "get", "set", "append", "drop", "drop_first", "push", "drop_least", "add", "has"
        ),
        "columns": TEXT,
    },
    unique=True,
)(_BEYOND)
