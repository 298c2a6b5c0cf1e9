"""`argmax` and `argmin` of a long vector in one pass: first the block, and then the place in it."""

from __future__ import annotations

import numpy as np

from jitmlir.tracing.library.arguments import Array, Given, Result

_BLOCK_BYTES = 2048

#: A shorter vector is as quickly gone through twice. It must be more than a block, or this would recurse.
FEWEST_BYTES = 4 * _BLOCK_BYTES


def position_of_extreme(a: Array, is_greatest: bool) -> Result:
    length = _BLOCK_BYTES // a.itemsize
    blocks = a[: len(a) // length * length].reshape(-1, length)
    if a.dtype == bool:
        start, window = _window(a, _first_block_with(is_greatest, blocks), length)
        place = np.argmax(window) if is_greatest else np.argmin(window)
        return (start + place) * (window[place] == is_greatest)  # with no such element, NumPy gives 0
    extreme, position = (np.max, np.argmax) if is_greatest else (np.min, np.argmin)
    peaks = np.empty(len(blocks) + 1, a.dtype)
    peaks[:-1], peaks[-1] = extreme(blocks, axis=1), extreme(a[-length:])
    start, window = _window(a, int(position(peaks)), length)
    return start + position(window)


def _window(a: Array, number: int, length: int) -> tuple[int, Given]:
    """A block and its start. The short one at the end is filled out from the block before it."""
    number = max(min(number, len(a) // length), 0)  # true already, but tells the compiler its range
    start = min(number * length, len(a) - length)
    return start, a[start : start + length]


def _first_block_with(wanted: bool, blocks: Array) -> int:
    for number in range(len(blocks)):
        if blocks[number].any() if wanted else not blocks[number].all():
            return number
    return len(blocks)
