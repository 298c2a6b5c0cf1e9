"""Lists, dicts, sets and deques, real or unboxed, in machine code."""

import bisect
import collections
import functools
import heapq
import itertools
import operator
import types

import numpy as np
import pytest
from oracle import assert_same_heap, define

import jitmlir

MODULES = {module.__name__: module for module in (bisect, collections, functools, heapq, itertools, operator)}


def arguments():
    a = np.arange(40) * 7 % 11 / 2
    return a, [float(x) for x in np.tile(a, 2)], {n: n / 2 for n in range(70)}, [a[:n] for n in range(1, 80)]


#: Each is the start of a function, the body of a loop over `i, x in enumerate(a)`, and its result.
PROGRAMS = [
    ("out = []", "out.append(x)", "out, np.array(out), len(out), out[-3]"),
    ("out = [0]", "out.append(x if x > 1 else i)", "out, sum(out)"),
    ("out = []", "out.append((i, int(x)))", "np.array(out), max(out), out"),
    ("out = []", "out.append(a[:3] * x)", "np.stack(out), np.concatenate(out), np.vstack(out), out"),
    ("out = []", "out.append([x, i])", "np.array(out), np.mean(out)"),
    ("out = [0.0] * len(numbers)", "out[i] += x", "out"),
    ("out = [[] for _ in range(20)]", "out[i % 20].append(a)", "out"),
    ("out = np.empty((0, 2))", "out = np.vstack((out, [x, i]))", "out"),
    ("out = a[:2]", "out = np.vstack((out, a[i // 2 : i // 2 + 2]))", "out[-1, 0], out"),
    ("out = np.zeros(0)", "out = np.append(out, x)", "out"),
    ("pass", "numbers[i] = numbers.pop() + numbers[-i]", "numbers[::3], numbers.count(0.5), 2.0 in numbers"),
    ("pass", "numbers.insert(i, float(x)); del numbers[0]", "numbers.index(3.5)"),
    ("pass", "table[int(x)] += table.get(i + 60, -1.0)", "len(table), 3 in table"),
    ("pass", "table.pop(i * 2, None)", "list(table.items()), sorted(table.values()), dict(table)"),
    ("out = {}", "out.setdefault((int(x), i % 2), []).append(i)", "{k: len(v) for k, v in out.items()}"),
    ("out = collections.defaultdict(list)", "out[x].append(i)", "out"),
    ("out = collections.Counter()", "out[int(x)] += 1", "out, out[99]"),
    ("out = set()", "out.add(i * 7919 % 1013)", "out, 7 in out, len(out)"),
    ("out = set()", "out.add((i % 3, i * 31 % 17))", "[pair for pair in out]"),
    ("out = {0, 1}", "out.discard(i - 2); out.add(i)", "out | {99}, sorted(out)"),
    ("out = collections.deque()", "out.append((i, x)); i % 3 or out.popleft()", "out"),
    ("out = collections.deque(maxlen=3)", "out.appendleft(x)", "out, sum(out)"),
    ("out = []", "heapq.heappush(out, (x, -i % 3)); i % 3 == 2 and heapq.heappop(out)", "out"),
    ("out = []", "heapq.heappush(out, (float(x), [i]))", "heapq.heappop(out), out"),
    ("out = []", "bisect.insort(out, x)", "out, bisect.bisect_left(out, 2.5)"),
    ("out = 0.0", "out += rows[i].sum() * len(rows[i])", "out"),
    ("out = 0.0", "out += (1, 2.5, np.float32(3))[i % 3]", "out"),
    ("out = []", "out.append(out.pop() if out else x); out.pop()", "out.pop()"),
    ("out = {}", "out[i] = table[i * 2]", "out"),
    (
        "pass",
        "pass",
        "sorted(range(40), key=lambda n: a[n], reverse=True), min(numbers, key=lambda x: abs(x - 2))",
    ),
    ("pass", "pass", "[row.max() for row in rows if len(row) % 2], sum(row[-1] for row in rows)"),
    (
        "pass",
        "pass",
        "list(map(operator.mul, numbers, a)), list(filter(None, numbers)), any(x > 4 for x in a)",
    ),
    (
        "pass",
        "pass",
        "functools.reduce(max, numbers), [(m, n) for m, n in itertools.product(range(9), a[:3])]",
    ),
    (
        "pass",
        "pass",
        "[n * x for n, (x, _) in enumerate(zip(reversed(numbers), table))], next(x for x in a if x > 3)",
    ),
    ("pass", "numbers.sort(key=lambda x: -x)", "list(itertools.chain(a, numbers)), max([], default=1)"),
]


