"""Linux, macOS and their kin."""

from __future__ import annotations

import functools
import os
import stat
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jitmlir.ir.llvm import Function, Val

assert sys.platform != "win32"

IMPLICIT_IMPORTS: tuple[str, ...] = ()


def c_symbol(name: str) -> int | None:
    """None, since the linker finds the right one in the process."""
    return None


def libraries_behind(extension: str) -> list[Any]:
    """Those that a NumPy extension has loaded. A look-up in it goes on to them."""
    import ctypes

    return [ctypes.CDLL(extension)]


# CPUs


def architecture() -> str:
    return os.uname().machine


def in_affinity() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def quota(root: str = "/") -> int | None:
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


def cache_bytes() -> dict[str, Any]:
    """Those sizes of the data caches that can be found, by their names in a `Cpu`."""
    folders = {"l1_bytes": "index0", "l2_bytes": "index2", "l3_bytes": "index3"}
    sizes = {name: _read(f"/sys/devices/system/cpu/cpu0/cache/{folders[name]}", "size") for name in folders}
    return {name: int(size[:-2]) << 10 for name, size in sizes.items() if size.endswith("K\n")}


# Memory

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def keep_freed_memory() -> None:
    """Or glibc hands each step's temporaries back to the kernel, and the next step pays for fresh pages."""
    import ctypes

    is_tuned = os.environ.keys() & {"MALLOC_TRIM_THRESHOLD_", "MALLOC_MMAP_THRESHOLD_", "GLIBC_TUNABLES"}
    if not is_tuned and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc would come to by itself
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


# Processes and threads


def at_fork(
    before: Callable[[], object], in_parent: Callable[[], object], in_child: Callable[[], object]
) -> None:
    os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def stack() -> tuple[int, int]:
    """The lowest address and the size of the calling thread's."""
    import ctypes

    c, low, size = ctypes.CDLL(None), ctypes.c_size_t(), ctypes.c_size_t()
    thread = ctypes.c_void_p(threading.get_ident())
    if hasattr(c, "pthread_getattr_np"):
        attributes = (ctypes.c_int64 * 32)()
        if c.pthread_getattr_np(thread, attributes) == 0:
            c.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
            c.pthread_attr_destroy(attributes)
    elif hasattr(c, "pthread_get_stackaddr_np"):
        c.pthread_get_stackaddr_np.restype = c.pthread_get_stacksize_np.restype = ctypes.c_size_t
        size.value = c.pthread_get_stacksize_np(thread)
        low.value = c.pthread_get_stackaddr_np(thread) - size.value
    return low.value, size.value


def is_trusted(where: str | int) -> bool:
    """Whether nobody else can write to a folder, or to an open file."""
    status = os.stat(where)
    return status.st_uid == os.geteuid() and not status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)


# In machine code


def nanoseconds(fn: Function) -> Val:
    timespec = fn.stack("[2 x i64]")
    fn.call("i32", "clock_gettime", fn.constant("i32", time.CLOCK_MONOTONIC), timespec)
    return timespec.load("i64") * 1_000_000_000 + timespec.offset(8).load("i64")


def process_id(fn: Function) -> Val:
    return fn.call("i32", "getpid")


def give_up_the_core(fn: Function) -> None:
    fn.call("i32", "sched_yield")
