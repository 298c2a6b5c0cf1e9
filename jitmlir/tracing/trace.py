"""The state of one trace."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from jitmlir.ir import types
from jitmlir.ir.affine import Extent
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Value
from jitmlir.ir.types import BOOL, DType, Type
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing.building import CheckedBuilder
from jitmlir.tracing.frames import Frame, Shared
from jitmlir.tracing.guards import Guards, Path, Source
from jitmlir.tracing.heap import Heap
from jitmlir.tracing.hints import Hint, Hints
from jitmlir.tracing.history import History
from jitmlir.tracing.values import Array, AVal, Number, Scalar, is_huge_int

if TYPE_CHECKING:
    from jitmlir.tracing.joins import Join


class Mode(NamedTuple):
    """What a trace is asked for."""

    strict: bool
    eager: frozenset[AVal]
    flags_may_raise: bool
    precise: bool  # report the floating-point flags after every operation, since that may raise
    history: History | None  # given only if arrays may have run-time extents


class Trace:
    def __init__(self, guards: Guards, mode: Mode, earlier_pins: Mapping[Path, object]) -> None:
        self.guards, self.mode = guards, mode
        self.b: Builder = CheckedBuilder()
        self.hints = Hints(self.b, guards, earlier_pins)
        # What has been read from outside.
        self.inputs: dict[Source, Value] = {}
        self.wrapped: dict[Source, AVal] = {}
        self.free_names: set[str] = set()  # the globals and closure variables
        self.holders: set[str] = set()  # the outermost function's variables that have held an outside object
        self.native_symbols: dict[str, int] = {}  # the addresses that `native.*` ops name
        # Where the interpreter stands.
        self.frames: list[Frame] = []
        self.joins: list[Join] = []
        self.statements, self.loops_open, self.first_read_in_loop = 0, 0, 0
        self.has_branched, self.may_call_python = False, not mode.strict
        # What the traced code has made.
        self.heap, self.shared = Heap(self.joins), Shared(guards, self.frames)
        self.counters: set[Value] = set()  # integers that cannot overflow
        self.masks: dict[Extent, Array] = {}  # by the number of elements that each picks

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    def input(self, source: Source, type_: Type) -> Value:
        value = self.inputs[source] = Value(type_)
        if type_.kind == "scalar":
            self.hints[value] = Hint(source.value, frozenset([source]))
        return value

    def may_warn(self, operation: str) -> None:
        """Mark the point at which NumPy looks at the floating-point flags."""
        if self.mode.precise and self.b.ops is not self.hints.prelude:
            self.will_run_python()
            self.b.add("func.report_flags", of=operation)

    def will_run_python(self) -> None:
        """Anywhere but at a safepoint, it would find the shared variables stale."""
        if self.shared.assigned():
            raise Unsupported("Python code that may run between an assignment to a global and its storing")

    def buffer(self, array: Array) -> Value:
        """A buffer with the array's own shape and strides, for ops that take no index map."""
        return self.b.reinterpret(array.first, array.shape, array.strides)

    # Numbers as IR

    def ir(self, number: Number, dtype: DType | None = None) -> Value:
        """A number as an IR value, in the dtype that NumPy would give it unless it is a constant."""
        if isinstance(number, Scalar):
            return number.value if isinstance(number.value, Value) else self.b.apply(number.value)
        if dtype is None and is_huge_int(number):
            raise Unsupported(Code.BIG_INT.of("an int"))
        return self.b.constant(number, types.scalar(np.dtype(type(number)) if dtype is None else dtype))

    def condition(self, value: bool | Value) -> Value:
        return value if isinstance(value, Value) else self.b.constant(value, types.scalar(BOOL))

    # Hints
