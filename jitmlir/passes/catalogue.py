"""The passes by name, for those who choose them."""

from __future__ import annotations

import sys
import time

from jitmlir.dialects import TRACED
from jitmlir.ir import verifier
from jitmlir.ir.core import Op
from jitmlir.passes import OPTIONAL, PIPELINE
from jitmlir.support.spelling import suggestion
from jitmlir.targets.pipeline import Context, Pass


def in_order() -> list[Pass]:
    return [entry for stage in PIPELINE.values() for entry in stage]


def named(name: str) -> list[Pass]:
    """One pass, or all those of a stage."""
    known = {entry.name: [entry] for entry in in_order()}
    known |= {stage: list(entries) for stage, entries in PIPELINE.items()}
    if name not in known:
        raise ValueError(f"{name!r} is not a pass" + (suggestion(name, known) or " (see `jitmlir passes`)"))
    return known[name]


def check_optional(option: str, name: str) -> None:
    if name in OPTIONAL:
        return
    if any(entry.name == name for entry in in_order()):
        raise ValueError(f"{option}: the pass {name!r} is required, so it cannot be switched off")
    hint = suggestion(name, OPTIONAL) or f", {', '.join(OPTIONAL)}"
    raise ValueError(f"{option}: {name!r} is not one of the optional passes{hint}")


def summary(entry: Pass) -> str:
    """The first sentence of its docstring, or of its module's."""
    text = entry.run.__doc__ or sys.modules[entry.run.__module__].__doc__ or ""
    return text.partition("\n")[0].partition(". ")[0].removesuffix(".")


def dialects(entry: Pass) -> tuple[frozenset[str], frozenset[str]]:
    """Those that it can be given and those that it can leave, wherever it stands in the pipeline."""
    given = left = frozenset[str]()
    current = TRACED.dialects
    for other in in_order():
        if other.name == entry.name:
            given, left = given | current, left | other.leaves.dialects
        current = other.leaves.dialects
    return given, left


def run_alone(entry: Pass, function: Op, context: Context) -> float:
    """Run a pass with its input and its output checked. Gives the seconds that it took."""
    accepted, left = dialects(entry)
    for op in function.walk():
        if op is not function and op.kind.dialect not in accepted:
            raise ValueError(f"{entry.name} cannot take {op.name}, which belongs to another stage")
    try:
        start = time.perf_counter()
        entry.run(function, context)
        seconds = time.perf_counter() - start
        verifier.verify(function, verifier.Stage(entry.leaves.name, left))
    except Exception as problem:  # IR that was written by hand can break what any pass takes for granted
        raise ValueError(f"{entry.name} failed on this IR: {problem!r}") from problem
    return seconds
