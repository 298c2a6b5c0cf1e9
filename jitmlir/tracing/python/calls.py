"""Calls: to a rule, to something that can be run now, or to a Python function, which is inlined."""

from __future__ import annotations

import operator
import types
from collections.abc import Sequence

import numpy as np

from jitmlir.support.reasons import Code, NeedsConstant, Unsupported, WillRaise, about
from jitmlir.tracing import constants, joins, library, outside, registry
from jitmlir.tracing.library import labelled
from jitmlir.tracing.numpy import elementwise_calls, encoded, opaque, ufuncs
from jitmlir.tracing.objects import attributes, containers, instances, listed, streams
from jitmlir.tracing.python import inlining, routines
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    Array,
    AVal,
    Boxed,
    Closure,
    Instance,
    Lazy,
    Method,
    Outside,
    Symbolic,
    Union,
    attempt,
    class_of,
    is_concrete,
    is_numpy_number,
)


def call(t: Trace, function: AVal, args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
    if isinstance(function, Union):
        return joins.each_case(t, function, lambda one: call(t, one, args, kwargs))
    if isinstance(function, Method):
        with containers.unless_real(t, function.receiver):
            return call(t, function.function, [function.receiver, *args], kwargs)
    if isinstance(function, Closure):
        return inlining.call_closure(t, function, args, kwargs)
    if elementwise_calls.is_vectorized(function):
        return elementwise_calls.call_vectorized(t, function, args, kwargs)
    if isinstance(function, Lazy) and function.function in (operator.itemgetter, operator.attrgetter):
        getter = operator.getitem if function.function is operator.itemgetter else getattr
        return call(t, getter, [*args, *function.arguments], kwargs)
    if isinstance(function, Boxed | Instance):
        if (method := instances.method(t, class_of(function), "__call__")) is None:
            raise Unsupported(outside.unfit("a call to {}", function))
        return call(t, method, [function, *args], kwargs)
    real = function.source.value if isinstance(function, Outside) else function
    entry = registry.find(real)
    if entry.definition or entry.shape_rule:
        if isinstance(function, Outside):
            t.guards.check("identity", function.source)
        if entry.definition and not any(real is eager for eager in t.mode.eager):
            return composed(t, entry.definition, args, kwargs, _name(real))
        return opaque.call(t, real, args, kwargs, about(real, Code.CALL.of(_name(real))))
    if isinstance(function, Outside) and (registry.is_scipys(real) or registry.is_of_labelled_arrays(real)):
        known = library.find(real)
        if known.composition or known.is_called_back:
            function = t.guards.check("identity", function.source)
    if isinstance(function, Outside):
        return _call_outside(t, function, args, kwargs)
    if isinstance(function, registry.Rule):
        return _apply(t, function, args, kwargs)
    if isinstance(function, Symbolic) or not callable(function):
        raise WillRaise("calling something that is not callable")
    if function in t.mode.eager:
        return opaque.call(t, function, args, kwargs, Code.EAGER.of(_name(function)))
    if args and any(function is one for one in listed.FUNCTIONS) and _is_real_or_long(t, args[0]):
        return listed.call(t, function, streams.real(t, args[0]), *args[1:], **kwargs)
    is_numpys = isinstance(function, np.ufunc) or str(getattr(function, "__module__", "")).startswith("numpy")
    if is_numpys and encoded.is_among([*args, *kwargs.values()]):
        return encoded.call(t, function, function.__name__, args, kwargs)
    if (
        function is np.datetime64
        and is_concrete(args)
        and not any(str(x).lower() in ("now", "today") for x in args)
    ):
        return constants.fold(t, function, args, kwargs)
    rule = entry.rule
    if rule is None and isinstance(function, np.ufunc):
        rule, args = registry.Rule(ufuncs.call), [function, *args]
    elif rule is None and isinstance(function, type) and is_numpy_number(function):
        rule, args = registry.Rule(ufuncs.construct_scalar), [function, *args]
    if rule is not None:
        return _apply(t, rule, args, kwargs)
    if isinstance(function, type) and issubclass(function, tuple) and _is_named_tuple(function):
        return attempt(function, *args, **kwargs)

    if entry.is_folded or getattr(function, "__objclass__", None) is str:
        return constants.fold(t, function, args, kwargs)
    if instances.can_construct(t, function):
        return _construct(t, function, args, kwargs)
    if composition := library.find(function).composition:
        return _composed_or_called(t, function, composition, args, kwargs, _name(function))
    return opaque.call(t, function, args, kwargs, about(function, Code.CALL.of(_name(function))))


def _is_real_or_long(t: Trace, value: AVal) -> bool:
    is_long = isinstance(value, Outside) and streams.is_long(value) and t.may_leave_to_run_time
    return is_long or containers.is_real(value)


def _name(function: AVal) -> str:
    module, name = getattr(function, "__module__", None), getattr(function, "__name__", repr(function))
    return name if module in (None, "builtins") else f"{module}.{name}"


def _is_named_tuple(kind: AVal) -> bool:
    generated = getattr(kind.__new__, "__module__", "") or ""
    is_plain = generated.startswith("namedtuple_") and kind.__init__ is tuple.__init__
    return is_plain and all(map(_is_literal, kind.__new__.__defaults__ or ()))


def _is_literal(value: object) -> bool:
    """Any other default is an object from outside, which no guard would cover."""
    if type(value) is tuple:
        return all(map(_is_literal, value))
    return value is None or type(value) in (bool, int, float, complex, str, bytes, type)


def _construct(t: Trace, kind: type, args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
    made = instances.allocate(t, kind)
    if kind is types.SimpleNamespace and not args:
        for name, value in kwargs.items():
            attributes.put(t, made, name, value)
    elif initialiser := instances.method(t, kind, "__init__"):
        with t.frame.passing_through(instances.initialised, made):
            if call(t, initialiser, [made, *args], kwargs) is not None:
                raise Unsupported("an `__init__` that returns something")
    elif args or kwargs:
        raise Unsupported(Code.CALL.of(kind.__name__))
    return made


def _apply(t: Trace, rule: registry.Rule, args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
    def apply(args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
        try:
            return rule.function(t, *args, **kwargs)
        except TypeError as error:
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            raise Unsupported(f"a call with arguments that are not handled: {error}") from None

    return apply(args, kwargs) if rule.takes_unions else joins.distribute(t, apply, args, kwargs)


def _call_outside(t: Trace, function: Outside, args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
    value = function.source.value
    if type(value) is types.FunctionType:
        return inlining.inline(t, *inlining.enter(t, function.source, args, kwargs))
    if hasattr(type(value), "_jitmlir_function"):
        plain = t.guards.fetch(function.source, "attribute", "_plain")
        if t.guards.check("identity", function.source)._options.eager - t.mode.eager:
            raise Unsupported(Code.OWN_EAGER.of())
        if any(frame.function.value is plain.value for frame in t.frames):
            routines.require_modest_limit(t)
        return call(t, outside.wrap(t, plain), args, kwargs)
    if parts := outside.partial_parts(t, function):
        return call(t, parts[0], [*parts[1], *args], parts[2] | kwargs)
    method = t.guards.fetch(t.guards.constant(type(value)), "class_attribute", "__call__")
    if type(method.value) is not types.FunctionType:
        callee = _name(value) if hasattr(value, "__name__") else outside.describe(function)
        raise Unsupported(about(value, Code.CALL.of(callee)))
    return call(t, outside.wrap(t, method), [function, *args], kwargs)


def composed_method(owner: AVal, kind: type, name: str) -> Method | None:
    composition = library.find(kind, name).composition
    if composition is None:
        return None

    def inlined(t: Trace, /, *args: AVal, **kwargs: AVal) -> AVal:
        return composed(t, composition, args, kwargs, f"{kind.__name__}.{name}")

    return Method(registry.Rule(inlined), owner, name)


def composed(t: Trace, composition: AVal, args: Sequence[AVal], kwargs: dict[str, AVal], name: str) -> AVal:
    """What the composition refuses, or would raise, is for the real function to deal with."""

    def traced(args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
        return call(t, Outside(t.guards.constant(composition)), args, kwargs)

    cases = (case for union in joins.unions_in((tuple(args), kwargs)) for _, case in union.cases())
    try:
        if any(isinstance(case, Array | Instance) for case in cases):  # so that what they are is constant
            return joins.distribute(t, traced, tuple(args), kwargs)
        return traced(args, kwargs)
    except Unsupported as problem:
        if not library.holds(composition.__code__.co_filename):
            raise
        detail = "" if problem.reason.code is Code.REQUIREMENT else f" ({problem})"
        raise problem.as_part_of(f"{name} with these arguments{detail}") from None


def _composed_or_called(
    t: Trace, function: AVal, composition: AVal, args: Sequence[AVal], kwargs: dict[str, AVal], name: str
) -> AVal:
    restore, frame = joins.checkpoint(t), t.frame
    is_pure = getattr(function, "__module__", None) == "numpy.linalg" and not kwargs
    frame.composing = Lazy(function, *args) if is_pure else None
    try:
        result = composed(t, composition, args, kwargs, name)
        if registry.is_of_labelled_arrays(function) and t.b.location:
            t.spared.setdefault(t.b.location, {})[frame.calling, function] = labelled.overhead(function)
        return result
    except (NeedsConstant, WillRaise):
        raise
    except Unsupported as problem:
        restore()
        return opaque.call(t, function, args, kwargs, problem.reason)
    finally:
        frame.composing = None
