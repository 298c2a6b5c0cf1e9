"""The passes by name, for those who choose them."""

from __future__ import annotations

import sys

from jitmlir.dialects import TENSORS
from jitmlir.passes import OPTIONAL, PIPELINE, Pass
from jitmlir.support.spelling import suggestion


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
    current = TENSORS
    for other in in_order():
        if other.name == entry.name:
            given, left = given | current, left | other.leaves
        current = other.leaves
    return given, left
