"""A function that cannot be compiled whole behaves as it did, with its array work in regions."""

import collections
import functools
import operator
import os
import signal
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import define, difference, faithful_copy, outcome

import jitmlir
from jitmlir.driver.compilation import Compilation

LEVEL = 1.0


def ramp(size=300_000):
    return np.arange(float(size)) % 13


def note(*values):
    """Something that is never compiled."""
    return "" * os.getpid()


def in_regions(function, *args, calls=2):
    compiled = jitmlir.compile(function)
    for _ in range(calls):
        theirs, ours = faithful_copy(args), faithful_copy(args)
        assert difference((outcome(function, *theirs), theirs), (outcome(compiled, *ours), ours)) is None
    assert compiled.cache_info().compiles + compiled.cache_info().disk_hits
    return compiled


def test_arithmetic_on_both_sides_of_a_call_in_one_expression():
    def mixed(a, log):
        return (a * a + a * 2 - 3) * len(log.append(a[3]) or log) + (a * 4 - a * a) / 2

    in_regions(mixed, ramp(), [])


def test_operands_are_evaluated_in_order_round_a_call_that_changes_them():
    def spoil(a):
        a[:] = float(str(a[1])) + 1
        return 2.0

    def sandwich(a):
        return (a * a + a * 3 - 1) + spoil(a) * (a * a - a * 5 + 2) + a * spoil(a)

    in_regions(sandwich, ramp())


def test_loops_with_jumps_and_else():
    def search(a, limits):
        for limit in iter(limits):
            b = (a * limit - 3) * (a + 1) - a * 2
            if limit < 0:
                continue
            a = (b * 0.5 + a) * 0.25 - b * 0.125
            if limit > 5:
                break
        else:
            return None, b
        return a, b

    in_regions(search, ramp(), [1.0, -1.0, 2.0])
    in_regions(search, ramp(), [1.0, 7.0, 2.0])


def test_an_early_return_inside_a_region():
    def guarded(a, limit):
        note(limit)
        b = (a * 2 + 1) * (a - 4) + a * a
        if b.max() > limit:
            return b * 2 - a
        return note(b[0])

    for limit in (0.0, 1e9):
        in_regions(guarded, ramp(), limit)


def test_with_blocks_generators_and_comprehensions():
    def waves(a):
        with np.errstate(divide="ignore"):
            for k in (1.0, 2.0):
                yield (k / (a * a - a * 2) + 1) * (a + 3)

    def collect(a):
        return list(waves(a)), {note(k): (a * k + 1) * (a - k) + a * a for k in iter([1.0, 2.0])}

    report, first = in_regions(collect, ramp()).explain(ramp()), waves.__code__.co_firstlineno
    assert {kernel.lines for kernel in report.kernels} == {(n,) for n in (first + 3, first + 6)}


def test_methods_that_store_to_their_object():
    class Base:
        def push(self, a):
            self.count = getattr(self, "count", 0) + 1

    class Filter(Base):
        state = 0.0

        def push(self, a):
            super().push(a)
            self.state = self.state * 0.5 + (a * a - a * 3) * 0.25 + a

    def feed(a):
        model = Filter()
        for _ in range(3):
            model.push(a)
        return model.state, model.count

    in_regions(feed, ramp())


def test_closures_and_globals_see_each_assignment():
    def rebinding(a):
        global LEVEL

        def scaled():
            return b * LEVEL

        LEVEL = 2.0
        b = (a * 2 + 1) * (a - 4) + a * a
        first = scaled()
        LEVEL = 3.0
        b = (b * 2 + 1) * (a - 4) + a * level()
        return first, scaled(), note()

    def level():
        return LEVEL

    in_regions(rebinding, ramp())


def test_a_variable_that_may_be_unbound():
    def maybe(a, flag):
        if note(flag) or flag:
            extra = a
        b = (a * 2 + 1) * (a - 4) + a * a
        note()
        c = (b * 2 + 1) * (b - 4) + a * a
        return c + extra if flag is not None else c

    for flag in (True, False, None):
        compiled = jitmlir.compile(maybe)
        assert difference(outcome(maybe, ramp(), flag), outcome(compiled, ramp(), flag)) is None


def test_a_handler_sees_what_was_assigned_before_an_error_in_a_loop():
    def fill(a, positions):
        done = -1
        try:
            for i in range(len(positions)):
                a[positions[i]] += 1
                done = i
        except IndexError:
            return done, (a * 2 + 1) * (a - 4) + a * a

    in_regions(fill, ramp(), np.array([3, 5, 10**9, 7]))


def test_a_traceback_ends_at_the_users_line():
    def failing(a, text):
        b = (a * 2 + 1) * (a - 4) + a * a
        return b * float(text) + a

    with pytest.raises(ValueError, match="two") as caught:
        jitmlir.compile(failing)(ramp(), "two")
    last = traceback.extract_tb(caught.tb)[-1]
    assert (last.filename, last.name, last.line) == (__file__, "failing", "return b * float(text) + a")


