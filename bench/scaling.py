"""How the cost of a call grows with the objects that it is given, and that of compiling with the source."""

import timeit
import tracemalloc
from time import perf_counter

import numpy as np

import jitmlir


class _Point:
    def __init__(self, x):
        self.x, self.speed = x, 0.5


def _advance(points):
    for point in points:
        point.speed -= 0.1 * point.x
        point.x += 0.1 * point.speed


def _touch(items, position):
    items[position] += 1.0


def _first_call(count):
    compiled, points = (
        jitmlir.compile(_advance, strict=True, cache=False),
        [_Point(1.0) for _ in range(count)],
    )
    start = perf_counter()
    compiled(points)
    return perf_counter() - start


def _warm_call(count):
    compiled, items = jitmlir.compile(_touch, strict=True), [0.0] * count
    return min(timeit.repeat(lambda: compiled(items, 5), number=10_000, repeat=20)) / 10_000


def containers():
    """The cost of a call with a short list and with a long one, once the compiler is loaded."""
    first = [min(_first_call(count) for _ in range(5)) * 1e3 for count in (10, 10_000)]
    warm = [_warm_call(count) * 1e9 for count in (10, 1_000_000)]
    return [
        ["call", "short", "long"],
        ["the first, looping over 10 or 10,000 objects, ms", *(f"{time:.0f}" for time in first)],
        ["a warm one, changing one of 10 or 1,000,000 items, ns", *(f"{time:.0f}" for time in warm)],
    ]


def _statements(line, count, head=()):
    return ["def f(x):", *head, *(line.format(n=n) for n in range(count)), "    return x"]


def _nested(depth):
    helpers = [f"def f{n}(x): return f{n + 1}(x * 0.{n}1) + {n}" for n in range(depth)]
    return [*helpers, f"def f{depth}(x): return x", "f = f0"]


#: Each with its smaller size.
_SOURCES = {
    "statements that fuse": (50, lambda count: _statements("    x = x * 0.{n}1 + 1", count)),
    "statements with a nest each": (
        10,
        lambda count: _statements("    x = x[::-1] * 0.{n}1 - x.mean()", count),
    ),
    "statements in a loop": (
        50,
        lambda count: _statements(
            "        x[k] = x[k] * 0.{n}1 + (x[k] if x[k] > {n} else 1)",
            count,
            ["    for k in range(len(x)):"],
        ),
    ),
    "terms of a formula": (
        25,
        lambda count: ["def f(x): return " + " + ".join(f"np.sin(x * {n}.1)" for n in range(count))],
    ),
    "nested calls": (3, _nested),
}


def _compiling(lines):
    """The seconds and the bytes that a first call takes. LLVM's own memory is not seen."""
    namespace = {"np": np}
    exec("\n".join(lines), namespace)

    def call():
        jitmlir.compile(namespace["f"], strict=True, cache=False)(np.ones(5000))

    seconds = min(timeit.repeat(call, number=1, repeat=2))
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return np.array([seconds, peak])


def growth():
    """A first call, once the compiler is loaded, and how it grows with ten times the source."""
    table = [["source", "size", "seconds", "time at ten times", "memory at ten times"]]
    for name, (size, source) in _SOURCES.items():
        small, large = _compiling(source(size)), _compiling(source(10 * size))
        table.append([name, str(size), f"{small[0]:.2f}", *(f"{ratio:.1f}x" for ratio in large / small)])
    return table
