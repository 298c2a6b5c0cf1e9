"""Times one workload under one back end, and checks its results."""

import copy
import math
from collections.abc import Callable
from time import perf_counter

import numpy as np

from bench.agreement import arrays_in, check
from bench.workload import Workload

FEWEST_RUNS = 3
TOO_SHORT_TO_TIME_ALONE = 50e-6
BATCH_SIZE = 50


def time_workload(workload: Workload, decorate: Callable, budget: float) -> tuple[float, float]:
    """Seconds for the best warm call, and for decorating and making the first call."""
    function, args = workload.build(np.random.default_rng(0))
    # The first call gets other data, so that values baked into a compilation give a wrong result.
    _, first_args = workload.build(np.random.default_rng(1))

    start = perf_counter()
    compiled = decorate(function)
    decorating = perf_counter() - start
    first_call, first_seen = _observe(compiled, first_args)

    best, runs, deadline = math.inf, 0, perf_counter() + budget
    while runs < FEWEST_RUNS or perf_counter() < deadline:
        seconds, seen = _observe(compiled, args)
        if seconds < TOO_SHORT_TO_TIME_ALONE:
            seconds = _time_batch(compiled, args)
        best, runs = min(best, seconds), runs + 1

    if compiled is not function:
        check(_observe(function, first_args)[1], first_seen, workload.rtol)
        check(_observe(function, args)[1], seen, workload.rtol)
    return best, decorating + first_call


def _observe(function: Callable, args: tuple) -> tuple[float, tuple]:
    """One call on fresh arguments: its time, and what the caller can see afterwards."""
    args = copy.deepcopy(args)
    start = perf_counter()
    result = function(*args)
    seconds = perf_counter() - start
    return seconds, (result, arrays_in(args))


def _time_batch(function: Callable, args: tuple) -> float:
    batch = [copy.deepcopy(args) for _ in range(BATCH_SIZE)]
    start = perf_counter()
    for fresh in batch:
        function(*fresh)
    return (perf_counter() - start) / BATCH_SIZE
