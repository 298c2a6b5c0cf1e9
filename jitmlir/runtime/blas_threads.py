"""The thread count of NumPy's BLAS, which shows a limit that was set before jitmlir was imported."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import NamedTuple

from jitmlir.runtime import capi, system, thread_limits

_OPENBLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS")

#: Each library's getter, with the variables that it takes its starting count from.
_GETTERS = {
    **{
        f"{prefix}openblas_get_num_threads{suffix}": _OPENBLAS_VARIABLES
        for prefix in ("scipy_", "")
        for suffix in ("64_", "")
    },
    "MKL_Get_Max_Threads": ("MKL_NUM_THREADS", "OMP_NUM_THREADS"),
    "flexiblas_get_num_threads": _OPENBLAS_VARIABLES,
}


class Gauge(NamedTuple):
    getter: int  # the address of an `int f(void)`, or 0
    usual: int  # what it gives while nobody has set a limit

    def limited(self, threads: int) -> int:
        """The dispatcher's `provide_threads` works out the same."""
        count = _count(self.getter) if self.getter else self.usual
        return min(threads, threads if count == self.usual else count, thread_limits.current[0])


def _count(getter: int) -> int:
    return int(ctypes.PYFUNCTYPE(ctypes.c_int)(getter)())


@functools.cache
def gauge() -> Gauge:
    libraries = system.libraries_behind(capi.numpy_core.__file__)
    found = [(one, name) for one in libraries for name in _GETTERS if hasattr(one, name)]
    if not found:
        return Gauge(0, 0)
    library, name = found[0]
    getter = ctypes.cast(library[name], ctypes.c_void_p).value or 0
    if "threadpoolctl" not in sys.modules:
        return Gauge(getter, _count(getter))
    # A limit may be in force already, so the count that BLAS started with has to be worked out.
    chosen = next(filter(None, map(system.from_variable, _GETTERS[name])), sys.maxsize)
    return Gauge(getter, min(chosen, system.in_affinity()))
