"""The reference interpreter against NumPy, and its search for a pass that went wrong."""

import copy
import logging
import math

import numpy as np
import pytest

import jitmlir
from jitmlir.driver.compilation import Compilation
from jitmlir.driver.reference import machine
from jitmlir.ir import parser, printer
from jitmlir.passes import PIPELINE
from jitmlir.report.interpreter import NotInterpretable, first_wrong_pass, interpret
from jitmlir.targets.pipeline import Context
from jitmlir.tracing.history import History
from passes.pipeline import PASSES, TARGET

rng = np.random.default_rng(0)
X, Y, A, B = rng.normal(size=60), rng.normal(size=60), rng.normal(size=(30, 60)), rng.normal(size=(60, 40))
K = rng.integers(-60, 60, size=25)


def softmax(a):
    e = np.exp(a - a.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


def stencil(a, steps):
    for _ in range(steps):
        a[1:-1, 1:-1] = (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:]) / 4


def swapped(x):
    old, new = x.copy(), np.zeros_like(x)
    for _ in range(7):
        new[1:] = old[:-1] * 0.5 + 1
        old, new = new, old
    return old + 0


def collatz(n):
    steps = 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def first_large(x):
    for i in range(len(x)):
        if x[i] < 0:
            continue
        if x[i] > 1.2:
            return math.asin(1 / x[i]) + math.erf(x[i]) ** 2 + math.gcd(i, 12) + (i << 2)
    return 0.0


def triangle(a):
    for i in range(len(a)):
        a[i, :i] -= a[i, :i].sum()


def scatter(x, k):
    x[k] = 1.5
    x[x < 0] *= 2


def logs(x):
    out = np.empty_like(x)
    for i in range(len(x)):
        if x[i] < 0:
            raise ValueError("negative")
        out[i] = np.log(x[i])
    return out


