"""Moves a loop's safepoint out of iterations that are to overlap, to where whole ones have ended."""

from __future__ import annotations

from collections.abc import Mapping

from jitmlir.dialects.scf import poll_of
from jitmlir.ir import affine
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.rewrite import replace_uses


def take(loop: Op) -> Op | None:
    if poll := poll_of(loop):
        loop.body.ops.remove(poll)
    return poll


def put_back(loop: Op, poll: Op | None) -> None:
    loop.body.ops[:0] = [poll] if poll else []


def put_between_rounds(
    b: Builder, poll: Op, counter: Value, done: Extent, carried: Mapping[Value, Value], work: Extent
) -> None:
    """It stands where `done` iterations have run, ahead of a round of so much `work`."""
    replace_uses(poll, carried)
    for op in poll.body.ops:
        if op.name == "affine.apply":
            op.attrs = {"expr": affine.substitute(op.attrs["expr"], {counter: done})}
    poll.attrs["work"] = work
    b.ops.append(poll)
