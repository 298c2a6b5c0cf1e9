"""Replaces each `np.*` op with the primitives that its table entry gives."""

from __future__ import annotations

from jitmlir.dialects.expansion import ELEMENTWISE, expand_op
from jitmlir.ir.core import Op
from jitmlir.ir.rewrite import Rules, rewrite
from jitmlir.targets.pipeline import Context

_rules = Rules()
_rules(*ELEMENTWISE)(lambda b, op: expand_op(b, op, op.operands))


def expand_ufuncs(function: Op, context: Context) -> None:
    rewrite(function, _rules)
