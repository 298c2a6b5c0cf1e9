"""Corners of Python's own semantics: lazy generators, identity, and keywords of any name."""

from collections import namedtuple

import numpy as np
import pytest
from oracle import assert_faithful, assert_same

import jitmlir

Point = namedtuple("Point", "x y")
Step = namedtuple("Step", "function size")


def bump(a, result):
    a += 1
    return result


def stops_at_the_first_true(a):
    return any(bump(a, flag) for flag in (False, True, False))


def stops_at_the_first_false(a):
    return all(bump(a, n * m) for n in (1, 2) for m in (1, 0, 1))


def sums_fresh_arrays(a):
    return sum(bump(a, a * 2) for _ in range(3))


def sums_rows(a):
    return sum(a[n : n + 2] for n in range(2))


def reads_the_start_first(a):
    return sum((bump(a, n) for n in range(3)), a[0])


def keeps_what_it_changes(a):
    return list(bump(a, a) for _ in range(3))


def names_a_key_t(a):
    return a * dict(t=2.0)["t"]


def names_a_field_function(a):
    return a * Step(function=None, size=2.0).size


@pytest.mark.parametrize(
    "function",
    [
        stops_at_the_first_true,
        stops_at_the_first_false,
        sums_fresh_arrays,
        sums_rows,
        reads_the_start_first,
        keeps_what_it_changes,
        names_a_key_t,
        names_a_field_function,
    ],
)
def test_compiles(function):
    assert_same(function, np.arange(3.0))


def sums_what_it_changes(a):
    return sum(bump(a, a) for _ in range(3))


def compares_what_it_changes(a):
    return min(bump(a, view) for view in (a[1:2], a[:1], a[2:])) + max(bump(a, a[n : n + 1]) for n in (1, 0))


@pytest.mark.parametrize("function", [sums_what_it_changes, compares_what_it_changes])
def test_a_generator_may_change_its_earlier_items(function):
    assert_same(function, np.arange(3.0))


def is_missing(a, x):
    return a + (x in (None, np.nan))


def are_one(a, x, y):
    return a + (x is y)


def spelled(a, point):
    return a + len(str(point)) + len("{}".format([point]))  # noqa: UP032


def sorts(a, points):
    return a, sorted(points)


@pytest.mark.parametrize(
    ("function", "args"),
    [
        (is_missing, (np.nan,)),
        (are_one, (range(3),) * 2),
        (are_one, (b"ab",) * 2),
        (are_one, (slice(1, 2),) * 2),
        (spelled, (Point(1, 2),)),
    ],
)
def test_what_depends_on_the_very_object_is_left_to_python(function, args):
    with pytest.raises(jitmlir.FallbackError):
        jitmlir.compile(function, strict=True)(np.arange(3.0), *args)
    assert_faithful(jitmlir.compile(function), np.arange(3.0), *args)


def test_sorting_keeps_named_tuples():
    assert_same(sorts, np.arange(3.0), [Point(3, 4), Point(1, 2)])


def grows_after_reversing(a):
    items = [a, a + 1]
    backwards = reversed(items)
    items.append(a * 5)
    return [item * 1 for item in backwards]


def sums_a_growing_list(a):
    items = [a]

    def grown():
        items.append(a + len(items))
        return items

    return sum((grown() for _ in range(2)), [])  # noqa: RUF017


@pytest.mark.parametrize("function", [grows_after_reversing, sums_a_growing_list])
def test_a_list_may_change_after_it_was_taken(function):
    assert_same(function, np.arange(3.0))


def test_an_int_default_is_a_constant_until_it_changes():
    def masked(a, bits=5):
        return a & bits

    compiled, a = jitmlir.compile(masked, strict=True), np.arange(20)
    for bits in range(5, 12):
        masked.__defaults__ = (bits,)
        assert_faithful(compiled, a)
    assert sum(compiled.cache_info()[1:]) == 2
