"""What it costs to import jitmlir, to make a call, and to run a script under it."""

import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from time import perf_counter

import numpy as np

import jitmlir
from bench.report import ratio

_EXAMPLES = Path(__file__).parent.parent / "examples"
_NO_ARRAYS = "total = 0\nfor n in range(12_000_000):\n    total += n % 7\nprint(total)\n"


def _tiny(a, b, c):
    return a * b + c


def _nothing_to_compile(a, b, c):
    return id(a)


def _nanoseconds(functions, args):
    """They take turns, so that a slow spell of the machine falls on all."""
    timers = [
        timeit.Timer("f(a, b, c)", globals=dict(zip("fabc", (f, *args), strict=True))) for f in functions
    ]
    rounds = [[timer.timeit(10_000) * 1e5 for timer in timers] for _ in range(100)]
    return [f"{min(times):.0f}" for times in zip(*rounds, strict=True)]


def _process(*arguments):
    """The best wall time of three runs of Python, each with an empty disk cache, and what it printed."""
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory() as cache:
            start, environment = perf_counter(), os.environ | {"JITMLIR_CACHE_DIR": cache}
            printed = subprocess.check_output([sys.executable, *arguments], env=environment)
            times.append(perf_counter() - start)
    return min(times), printed


def calls():
    """The time of a warm call, in nanoseconds."""
    table, args = [["function", "plain", "decorated"]], list(np.ones((3, 8)))
    for label, function in (
        ("`a * b + c` on 8 elements", _tiny),
        ("nothing to compile", _nothing_to_compile),
    ):
        table.append([label, *_nanoseconds((function, jitmlir.compile(function)), args)])
    return table


def scripts():
    """Wall time in seconds under `python` and under `jitmlir run`, with an empty disk cache."""
    table = [["script", "python", "jitmlir run", "speed-up"]]
    with tempfile.TemporaryDirectory() as folder:
        (idle := Path(folder, "no_arrays.py")).write_text(_NO_ARRAYS)
        for script in (_EXAMPLES / "shallow_water.py", _EXAMPLES / "gaussian_mixture.py", idle):
            (plain, want), (ours, got) = _process(script), _process("-m", "jitmlir", "run", script)
            assert got == want
            table.append([script.name, f"{plain:.2f}", f"{ours:.2f}", ratio(plain / ours)])
    return table
