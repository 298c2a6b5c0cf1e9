"""Turns each compaction that is still needed into a loop."""

from __future__ import annotations

from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.rewrite import replace_ops
from jitmlir.passes.context import Context
from jitmlir.passes.dce import remove_dead_code


def lower_compactions(function: Op, context: Context) -> None:
    if any(op.name == "tensor.compress" for op in function.walk()):
        remove_dead_code(function, context)  # as a loop, a dead one would no longer be seen to be
        replace_ops(function, "tensor.compress", _loop)


def _loop(b: Builder, op: Op) -> None:
    mask, values, packed = op.operands

    def visit(position: Index, taken: Extent) -> Value:
        # Every element is stored, and overwritten unless it is picked: a branch on the mask would mispredict.
        with b.when(b.compare("slt", taken, packed.shape[0])):
            b.store(b.load(Access(values, position)), Access(packed, (taken,)))
        return b.load(Access(mask, position))

    b.count_where(values.shape, visit)
