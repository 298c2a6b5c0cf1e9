"""Functions that are defined in terms of others, by `jitmlir.tracing.library` or by the user."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jitmlir.ir.core import Value
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import definitions, exits, library, operators
from jitmlir.tracing.rules import native, opaque, unchecked  # noqa: F401 - importing registers their rules
from jitmlir.tracing.rules.registry import rule
from jitmlir.tracing.trace import Trace


def taught(function: Any) -> Callable[..., Any] | None:
    entry = definitions.COMPOSITIONS.get(id(function))
    return entry[1] if entry else None


def built_in(function: Any) -> Callable[..., Any] | None:
    entry = library.tables()[0].get(id(function))
    return entry[1] if entry else None


@rule(library.require)
def require(t: Trace, condition: Any) -> None:
    holds = operators.truth(t, condition)
    if isinstance(holds, Value) and holds in t.hints:
        holds = t.assume(holds)
    if holds is False:
        raise Unsupported(Code.REQUIREMENT.of())
    if holds is not True:
        exits.side_exit_if(t, t.negated(holds), "arguments that only NumPy's own function handles")


@rule(library.raises_unless)
def raises_unless(t: Trace, condition: Any) -> None:
    holds = operators.truth(t, condition)
    if isinstance(holds, Value) and holds not in t.hints:
        exits.raise_through_python_if(t, t.negated(holds), "arguments that NumPy's own function rejects")
    else:
        require(t, condition)
