"""Appends ops to a block."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from jitmlir.ir import affine, maps, types
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.types import INDEX, DType, Type
from jitmlir.support.location import Location


class Builder:
    def __init__(self, ops: list[Op] | None = None, location: Location | None = None) -> None:
        self.ops: list[Op] = [] if ops is None else ops
        self.location = location
        self.symbols: dict[tuple[Any, ...], Extent] = {}  # those in scope, by what they stand for

    def add(
        self, name: str, operands: Iterable[Value] = (), regions: Sequence[Region] = (), **attrs: Any
    ) -> Op:
        """Append an op that has no result yet."""
        op = Op(name, operands, (), attrs, regions, self.location)
        self.ops.append(op)
        return op

    def value(self, name: str, operands: Iterable[Value], type_: Type, **attrs: Any) -> Value:
        op = Op(name, operands, (type_,), attrs, (), self.location)
        self.ops.append(op)
        return op.results[0]

    @contextmanager
    def inside(self, ops: list[Op]) -> Iterator[None]:
        outer = self.ops, self.symbols
        self.ops, self.symbols = ops, dict(self.symbols)
        try:
            yield
        finally:
            self.ops, self.symbols = outer

    def constant(self, number: Any, type_: Type) -> Value:
        kind = type_.dtype.kind
        number = (
            type_.dtype.type(number).item() if kind in "fc" else bool(number) if kind == "b" else int(number)
        )
        return self.value("arith.constant", (), type_, value=number)

    def apply(self, expr: Extent) -> Value:
        """An affine expression as a value."""
        if isinstance(expr, int):
            return self.constant(expr, INDEX)
        return self.value("affine.apply", (), INDEX, expr=expr)

    def symbol(self, value: Value, lower: Index = (), upper: Index = ()) -> Extent:
        """A value as an affine expression. Passes may replace `value`, but never a symbol."""
        symbol = self.value("affine.symbol", (value,), INDEX)
        symbol.lower, symbol.upper = lower, upper
        return affine.of(symbol)

    def derived(self, name: str, left: Extent, right: Extent, lower: Index, upper: Index) -> Extent:
        """A non-linear function of two extents. Asking twice gives one symbol, so shapes compare equal."""
        key = (name, left, right)
        if key not in self.symbols:
            self.symbols[key] = self.symbol(
                self.value(name, (self.apply(left), self.apply(right)), INDEX), lower, upper
            )
        return self.symbols[key]

    def minimum(self, left: Extent, right: Extent) -> Extent:
        if affine.never_negative(right - left):
            return left
        if affine.never_negative(left - right):
            return right
        floors = [bound for bound in map(affine.least, (left, right)) if bound is not None]
        return self.derived(
            "arith.minsi", left, right, (min(floors),) if len(floors) == 2 else (), (left, right)
        )

    def maximum(self, left: Extent, right: Extent) -> Extent:
        if affine.never_negative(right - left):
            return right
        if affine.never_negative(left - right):
            return left
        limits = [bound for bound in map(affine.greatest, (left, right)) if bound is not None]
        return self.derived(
            "arith.maxsi", left, right, (left, right), (max(limits),) if len(limits) == 2 else ()
        )

    def multiply(self, left: Extent, right: Extent) -> Extent:
        linear = affine.product(left, right)
        if linear is not None:
            return linear
        product = self.derived("arith.muli", left, right, *affine.product_bounds(left, right))
        if any(symbol.typical for symbol in affine.symbols((left, right))):
            affine.symbols([product])[0].typical = maps.volume((left, right))
        return product

    def divide(self, numerator: Extent, divisor: int) -> Extent:
        """Floor division of a non-negative number by a positive one."""
        if isinstance(numerator, int):
            return numerator // divisor
        if divisor == 1:
            return numerator
        limit = affine.greatest(numerator)
        upper = (numerator,) if limit is None else (limit // divisor, numerator)
        return self.derived("arith.divui", numerator, divisor, (0,), upper)

    def alloc(self, dtype: DType, shape: Index, order: Sequence[int] | None = None) -> Value:
        """Uninitialised memory, whose axes run from slowest to fastest in `order`."""
        strides: list[Extent] = [0] * len(shape)
        step: Extent = 1
        axes = list(reversed(range(len(shape)) if order is None else order))
        for axis in axes:
            strides[axis] = step
            if axis != axes[-1]:
                step = self.multiply(step, shape[axis] or 1)
        return self.value("memref.alloc", (), types.memref(dtype, shape, tuple(strides)))

    def read(self, access: Access, shape: Index) -> Value:
        return self.value(
            "tensor.read", (access.base,), types.tensor(access.base.dtype, shape), index=access.index
        )

    def write(self, tensor: Value, access: Access) -> Op:
        return self.add("tensor.write", (tensor, access.base), index=access.index)

    def view(self, tensor: Value, index: Index, shape: Index) -> Value:
        if shape == tensor.shape and index == maps.identity(shape):
            return tensor
        return self.value("tensor.view", (tensor,), types.tensor(tensor.dtype, shape), index=index)

    def splat(self, scalar: Value, shape: Index) -> Value:
        return self.value("tensor.splat", (scalar,), types.tensor(scalar.dtype, shape))

    def elementwise(
        self, name: str, operands: Sequence[Value], dtype: DType | None = None, **attrs: Any
    ) -> Value:
        """An `np.*` op. Tensor operands have one shape; scalar ones apply to every element."""
        type_ = next((value.type for value in operands if value.type.kind != "scalar"), operands[0].type)
        return self.value(name, operands, type_.of(operands[-1].dtype if dtype is None else dtype), **attrs)

    def negated(self, condition: Value) -> Value:
        return self.elementwise("np.logical_not", (condition,))

    def cast(self, value: Value, dtype: DType) -> Value:
        return value if value.dtype == dtype else self.elementwise("np.astype", (value,), dtype)

    def reduce(self, tensor: Value, combiner: str, axes: tuple[int, ...]) -> Value:
        if tensor.dtype == types.FLOAT16 and combiner in ("np.add", "np.multiply"):
            return self.cast(self.reduce(self.cast(tensor, types.FLOAT32), combiner, axes), types.FLOAT16)
        shape = tuple(extent for axis, extent in enumerate(tensor.shape) if axis not in axes)
        return self.value(
            "tensor.reduce", (tensor,), types.tensor(tensor.dtype, shape), combiner=combiner, axes=axes
        )

    def load(self, access: Access) -> Value:
        return self.value("memref.load", (access.base,), types.scalar(access.base.dtype), index=access.index)

    def store(self, value: Value, access: Access) -> Op:
        return self.add("memref.store", (value, access.base), index=access.index)

    def reinterpret(self, origin: Access, shape: Index, strides: Index) -> Value:
        """The same memory under another layout, starting at the element `origin`."""
        type_ = types.memref(origin.base.dtype, shape, strides)
        if type_ == origin.base.type and all(expr == 0 for expr in origin.index):
            return origin.base
        return self.value("memref.reinterpret", (origin.base,), type_, index=origin.index)

    def parts_view(self, base: Value) -> Value:
        """A complex buffer as a real one, with a last axis for the real and the imaginary part."""
        strides = (*(2 * stride for stride in base.type.strides), 1)
        type_ = types.memref(types.part_of(base.dtype), (*base.shape, 2), strides)
        return self.value("memref.reinterpret", (base,), type_, index=(0,) * len(base.shape))

    def _counted(
        self, name: str, count: Extent, operands: Sequence[Value], **attrs: Any
    ) -> tuple[Op, Extent]:
        counter = Value(INDEX)
        counter.lower, counter.upper = (0,), (count - 1,)
        return self.add(name, operands, [Region([counter])], count=count, **attrs), affine.of(counter)

    @contextmanager
    def loop(
        self, count: Extent, name: str = "scf.for", operands: Sequence[Value] = (), **attrs: Any
    ) -> Iterator[Extent]:
        """A loop that carries no value. Gives its counter."""
        op, counter = self._counted(name, count, operands, **attrs)
        with self.inside(op.body.ops):
            yield counter
            self.add("scf.yield", to=op)

    @contextmanager
    def blocks(
        self, extent: Extent, size: int, name: str = "scf.for", operands: Sequence[Value] = (), **attrs: Any
    ) -> Iterator[tuple[Extent, Extent]]:
        """A loop over `extent` in blocks of `size`. Gives a block's number, and its length."""
        with self.loop(self.divide(extent + size - 1, size), name, operands, **attrs) as number:
            is_even = isinstance(extent, int) and extent % size == 0
            yield number, size if is_even else self.minimum(size, extent - number * size)

    def fold(
        self, count: Extent, initial: list[Value], body: Callable[[Extent, list[Value]], list[Value]]
    ) -> list[Value]:
        """A loop whose body maps its counter and the carried values to their next ones."""
        op, counter = self._counted("scf.for", count, initial)
        op.body.args += [Value(value.type) for value in initial]
        with self.inside(op.body.ops):
            self.add("scf.yield", body(counter, op.body.args[1:]), to=op)
        return [op.add_result(value.type) for value in initial]

    def tally(
        self, shape: Index, visit: Callable[[Index, Extent], Extent], outer: Index = (), start: Extent = 0
    ) -> Extent:
        """Loops in C order. `visit` takes a position and the sum of its answers so far, and answers."""
        if not shape:
            return start + visit(outer, start)

        def step(at: Extent, carried: list[Value]) -> list[Value]:
            return [self.apply(self.tally(shape[1:], visit, (*outer, at), self.symbol(carried[0], (0,))))]

        return self.symbol(self.fold(shape[0], [self.apply(start)], step)[0], (0,))

    @contextmanager
    def when(self, condition: Value) -> Iterator[None]:
        op = self.add("scf.if", (condition,), [Region(), Region()])
        op.regions[1].ops.append(Op("scf.yield", attrs={"to": op}))
        with self.inside(op.body.ops):
            yield
            self.add("scf.yield", to=op)

    def compare(self, predicate: str, left: Extent, right: Extent) -> Value:
        operands = (self.apply(left), self.apply(right))
        return self.value("arith.cmpi", operands, types.scalar(types.BOOL), predicate=predicate)
