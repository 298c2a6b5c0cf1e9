"""Estimates what one run of some statements costs Python, from the shapes that their variables now have.

No clock is read, so every run of a program comes to the same figure.
"""

from __future__ import annotations

import ast
import itertools
import math
import sys
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from jitmlir.dispatch.watching import frames
from jitmlir.syntax import trees

# In nanoseconds. A function is taken to cost as much as a few operators.
_SCALAR_OP, _ARRAY_OP, _PER_ELEMENT, _OPS_PER_CALL = 40, 600, 0.7, 4

_UNKNOWN_ITERATIONS = 10

Shape = tuple[int, ...]


def estimate(block: list[ast.stmt], variables: Mapping[str, Any], counted: Collection[ast.AST]) -> float:
    """In nanoseconds. The `counted` loops keep their own count, and are left out."""
    meter = _Meter(variables, counted)
    for statement in block:
        meter.shape(statement)
    return meter.total


class _Meter:
    def __init__(self, variables: Mapping[str, Any], counted: Collection[ast.AST]) -> None:
        self._variables, self._counted = variables, counted
        self.total, self._runs = 0.0, 1

    def _value(self, node: ast.AST) -> Any:
        """What a name, or an attribute or an item of one, stands for. Any item does for a container's."""
        if isinstance(node, ast.Name):
            return self._variables.get(node.id)
        if isinstance(node, ast.Attribute):
            return frames.attribute(self._value(node.value), node.attr)
        if isinstance(node, ast.Subscript) and frames.is_one_of(
            held := self._value(node.value), list, tuple, dict
        ):
            return next(iter(held.values() if type(held) is dict else held), None)
        return getattr(node, "value", None) if isinstance(node, ast.Constant) else None

    def shape(self, node: ast.AST) -> Shape:
        """Add the cost of a node, and give roughly the shape of its value."""
        if frames.is_array(value := self._value(node)):
            return tuple(value.shape)
        if node in self._counted or isinstance(node, trees.SCOPES):
            return ()
        if isinstance(node, ast.For | ast.While | ast.ListComp):
            return self._repeated(node)
        if isinstance(node, ast.Subscript):
            self._charge((), 1)
            return self._indexed(self.shape(node.value), node.slice)
        shapes = [self.shape(child) for child in ast.iter_child_nodes(node)]
        largest = max(shapes, key=math.prod, default=())
        if isinstance(node, ast.Attribute):
            return () if node.attr in ("shape", "size", "ndim", "dtype") else largest
        if isinstance(node, ast.Call):
            largest = () if getattr(node.func, "id", None) == "len" else largest
            self._charge(largest, _OPS_PER_CALL)
        elif isinstance(node, ast.BinOp | ast.Compare | ast.UnaryOp | ast.AugAssign):
            largest = largest if isinstance(getattr(node, "op", None), ast.MatMult) else _broadcast(shapes)
            self._charge(largest, 1)
        return largest

    def _charge(self, shape: Shape, ops: int) -> None:
        each = _ARRAY_OP + min(math.prod(shape), sys.maxsize) * _PER_ELEMENT if shape else _SCALAR_OP
        self.total += self._runs * ops * each

    def _repeated(self, node: Any) -> Shape:
        source = getattr(getattr(node, "generators", [node])[0], "iter", node)
        named = [self._value(part) for part in ast.walk(source)] if source is not node else []
        sized = (
            one for one in named if frames.is_one_of(one, list, tuple) or (frames.is_array(one) and one.ndim)
        )
        counts = [*(value for value in named if type(value) is int and value > 1), *map(len, sized)]
        outer = self._runs
        self._runs = min(outer * max(counts, default=_UNKNOWN_ITERATIONS), sys.maxsize)
        for child in getattr(node, "body", None) or [node.elt]:
            self.shape(child)
        self._runs = outer
        return ()

    def _indexed(self, shape: Shape, key: ast.expr) -> Shape:
        axes, result = list(shape), list[int]()
        for part in key.elts if isinstance(key, ast.Tuple) else [key]:
            if getattr(part, "value", ...) is None or getattr(part, "attr", None) == "newaxis":
                result.append(1)
            elif isinstance(part, ast.Slice) or self._value(part) is ...:
                result += axes[:1]
                del axes[:1]
            else:
                picks = self.shape(part)
                result += picks
                del axes[: len(picks) or 1]
        return (*result, *axes) if shape else ()


def _broadcast(shapes: Iterable[Shape]) -> Shape:
    return tuple(map(max, itertools.zip_longest(*map(reversed, shapes), (), fillvalue=1)))[::-1]