def program(start, body, result):
    lines = ["def f(a, numbers, table, rows):", f"    {start}", "    for i, x in enumerate(a):"]
    function = define([*lines, f"        {body}", f"    return {result}"])
    function.__globals__.update(MODULES)
    return function


@pytest.mark.parametrize("parts", PROGRAMS, ids=map("; ".join, PROGRAMS))
def test_compiles(parts):
    assert_same_heap(program(*parts), arguments)


@pytest.mark.parametrize("parts", PROGRAMS[:29:2], ids=map("; ".join, PROGRAMS[:29:2]))
def test_python_takes_over_half_way(parts):
    start, body, result = parts
    assert_same_heap(program(f"{start}; big = 1", f"big *= 9; {body}", result), arguments, whole=False)


def test_numbers_that_stay_in_the_function_are_not_boxed():
    f = program("heap, seen = [], set()", "heapq.heappush(heap, (x, i)); seen.add(i)", "heap[0], len(seen)")
    text = assert_same_heap(f, arguments).lower(*arguments()).as_text("tensor", dialect="jitmlir")
    assert "py.rows" in text and "PyFloat" not in text and "PyArray_Scalar" not in text


def test_a_long_list_is_not_read_whole():
    def f(items, a):
        items[5] = a[0]
        return items[-1]

    builders = (lambda n=n: ([1.0] * n, np.ones(3)) for n in (10, 11, 100_000))
    assert assert_same_heap(f, *builders).cache_info().compiles == 1


def test_a_list_whose_length_keeps_changing_gets_one_version():
    builders = (lambda n=n: ([0.5] * n, np.ones(3)) for n in range(1, 30))
    assert assert_same_heap(lambda items, a: a * items[-1], *builders, cache=False).cache_info().compiles == 4


def test_a_list_that_is_read_on_entry_and_changed_by_another_route():
    def f(weights, groups):
        total = 0.0
        for group in groups:
            group[0] += 1
            total += weights[0]
        return total

    def apart():
        return [1.0], [[float(n)] for n in range(20)]

    def shared():
        weights, groups = apart()
        return weights, [*groups, weights, weights]

    assert_same_heap(f, shared)
    assert_same_heap(f, apart, shared, shared, whole=False)


def test_a_dict_that_grows_while_it_is_read_raises():
    def f(table):
        for key in table:
            table[key + 100] = 0.0

    assert_same_heap(f, lambda: (arguments()[2],))


def test_a_nan_that_is_carried_is_one_key():
    def f(a):
        seen, last = {}, a[0]
        for x in a:
            seen[last] = x
            last = x if x > 100 else last
        return len(seen)

    a = np.array([np.nan] + [1.0] * 30)
    assert jitmlir.compile(f)(a) == f(a) == 1


def test_a_tuple_that_is_carried_is_the_one_in_the_list():
    def f(points, limit):
        nearest, kept = (9.0, 0), []
        for point in points:
            if point[0] < limit:
                nearest = point
            kept.append(nearest)
        return nearest, max(points, key=lambda point: point[0]), kept[-1]

    points = [(n % 17 / 2, n) for n in range(100)]
    compiled = jitmlir.compile(f, strict=True)
    assert list(map(id, compiled(points, 1.0))) == list(map(id, f(points, 1.0)))
    assert compiled(points, -1.0) == f(points, -1.0)


def test_an_object_that_two_variables_may_hold_is_made_once():
    def f(a):
        first = second = None
        made = [a[0]]
        if a[1] > 0:
            first = made
        if a[2] > 0:
            second = made
        return first, second, made

    assert_same_heap(
        f, *(lambda signs=signs: (np.array(signs),) for signs in itertools.product((1, -1), repeat=3))
    )


@pytest.mark.parametrize(
    "body",
    [
        "return [x for x in {8, 0, 16, 24}], [x for x in {3, 1, 2}]",
        "for i in range(30): s.n = (table.pop(i, 0) or i // (i - 20)) if table.setdefault(i, 0) < 9 else 0",
        "for i in range(30): s.m, s.n = i, s.n + getattr(s, 'n', 0) % 3 + hasattr(s, 'm')",
    ],
)
def test_corners_of_evaluation(body):
    function = define(["def f(s, table):", "    " + body])
    assert_same_heap(function, lambda: (types.SimpleNamespace(n=0), arguments()[2]), whole=False)
