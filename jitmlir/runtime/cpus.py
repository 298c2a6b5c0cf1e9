"""How many CPUs this process may keep busy, and the kinds that it may compile for."""

from __future__ import annotations

import functools
import os

MAX_THREADS = 256

#: The lesser x86-64 CPUs that `JITMLIR_CPU` may name, with the features that matter to the passes.
X86_LEVELS = {
    "x86-64": (),
    "x86-64-v2": (),
    "x86-64-v3": ("avx2", "fma"),
    "x86-64-v4": ("avx2", "fma", "avx512f", "avx512bw"),
}


def available() -> int:
    """The least of what its affinity, its cgroups' quotas and `OMP_NUM_THREADS` allow."""
    return min(limit for limit in (in_affinity(), quota("/"), from_variable("OMP_NUM_THREADS")) if limit)


def in_affinity() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def from_variable(name: str) -> int | None:
    """The variable is another library's, so a wrong value is not ours to refuse."""
    outermost = os.environ.get(name, "").partition(",")[0].strip()
    return int(outermost) or None if outermost.isdecimal() else None


@functools.cache
def quota(root: str) -> int | None:
    """The tightest quota, rounded up, of the process's cgroup and those above it."""
    found = []
    for line in _read(root, "proc/self/cgroup").splitlines():
        controllers, _, path = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        parts = path.strip("/").split("/")
        # In a container the path may be the host's, with the group itself mounted at the top.
        for depth in range(len(parts) + 1):
            folder = os.path.join(root, "sys/fs/cgroup", "cpu" if controllers else "", *parts[:depth])
            words = [word for name in names for word in _read(folder, name).split()]
            if len(words) == 2 and all(word.isdecimal() and int(word) for word in words):
                found.append(-(-int(words[0]) // int(words[1])))
    return min(found, default=None)


def _read(folder: str, name: str) -> str:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""
