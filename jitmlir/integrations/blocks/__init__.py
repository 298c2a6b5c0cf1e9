"""Calls on Dask arrays, which become lazy tasks that each run one kernel on a block.

`recording` runs the function on stand-ins, which gives `formulas`. `planning` divides those into stages
and finds their halos, `chunks` feeds a stage its blocks, and `kernels` writes and runs its code.
"""

from __future__ import annotations

from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np

from jitmlir.dispatch.specialisations import Specialisations
from jitmlir.errors import FallbackError
from jitmlir.integrations.blocks.formulas import Source
from jitmlir.integrations.blocks.planning import Plan
from jitmlir.integrations.blocks.recording import StandIn
from jitmlir.support.reasons import Unsupported

#: With these, a function could tell a stand-in from a Dask array.
_INSPECTORS = ("isinstance", "type", "hasattr", "getattr")

#: What tracing a function, or running it on stand-ins, raises if it does anything else.
_REFUSALS = (Unsupported, FallbackError, TypeError, AttributeError, ValueError, ArithmeticError, IndexError)


def intercept(
    da: ModuleType, versions: Specialisations, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[..., Any] | None:
    kinds = set(map(type, (*args, *kwargs.values())))
    if StandIn in kinds:  # this is a helper of the function being recorded
        return versions.plain
    if da.Array in kinds and (result := _in_blocks(da, versions, args, kwargs)) is not None:
        return lambda *args, **kwargs: result
    return None


def _in_blocks(
    da: ModuleType, versions: Specialisations, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """The call's result, or None. Numbers from outside are read now, as Dask would read them."""

    def replaced(stand_in: Callable[[Any], Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        made = {id(v): stand_in(v) for v in (*args, *kwargs.values()) if type(v) is da.Array}
        return tuple(made.get(id(v), v) for v in args), {k: made.get(id(v), v) for k, v in kwargs.items()}

    def without_memory(array: Any) -> Any:
        if type(da.utils.meta_from_array(array)) is not np.ndarray or np.isnan(array.shape).any():
            raise TypeError("the blocks are not ndarrays of known shapes")
        return np.broadcast_to(np.zeros((), array.dtype), array.shape)

    try:
        # What can be traced has no side effects, so it may be tried and then run again.
        compilation = versions.compilation(versions.plain, *replaced(without_memory))
        traced = compilation.trace()
        if traced.writes_outside or traced.stored or not compilation.t.free_names.isdisjoint(_INSPECTORS):
            return None
        if compilation.t.has_handlers:  # one could catch a stand-in's refusal
            return None
        positional, keywords = replaced(lambda array: StandIn(Source(array)))
        result = versions.plain(*positional, **keywords)
    except _REFUSALS:
        return None
    results = result if type(result) is tuple else (result,)
    if not all(type(one) is StandIn for one in results):
        return None
    plan = Plan(da, [one._formula for one in results], versions.unit.options.choices())
    # A Dask array can be assigned to, so only one stand-in gives each.
    arrays = {id(one): plan.array(one._formula) for one in results}
    arrays.update({id(one): arrays[id(one)].copy() for one in results if one._is_copy})
    return tuple(arrays[id(one)] for one in results) if type(result) is tuple else arrays[id(result)]
