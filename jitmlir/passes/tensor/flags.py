"""Settles how far floating-point work may move from where its flags are read."""

from __future__ import annotations

from jitmlir.dialects.expansion import flags_of
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.targets.pipeline import Context


def fence_scalars(function: Op, context: Context) -> None:
    """Keeps LLVM from moving arithmetic on numbers past the point at which its flags are reported."""

    def hidden(b: Builder, value: Value) -> Value:
        is_free = value.dtype.kind in "fc" and value.constant is None
        return b.value("arith.opaque", (value,), value.type) if is_free else value

    for region in function.all_regions() if function.attrs.get("precise") else ():
        b = Builder()
        for op in region.ops:
            b.location = op.location
            may_warn = op.name.startswith(("np.", "complex.")) and flags_of(op)
            if may_warn and op.result.type.kind == "scalar" and op.result.dtype.kind in "fc":
                operands = [hidden(b, value) for value in op.operands]
                result = b.value(op.name, operands, op.result.type, **op.attrs)
                op.name, op.operands, op.attrs = "arith.opaque", [result], {}
            b.ops.append(op)
        region.ops = b.ops


def drop_library_fences(function: Op, context: Context) -> None:
    """Drops the library's `errstate` blocks, which stop fusion, where NumPy can be asked instead."""
    ours = (
        {op for op in function.walk() if op.attrs.get("is_ours")} if function.attrs.get("unfenced") else set()
    )
    for region in function.all_regions() if ours else ():
        region.ops = [
            op for op in region.ops if op not in ours and not any(value.op in ours for value in op.operands)
        ]
