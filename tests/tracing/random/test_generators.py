"""Making, sharing and checking generators, and the standard library's."""

import copy
import random
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from interpreters import posix_only
from oracle import define, difference

import jitmlir
from jitmlir.tracing.random import known, streams


def test_the_recorded_streams_are_those_of_compiled_code_and_of_numpy():
    for name, probes in known.PROBES.items():
        for method, probe in probes.items():
            compiled, kind = jitmlir.compile(probe, strict=True), getattr(np.random, name)
            assert known.checksum(kind, compiled) == known.checksum(kind, probe)
            assert known.checksum(kind, compiled) == streams.CHECKSUMS[f"{name}.{method}"]


def test_a_method_that_numpy_has_changed_is_left_to_it(monkeypatch):
    def f(rng):
        return rng.normal(size=3)

    monkeypatch.setitem(streams.CHECKSUMS, "Generator.normal", 0)
    monkeypatch.setattr(known, "agrees", known.agrees.__wrapped__)
    with pytest.raises(jitmlir.FallbackError, match="a way of its own"):
        jitmlir.compile(f, strict=True)(np.random.default_rng(0))
    assert difference(f(np.random.default_rng(0)), jitmlir.compile(f)(np.random.default_rng(0))) is None


@pytest.mark.parametrize(
    "making",
    [
        "np.random.default_rng(seed)",
        "np.random.default_rng([seed, 2])",
        "np.random.default_rng(np.random.SFC64(seed))",
        "np.random.Generator(np.random.Philox(seed))",
        "np.random.RandomState(seed)",
        "np.random.seed(seed) or np.random",
    ],
)
def test_a_generator_that_is_made_inside(making):
    f = define(
        ["def f(seed):", f"    rng = {making}", "    return rng.random(999), rng.normal(), rng.choice(7)"]
    )
    compiled = jitmlir.compile(f, strict=True)
    for seed in range(3):
        assert difference(f(seed), compiled(seed)) is None


def test_many_generators_in_a_list():
    def f(generators):
        total = 0.0
        for _ in range(3):
            for rng in generators:
                total += rng.normal()
        return total

    compiled = jitmlir.compile(f, strict=True)
    for kinds in ([np.random.PCG64], [np.random.MT19937], [np.random.PCG64, np.random.SFC64]):
        generators = [np.random.Generator(kinds[n % len(kinds)](n)) for n in range(300)]
        assert compiled(copy.deepcopy(generators)) == f(generators)


def test_the_global_bit_generator_may_be_replaced():
    compiled, before = jitmlir.compile(lambda: np.random.rand(3), strict=True), np.random.get_bit_generator()
    compiled()
    try:
        np.random.set_bit_generator(np.random.PCG64(4))
        assert compiled().tolist() == np.random.default_rng(4).random(3).tolist()
    finally:
        np.random.set_bit_generator(before)


