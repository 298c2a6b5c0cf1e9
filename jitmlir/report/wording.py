"""The phrases that reports share, whether they are shown as text or as HTML."""

from __future__ import annotations

import itertools

from jitmlir.driver.kernels import Kernel
from jitmlir.report.listing import Row

#: The most runs of kernel numbers that fit beside a line of source.
_MOST_RUNS = 3


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def scaled(amount: float, units: tuple[str, ...]) -> str:
    """To three figures, in the largest of the units that fits. Each is 1000 times the one before."""
    while amount >= 999.5 and units[1:]:
        amount, units = amount / 1000, units[1:]
    return f"{amount:.3g} {units[0]}" if amount < 999.5 else f"{amount:,.0f} {units[0]}"


def size(count: int) -> str:
    return scaled(count, ("B", "kB", "MB", "GB"))


def _runs(numbers: tuple[int, ...]) -> list[str]:
    """Ascending numbers, with three or more in a row as a range."""
    runs = []
    for _, pairs in itertools.groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]):
        run = [str(number) for _, number in pairs]
        runs += run if len(run) < 3 else [f"{run[0]}-{run[-1]}"]
    return runs


def _kernels(numbers: tuple[int, ...]) -> str:
    runs = _runs(numbers)
    if len(runs) > _MOST_RUNS:
        return counted(len(numbers), "kernel")
    return f"kernel{'s' * (len(numbers) > 1)} {', '.join(runs)}"


def marks(row: Row) -> list[tuple[str, str]]:
    """How a line ran: the kind of each mark, and its text."""
    found = [("kernel", _kernels(row.kernels))] if row.kernels else []
    if row.scalar_threads:
        found.append(("scalar", "scalar" + f" on {row.scalar_threads} threads" * (row.scalar_threads > 1)))
    return found + [("python", "Python")] * row.in_python


def lines(kernel: Kernel) -> str:
    return f"line{'s' * (len(kernel.lines) != 1)} {', '.join(_runs(kernel.lines))}"


def operations(kernel: Kernel) -> str:
    return ", ".join(dict.fromkeys(kernel.ops)) or "copy"


def schedule(kernel: Kernel) -> str:
    if kernel.kind == "blas":
        return "by NumPy's BLAS"
    if kernel.kind != "loops":
        routine = "our Fourier kernel" if kernel.kind == "transform" else "NumPy's own C loop"
        return f"by {routine}" + f", {kernel.threads} threads" * (kernel.threads > 1)
    shape = " x ".join(map(str, kernel.tile_shape or (1,)))
    vectors = f"vectors of {kernel.vector_width}" if kernel.vector_width > 1 else "no vectors"
    packing = f", after packing {counted(kernel.packed, 'operand')}" * bool(kernel.packed)
    threads = counted(kernel.threads, "thread")
    return f"{counted(kernel.tiles, 'tile')} of {shape}, {vectors}, {threads}{packing}"


def cost(kernel: Kernel) -> str:
    flops = scaled(kernel.flops, ("FLOP", "kFLOP", "MFLOP", "GFLOP"))
    moved = f"{size(kernel.bytes_moved)} moved, {counted(kernel.outputs, 'output')}"
    if kernel.kind in ("native", "transform"):  # whose work we cannot count
        return moved
    return f"{flops}, {moved}, {size(kernel.scratch_bytes) if kernel.scratch_bytes else 'no'} scratch"
