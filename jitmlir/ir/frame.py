"""The calling convention. Compiled code is `i64 main(ptr frame)`, and returns the number of an exit.

A frame is an array of 8-byte cells: a header, one cell for each argument, the values that an exit
hands over, and the ndarrays that own the buffers, the arena's first. The dispatcher's cells follow.

A routine shares that frame, and is passed values in the cells of an exit. The owners that each call must
have for itself are on the C stack, and are still known by their distance from the frame.
"""

from __future__ import annotations

from jitmlir.ir.core import Op, Value
from jitmlir.ir.schedule import BufferSchedule

#: The header.
THREAD_STATE, FLAGS, THREADS, LAST_POLL, STOPPED, WHILE_WAITING = range(6)
REPORTER, CALLBACKS, SAFEPOINTS, ARENA, SCRATCH, ROUTINE_EXITS, STACK_FLOOR, WORK, LOCKS = range(6, 15)

#: The cells from `LOCKS` on have the locks that are held on random generators, the last to be used first.
MOST_LOCKS = 4
HEADER_CELLS = LOCKS + MOST_LOCKS

#: Exits that every function has: an assumption about the arguments failed; a Python exception is set;
#: the plain function must run from the top.
MISS, RAISED, RERUN, FIRST_EXIT = range(4)

ENTRY = "jitmlir_main"

ARENA_ALIGNMENT = 64

#: Byte offsets into objects, which the runtime checks before any code runs.
PAYLOAD = object.__basicsize__
OBJECT_TYPE, OBJECT_SIZE, BYTEARRAY_DATA = PAYLOAD - 8, PAYLOAD, PAYLOAD + 24
ARRAY_DATA, ARRAY_SHAPE, ARRAY_STRIDES = PAYLOAD, PAYLOAD + 16, PAYLOAD + 24


def handed_over(op: Op) -> int:
    """How many cells an exit or a safepoint fills. A memref takes two: its address, and its owner's cell."""
    return sum(1 + (value.type.kind == "memref") for value in op.kind.hands_over(op))


def holds_a_reference(op: Op) -> bool:
    return (op.kind.dialect == "py" or op.name == "func.receive") and op.result.type.kind == "memref"


class FrameLayout:
    def __init__(self, function: Op) -> None:
        ops = list(function.walk())
        arguments = function.body.args
        self.arguments = {value: HEADER_CELLS + n for n, value in enumerate(arguments)}
        routines = [op for op in function.body.ops if op.name == "func.define"]
        self.contexts = {op: HEADER_CELLS + len(arguments) + n for n, op in enumerate(routines)}
        self.first_result = HEADER_CELLS + len(arguments) + len(routines)
        self.first_owner = self.first_result + max(2 * bool(routines), *map(handed_over, ops))
        buffers = [value for value in arguments if value.type.kind == "memref"]
        self.owners = {value: self.first_owner + n for n, value in enumerate(buffers, 1)}
        self.size = self.first_owner + 1 + len(buffers)
        self.per_call: set[Value] = set()  # their cells are counted from the first of their routine's own
        self.own_cells = dict.fromkeys(routines, 0)
        inside = {op: routine for routine in routines for op in routine.walk()}
        for op in ops:
            schedule = BufferSchedule(op.attrs)
            if holds_a_reference(op):
                self._place(op.result, schedule.spares + 1, inside.get(op))
            elif schedule.place in ("array", "heap"):
                self._place(op.result, len(op.operands) + 1, inside[op] if schedule.per_call else None)
            elif schedule.place == "arena":
                self.owners[op.result] = self.first_owner

    def _place(self, value: Value, cells: int, routine: Op | None) -> None:
        if routine is None:
            self.owners[value], self.size = self.size, self.size + cells
        else:
            self.owners[value] = self.own_cells[routine]
            self.own_cells[routine] += cells
            self.per_call.add(value)
