"""The target for the machine that this process runs on."""

from __future__ import annotations

import functools
import os

import llvmlite.binding as llvm

from jitmlir import targets
from jitmlir.runtime import system
from jitmlir.targets.target import Cpu, Target


@functools.cache
def target_for(name: str | None) -> Target:
    """The host, or a lesser CPU of its family."""
    triple = llvm.get_process_triple()
    if "windows" in triple:  # LLVM links ELF best, and the calling convention stays that of Windows
        triple += "-elf"
    host = Cpu(triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    host = host._replace(**system.cache_bytes())
    if name is not None:
        lesser = targets.CPUS.get(name)
        if (
            not lesser
            or lesser.triple.partition("-")[0] != host.triple.partition("-")[0]
            or lesser.present - host.present
        ):
            raise ValueError(f"JITMLIR_CPU={name} is not a CPU whose code this one can run")
        host = host._replace(name=lesser.name, features=lesser.features)
    return targets.for_cpu(host)


def host_target() -> Target:
    return target_for(os.environ.get("JITMLIR_CPU") or None)
