"""Bytecode as a graph of instructions that reads the same on every supported version of Python.

How the versions differ is settled here, where it can be. Jumps and padding leave no node, and combined
instructions are split. Nothing that decides behaviour is lost, so two graphs can be compared.
"""

from __future__ import annotations

import dis
import sys
from collections.abc import Iterator
from types import CodeType
from typing import Any

Step = tuple[str, Any]


class Unrecoverable(Exception):
    """The bytecode has a form for which no syntax is known."""


class Instruction:
    """BRANCH goes to `next` if true and to `other` if false. OR, AND and FOR_ITER leave by `other`."""

    __slots__ = (
        "arg",
        "depth",
        "entries",
        "handler",
        "next",
        "offset",
        "op",
        "other",
        "positions",
        "unwinding",
    )

    def __init__(self, op: str, arg: Any, offset: int, positions: dis.Positions) -> None:
        self.op, self.arg, self.offset, self.positions = op, arg, offset, positions
        self.next: Any = None
        self.other: Any = None
        self.handler: Instruction | None = None
        self.unwinding: tuple[int, bool] | None = None  # the stack that the handler expects
        self.depth = 0  # of the stack before it
        self.entries = 0  # how many edges lead here, once they have been counted

    @property
    def successors(self) -> list[Instruction]:
        return [node for node in (self.next, self.other) if node is not None]

    @property
    def handlers(self) -> list[Instruction]:
        """Where an exception raised here may go, from the innermost out."""
        return [self.handler, *self.handler.handlers] if self.handler else []

    @property
    def returns_none(self) -> bool:
        return self.op == "LOAD_CONST" and self.arg is None and self.next.op == "RETURN_VALUE"


# A call's NULL follows from the other instructions: only those that apply a comprehension, a
# decorator, AssertionError or __exit__ have none.
_PADDING = {"NOP", "RESUME", "EXTENDED_ARG", "PRECALL", "PUSH_NULL", "NOT_TAKEN"}
_JUMPS = {"JUMP_FORWARD", "JUMP_BACKWARD", "JUMP_BACKWARD_NO_INTERRUPT"}
_ENDS = {"RETURN_VALUE", "RAISE_VARARGS", "RERAISE"}
_BY_VALUE = {*dis.hasname, *dis.haslocal, *dis.hasfree}
_RENAMED = {"LOAD_METHOD": "LOAD_ATTR", "LOAD_FAST_CHECK": "LOAD_FAST"}
_SPLIT: dict[str, list[Step]] = {
    "BINARY_SLICE": [("BUILD_SLICE", 2), ("BINARY_SUBSCR", None)],
    "STORE_SLICE": [("BUILD_SLICE", 2), ("STORE_SUBSCR", None)],
    "JUMP_IF_TRUE_OR_POP": [("OR", None)],
    "JUMP_IF_FALSE_OR_POP": [("AND", None)],
    "FORMAT_SIMPLE": [("FORMAT_VALUE", 0)],
    "FORMAT_WITH_SPEC": [("FORMAT_VALUE", 4)],
    "INTRINSIC_LIST_TO_TUPLE": [("LIST_TO_TUPLE", None)],
    "INTRINSIC_UNARY_POSITIVE": [("UNARY_POSITIVE", None)],
}
_FUNCTION_ATTRIBUTES = (8, 4, 2, 1)  # from the top of the stack: closure, annotations, two kinds of default

# What a finished loop runs to drop its iterator, which on 3.11 FOR_ITER does itself.
_LOOP_EPILOGUE = {11: 0, 12: 1, 13: 2, 14: 2, 15: 2}.get(sys.version_info.minor)

#: How many places on the stack a `with` and a `for` keep.
MANAGER_SLOTS, ITERATOR_SLOTS = 1 + (sys.version_info >= (3, 14)), 1 + (sys.version_info >= (3, 15))

