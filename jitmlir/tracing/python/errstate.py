"""`with np.errstate(...)`, where all that it does is to ignore some flags."""

from __future__ import annotations

import ast

import numpy as np

from jitmlir.ir.flags import DIVIDE, INVALID, OVERFLOW, UNDERFLOW
from jitmlir.ir.types import INDEX
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.syntax import trees
from jitmlir.tracing import library
from jitmlir.tracing.python import interpreter
from jitmlir.tracing.trace import Trace

_FLAGS = {"divide": DIVIDE, "over": OVERFLOW, "under": UNDERFLOW, "invalid": INVALID}
_FLAGS["all"] = sum(_FLAGS.values())


def _ignored(t: Trace, node: ast.With) -> int:
    call = node.items[0].context_expr
    is_simple = len(node.items) == 1 and node.items[0].optional_vars is None
    if not (
        is_simple
        and isinstance(call, ast.Call)
        and not call.args
        and interpreter.evaluate(t, call.func) is np.errstate
    ):
        raise Unsupported(Code.HANDLER.of("with"))
    ignored = 0
    for keyword in call.keywords:
        mode = interpreter.evaluate(t, keyword.value)
        if keyword.arg not in _FLAGS or type(mode) is not str or mode != "ignore":
            raise Unsupported("np.errstate that does more than ignore")
        ignored |= _FLAGS[keyword.arg]
    return ignored


def run_with(t: Trace, node: ast.With) -> None:
    ignored, frame = _ignored(t, node), t.frame
    loops = [part for part in trees.own_nodes(node.body) if isinstance(part, ast.For | ast.While)]
    in_loops = set(trees.own_nodes(statement for loop in loops for statement in loop.body))
    jumps = (part for part in trees.own_nodes(node.body) if isinstance(part, ast.Break | ast.Continue))
    if t.mode.precise or not in_loops.issuperset(jumps):
        raise Unsupported("np.errstate where warnings may raise, or left by `break` or `continue`")
    # Work on the arguments alone must stay inside the block, and Python would not know of the block.
    t.has_branched, may_call_python, t.may_call_python = True, t.may_call_python, False
    before = t.b.value("func.take_flags", (), INDEX, is_ours=library.holds(frame.definition.filename))
    frame.errstates.append((before, ignored))
    try:
        interpreter.run_block(t, node.body)
        t.b.add("func.restore_flags", (before,), ignored=ignored)
    finally:
        frame.errstates.pop()
        t.may_call_python = may_call_python


def leave_all(t: Trace) -> None:
    """Close the current function's open blocks, as a `return` does."""
    for before, ignored in reversed(t.frame.errstates):
        t.b.add("func.restore_flags", (before,), ignored=ignored)
