"""Calls into Python from a compiled loop, for an operation that has no rule.

func.safepoint ...              // store the shared variables
%result = py.call ...           // from a frame that stands for the user's line
%changed = func.safepoint       // check again what has been read from outside
func.exit_if %changed, ...      // Python goes on from here, with the result
"""

from __future__ import annotations

import ast
import functools
import operator
import time
import types
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from jitmlir.support.ownership import is_users
from jitmlir.support.reasons import NeedsConstant, Reason, TooLarge, Unsupported, WillRaise
from jitmlir.syntax.callers import with_frames
from jitmlir.syntax.introspection import PACKAGES_THAT_NEVER_LOOK, may_look_up
from jitmlir.tracing import exits, safepoints
from jitmlir.tracing.objects import api, boxing, containers, instances
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Array, AVal, Method, Opaque, Outside, Rows, Symbolic, Unread, class_of

#: Only these are called, since the frame that they are called from has none of the user's variables.
_PACKAGES = PACKAGES_THAT_NEVER_LOOK | {
    *("io", "os", "posix", "sys", "json", "csv", "pathlib", "datetime", "re", "statistics", "cmath"),
    *("operator", "collections", "itertools", "functools", "heapq", "bisect", "copy", "queue", "thread"),
    *("tqdm", "pandas", "sklearn", "h5py"),
}

#: Each of these looks at its caller, moves an array's memory, or changes what becomes of warnings.
_NEVER_CALLED = {
    *("locals", "vars", "dir", "eval", "exec", "super", "breakpoint", "query", "bmat", "_getframe"),
    *("exc_info", "exception", "settrace", "setprofile", "fork", "getrefcount"),
    *("resize", "setflags", "errstate", "seterr", "seterrcall"),
}

_RESULTS: dict[Any, type] = {
    **{kind: kind for kind in (bool, int, float, str)},
    **dict.fromkeys((repr, format, str.format), str),
    **dict.fromkeys((time.time, time.perf_counter, time.monotonic, time.process_time), float),
    len: int,
}

_OPERATORS = "_operator"


def or_else(
    t: Trace,
    node: ast.AST,
    compiled: Callable[[], AVal],
    function: AVal,
    args: Sequence[AVal],
    kwargs: Mapping[str, AVal] = {},
) -> AVal:
    """`compiled()`, or else a call to the function, which does the same. The result stands for the node."""
    if not (t.loops_open and t.may_call_python and t.lessons.calls_python and _is_in_users_code(t)):
        return compiled()
    site = t.site(node), function is bool
    if site not in t.lessons.real:
        before = len(t.b.ops), t.statements, t.heap.mutations
        try:
            return compiled()
        except Unsupported as problem:
            if any(isinstance(one, Rows) for one in (getattr(function, "receiver", None), *args)):
                raise
            if isinstance(problem, WillRaise | TooLarge) or not _is_fit(t, function, args):
                raise
            if _python_function(function) and not _is_users(t, _python_function(function)):
                problem.remedy = frozenset()  # a library's own containers are its own affair
            t.lessons.reasons[site] = problem.reason
            has_begun = before != (len(t.b.ops), t.statements, t.heap.mutations)
            if has_begun or problem.remedy - t.lessons.real or isinstance(problem, NeedsConstant):
                problem.last_resort = problem.last_resort or site
                raise
    return _call(t, node, function, args, kwargs, t.lessons.reasons[site])


def _python_function(function: AVal) -> types.FunctionType | None:
    function = function.function if isinstance(function, Method) else function
    real = function.source.value if isinstance(function, Outside) else function
    real = real._plain if hasattr(type(real), "_jitmlir_function") else real
    return real if type(real) is types.FunctionType else None


def _is_users(t: Trace, function: Any) -> bool:
    is_beside_it = function.__globals__ is t.frames[0].function.value.__globals__
    return is_beside_it or is_users(function.__code__.co_filename)


def _is_in_users_code(t: Trace) -> bool:
    return not t.frame.is_in_library and _is_users(t, t.frame.function.value)


def _is_trusted(subject: object) -> bool:
    owner = getattr(subject, "__self__", None)
    module = getattr(subject, "__module__", None) or type(subject if owner is None else owner).__module__
    return str(module).lstrip("_").partition(".")[0] in _PACKAGES