_ENTERING = ["COPY", "LOAD_SPECIAL", "SWAP", "SWAP", "LOAD_SPECIAL", "CALL"]
_SHORTCUT = ["COPY", "LOAD_COMMON_CONSTANT", "IS_OP"]


def _common_constant(raw: dis.Instruction) -> Any:
    return vars(dis)["_common_constants"][raw.arg]


def _instructions(bytecode: dis.Bytecode) -> list[dis.Instruction]:
    """With the runs that 3.14 spells out written as they were before."""
    raws = list(bytecode)
    names = [raw.opname for raw in raws]

    for at, name in enumerate(names):
        if names[at : at + len(_ENTERING)] == _ENTERING:
            raws[at] = raws[at]._replace(opname="BEFORE_WITH")  # each opcode still gives its stack effect
            raws[at + 1 : at + 6] = (raw._replace(opname="NOP") for raw in raws[at + 1 : at + 6])
        elif names[at : at + 3] == _SHORTCUT and callable(_common_constant(raws[at + 1])):
            # A loop stands in for `any(...)` or the like if that is the built-in. The call itself follows.
            branch = next(raw for raw in raws[at:] if raw.opname.startswith("POP_JUMP"))
            jump = "JUMP_FORWARD"
            raws[at] = raws[at]._replace(opname=jump, opcode=dis.opmap[jump], argval=branch.argval)
        elif name == "CALL_FUNCTION_EX" and raws[at].arg is None:
            raws[at] = raws[at]._replace(arg=int(names[at - 1] != "PUSH_NULL"))
    return raws


def _steps(raw: dis.Instruction, code: CodeType) -> list[Step]:
    name, arg = raw.opname.replace("_BORROW", ""), raw.arg or 0
    if name in _PADDING or name in _JUMPS:
        return []
    if split := _SPLIT.get(raw.argrepr if name == "CALL_INTRINSIC_1" else name):
        return split
    if raw.opcode in dis.hasconst:
        load: Step = ("LOAD_CONST", code.co_consts[arg])
        return [load, ("RETURN_VALUE", None)] if name == "RETURN_CONST" else [load]
    if name in ("LOAD_SMALL_INT", "LOAD_COMMON_CONSTANT"):
        value = arg if name == "LOAD_SMALL_INT" else _common_constant(raw)
        return [("LOAD_ASSERTION_ERROR", None) if value is AssertionError else ("LOAD_CONST", value)]
    if name.startswith("POP_JUMP"):
        test: list[Step] = [("LOAD_CONST", None), ("IS_OP", 0)] if name.endswith("NONE") else []
        return [*test, ("BRANCH", name.endswith(("IF_TRUE", "IF_NONE")))]
    if name.count("FAST") == 2:
        first, _, second, _ = name.split("_")
        return [(f"{first}_FAST", raw.argval[0]), (f"{second}_FAST", raw.argval[1])]
    if name == "MAKE_FUNCTION":
        return [(name, None), *(("SET_FUNCTION_ATTRIBUTE", bit) for bit in _FUNCTION_ATTRIBUTES if arg & bit)]
    if name == "LOAD_SUPER_ATTR":
        return [(name, (raw.argval, bool(arg & 2)))]
    if name == "COMPARE_OP":
        return [(name, raw.argval), *([("TO_BOOL", None)] if raw.argrepr.startswith("bool") else [])]
    if name == "BINARY_OP":
        return [("BINARY_SUBSCR", None) if raw.argrepr == "[]" else (name, raw.argrepr)]
    if name == "FOR_ITER":
        return [(name, None)]
    if raw.opcode in dis.hasjrel:
        raise Unrecoverable("it awaits or delegates")
    return [(_RENAMED.get(name, name), raw.argval if raw.opcode in _BY_VALUE else raw.arg)]


