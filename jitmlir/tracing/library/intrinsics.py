"""What compositions need that NumPy cannot say. The tracer has a rule for each, so no body here runs."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from jitmlir.tracing import library

#: The default of an argument for which None has a meaning, or is an error.
ABSENT: Any = object


def intrinsic(function: Callable[..., Any]) -> Callable[..., Any]:
    library.INTRINSICS.add(id(function))
    return function


@intrinsic
def while_tracing(helper: Callable[..., Any], *arguments: Any) -> Any:
    """Run a pure function as real Python. The code is specialised for its arguments."""
    raise NotImplementedError


@intrinsic
def constant(value: Any) -> Any:
    """A number, or a nest of sequences of them, for which the code is specialised."""
    raise NotImplementedError


@intrinsic
def likely_shape(a: Any) -> Any:
    """The shape as constants, with guesses for run-time extents. It may only guide a choice of method."""
    raise NotImplementedError


@intrinsic
def has_fixed_shape(a: Any) -> Any:
    raise NotImplementedError


@intrinsic
def stride_sizes(a: Any) -> Any:
    """Constants that rank the axes as their strides do. An axis of length one has None."""
    raise NotImplementedError


@intrinsic
def memory_order(*operands: Any) -> Any:
    """The axes, slowest first, of a ufunc's result for these operands."""
    raise NotImplementedError


@intrinsic
def empty_in_order(shape: Any, dtype: Any, order: Any) -> Any:
    """A new array whose axes lie in memory in this order, slowest first."""
    raise NotImplementedError


@intrinsic
def reindexed(a: Any, shape: Any, axes: Any) -> Any:
    """A view that indexes axis k of `a` by the sum of its own axes `axes[k]`. Bounds are not checked."""
    raise NotImplementedError


@intrinsic
def read_only(a: Any) -> Any:
    raise NotImplementedError
