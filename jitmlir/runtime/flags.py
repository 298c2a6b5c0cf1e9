"""What becomes of the floating-point flags that compiled code raises."""

from __future__ import annotations

import ctypes
import functools
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitmlir.ir.flags import DIVIDE, EMPTY_MEAN, FLAG_BITS, INVALID, NO_FREEDOM, OVERFLOW, UNDERFLOW
from jitmlir.runtime import capi
from jitmlir.support.location import Location
from jitmlir.support.quiet import warning_filters

_FLAGS = {"divide": DIVIDE, "over": OVERFLOW, "under": UNDERFLOW, "invalid": INVALID}

#: For each flag of our own, a call that gives its warning in the installed NumPy's words.
_REPLAYS: dict[int, Any] = {EMPTY_MEAN: np.empty((0, 0)).mean, NO_FREEDOM: np.empty((0, 0)).var}

#: Its one item has the errstate and the warning filters that were last seen, and what `may_raise` said.
seen: list[tuple[Any, Any, bool]] = [(None, None, False)]


def may_raise() -> bool:
    """Whether a floating-point flag could now stop a function or run the user's code."""
    modes = np.geterr()
    verdict = modes["under"] != "ignore" or not {"ignore", "warn"}.issuperset(modes.values())
    verdict = verdict or _filters_may_raise()
    seen[0] = capi.errstate_variable().get(), list(warning_filters()), verdict
    return verdict


def _filters_may_raise() -> bool:
    for action, message, category, module, lineno in warning_filters():
        if issubclass(RuntimeWarning, category) and (action == "error" or not (message or module or lineno)):
            return bool(action == "error")
    return getattr(warnings, "defaultaction", None) == "error"


@functools.cache
def _numpy_reporter() -> Any:
    address = capi.numpy_symbols()["PyUFunc_GiveFloatingpointErrors"]
    return ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_char_p, ctypes.c_int)(address)


@functools.lru_cache(maxsize=256)
def _caller_at(location: Location) -> Any:
    from jitmlir.syntax.callers import with_frames

    return with_frames([location], None)


def report(
    flag_sources: Sequence[tuple[str, int, Location | None]], can_rerun: bool, must_rerun: bool, code: int
) -> int:
    """Have NumPy warn or raise, at the user's line. Gives 1 if the plain function should run instead."""
    site, modes = code >> FLAG_BITS, dict(np.geterr())
    flags = [flag for flag in _REPLAYS if code & flag]
    flags += [flag for name, flag in _FLAGS.items() if code & flag and modes[name] != "ignore"]
    if flags and (must_rerun or (can_rerun and may_raise())):
        return 1

    for flag in flags:
        # Fused code does not say which operation raised a flag, so the first that could have is named.
        name, _, location = (
            flag_sources[site]
            if site >= 0
            else next((c for c in flag_sources if c[1] & flag), flag_sources[0])
        )
        assert location is not None
        if flag in _REPLAYS:  # along an axis, there is nothing to divide and so no other warning
            _caller_at(location)(_REPLAYS[flag], 0)
        else:
            _caller_at(location)(_numpy_reporter(), name.encode(), flag)
    return 0
