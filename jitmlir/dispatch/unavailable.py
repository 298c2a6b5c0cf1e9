"""Warnings that calls will be left to NumPy. This is loaded early, so that it works when no import does."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from jitmlir.driver.options import Options
from jitmlir.errors import FallbackError, start_of
from jitmlir.support.ownership import is_the_compilers
from jitmlir.support.quiet import advise

#: Holds the reason why this process can run no machine code, once the user has been told.
_explained: list[str] = []


def with_a_warning(message: str, function: Callable[..., Any]) -> Callable[..., Any]:
    def warn_and_call(*args: Any, **kwargs: Any) -> Any:
        level, frame = 1, sys._getframe()
        while frame.f_back is not None and is_the_compilers(frame.f_code.co_filename):
            level, frame = level + 1, frame.f_back
        advise(message, stacklevel=level)
        return function(*args, **kwargs)

    return warn_and_call


def without_machine_code(plain: Callable[..., Any], options: Options, reason: str) -> Callable[..., Any]:
    """What to call this time, in a process that can compile nothing. The user is told once."""
    if options.strict:
        raise FallbackError(reason, *start_of(getattr(plain, "__code__", None)))
    if _explained:
        return plain
    _explained.append(reason)
    return with_a_warning(f"jitmlir leaves every function to NumPy, since {reason}", plain)
