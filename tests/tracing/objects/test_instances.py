"""Attributes and users' classes, in machine code."""

import dataclasses
import enum
import gc
import sys
import types
from typing import NamedTuple

import numpy as np
import pytest
from oracle import assert_same_heap, outcome

import jitmlir


class Cell:
    weight = 2

    def __init__(self, level):
        self.level, self.flux, self.neighbour = level, np.full(3, level), None

    def relax(self, rate):
        self.flux = self.flux * rate + self.level
        self.level += self.weight

    @property
    def total(self):
        return self.flux.sum()

    @total.setter
    def total(self, value):
        self.flux = np.full(3, value / 3)


class Wall(Cell):
    def __init__(self, level):
        super().__init__(-level)
        self.hits = 0

    def relax(self, rate):
        self.hits += 1
        super().relax(rate / 2)


@dataclasses.dataclass(frozen=True, slots=True)
class Point:
    x: float
    y: float

    def __add__(self, other):
        return Point(self.x + other.x, self.y + other.y)

    def __rmul__(self, factor):
        return Point(self.x * factor, self.y * factor)

    def __neg__(self):
        return -1 * self

    def __getitem__(self, axis):
        return self.y if axis else self.x


class Span(NamedTuple):
    low: float
    high: float


class Mode(enum.Enum):
    UP, DOWN = 1, 2


def cells(count):
    return [(Wall if n % 3 == 2 else Cell)(n / 2) for n in range(count)]


def ring(count):
    made = cells(count)
    for n, cell in enumerate(made):
        cell.neighbour = made[(n * 5 + 1) % count]
    return made


def relaxes_one(cell, steps):
    for _ in range(steps):
        cell.relax(0.5)
    cell.total += 1
    cell.last = cell.flux


@pytest.mark.parametrize("kind", [Cell, Wall])
@pytest.mark.parametrize("steps", [0, 1, 30])
def test_stores_to_an_argument(kind, steps):
    assert_same_heap(relaxes_one, lambda: (kind(1.5), steps))


@pytest.mark.parametrize("count", [3, 40])
def test_an_object_that_is_reached_by_two_routes(count):
    def f(items, first):
        total = 0.0
        for _ in range(20):
            for cell in items:
                cell.neighbour.relax(0.25)
                total += first.level + first.total
        return total

    assert_same_heap(f, lambda: (made := ring(count), made[0]))


def test_one_version_serves_any_number_of_objects():
    def f(items):
        for cell in items:
            cell.relax(0.5)

    compiled = assert_same_heap(f, *(lambda count=count: (cells(count),) for count in (10, 11, 10_000)))
    assert compiled.cache_info().compiles == 1


def test_an_object_that_was_not_expected_is_left_to_python_once():
    class Odd(Cell):
        def relax(self, rate):
            self.level = "odd"

    def f(items):
        for cell in items:
            cell.relax(0.5)

    mixed = lambda: ([*cells(12), Odd(1.0), *cells(3)],)  # noqa: E731
    compiled = assert_same_heap(f, lambda: (cells(12),), mixed, mixed, mixed, whole=False)
    assert (compiled.cache_info().compiles, compiled._versions.history.mispredictions) == (2, {"object": 1})


def test_a_method_that_an_object_replaces():
    def f(items):
        for cell in items:
            cell.relax(0.5)

    def patched():
        made = cells(12)
        made[7].relax = abs
        return (made,)

    assert_same_heap(f, lambda: (cells(12),), patched, whole=False)


def test_a_chain_of_links():
    def f(cell, steps):
        while cell is not None and steps:
            cell.level *= 2
            cell, steps = cell.neighbour, steps - 1
        return cell

    def chain():
        made = cells(30)
        for cell, after in zip(made, made[1:], strict=False):  # noqa: RUF007
            cell.neighbour = after
        return made[0], 100

    assert_same_heap(f, chain, whole=False)


def test_temporary_objects_are_never_made():
    def f(xs):
        centre = Point(0.0, 0.0)
        for x in xs:
            centre += -(float(x) * Point(1.0, 2.0)) + Point(centre[1], 0.5)
        return centre, Span(centre.x, centre.y)

    compiled = assert_same_heap(f, lambda: (np.linspace(0, 1, 50),))
    assert "py." not in compiled.lower(np.ones(50)).as_text("tensor", dialect="jitmlir")


def test_objects_that_escape_keep_their_identity():
    def f(count):
        made, last = [], None
        for n in range(count):
            cell = Wall(float(n))
            cell.neighbour, last = last, cell
            made += [cell, cell]
        return made, last

    assert_same_heap(f, lambda: (20,))


def test_the_order_of_new_attributes_follows_the_path():
    def f(state, xs):
        for x in xs:
            if x > 0:
                state.first = 1
                state.second = 2
            else:
                state.second = 3
                state.first = 4

    assert_same_heap(f, *(lambda sign=sign: (types.SimpleNamespace(), np.full(20, sign)) for sign in (1, -1)))


def test_an_object_and_its_dict():
    def f(cell, own):
        total = 0.0
        for _ in range(20):
            cell.level += 1
            total += own["level"]
        return total

    compiled, cell = jitmlir.compile(f), Cell(1.0)
    assert compiled(Cell(1.0), {"level": 1.0}) == 20
    assert compiled(cell, vars(cell)) == sum(range(2, 22))


def test_functions_and_enums_in_attributes():
    def f(stages, x):
        for stage in stages:
            x = stage.function(x) if stage.mode is Mode.UP else x - 1
        return x

    functions = [np.sqrt, np.abs, lambda x: x * x + 1]
    stages = [types.SimpleNamespace(function=functions[n % 3], mode=Mode(1 + n // 11)) for n in range(12)]
    assert np.array_equal(jitmlir.compile(f, strict=True)(stages, np.arange(4.0)), f(stages, np.arange(4.0)))


def test_a_closure_assigns_its_makers_variable():
    def f(xs):
        total, big = 0.0, 1

        def add(x):
            nonlocal total, big
            if x > 0.2:
                total += x
                big *= 10
            return total

        return [total + add(x) for x in xs], total, big

    assert_same_heap(f, lambda: (np.linspace(0, 1, 18),))
    assert_same_heap(f, lambda: (np.linspace(0, 1, 40),), whole=False)


def test_reference_counts_are_flat_even_when_calls_raise():
    def f(items, log, a, stop):
        for n, cell in enumerate(items):
            cell.flux = a
            log.append((cell, a[1:]))
            log.pop()
            cell.level = a[n // stop * 5]

    items, a, compiled = cells(12), np.ones(3), jitmlir.compile(f, strict=True)

    def counts():
        assert [outcome(compiled, items, [], a, stop) for stop in (99, 5) * 20] == [
            None,
            "raised IndexError",
        ] * 20
        gc.collect()
        return list(map(sys.getrefcount, (a, items, *items)))

    assert counts() == counts()