def test_shapes_that_depend_on_the_data_do_not_recompile_for_ever():
    def tail(fetch):
        b = note() or fetch()
        return (b * 2 + 1) * (b - 4) + b * b

    compiled, a = jitmlir.compile(tail), ramp()
    counts = []
    for start in range(40):
        rest = functools.partial(operator.getitem, a, slice(start, None))
        assert np.array_equal(compiled(rest), tail(rest))
        counts.append(compiled.cache_info().compiles)
    assert 0 < counts[20] == counts[-1]


def test_a_small_stretch_is_left_alone():
    compiled = jitmlir.compile(lambda a: (note(), a + 1))
    for _ in range(5000):
        compiled(np.ones(3))
    assert compiled.cache_info().compiles == 0


def test_a_modest_stretch_is_compiled_once_it_has_run_often():
    compiled, a = jitmlir.compile(lambda a: (note(), (a * 2 + 1) * (a - 4) + a * a - a / 3)), np.ones(30)
    compiled(a)
    assert compiled.cache_info().compiles == 0
    for _ in range(2000):
        compiled(a)
    assert compiled.cache_info().compiles == 1


def test_temporaries_are_released_as_early_as_in_python():
    def watch(array):
        watched.append(weakref.ref(array))

    def briefly(a):
        watch((a * 2 + 1) * (a - 4) + a * a)
        return watched[-1]() is None

    watched = []
    assert jitmlir.compile(briefly)(ramp())


def test_a_function_that_looks_at_its_own_variables_is_left_whole():
    def names(a):
        b = (a * 2 + 1) * (a - 4) + a * a
        return sorted(locals())

    assert jitmlir.compile(names)(ramp()) == ["a", "b"]


def test_new_defaults_are_seen():
    def scale(a, factor=2.0):
        return note(), (a * factor + 1) * (a - 4) + a * a

    compiled = in_regions(scale, ramp())
    scale.__defaults__ = (5.0,)
    assert difference(scale(ramp()), compiled(ramp())) is None


def test_finally_sees_what_a_handler_assigned():
    def recover(a, log):
        try:
            b = float("none")
        except ValueError:
            b = (a * 2 + 1) * (a - 4) + a * a
            note()
        finally:
            log.append(b)

    in_regions(recover, ramp(), [])


def test_a_variable_is_kept_for_the_next_turn_of_an_outer_loop():
    def nested(a, log):
        b = a
        for _ in iter("xy"):
            log.append(b)
            for _ in iter("x"):
                b = (a * 2 + 1) * (a - 4) + a * a
                if not note():
                    break
            else:
                b = a

    in_regions(nested, ramp(), [])


def test_an_update_reads_its_target_before_its_value():
    def number(a, words):
        ids = collections.defaultdict(int)
        for word in words:
            ids[word] += len(ids) * 2
        return ids, note(), (a * 2 + 1) * (a - 4) + a * a

    in_regions(number, ramp(), "abc")


def test_the_truth_of_each_operand_is_asked_once():
    class Asked(list):
        def __bool__(self):
            return bool(self.append("asked"))

    def refuse(a, flag):
        if not (flag and a[0] > 1):
            return note(), (a * 2 + 1) * (a - 4) + a * a

    in_regions(refuse, ramp(), Asked())


def test_the_items_of_a_comprehension_are_released_with_it():
    def briefly(a):
        items = [(a * k + 1) * (a - 4) + a * a for k in iter([1.0, 2.0])]
        last = weakref.ref(items[-1])
        del items
        return last() is None

    in_regions(briefly, ramp())


def test_a_helper_that_nests_too_deeply_to_rewrite_is_called_as_it_is():
    loops = [f"{' ' * depth}for _ in iter('x'):" for depth in range(1, 21)]
    deep = define(["def deep(a):", *loops, f"{' ' * 21}a = a + 1", " return a"])
    in_regions(lambda a: (note(), deep(1), (a * 2 + 1) * (a - 4) + a * a), ramp())


def test_an_exception_from_a_signal_handler_is_not_taken_for_the_compilers(monkeypatch):
    def expire(*_):
        raise TimeoutError

    monkeypatch.setattr(Compilation, "trace", lambda _: signal.raise_signal(signal.SIGUSR1))
    before = signal.signal(signal.SIGUSR1, expire)
    try:
        with pytest.raises(TimeoutError):
            jitmlir.compile(lambda a: a + 1)(ramp())
    finally:
        signal.signal(signal.SIGUSR1, before)


def test_main_thread_switches_at_the_same_call_whatever_another_has_done():
    def calls_in_python(with_a_worker):
        compiled = jitmlir.compile(lambda a: (note(), (a * 2 + 1) * (a - 4) + a * a - a / 3))
        if with_a_worker:
            with ThreadPoolExecutor() as pool:
                pool.submit(compiled, np.ones(30)).result()
        runs = sum(compiled.cache_info())
        return next(n for n in range(5000) if compiled(np.ones(30)) and sum(compiled.cache_info()) > runs)

    assert calls_in_python(with_a_worker=True) == calls_in_python(with_a_worker=False) > 10
