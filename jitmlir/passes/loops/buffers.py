"""Decides where each buffer lives.

- "stack": small ones, which LLVM may then keep in registers.
- "arena": scratch of bounded size, at an `offset` in one block that outlives the call. Buffers that
  are never live together share bytes, and one in a threaded loop has a copy for each thread.
- "array": a result or a `zeroed` buffer, which the dispatcher has NumPy allocate before the code runs.
- "heap": the rest, as ndarrays made on first use and reused from one iteration to the next.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from jitmlir.dialects.scf import LOOP_OPS, carried
from jitmlir.ir import affine, frame, maps
from jitmlir.ir.affine import Index
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import KEPT, Memory, affects, underlying
from jitmlir.ir.schedule import BufferSchedule, LoopSchedule
from jitmlir.ir.types import DType
from jitmlir.targets.pipeline import Context

_STACK_BUDGET, _LARGEST_ON_A_ROUTINES_STACK = 32 << 10, 128

#: For a run-time size: a looser bound than this is no basis for setting memory aside.
_LARGEST_BOUND = 64 << 20

_SIZE_ARITHMETIC = ("memref.alloc", "affine.", "arith.constant", "arith.muli", "arith.maxsi", "arith.minsi")


class _Claim(NamedTuple):
    first: int
    last: int
    offset: int
    size: int


def bounded_bytes(dtype: DType, shape: Index) -> int | None:
    bounds = [affine.greatest(extent) for extent in shape]
    size = math.prod(max(bound or 0, 1) for bound in bounds) * dtype.itemsize
    is_static = all(isinstance(extent, int) for extent in shape)
    return size if is_static or (None not in bounds and size <= _LARGEST_BOUND) else None


class _Survey:
    """Where each buffer is made and used, with ops numbered in program order."""

    def __init__(self, function: Op) -> None:
        self.memory = Memory(function)
        self.around: dict[Op, tuple[Op, ...]] = {}  # for each alloc, the ops that hold it
        self.references: dict[Op, tuple[Op, ...]] = {}  # the same, for each op that gives an object
        self.extent: dict[Op, tuple[int, int]] = {}
        self.uses: dict[Value, list[tuple[Op, ...]]] = {}  # each is the op, after those that hold it
        self.escaping: set[Value] = set()
        self.borrowed: set[Value] = set()  # Python may take them as views, so they must outlive the call
        self.published: set[Value] = set()  # Python may keep them, so each must be made anew
        self.passed_on: set[Value] = set()
        self._calls: list[int] = []
        self._position = 0
        self._visit(function.body, ())

    def _visit(self, region: Region, around: tuple[Op, ...]) -> None:
        for op in region.ops:
            start = self._position = self._position + 1
            self._calls += [start] * (op.name == "func.call")
            if op.name == "memref.alloc":
                self.around[op] = around
            elif frame.holds_a_reference(op):
                self.references[op] = around
            for buffer in (value for value in op.operands if value.type.kind == "memref"):
                self.uses.setdefault(underlying(buffer), []).append((*around, op))
                if op.name.startswith("scf."):
                    self.passed_on.update(self.memory.roots(buffer))
                elif op.kind.hands_over(op):
                    taken = self.borrowed if op.attrs.get("kind") == "resume" else self.escaping
                    taken.update(self.memory.roots(buffer))
                    self.published.update(
                        self.memory.roots(buffer) if affects(op, KEPT, ("accumulate",)) else ()
                    )
            for inner in op.regions:
                self._visit(inner, (*around, op))
            self.extent[op] = (start, self._position)

    def is_in_a_routine(self, alloc: Op) -> bool:
        return any(op.name == "func.define" for op in self.around[alloc][:1])

    def lasts_through_a_call(self, alloc: Op) -> bool:
        """Whether its routine may be entered again while it is in use."""
        if not self.is_in_a_routine(alloc):
            return False
        return (
            any(self.extent[alloc][0] <= call <= self._span(alloc)[1] for call in self._calls)
            or alloc.result in self.passed_on
        )

    def lifetime(self, alloc: Op) -> tuple[int, int]:
        return (0, self._position) if self.is_in_a_routine(alloc) else self._span(alloc)

    def _span(self, alloc: Op) -> tuple[int, int]:
        if alloc.result in self.passed_on:
            return 0, self._position
        around = self.around[alloc]
        # Threads are at different points of their loop, so all that is in it is live together.
        depth = next((n for n, op in enumerate(around) if LoopSchedule(op.attrs).threaded), len(around))
        spans = [self.extent[use[depth]] for use in self.uses.get(alloc.result, ())] or [(0, 0)]
        return min(first for first, _ in spans), max(last for _, last in spans)

    def earlier_instances(self, alloc: Op) -> list[Value]:
        """The loop-carried buffers that may hold what an earlier iteration allocated here."""
        buffers = [
            value
            for op in self.around.get(alloc) or self.references.get(alloc, ())
            if op.name in LOOP_OPS
            for value in carried(op)
            if value.type.kind == "memref"
        ]
        return [buffer for buffer in buffers if alloc.result in self.memory.roots(buffer)]


def place_buffers(function: Op, context: Context) -> None:
    survey = _Survey(function)
    claims: list[_Claim] = []
    stack = 0
    # Work that stays in registers could move past the point at which its flags are reported.
    budget = 0 if any(op.name == "func.report_flags" for op in function.walk()) else _STACK_BUDGET
    for alloc, around in survey.around.items():
        buffer, size = alloc.result, bounded_bytes(alloc.result.dtype, alloc.result.shape)
        alloc.operands = survey.earlier_instances(alloc)
        is_zeroed, alloc.attrs = BufferSchedule(alloc.attrs).zeroed, {}
        schedule = BufferSchedule(alloc.attrs)
        largest = (
            _LARGEST_ON_A_ROUTINES_STACK if survey.is_in_a_routine(alloc) else context.tuning.largest_on_stack
        )
        if (is_zeroed or buffer in survey.escaping) and not around and maps.is_static(buffer.shape):
            schedule.place, schedule.zeroed = "array", is_zeroed
        elif is_zeroed:
            schedule.place, schedule.zeroed, schedule.exact = "heap", True, True
            schedule.per_call = survey.lasts_through_a_call(alloc)
        elif buffer in survey.escaping or size is None or alloc.operands:
            schedule.place, schedule.exact = "heap", buffer in survey.escaping
            schedule.per_call = survey.lasts_through_a_call(alloc)
        elif size <= largest and stack + size <= budget and buffer not in survey.borrowed:
            stack += size
            schedule.place, schedule.bytes = "stack", size
        elif survey.lasts_through_a_call(alloc):
            schedule.place, schedule.per_call = "heap", True
        else:
            # An odd number of cache lines, so that equal buffers do not compete for the same cache sets.
            size = (-(-size // frame.ARENA_ALIGNMENT) | 1) * frame.ARENA_ALIGNMENT
            schedule.copies = context.threads if any(LoopSchedule(op.attrs).threaded for op in around) else 1
            claims.append(_first_fit(claims, *survey.lifetime(alloc), size * schedule.copies))
            schedule.place, schedule.offset, schedule.bytes = "arena", claims[-1].offset, size
    for op in survey.references:
        earlier = survey.earlier_instances(op)
        op.operands, BufferSchedule(op.attrs).spares = op.operands + earlier, len(earlier)
    function.attrs["arena_bytes"] = max((claim.offset + claim.size for claim in claims), default=0)
    _allocate_before_writing(function, survey)


def _allocate_before_writing(function: Op, survey: _Survey) -> None:
    """Writes may have been moved past an allocation, so one that fails could leave the wrong ones done.

    Those whose sizes follow from the arguments therefore come first, and Python runs if one fails. Any
    other that may be huge comes just after the exit that checks its size, and no write passes that.
    """
    ops = function.body.ops
    first_write = next((n for n, op in enumerate(ops) if survey.memory.is_seen(op)), len(ops))
    known = {*function.body.args, *(value for op in ops[:first_write] for value in op.results)}
    moved: list[Op] = []

    def can_move(op: Op | None) -> bool:
        if op is None or not op.name.startswith(_SIZE_ARITHMETIC):
            return False
        return all(value in known or can_move(value.op) for value in op.uses() if value not in op.results)

    def move(op: Op | None) -> None:
        if op is not None and op.result not in known:
            known.add(op.result)
            for value in op.uses():
                move(value.op)
            moved.append(op)

    early = {inner for op in ops[:first_write] for inner in op.walk()}
    for alloc in (alloc for alloc in survey.around if BufferSchedule(alloc.attrs).place == "heap"):
        is_reused = not (alloc.operands or alloc.result in survey.published or survey.is_in_a_routine(alloc))
        if alloc not in early and is_reused and can_move(alloc):
            move(alloc)
        if alloc in early or alloc.result in known:
            BufferSchedule(alloc.attrs).reruns = True
    for region in function.all_regions() if moved else ():
        region.ops = [op for op in region.ops if op not in moved]
    function.body.ops[first_write:first_write] = moved


def _first_fit(claims: list[_Claim], first: int, last: int, size: int) -> _Claim:
    offset = 0
    for claim in sorted(
        (c for c in claims if c.first <= last and first <= c.last), key=lambda claim: claim.offset
    ):
        if offset + size <= claim.offset:
            break
        offset = max(offset, claim.offset + claim.size)
    return _Claim(first, last, offset, size)
