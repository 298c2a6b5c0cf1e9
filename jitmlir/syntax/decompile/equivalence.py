"""Whether two code objects do the same thing. A recovered tree is trusted on this alone."""

from __future__ import annotations

import inspect
import struct
from types import CodeType
from typing import Any

from jitmlir.syntax.decompile.instructions import Instruction, graph

_CALLING_FLAGS = (
    inspect.CO_OPTIMIZED
    | inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
    | inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
    | inspect.CO_ITERABLE_COROUTINE
    | inspect.CO_ASYNC_GENERATOR
)


def parameter_names(code: CodeType) -> tuple[str, ...]:
    starred = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount + starred]


def _interface(code: CodeType) -> object:
    counts = (code.co_posonlyargcount, code.co_argcount, code.co_kwonlyargcount)
    variables = (parameter_names(code), frozenset(code.co_cellvars), code.co_freevars)
    return code.co_name, code.co_flags & _CALLING_FLAGS, counts, variables


def _exactly(value: Any) -> object:
    """Tells apart what `==` does not: 1, 1.0 and True, or 0.0 and -0.0."""
    if isinstance(value, tuple):
        return tuple, tuple(map(_exactly, value))
    if isinstance(value, slice):
        return slice, _exactly((value.start, value.stop, value.step))
    if isinstance(value, frozenset):
        return frozenset, frozenset(map(_exactly, value))
    if isinstance(value, float | complex):
        return type(value), struct.pack("dd", value.real, value.imag)
    return type(value), value


def _same_instruction(left: Instruction, right: Instruction) -> bool:
    if (left.op, left.unwinding) != (right.op, right.unwinding):
        return False
    if isinstance(left.arg, CodeType) and isinstance(right.arg, CodeType):
        return docstring(left.arg) == docstring(right.arg) and equivalent(left.arg, right.arg)
    return _exactly(left.arg) == _exactly(right.arg)


def docstring(code: CodeType) -> str | None:
    may_have_one = code.co_flags & getattr(inspect, "CO_HAS_DOCSTRING", -1)
    first = code.co_consts[0] if code.co_consts and may_have_one else None
    return first if isinstance(first, str) and not code.co_name.startswith("<") else None


def equivalent(first: CodeType, second: CodeType) -> bool:
    """Whether every path, exceptional ones included, meets the same instructions in both."""
    if _interface(first) != _interface(second):
        return False
    pending: list[tuple[Any, Any]] = [(graph(first), graph(second))]
    seen: set[tuple[Any, Any]] = {(None, None)}
    while pending:
        left, right = pair = pending.pop()
        if pair not in seen:
            seen.add(pair)
            if not _same_instruction(left, right):
                return False
            pending += [(left.next, right.next), (left.other, right.other), (left.handler, right.handler)]
    return True
