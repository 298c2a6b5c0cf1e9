"""What every pass is told, besides the function that it changes."""

from __future__ import annotations

from typing import NamedTuple

from jitmlir.ir.target import Target


class Context(NamedTuple):
    target: Target
    threads: int = 1
    fastmath: bool = False
