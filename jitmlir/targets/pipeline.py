"""What a pass is, and what it is told besides the function that it changes."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from jitmlir.ir.core import Op
from jitmlir.ir.verifier import Stage
from jitmlir.targets.target import Target
from jitmlir.targets.tuning import Tuning

#: How many other accesses to its memory a pass compares one with before assuming the worst. This keeps
#: compile time linear.
HORIZON = 128


class Context(NamedTuple):
    target: Target
    threads: int = 1
    fastmath: bool = False

    @property
    def tuning(self) -> Tuning:
        return self.target.tuning


class Pass(NamedTuple):
    run: Callable[[Op, Context], None]
    leaves: Stage
    optional: bool = True

    @property
    def name(self) -> str:
        return self.run.__name__
