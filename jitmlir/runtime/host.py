"""Facts about the machine that this process runs on, and about others to compile for."""

from __future__ import annotations

import functools
import os

import llvmlite.binding as llvm

from jitmlir.ir.target import Target
from jitmlir.runtime.cpus import X86_LEVELS

#: The CPUs that `lower` can be asked for, with the bytes of L1, L2 and L3 that are typical of each.
_OTHER_CPUS = {
    "aarch64": (64 << 10, 1 << 20, 32 << 20),
    "x86-64": (32 << 10, 256 << 10, 32 << 20),
    "x86-64-v2": (32 << 10, 256 << 10, 32 << 20),
    "x86-64-v3": (32 << 10, 512 << 10, 32 << 20),
    "x86-64-v4": (32 << 10, 1 << 20, 32 << 20),
}


def _cache_bytes(index: int, default: int) -> int:
    try:
        with open(f"/sys/devices/system/cpu/cpu0/cache/index{index}/size") as file:
            return int(file.read().strip().removesuffix("K")) * 1024
    except (OSError, ValueError):
        return default


@functools.cache
def target_for(cpu: str | None) -> Target:
    """The host, or a lesser CPU of its family."""
    triple = llvm.get_process_triple()
    detected = llvm.get_host_cpu_features()
    present = {name for name, enabled in detected.items() if enabled}
    if cpu is None:
        cpu, features = llvm.get_host_cpu_name(), detected.flatten()
    elif triple.startswith("x86_64") and cpu in X86_LEVELS and present.issuperset(X86_LEVELS[cpu]):
        present, features = set(X86_LEVELS[cpu]), ""
    else:
        raise ValueError(f"JITMLIR_CPU={cpu} is not one of {', '.join(X86_LEVELS)} that this CPU can run")
    caches = _cache_bytes(0, 32 << 10), _cache_bytes(2, 512 << 10), _cache_bytes(3, 32 << 20)
    return _described(triple, cpu, features, present, *caches)


def named_target(name: object) -> Target:
    """A Linux machine with this CPU, whatever the host is."""
    if not isinstance(name, str) or name not in _OTHER_CPUS:
        raise ValueError(f"target must be one of {', '.join(_OTHER_CPUS)}, not {name!r}")
    if name == "aarch64":
        return _described("aarch64-unknown-linux-gnu", "generic", "+neon", set(), *_OTHER_CPUS[name])
    return _described("x86_64-unknown-linux-gnu", name, "", set(X86_LEVELS[name]), *_OTHER_CPUS[name])


def _described(triple: str, cpu: str, features: str, present: set[str], l1: int, l2: int, l3: int) -> Target:
    return Target(
        triple,
        cpu,
        features,
        vector_bytes=64 if "avx512bw" in present else 32 if "avx2" in present else 16,
        has_fma="fma" in present or not triple.startswith("x86_64"),
        has_masks="avx512bw" in present,
        has_word_masks="avx2" in present,
        l1_bytes=l1,
        l2_bytes=l2,
        l3_bytes=l3,
    )


def host_target() -> Target:
    return target_for(os.environ.get("JITMLIR_CPU") or None)
