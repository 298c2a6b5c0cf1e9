"""Folds the jumps inside expressions into single instructions, so that those left belong to statements.

A folded BRANCH holds a function from the value that it pops to its whole condition. FOLDED holds
how many values it pops, and a function from them to the expression.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import CodeType
from typing import Any

from jitmlir.syntax.decompile.idioms import simplified
from jitmlir.syntax.decompile.instructions import Instruction, Unrecoverable, graph, in_order
from jitmlir.syntax.decompile.stack import COMPARISONS, Clauses, Marker, Nested, Slot, Stack
from jitmlir.syntax.decompile.syntax import joined, negated, spanning


def condition(branch: Instruction, value: ast.expr) -> ast.expr:
    return value if branch.arg is None else branch.arg(value)


def folded(code: CodeType, nested: Nested) -> Instruction:
    entry = simplified(graph(code), code)
    nodes = in_order(entry)
    entry.entries = 1
    for node in nodes:
        for successor in node.successors:
            successor.entries += 1
    folder = _Folder(nested)
    forks = [node for node in reversed(nodes) if node.other is not None or node.op == "SWAP"]
    while [node for node in forks if node.entries and folder.fold(node)]:
        pass
    return entry


def _rewrite(
    node: Instruction, op: str, arg: Any, next_: Instruction, other: Instruction | None = None
) -> bool:
    released = node.successors
    node.op, node.arg, node.next, node.other = op, arg, next_, other
    for successor in node.successors:
        successor.entries += 1
    while released:
        old = released.pop()
        old.entries -= 1
        if not old.entries:
            released += old.successors
    return True


def _meet(first: Instruction, second: Instruction) -> bool:
    """Whether two paths are one from here. Copies of these two instructions may differ in position."""
    alike = first.op == second.op and first.op in ("POP_TOP", "RETURN_VALUE") and first.next is second.next
    return first is second or alike


class _Folder:
    def __init__(self, nested: Nested) -> None:
        self.nested = nested

    def fold(self, node: Instruction) -> bool:
        match node.op:
            case "BRANCH":
                return self._condition(node, True) or self._condition(node, False) or self._conditional(node)
            case "AND" | "OR":
                return self._short_circuit(node)
            case "SWAP":
                return self._comparison_chain(node)
            case "FOR_ITER":
                return self._comprehension(node)
        return False

    def _run(self, start: Instruction, *items: Any) -> tuple[list[Any], Instruction]:
        """What is computed from `start` on, and where that ends. Nothing, if it is not an expression."""
        stack = Stack(self.nested, items)
        if start.entries > 1:
            return [], start

        def ends_expression(node: Instruction) -> bool:
            if node.op.startswith(("STORE", "UNPACK", "POP_TOP")):
                return not any(isinstance(item, Slot | Marker) for item in stack.items)
            return node.op.startswith("DELETE")

        try:
            end = stack.run(start, ends_expression)
        except IndexError:  # it uses values from before the fork
            return [], start
        return ([] if stack.statements else stack.items), end

    def _operand(self, start: Instruction, *items: Any) -> tuple[Any, Instruction]:
        values, end = self._run(start, *items)
        return (values[0] if len(values) == 1 and isinstance(values[0], ast.expr) else None), end

    def _condition(self, first: Instruction, side: bool) -> bool:
        """Join a branch with the test that it leads to on one side, if the two share a destination."""
        start, shared = (first.next, first.other) if side else (first.other, first.next)
        value, second = self._operand(start)
        if value is None or second.entries > 1:
            return False
        test: Callable[[ast.expr], ast.expr] = first.arg or (lambda value: value)

        def combine(op: type[ast.boolop], right: ast.expr) -> Callable[[ast.expr], ast.expr]:
            return lambda left: joined(
                op, test(left) if side == (op is ast.And) else negated(test(left)), right
            )

        if second.op in ("AND", "OR") and second.next is shared:  # `a and b or c`, with its jumps threaded
            inner = combine(ast.And if second.op == "OR" else ast.Or, value)
            _rewrite(first, "FOLDED", (1, inner), second)
            return True
        if second.op != "BRANCH" or shared not in second.successors:
            return False
        right = condition(second, value)
        onward = second.next if second.other is shared else second.other
        right = right if (onward is second.next) == side else negated(right)
        if side:
            return _rewrite(first, "BRANCH", combine(ast.And, right), onward, shared)
        return _rewrite(first, "BRANCH", combine(ast.Or, right), shared, onward)

    def _conditional(self, node: Instruction) -> bool:
        (body, end), (orelse, other_end) = self._operand(node.next), self._operand(node.other)
        if body is None or orelse is None:
            return False
        test: Callable[[ast.expr], ast.expr] = node.arg or (lambda value: value)
        swapped = node.other.offset < node.next.offset

        def build(value: ast.expr) -> ast.expr:
            if swapped:
                return spanning(ast.IfExp(negated(test(value)), orelse, body))
            return spanning(ast.IfExp(test(value), body, orelse))

        if end is other_end:
            return _rewrite(node, "FOLDED", (1, build), end)
        if end.op == other_end.op == "BRANCH" and {*end.successors} == {*other_end.successors}:
            body, orelse = condition(end, body), condition(other_end, orelse)
            orelse = orelse if end.next is other_end.next else negated(orelse)
            return _rewrite(node, "BRANCH", build, end.next, end.other)
        return False

    def _short_circuit(self, node: Instruction) -> bool:
        right, end = self._operand(node.next)
        if right is None or not _meet(end, node.other):
            return False
        op = ast.And if node.op == "AND" else ast.Or
        return _rewrite(node, "FOLDED", (1, lambda left: joined(op, left, right)), node.other)

    def _comparison_chain(self, swap: Instruction) -> bool:
        """`a < b < c` keeps a copy of `b` under the first result, and drops it if that is false."""
        copy = swap.next
        if (swap.arg, copy.op, copy.arg) != (2, "COPY", 2) or copy.next.op not in COMPARISONS:
            return False
        fork, op = copy.next.next, COMPARISONS[copy.next.op][copy.next.arg]()
        middle = ast.Constant(None)
        rest, end = self._operand(fork.next, middle)
        if not isinstance(rest, ast.Compare) or rest.left is not middle:
            return False

        def build(left: ast.expr, right: ast.expr) -> ast.expr:
            return spanning(ast.Compare(left, [op, *rest.ops], [right, *rest.comparators]))

        return _rewrite(swap, "FOLDED", (2, build), end)

    def _comprehension(self, head: Instruction) -> bool:
        targets: list[ast.expr] = []
        tests: list[ast.expr] = []
        values, end = self._run(head.next, Slot(targets))
        while len(values) == 1 and end.op == "BRANCH" and end.entries == 1 and head in end.successors:
            test = condition(end, values[0])
            tests.append(test if end.other is head else negated(test))
            values, end = self._run(end.next if end.other is head else end.other)
        if not values or end.next is not head or end.op not in ("ELEMENT", "INNER_CLAUSES"):
            return False
        generator = ast.comprehension(targets[0], ast.Constant(None), tests, 0)
        if end.op == "ELEMENT":
            clauses = Clauses(end.arg, values, [generator])
        else:
            clauses = end.arg._replace(generators=[generator, *end.arg.over(values[0])])
        return _rewrite(
            head, "INNER_CLAUSES" if head.other.op == "FOR_ITER" else "CLAUSES", clauses, head.other
        )


def comprehension(code: CodeType, nested: Nested) -> Clauses:
    """The comprehension that has `code` to itself."""
    for node in in_order(folded(code, nested)):
        if node.op == "CLAUSES":
            return node.arg  # type: ignore[no-any-return]
    raise Unrecoverable("one of its comprehensions has an unknown form")
