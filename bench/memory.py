"""Memory: the peak of one call, and what stays resident over many calls and compilations, on Linux."""

import gc
import mmap
import sys
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import jitmlir
from bench.workload import builtin_workloads
from jitmlir.report.agreement import arrays_in
from jitmlir.report.timing import peak_bytes

_HUNGRY = ("pairwise_distances", "n_body", "limited_advection", "causal_attention", "black_scholes")


def peaks():
    """The most that one call has allocated at once, beyond its inputs and outputs."""
    table = [["workload", "NumPy, MB", "jitmlir, MB", "share"]]
    for workload in builtin_workloads():
        if workload.name.endswith(_HUNGRY):
            function, args = workload.build(np.random.default_rng(0))
            compiled = jitmlir.compile(function, strict=True)
            outputs = sum(array.nbytes for array in arrays_in(compiled(*args)))
            ours, theirs = peak_bytes(compiled, args) - outputs, peak_bytes(function, args) - outputs
            table.append([workload.name, f"{theirs / 1e6:.2f}", f"{ours / 1e6:.2f}", f"{ours / theirs:.1%}"])
    return table


def _resident_mib(count, step):
    """The first reading follows a warm-up."""
    readings = []
    for n in range(count + 1):
        step(n)
        if n % (count // 4) == 0:
            gc.collect()
            pages = int(Path("/proc/self/statm").read_text().split()[1])
            readings.append(f"{pages * mmap.PAGESIZE / 2**20:.1f}")
    return readings


def _work(x, n):
    y = np.sqrt(x) * n
    return y, y[::2], y.sum(), n + 1000


def _work_on_objects(state, table, n):
    state.rows = [*state.rows[1:], np.ones(3) * n]
    try:
        state.total += table[n % 3]
    except KeyError:
        table[n % 2] = 1.0 / (n % 5)
    return {"rows": state.rows, "n": n + 1000}


def _resident_with_objects():
    """A third of the calls handle an exception, and some of those raise another."""
    f = jitmlir.compile(_work_on_objects, strict=True, cache=False)
    state, table = SimpleNamespace(rows=[np.ones(3)] * 2, total=0.0), {0: 1.0, 1: 2.0}

    def step(n):
        with suppress(ZeroDivisionError):
            f(state, table, n)

    def references():
        gc.collect()
        return [sys.getrefcount(item) for item in (state, table, ZeroDivisionError, KeyError)]

    _resident_mib(1000, step)
    before, readings = references(), _resident_mib(1_000_000, step)
    assert references() == before
    return readings


def resident():
    """Resident memory in MiB, at each quarter of a long run."""
    f, x = jitmlir.compile(_work, strict=True, cache=False), np.ones(64)
    calls = _resident_mib(1_000_000, lambda n: f(x, n))
    on_objects = _resident_with_objects()
    g = jitmlir.compile(lambda x: x + 1, strict=True, cache=False)
    compiles = _resident_mib(2000, lambda n: g(np.ones(2 * n + 4)[:: n + 2]))  # a version for each stride
    assert g.cache_info().compiles > 2000
    return [
        ["run", "start", "1/4", "1/2", "3/4", "end"],
        ["1,000,000 calls", *calls],
        ["1,000,000 calls on objects, with exceptions", *on_objects],
        ["2,000 compiles", *compiles],
    ]
