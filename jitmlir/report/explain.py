"""Which kernels a call becomes, or why it is left to NumPy."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from jitmlir.dialects.linalg import Generic
from jitmlir.ir import maps
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import effects, underlying
from jitmlir.runtime import host
from jitmlir.specialisations import Fallback, Specialisations, fallback_for

_KERNELS = ("linalg.generic", "scf.forall", "blas.matmul")


class Kernel(NamedTuple):
    """One pass over memory. The figures are for one run of it, and estimate any run-time extent."""

    ops: tuple[str, ...]
    outputs: int
    lines: tuple[int, ...]
    flops: int
    bytes_moved: int
    scratch_bytes: int  # for each thread


class Report(NamedTuple):
    name: str
    kernels: list[Kernel]
    fallbacks: list[Fallback]

    def __repr__(self) -> str:
        if self.fallbacks:
            return "\n".join(
                f"{self.name} runs in NumPy: {why} ({file}, line {line})"
                for why, file, line in self.fallbacks
            )
        lines = [f"{self.name} runs as machine code, in {_counted(len(self.kernels), 'kernel')}"]
        for number, kernel in enumerate(self.kernels, 1):
            source = ", ".join(map(str, kernel.lines))
            lines += [
                f"  kernel {number}, {'lines' if kernel.lines[1:] else 'line'} {source}",
                f"    {', '.join(dict.fromkeys(kernel.ops)) or 'copy'}",
                f"    {_counted(kernel.outputs, 'output')}, {kernel.flops:,} operations, "
                f"{kernel.bytes_moved:,} bytes moved, {kernel.scratch_bytes:,} bytes of scratch",
            ]
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def explain(versions: Specialisations, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Report:
    name, compilation = (
        getattr(versions.plain, "__name__", "the function"),
        versions.compilation(args, kwargs),
    )
    try:
        function = compilation.trace().function
        for stage in ("tensor", "linalg"):
            compilation.run_passes(function, host.host_target(), stage)
    except Exception as problem:
        return Report(name, [], [fallback_for(problem, versions.plain)])
    return Report(name, list(map(_described, _kernels(function.body))), [])


def _kernels(region: Region) -> Iterator[Op]:
    for op in region.ops:
        if op.name in _KERNELS and "of_user" not in op.attrs:
            yield op
        else:
            for inner in op.regions:
                yield from _kernels(inner)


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
