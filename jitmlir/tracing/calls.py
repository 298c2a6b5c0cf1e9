"""Calls: to a rule, to something that can be run now, or to a Python function, which is inlined."""

from __future__ import annotations

import ast
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jitmlir import definitions, library
from jitmlir.tracing import compositions, expressions, joins, origin, outside, statements
from jitmlir.tracing.frames import Definition, Frame
from jitmlir.tracing.guards import Source
from jitmlir.tracing.rules import opaque, registry, ufuncs
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    MISSING,
    Closure,
    Method,
    Outside,
    Scalar,
    Symbolic,
    Union,
    Unsupported,
    WillRaise,
    attempt,
    is_numpy_number,
)

MAX_DEPTH = 24

_definition = functools.lru_cache(maxsize=512)(Definition)


def call(t: Trace, function: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    if isinstance(function, Union):
        return joins.each_case(t, function, lambda one: call(t, one, args, kwargs))
    if isinstance(function, Method):
        return call(t, function.function, [function.receiver, *args], kwargs)
    if isinstance(function, Closure):
        definition, parent = function.definition, function.frame
        bound = _bind(t, definition, args, kwargs, lambda: function.defaults, function.keyword_defaults.get)
        frame = Frame(definition, parent.function, parent, definition.locals)
        return _inline(t, frame, bound)
    real = function.source.value if isinstance(function, Outside) else function
    is_intrinsic = id(real) in library.INTRINSICS
    if is_intrinsic or id(real) in definitions.COMPOSITIONS or id(real) in definitions.SHAPE_RULES:
        function = t.guards.check("identity", function.source) if isinstance(function, Outside) else function
        if (composition := compositions.taught(real)) and not any(real is eager for eager in t.eager):
            return compositions.inline(t, composition, args, kwargs, _name(real))
        if not is_intrinsic:
            return opaque.call(t, real, args, kwargs, f"a call to {_name(real)}")
    if isinstance(function, Outside):
        return _call_outside(t, function, args, kwargs)
    if isinstance(function, registry.Rule):
        return _apply(t, function, args, kwargs)
    if isinstance(function, Symbolic) or not callable(function):
        raise WillRaise("calling something that is not callable")
    if function in t.eager:
        return opaque.call(t, function, args, kwargs, f"{_name(function)} is listed in eager=")
    rule = registry.FUNCTIONS.get(function)
    if rule is None and isinstance(function, np.ufunc):
        rule, args = registry.Rule(ufuncs.call), [function, *args]
    elif rule is None and isinstance(function, type) and is_numpy_number(function):
        rule, args = registry.Rule(ufuncs.construct_scalar), [function, *args]
    if rule is not None:
        return _apply(t, rule, args, kwargs)
    if isinstance(function, type) and issubclass(function, tuple) and _is_named_tuple(function):
        return attempt(function, *args, **kwargs)
    if registry.is_pure(function):
        return registry.fold(t, function, args, kwargs)
    if composition := compositions.built_in(function):
        return compositions.call(t, function, composition, args, kwargs, _name(function))
    return opaque.call(t, function, args, kwargs, f"a call to {_name(function)}")


def _name(function: Any) -> str:
    module, name = getattr(function, "__module__", None), getattr(function, "__name__", repr(function))
    return name if module in (None, "builtins") else f"{module}.{name}"


def _is_named_tuple(kind: Any) -> bool:
    generated = getattr(kind.__new__, "__module__", "") or ""
    return generated.startswith("namedtuple_") and kind.__init__ is tuple.__init__


def _apply(t: Trace, rule: registry.Rule, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    def apply(args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        try:
            return rule.function(t, *args, **kwargs)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            raise Unsupported(f"a call with arguments that are not handled: {error}") from None

    return apply(args, kwargs) if rule.takes_unions else joins.distribute(t, apply, args, kwargs)


def _call_outside(t: Trace, function: Outside, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    value = function.source.value
    if type(value) is types.FunctionType:
        return _inline(t, *enter(t, function.source, args, kwargs))
    if hasattr(type(value), "_jitmlir_function"):
        plain = t.guards.fetch(function.source, "attribute", "_plain")
        if t.guards.check("identity", function.source).options.eager - t.eager:
            raise Unsupported("a call to a function with an eager= list of its own")
        return call(t, outside.wrap(t, plain), args, kwargs)
    if parts := outside.partial_parts(t, function):
        return call(t, parts[0], [*parts[1], *args], parts[2] | kwargs)
    method = t.guards.fetch(t.guards.constant(type(value)), "class_attribute", "__call__")
    if type(method.value) is not types.FunctionType:
        callee = _name(value) if hasattr(value, "__name__") else outside.describe(function)
        raise Unsupported(f"a call to {callee}")
    return call(t, outside.wrap(t, method), [function, *args], kwargs)


def enter(
    t: Trace, function: Source, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Frame, dict[str, Any]]:
    """A frame for a call to a real function, and its arguments by name."""
    guards = t.guards
    code = guards.check("identity", guards.fetch(function, "__code__"))
    definition = _definition(origin.definition_of(code, function.value.__globals__), code.co_filename)

    def defaults() -> Sequence[Any]:
        found = outside.wrap(t, guards.fetch(function, "__defaults__"))
        return () if found is MISSING else found

    def keyword_default(name: str, absent: Any) -> Any:
        found = outside.wrap(t, guards.fetch(function, "__kwdefaults__"))
        return absent if found is MISSING else outside.item(t, found, name)

    bound = _bind(t, definition, args, kwargs, defaults, keyword_default)
    return Frame(definition, function, None, definition.locals), bound


def _steady(t: Trace, default: Any) -> Any:
    """A default seldom changes, and as a constant it may save a division or shorten integer code."""
    is_number = isinstance(default, Scalar) and default.kind in (int, float)
    return t.pin_if_steady(default) if is_number else default


def _bind(
    t: Trace,
    definition: Definition,
    args: Sequence[Any],
    kwargs: dict[str, Any],
    defaults: Callable[[], Sequence[Any]],
    keyword_default: Callable[[str, Any], Any],
) -> dict[str, Any]:
    if definition.is_generator:
        raise Unsupported("a generator")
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
        bound[signature.kwarg.arg] = t.created(extra_kwargs)
    return bound


def _inline(t: Trace, frame: Frame, arguments: dict[str, Any]) -> Any:
    if len(t.frames) >= MAX_DEPTH:
        raise Unsupported(f"calls nested more than {MAX_DEPTH} deep")
    frame.called_from, frame.variables = t.b.location, arguments
    t.frames.append(frame)
    try:
        frame.returns = joins.Join(t)
        frame.returns.follow(lambda: statements.run_block(t, frame.definition.body))
        return frame.returns.close(frame.definition.captured)
    finally:
        t.frames.pop()
        t.b.location = frame.called_from


def closure(t: Trace, node: ast.FunctionDef | ast.Lambda) -> Any:
    defaults = [expressions.evaluate(t, default) for default in node.args.defaults]
    pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    keyword_defaults = {arg.arg: expressions.evaluate(t, default) for arg, default in pairs if default}
    return t.created(
        Closure(_definition(node, t.frame.definition.filename), t.frame, defaults, keyword_defaults)
    )
