"""The CPU families, a folder each. Each has `ARCHITECTURES`, the `CPUS` that may be named, and `target`."""

from __future__ import annotations

from jitmlir.targets import aarch64, x86
from jitmlir.targets.target import Cpu, Target

FAMILIES = (aarch64, x86)

#: Those that `lower` and `JITMLIR_CPU` may name.
CPUS = {name: cpu for family in FAMILIES for name, cpu in family.CPUS.items()}


def for_cpu(cpu: Cpu) -> Target:
    """Its family's target, or a cautious one."""
    family = next((one for one in FAMILIES if cpu.triple.startswith(one.ARCHITECTURES)), None)
    return family.target(cpu) if family else Target(*cpu)
