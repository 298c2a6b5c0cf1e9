"""Turns arrays into pure values: a write is dropped if every read of it can take the written tensor instead.

That covers a temporary, which nothing else sees, and all but the last of several in-place updates.
"""

from __future__ import annotations

import bisect
import heapq
import itertools
from typing import Any

from jitmlir.ir.affine import Index
from jitmlir.ir.core import Op, Region
from jitmlir.ir.memory import Memory, Place, effects, underlying, within
from jitmlir.passes import masked
from jitmlir.targets.pipeline import HORIZON, Context


def promote_temporaries(function: Op, context: Context) -> None:
    memory = Memory(function)
    for region in function.all_regions():
        # An operation that may raise must be computed before the flags are looked at.
        if not any(op.name == "func.report_flags" for op in region.ops):
            _promote(region, memory)


def _promote(region: Region, memory: Memory) -> None:
    ops = region.ops
    if not any(op.name == "tensor.write" for op in ops):
        return
    done = [effects(op) for op in ops]
    touching: dict[Any, list[int]] = {}  # positions, by the family of memory that they touch
    for position, (reads, writes, _) in enumerate(done):
        for family in {family for place in reads + writes for family in memory.families(place.access.base)}:
            touching.setdefault(family, []).append(position)
    exits = [position for position, effect in enumerate(done) if effect.leaves]
    local = {op.result for op in ops if op.name == "memref.alloc" and not memory.is_visible(op.result)}

    def readers(position: int, place: Place) -> list[tuple[Op, Index]] | None:
        """The reads of a write, each with where it lies in the tensor, if nothing else needs the write."""
        is_local = underlying(place.access.base) in local
        lists = [touching[family] for family in memory.families(place.access.base)] + [exits] * (not is_local)
        found, intact = [], True
        ahead = [one[(start := bisect.bisect(one, position)) : start + HORIZON + 1] for one in lists]
        for seen, (later, _) in enumerate(itertools.groupby(heapq.merge(*ahead))):
            op, (reads, writes, leaves) = ops[later], done[later]
            if seen == HORIZON or (leaves and not is_local):
                return None
            if memory.any_overlap(reads, [place]):
                index = within(reads[0], place) if intact and op.name == "tensor.read" else None
                if index is None:
                    return None
                found.append((op, index))
            if memory.any_overlap(writes, [place]):
                if op.name == "tensor.write" and within(place, writes[0]) is not None:
                    return found
                intact = False
        return found if is_local else None

    dropped = set()
    for position, op in enumerate(ops):
        can_drop = op.name == "tensor.write" and not masked.is_shared(op.operands[0], op.operands[1], memory)
        found = readers(position, done[position].writes[0]) if can_drop else None
        if found is not None:
            dropped.add(op)
            for read, index in found:
                read.name, read.operands, read.attrs = "tensor.view", [op.operands[0]], {"index": index}
    region.ops = [op for op in ops if op not in dropped]
