"""The thread count of NumPy's BLAS, which is where `threadpoolctl.threadpool_limits` leaves its mark."""

from __future__ import annotations

import ctypes
import functools
import sys
from typing import NamedTuple

from jitmlir.runtime import capi, cpus

_GETTERS = (
    *(f"{prefix}openblas_get_num_threads{suffix}" for prefix in ("scipy_", "") for suffix in ("64_", "")),
    "MKL_Get_Max_Threads",
    "flexiblas_get_num_threads",
)
_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OMP_NUM_THREADS")


class Gauge(NamedTuple):
    getter: int  # the address of an `int f(void)`, or 0
    usual: int  # what it gives while nobody has set a limit

    def limited(self, threads: int) -> int:
        """The dispatcher's `provide_threads` works out the same."""
        count = _count(self.getter) if self.getter else self.usual
        return threads if count == self.usual else min(threads, count)


def _count(getter: int) -> int:
    return int(ctypes.PYFUNCTYPE(ctypes.c_int)(getter)())


@functools.cache
def gauge() -> Gauge:
    numpy = ctypes.CDLL(capi.numpy_core.__file__)  # a look-up in it goes on to the libraries that it loaded
    name = next((name for name in _GETTERS if hasattr(numpy, name)), None)
    if name is None:
        return Gauge(0, 0)
    getter = ctypes.cast(numpy[name], ctypes.c_void_p).value or 0
    if "threadpoolctl" not in sys.modules:
        return Gauge(getter, _count(getter))
    # A limit may be in force already, so the count that BLAS started with has to be worked out.
    chosen = next(filter(None, map(cpus.from_variable, _VARIABLES)), sys.maxsize)
    return Gauge(getter, min(chosen, cpus.in_affinity()))