PROGRAMS = {
    "softmax": (softmax, A),
    "tiles": (softmax, rng.normal(size=(700, 300)).astype(np.float32)),
    "stencil": (stencil, A, 3),
    "swapped": (swapped, X),
    "while": (collatz, 27),
    "return": (first_large, X),
    "triangle": (triangle, A),
    "scatter": (scatter, X, K),
    "gather": (lambda a, k: a[::-1][3, k] + np.arange(25), A, K),
    "reversed": (lambda x, a: x * a.T[:, 0], X[::-1], A),
    "compaction": (lambda x: x[x > 0] * 2, X),
    "matmul": (lambda a, b: np.tanh(a @ b), A, B),
    "blas": (lambda a, b: a @ b, rng.normal(size=(2, 10, 600)), rng.normal(size=(600, 20))),
    "integers": (lambda k: (k // 7 ^ k.astype(np.uint8) >> 2, (k > 0).any(), k.min()), K),
    "complex": (lambda z: (np.exp(z) * z**2 / (z + 1j), np.abs(z), z.sum()), X + 1j * Y),
    "half": (lambda x: x * x + 1, X.astype(np.float16)),
    "joined": (lambda x, y: np.concatenate([np.roll(x, 3), np.cumsum(y)]), X, Y),
    "argmax": (lambda a: a.argmax(axis=1), A),
    "empty": (lambda a: a.sum(axis=0) + 1, np.ones((0, 8))),
    "cancelling": (lambda x: (x - x.mean()).sum(), rng.normal(size=400_000)),
}


def compilation_of(function, *args, **options):
    return Compilation(function, jitmlir.compile(function, **options)._options, args, {}, History())


def wrong_pass_of(function, *args, **options):
    return first_wrong_pass(jitmlir.compile(function, **options) if options else function, *args)


def outcomes(function, *args):
    """As traced, and after each pass that the interpreter can follow."""
    compilation = compilation_of(function, *args)
    root = compilation.trace().function
    inputs = [source.value for source in compilation.t.inputs]
    yield interpret(root, inputs)
    for entry in PASSES:
        if "vector" not in entry.leaves.dialects:
            entry.run(root, Context(TARGET, threads=4))
            yield interpret(root, inputs)


def is_close(found, expected):
    expected = np.asarray(expected)
    tolerance = 1e4 * np.finfo(expected.dtype).eps if expected.dtype in (np.float64, np.complex128) else 1e-6
    found = found[: len(expected)] if found.ndim == expected.ndim == 1 else found  # a view of a buffer
    return found.shape == expected.shape and np.allclose(found, expected, tolerance, tolerance)


@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_numpy_after_every_pass(name):
    function, *args = PROGRAMS[name]
    changed = copy.deepcopy(args)
    returned = function(*changed)
    results = returned if type(returned) is tuple else [] if returned is None else [returned]
    results = [part for x in results for part in ((x.real, x.imag) if isinstance(x, complex) else [x])]
    arrays = [x for x in changed if isinstance(x, np.ndarray)]
    for outcome in outcomes(function, *args):
        assert all(any(is_close(found, x) for found in outcome.results) for x in results)
        assert all(is_close(found, x) for found, x in zip(outcome.arguments, arrays, strict=True))


@pytest.mark.parametrize("name", PROGRAMS)
def test_no_pass_is_wrong(name, caplog):
    caplog.set_level(logging.INFO, "jitmlir")
    assert wrong_pass_of(*PROGRAMS[name]) is None
    assert "cannot be checked" not in caplog.text


@pytest.mark.parametrize("name", PROGRAMS)
def test_its_programs_survive_printing_and_parsing(name):
    text = printer.to_text(compilation_of(*PROGRAMS[name]).trace().function)
    assert printer.to_text(parser.parse(text)) == text


def test_arguments_are_copied_and_still_overlap():
    def shift(x, y):
        for i in range(len(x)):
            y[i] = x[i] + 1

    whole = np.zeros(21)
    for outcome in outcomes(shift, whole[:-1], whole[1:]):
        assert outcome.arguments[1].tolist() == list(range(1, 21))
    assert not whole.any()


def test_raising_from_a_loop_on_threads_is_not_a_change():
    assert wrong_pass_of(logs, np.arange(5.0, -100_000, -1), threads=4) is None


def test_what_it_cannot_run_has_a_reason(caplog, monkeypatch):
    with pytest.raises(NotInterpretable, match="NumPy's C functions"):
        next(outcomes(lambda x: np.sort(x), X))
    caplog.set_level(logging.INFO, "jitmlir")
    monkeypatch.setattr(machine, "_MOST_OPS", 100)
    assert wrong_pass_of(collatz, 27) is None
    assert "more than 100 ops" in caplog.text


def subtract_instead(function):
    next(op for op in function.walk() if op.name == "np.add").name = "np.subtract"


def drop_the_last_nest(function):
    loop = next(op for op in function.walk() if op.name == "scf.for")
    loop.body.ops.remove([op for op in loop.body.ops if op.name == "linalg.generic"][-1])


def run_far_too_long(function):
    nest = next(op for op in function.walk() if op.name == "linalg.generic")
    nest.attrs["extents"] = tuple(extent * 9 for extent in nest.attrs["extents"])


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("merge_equal_ops", subtract_instead),
        ("fuse", subtract_instead),
        ("order_loops", drop_the_last_nest),
        ("jam_rows", run_far_too_long),
    ],
)
def test_a_broken_pass_is_named(name, damage, monkeypatch):
    def broken(function, context):
        damage(function)

    broken.__name__ = name
    for stage, entries in PIPELINE.items():
        entries = tuple(entry._replace(run=broken) if entry.name == name else entry for entry in entries)
        monkeypatch.setitem(PIPELINE, stage, entries)
    assert wrong_pass_of(stencil, A, 3) == name
    assert wrong_pass_of(stencil, A, 3, disable=[name]) is None
