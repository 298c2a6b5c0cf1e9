"""What a compiled function needs of the dispatcher, in a form that can be kept on disk with its code."""

from __future__ import annotations

from typing import NamedTuple

from jitmlir.dialects.random import relies_on_the_gil
from jitmlir.dialects.scf import LOOP_OPS
from jitmlir.ir import affine, maps
from jitmlir.ir.core import Op
from jitmlir.ir.frame import FrameLayout
from jitmlir.ir.memory import Memory
from jitmlir.ir.schedule import BufferSchedule, LoopSchedule

#: With fewer ops to run than this, releasing the GIL would be a large part of the call.
_BRIEF_CALL = 20_000


class Requirements(NamedTuple):
    imports: list[str]
    cells: list[int]  # the frame's first result, first owner and size
    owned_arguments: list[tuple[int, int]]  # each position, and the cell to put its ndarray in
    results: list[
        tuple[int, str, tuple[int, ...], bool]
    ]  # each cell, dtype, shape then strides, and if zeroed
    arena_bytes: int
    uses_threads: bool
    releases_gil: bool
    has_unused_work: bool

    @classmethod
    def of(cls, function: Op, imports: list[str]) -> Requirements:
        layout, memory = FrameLayout(function), Memory(function)
        given = (value for op in function.walk() for value in op.kind.hands_over(op))
        handed_over = {root for value in given if value.type.kind == "memref" for root in memory.roots(value)}
        arguments = [
            (n, layout.owners[value]) for n, value in enumerate(function.body.args) if value in handed_over
        ]
        results = []
        for op in function.body.ops:
            if BufferSchedule(op.attrs).place == "array":
                _, dtype, shape, strides = op.result.type
                sizes = maps.static((*shape, *(stride * dtype.itemsize for stride in strides)))
                results.append(
                    (layout.owners[op.result], str(dtype.char), sizes, BufferSchedule(op.attrs).zeroed)
                )
        return cls(
            imports,
            [layout.first_result, layout.first_owner, layout.size],
            arguments,
            results,
            function.attrs["arena_bytes"],
            any(LoopSchedule(op.attrs).threaded for op in function.walk()),
            _most_ops(function) > _BRIEF_CALL and not any(map(_needs_the_gil, function.walk())),
            "has_unused_work" in function.attrs,
        )


def _needs_the_gil(op: Op) -> bool:
    return op.kind.dialect == "py" or relies_on_the_gil(op)


def _most_ops(op: Op) -> float:
    if op.kind.cycles:
        return op.kind.cycles(op, maps.volume)
    if op.name == "scf.while":
        return float("inf")
    count = affine.greatest(op.attrs["count"]) if op.name in LOOP_OPS else 1
    inside = sum(_most_ops(inner) for region in op.regions for inner in region.ops)
    return 1 + (float("inf") if count is None else max(count, 1) * inside)
