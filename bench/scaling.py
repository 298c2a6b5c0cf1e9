"""How the cost of a call grows with the objects that it is given."""

import timeit
from time import perf_counter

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
