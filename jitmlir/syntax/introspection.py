"""Which functions may look among their caller's variables, as pandas' `query` does."""

from __future__ import annotations

import types
from typing import Any

import numpy as np

from jitmlir.support.ownership import is_users
from jitmlir.syntax import rewriting

PACKAGES_THAT_NEVER_LOOK = {"builtins", "numpy", "scipy", "matplotlib", "math", "time", "random", "logging"}

#: A function of the user's that has none of these among its names or keywords sees no frame but its own.
_WAYS_UP = {"_getframe", "currentframe", "f_back", "f_locals", "inspect", "traceback", "level", "depth"}
_WAYS_UP |= {"breakpoint", "set_trace", "embed"}


def package_of(value: Any) -> str | None:
    if isinstance(value, types.ModuleType):
        return str(vars(value).get("__name__")).partition(".")[0]
    is_plain = type(value) in (type, types.FunctionType, types.BuiltinFunctionType, np.ufunc, type(np.sum))
    return str(getattr(value, "__module__", "numpy")).partition(".")[0] if is_plain else None


def may_look_up(function: types.FunctionType, seen: set[types.CodeType]) -> bool:
    """By its own code, and by that of the user's functions which it names."""
    codes = [function.__code__]
    for code in codes:
        codes += rewriting.nested_code(code)
        keywords = (name for names in code.co_consts if type(names) is tuple for name in names)
        if not _WAYS_UP.isdisjoint([*code.co_names, *(name for name in keywords if type(name) is str)]):
            return True
    seen.add(function.__code__)
    named = (function.__globals__.get(name) for code in codes for name in code.co_names)
    helpers = (one for one in named if type(one) is types.FunctionType and is_users(one.__code__.co_filename))
    return any(helper.__code__ not in seen and may_look_up(helper, seen) for helper in helpers)
