"""Builds pieces of syntax the way the parser would have, positions included."""

from __future__ import annotations

import ast
import dis
import math
from typing import Any, TypeVar

Node = TypeVar("Node", bound=ast.AST)

_OPPOSITES: dict[type, type[ast.cmpop]] = {
    ast.Is: ast.IsNot,
    ast.IsNot: ast.Is,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}


def placed(node: Node, positions: dis.Positions) -> Node:
    line, end_line, column, end_column = positions
    if line is not None:
        vars(node).update(
            lineno=line, end_lineno=end_line or line, col_offset=column or 0, end_col_offset=end_column or 0
        )
    return node


def spanning(node: Node, *parts: Any) -> Node:
    """Place a node that has no instruction of its own round its children and `parts`."""
    known: list[Any] = [part for part in (*parts, *ast.iter_child_nodes(node)) if hasattr(part, "lineno")]
    if not known:
        return node
    line, column = min((part.lineno, part.col_offset) for part in known)
    end_line, end_column = max((part.end_lineno, part.end_col_offset) for part in known)
    return placed(node, dis.Positions(line, end_line, column, end_column))


def constant(value: Any) -> ast.expr:
    """Undoes the folding of tuples, slices and signs."""
    if isinstance(value, tuple):
        return ast.Tuple([constant(item) for item in value], ast.Load())
    if isinstance(value, slice):
        return ast.Slice(
            *(part if part is None else constant(part) for part in (value.start, value.stop, value.step))
        )
    if type(value) in (int, float) and (value < 0 or (value == 0 and math.copysign(1, value) < 0)):
        return ast.UnaryOp(ast.USub(), ast.Constant(-value))
    return ast.Constant(value)


def is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def negated(test: ast.expr) -> ast.expr:
    """The opposite of an expression of which only the truth matters."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return operand
        case ast.BoolOp(op, values):
            opposite = ast.Or() if isinstance(op, ast.And) else ast.And()
            return spanning(ast.BoolOp(opposite, [negated(value) for value in values]))
        case ast.Compare(left, [comparison], right) if type(comparison) in _OPPOSITES:
            return spanning(ast.Compare(left, [_OPPOSITES[type(comparison)]()], right))
    return spanning(ast.UnaryOp(ast.Not(), test))


def joined(op: type[ast.boolop], left: ast.expr, right: ast.expr) -> ast.expr:
    rest = right.values if isinstance(right, ast.BoolOp) and isinstance(right.op, op) else [right]
    return spanning(ast.BoolOp(op(), [left, *rest]))
