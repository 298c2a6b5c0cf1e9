"""The globals and closure variables that the outermost function assigns.

Each is traced as a variable of that function's frame, where being unbound means "as it was on entry".
Every exit and safepoint stores those that have changed, so Python never sees a stale one.
"""

from __future__ import annotations

import math
import types
from collections.abc import Iterable

import numpy as np

from jitmlir.support.markers import MISSING, UNBOUND
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.tracing import joins, outside
from jitmlir.tracing.guards import Binding, Source
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Union


def declare(t: Trace) -> None:
    """Call on entering the outermost function."""
    frame = t.frame
    for name in sorted(frame.definition.shared):
        if name.startswith("__") and not name.endswith("__"):
            raise Unsupported("a private variable, whose name is mangled")
        t.shared.bindings[name] = outside.binding(t, frame.function, name, name in frame.definition.globals)


def free_variable(t: Trace, function: Source, name: str, is_global: bool) -> AVal:
    t.free_names.add(name)
    binding = outside.binding(t, function, name, is_global)
    found = _read(t, binding)
    if found is MISSING and binding.is_global:
        found = outside.bound_to(t, binding._replace(holder=t.guards.constant(function.value.__builtins__)))
    if found is MISSING:
        raise WillRaise(f"{name} is not defined")
    return found


def module_attribute(t: Trace, module: types.ModuleType, name: str) -> AVal:
    t.free_names.update([name] if module not in (np, math) else [])
    found = _read(t, Binding(t.guards.constant(vars(module)), name, True))
    if found is MISSING and "__getattr__" in vars(module):
        raise Unsupported(f"{module.__name__}.{name}")
    return t.hints.pin(found, "") if module in (np, math) else found


def _read(t: Trace, binding: Binding) -> AVal:
    """A global or a closure variable, or `MISSING`, whichever function or module it is reached through."""
    name = binding.name
    if not t.shared.includes(binding):
        return outside.bound_to(t, binding)

    def current(value: AVal) -> AVal:
        if value is UNBOUND:
            value = t.shared.on_entry[name] = outside.bound_to(t, t.shared.bindings[name])
        return value

    def defined(value: AVal) -> AVal:
        if (value := current(value)) is MISSING:
            raise WillRaise(f"{name} is not defined")
        return value

    value = t.frames[0].variables.get(name, UNBOUND)
    if isinstance(value, Union) and any(case is UNBOUND for _, case in value.cases()):
        return joins.each_case(t, value, defined)
    return current(value)


def load(t: Trace, names: Iterable[str]) -> None:
    """Read these before a loop that assigns them, so that each iteration need not ask whether it has."""
    for name in sorted(names) if t.frame is t.frames[0] else ():
        is_unread = name in t.shared.bindings and t.frame.variables.get(name, UNBOUND) is UNBOUND
        if is_unread and (value := _read(t, t.shared.bindings[name])) is not MISSING:
            t.frame.variables[name] = value
