"""The globals, closure variables and attributes that the traced code assigns.

Each is traced as a variable that all frames share, where being unbound means "as it was on entry".
Every exit and safepoint stores those that have changed, so Python never sees a stale one.
"""

from __future__ import annotations

import math
import types
from collections.abc import Iterable

import numpy as np

from jitmlir.support.builds import IS_FREE_THREADED
from jitmlir.support.markers import MISSING, UNBOUND
from jitmlir.support.reasons import Unsupported, WillRaise
from jitmlir.tracing import joins, outside
from jitmlir.tracing.frames import Key
from jitmlir.tracing.guards import Binding, Source
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, Outside, Union


def free_variable(t: Trace, function: Source, name: str, is_global: bool) -> AVal:
    t.free_names.update([] if t.frame.is_in_library else [name])
    binding = outside.binding(t, function, name, is_global)
    found = read(t, binding)
    if found is MISSING and binding.is_global:
        found = outside.bound_to(t, binding._replace(holder=t.guards.constant(function.value.__builtins__)))
    if found is MISSING:
        raise WillRaise(f"{name} is not defined")
    return found


def module_attribute(t: Trace, module: types.ModuleType, name: str) -> AVal:
    t.free_names.update([name] if module not in (np, math) else [])
    if module is np and name in np.__all__:
        getattr(np, name)  # it loads some of its modules only when they are asked for
    found = read(t, Binding(t.guards.constant(vars(module)), name, "item"))
    of_its_class = {member for kind in type(module).__mro__[:-2] for member in vars(kind)}
    is_made = "__getattr__" in of_its_class.union(vars(module)) or hasattr(types.ModuleType, name)
    if (found is MISSING and is_made) or not of_its_class.isdisjoint({name, "__getattribute__"}):
        raise Unsupported(f"{module.__name__}.{name}")
    return t.hints.pin(found, "") if module in (np, math) else found


def read(t: Trace, binding: Binding) -> AVal:
    """A variable's value, or `MISSING`, whichever function, module or object it is reached through."""
    ours = t.shared.find(binding)
    if ours is None:
        value = t.shared.on_entry[binding] = outside.bound_to(t, binding)
        return value

    def current(value: AVal) -> AVal:
        if value is UNBOUND:
            value = t.shared.on_entry[ours] = outside.bound_to(t, ours)
        return value

    def defined(value: AVal) -> AVal:
        if (value := current(value)) is MISSING:
            raise WillRaise(f"{ours.name} is not defined")
        return value

    value = t.shared.values.get(ours, UNBOUND)
    if isinstance(value, Union) and any(case is UNBOUND for _, case in value.cases()):
        return joins.each_case(t, value, defined)
    return current(value)


def load(t: Trace, keys: Iterable[Key]) -> None:
    """Read these before a loop that reads and assigns them, so that no iteration need ask whether it has.

    They are then stored even if nothing assigns them, which without a GIL could undo another thread's write.
    """
    for key in () if IS_FREE_THREADED else keys:
        if isinstance(key, Binding) and key in t.shared.on_entry and key not in t.shared.values:
            is_own = key.how != "attribute" or outside.is_own_attribute(t, Outside(key.holder), key.name)
            if is_own and (value := read(t, key)) is not MISSING:
                t.shared.values[key] = value
