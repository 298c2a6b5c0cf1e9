"""How far each nest of a time loop must lag behind the earlier ones, for the loop to run in bands of rows."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from jitmlir.dialects.linalg import Generic, Output
from jitmlir.dialects.memref import access_of
from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Op, Value
from jitmlir.ir.memory import Memory, Place, effects, effects_of
from jitmlir.passes.linalg.order import distance

#: An axis shorter than this holds components, rather than rows.
_FEWEST_ROWS = 32

_MOST_NESTS = 64


class Sweep(NamedTuple):
    """A nest, as it moves over the rows from `first`. With no dimension that does, it keeps to one row."""

    dim: int | None
    first: Extent
    length: Extent
    lag: int = 0


class Skew(NamedTuple):
    sweeps: dict[Op, Sweep]
    period: int  # the lag that each time step adds


class _Touch(NamedTuple):
    place: Place
    reach: int  # in rows, from where the sweep is
    writes: bool


def skew_of(loop: Op, memory: Memory) -> Skew | None:
    """None unless each step is just nests that look a fixed number of rows to either side.

    The body may be recast on the way, to the same effect.
    """
    origins = _origins(loop, memory) if _is_plain(loop) else None
    if origins is None:
        return None
    _stores_as_nests(loop)
    written = {origin for place in effects(loop).writes for origin in origins[place.access.base]}
    changing = {base for base, found in origins.items() if found & written}
    loose = effects_of(op for op in loop.walk() if op.kind.pure).reads
    if any(place.access.base in changing for place in loose):
        return None
    loop.body.ops = [piece for op in loop.body.ops for piece in _edges_apart(op, changing, memory)]
    nests = {op: Generic.of(op) for op in loop.body.ops if op.name == "linalg.generic"}
    if len(nests) > _MOST_NESTS:
        return None
    sweeps: dict[Op, Sweep] = {}
    touches: dict[Op, list[_Touch]] = {}
    for op, nest in nests.items():
        found = _sweep(nest, changing)
        if found is None or not _is_invariant(loop, (found[0].first, *nest.extents)):
            return None
        sweep, touches[op] = found
        lags = [
            sweeps[earlier].lag + abs(x.reach - y.reach)
            for earlier in sweeps
            for x, y in _rivals(touches[earlier], touches[op])
            if memory.overlap(x.place, y.place)
        ]
        sweeps[op] = sweep._replace(lag=max(lags, default=0))
    gaps = [
        sweeps[earlier].lag - sweeps[later].lag + abs(x.reach - y.reach)
        for earlier, later in itertools.product(nests, repeat=2)
        for x, y in _rivals(touches[earlier], touches[later])
        if origins[x.place.access.base] & origins[y.place.access.base]
    ]
    return Skew(sweeps, max(gaps))


def _stores_as_nests(loop: Op) -> None:
    """On a line, the ends are set by single stores, often of a neighbour that has just been loaded."""
    ops, unchanged = list[Op](), set[Op]()
    for op in loop.body.ops:
        if op.name == "memref.store":
            value, nest = op.operands[0], Generic((), op.location)
            source = nest.input(access_of(value.op)) if value.op and value.op in unchanged else value
            nest.outputs = [Output(access_of(op), source)]
            op = nest.to_op()
        ops.append(op)
        if op.name == "memref.load":
            unchanged.add(op)
        elif op.name == "linalg.generic":
            unchanged.clear()
    used = {value for op in ops for value in op.captures()}
    loop.body.ops = [op for op in ops if op.name != "memref.load" or op.result in used]


def _edges_apart(op: Op, changing: set[Value], memory: Memory) -> list[Op]:
    """Undo the fusion of nests that each keep to one row, since the rows may be far apart."""
    if op.name != "linalg.generic" or len(op.attrs["combiners"]) == 1:
        return [op]
    nest, pieces = Generic.of(op), list[Op]()
    if (found := _sweep(nest, changing)) and found[0].dim is not None:
        return [op]
    for output in nest.outputs:
        piece = nest.relocated(lambda access: access)
        piece.outputs = [one for one in piece.outputs if one.access == output.access]
        piece.prune()
        pieces.append(piece.to_op())
    pairs = itertools.combinations(map(effects, pieces), 2)
    return [op] if any(memory.any_overlap(x.writes, y.reads) for x, y in pairs) else pieces


def _rivals(first: list[_Touch], second: list[_Touch]) -> list[tuple[_Touch, _Touch]]:
    return [(x, y) for x in first for y in second if x.writes or y.writes]


def _is_invariant(loop: Op, exprs: Index) -> bool:
    return not any(symbol in loop.body.args or symbol.op in loop.body.ops for symbol in affine.symbols(exprs))


def _is_plain(loop: Op) -> bool:
    """Whether it carries only buffers, never leaves early, and can repeat its scalar work in every tile."""
    *ops, last = loop.body.ops
    made = {op.result for op in ops if op.name == "memref.alloc"}

    def can_repeat(op: Op) -> bool:
        if op.name == "memref.alloc":
            return _is_invariant(loop, op.result.shape + op.result.type.strides)
        if op.name == "linalg.generic":
            return not any(op.attrs["combiners"])
        return op.name.startswith(("np.", "math.", "arith.", "affine.", "memref.load", "memref.store"))

    return (
        last.attrs.get("to") is loop
        and all(value.type.kind == "memref" for value in loop.operands)
        and made.union(loop.body.args).issuperset(last.operands)
        and all(map(can_repeat, ops))
    )


def _origins(loop: Op, memory: Memory) -> dict[Value, set[Value]] | None:
    """For each buffer, the distinct ones that it may be in some step. None if those partly overlap."""
    carried = list(zip(loop.body.args[1:], loop.operands, loop.body.ops[-1].operands, strict=True))
    reads, writes, _ = effects(loop)
    origins = {place.access.base: {place.access.base} for place in reads + writes}
    origins |= {following: {following} for _, _, following in carried}
    origins |= {arg: {initial} for arg, initial, _ in carried}
    for _ in carried:
        for arg, _, following in carried:
            origins[arg] |= origins[following]
    written = {origin for place in writes for origin in origins[place.access.base]}
    is_regular = all(origin.type == base.type for base, found in origins.items() for origin in found)
    are_apart = not any(
        one is not other and memory.may_alias(one, other)
        for one in written
        for other in set().union(*origins.values())
    )
    return origins if is_regular and are_apart else None


def _row_axis(base: Value) -> int | None:
    whole = maps.Access(base, maps.D[: len(base.shape)])
    long = [axis for axis, extent in enumerate(base.shape) if maps.estimate(extent) >= _FEWEST_ROWS]
    return max(long, key=lambda axis: distance(whole, axis), default=None)


def _sweep(nest: Generic, changing: set[Value]) -> tuple[Sweep, list[_Touch]] | None:
    found = []
    for position, access in enumerate(nest.accesses()):
        if access.base in changing:
            if (axis := _row_axis(access.base)) is None:
                return None
            found.append((Place(access, nest.extents), access.index[axis], position >= len(nest.inputs)))
    row = found[-1][1]
    terms, shifts = maps.dim_terms(row), [other - row for _, other, _ in found]
    if not maps.is_static(shifts) or [factor for _, factor in terms] not in ([], [1]):
        return None
    reaches = maps.static(shifts)
    middle = (min(reaches) + max(reaches) + 1) // 2
    dim = terms[0][0] if terms else None
    sweep = (
        Sweep(None, row + middle, 1)
        if dim is None
        else Sweep(dim, row + middle - maps.D[dim], nest.extents[dim])
    )
    touches = [
        _Touch(place, reach - middle, writes)
        for (place, _, writes), reach in zip(found, reaches, strict=True)
    ]
    return sweep, touches
