"""The tracer's builder, which refuses whatever is done to complex numbers that has no lowering."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from jitmlir.dialects.complex_parts import COMPLEX
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Value
from jitmlir.ir.types import DType, Type
from jitmlir.support.reasons import Unsupported


class CheckedBuilder(Builder):
    values_made = 0

    def value(self, name: str, operands: Iterable[Value], type_: Type, **attrs: Any) -> Value:
        self.values_made += 1
        return super().value(name, operands, type_, **attrs)

    def elementwise(
        self, name: str, operands: Sequence[Value], dtype: DType | None = None, **attrs: Any
    ) -> Value:
        if operands[-1].dtype.kind == "c" and name not in COMPLEX:
            raise Unsupported(f"{name} of complex numbers")
        return super().elementwise(name, operands, dtype, **attrs)

    def cast(self, value: Value, dtype: DType) -> Value:
        if value.dtype.kind == "c" and dtype.kind not in "bc":  # NumPy warns, and Python raises
            raise Unsupported("a cast that discards an imaginary part")
        return super().cast(value, dtype)

    def reduce(self, tensor: Value, combiner: str, axes: tuple[int, ...]) -> Value:
        if tensor.dtype.kind == "c" and combiner != "np.add":
            raise Unsupported(f"{combiner}.reduce of complex numbers")
        return super().reduce(tensor, combiner, axes)
