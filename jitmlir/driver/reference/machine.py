"""Runs a function of the tensor or linalg stage, by each op's own `evaluate`.

It gives values and writes, not floating-point flags, and runs on one thread.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np

from jitmlir.dialects.elementwise import IDENTITIES
from jitmlir.dialects.expansion import ELEMENTWISE
from jitmlir.dialects.linalg import Generic
from jitmlir.driver.reference import buffers
from jitmlir.driver.reference.buffers import Array, Buffer
from jitmlir.ir import affine, maps, verifier
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.kinds import Jump, NotInterpretable
from jitmlir.ir.maps import Access

#: These bound one run to a few seconds, and a few hundred megabytes for each value.
_MOST_OPS, _MOST_ELEMENTS = 1_000_000, 1 << 25


class Outcome(NamedTuple):
    exit: int
    results: list[Array]  # what the exit hands over
    arguments: list[Array]  # the arrays among them, as the function left them
    rounding: float  # one rounding of the largest sum of magnitudes, which is what cancellation exposes


class _Left(Exception):
    def __init__(self, op: Op, values: Sequence[Any]) -> None:
        self.op, self.values = op, values


def interpret(function: Op, arguments: Sequence[Any]) -> Outcome:
    """Run a function on copies of its arguments."""
    pairs = list(zip(function.body.args, arguments, strict=True))
    copies = buffers.copies([argument for value, argument in pairs if value.type.kind == "memref"])
    unused, machine, left = iter(copies), _Machine(), _Left(function, ())
    given = [next(unused) if value.type.kind == "memref" else value.dtype.type(x) for value, x in pairs]
    try:
        with np.errstate(all="ignore"):
            function.kind.evaluate(machine, function, *given)
    except _Left as exit_:
        left = exit_
    results = [_contents(value) for value in left.values]
    return Outcome(left.op.attrs["exit"], results, [one.array() for one in copies], machine.rounding)


def _contents(value: Any) -> Array:
    if not isinstance(value, Buffer):
        return np.asarray(value)
    is_null = not value.memory.size and 0 not in value.shape
    return np.empty(0) if is_null else value.array()


class _Machine:
    """What the ops' own evaluations run on.

    A tensor is an ndarray. So is a scalar inside a nest, which has an axis for each dimension.
    """

    def __init__(self) -> None:
        self.values: dict[Value, Any] = {}
        self.extents: tuple[int, ...] = ()  # of the nest that is running
        self.ops_run, self.rounding = 0, 0.0

    # Indices and memory

    def number(self, expr: Extent) -> int:
        """Its value where every dimension is 0."""
        if isinstance(expr, int):
            return expr
        return expr.constant + sum(int(self.values[s]) * factor for s, factor in expr.terms if s.number >= 0)

    def shape(self, extents: Index) -> tuple[int, ...]:
        return tuple(max(self.number(extent), 0) for extent in extents)

    def grid_shape(self, extents: Index) -> tuple[int, ...]:
        shape = self.shape(extents)
        if math.prod(shape) > _MOST_ELEMENTS:
            raise NotInterpretable(f"it works on more than {_MOST_ELEMENTS:,} elements at once")
        return shape

    def grid(self, expr: Extent, shape: tuple[int, ...]) -> Any:
        """Its value at every position, with length one along the axes that it does not depend on."""
        total: Any = np.int64((self.number(expr) + 2**63) % 2**64 - 2**63)
        for dim, factor in maps.dim_terms(expr):
            total = total + factor * np.arange(shape[dim]).reshape(-1, *[1] * (len(shape) - dim - 1))
        return total

    def origin(self, access: Access) -> int:
        buffer: Buffer = self.values[access.base]
        steps = zip(access.index, buffer.strides, strict=True)
        return buffer.offset + sum(self.number(expr) * stride for expr, stride in steps)

    def view(self, access: Access, extents: Index) -> Array:
        buffer: Buffer = self.values[access.base]
        shape = self.shape(extents)
        steps = list(zip(access.index, buffer.strides, strict=True))
        strides = tuple(
            sum(affine.coefficient(expr, dim) * stride for expr, stride in steps)
            for dim in maps.DIMS[: len(shape)]
        )
        return Buffer(buffer.memory, self.origin(access), buffer.dtype, shape, strides).array()

    def layout(self, value: Value) -> tuple[Any, tuple[int, ...], tuple[int, ...]]:
        strides = tuple(self.number(stride) * value.dtype.itemsize for stride in value.type.strides)
        return value.dtype, self.shape(value.shape), strides

    def allocate(self, value: Value, is_zeroed: bool) -> Buffer:
        return buffers.allocate(*self.layout(value), is_zeroed)

    def reinterpret(self, value: Value, first: Access | None) -> Buffer:
        if first is None:
            return Buffer(np.empty(0, np.uint8), 0, *self.layout(value))
        return Buffer(self.values[first.base].memory, self.origin(first), *self.layout(value))

    # Ops

    def region(self, region: Region, arguments: Sequence[Any]) -> Jump:
        self.values.update(zip(region.args, arguments, strict=True))
        self.ops_run += len(region.ops)
        if self.ops_run > _MOST_OPS:
            raise NotInterpretable(f"it runs more than {_MOST_OPS:,} ops")
        for op in region.ops:
            if jump := self.run(op):
                return jump
        raise verifier.InvalidIR("a region ends without a jump")

    def run(self, op: Op) -> Jump | None:
        """Gives the jump by which control leaves the op, unless it goes on to the next."""
        is_tensor = bool(op.results) and op.result.type.kind == "tensor"
        shape = self.grid_shape(op.result.shape) if is_tensor else ()
        if 0 in shape:
            self.values[op.result] = np.empty(shape, op.result.dtype)
            return None
        found = op.kind.evaluate(self, op, *(self.values[value] for value in op.operands))
        if isinstance(found, Jump):
            if found.to is not op:
                return found
            self.values.update(zip(op.results, found.values, strict=True))
        elif isinstance(found, Buffer):
            self.values[op.result] = found
        elif op.results:
            elements = _converted(found, op.result)
            self.values[op.result] = np.broadcast_to(elements, shape) if is_tensor else elements[()]
        return None

    def leave(self, op: Op, values: Sequence[Any]) -> NoReturn:
        raise _Left(op, values)

    def reduce(self, combiner: str, terms: Array, axes: Sequence[int]) -> Any:
        ufunc: Any = ELEMENTWISE[combiner].reference
        dtype, axes = terms.dtype, tuple(axes)
        start = np.asarray(IDENTITIES[combiner](dtype)).astype(dtype)[()]
        if combiner != "np.add" or dtype.kind not in "fc":
            return ufunc.reduce(terms, axes, dtype, keepdims=True, initial=start)
        magnitudes = np.asarray(np.abs(terms).sum(axes, np.float64))
        largest = magnitudes.max(initial=0, where=np.isfinite(magnitudes))
        self.rounding = max(self.rounding, float(largest) * float(np.finfo(dtype).eps))
        return terms.sum(axes, np.result_type(dtype, np.float64), keepdims=True).astype(dtype)

    def nest(self, op: Op) -> None:
        generic = Generic.of(op)
        extents = self.extents = self.grid_shape(generic.extents)
        is_empty = 0 in extents

        def without(dims: Sequence[int]) -> tuple[int, ...]:
            return tuple(1 if dim in dims else extent for dim, extent in enumerate(extents))

        for access, value in () if is_empty else generic.inputs.items():
            repeated = set(range(len(extents))) - maps.dims_in(access.index)
            self.values[value] = self.view(access, without([*repeated])).copy()
        for inner in () if is_empty else generic.body:
            self.run(inner)
        for output in generic.outputs:
            elements = output.value.dtype.type(0) if is_empty else self.values[output.value]
            elements, reduced = np.broadcast_to(elements, extents), generic.reduced_dims(output)
            if output.combiner:
                elements = self.reduce(output.combiner, elements, reduced)
            self.view(output.access, without(reduced))[...] = elements
        self.ops_run, self.extents = self.ops_run + len(generic.body), ()


def _converted(elements: Any, value: Value) -> Array:
    array = np.asarray(elements)
    drops_imaginary = array.dtype.kind == "c" and value.dtype.kind not in "bc"  # of which NumPy warns
    return (array.real if drops_imaginary else array).astype(value.dtype, copy=False)
