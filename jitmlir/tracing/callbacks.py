"""What machine code calls for a function that has no lowering. A warm start loads this."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from jitmlir.support.location import Location
from jitmlir.support.reasons import Reason
from jitmlir.syntax.callers import with_frames
from jitmlir.tracing.values import AVal, rebuilt


class Slot(NamedTuple):
    """Stands for one of the arrays that compiled code passes. A number travels as an array with no axes."""

    position: int
    kind: type | None  # that of the number


class Callback(NamedTuple):
    """Takes the operands and then the arrays to fill. Gives 0, or 1 if the result is not as was expected."""

    function: Callable[..., Any]
    arguments: AVal
    result: AVal
    reason: Reason
    callers: Sequence[Location]

    @property
    def location(self) -> Location:
        return self.callers[-1]

    def __call__(self, *given: AVal) -> int:
        args, kwargs = filled(self.arguments, given)
        found = with_frames(self.callers, functools.partial(self.function, **kwargs))(*args)
        return 0 if self.result is None or _delivered(found, self.result, given) else 1


def filled(value: AVal, given: Sequence[AVal]) -> AVal:
    if not isinstance(value, Slot):
        return rebuilt(value, lambda item: filled(item, given))
    return given[value.position] if value.kind is None else value.kind(given[value.position][()])


def _delivered(found: AVal, expected: AVal, given: Sequence[AVal]) -> bool:
    if not isinstance(expected, Slot):
        fits = type(found) is type(expected) and len(found) == len(expected)
        return fits and all(_delivered(*pair, given) for pair in zip(found, expected, strict=True))
    target = given[expected.position]
    kind: AVal = expected.kind or np.ndarray
    if type(found) is not kind or np.shape(found) != target.shape:
        return False
    target[...] = found
    return expected.kind is not None or bool(found.dtype == target.dtype)
