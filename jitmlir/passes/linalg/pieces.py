"""Splits nests at the edges of boxes, to be rid of copies.

A temporary that is pieced together from other arrays, as by `roll`, `pad` or `concatenate`, is never
made: each part of its readers goes to the piece's own source. And a fill or a copy leaves out what the
next nest overwrites.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import affine, maps
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.memory import Memory, Place, effects, underlying, within
from jitmlir.passes.dce import remove_dead_code
from jitmlir.targets.pipeline import Context

#: A smaller array is copied faster than the extra nests are compiled.
_SMALLEST_VOLUME = 4096

_MOST_PARTS, _MOST_CODE = 27, 1500

Piece = tuple[int, Place, Access | Value]  # where in the region it is written, to what, and from what


def split_at_edges(function: Op, context: Context) -> None:
    memory, changed = Memory(function), False
    for region in function.all_regions():
        if sum(op.name == "linalg.generic" for op in region.ops) > 1:
            changed |= _forward_pieces(region, memory)
    if changed:
        remove_dead_code(function, context)
    for region in function.all_regions():
        _trim_overwritten(region, memory)


def _is_large(generic: Generic) -> bool:
    return maps.is_static(generic.extents) and maps.volume(generic.extents) >= _SMALLEST_VOLUME


def _parts(generic: Generic, pairs: Iterable[tuple[Access, Place]]) -> list[Generic] | None:
    """The nest, cut wherever one of its accesses enters or leaves the box that it is paired with."""
    cuts = [{0, extent} for extent in maps.static(generic.extents)]
    for access, box in pairs:
        for ours, theirs in zip(access.index, box.access.index, strict=True):
            low, high = maps.span(theirs, box.shape)
            for dim, step in maps.dim_terms(ours):
                edges = (low - ours + maps.D[dim], high + 1 - ours + maps.D[dim])
                if step != 1 or not maps.is_static(edges):
                    return None
                cuts[dim].update(min(max(edge, 0), max(cuts[dim])) for edge in maps.static(edges))
    count = math.prod(len(one) - 1 for one in cuts)
    is_reduced = any(len(one) > 2 and generic.is_reduced(dim) for dim, one in enumerate(cuts))
    if is_reduced or count > _MOST_PARTS or count * generic.size() > _MOST_CODE:
        return None
    parts = []
    for ranges in itertools.product(*(itertools.pairwise(sorted(one)) for one in cuts)):
        index = tuple(maps.D[dim] + start for dim, (start, _) in enumerate(ranges))
        parts.append(
            generic.reindexed(index, tuple(stop - start for start, stop in ranges)).without_unit_dims()
        )
    return parts


def _forward_pieces(region: Region, memory: Memory) -> bool:
    done = [effects(op) for op in region.ops]
    pieces: dict[Value, list[Piece]] = {op.result: [] for op in region.ops if op.name == "memref.alloc"}
    for op, (reads, writes, _) in zip(region.ops, done, strict=True):
        if op.name != "linalg.generic":  # which would need the array in any case
            for base in [*op.operands, *(underlying(place.access.base) for place in reads + writes)]:
                pieces.pop(base, None)

    def source_of(place: Place, reader: int) -> Access | Value | None:
        overlapping = [piece for piece in pieces[place.access.base] if memory.overlap(piece[1], place)]
        position, box, source = overlapping[-1] if overlapping else (0, place, None)
        index = within(place, box)
        if index is None or not isinstance(source, Access):
            return source if index is not None else None
        found = Place(source.through(index), place.shape)
        is_intact = not any(
            memory.any_overlap([found], later.writes) for later in done[position : reader + 1]
        )
        return found.access if is_intact else None

    def forwarded(generic: Generic, position: int) -> list[Generic] | None:
        pieced = [access for access in generic.inputs if len(pieces.get(access.base, ())) > 1]
        parts = (
            _parts(generic, [(access, piece[1]) for access in pieced for piece in pieces[access.base]])
            if pieced and _is_large(generic)
            else None
        )
        for part in parts or ():
            wanted = [access for access in part.inputs if any(access.base is one.base for one in pieced)]
            sources = {
                access: source
                for access in wanted
                if (source := source_of(Place(access, part.extents), position))
            }
            if len(sources) < len(wanted):
                return None
            part.redirect(sources)
        return parts

    ops: list[Op] = []
    for position, op in enumerate(region.ops):
        if op.name != "linalg.generic":
            ops.append(op)
            continue
        generic = Generic.of(op)
        parts = forwarded(generic, position)
        ops += [part.to_op() for part in parts] if parts else [op]
        copied = {value: access for access, value in generic.inputs.items()}
        for access, value, combiner in generic.outputs:
            if combiner or any(value is inner.result for inner in generic.body):
                pieces.pop(access.base, None)
            elif access.base in pieces:
                pieces[access.base].append(
                    (position, Place(access, generic.extents), copied.get(value, value))
                )
    changed, region.ops = ops != region.ops, ops
    return changed


def _trim_overwritten(region: Region, memory: Memory) -> None:
    ops: list[Op] = []
    for position, op in enumerate(region.ops):
        generic = Generic.of(op) if op.name == "linalg.generic" and len(op.body.ops) == 1 else None
        is_plain = (
            generic is not None
            and len(generic.outputs) == 1
            and not generic.outputs[0].combiner
            and _is_large(generic)
        )
        kept = _not_overwritten(generic, region.ops[position + 1 :], memory) if generic and is_plain else None
        ops += [op] if kept is None else [part.to_op() for part in kept]
    region.ops = ops


def _not_overwritten(generic: Generic, later: list[Op], memory: Memory) -> list[Generic] | None:
    access = generic.outputs[0].access
    written = Place(access, generic.extents)
    for op in later:
        reads, writes, leaves = effects(op)
        if leaves or memory.any_overlap(reads, [written]):
            return None
        for box in writes if op.name == "linalg.generic" else ():
            terms = [maps.dim_terms(expr) for expr in box.access.index]
            steps = [(dim, abs(step)) for axis in terms for dim, step in axis]
            is_dense = len(steps) == sum(map(bool, terms)) == len({dim for dim, step in steps if step == 1})
            size = maps.volume([box.shape[dim] for dim in maps.dims_in(box.access.index)])
            if (
                box.access.base is access.base
                and is_dense
                and maps.is_static(box.shape)
                and 2 * size > maps.volume(generic.extents)
            ):
                return _outside(generic, box)
    return None


def _outside(generic: Generic, box: Place) -> list[Generic] | None:
    """The slabs of a nest that write outside a box: two at most for each dimension."""
    slabs = []
    for axis, theirs in enumerate(box.access.index):
        ours = generic.outputs[0].access.index[axis]
        terms, (low, high) = maps.dim_terms(ours), maps.span(theirs, box.shape)
        if not terms and affine.never_negative(ours - low) and affine.never_negative(high - ours):
            continue
        if len(terms) != 1 or terms[0][1] != 1:
            return None
        dim = terms[0][0]
        edges = (low - ours + maps.D[dim], high + 1 - ours + maps.D[dim])
        extent = maps.estimate(generic.extents[dim])
        if not maps.is_static(edges):
            return None
        start, stop = (min(max(edge, 0), extent) for edge in maps.static(edges))
        slabs += [generic.slice(dim, 0, start), generic.slice(dim, stop, extent - stop)]
        generic = generic.slice(dim, start, stop - start)
    return [slab.without_unit_dims() for slab in slabs if 0 not in slab.extents]
