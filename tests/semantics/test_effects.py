"""Side effects happen once per call, in order, with real values."""

import contextlib
import io
import random

import numpy as np

from semantics.scenario import scenario

CALLS = 0


@scenario("python")
def test_print_shows_current_values_on_every_call(jit):
    @jit
    def chatty(a):
        print("start")
        a[1:] = a[:-1] + 1
        print(a, f"{a.sum():.1f}", repr(a[2]))
        a *= 2
        print("end", a[2])

    with contextlib.redirect_stdout(io.StringIO()) as text:
        for k in range(3):
            chatty(np.arange(4.0) * k)
    return text.getvalue()


@scenario("python")
def test_generator_argument_advances_as_it_would_eagerly(jit):
    @jit
    def jitter(a, rng):
        return a + rng.standard_normal(a.shape) * rng.random()

    rng = np.random.default_rng(1)
    return [jitter(np.zeros(4), rng) for _ in range(3)], rng.random()


@scenario("python")
def test_global_random_streams_are_drawn_from_on_every_call(jit):
    @jit
    def noisy(a):
        order = [0, 1, 2, 3]
        random.shuffle(order)
        np.random.rand()
        return a[order] + np.random.rand(4) + random.random()

    saved = np.random.get_state(), random.getstate()
    np.random.seed(2)
    random.seed(2)
    try:
        return [noisy(np.arange(4.0)) for _ in range(3)], np.random.rand(), random.random()
    finally:
        np.random.set_state(saved[0])
        random.setstate(saved[1])


@scenario("python")
def test_appended_values_are_real_arrays_and_scalars(jit):
    history = []

    @jit
    def step(a):
        b = a * 2
        history.append(b)
        history.append(b.sum())
        b += 1
        return b

    results = [step(np.arange(3.0) + k) for k in range(3)]
    return history, [result is kept for result, kept in zip(results, history[::2])]


@scenario("mixed")
def test_global_and_nonlocal_counters_count_each_call_once(jit):
    local_calls = 0

    @jit
    def counted(a):
        global CALLS
        nonlocal local_calls
        CALLS += 1
        local_calls += 10
        return a * CALLS + local_calls

    return [counted(np.ones(n)) for n in (2, 2, 3, 2)], CALLS, local_calls


@scenario("python")
def test_attribute_and_dict_stores_are_performed(jit):
    class State:
        velocity, steps = np.zeros(3), 0

    @jit
    def advance(state, log, force):
        state.velocity = state.velocity * 0.5 + force
        state.steps += 1
        log[state.steps] = state.velocity.max()

    state, log = State(), {}
    for k in range(3):
        advance(state, log, np.arange(3.0) + k)
    return state.velocity, state.steps, log, State.velocity


@scenario("python")
def test_writes_before_an_uncompilable_step_are_not_repeated(jit):
    @jit
    def update(a, log):
        a += 1
        log.append("between")
        width = len(repr(a.tolist()))
        a *= 2
        return width

    a, log = np.arange(4.0), []
    return [update(a, log) for _ in range(3)], a, log


@scenario("python")
def test_writes_are_not_repeated_when_only_a_later_call_takes_the_slow_path(jit):
    @jit
    def update(a, notes):
        a += 1
        if a.sum() > 14:
            notes.append(str(a))
        a[::2] += 1

    a, notes = np.arange(4.0), []
    for _ in range(4):
        update(a, notes)
    return a, notes


@scenario("python")
def test_properties_and_iterators_are_evaluated_once_per_use(jit):
    class Meter:
        reads = 0

        @property
        def value(self):
            self.reads += 1
            return float(self.reads)

    @jit
    def sample(a, meter, ticks):
        return a * meter.value + meter.value + next(ticks)

    meter, ticks = Meter(), iter(range(0, 1000, 100))
    return [sample(np.arange(3.0), meter, ticks) for _ in range(3)], meter.reads, next(ticks)


@scenario(tier="core")
def test_writes_to_a_captured_array_happen_on_every_call(jit):
    total = np.zeros(4)

    @jit
    def accumulate(a):
        total[:] = total * 2 + a

    returned = [accumulate(np.arange(4.0) + k) for k in range(3)]
    return returned, total, accumulate(total)
