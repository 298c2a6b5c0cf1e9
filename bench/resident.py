"""Resident memory over many calls and many compilations, on Linux: `python -m bench.resident`."""

import argparse
import gc
import mmap
from pathlib import Path

import numpy as np

import jitmlir


def resident_mib():
    gc.collect()
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE / 2**20


def watch(name, count, step):
    """The first reading follows a warm-up."""
    readings = []
    for n in range(count + 1):
        step(n)
        if n % (count // 4) == 0:
            readings.append(resident_mib())
    print(f"{count:,} {name}, MiB at each quarter:", *(f"{mib:.1f}" for mib in readings), flush=True)


def work(x, n):
    y = np.sqrt(x) * n
    return y, y[::2], y.sum(), n + 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    parser.add_argument("--compiles", type=int, default=2000)
    counts = parser.parse_args()
    f, x = jitmlir.compile(work, strict=True, cache=False), np.ones(64)
    watch("calls", counts.calls, lambda n: f(x, n))
    # Each stride needs a version of its own.
    g = jitmlir.compile(lambda x: x + 1, strict=True, cache=False)
    watch("compiles", counts.compiles, lambda n: g(np.ones(2 * n + 4)[:: n + 2]))
    assert g.cache_info().compiles > counts.compiles


if __name__ == "__main__":
    main()
