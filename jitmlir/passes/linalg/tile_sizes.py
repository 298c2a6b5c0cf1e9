"""How many rows go in a tile: few enough for the cache and the threads, enough to pay for its overheads."""

from __future__ import annotations

import math

from jitmlir.ir import maps
from jitmlir.ir.core import Value
from jitmlir.passes.linalg.in_place import WriteBack
from jitmlir.passes.linalg.tile_groups import (
    WIDEST_VECTOR,
    Group,
    Member,
    cycles,
    partial_shape,
    slices,
    split_reductions,
)
from jitmlir.targets.pipeline import Context

#: The estimate of a run-time extent may be a loose bound, and scratch is sized by the tile.
_MOST_GUESSED_ROWS = 1 << 17

_LARGE_PARTIAL = 1024  # bytes

#: Less than one byte in this many being touched again is no reason to fit the cache.
_LEAST_SHARE = 16


def rows_per_tile(group: Group, write_back: WriteBack | None, context: Context) -> int:
    extent, target, tuning = group[-1].extent, context.target, context.tuning
    total = maps.estimate(extent)
    rows = total / min(max(cycles(group, context) // tuning.tile_cycles // 2 * 2, 2), tuning.most_tiles)
    if _passes_rows_on(group) or write_back:
        # What one nest leaves for the next should still be in cache: L1 if it can be, else L2.
        row_bytes = _row_bytes(group)
        rows = min(rows, max(target.l1_bytes / row_bytes, min(target.l2_bytes / 4 / row_bytes, 4)))
    halo = max(maps.estimate(member.extent - extent) for member in group)
    halo = max(halo, write_back.margin if write_back else 0)
    reuses_panels = any(
        generic.schedule.in_panels and any(dim not in maps.dims_in(access.index) for access in generic.inputs)
        for generic, dim in group
    )
    partial = sum(generic.bytes_touched(output.access) for generic, output in split_reductions(group))
    for_partials = 0 if not partial else tuning.rows_per_partial * (4 if partial > _LARGE_PARTIAL else 1)
    fewest = max(for_partials, tuning.rows_per_halo * halo, tuning.rows_per_panel * reuses_panels)
    if fewest > rows:  # then there may be so few tiles that an odd one out would show
        rows = total / max(total // fewest // 2 * 2, 2)
    unit = tuning.rows_in_registers if reuses_panels else 1
    if _is_cut_across_vectors(group, context):
        unit = WIDEST_VECTOR
    count = math.ceil((rows if isinstance(extent, int) else min(rows, _MOST_GUESSED_ROWS)) / unit)
    # Equal tiles make for constant loop bounds.
    nearby = range(max(count * 3 // 4, count - 500, 1), min(count * 4 // 3, count + 500) + 1)
    even = [n for n in nearby if isinstance(extent, int) and total % (n * unit) == 0]
    return unit * min(even, key=lambda n: abs(n - count), default=count)


def rows_per_band(group: Group, tile_rows: int, context: Context) -> int | None:
    """None unless a tile outgrows the cache for the sake of its partial results alone.

    A band has as many rows as `jam_rows` reads at once, so it leaves that no odd ones.
    """
    l2s_per_row, tuning = _row_bytes(group) / context.target.l2_bytes, context.tuning
    is_worthwhile = (
        _passes_rows_on(group)
        and tile_rows >= 2 * tuning.rows_abreast
        and tile_rows * l2s_per_row > 1 / 2
        and tuning.rows_abreast * l2s_per_row <= tuning.l2s_in_a_band
        and not _is_cut_across_vectors(group, context)
    )
    return tuning.rows_abreast if is_worthwhile and _can_take_bands(group) else None


def _can_take_bands(group: Group) -> bool:
    """It needs partial results of known size, and no halo or packed panel."""
    reductions = split_reductions(group)
    return (
        bool(reductions)
        and all(maps.is_static(partial_shape(*reduction)) for reduction in reductions)
        and not any(
            member.generic.schedule.in_panels or member.extent != group[-1].extent for member in group
        )
    )


def _sliced_bytes(member: Member) -> dict[Value, int]:
    """What a nest touches of each buffer that the tiles share out."""
    generic, dim = member
    return {
        access.base: generic.bytes_touched(access) for access in generic.accesses() if slices(access, dim)
    }


def _footprint(group: Group) -> int:
    """Each buffer counts once, for the nest that touches most of it."""
    nests = [_sliced_bytes(member) for member in group]
    buffers = {buffer for nest in nests for buffer in nest}
    return sum(max(nest.get(buffer, 0) for nest in nests) for buffer in buffers)


def _row_bytes(group: Group) -> float:
    return max(_footprint(group) / max(maps.estimate(group[-1].extent), 1), 1)


def _passes_rows_on(group: Group) -> bool:
    """Whether the nests have more in common than an edge, or a number for each row."""
    once = _footprint(group)
    again = sum(sum(_sliced_bytes(member).values()) for member in group) - once
    return again * _LEAST_SHARE > once


def _is_cut_across_vectors(group: Group, context: Context) -> bool:
    """Whether enough of the work runs in vectors along the cut for their spare lanes to matter."""
    along = [member for member in group if member.generic.vector == member.dim]
    return cycles(along, context) * WIDEST_VECTOR > cycles(group, context)
