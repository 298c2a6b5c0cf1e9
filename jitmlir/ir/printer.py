"""Prints IR in MLIR's style, each op with the Python line that it came from."""

from __future__ import annotations

from typing import Any

from jitmlir.ir.affine import Affine
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import MAX_RANK
from jitmlir.ir.types import DType, Type


def to_text(function: Op) -> str:
    return _Printer().function(function)


def _element(dtype: DType) -> str:
    if dtype.kind == "c":
        return f"complex<f{dtype.itemsize * 4}>"
    return (
        "i1" if dtype.kind == "b" else {"i": "i", "u": "ui", "f": "f"}[dtype.kind] + str(dtype.itemsize * 8)
    )


class _Printer:
    def __init__(self) -> None:
        self.names: dict[Value, str] = {}
        self.labels: dict[Op, str] = {}
        self.lines: list[str] = []

    def function(self, function: Op) -> str:
        self.names = {arg: f"%arg{n}" for n, arg in enumerate(function.body.args)}
        targets = (op.attrs["to"] for op in function.walk() if "to" in op.attrs)
        self.labels = {op: f"^l{n}" for n, op in enumerate(dict.fromkeys(targets))}
        self.lines.append(f"func.func @{function.attrs['name']}({self.arguments(function.body)}) {{")
        for op in function.body.ops:
            self.op(op, "  ")
        return "\n".join([*self.lines, "}", ""])

    def name(self, value: Value) -> str:
        if value.number < 0:
            return f"d{value.number + MAX_RANK}"
        return self.names.setdefault(value, f"%{len(self.names)}")

    def arguments(self, region: Region) -> str:
        return ", ".join(f"{self.name(arg)}: {self.type(arg.type)}" for arg in region.args)

    def type(self, type_: Type) -> str:
        if type_.kind == "scalar":
            return _element(type_.dtype)
        shape = "".join(f"{n}x" if isinstance(n, int) else f"({self.attribute(n)})x" for n in type_.shape)
        layout = f", strided<{self.attribute(type_.strides)}>" if type_.strides else ""
        return f"{type_.kind}<{shape}{_element(type_.dtype)}{layout}>"

    def attribute(self, value: Any) -> str:
        if isinstance(value, Affine):
            parts = [
                self.name(s) if factor == 1 else f"{self.name(s)} * {factor}" for s, factor in value.terms
            ]
            return " + ".join(parts + [str(value.constant)] * bool(value.constant)).replace("+ -", "- ")
        if isinstance(value, tuple):
            return f"[{', '.join(map(self.attribute, value))}]"
        if isinstance(value, Op):
            return self.labels[value]
        if isinstance(value, str):
            return f'"{value}"'
        return str(value).lower()

    def op(self, op: Op, indent: str) -> None:
        parts = [f"{', '.join(map(self.name, op.results))} = {op.name}" if op.results else op.name]
        if op in self.labels:
            parts.append(self.labels[op])
        if op.operands:
            parts.append(", ".join(map(self.name, op.operands)))
        if op.attrs:
            parts.append("{" + ", ".join(f"{k} = {self.attribute(v)}" for k, v in op.attrs.items()) + "}")
        if op.results:
            parts.append(": " + ", ".join(self.type(result.type) for result in op.results))
        text = indent + " ".join(parts)
        for region in op.regions:
            self.lines.append(text + " {")
            if region.args:
                self.lines.append(f"{indent}^bb0({self.arguments(region)}):")
            for inner in region.ops:
                self.op(inner, indent + "  ")
            text = indent + "}"
        self.lines.append(text + (f"  // line {op.location.lineno}" if op.location else ""))
