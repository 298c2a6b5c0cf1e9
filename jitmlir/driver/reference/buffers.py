"""The reference interpreter's memory: views of plain bytes, so that no IR can reach outside them."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.lib.array_utils import byte_bounds

from jitmlir.ir.types import DType

Array: TypeAlias = "np.ndarray[Any, Any]"


class Buffer(NamedTuple):
    """A memref. The offset and the strides are in bytes."""

    memory: Array
    offset: int
    dtype: DType
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def array(self) -> Array:
        if min(self.shape, default=1) <= 0:
            return np.empty([max(extent, 0) for extent in self.shape], self.dtype)
        if not self.memory.size:  # of which NumPy allows any view
            raise IndexError("an access to a buffer that has no elements")
        return np.ndarray(self.shape, self.dtype, self.memory, self.offset, self.strides)

    def gather(self, offsets: Any, dtype: DType) -> Any:
        first, start = divmod(self.offset, self.dtype.itemsize)
        count = (self.memory.size - start - dtype.itemsize) // self.dtype.itemsize + 1
        return np.ndarray((count,), dtype, self.memory, start, (self.dtype.itemsize,))[first + offsets]


def allocate(
    dtype: DType, shape: tuple[int, ...], strides: tuple[int, ...], is_zeroed: bool = False
) -> Buffer:
    """Unless zeroed, it starts full of NaN or -1, so that reading what was never written shows."""
    reach = dtype.itemsize + sum((extent - 1) * stride for extent, stride in zip(shape, strides, strict=True))
    size = reach if min(shape, default=1) > 0 else 0
    filler = 0 if is_zeroed else 1 if dtype.kind == "b" else 255
    return Buffer(np.full(size, filler, np.uint8), 0, dtype, shape, strides)


def copies(arrays: Sequence[Array]) -> list[Buffer]:
    """They keep their strides, and overlap wherever the originals do."""
    spans: list[tuple[int, int]] = []
    for low, high in sorted(byte_bounds(array) for array in arrays if array.size):
        if spans and low < spans[-1][1]:
            spans[-1] = (spans[-1][0], max(high, spans[-1][1]))
        else:
            spans.append((low, high))
    blocks = {low: np.array((ctypes.c_uint8 * (high - low)).from_address(low)) for low, high in spans}

    def copy(array: Array) -> Buffer:
        if not array.size:
            return allocate(array.dtype, array.shape, array.strides)
        start = max(low for low in blocks if low <= array.ctypes.data)
        return Buffer(blocks[start], array.ctypes.data - start, array.dtype, array.shape, array.strides)

    return list(map(copy, arrays))
