"""All that the compiler asks of the operating system, other than for files."""

from __future__ import annotations

import functools
import os
import sys
import threading
from contextlib import AbstractContextManager

if sys.platform == "win32":
    from jitmlir.runtime.system import windows as _own
else:
    from jitmlir.runtime.system import posix as _own

MAX_THREADS = 256

architecture = _own.architecture
in_affinity = _own.in_affinity
cache_bytes = _own.cache_bytes
keep_freed_memory = _own.keep_freed_memory
at_fork = _own.at_fork
is_trusted = _own.is_trusted
c_symbol = _own.c_symbol
libraries_behind = _own.libraries_behind
IMPLICIT_IMPORTS = _own.IMPLICIT_IMPORTS

# These emit machine code.
nanoseconds = _own.nanoseconds
process_id = _own.process_id
give_up_the_core = _own.give_up_the_core


def available() -> int:
    """The least of the CPUs that the process's affinity, its quota and `OMP_NUM_THREADS` allow."""
    return min(limit for limit in (in_affinity(), _own.quota(), from_variable("OMP_NUM_THREADS")) if limit)


def from_variable(name: str) -> int | None:
    """The variable is another library's, so a wrong value is not ours to refuse."""
    outermost = os.environ.get(name, "").partition(",")[0].strip()
    return int(outermost) or None if outermost.isdecimal() else None


def hold_across_forks(lock: AbstractContextManager[object]) -> None:
    """Have a fork wait for the lock, or the child would find it held for ever."""
    release = functools.partial(lock.__exit__, None, None, None)
    at_fork(lock.__enter__, release, release)


def is_gone(thread_id: int) -> bool:
    """Whether a thread has ended. Linux goes on counting a thread for a moment after its last instruction."""
    return thread_id != 0 and not os.path.exists(f"/proc/self/task/{thread_id}")


_this_thread = threading.local()


def _in_stack(share: float) -> int:
    """The address below which this share of the calling thread's stack lies, or 0 if that is not known."""
    if not hasattr(_this_thread, "stack"):
        _this_thread.stack = _own.stack()
    low, size = _this_thread.stack
    return int(low + size * share)


def stack_floor() -> int:
    """Recursion goes on in Python from here."""
    return _in_stack(1 / 2) or sys.maxsize


def stack_end() -> int:
    """It raises `RecursionError` from here, since each call through the decorator takes C stack."""
    return _in_stack(1 / 8)