def test_threads_that_take_two_locks_in_either_order_lose_no_draw():
    @jitmlir.compile(strict=True)
    def f(first, second, out):
        for n in range(len(out)):
            out[n] = first.random(), second.random()

    one, other, out = np.random.default_rng(1), np.random.default_rng(2), np.empty((8, 200_000, 2))
    threads = [threading.Thread(target=f, args=(*(one, other)[:: 1 - n % 2 * 2], out[n])) for n in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    expected = [np.random.default_rng(seed).random(out.size // 2) for seed in (1, 2)]
    assert np.array_equal(np.sort(out, axis=None), np.sort(expected, axis=None))


@posix_only
def test_a_signal_handler_may_draw_while_a_loop_does():
    rng, drawn = np.random.default_rng(0), []

    @jitmlir.compile(strict=True)
    def f(stop):
        count = 0
        while not stop[0]:
            rng.random()
            count += 1
        return count

    def handler(*_):
        worker = threading.Thread(
            target=lambda: drawn.append(rng.random())
        )  # for which the lock must be free
        worker.start()
        worker.join()
        stop[0] = True

    f(stop := np.ones(1, bool))
    stop[0], before = False, signal.signal(signal.SIGVTALRM, handler)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02)
    count = f(stop)
    signal.signal(signal.SIGVTALRM, before)
    assert np.random.Generator(np.random.PCG64(0).advance(count + 1)).random() == rng.random()


def test_uniform_arrays_that_are_reduced_are_never_stored():
    compiled = jitmlir.compile(
        lambda rng, n: np.mean(rng.random(n) ** 2 + rng.uniform(-1, 1, n) ** 2 < 1), strict=True
    )
    tracemalloc.start()
    compiled(np.random.default_rng(0), 10**7)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 4 * 10**7


@pytest.mark.parametrize(
    "call",
    [
        "r.random()",
        "r.uniform(1, i)",
        "r.randint(-3, i)",
        "r.randrange(10**12) + r.randrange(i, 900, 7)",
        "r.getrandbits(i % 63 + 1) % 1000",
        "r.choice((1.5, 2.5, 3.5)) + r.choice(items)",
        "r.gauss(0, 2)",
        "r.normalvariate(1, 2) + r.lognormvariate(0, 1)",
        "r.expovariate(2) + r.paretovariate(3) + r.weibullvariate(1, 2) + r.triangular(0, 3, 1)",
        "r.gammavariate(i / 100 + 0.5, 2) + r.betavariate(2, 3)",
        "r.vonmisesvariate(1, 2)",
        "r.shuffle(items) or items[0]",
        "r.sample(items, 3)[2] + r.sample(range(1000), 2)[1]",
        "r.choices(items, k=2)[1] + r.choices((1.5, 2.5), (1, 3))[0]",
        "r.seed(i) or r.gauss(0, 1)",
        "type(own)(i).random()",
    ],
)
@pytest.mark.parametrize("source", ["random", "own"])
def test_the_standard_library(call, source):
    f = define(
        [
            "def f(random, own, items, out):",
            f"    r = {source}",
            f"    for i in range(len(out)): out[i] = {call}",
        ]
    )
    seen = []
    for function in (f, jitmlir.compile(f, strict=True)):
        random.seed(1)
        function(random, own := random.Random(2), items := [n / 2 for n in range(9)], out := np.zeros(701))
        seen.append((out.tolist(), items, random.getstate(), own.getstate()))
    assert seen[1] == seen[0]


def test_a_subclass_that_has_its_own_source_is_obeyed():
    class Loaded(random.Random):
        def random(self):
            return 0.25

    assert jitmlir.compile(lambda r: r.uniform(0, 2) + r.randrange(1))(Loaded()) == 0.5


def drawing(rng, own, n):
    return rng.normal(size=n) + np.random.rand(n) + random.gauss(0, 1) + own.random()


def test_verification_takes_back_its_draws(monkeypatch):
    monkeypatch.setenv("JITMLIR_VERIFY", "1")
    seen = []
    for function in (drawing, jitmlir.compile(drawing, strict=True)):
        np.random.seed(0), random.seed(0)
        seen.append(function(np.random.default_rng(0), random.Random(1), 5))
    assert difference(*seen) is None


GLOBAL = np.random.default_rng(0)


def test_a_benchmark_leaves_every_generator_as_it_was():
    rng, own = np.random.default_rng(0), random.Random(1)

    def states():
        return repr(
            (rng.bit_generator.state, GLOBAL.bit_generator.state, np.random.get_state(), random.getstate())
        )

    before = states()
    jitmlir.benchmark(lambda rng, own: drawing(rng, own, 5) + GLOBAL.random(), rng, own, budget=0.01)
    assert states() == before


FORKING = """
import os, threading, time, numpy as np, jitmlir

@jitmlir.compile(strict=True)
def draw(stop):
    while not stop[0]:
        np.random.rand()

draw(stop := np.ones(1, bool))
stop[0] = False
threading.Thread(target=draw, args=(stop,), daemon=True).start()
time.sleep(0.01)
if not (child := os.fork()):
    np.random.seed(1)
    os._exit(0)
stop[0] = True
raise SystemExit(os.waitpid(child, 0)[1])
"""


@posix_only
def test_a_forked_child_finds_the_lock_free():
    subprocess.run([sys.executable, "-c", FORKING], check=True, timeout=60)
