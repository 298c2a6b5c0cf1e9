"""64-bit Arm, with NEON."""

from __future__ import annotations

from jitmlir.targets.target import Cpu, Target
from jitmlir.targets.tuning import Tuning

ARCHITECTURES = ("aarch64", "arm64")

CPUS = {"aarch64": Cpu("aarch64-unknown-linux-gnu", "generic", "+neon", 64 << 10, 1 << 20)}


def target(cpu: Cpu) -> Target:
    return Target(*cpu, tuning=Tuning(rows_in_registers=6))
