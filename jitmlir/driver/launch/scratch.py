"""The block of scratch memory that calls share, so that its pages are mapped only once."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from jitmlir.driver.launch.program import Program
from jitmlir.ir import frame

#: A larger block is freed when its call ends.
_LARGEST_KEPT = 128 << 20

#: The dispatcher takes this one's only item, unless a call is using it.
_spare: list[Any] = [np.empty(0, np.uint8)]


def _make(size: int) -> Any:
    block = np.empty(size, np.uint8)
    if _spare[0].size <= size <= _LARGEST_KEPT:
        _spare[0] = block
    return block


def release() -> None:
    _spare[0] = np.empty(0, np.uint8)


def provide(program: Program, owner: int, size: int) -> None:
    size += frame.ARENA_ALIGNMENT
    program.step("arena", owner, size, program.keep(_spare), program.keep(functools.partial(_make, size)))
