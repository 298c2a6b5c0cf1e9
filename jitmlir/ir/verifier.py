"""Checks that IR is well formed, and that a pass left only the ops of its stage."""

from __future__ import annotations

from typing import NamedTuple

from jitmlir.ir import kinds
from jitmlir.ir.core import KINDS, Op, Region, Value
from jitmlir.ir.schedule import BufferSchedule


class InvalidIR(Exception):
    """A bug in the compiler."""


class Stage(NamedTuple):
    """What a function may hold between two passes."""

    name: str
    dialects: frozenset[str]
    lacks: tuple[str, ...] = ()  # how the names start of those ops in the dialects that must be gone
    has_places: bool = False  # whether it is settled where each buffer lives


def verify(function: Op, stage: Stage) -> None:
    defined: set[Value] = set()
    enclosing: list[Op] = []

    def require(holds: bool, op: Op, problem: str) -> None:
        if not holds:
            raise InvalidIR(f"{op.name} {problem}" + (f" (line {op.location.lineno})" if op.location else ""))

    def check_region(owner: Op, region: Region) -> None:
        require(bool(region.ops), owner, "has an empty region")
        enclosing.append(owner)
        defined.update(region.args)
        for op in region.ops:
            require(op.name in KINDS, op, "is not a known op")
            kind = op.kind
            belongs = kind.dialect in stage.dialects and not op.name.startswith(stage.lacks)
            require(belongs, op, f"does not belong in the {stage.name} stage")
            is_unplaced = op.name == "memref.alloc" and not BufferSchedule(op.attrs).place
            require(not (stage.has_places and is_unplaced), op, "has no place")
            require(
                kind.terminator == (op is region.ops[-1]), op, "is misplaced: only terminators end regions"
            )
            require(
                all(v in defined or v in op.results for v in op.uses()),
                op,
                "uses a value that is not in scope",
            )
            require(op.attrs.get("to", owner) in enclosing, op, "jumps to an op that is not round it")
            problem = kinds.problem(op)
            require(problem is None, op, str(problem))
            for inner in op.regions:
                check_region(op, inner)
            defined.update(op.results)
        defined.difference_update(region.args, *(op.results for op in region.ops))
        enclosing.pop()

    check_region(function, function.body)
