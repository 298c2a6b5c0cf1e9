"""Calls to functions that are defined in terms of others, by `jitmlir.library` or by the user."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from jitmlir import definitions, library
from jitmlir.ir.core import Value
from jitmlir.tracing import calls, exits, loops, operators
from jitmlir.tracing.rules import native, opaque, unchecked  # noqa: F401 - importing registers their rules
from jitmlir.tracing.rules.registry import Rule, rule
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Method, NeedsConstant, Outside, Unsupported, WillRaise

_REFUSED = "a requirement that does not hold"


def taught(function: Any) -> Callable[..., Any] | None:
    entry = definitions.COMPOSITIONS.get(id(function))
    return entry[1] if entry else None


def built_in(function: Any) -> Callable[..., Any] | None:
    entry = library.tables()[0].get(id(function))
    return entry[1] if entry else None


def method(owner: Any, kind: type, name: str) -> Method | None:
    composition = library.tables()[1].get((kind.__name__, name))
    if composition is None:
        return None

    def inlined(t: Trace, /, *args: Any, **kwargs: Any) -> Any:
        return inline(t, composition, args, kwargs, f"{kind.__name__}.{name}")

    return Method(Rule(inlined), owner, name)


def inline(t: Trace, composition: Any, args: Sequence[Any], kwargs: dict[str, Any], name: str) -> Any:
    """What the composition refuses, or would raise, is for the real function to deal with."""
    try:
        return calls.call(t, Outside(t.guards.constant(composition)), args, kwargs)
    except Unsupported as problem:
        if not library.holds(composition.__code__.co_filename):
            raise
        kind = NeedsConstant if isinstance(problem, NeedsConstant) else Unsupported
        detail = "" if str(problem) == _REFUSED else f" ({problem})"
        raise kind(f"{name} with these arguments{detail}") from None


def call(
    t: Trace, function: Any, composition: Any, args: Sequence[Any], kwargs: dict[str, Any], name: str
) -> Any:
    restore = loops.checkpoint(t)
    try:
        return inline(t, composition, args, kwargs, name)
    except (NeedsConstant, WillRaise):
        raise
    except Unsupported as problem:
        restore()
        return opaque.call(t, function, args, kwargs, str(problem))


@rule(library.require)
def require(t: Trace, condition: Any) -> None:
    holds = operators.truth(t, condition)
    if isinstance(holds, Value) and holds in t.hints:
        holds = t.assume(holds)
    if holds is False:
        raise Unsupported(_REFUSED)
    if holds is not True:
        exits.side_exit_if(t, t.negated(holds), "arguments that only NumPy's own function handles")


@rule(library.raises_unless)
def raises_unless(t: Trace, condition: Any) -> None:
    holds = operators.truth(t, condition)
    if isinstance(holds, Value) and holds not in t.hints:
        exits.raise_through_python_if(t, t.negated(holds), "arguments that NumPy's own function rejects")
    else:
        require(t, condition)
