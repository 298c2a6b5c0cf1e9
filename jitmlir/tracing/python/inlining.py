"""Calls to Python functions: their arguments are bound and their bodies traced in place."""

from __future__ import annotations

import ast
import functools
from collections.abc import Callable, Sequence

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.syntax import origin
from jitmlir.syntax.scope import Definition
from jitmlir.tracing import outside
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.guards import Source
from jitmlir.tracing.python import interpreter, routines
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Closure, Generator, Scalar

MAX_DEPTH = 32

#: A function that calls itself is inlined only this deep, and up to this many values.
_DEEPEST_RECURSION, _LARGEST_RECURSION = 3, 3000

#: A function of more values than the first is inlined in fewer places than the second.
_LARGE_HELPER, _MANY_COPIES = 1000, 4


_definition = functools.lru_cache(maxsize=512)(Definition)


def definition_of(t: Trace, function: Source) -> Definition:
    code = t.guards.check("identity", t.guards.fetch(function, "__code__"))
    if origin.is_generated(code):  # `jitmlir run` may swap it for its like, which must not stop a loop
        t.guards.reads.pop()
    return _definition(origin.definition_of(code, function.value.__globals__), code.co_filename)


def enter(
    t: Trace, function: Source, args: Sequence[AVal], kwargs: dict[str, AVal]
) -> tuple[Frame, dict[str, AVal]]:
    """A frame for a call to a real function, and its arguments by name."""
    guards, definition = t.guards, definition_of(t, function)

    def defaults() -> Sequence[AVal]:
        found = outside.wrap(t, guards.fetch(function, "__defaults__"))
        return () if found is MISSING else found

    def keyword_default(name: str, absent: AVal) -> AVal:
        found = outside.wrap(t, guards.fetch(function, "__kwdefaults__"))
        if not (found is MISSING or outside.is_dict(found)):
            raise Unsupported("defaults that the function changes")
        return absent if found is MISSING else outside.item(t, found, name)

    bound = _bind(t, definition, args, kwargs, defaults, keyword_default)
    return Frame(definition, function, None), bound


def call_closure(t: Trace, function: Closure, args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
    definition, parent = function.definition, function.frame
    bound = _bind(t, definition, args, kwargs, lambda: function.defaults, function.keyword_defaults.get)
    return inline(t, Frame(definition, parent.function, parent), bound)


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
        t.heap.sites[id(extra_kwargs)] = set()
    return bound


def inline(t: Trace, frame: Frame, arguments: dict[str, AVal]) -> AVal:
    if len(t.frames) >= MAX_DEPTH:
        raise Unsupported(Code.LIMIT.of(f"calls nested more than {MAX_DEPTH} deep"))
    definition, frame.variables = frame.definition, arguments
    frame.is_in_library |= bool(t.frames) and t.frame.is_in_library
    if definition.is_generator:
        frame.statement = definition.body[0]
        return t.heap.add(Generator(frame))
    if definition.key in t.lessons.too_large and t.frames:
        raise t.lessons.give_up([])
    if t.frames and t.lessons.uses_objects and not frame.is_in_library:
        if definition in t.lessons.real:
            return routines.call(t, frame)
        _refuse_deep_recursion(t, frame)
    start, result = t.size, interpreter.run_frame(t, frame)
    if t.frames and t.may_leave_to_run_time and not (frame.is_in_library or frame.is_implied):
        _refuse_many_copies(t, definition, t.size - start)
    return result


def _refuse_many_copies(t: Trace, definition: Definition, size: int) -> None:
    copies = t.copies.setdefault(definition, {})
    copies[t.site(t.frame.calling)] = size
    if len(copies) >= _MANY_COPIES and min(copies.values()) > _LARGE_HELPER:
        t.lessons.declined_to_unroll = True
        raise Unsupported(Code.LIMIT.of("a large function that is called in many places")).unless_real(
            [definition]
        )


def _refuse_deep_recursion(t: Trace, frame: Frame) -> None:
    if frame.is_implied:
        return
    alike = (one for one in t.frames if one.definition is frame.definition)
    active = [
        one for one in alike if one.function.value is frame.function.value and one.parent is frame.parent
    ]
    if active and t.size - active[-1].size_on_entry > _LARGEST_RECURSION:
        cycle = t.frames[t.frames.index(active[-1]) :]
        raise t.lessons.give_up(one.definition for one in cycle if not one.is_implied)
    if len(active) >= _DEEPEST_RECURSION or (
        active and t.size - active[0].size_on_entry > _LARGEST_RECURSION
    ):
        t.lessons.declined_to_unroll = True
        raise Unsupported(Code.LIMIT.of("recursion")).unless_real([frame.definition])


def closure(t: Trace, node: ast.FunctionDef | ast.Lambda) -> AVal:
    defaults = [interpreter.evaluate(t, default) for default in node.args.defaults]
    pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
    keyword_defaults = {arg.arg: interpreter.evaluate(t, default) for arg, default in pairs if default}
    return t.heap.add(
        Closure(_definition(node, t.frame.definition.filename), t.frame, defaults, keyword_defaults)
    )
