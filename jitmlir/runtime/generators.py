"""What compiled code needs in order to draw: NumPy's C functions, and tables."""

from __future__ import annotations

import array
import ctypes
import functools
import importlib
import itertools
from typing import Any

import numpy as np

from jitmlir.dialects.random import JUMP_TABLES, MULTIPLIERS, jumps

#: For each ziggurat: where in a word its layer and its size begin, and the bits of the size.
_ZIGGURATS = {"standard_normal": (0, 9, 52), "standard_exponential": (3, 11, 53)}


@functools.cache
def _jump_tables(engine: str) -> array.array[int]:
    unit = MULTIPLIERS[engine], 1
    numbers: list[int] = []
    for _ in range(JUMP_TABLES):
        *table, unit = itertools.islice(jumps(*unit), 257)
        numbers += itertools.chain(*table)
    return array.array("Q", b"".join(number.to_bytes(16, "little") for number in numbers))


@functools.cache
def _layers(law: str) -> array.array[int]:
    """Each layer's scale, and a size below which a point is surely inside. NumPy shows the scales."""
    layer_at, size_at, bits = _ZIGGURATS[law]
    source = np.random.SFC64(0)
    state: Any = source.state
    draw, scales = getattr(np.random.Generator(source), law), np.empty(256)
    for layer in range(256):
        # The first word is then a point of size 1, and any second is next to nothing.
        state["state"]["state"][:] = layer << layer_at | 1 << size_at, 0, 0, 0
        source.state = state
        scales[layer] = draw()
    limits = (np.roll(scales, 1) / scales * (1 - 2**-30) * 2.0**bits).astype(np.uint64)
    limits[1] = 0  # the top layer has no part that is surely inside
    return array.array("Q", np.stack([scales.view(np.uint64), limits], axis=1).tobytes())


@functools.cache
def _distributions() -> ctypes.CDLL:
    return ctypes.CDLL(importlib.import_module("numpy.random._generator").__file__)


def address_of(name: str) -> int | None:
    kind, _, subject = name.partition("_")
    if kind == "random":
        return ctypes.cast(getattr(_distributions(), name), ctypes.c_void_p).value
    return {"jumps": _jump_tables, "layers": _layers}[kind](subject).buffer_info()[0]
