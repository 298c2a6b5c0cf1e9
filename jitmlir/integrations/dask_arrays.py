"""Calls on Dask arrays: an elementwise function becomes one lazy task for each block of each result."""

from __future__ import annotations

import functools
import linecache
import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from jitmlir.dispatch.specialisations import Specialisations
from jitmlir.driver.options import Choices, checked
from jitmlir.errors import FallbackError
from jitmlir.function import Compiled
from jitmlir.integrations.formulas import Formula, Listing
from jitmlir.support.reasons import Unsupported

#: With these, a function could tell a stand-in from a Dask array.
_INSPECTORS = ("isinstance", "type", "hasattr", "getattr")

#: What tracing a function, or running it on formulas, raises if it does anything else.
_NOT_ELEMENTWISE = (Unsupported, FallbackError, TypeError, AttributeError, ValueError, ArithmeticError)


def intercept(
    lazy: type, versions: Specialisations, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Callable[..., Any] | None:
    kinds = set(map(type, (*args, *kwargs.values())))
    if Formula in kinds:  # this is a helper of the function being recorded
        return versions.plain
    if lazy in kinds and (result := _in_blocks(lazy, versions, args, kwargs)) is not None:
        return lambda *args, **kwargs: result
    return None


def _in_blocks(lazy: type, versions: Specialisations, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """The call's result, or None. Numbers from outside are read now, as Dask would read them."""

    def replaced(stand_in: Callable[[Any], Any]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        values = [stand_in(v) if type(v) is lazy else v for v in (*args, *kwargs.values())]
        return tuple(values[: len(args)]), dict(zip(kwargs, values[len(args) :], strict=True))

    try:
        # What can be traced has no side effects, so it may be tried and then run again.
        compilation = versions.compilation(versions.plain, *replaced(_without_memory))
        traced = compilation.trace()
        if traced.writes_outside or traced.stored or not compilation.t.free_names.isdisjoint(_INSPECTORS):
            return None
        positional, keywords = replaced(Formula.of_array)
        result = versions.plain(*positional, **keywords)
    except _NOT_ELEMENTWISE:
        return None
    formulas = result if type(result) is tuple else (result,)
    if not all(type(formula) is Formula for formula in formulas):
        return None
    arrays = tuple(_lazily(formula, versions.unit.options.choices()) for formula in formulas)
    return arrays if type(result) is tuple else arrays[0]


def _without_memory(array: Any) -> Any:
    if type(array._meta) is not np.ndarray or math.isnan(array.size):
        raise TypeError("the blocks are not ndarrays of known shapes")
    return np.broadcast_to(np.zeros((), array.dtype), array.shape)


def _lazily(formula: Formula, choices: Choices) -> Any:
    listing = Listing(formula)
    if not listing.lines:
        return listing.arrays[0]
    source, functions = listing.source(), tuple(listing.functions)
    task = functools.partial(jitmlir_block, source, functions, choices, listing.numbers)
    return sys.modules["dask.array.core"].elemwise(task, *listing.arrays, dtype=formula.dtype)


def jitmlir_block(
    source: str, functions: tuple[Any, ...], choices: Choices, numbers: list[Any], *blocks: Any
) -> Any:
    """Dask names the tasks after this function."""
    # A block that has come over the network may lie at any offset in its message.
    aligned = (b if type(b) is not np.ndarray or b.flags.aligned else b.copy("K") for b in blocks)
    return _kernel(source, functions, choices)(*aligned, *numbers)


@functools.lru_cache(maxsize=256)
def _kernel(source: str, functions: tuple[Any, ...], choices: Choices) -> Callable[..., Any]:
    namespace = {f"f{n}": function for n, function in enumerate(functions)}
    filename = f"<jitmlir block {hash(source):x}>"
    linecache.cache[filename] = (len(source), None, source.splitlines(keepends=True), filename)
    exec(compile(source, filename, "exec", dont_inherit=True), namespace)
    return Compiled(namespace["block"], checked(*choices))
