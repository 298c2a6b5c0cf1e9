"""Elementary functions of float vectors, as LLVM IR."""

from __future__ import annotations

from jitmlir.ir.target import Target
from jitmlir.lowering.llvm import Val
from jitmlir.lowering.math import libm


def apply(name: str, target: Target, *args: Val) -> Val:
    """Emit the C function `name` of `args`, which all have one float type."""
    return libm.call(name, *args)
