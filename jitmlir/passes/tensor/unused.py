"""Work that the passes may skip, though it could raise a floating-point flag.

That is allowed while a flag would only warn. Where it would raise, the work is kept.
"""

from __future__ import annotations

from jitmlir.dialects.expansion import flags_of
from jitmlir.ir import maps
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place, effects, effects_of, underlying, within
from jitmlir.targets.pipeline import Context

#: How many later accesses to its buffer are searched for one that takes all of a write.
_FARTHEST_LOOK = 32


def keep_unused_work(function: Op, context: Context) -> None:
    """Keeps work that nothing uses, where its floating-point flags would raise."""
    if unused := _find(function):
        function.attrs["has_unused_work"] = True
    for region in function.all_regions() if unused and function.attrs.get("flags_raise") else ():
        b = Builder()
        for op in region.ops:
            b.location, value = op.location, op.result if op in unused and op.results else None
            if op in unused and value is None:  # before the write, which may be to what the value reads
                _keep(b, op.operands[0])
            b.ops.append(op)
            if value is not None:
                _keep(b, value)
        region.ops = b.ops


def _find(function: Op) -> set[Op]:
    """The writes that nothing is sure to read whole, and the numbers that some path may not use."""
    memory, ops = Memory(function), [op for op in function.walk() if not op.regions or op.operands]
    suspect: set[Value] = set()  # values and buffers that such work leads to
    for op in ops:
        if flags_of(op) or any(underlying(value) in suspect for value in op.operands):
            suspect.update(op.results)
            suspect.update(underlying(place.access.base) for place in effects_of([op]).writes)
    used: set[Value] = set()
    later: dict[Value, list[Op]] = {}  # by buffer: the ops that need it, latest first
    found, branches = set(), len(function.all_regions()) > 1
    for op in reversed(ops):
        if op.name == "tensor.write" or op.name == "memref.store":
            (place,) = effects(op).writes
            buffer = underlying(place.access.base)
            if op.operands[0] in suspect and not _is_taken(place, later.get(buffer, []), memory):
                found.add(op)
        elif op.kind.pure:
            if op.result.type.kind == "scalar" and (branches or op.result not in used) and flags_of(op):
                found.add(op)
            elif op.result not in used or _is_folded_away(op):
                continue
        used.update(op.uses())
        for value in op.operands if op.name != "memref.reinterpret" else ():
            later.setdefault(underlying(value), []).append(op)
    return found


def _is_folded_away(op: Op) -> bool:
    """Whether `simplify` may find its result without some of its operands."""
    if op.name == "np.where":
        return op.operands[0].constant is not None
    return op.name == "np.power" and op.operands[1].constant == 0


def _is_taken(place: Place, later: list[Op], memory: Memory) -> bool:
    picked: set[Place] = set()  # a short array is often unpacked
    for op in later[: -_FARTHEST_LOOK - 1 : -1]:
        if op.name in ("tensor.write", "memref.store"):
            if memory.any_overlap(effects(op).writes, [place]):
                return False
        elif op.name not in ("tensor.read", "memref.load") or within(place, effects(op).reads[0]) is not None:
            return True
        elif op.name == "memref.load" and within(element := effects(op).reads[0], place) is not None:
            picked.update([element] if maps.is_static(element.access.index + place.shape) else ())
            if len(picked) == maps.volume(place.shape):
                return True
    return memory.is_visible(place.access.base) or not underlying(place.access.base).producer("memref.alloc")


def _keep(b: Builder, value: Value) -> None:
    """Put it in a buffer of its own, which no pass and no later write can do away with."""
    access = Access(b.alloc(value.dtype, value.shape), maps.identity(value.shape))
    (b.write if value.type.kind == "tensor" else b.store)(value, access)
    b.add("func.keep", (access.base,))
