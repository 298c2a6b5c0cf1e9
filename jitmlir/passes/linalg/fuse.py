"""Merges loop nests over the same space that share a buffer, so that it is passed over once."""

from __future__ import annotations

from collections.abc import Iterator

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import maps
from jitmlir.ir.core import Op
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place
from jitmlir.ir.schedule import BufferSchedule
from jitmlir.passes.linalg.grouping import group_nests
from jitmlir.passes.linalg.panels import contraction_in
from jitmlir.targets.pipeline import Context

_LARGEST_BODY = 1000

#: More running values than this are kept in memory anyway, and are slow to compile.
_MOST_REDUCTIONS = 48


def fuse(function: Op, context: Context) -> None:
    memory = Memory(function)

    def merge(first: Generic, second: Generic) -> Generic | None:
        if not (orders := list(_alignments(first, second))):
            return None
        # Fusing a copy back into its source would undo what keeps an update apart from its inputs.
        is_write_back = any(BufferSchedule.of(access.base).written_back for access in second.inputs)
        reductions = sum(output.combiner is not None for output in first.outputs + second.outputs)
        if is_write_back or reductions > _MOST_REDUCTIONS or first.size() + second.size() > _LARGEST_BODY:
            return None
        if contraction_in(first, context) or contraction_in(second, context):  # each needs all the registers
            return None
        for order in orders:
            aligned = second.permuted(order)
            if _is_legal(first, aligned, memory):
                first.absorb(aligned, runs_later=True)
                return first
        return None

    for region in function.all_regions():
        if sum(op.name == "linalg.generic" for op in region.ops) > 1:
            steps = group_nests(region.ops, memory, Generic.of, merge)
            region.ops = [step.ops[0] if step.group is None else step.group.to_op() for step in steps]


def _alignments(first: Generic, second: Generic) -> Iterator[list[int]]:
    """Orders of the second nest's dimensions in which it walks a shared buffer as the first does."""
    rank, seen = len(first.extents), []
    if len(second.extents) != rank:
        return
    for ours in first.accesses():
        for theirs in second.accesses():
            if ours.base is not theirs.base or (rank and not maps.dims_in(ours.index)):
                continue
            paired = _paired_dims(ours, theirs)
            rest = (dim for dim in range(rank) if dim not in paired.values())
            order = [paired[dim] if dim in paired else next(rest, 0) for dim in range(rank)]
            if order not in seen and len(set(order)) == rank:
                seen.append(order)
                if tuple(second.extents[dim] for dim in order) == first.extents:
                    yield order


def _paired_dims(ours: Access, theirs: Access) -> dict[int, int]:
    axes = zip(map(maps.dim_terms, ours.index), map(maps.dim_terms, theirs.index), strict=True)
    return {x: y for left, right in axes for (x, _), (y, _) in zip(left, right, strict=False)}


def _is_legal(first: Generic, second: Generic, memory: Memory) -> bool:
    """Whatever one nest writes and the other touches, both must touch in the same iteration only."""
    for writer, other in ((first, second), (second, first)):
        if writer.spoils_gathers_of(other, memory):
            return False
        for output in writer.outputs:
            for access in other.accesses():
                in_step = access == output.access and output.combiner is None
                if not in_step and memory.overlap(
                    Place(output.access, first.extents), Place(access, first.extents)
                ):
                    return False
    return True
