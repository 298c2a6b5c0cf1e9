"""The limit that `threadpoolctl` has set, taken from its limiters as they are applied and lifted.

Registering a controller would add an entry to `threadpool_info()`, which programs index and take for
BLAS, and would miss every `ThreadpoolController` that was made earlier.
"""

from __future__ import annotations

import array
import operator
from types import ModuleType
from typing import Any

NO_LIMIT = 2**62

#: Its one item is the limit in force, for the whole process. Native code reads it.
current = array.array("q", [NO_LIMIT])

#: The limits that have been applied and not lifted, innermost last.
_nested = [NO_LIMIT]


def follow(threadpoolctl: ModuleType) -> None:
    limiter: Any = getattr(threadpoolctl, "_ThreadpoolLimiter", None)
    try:
        apply, lift = limiter._set_threadpool_limits, limiter.restore_original_limits
    except AttributeError:  # which leaves what BLAS shows of a limit
        return

    def apply_here_too(self: Any) -> None:
        apply(self)
        limits = (getattr(self, "_limits", None) or {}).values()
        counts = [operator.index(n) for n in limits if hasattr(n, "__index__") and 0 < n < NO_LIMIT]
        self._jitmlir_depth = len(_nested)
        _nested.append(min(counts, default=_nested[-1]))
        current[0] = _nested[-1]

    def lift_here_too(self: Any) -> None:
        lift(self)
        # This lifts the limits inside it too, as it does for BLAS. One from before `follow` has them all.
        del _nested[getattr(self, "_jitmlir_depth", 1) :]
        current[0] = _nested[-1]

    limiter._set_threadpool_limits = apply_here_too
    limiter.restore_original_limits = limiter.unregister = lift_here_too
