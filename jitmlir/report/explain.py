"""Which kernels a call ran as, and what it left to Python."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from jitmlir.options import Options
from jitmlir.report.kernels import Kernel
from jitmlir.specialisations import Specialisations
from jitmlir.versions import Fallback, Workshop


class Report(NamedTuple):
    name: str
    kernels: list[Kernel]
    fallbacks: list[Fallback]

    def __repr__(self) -> str:
        how = (
            "as machine code"
            if not self.fallbacks
            else "partly as machine code"
            if self.kernels
            else "in NumPy"
        )
        lines = [
            f"{self.name} runs {how}" + f", in {_counted(len(self.kernels), 'kernel')}" * bool(self.kernels)
        ]
        for number, kernel in enumerate(self.kernels, 1):
            source = ", ".join(map(str, kernel.lines))
            lines += [
                f"  kernel {number}, {'lines' if kernel.lines[1:] else 'line'} {source}",
                f"    {', '.join(dict.fromkeys(kernel.ops)) or 'copy'}",
                f"    {_counted(kernel.outputs, 'output')}, {kernel.flops:,} operations, "
                f"{kernel.bytes_moved:,} bytes moved, {kernel.scratch_bytes:,} bytes of scratch",
            ]
        lines += [
            f"  left to Python: {reason} ({file}, line {line})" for reason, file, line in self.fallbacks
        ]
        return "\n".join(lines)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def explain(
    plain: Callable[..., Any], options: Options, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Report:
    """Compiles afresh, so that the report is of this call alone, and with no wait for a region to earn it."""
    workshop = Workshop(options._replace(strict=False, cache=False), patience=0)
    Specialisations(plain, workshop, lambda entry: None).enter(*args, **kwargs)
    return Report(getattr(plain, "__name__", "the function"), workshop.kernels, list(workshop.fallbacks))
