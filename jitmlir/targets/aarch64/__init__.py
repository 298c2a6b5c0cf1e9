"""64-bit Arm, with NEON."""

from __future__ import annotations

from jitmlir.targets.target import Cpu, Target
from jitmlir.targets.tuning import Tuning

ARCHITECTURES = ("aarch64", "arm64")

CPUS = {"aarch64": Cpu("aarch64-unknown-linux-gnu", "generic", "+neon", 64 << 10, 1 << 20)}


def target(cpu: Cpu) -> Target:
    return Target(
        *cpu,
        compares_quietly=False,
        spin_hint=("llvm.aarch64.isb", 15),  # `yield` takes no time on most cores
        tuning=Tuning(
            cache_line=128 if "apple" in cpu.triple else 64,
            rows_in_registers=6,
            horizontal_cost=12,  # there are few lanes, and instructions that add across them
        ),
    )
