"""What the kernels of a function in the linalg stage compute and move."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import maps
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import effects, underlying

_KERNELS = ("linalg.generic", "scf.forall", "blas.matmul", "native.call")


class Kernel(NamedTuple):
    """One pass over memory. The figures are for one run of it, and estimate any run-time extent."""

    ops: tuple[str, ...]
    outputs: int
    lines: tuple[int, ...]
    flops: int
    bytes_moved: int
    scratch_bytes: int  # for each thread


def kernels_in(region: Region) -> Iterator[Kernel]:
    for op in region.ops:
        if op.name in _KERNELS and "of_user" not in op.attrs:
            yield _described(op)
        else:
            for inner in op.regions:
                yield from kernels_in(inner)


def _described(kernel: Op) -> Kernel:
    tiles = maps.estimate(kernel.attrs.get("count", 1))
    scratch = {op.result for op in kernel.walk() if op.name == "memref.alloc"}
    names: list[str] = []
    flops = 0
    for op in kernel.walk():
        if op.name == "linalg.generic":
            generic = Generic.of(op)
            own = [inner.name for inner in generic.body if inner.name.startswith("np.")]
            own += [f"{output.combiner}.reduce" for output in generic.outputs if output.combiner]
            names += own
            flops += len(own) * maps.volume(generic.extents) * tiles
        elif op.name == "native.call":
            names.append(op.attrs.get("of", "native"))
        elif op.name == "blas.matmul":
            names.append("np.matmul")
            flops += 2 * maps.volume(op.attrs["extents"]) * tiles
    reads, writes, _ = effects(kernel)
    moved: dict[tuple[Value, bool], int] = {}
    for is_write, places in enumerate((reads, writes)):
        for (base, index), shape in (place for place in places if place.access.base not in scratch):
            touched = min(
                maps.volume([shape[dim] for dim in maps.dims_in(index)]) * tiles, maps.volume(base.shape)
            )
            key = (underlying(base), bool(is_write))
            moved[key] = max(moved.get(key, 0), touched * base.dtype.itemsize)
    return Kernel(
        tuple(name.removeprefix("np.") for name in names),
        sum(is_write for _, is_write in moved),
        tuple(sorted({op.location.lineno for op in kernel.walk() if op.location})),
        flops,
        sum(moved.values()),
        sum(maps.volume(buffer.shape) * buffer.dtype.itemsize for buffer in scratch),
    )
