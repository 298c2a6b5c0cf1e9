"""Foresees how many iterations a running loop has left."""

from __future__ import annotations

import ast
import functools
import math
import sys
import types
from typing import Any

from jitmlir.dispatch import peeking
from jitmlir.dispatch.watching import frames, iterators
from jitmlir.syntax import trees


class Progress:
    def __init__(self, node: ast.For | ast.While) -> None:
        self._node = node
        self.restart()

    def restart(self) -> None:
        self.done, self._gap = 0, math.nan

    @functools.cached_property
    def _may_end_early(self) -> bool:
        returns = any(isinstance(part, ast.Return) for part in trees.own_nodes(self._node.body))
        return returns or _has_a_break(self._node.body)

    def runs_left(self, runs: int, iterator: Any, frame: types.FrameType) -> int:
        """After so many more have been done. It is 0 if there is no telling."""
        self.done += runs
        if self._may_end_early:
            return 0
        if isinstance(self._node, ast.For):
            return iterators.items_left(iterator)
        # As in `while t < end`: the two sides are taken to go on closing as fast as they have.
        before, self._gap = self._gap, _gap(self._node.test, frame)
        return int(runs * self._gap / (before - self._gap)) if 0 < self._gap < before < 1e300 else 0


def _has_a_break(block: list[ast.stmt]) -> bool:
    for statement in block:
        is_loop = isinstance(statement, ast.For | ast.While)
        inner = (getattr(*pair) for pair in trees.blocks(statement) if pair[1] == "orelse" or not is_loop)
        if isinstance(statement, ast.Break) or any(map(_has_a_break, inner)):
            return True
    return False


def _gap(test: ast.expr, frame: types.FrameType) -> float:
    if not (isinstance(test, ast.Compare) and len(test.ops) == 1):
        return math.nan
    known = frames.in_sight(frame)

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.Attribute):
            return peeking.attribute(value(node.value), node.attr)
        return known.get(node.id) if isinstance(node, ast.Name) else getattr(node, "value", None)

    kinds = int, float, getattr(sys.modules.get("numpy"), "float64", float)
    left, right = (
        float(one) if peeking.is_one_of(one, *kinds) and abs(one) < 1e300 else math.nan
        for one in (value(test.left), value(test.comparators[0]))
    )
    return abs(left - right)
