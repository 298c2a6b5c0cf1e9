"""Values that must be known while tracing, and the functions that can be run on them then."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import outside, registry
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import AVal, attempt, children, is_concrete, python_type, rebuilt

#: Functions with no effects and an immutable or fresh result, which may run while tracing.
for _function in (
    *(str, repr, slice, ord, chr),
    *(
        np.dtype,
        np.finfo,
        np.iinfo,
        np.promote_types,
        np.issubdtype,
        np.can_cast,
        np.broadcast_shapes,
        np.timedelta64,
    ),
    *(function for function in vars(math).values() if callable(function)),
):
    registry.entry(_function).is_folded = True


def constant(t: Trace, value: AVal, purpose: str) -> AVal:
    """A number, or a nest of containers of them, as known now."""
    value = rebuilt(t.hints.pin(outside.opened(t, value), purpose), lambda item: constant(t, item, purpose))
    if not is_concrete(value):
        raise Unsupported(outside.unfit("{} as " + purpose, value))
    return value


def _has_tuple_subclass(t: Trace, value: AVal) -> bool:
    if outside.is_sequence(value) and python_type(value) not in (tuple, list):
        return True
    return any(_has_tuple_subclass(t, child) for child in children(outside.opened(t, value)))


def require_steady_text(value: AVal) -> None:
    if isinstance(value, np.generic):
        raise Unsupported("the text of a NumPy scalar, which depends on the print options")
    for child in children(value):
        require_steady_text(child)


def fold(t: Trace, function: AVal, args: Sequence[AVal], kwargs: dict[str, AVal]) -> AVal:
    given = tuple(args), kwargs
    args, kwargs = constant(t, given, f"an argument of {function.__name__}")
    result = attempt(function, *args, **kwargs)
    if isinstance(result, str | list) and _has_tuple_subclass(t, given):  # whose constant is a plain tuple
        raise Unsupported(f"a named tuple as an argument of {function.__name__}")
    if function in (str, repr):
        require_steady_text(args)
    return t.heap.add(result) if isinstance(result, list | dict) else result
