"""What every pass is told, besides the function that it changes."""

from __future__ import annotations

from typing import NamedTuple

from jitmlir.ir.target import Target

#: How many other accesses to its memory a pass compares one with before assuming the worst. This keeps
#: compile time linear.
HORIZON = 128


class Context(NamedTuple):
    target: Target
    threads: int = 1
    fastmath: bool = False
