"""Shares out among threads the steps of a C loop: rows to transform or sort, or a stack of matrices."""

from __future__ import annotations

import math

from jitmlir.dialects.scf import LOOP_OPS
from jitmlir.ir import affine
from jitmlir.ir.core import Op, Region
from jitmlir.ir.schedule import CallSchedule, LoopSchedule
from jitmlir.passes.linalg.tile import cycles_worth_contending, cycles_worth_threads
from jitmlir.targets.pipeline import Context


def share_calls(function: Op, context: Context) -> None:
    def visit(region: Region, in_loop: bool) -> None:
        for op in region.ops:
            if op.name == "native.call" and _is_shareable(op):
                _share(op, max(cycles_worth_threads(in_loop, context), least), context)
            for inner in () if LoopSchedule(op.attrs).threaded else op.regions:
                visit(inner, in_loop or op.name in LOOP_OPS)

    if context.threads > 1 and any(op.name == "native.call" for op in function.walk()):
        least = cycles_worth_contending(function, context)
        visit(function.body, False)


def _is_shareable(call: Op) -> bool:
    """A ufunc's loop takes the GIL if it runs out of memory, so the caller must have let go of that."""
    return "cycles" in call.attrs and (call.attrs["may_raise"] or call.attrs["convention"] != "ufunc")


def _share(call: Op, worth_threads: int, context: Context) -> None:
    if call.attrs["may_raise"] and call.attrs["convention"] == "ufunc":
        worth_threads = max(worth_threads, context.tuning.worth_the_gil)
    granule = call.attrs.get("granule", 1)
    share = -(-worth_threads // (2 * call.attrs["cycles"] * granule))
    bounds = [affine.greatest(extent) for extent in call.attrs["batches"]]
    if None in bounds or math.prod(bound or 0 for bound in bounds) >= 2 * share * granule:
        schedule = CallSchedule(call.attrs)
        schedule.threaded, schedule.share = True, share
