"""Computes each pure value once."""

from __future__ import annotations

from typing import Any

from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import HEAP, Memory, Place, effects
from jitmlir.targets.pipeline import HORIZON, Context


def merge_equal_ops(function: Op, context: Context) -> None:
    memory = Memory(function)
    replacements: dict[Value, Value] = {}

    def visit(region: Region, scalars: dict[Any, Value], loaded: dict[Any, list[Place]]) -> None:
        # A tensor is computed where it is used, so it must not be shared between regions.
        tensors: dict[Any, Value] = {}
        kept = []

        def forget(key: tuple[Any, ...]) -> None:
            del (tensors if key in tensors else scalars)[key], loaded[key]

        for op in region.ops:
            op.operands = [replacements.get(value, value) for value in op.operands]
            if op.kind.pure and not op.kind.unique:
                key, known = _key(op), tensors if op.result.type.kind == "tensor" else scalars
                if key in known:
                    replacements[op.result] = known[key]
                    continue
                known[key] = op.result
                if op.kind.effects:
                    loaded[key] = effects(op).reads
                    if len(loaded) > HORIZON:
                        forget(next(iter(loaded)))
            elif loaded and (writes := effects(op).writes):
                spoils_all = any(place.access.base is HEAP for place in writes)
                for key in [
                    key for key, read in loaded.items() if spoils_all or memory.any_overlap(read, writes)
                ]:
                    forget(key)
            for inner in op.regions:
                visit(inner, scalars.copy(), {key: read for key, read in loaded.items() if key in scalars})
            kept.append(op)
        region.ops = kept

    visit(function.body, {}, {})


def _key(op: Op) -> tuple[Any, ...]:
    attrs = repr(op.attrs["value"]) if op.name == "arith.constant" else tuple(op.attrs.items())
    return op.name, tuple(op.operands), attrs, op.result.type
