"""The block of scratch memory that calls share, so that its pages are mapped only once."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

import numpy as np

from jitmlir.ir import frame

if TYPE_CHECKING:
    from jitmlir.driver.launch.program import Program

#: A larger block is freed when its call ends.
_LARGEST_KEPT = 128 << 20

#: The dispatcher takes this one's only item, unless a call is using it.
spare: list[Any] = [np.empty(0, np.uint8)]


def _make(size: int) -> Any:
    block = np.empty(size, np.uint8)
    if spare[0].size <= size <= _LARGEST_KEPT:
        spare[0] = block
    return block


def release() -> None:
    spare[0] = np.empty(0, np.uint8)


def provide(program: Program, owner: int, size: int) -> None:
    size += frame.ARENA_ALIGNMENT
    program.step("arena", owner, size, program.keep(spare), program.keep(functools.partial(_make, size)))
