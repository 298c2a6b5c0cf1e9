"""What a function does to whole arrays, as a graph. An operand is a formula or a number."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

Shape = tuple[int, ...]

_MOST_DEPTH = 300
_numbers = itertools.count()


class Formula:
    def __init__(self, shape: Shape, dtype: np.dtype[Any], operands: Sequence[Any]) -> None:
        self.shape, self.dtype = shape, dtype
        self.inputs: list[Formula] = [one for one in operands if isinstance(one, Formula)]
        self.number = next(_numbers)  # which is larger than those of its inputs
        self.depth: int = 1 + max((one.depth for one in self.inputs), default=0)
        #: How many times on the way here the blocks have had to be handed to Dask.
        self.level: int = max((one.level for one in self.inputs), default=0)
        if self.depth > _MOST_DEPTH:
            raise TypeError("the formula is too long")


class Source(Formula):
    """A Dask array or an ndarray."""

    def __init__(self, array: Any) -> None:
        super().__init__(array.shape, array.dtype, ())
        self.array = array


class Map(Formula):
    """An elementwise call."""

    def __init__(self, function: Callable[..., Any], args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        def empty(one: Any) -> Any:
            return np.empty(0, one.dtype) if isinstance(one, Formula) else one

        operands = (*args, *kwargs.values())
        with np.errstate(all="ignore"):
            dtype = function(*map(empty, args), **{k: empty(v) for k, v in kwargs.items()}).dtype
        shape = np.broadcast_shapes(*(one.shape for one in operands if isinstance(one, Formula)))
        super().__init__(shape, dtype, operands)
        self.function, self.args, self.kwargs = function, args, kwargs


class Shift(Formula):
    """Its element `i` is its input's `i + offsets`: a slice, or a roll if it `wraps`."""

    def __init__(self, operand: Formula, offsets: Shape, shape: Shape, wraps: bool) -> None:
        super().__init__(shape, operand.dtype, [operand])
        self.offsets, self.wraps = offsets, wraps


class Partial(Formula):
    """Each block's own reduction. Its shape is that of its input, and its array has an element a block."""

    def __init__(self, function: Callable[..., Any], operand: Formula, axes: Shape) -> None:
        dtype = function(np.ones((1,) * len(operand.shape), operand.dtype), axes, keepdims=True).dtype
        super().__init__(operand.shape, dtype, [operand])
        self.function, self.axes = function, axes


class Delegated(Formula):
    """What Dask does itself: `function` takes the `dask.array` module, and the inputs as Dask arrays."""

    def __init__(
        self, function: Callable[..., Any], inputs: Sequence[Formula], shape: Shape, dtype: np.dtype[Any]
    ) -> None:
        super().__init__(shape, dtype, inputs)
        self.function = function
        self.level += any(not isinstance(one, Source) for one in inputs)
