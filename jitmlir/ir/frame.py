"""The calling convention. Compiled code is `i64 main(ptr frame)`, and returns the number of an exit.

A frame is an array of 8-byte cells: a header, one cell for each argument, the values that an exit
hands over, and the ndarrays that own the buffers, the arena's first. The dispatcher's cells follow.
"""

from __future__ import annotations

from jitmlir.ir.core import Op
from jitmlir.ir.schedule import BufferSchedule

#: The header.
THREAD_STATE, FLAGS, THREADS, LAST_POLL, STOPPED, WHILE_WAITING = range(6)
REPORTER, CALLBACKS, SAFEPOINTS, ARENA, SCRATCH, HEADER_CELLS = range(6, 12)

#: Exits that every function has: an assumption about the arguments failed; a Python exception is set;
#: the plain function must run from the top.
MISS, RAISED, RERUN, FIRST_EXIT = range(4)

ENTRY = "jitmlir_main"

ARENA_ALIGNMENT = 64

#: Byte offsets into an ndarray, which the runtime checks before any code runs.
ARRAY_DATA, ARRAY_SHAPE = 16, 32


def handed_over(op: Op) -> int:
    """How many cells an exit or a safepoint fills. A memref takes two: its address, and its owner's cell."""
    return sum(1 + (value.type.kind == "memref") for value in op.kind.hands_over(op))


def holds_a_reference(op: Op) -> bool:
    return op.kind.dialect == "py" and op.result.type.kind == "memref"


class FrameLayout:
    def __init__(self, function: Op) -> None:
        ops = list(function.walk())
        arguments = function.body.args
        self.arguments = {value: HEADER_CELLS + n for n, value in enumerate(arguments)}
        self.first_result = HEADER_CELLS + len(arguments)
        self.first_owner = self.first_result + max(map(handed_over, ops))
        buffers = [value for value in arguments if value.type.kind == "memref"]
        self.owners = {value: self.first_owner + n for n, value in enumerate(buffers, 1)}
        self.size = self.first_owner + 1 + len(buffers)
        for op in (op for op in ops if op.name == "memref.alloc"):
            if BufferSchedule(op.attrs).place in ("array", "heap"):
                self.owners[op.result] = self.size
                self.size += len(op.operands) + 1
            elif BufferSchedule(op.attrs).place == "arena":
                self.owners[op.result] = self.first_owner
        for op in filter(holds_a_reference, ops):
            self.owners[op.result] = self.size
            self.size += BufferSchedule(op.attrs).spares + 1
