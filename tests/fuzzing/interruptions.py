"""Programs to interrupt at their safepoints, where the state must be one that Python passes through."""

import contextlib
import random
import sys
import textwrap
import warnings
from typing import NamedTuple
from unittest import mock

import numpy as np
from oracle import define, difference, faithful_copy

import jitmlir
from fuzzing import test_loop_programs as loops
from jitmlir.dispatch import estimates
from jitmlir.driver.launch import safepoints as at_run_time
from jitmlir.lowering.llvm import control
from jitmlir.passes.linalg import parallelise, skew
from jitmlir.runtime import capi, host, library
from jitmlir.tracing import safepoints

VARIABLES = ("i", "j", "k", "x", "y", "big", "a", "b")
PARAMETERS = "c, grid, quotients, n, m, s"

#: Loops that run on threads, or a few time steps at once. All values stay whole, so they are exact.
OVERLAPPING = [
    "for i in range(len(grid)):\n    grid[i] = grid[i] * 2 - c[i]",
    "for i in range(len(a)):\n    for j in range(n):\n        a[i] += c[i] + j",
    "for i in range(len(a)):\n    for j in range(len(b)):\n        grid[i, j] += a[i] - b[j]",
    "w = np.zeros(len(a))\nfor i in range(len(a)):\n    k = int(c[i])\n    while k < 4:\n"
    "        k += 1\n        w[i] += k\na = w",
    "for _ in range(n + 20):\n    b[1:-1] = np.maximum(a[2:], a[:-2]) + 1\n    a[1:-1] = b[2:] - b[:-2]",
    "for _ in range(n + 20):\n    grid[1:-1] = np.minimum(grid[2:], grid[:-2]) + 1",
    "for _ in range(n + 20):\n    a[:] = np.sqrt(np.square(c * 1.0)) - a\n    a, b = b, a",
]


class Case(NamedTuple):
    lines: list[str]
    calls: list
    holder: str  # of the variables: "frame", "module", "closure", or "handler" for a frame with a `try`
    seed: int


class Interrupt(BaseException):
    pass


def generate(seed):
    choices = random.Random(f"interrupted {seed}")
    holder = choices.choice(["frame", "module", "closure", "handler"])
    opening = textwrap.dedent("\n".join(loops.PROLOGUE.splitlines()[1:])).splitlines()
    if choices.random() < 0.25:
        holder = choices.choice([holder, "frame"])
        body = "\n".join(choices.sample(OVERLAPPING, choices.randint(1, 2))).splitlines()
        calls = [_enlarged(loops.arguments(seed), choices.choice([40, 67, 100]))]
    else:
        writer = loops.Writer(choices, loops.SIMPLE_STATEMENTS * 3 + loops.EXITING_STATEMENTS)
        body = [*writer.statement(0, False), *writer.loop(3, False)]
        calls = [loops.arguments(seed + turn) for turn in range(3)]
    if holder == "handler":
        held = f"return 'interrupted', {', '.join(VARIABLES)}"
        body = ["try:", *(f"    {line}" for line in body), "except Interrupt:", f"    {held}"]
    declaration = {"module": "global", "closure": "nonlocal"}.get(holder)
    declarations = [f"{declaration} {', '.join(VARIABLES)}"] if declaration else []
    inside = [*declarations, "a, b = first, second", *filter(None, opening), *body, loops.RETURN]
    lines = [
        "def make(Interrupt):",
        f"    {' = '.join(VARIABLES)} = None",
        f"    def generated(first, second, {PARAMETERS}):",
        *(f"        {line}" for line in inside),
        "    return generated",
    ]
    return Case(lines, calls, holder, seed)


def _enlarged(args, size):
    a, b, c, grid, *rest = args
    return (
        *(np.resize(vector, size) for vector in (a * 2, b * 2, c)),
        np.resize(grid * 2, (size, size)),
        *rest,
    )


@contextlib.contextmanager
def at_every_safepoint(action):
    """Give every loop a safepoint that is always due, and have `action` say whether something has changed."""
    find, has_changed = library.address_of, at_run_time.has_changed
    small = host.host_target()._replace(l2_bytes=256, l3_bytes=1 << 14)
    small = small._replace(tuning=small.tuning._replace(falsely_shared=1, worth_waking=100))
    changes = [
        (safepoints, "_BRIEF", -1),
        (control, "_CYCLES_BETWEEN_POLLS", 0),
        (
            library,
            "address_of",
            lambda name: capi.address_of("getpid") if name == "jitmlir_poll" else find(name),
        ),
        (at_run_time, "has_changed", lambda *seen: action() or has_changed(*seen)),
        # So that small loops are shared out, tiled in time, and compiled as regions.
        (parallelise, "_ROUND", 1),
        (skew, "_FEWEST_ROWS", 8),
        (host, "host_target", lambda: small),
        (estimates, "saving", lambda *_: 10**9),
    ]
    with contextlib.ExitStack() as stack:
        for change in changes:
            stack.enter_context(mock.patch.object(*change))
        yield


