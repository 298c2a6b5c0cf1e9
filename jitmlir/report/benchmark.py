"""Compares a user's function, compiled, with the same function under NumPy."""

from __future__ import annotations

import functools
import math
import sys
import types
from collections.abc import Callable, Collection
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from jitmlir.dispatch.policy import Unit
from jitmlir.driver import options as _options
from jitmlir.driver.options import Options
from jitmlir.function import Compiled
from jitmlir.passes import OPTIONAL
from jitmlir.report import peers as adapters
from jitmlir.report.agreement import check, leaves
from jitmlir.report.comparison import Comparison, Timing
from jitmlir.report.copies import Copier
from jitmlir.report.peers import Function
from jitmlir.report.timing import Arguments, Observation, observe, peak_bytes, samples
from jitmlir.support.generators import every_generator, rewinding

#: Each goes round all the contenders, so that a slow spell of the machine does not fall on just one.
_ROUNDS = 5

_SILENT_SECONDS, _SECONDS_BETWEEN_LINES = 3.0, 1.0


class _Contender(NamedTuple):
    function: Function
    first_call: float
    rounds: list[float]  # the median call of each


class _Progress:
    """Says nothing until the run has turned out to be long."""

    def __init__(self, steps: int, is_wanted: bool) -> None:
        self._steps, self._done = steps, 0
        self._due = perf_counter() + _SILENT_SECONDS if is_wanted else math.inf

    def begin(self, step: str) -> None:
        self._done += 1
        if perf_counter() >= self._due:
            print(f"[{self._done}/{self._steps}] {step}", file=sys.stderr, flush=True)
            self._due = perf_counter() + _SECONDS_BETWEEN_LINES


def benchmark(
    function: Callable[..., Any],
    /,
    *args: Any,
    peers: bool | Collection[str] = False,
    passes: bool = False,
    budget: float = 0.5,
    rtol: float | None = None,
    progress: bool = True,
) -> Comparison:
    """Time `function(*args)` under NumPy and jitmlir. Arguments and random generators are left as they are.

    Raises `WrongResult` if jitmlir's result, or what it writes to the arguments, is not NumPy's.

    peers: the names of other compilers to time as well, or True for all that are installed.
    passes: whether to time it with each optional pass switched off in turn.
    budget: the seconds to spend on each contender's warm calls.
    rtol: the error allowed, as a part of an array's largest item. By default, half the digits must agree.
    progress: whether a long run may say on stderr how far it has got.
    """
    if isinstance(function, types.MethodType):
        args, function = (function.__self__, *args), function.__func__
    decorated = function if isinstance(function, Compiled) else Compiled(function, _options.checked())
    plain, options = decorated._plain, decorated._options._replace(cache=False)
    ours, unit = _afresh(plain, options)
    chosen = peers_named(peers)
    omitted = [name for name in OPTIONAL if passes and name not in options.disable]
    others: dict[str, Callable[[], adapters.Decorator]] = {
        **{peer: functools.partial(adapters.decorator, peer) for peer in chosen},
        **{f"without {name}": functools.partial(_without, name, options) for name in omitted},
    }
    steps = _Progress((2 + len(others)) * (1 + _ROUNDS), progress)

    steps.begin("running numpy")
    copier = Copier(args)
    generators = every_generator()

    def observed(candidate: Function, arguments: Arguments) -> Observation:
        with rewinding(generators):
            return observe(candidate, arguments)

    want = observed(plain, used := copier.fresh()).seen
    tolerance = _half_the_digits(want) if rtol is None else rtol

    def checked(candidate: Function) -> _Contender:
        first_call, seen = observed(candidate, copier.fresh())
        check(want, seen, tolerance)
        check(want, observed(candidate, copier.fresh()).seen, tolerance)  # a warm call takes another path
        return _Contender(candidate, first_call, [])

    steps.begin("compiling jitmlir")
    _load_the_compiler()
    contenders, failures = {"numpy": _Contender(plain, 0, []), "jitmlir": checked(ours)}, {}
    for name, decorator in others.items():
        steps.begin(f"compiling {name}")
        try:
            contenders[name] = checked(decorator()(plain))
        except Exception as error:
            failures[name] = one_line(error)

    fresh = copier.keeping_unchanged(used).fresh
    with rewinding(generators):
        for name in ["numpy", "jitmlir", *others] * _ROUNDS:
            steps.begin(f"timing {name}")
            if contender := contenders.get(name):
                contender.rounds.append(
                    median(samples(contender.function, fresh, budget / _ROUNDS, fewest=1))
                )
        timings = {
            name: _timing(c, contenders["numpy"], None if name in chosen else peak_bytes(c.function, fresh()))
            for name, c in contenders.items()
        }
    return Comparison(
        getattr(plain, "__name__", "the function"),
        timings["numpy"],
        timings["jitmlir"],
        {peer: timings[peer] for peer in chosen if peer in timings},
        {name: timings[f"without {name}"] for name in omitted if f"without {name}" in timings},
        failures,
        list(unit.fallbacks),
    )


def peers_named(peers: bool | Collection[str]) -> list[str]:
    if not peers:
        return []
    installed = adapters.installed()
    names = installed if peers is True else [peers] if isinstance(peers, str) else list(dict.fromkeys(peers))
    if missing := [name for name in names if name not in installed]:
        available = ", ".join(installed) or "none"
        raise ValueError(f"unknown or not installed: {', '.join(missing)} (installed peers: {available})")
    return names


def one_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {' '.join(str(error).split())[:200]}"


def _afresh(plain: Function, options: Options) -> tuple[Function, Unit]:
    """Its regions do not wait to earn their compilation, so that all of that falls in the first call."""
    compiled = Compiled(plain, options)
    unit = compiled._specialisations().unit
    unit.threshold = 0
    return compiled, unit


def _without(name: str, options: Options) -> adapters.Decorator:
    return lambda plain: _afresh(plain, options._replace(disable=options.disable | {name}))[0]


@functools.cache
def _load_the_compiler() -> None:
    """A process pays for this once, however many functions it compiles, so none is charged for it."""
    Compiled(lambda x: x + 1, _options.checked(cache=False))(np.ones(2))


def _half_the_digits(seen: Any) -> float:
    """Of the narrowest float among the arguments and results, which the work may have been done in."""
    dtypes: list[Any] = [leaf.dtype for leaf in leaves(seen) if isinstance(leaf, np.ndarray | np.generic)]
    epsilons = [float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind in "fc"]
    return math.sqrt(max([sys.float_info.epsilon, *epsilons]))


def _timing(contender: _Contender, numpy: _Contender, peak: int | None) -> Timing:
    seconds, theirs = median(contender.rounds), median(numpy.rounds)
    ratios = [slow / fast for slow, fast in zip(numpy.rounds, contender.rounds, strict=True)]
    compiling = max(contender.first_call - seconds, 0.0)
    break_even = max(math.ceil(compiling / (theirs - seconds)), 1) if seconds < theirs else None
    return Timing(seconds, theirs / seconds, (min(ratios), max(ratios)), compiling, break_even, peak)
