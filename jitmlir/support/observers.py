"""Debuggers, coverage tools and profilers, none of which can see into machine code."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

#: A built-in function and its arguments. It gives None unless such a tool is at work.
Question = tuple[Callable[..., Any], tuple[int, ...]]


def _monitors(*roles: str) -> list[Question]:
    monitoring = getattr(sys, "monitoring", None)  # from Python 3.12
    return [(monitoring.get_tool, (getattr(monitoring, role),)) for role in roles] if monitoring else []


DEBUGGERS: list[Question] = [(sys.gettrace, ()), *_monitors("DEBUGGER_ID", "COVERAGE_ID")]
PROFILERS: list[Question] = [(sys.getprofile, ()), *_monitors("PROFILER_ID")]

#: Those that the dispatcher asks on every call, by way of their C functions.
QUESTIONS = [one for one in DEBUGGERS + PROFILERS if type(one[0]) is type(len)]


def is_debugged() -> bool:
    """Whether something must see each line run."""
    return any(ask(*arguments) is not None for ask, arguments in DEBUGGERS)


def caller_named_as(code: CodeType | None) -> Callable[..., Any]:
    """A function that makes a call, from a frame that a profiler takes for this code's."""
    call = (lambda run, args, kwargs: run(*args, **kwargs)).__code__
    if code is not None:
        call = call.replace(
            co_name=code.co_name,
            co_qualname=code.co_qualname,
            co_filename=code.co_filename,
            co_firstlineno=code.co_firstlineno,
        )
    return FunctionType(call, {})
