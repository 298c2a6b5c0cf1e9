"""Who computes `scipy.fft`. A guard asks on each call, also in a process that never loads the tracer."""

from __future__ import annotations

import sys

_DOMAIN = "numpy.scipy.fft"


class _Backends:
    @property
    def are_the_usual(self) -> bool:
        try:
            everywhere, in_this_thread, _ = sys.modules["scipy._lib.uarray"].get_state()._pickle()
            (backend, _, _), registered, _ = everywhere[_DOMAIN]
            is_scipys = backend is sys.modules["scipy.fft._backend"]._ScipyBackend
        except (AttributeError, LookupError, ValueError):
            return False
        return is_scipys and not registered and not any(in_this_thread.get(_DOMAIN, ()))


BACKENDS = _Backends()
