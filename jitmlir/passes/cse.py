"""Computes each pure value once."""

from __future__ import annotations

from typing import Any

from jitmlir.dialects import OPS
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import Memory, Place, effects
from jitmlir.passes.context import HORIZON, Context

#: Each of these is a thing of its own, however like another.
_UNIQUE = ("memref.alloc", "affine.symbol")


def merge_equal_ops(function: Op, context: Context) -> None:
    memory = Memory(function)
    replacements: dict[Value, Value] = {}

    def visit(region: Region, known: dict[Any, Value], loaded: dict[Any, Place]) -> None:
        kept = []
        for op in region.ops:
            op.operands = [replacements.get(value, value) for value in op.operands]
            if OPS[op.name].pure and op.name not in _UNIQUE:
                key = _key(op)
                if key in known:
                    replacements[op.result] = known[key]
                    continue
                known[key] = op.result
                if op.name in ("tensor.read", "memref.load", "memref.gather"):
                    loaded[key] = effects(op).reads[0]
                    if len(loaded) > HORIZON:
                        oldest = next(iter(loaded))
                        del known[oldest], loaded[oldest]
            elif loaded and any(inner.name == "scf.poll" for inner in op.walk()):  # Python may write
                while loaded:
                    del known[loaded.popitem()[0]]
            elif loaded and (writes := effects(op).writes):
                for key in [key for key, place in loaded.items() if memory.any_overlap([place], writes)]:
                    del known[key], loaded[key]
            for inner in op.regions:
                # A tensor is computed where it is used, so it must not be shared between regions.
                scalars = {key: value for key, value in known.items() if value.type.kind != "tensor"}
                visit(inner, scalars, {key: place for key, place in loaded.items() if key in scalars})
            kept.append(op)
        region.ops = kept

    visit(function.body, {}, {})


def _key(op: Op) -> tuple[Any, ...]:
    attrs = repr(op.attrs["value"]) if op.name == "arith.constant" else tuple(op.attrs.items())
    return op.name, tuple(op.operands), attrs, op.result.type
