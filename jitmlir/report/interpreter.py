"""The reference interpreter, for users who suspect a pass."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jitmlir.driver.compilation import Compilation
from jitmlir.driver.options import checked
from jitmlir.driver.reference.machine import Outcome, interpret
from jitmlir.function import Compiled
from jitmlir.ir.kinds import NotInterpretable
from jitmlir.tracing.history import History

__all__ = ["NotInterpretable", "Outcome", "first_wrong_pass", "interpret"]


def first_wrong_pass(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> str | None:
    """The first pass to change what this call gives or writes. The call is not made.

    A decorated function is compiled with its own options, and any other with the defaults.
    """
    decorated = function if isinstance(function, Compiled) else Compiled(function, checked())
    compilation = Compilation(decorated._plain, decorated._options, args, kwargs, History())
    try:
        return compilation.first_wrong_pass()
    finally:
        compilation.release()