def _frozen(values):
    return tuple(hash(v.tobytes()) if isinstance(v, np.ndarray) else (type(v), repr(v)) for v in values)


class Run:
    """One call, on arguments and variables of its own."""

    def __init__(self, function, args, holder):
        self.function, self.args, self.holder = function, faithful_copy(args), holder
        self.cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        function.__globals__.update(dict.fromkeys(VARIABLES))
        for name in self.cells.keys() & VARIABLES:
            self.cells[name].cell_contents = None

    def state(self):
        """What a signal handler can see."""
        shared = []
        if self.holder == "module":
            shared = [self.function.__globals__[name] for name in VARIABLES]
        elif self.holder == "closure":
            shared = [self.cells[name].cell_contents for name in VARIABLES]
        return _frozen([*self.args, *shared])

    def outcome(self):
        try:
            with warnings.catch_warnings(action="ignore"):
                return self.function(*self.args)
        except Interrupt:
            return "interrupted"
        except Exception as error:
            return f"raised {type(error).__name__}"


def _in_python(function, args, holder):
    """The outcome, and the state before each line: as a signal handler sees it, and as an `except` does."""
    run, states, caught = Run(function, args, holder), [], set()

    def trace(frame, event, argument):
        if frame.f_code.co_filename != function.__code__.co_filename:
            return None
        states.append(run.state())
        own = frame if frame.f_code is function.__code__ else frame.f_back
        if holder == "handler":
            caught.add((states[-1], _frozen(own.f_locals.get(name) for name in VARIABLES)))
        return trace

    before = sys.gettrace()
    sys.settrace(trace)
    try:
        outcome = run.outcome()
    finally:
        sys.settrace(before)
    return outcome, states, caught


class Checker:
    def __init__(self, case):
        self.case, self.choices = case, random.Random(case.seed)
        self.plain = define(case.lines)(Interrupt)
        self.compiled = jitmlir.compile(self.plain, cache=False, threads=3)
        self.safepoints = 0
        self.run, self.seen, self.stop_at, self.raises = None, [], None, False

    def at_a_safepoint(self):
        self.seen.append(self.run.state())
        if len(self.seen) == self.stop_at and self.raises:
            raise Interrupt
        return len(self.seen) == self.stop_at

    def call(self, args, stop_at=None, raises=False):
        self.run = Run(self.compiled, args, self.case.holder)
        self.seen, self.stop_at, self.raises = [], stop_at, raises
        return self.run.outcome()

    def check(self, args):
        want, states, caught = _in_python(self.plain, args, self.case.holder)
        self.same_end("looked at", want, self.call(args), states)
        # A function that has written nothing may start again, so the order of the states is not checked.
        count, passed_through = len(self.seen), set(states)
        strange = [n for n, state in enumerate(self.seen) if state not in passed_through]
        assert not strange, f"state: Python is never as at safepoint {strange[0]}"
        self.safepoints += count
        for stop_at in self.choices.sample(range(1, count + 1), min(count, 3)):
            self.same_end(f"resumed at safepoint {stop_at}", want, self.call(args, stop_at), states)
            got = self.call(args, stop_at, raises=True)
            if len(self.seen) < stop_at:  # a later version of a region may have fewer
                continue
            assert self.run.state() == self.seen[-1], f"state: changed after a raise at safepoint {stop_at}"
            if self.case.holder == "handler":
                is_possible = (self.seen[-1], _frozen(got[1:])) in caught
                assert is_possible, f"variables: Python never has {got[1:]}, as at safepoint {stop_at}"
            else:
                assert got == "interrupted", f"outcome: the exception at safepoint {stop_at} was lost"

    def same_end(self, how, want, got, states):
        found = difference(want, got)
        assert found is None, f"outcome: {how}, {found}"
        assert self.run.state() == states[-1], f"state: differs in the end, {how}"


def check(case):
    """Gives the number of safepoints that the calls went through."""
    checker = Checker(case)
    with at_every_safepoint(checker.at_a_safepoint):
        for args in case.calls:
            checker.check(args)
    return checker.safepoints
