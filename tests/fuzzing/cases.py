"""A program with the calls to make of it: how one is drawn, checked and shrunk."""

import logging
import random
from typing import NamedTuple
from unittest import mock

import numpy as np
from oracle import assert_faithful, define

import jitmlir
from fuzzing import interruptions, objects
from fuzzing import test_loop_programs as loops
from fuzzing.arrays import ArrayProgram
from fuzzing.test_large_programs import ANY_ZERO
from jitmlir.dispatch import policy
from jitmlir.tracing import history

SHARE_OF_LOOPS = 0.04

#: A run in which fewer of the programs than this are tested fails: Python would agree with itself.
LEAST_SHARE_TESTED = 0.7


class Case(NamedTuple):
    lines: list[str]
    calls: list
    rtol: float


#: The other kinds of program, each with its own `Case`, `generate` and `check`.
KINDS = {"interrupted": interruptions, "objects": objects}


def _kind_of(case):
    return next((kind for kind, module in KINDS.items() if isinstance(case, module.Case)), "arrays")


def generate(seed, kind="arrays"):
    if kind in KINDS:
        return KINDS[kind].generate(seed)
    choices = random.Random(f"kind {seed}")
    if choices.random() > SHARE_OF_LOOPS:
        program = ArrayProgram(seed)
        return Case(program.source(), program.calls(), ANY_ZERO)
    lines = loops.Writer(choices, loops.EXITING_STATEMENTS + loops.SIMPLE_STATEMENTS).program()
    return Case(
        list(filter(None, lines)), [_resized(loops.arguments(seed + n), n) for n in (6, 7, 9, 5)], 0.0
    )


def _resized(args, n):
    a, b, c, grid, *rest = args
    return *(np.resize(vector, n) for vector in (a, b, c)), np.resize(grid, (n, n)), *rest


def _check(case):
    compiled = jitmlir.compile(define(case.lines), cache=False, threads=3)
    # Run-time extents from the second shape on save a compilation that would show nothing new.
    with mock.patch.object(history, "_SHAPES_TO_GENERALISE", 2):
        for args in case.calls:
            assert_faithful(compiled, *args, rtol=case.rtol)
    return compiled.cache_info().compiles


class Verdict(NamedTuple):
    fault: str | None  # how the compiled function differs from the plain one, or the compiler fails
    was_tested: bool  # whether machine code ran, or for a program to interrupt, came to a safepoint


def judge(case):
    errors = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = errors.append
    logging.getLogger("jitmlir").addHandler(handler)
    try:
        with mock.patch.multiple(policy, ALLOWANCE=1e15, ALLOWANCE_LEFT=1e15):
            count = (KINDS[_kind_of(case)].check if _kind_of(case) in KINDS else _check)(case)
    except AssertionError as difference:
        return Verdict(str(difference), True)
    finally:
        logging.getLogger("jitmlir").removeHandler(handler)
    return Verdict(f"compiler error: {handler.format(errors[0])}" if errors else None, count > 0)


def fault(case):
    return judge(case).fault


def shrink(case, find_fault=fault):
    """A case with a fault in the same aspect, from which no statement or call can be dropped."""
    aspect = find_fault(case).partition(":")[0]

    def still_fails(smaller):
        try:
            return (find_fault(smaller) or "").startswith(aspect)
        except (SyntaxError, AttributeError):  # what is left defines no function
            return False

    while smaller := next(filter(still_fails, _smaller(case)), None):
        case = smaller
    return case


def _smaller(case):
    lines, calls = case.lines, case.calls
    for n in reversed(range(len(calls))):
        yield case._replace(calls=calls[:n] + calls[n + 1 :])
    depths = [len(line) - len(line.lstrip()) for line in lines]
    for start in reversed(range(1, len(lines))):
        end = next((n for n in range(start + 1, len(lines)) if depths[n] <= depths[start]), len(lines))
        yield case._replace(lines=lines[:start] + lines[end:])
        if end > start + 1:
            yield case._replace(
                lines=[*lines[:start], *(x[4:] for x in lines[start + 1 : end]), *lines[end:]]
            )


def reproduction(seed, case, found):
    """A script that shows the fault again, given `tests` on its path."""
    drawn = seed, _kind_of(case)
    every = list(map(repr, generate(*drawn).calls))
    kept = [every.index(repr(args)) for args in case.calls]
    notes = [*found.splitlines(), *(", ".join(map(_described, args)) for args in case.calls)]
    source = "\n".join(case.lines)
    return "".join(f"# {note}\n" for note in notes) + (
        "from fuzzing.cases import fault, generate\n\n"
        f'SOURCE = """\\\n{source}\n"""\n'
        f"case = generate{drawn}\n"
        f"print(fault(case._replace(lines=SOURCE.splitlines(), calls=[case.calls[n] for n in {kept}])))\n"
    )


def _described(value):
    is_array = isinstance(value, np.ndarray)
    return f"{value.dtype}{list(value.shape)} by {value.strides}" if is_array else repr(value)
