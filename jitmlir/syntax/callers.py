"""Frames that stand for the user's lines, so that tracebacks and warnings point at those."""

from __future__ import annotations

import ast
import builtins
import functools
from collections.abc import Callable, Sequence
from types import CodeType, FunctionType
from typing import Any

from jitmlir.support.location import Location
from jitmlir.support.recipes import noted
from jitmlir.syntax import rewriting


@functools.lru_cache(maxsize=256)
def _caller_at(location: Location) -> Callable[..., Any]:
    # It has no columns, so that a traceback underlines nothing.
    line = ast.Pass(lineno=location.lineno, end_lineno=location.lineno, col_offset=-1, end_col_offset=-1)
    node = rewriting.definition(
        location.function, ["function"], rewriting.quote("return function(*rest)"), line
    )
    node.args.vararg = ast.copy_location(ast.arg("rest"), line)
    file = compile("", location.filename, "exec", dont_inherit=True)
    return FunctionType(rewriting.compile_function(node, file), {"__builtins__": builtins})


def is_a_stand_in(code: CodeType) -> bool:
    return code.co_varnames == ("function", "rest") and not code.co_names


def with_frames(
    locations: Sequence[Location],
    function: Callable[..., Any] | None,
    namespace: dict[str, Any] | None = None,
) -> Callable[..., Any]:
    """The function, as if called from the user's lines, outermost first, so that a traceback shows them.

    With no function, that is the first argument. `namespace` is the globals of the innermost line.
    """
    chain = [*map(_caller_at, locations), *([] if function is None else [function])]
    if namespace is not None:
        chain[len(locations) - 1] = FunctionType(chain[len(locations) - 1].__code__, namespace)
    return noted(functools.partial(chain[0], *chain[1:]), with_frames, locations, function, namespace)


def called_from(locations: Sequence[Location], function: Callable[..., Any]) -> Callable[..., Any]:
    """`with_frames`, put off until a call that may never come."""
    return functools.partial(call_from, locations, function)


def call_from(locations: Sequence[Location], function: Callable[..., Any], /, *arguments: Any) -> Any:
    return with_frames(locations, function)(*arguments)
