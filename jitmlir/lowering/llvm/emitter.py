"""The state of one LLVM function under construction, and the table of what to emit for each op."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from jitmlir.dialects.arith import PRIMITIVES
from jitmlir.ir import frame
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.frame import FrameLayout
from jitmlir.ir.llvm import Function, Val, Variable
from jitmlir.ir.maps import Access
from jitmlir.lowering.llvm import arithmetic
from jitmlir.lowering.llvm.aliasing import AliasClasses
from jitmlir.lowering.llvm.arithmetic import Mode

Emit: TypeAlias = Callable[["Emitter", Op], "Val | None"]

EMITTERS: dict[str, Emit] = {}


def emits(*names: str) -> Callable[[Emit], Emit]:
    def declare(emit: Emit) -> Emit:
        EMITTERS.update(dict.fromkeys(names, emit))
        return emit

    return declare


class Label(NamedTuple):
    """Where a yield goes, and the variables that it sets."""

    name: str
    variables: list[Variable]


class Emitter:
    def __init__(
        self, fn: Function, cells: Val, thread: Val, layout: FrameLayout, aliases: AliasClasses, mode: Mode
    ) -> None:
        self.fn, self.cells, self.thread = fn, cells, thread
        self.layout, self.aliases, self.mode = layout, aliases, mode
        self.values: dict[Value, Val] = {}
        self.owners: dict[Value, Val] = {}  # for a buffer: the cell of the ndarray that owns it
        self.labels: dict[Op, Label] = {}
        self.flags = fn.variable(fn.index(0))  # raised in software, and not yet in the frame
        self.work_since_poll = fn.variable(fn.index(0))
        self.has_streamed = False
        self.own_cells = fn.index(0)  # in a routine: the first of this call's own
        self._status, self._end = fn.variable(fn.index(0)), fn.label()

    def cell(self, position: Val | int) -> Val:
        return self.cells.offset(position, "i64")

    def first_owner(self, value: Value) -> Val:
        """The first of the cells that an op has for the ndarrays or the objects that it makes."""
        position = self.layout.owners.get(value, 0)
        return self.own_cells + position if value in self.layout.per_call else self.fn.index(position)

    def parts(self, value: Value) -> list[Val]:
        return (
            [self.values[value], self.owners[value]] if value.type.kind == "memref" else [self.values[value]]
        )

    def bind(self, values: list[Value], parts: list[Val]) -> None:
        remaining = iter(parts)
        for value in values:
            self.values[value] = next(remaining)
            if value.type.kind == "memref":
                self.owners[value] = next(remaining)

    def extent(self, expr: Extent) -> Val | int:
        if isinstance(expr, int):
            return expr
        first, *others = (
            self.values[symbol] * factor if factor != 1 else self.values[symbol]
            for symbol, factor in expr.terms
        )
        total = sum(others, first)
        return total + expr.constant if expr.constant else total

    def number(self, expr: Extent) -> Val:
        value = self.extent(expr)
        return self.fn.constant("i64", value) if isinstance(value, int) else value

    def address(self, access: Access) -> Val:
        """The constant part is added last, so that neighbouring accesses share the rest."""
        pointer, item = self.values[access.base], f"i{access.base.dtype.itemsize * 8}"
        linear: Extent = 0
        for expr, stride in zip(access.index, access.base.type.strides, strict=True):
            if isinstance(stride, int):
                linear += expr * stride
            elif expr != 0:
                pointer = pointer.offset(self.number(expr) * self.number(stride), item)
        constant = linear if isinstance(linear, int) else linear.constant
        for part in (linear - constant, constant):
            pointer = pointer.offset(self.number(part), item) if part != 0 else pointer
        return pointer

    def region(self, region: Region) -> None:
        mode = self.mode
        for op in region.ops:
            if op.name in PRIMITIVES:
                result: Val | None = arithmetic.primitive(
                    op, [self.values[value] for value in op.operands], self.mode
                )
            else:
                result = EMITTERS[op.name](self, op)
            if result is not None:
                self.values[op.result] = result
        self.mode = mode
        self.fn.known.clear()

    def flush_flags(self) -> None:
        flags = self.flags.get()
        with self.fn.when(flags.ne(0), unlikely=True):
            self.fn.value("i64", f"atomicrmw or {self.cell(frame.FLAGS)}, {flags} monotonic")
            self.flags.set(0)

    def leave(self, status: Val | int) -> None:
        self._status.set(status)
        self.fn.jump(self._end)

    def finish(self) -> Val:
        """Start the block that every way out leads to. Gives the status."""
        self.fn.start(self._end)
        if self.has_streamed:  # such stores are not ordered with later ones
            self.fn.emit("fence seq_cst")
        self.flush_flags()
        return self._status.get()
