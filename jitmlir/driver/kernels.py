"""What the kernels of a function in the linalg stage compute and move."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import affine, maps
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import Memory, effects, underlying
from jitmlir.ir.schedule import CallSchedule, LoopSchedule
from jitmlir.runtime import host

Kind = Literal["loops", "blas", "native", "transform", "scalar"]
Line = tuple[str, int]  # a file, and a line of it

_KINDS: dict[str, Kind] = {
    "linalg.generic": "loops",
    "scf.forall": "loops",
    "blas.matmul": "blas",
    "native.call": "native",
    "random.fill": "native",
}

#: Outside kernels, these do none of the work that a line of source asks for.
_BOOKKEEPING = ("affine.", "arith.constant", "func.", "memref.alloc", "memref.reinterpret", "scf.yield")


class Buffer(NamedTuple):
    number: int
    type: str


class Kernel(NamedTuple):
    """One pass over memory. The figures are for one run of it, and estimate any run-time extent."""

    ops: tuple[str, ...] = ()
    outputs: int = 0
    lines: tuple[int, ...] = ()
    flops: int = 0
    bytes_moved: int = 0
    scratch_bytes: int = 0  # for each thread
    kind: Kind = "scalar"
    places: tuple[Line, ...] = ()
    tiles: int = 1
    tile_shape: tuple[int, ...] = ()  # of its largest nest
    vector_width: int = 1  # the elements of that nest in one register
    threads: int = 1  # the most that it has work for
    reads: tuple[Buffer, ...] = ()
    writes: tuple[Buffer, ...] = ()
    packed: int = 0  # the operands that are first copied into the order in which it reads them


def kernels_in(body: Region) -> list[Kernel]:
    """In order. The code between them comes too, as entries of the kind "scalar"."""
    function = Op("func.func", regions=[body])
    memory = Memory(function)
    kernels = list(_with_scalar_code(body, 1, memory))
    if not any(map(_is_copy, kernels)):
        return kernels
    handed_over = [value for op in function.walk() for value in op.kind.hands_over(op)]
    visible = _buffers((v for v in (*body.args, *handed_over) if v.type.kind == "memref"), memory)
    return _with_packing_merged(kernels, set(visible))


def _is_copy(kernel: Kernel) -> bool:
    return kernel.kind == "loops" and not kernel.ops


def _with_packing_merged(kernels: list[Kernel], visible: set[Buffer]) -> list[Kernel]:
    """A copy that only prepares the operands of one kernel, for the same line, counts as part of that."""
    merged: list[Kernel] = []
    for kernel in reversed(kernels):
        copies = set(kernel.writes)
        users = [n for n, later in enumerate(merged) if not copies.isdisjoint(later.reads + later.writes)]
        if _is_copy(kernel) and copies.isdisjoint(visible) and len(users) == 1:
            user = merged[users[0]]
            if copies.isdisjoint(user.writes) and set(kernel.places) <= set(user.places):
                merged[users[0]] = user._replace(
                    bytes_moved=user.bytes_moved + kernel.bytes_moved,
                    reads=tuple(sorted({*user.reads, *kernel.reads} - copies)),
                    packed=user.packed + len(copies),
                )
                continue
        merged.append(kernel)
    return merged[::-1]


def _with_scalar_code(region: Region, threads: int, memory: Memory) -> Iterator[Kernel]:
    scalar: set[Line] = set()
    yield from _kernels_in(region, threads, memory, scalar)
    if scalar:
        yield Kernel(places=tuple(sorted(scalar)), threads=threads)


def _kernels_in(region: Region, threads: int, memory: Memory, scalar: set[Line]) -> Iterator[Kernel]:
    for op in region.ops:
        if op.name in _KINDS and not LoopSchedule(op.attrs).of_user:
            yield _described(op, max(threads, _threads(op)), memory)
        elif op.name == "scf.poll":
            continue
        elif LoopSchedule(op.attrs).threaded:
            yield from _with_scalar_code(op.body, _threads(op), memory)
        else:
            if op.location and not op.name.startswith(_BOOKKEEPING):
                scalar.add(op.location[:2])
            for inner in op.regions:
                yield from _kernels_in(inner, threads, memory, scalar)


def _threads(op: Op) -> int:
    if op.name == "native.call" and (schedule := CallSchedule(op.attrs)).threaded:
        return maps.volume(op.attrs["batches"]) // (schedule.share * op.attrs.get("granule", 1)) or 1
    return maps.estimate(op.attrs["count"]) if LoopSchedule(op.attrs).threaded else 1


def _with_runs(op: Op, runs: int = 1) -> Iterator[tuple[Op, int]]:
    """The nests and calls of a kernel, each with the number of tiles, or bands of them, that it runs for."""
    if op.name not in ("scf.forall", "scf.for"):
        yield op, runs
        return
    for inner in op.body.ops:
        yield from _with_runs(inner, runs * maps.estimate(op.attrs["count"]))


def _share_filled(kernel: Op) -> float:
    """Every tile is estimated at full size, but the last may be short."""
    if kernel.name != "scf.forall":
        return 1
    counter = affine.of(kernel.body.args[0])
    for op in kernel.body.ops:
        match op.result.upper if op.name == "affine.symbol" else ():
            case (int(rows), left) if rows > 0 and isinstance(total := left + counter * rows, int):
                return total / (rows * maps.estimate(kernel.attrs["count"]))
    return 1


def _described(kernel: Op, threads: int, memory: Memory) -> Kernel:
    inside = list(kernel.walk())
    scratch = {op.result for op in inside if op.name == "memref.alloc"}
    names: list[str] = []
    flops, nests = 0, []
    for op, runs in _with_runs(kernel):
        flops += op.kind.flops(op) * runs
        if op.name == "linalg.generic":
            generic = Generic.of(op)
            own = [inner.name for inner in generic.body if inner.name.startswith("np.")]
            own += [f"{output.combiner}.reduce" for output in generic.outputs if output.combiner]
            names += own
            nests.append((generic, runs))
        elif op.name in ("native.call", "random.fill"):
            names.append(op.attrs.get("of") or f"random {op.attrs['law'].removeprefix('legacy_')}")
        elif op.name == "blas.matmul":
            names.append("np.matmul")
    largest, tiles = max(nests, key=lambda nest: maps.volume(nest[0].extents) * nest[1], default=(None, 1))
    read, written = _traffic(kernel, scratch)
    # A reduction that was fused leaves no op of its own, except the one that allocates its result.
    totals = [underlying(o.access.base).op for nest, _ in nests for o in nest.outputs if o.combiner]
    places = sorted({op.location[:2] for op in [*inside, *totals] if op and op.location})
    return Kernel(
        ops=tuple(name.removeprefix("np.") for name in names),
        outputs=len(written),
        lines=tuple(sorted({lineno for _, lineno in places})),
        flops=round(flops * _share_filled(kernel)),
        bytes_moved=sum(read.values()) + sum(written.values()),
        scratch_bytes=sum(maps.volume(buffer.shape) * buffer.dtype.itemsize for buffer in scratch),
        kind="transform" if kernel.attrs.get("convention") == "transform" else _KINDS[kernel.name],
        places=tuple(places),
        tiles=tiles,
        tile_shape=tuple(map(maps.estimate, largest.extents)) if largest else (),
        vector_width=_vector_width(largest),
        threads=threads,
        reads=_buffers([*read, *_loaded_for(inside)], memory),
        writes=_buffers(written, memory),
    )


def _traffic(kernel: Op, scratch: set[Value]) -> tuple[dict[Value, int], dict[Value, int]]:
    """The bytes read from each buffer, and those written to each."""
    tiles = max((runs for _, runs in _with_runs(kernel)), default=1)
    totals: tuple[dict[Value, int], dict[Value, int]] = ({}, {})
    for moved, places in zip(totals, effects(kernel)[:2], strict=True):
        for (base, index), shape in (place for place in places if place.access.base not in scratch):
            in_a_tile = maps.volume([shape[dim] for dim in maps.dims_in(index)])
            touched = min(in_a_tile * tiles, maps.volume(base.shape))
            moved[underlying(base)] = max(moved.get(underlying(base), 0), touched * base.dtype.itemsize)
    return totals


def _loaded_for(ops: list[Op]) -> Iterator[Value]:
    """The buffers that the scalars of these ops come from, such as the total of an earlier kernel."""
    pending, seen = list(ops), set(ops)
    while pending:
        op = pending.pop()
        if op.name == "memref.load":
            yield op.operands[0]
        for value in op.operands:
            if value.op is not None and value.op not in seen and value.type.kind == "scalar":
                seen.add(value.op)
                pending.append(value.op)


def _vector_width(nest: Generic | None) -> int:
    if nest is None or nest.vector is None:
        return 1
    return max(host.host_target().vector_bytes // nest.widest_element(), 1)


def _buffers(values: Iterable[Value], memory: Memory) -> tuple[Buffer, ...]:
    return tuple(sorted({_buffer(root) for value in values for root in memory.roots(value)}))


def _buffer(value: Value) -> Buffer:
    extents = ", ".join(str(extent) if isinstance(extent, int) else "?" for extent in value.shape)
    return Buffer(value.number, f"{value.dtype}[{extents}]" if extents else str(value.dtype))
