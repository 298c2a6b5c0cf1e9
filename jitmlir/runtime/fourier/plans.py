"""What the kernel must know of one length: the order of its inputs, its passes and their twiddles.

The transform is Cooley and Tukey's, decimated in time and in place. The kernel only knows the forward one,
which gives the inverse if its inputs are taken in the opposite order.
"""

from __future__ import annotations

import array
import functools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jitmlir.dialects.fourier import VECTOR_BYTES, Plan, radices

Table: TypeAlias = "np.ndarray[Any, np.dtype[Any]]"

#: An element of a tile is a vector of real parts, then one of imaginary parts, with a lane for each row.
ELEMENT_BYTES = 2 * VECTOR_BYTES

#: The twiddles between two stages are products from two tables, of which the fine one has this many rows.
FINE_ROWS = 32

#: A block of this many elements fits the first cache, so it is taken through all its passes at once.
_IN_CACHE = 384

_FEW = 1024


class Header(NamedTuple):
    """The words at a plan's address. A table that is not needed is null."""

    length: int  # of the complex transform
    inputs: int
    outputs: int
    positions: int  # where in the tile each input goes
    passes: int
    pass_count: int
    mirror_twiddles: int  # for a real transform
    coarse_twiddles: int  # for a first stage
    fine_twiddles: int


class Pass(NamedTuple):
    """Joins `radix` transforms of `span` elements into one, in each of several neighbouring blocks."""

    radix: int
    span: int
    start: int
    blocks: int
    twiddles: int


def roots_of_unity(powers: Table, n: int) -> Table:
    """`exp(-2πi powers / n)`. All come from the first octant, so they are accurate, and exactly symmetric."""
    octant, rest = np.divmod(8 * (powers % n), n)
    rest = np.where(octant % 2, n - rest, rest)
    # Extended precision is slow. It matters most for a butterfly's few constants, whose errors add up.
    angle = np.arctan(np.longdouble(1) if powers.size <= _FEW else 1.0) * rest / n
    cos = np.cos(angle).astype(float)
    sin = np.where(rest == n, cos, np.where(3 * rest == 2 * n, 0.5, np.sin(angle).astype(float)))
    is_steep = (octant + 1) % 4 >= 2
    real = np.where(is_steep, sin, cos) * np.where((octant + 2) % 8 < 4, 1, -1)
    roots: Table = real + 1j * np.where(is_steep, cos, sin) * np.where(octant < 4, -1, 1)
    return roots


def _positions(length: int, is_inverse: bool) -> Table:
    """The indices with their digits reversed. One more stays at the end, for the last of a real spectrum."""
    order = np.zeros(1, np.int64)
    for radix in radices(length) or ():
        order = (order[:, None] + len(order) * np.arange(radix)).ravel()
    return np.append(np.roll(order[::-1], 1) if is_inverse else order, length)


def _passes(factors: tuple[int, ...], start: int, twiddles: list[int]) -> Iterator[Pass]:
    """Those of one block, depth first."""
    length = math.prod(factors)
    for part in range(factors[-1] if length > _IN_CACHE else 0):
        yield from _passes(factors[:-1], start + part * length // factors[-1], twiddles)
    for level in range(len(factors) - 1 if length > _IN_CACHE else 0, len(factors)):
        span = math.prod(factors[:level])
        yield Pass(factors[level], span, start, length // (span * factors[level]), twiddles[level])


@functools.cache
def _tables(plan: Plan) -> tuple[array.array[int], list[Table]]:
    """The header, and all that it points to."""
    kept: list[Table] = []
    dtype, sign = np.dtype(plan.precision.upper()), -1 if plan.is_inverse else 1

    def address(table: Table) -> int:
        kept.append(np.ascontiguousarray(table, dtype if table.dtype.kind == "c" else None))
        return int(kept[-1].ctypes.data)

    length = plan.length
    header = Header(length, length, length, 0, 0, 0, 0, 0, 0)
    if plan.stage in ("real", "mirror"):
        turns = -1j * sign * roots_of_unity(sign * np.arange(length // 2 + 1), 2 * length)
        header = header._replace(
            inputs=length + plan.is_inverse,
            outputs=length + 1 - plan.is_inverse,
            mirror_twiddles=address(turns),
        )
    if plan.stage != "mirror":
        factors = radices(length) or ()
        twiddles = [
            address(roots_of_unity(np.arange(span)[:, None] * np.arange(1, radix), span * radix))
            for level, radix in enumerate(factors)
            for span in [math.prod(factors[:level])]
        ]
        passes = np.array(list(_passes(factors, 0, twiddles)), np.int64)
        header = header._replace(
            positions=address(_positions(length, plan.is_inverse) * ELEMENT_BYTES),
            passes=address(passes),
            pass_count=len(passes),
        )
    if plan.stage == "first":
        frequencies, whole = sign * np.arange(length), length * plan.rows
        coarse = roots_of_unity(np.arange(0, plan.rows, FINE_ROWS)[:, None] * frequencies, whole)
        rows = np.arange(FINE_ROWS).reshape(-1, 1, 2 * VECTOR_BYTES // dtype.itemsize)
        fine = roots_of_unity(rows * frequencies[:, None], whole).astype(dtype)
        header = header._replace(
            coarse_twiddles=address(coarse), fine_twiddles=address(np.stack([fine.real, fine.imag], axis=2))
        )
    return array.array("q", header), kept


def address_of(symbol: str) -> int:
    return _tables(Plan.named(symbol))[0].buffer_info()[0]
