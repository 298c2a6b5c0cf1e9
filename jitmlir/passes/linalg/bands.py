"""A tile that outgrows the cache, taken a few rows at a time.

A tile with a long partial result needs many rows to pay for it. Its nests then go through each band of
those rows in turn, so the later ones find the band in cache, and each band adds to the partial result.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Place, whole
from jitmlir.passes.loops import accumulate


@contextmanager
def in_bands(
    b: Builder, rows: int, start: Extent, length: Extent, totals: Sequence[tuple[Output, Place]]
) -> Iterator[tuple[Extent, Extent, list[Access]]]:
    """Gives a band's first row and length, and where it is to leave its share of each total."""
    for output, total in totals:
        fill = Generic(total.shape, b.location)
        fill.outputs = [Output(total.access, accumulate.identity(b, output, 1))]
        b.ops.append(fill.to_op())
    with b.blocks(length, rows) as (number, band_length):
        shares = [whole(b.alloc(output.value.dtype, shape)).access for output, (_, shape) in totals]
        yield start + number * rows, band_length, shares
        for (output, total), share in zip(totals, shares, strict=True):
            b.ops.append(_added(b, output, total, share).to_op())


def _added(b: Builder, output: Output, total: Place, share: Access) -> Generic:
    assert output.combiner is not None
    nest = Generic(total.shape, b.location)
    with b.inside(nest.body):
        value = b.elementwise(output.combiner, (nest.input(total.access), nest.input(share)))
    nest.outputs = [Output(total.access, value)]
    return nest
