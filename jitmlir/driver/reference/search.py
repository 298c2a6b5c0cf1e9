"""Interprets a function after each pass, to find the one that changed what it does."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jitmlir.driver.options import Options
from jitmlir.driver.reference.machine import Outcome, interpret
from jitmlir.ir import digest, frame, verifier
from jitmlir.ir.core import Op
from jitmlir.ir.kinds import NotInterpretable
from jitmlir.passes import PIPELINE
from jitmlir.runtime import host
from jitmlir.support import results
from jitmlir.support.logs import log
from jitmlir.targets.pipeline import Context


def first_wrong_pass(function: Op, arguments: Sequence[Any], options: Options) -> str | None:
    """The first pass to change a result or a write by more than reordering explains.

    None if no pass before `vectorise` does, or if the function is beyond the interpreter, which is logged.
    """
    try:
        return _search(function, arguments, options)
    except NotInterpretable as reason:
        log().info("the passes cannot be checked: %s", reason)
        return None


def _search(function: Op, arguments: Sequence[Any], options: Options) -> str | None:
    context = Context(host.host_target(), options.threads, options.fastmath)
    dtypes = {value.dtype for op in function.walk() for value in op.results}
    epsilon = max((float(np.finfo(dtype).eps) for dtype in dtypes if dtype.kind in "fc"), default=0.0)
    expected, contents = interpret(function, arguments), digest.contents(function)
    taken = [op for op in function.walk() if op.attrs.get("exit") == expected.exit]
    raises = any(op.attrs.get("kind") == "raise" for op in taken)
    for entry in (one for stage in PIPELINE.items() for one in context.target.pipeline(*stage)):
        if "vector" in entry.leaves.dialects:
            break
        if entry.name in options.disable:
            continue
        entry.run(function, context)
        if contents == (contents := digest.contents(function)):
            continue
        try:
            verifier.verify(function, entry.leaves)
            found = interpret(function, arguments)
        except (verifier.InvalidIR, LookupError, TypeError, ValueError):  # such as an access out of bounds
            return entry.name
        if raises and found.exit == frame.RERUN:  # a loop on threads leaves the raising to Python
            continue
        if not _agree(expected, found, math.sqrt(epsilon)):
            return entry.name
        expected = found  # so that no pass answers for the rounding of those before it
    return None


def _agree(expected: Outcome, found: Outcome, tolerance: float) -> bool:
    slack = 16 * max(expected.rounding, found.rounding)
    want, got = (outcome.results + outcome.arguments for outcome in (expected, found))
    is_alike = expected.exit == found.exit and len(want) == len(got)
    return is_alike and not any(
        results.difference(x, y, tolerance, slack) for x, y in zip(want, got, strict=True)
    )
