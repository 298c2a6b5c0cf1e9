"""How long a call takes, how much memory, and what its caller sees afterwards."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable
from numbers import Number
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from jitmlir.report.agreement import leaves

Arguments = tuple[Any, ...]

_TOO_SHORT_TO_TIME_ALONE = 50e-6
_BATCH_SIZE = 50

#: Arguments that take longer than this to copy are too large to keep a batch of.
_QUICK_COPY = 1e-3


class Observation(NamedTuple):
    seconds: float
    seen: tuple[Any, list[Any]]  # the result, and the arrays and numbers in the arguments


def observe(function: Callable[..., Any], args: Arguments) -> Observation:
    start = perf_counter()
    result = function(*args)
    seconds = perf_counter() - start
    state = [leaf for leaf in leaves(args) if isinstance(leaf, np.ndarray | Number)]
    return Observation(seconds, (result, state))


def samples(
    function: Callable[..., Any], fresh: Callable[[], Arguments], budget: float, fewest: int = 3
) -> list[float]:
    """Seconds per call, over about `budget` seconds. `fresh` gives each call its arguments, untimed."""
    found: list[float] = []
    deadline = perf_counter() + budget
    while len(found) < fewest or perf_counter() < deadline:
        start = perf_counter()
        batch = [fresh()]
        is_quick_to_copy = perf_counter() - start < _QUICK_COPY
        seconds = _time_each(function, batch)
        if seconds < _TOO_SHORT_TO_TIME_ALONE and is_quick_to_copy:
            seconds = _time_each(function, [fresh() for _ in range(_BATCH_SIZE)])
        found.append(seconds)
    return found


def _time_each(function: Callable[..., Any], batch: list[Arguments]) -> float:
    start = perf_counter()
    for args in batch:
        _result = function(*args)  # held, so that freeing a lone call's result is not timed
    return (perf_counter() - start) / len(batch)


def peak_bytes(function: Callable[..., Any], args: Arguments) -> int:
    """The most that a call has allocated at once through Python or NumPy, its results included."""
    from jitmlir.driver.launch import (
        scratch,  # not earlier, or a first call would not be charged for the runtime
    )

    scratch.release()  # so that the call allocates it, and is charged for it
    was_tracing = tracemalloc.is_tracing()
    tracemalloc.start()
    try:
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        function(*args)
        return tracemalloc.get_traced_memory()[1] - before
    finally:
        if not was_tracing:
            tracemalloc.stop()
