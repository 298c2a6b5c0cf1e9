"""What other code can find out about a decorated function: its variables, its frames and its errors."""

import abc
import sys
import traceback
import warnings
import weakref

import numpy as np
import pandas as pd
from oracle import outcome

from semantics.scenario import scenario

LARGE = np.ones(300_000)


def callers_variable(name):
    return sys._getframe(1).f_locals[name]


def callers_b():
    return _two_up()["b"]


def _two_up():
    return sys._getframe(2).f_locals


@scenario("partial")
def test_pandas_query_held_in_a_variable_sees_locals(jit):
    table = pd.DataFrame({"v": np.arange(10.0)})

    @jit
    def count(a, query):
        low = (a * a + 1).mean()
        high = low + (a * a * 3).max()  # noqa: F841
        return len(table.query(query))

    return [count(LARGE, "@low < v < @high") for _ in range(3)]


@scenario("partial")
def test_helper_sees_its_callers_variables_after_a_loop(jit):
    @jit
    def by_name(a, name):
        for step in range(3):
            b = a * a + step
            a = b * 2 - a
        return callers_variable(name)

    @jit
    def by_habit(a):
        b = (a * 2 + 1) * (a - 4) + a * a
        a = b + 1
        return callers_b()

    return by_name(LARGE, "b"), by_name(LARGE, "step"), by_habit(LARGE)


@scenario("partial")
def test_variable_that_is_never_read_keeps_its_object(jit):
    class Owner:
        pass

    @jit
    def work(a, box, watched):
        b = (a * 2 + 1) * (a - 4) + a * a
        held = box[0]  # noqa: F841
        b = b * b + a
        box.clear()
        return weakref.ref.__call__(watched) is None, b

    box = [Owner()]
    return work(LARGE, box, weakref.ref(box[0]))


@scenario("core")
def test_work_done_only_for_its_error_still_raises(jit):
    def unused(a):
        np.log(a)
        return a + 1

    def partly_used(a):
        return (1 / a)[1:].sum()

    def overwritten(a):
        b = np.sqrt(a - 1)
        b[:] = 0
        return b

    def number(a):
        a[1] / a[0]
        return a

    def on_one_path(a):
        ratio = a[1] / a[0]
        return ratio if a[0] != 0 else a[1]

    def in_an_earlier_iteration(a):
        for i in range(2):
            ratio = 1 / a[i]
        return ratio

    def to_the_power_zero(a):
        return (1 / a) ** 0

    def between_writes(a):
        a[2] = 7
        np.log(a)
        a[3] = 7

    results = []
    numbers = (number, on_one_path, in_an_earlier_iteration)
    for function in map(jit, (unused, partly_used, overwritten, to_the_power_zero, between_writes, *numbers)):
        for mode in ("ignore", "raise", "ignore"):
            with np.errstate(all=mode):
                results.append((outcome(function, a := np.arange(4.0)), a))
        with warnings.catch_warnings(action="error"):
            results.append(outcome(function, np.arange(4.0)))
    return results


@scenario("python")
def test_recursion_goes_as_deep_as_pythons(jit):
    @jit
    def grow(a, n):
        return a if n == 0 else grow(a * 1.0001, n - 1)

    @jit
    def even(a, n):
        return a if n == 0 else odd(a + 1, n - 1)

    @jit
    def odd(a, n):
        return a if n == 0 else even(a * 2 - a, n - 1)

    limit = sys.getrecursionlimit()
    results = [outcome(f, np.ones(3), n) for f in (grow, even) for n in (600, 10 * limit)]
    sys.setrecursionlimit(100_000)
    try:
        return results, grow(np.ones(3), 50_000)
    finally:
        sys.setrecursionlimit(limit)


@scenario("mixed")
def test_guards_do_not_go_by_equality_alone(jit):
    scaled = jit(lambda table, a: [a * key for key in table])
    cut = jit(lambda a, part: a[part] + 1)
    typed = jit(lambda dtype: (np.ones(2) * 2, dtype))
    copied = jit(lambda a: a.copy())
    a, labelled = np.full(3, 100, np.int8), np.dtype(float, metadata={"unit": "m"})
    return (
        [scaled({key: "x"}, a) for key in (1, 1.0, True)],
        [outcome(cut, a, slice(stop)) for stop in (2, 2.0)],
        [typed(dtype)[1].metadata is None for dtype in (np.dtype(float), labelled)],
        [copied(np.ones(2, dtype)).dtype.metadata is None for dtype in (float, labelled, float)],
    )


@scenario("core")
def test_isinstance_and_issubclass_follow_register(jit):
    class Weighted(abc.ABC):  # noqa: B024
        pass

    class Thing:
        pass

    @jit
    def weigh(thing, a):
        return a * isinstance(thing, (int, Weighted)), a * issubclass(Thing, Weighted)

    before = weigh(Thing(), np.ones(3))
    Weighted.register(Thing)
    return before, weigh(Thing(), np.ones(3))


@scenario("loops")
def test_traceback_has_every_frame(jit):
    def pick(a, i):
        if i == 7:
            raise KeyError(i)
        return (a * 2)[i]

    @jit
    def outer(a, places):
        a += 1
        return pick(a, places[0])

    results = []
    for place in (9, 7):
        try:
            outer(np.ones(4), np.array([place]))
        except LookupError as error:
            frames = traceback.extract_tb(error.__traceback__)
            results.append([(frame.name, frame.lineno) for frame in frames if frame.filename == __file__])
    return results


@scenario("loops")
def test_writes_before_a_memory_error_are_visible_and_no_others(jit):
    @jit
    def build(a, n):
        a += 1
        b = np.ones((n, n))
        b[0, 0] = 3
        a += 1
        return b

    @jit
    def by_the_data(a, sizes):
        a += 1
        b = np.ones((sizes[0], sizes[0]))
        a += 1
        return b

    for n in (2, 3, 4):
        build(np.zeros(3), n)
    a, other = np.zeros((2, 3))
    return outcome(build, a, 10**6), a, outcome(by_the_data, other, np.array([10**6])), other
