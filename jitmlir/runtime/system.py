"""All that the compiler asks of the operating system, other than for files. It is written for POSIX."""

from __future__ import annotations

import stat
import sys
import threading
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jitmlir.ir.llvm import Function, Val


import functools
import os

MAX_THREADS = 256


def is_supported() -> bool:
    return hasattr(time, "CLOCK_MONOTONIC")


# CPUs


def architecture() -> str:
    return os.uname().machine


def available() -> int:
    """The least of what the process's affinity, its cgroups' quotas and `OMP_NUM_THREADS` allow."""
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
    if not is_tuned and is_supported() and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)  # the most that glibc would come to by itself
        mallopt(_M_TRIM_THRESHOLD, 256 << 20)


# Processes and threads


def at_fork(
    before: Callable[[], object], in_parent: Callable[[], object], in_child: Callable[[], object]
) -> None:
    os.register_at_fork(before=before, after_in_parent=in_parent, after_in_child=in_child)


def hold_across_forks(lock: AbstractContextManager[object]) -> None:
    """Have a fork wait for the lock, or the child would find it held for ever."""
    release = functools.partial(lock.__exit__, None, None, None)
    at_fork(lock.__enter__, release, release)


def is_gone(thread_id: int) -> bool:
    """Whether a thread has ended. Linux goes on counting a thread for a moment after its last instruction."""
    return thread_id != 0 and not os.path.exists(f"/proc/self/task/{thread_id}")


_this_thread = threading.local()


def stack_floor() -> int:
    """The address halfway down the calling thread's stack."""
    if not hasattr(_this_thread, "floor"):
        import ctypes

        c, low, size = ctypes.CDLL(None), ctypes.c_size_t(), ctypes.c_size_t()
        thread = ctypes.c_void_p(threading.get_ident())
        if hasattr(c, "pthread_getattr_np"):
            attributes = (ctypes.c_int64 * 32)()
            if c.pthread_getattr_np(thread, attributes) == 0:
                c.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
                c.pthread_attr_destroy(attributes)
        else:
            c.pthread_get_stackaddr_np.restype = c.pthread_get_stacksize_np.restype = ctypes.c_size_t
            size.value = c.pthread_get_stacksize_np(thread)
            low.value = c.pthread_get_stackaddr_np(thread) - size.value
        _this_thread.floor = low.value + size.value // 2 or sys.maxsize
    return int(_this_thread.floor)


def is_trusted(status: os.stat_result) -> bool:
    """Whether nobody else can write to a file or a folder."""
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