def _is_fit(t: Trace, function: AVal, args: Sequence[AVal]) -> bool:
    """Whether a call is safe, and likely to be better than leaving the loop to Python."""
    if any(frame.handling for frame in t.frames) and function not in (print, str.format):
        return False  # it may ask for the exception
    if function is getattr or function is setattr:
        kind = class_of(args[0]) or (np.ndarray if isinstance(args[0], Array) else type(args[0]))
        is_known = isinstance(args[0], Opaque) or (
            kind in (str, np.ndarray) if function is getattr else False
        )
        return args[1] not in _NEVER_CALLED and (is_known or (kind is not np.ndarray and _is_trusted(kind)))
    if getattr(function, "__module__", None) == _OPERATORS:  # whose result would keep arrays from compiling
        is_store = function is operator.setitem
        return not any(
            isinstance(one, Array) or instances.is_instance(one) for one in args[is_store:][: 2 - is_store]
        )
    if (plain := _python_function(function)) and _is_users(t, plain):
        # Its own array work would be left to NumPy, so this is only for what may be rare.
        is_recursive = any(frame.function.value is plain for frame in t.frames)  # and would use up C stack
        return t.conditions > 0 and not is_recursive and not may_look_up(plain, set())
    if isinstance(function, Method) and not plain:
        return function.name not in _NEVER_CALLED and not instances.is_instance(function.receiver)
    subject = plain or (function.source.value if isinstance(function, Outside) else function)
    is_plain = not isinstance(subject, Symbolic) and getattr(subject, "__name__", None) not in _NEVER_CALLED
    return isinstance(function, Opaque) or (is_plain and _is_trusted(subject))


def _with_options(names: tuple[str, ...], function: Callable[..., Any], *values: Any) -> Callable[..., Any]:
    return functools.partial(function, **dict(zip(names, values, strict=True)))


def _leave_to_run_time(t: Trace, given: Sequence[AVal]) -> None:
    """What a function of the user's is given, it is likely to change."""
    classes = {
        (class_of(one), None) for one in given if isinstance(one, Outside) and instances.is_instance(one)
    }
    if news := (classes | containers.remedy(t, *given)) - t.lessons.real:
        raise Unsupported("an object that a call may change").unless_real(news)


def _call(
    t: Trace, node: ast.AST, function: AVal, args: Sequence[AVal], kwargs: Mapping[str, AVal], reason: Reason
) -> AVal:
    is_users = (plain := _python_function(function)) and _is_users(t, plain)
    if is_users:
        _leave_to_run_time(t, [getattr(function, "receiver", None), *args, *kwargs.values()])
    callee, *operands = (boxing.box(t, one) for one in (function, *args))
    if kwargs:
        options = [boxing.box(t, one) for one in kwargs.values()]
        callee = api.apply(t, _with_options, api.constant(t, tuple(kwargs)), callee, *options)
    namespace = t.guards.check("identity", t.guards.fetch(t.frame.function, "__globals__"))
    caller = with_frames(exits.callers(t), None, namespace)
    safepoints.publish(t, is_checked=True)
    given = api.try_to_apply(t, caller, callee, *operands, touches="everything")
    with exits.when(t, api.is_null(t, given)):
        error = api.take_error(t)
        if t.tries:
            with exits.when(t, t.b.negated(safepoints.has_changed(t))):
                exits.throw(t, error)
        exits.throw(t, error, stores=False, has_frames=True)
    is_text = function is operator.mod and type(args[0]) is str
    kind = str if is_text else next((kind for known, kind in _RESULTS.items() if known is function), None)
    result = Unread(given, t.lessons.profile(t.lessons.guess(kind))) if kind else Opaque(given, None)
    t.frame.evaluated.append((node, result))
    exits.resume_if(t, safepoints.has_changed(t), mispredicts="call")
    for one in (*args, *kwargs.values()) if is_users else ():
        if isinstance(one, Array) and one.whole is True:
            boxing.leave_if_reshaped(t, one)
    t.python_calls[reason, exits.callers(t)[-1]] = None
    return result
