"""Calls to Python functions: their arguments are bound and their bodies traced in place."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.syntax import origin
from jitmlir.syntax.scope import Definition
from jitmlir.tracing import joins, outside
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.guards import Source
from jitmlir.tracing.python import interpreter
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Closure, Scalar

MAX_DEPTH = 24


_definition = functools.lru_cache(maxsize=512)(Definition)


def enter(
    t: Trace, function: Source, args: Sequence[AVal], kwargs: dict[str, AVal]
) -> tuple[Frame, dict[str, AVal]]:
    """A frame for a call to a real function, and its arguments by name."""
    guards = t.guards
    code = guards.check("identity", guards.fetch(function, "__code__"))
    definition = _definition(origin.definition_of(code, function.value.__globals__), code.co_filename)

    def defaults() -> Sequence[AVal]:
        found = outside.wrap(t, guards.fetch(function, "__defaults__"))
        return () if found is MISSING else found

    def keyword_default(name: str, absent: AVal) -> AVal:
        found = outside.wrap(t, guards.fetch(function, "__kwdefaults__"))
        return absent if found is MISSING else outside.item(t, found, name)

    bound = _bind(t, definition, args, kwargs, defaults, keyword_default)
    return Frame(definition, function, None, definition.locals), bound


def call_closure(t: Trace, function: Closure, args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
    definition, parent = function.definition, function.frame
    bound = _bind(t, definition, args, kwargs, lambda: function.defaults, function.keyword_defaults.get)
    return inline(t, Frame(definition, parent.function, parent, definition.locals), bound)


def _steady(t: Trace, default: AVal) -> AVal:
    """A default seldom changes, and as a constant it may save a division or shorten integer code."""
    is_number = isinstance(default, Scalar) and default.kind in (int, float)
    return t.hints.pin_if_steady(default) if is_number else default


def _bind(
    t: Trace,
    definition: Definition,
    args: Sequence[AVal],
    kwargs: dict[str, AVal],
    defaults: Callable[[], Sequence[AVal]],
    keyword_default: Callable[[str, AVal], AVal],
) -> dict[str, AVal]:
    if definition.is_generator:
        raise Unsupported(Code.ITERATOR.of("a generator"))
    signature = definition.node.args
    positional = [arg.arg for arg in signature.posonlyargs + signature.args]
    by_keyword = {arg.arg for arg in signature.args + signature.kwonlyargs}
    bound = dict(zip(positional, args, strict=False))
    extra_args = tuple(args[len(positional) :])
    extra_kwargs = {name: value for name, value in kwargs.items() if name not in by_keyword}
    repeated = any(name in bound for name in kwargs.keys() & by_keyword)
    bound.update((name, value) for name, value in kwargs.items() if name in by_keyword)
    for position, name in enumerate(positional, -len(positional)):
        if name not in bound:
            bound[name] = _steady(t, defaults()[position]) if -position <= len(defaults()) else MISSING
    for name in (arg.arg for arg in signature.kwonlyargs if arg.arg not in bound):
        bound[name] = _steady(t, keyword_default(name, MISSING))
    surplus = (extra_args and not signature.vararg) or (extra_kwargs and not signature.kwarg)
    if repeated or surplus or any(value is MISSING for value in bound.values()):
        raise WillRaise(f"a call that does not fit the signature of {definition.name}")
    if signature.vararg:
        bound[signature.vararg.arg] = extra_args
    if signature.kwarg:
        bound[signature.kwarg.arg] = t.heap.add(extra_kwargs)
    return bound


def inline(t: Trace, frame: Frame, arguments: dict[str, AVal]) -> AVal:
    if len(t.frames) >= MAX_DEPTH:
        raise Unsupported(Code.LIMIT.of(f"calls nested more than {MAX_DEPTH} deep"))
    frame.called_from, frame.variables = t.b.location, arguments
    t.frames.append(frame)
    try:
        frame.returns = joins.Join(t)
        frame.returns.follow(lambda: interpreter.run_block(t, frame.definition.body))
        return frame.returns.close(frame.definition.captured)
    finally:
        t.frames.pop()
        t.b.location = frame.called_from


def closure(t: Trace, node: ast.FunctionDef | ast.Lambda) -> AVal:
    defaults = [interpreter.evaluate(t, default) for default in node.args.defaults]
    pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    keyword_defaults = {arg.arg: interpreter.evaluate(t, default) for arg, default in pairs if default}
    return t.heap.add(
        Closure(_definition(node, t.frame.definition.filename), t.frame, defaults, keyword_defaults)
    )