def _all_steps(raws: list[dis.Instruction], code: CodeType) -> Iterator[list[Step]]:
    has_keywords = False
    for raw in raws:
        yield [("CALL_KW", raw.arg)] if has_keywords and raw.opname == "CALL" else _steps(raw, code)
        has_keywords = raw.opname == "KW_NAMES" or (has_keywords and raw.opname != "CALL")


def _depths(raws: list[dis.Instruction], index: dict[int, int], handlers: list[Any]) -> dict[int, int]:
    """The depth of the stack before each instruction."""
    depths: dict[int, int] = {}
    pending = [(0, 0), *((index[entry.target], entry.depth + entry.lasti + 1) for entry in handlers)]
    while pending:
        at, depth = pending.pop()
        if at not in depths:
            depths[at], raw = depth, raws[at]
            if raw.opcode in dis.hasjrel:
                pending.append((index[raw.argval], depth + dis.stack_effect(raw.opcode, raw.arg, jump=True)))
            if raw.opname not in _JUMPS and raw.opname not in _ENDS and raw.opname != "RETURN_CONST":
                pending.append((at + 1, depth + dis.stack_effect(raw.opcode, raw.arg, jump=False)))
    return depths


def graph(code: CodeType) -> Instruction:
    """The first instruction of `code`."""
    if _LOOP_EPILOGUE is None:
        raise Unrecoverable("the bytecode of this version of Python is not known")
    bytecode = dis.Bytecode(code)
    raws = _instructions(bytecode)
    index = {raw.offset: at for at, raw in enumerate(raws)}
    runs = [
        [Instruction(op, arg, raw.offset, raw.positions or dis.Positions()) for op, arg in steps]
        for raw, steps in zip(raws, _all_steps(raws, code), strict=True)
    ]

    def landing(at: int) -> Instruction:
        for _ in raws:
            if runs[at]:
                return runs[at][0]
            at = index[raws[at].argval] if raws[at].opname in _JUMPS else at + 1
        raise Unrecoverable("it has an empty endless loop")

    handlers = bytecode.exception_entries  # type: ignore[attr-defined]
    depths = _depths(raws, index, handlers)
    for at, (raw, run) in enumerate(zip(raws, runs, strict=True)):
        for position, node in enumerate(run, 1):
            node.depth = depths.get(at, 0)
            if node.op not in _ENDS:
                node.next = run[position] if position < len(run) else landing(at + 1)
            if node.op == "FOR_ITER":
                node.other = landing(index[raw.argval] + _LOOP_EPILOGUE)
            elif node.op in ("BRANCH", "OR", "AND"):
                node.other = landing(index[raw.argval])
                if node.arg:
                    node.next, node.other = node.other, node.next
                node.arg = None
    nodes = [node for run in runs for node in run]
    for entry in handlers:
        for node in nodes:
            if entry.start <= node.offset < entry.end:
                node.handler, node.unwinding = landing(index[entry.target]), (entry.depth, entry.lasti)
    for node in nodes:
        _normalise_test(node)
    return landing(0)


def _normalise_test(node: Instruction) -> None:
    """`is not` and `not in` before a branch become `is` and `in`, since the compiler trades them freely."""
    if node.op in ("IS_OP", "CONTAINS_OP") and node.arg and node.next.op == "BRANCH":
        old, new = node.next, Instruction("BRANCH", None, node.next.offset, node.next.positions)
        new.next, new.other, new.handler, new.unwinding = old.other, old.next, old.handler, old.unwinding
        node.arg, node.next, new.depth = 0, new, old.depth


def in_order(entry: Instruction) -> list[Instruction]:
    """What `next` and `other` lead to, each instruction before those that follow it, loops aside."""
    finished, seen, path = [], {entry}, [entry]
    while path:
        node = path[-1]
        step = node.next if node.next not in seen else None
        if node.other is not None and node.other not in seen:
            step = node.other if step is None or node.other.offset > step.offset else step
        if step is None:
            finished.append(path.pop())
        else:
            seen.add(step)
            path.append(step)
    return finished[::-1]
