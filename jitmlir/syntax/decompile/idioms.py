"""Names the idioms that take several instructions, and drops what has no syntax of its own.

WITH goes to its body by `next` and to the statement after it by `other`. TRY goes to its body and to
its handler. LEAVE drops what either of them keeps on the stack.
"""

from __future__ import annotations

import ast
from collections.abc import Hashable
from types import CodeType
from typing import Any

from jitmlir.syntax.decompile.instructions import MANAGER_SLOTS, Instruction, in_order

_WITHOUT_SYNTAX = {"TO_BOOL", "MAKE_CELL", "COPY_FREE_VARS", "MAKE_FUNCTION"}
_COMPREHENSIONS = {"LIST_APPEND": ast.ListComp, "SET_ADD": ast.SetComp, "MAP_ADD": ast.DictComp}


def simplified(entry: Instruction, code: CodeType) -> Instruction:
    """Drop what has no syntax, and name the idioms that take several instructions."""

    def skip(node: Any) -> Any:
        while node is not None and node.op in _WITHOUT_SYNTAX:
            node = node.next
        return node

    entry = _with_handlers(entry)
    nodes = in_order(entry)
    for node in nodes:
        if node.op == "TO_BOOL" and node.next.op not in ("BRANCH", "UNARY_NOT"):  # `not not x`
            second = Instruction("UNARY_NOT", None, node.offset, node.positions)
            second.next, second.handler, second.depth = skip(node.next), node.handler, node.depth
            node.op, node.next = "UNARY_NOT", second
    for node in nodes:
        node.next, node.other = skip(node.next), skip(node.other)
    tests: dict[Instruction, Instruction] = {}  # each `and` and `or`, by the pop of its left operand
    for node in nodes:
        after = node.next
        if after is not None and after.op == "BRANCH":
            after.positions = node.positions  # the two tests of a `while` give their jumps different ones
        if node.op == "LOAD_CONST" and (end := _after_exit_call(node)):
            node.op, node.arg, node.next = "LEAVE", MANAGER_SLOTS, end
        elif node.op == "POP_EXCEPT":
            node.op, node.arg = "LEAVE", 1
            if (
                after.op == "LOAD_CONST"
                and after.next.op.startswith("STORE")
                and "DELETE" in after.next.next.op
            ):
                node.next = after.next.next.next  # it unbinds the name in `except E as name`
        elif node.op == "COPY" and node.arg == 1:
            if after.op in ("STORE_FAST", "STORE_DEREF", "STORE_GLOBAL"):
                node.op, node.arg, node.next = "NAME_VALUE", after.arg, after.next
                node.positions = after.positions
            elif after.op == "BRANCH":
                sides = (after.next, after.other)
                onward = min(sides, key=lambda side: (side.offset < after.offset, side.offset))
                node.op = "AND" if onward is after.next else "OR"
                node.next, node.other = onward.next, sides[onward is after.next]
                tests[onward] = node
        elif node.op in _COMPREHENSIONS and node.arg > 1:
            node.op, node.arg = "ELEMENT", _COMPREHENSIONS[node.op]
        elif node.op == "YIELD_VALUE" and code.co_name == "<genexpr>":
            node.op, node.arg, node.next = "ELEMENT", ast.GeneratorExp, after.next
    for node in tests.values():  # in `a and b or c`, a false `a` may jump past the second test
        node.other = tests.get(node.other, node.other)
    return _without_copies(skip(entry))


def _reachable(entry: Instruction) -> set[Instruction]:
    found, pending = {entry}, [entry]
    while pending:
        node = pending.pop()
        new = {*node.successors, *node.handlers} - found
        found |= new
        pending += new
    return found


def _with_handlers(entry: Instruction) -> Instruction:
    """Make the code that only an exception leads to part of the graph."""
    done: set[Instruction] = set()
    everything = _reachable(entry)
    while True:
        nodes = in_order(entry)
        found = ((node, handler) for node in nodes for handler in node.handlers if handler not in done)
        first, handler = next(found, (entry, None))
        if handler is None:
            return entry
        done.add(handler)
        if handler.op != "PUSH_EXC_INFO":
            continue
        outside = [node for node in everything if handler not in node.handlers]
        if handler.next.op == "WITH_EXCEPT_START":
            opening = next(node for node in outside if node.op == "BEFORE_WITH" and node.next is first)
            opening.op, opening.other = "WITH", _after_with(handler)
            continue
        opening = Instruction("TRY", handler, first.offset, first.positions)
        opening.next, opening.other, opening.depth = first, handler.next, first.depth
        opening.handler = handler.handlers[0].handler  # the first only tidies up after the handler
        for node in outside:
            node.next, node.other = (opening if to is first else to for to in (node.next, node.other))
        everything.add(opening)
        entry = opening if entry is first else entry


def _after_with(node: Any) -> Instruction:
    """The statement after a `with`, which is where its handler goes if `__exit__` swallows an exception."""
    while node.op != "POP_EXCEPT":
        node = node.next
    for _ in range(2 + MANAGER_SLOTS):
        node = node.next
    return node  # type: ignore[no-any-return]


def _after_exit_call(node: Any) -> Instruction | None:
    """What follows `__exit__(None, None, None)`, if that starts here. All of it has one position."""
    positions = node.positions
    for step in (*[("LOAD_CONST", None)] * 3, ("CALL", 1 + MANAGER_SLOTS), ("POP_TOP", None)):
        if (node.op, node.arg) != step or node.positions != positions:
            return None
        node = node.next
    return node  # type: ignore[no-any-return]


def _identity(node: Instruction) -> Hashable:
    if node.returns_none:
        return None
    return node.op, repr(node.arg), node.next, node.other, node.positions


def _without_copies(entry: Instruction) -> Instruction:
    """Merge what the compiler wrote twice: the test of a `while`, and short ways out of the function."""
    while True:
        nodes = in_order(entry)
        originals: dict[Hashable, Instruction] = {}
        copies: dict[Any, Instruction] = {}
        for node in reversed(nodes):
            node.next, node.other = copies.get(node.next, node.next), copies.get(node.other, node.other)
            original = originals.setdefault(_identity(node), node)
            if original is not node:
                copies[node] = original
                original.offset = max(original.offset, node.offset)
        if not copies:
            return entry
        for node in nodes:
            node.next, node.other = copies.get(node.next, node.next), copies.get(node.other, node.other)
        entry = copies.get(entry, entry)
