"""Any function, as ops of the unregistered dialect `jitmlir` in MLIR's generic syntax."""

from __future__ import annotations

from typing import Any

from jitmlir.ir import affine, maps
from jitmlir.ir.affine import Affine
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.types import FLOAT64, Type
from jitmlir.report.mlir import syntax
from jitmlir.report.mlir.syntax import Name, Text, declared, listed, types_of


def in_own_dialect(function: Op, name: str) -> str:
    printer = _Printer(function)
    arguments = declared(printer.define(function.body.args))
    with printer.text.nested(f"func.func {syntax.function_name(name)}({arguments}) {{"):
        for op in function.body.ops:
            printer.op(op)
    return printer.text.module()


def _type(type_: Type) -> str:
    item = "u" * (type_.dtype.kind == "u") + syntax.element(type_.dtype)
    if type_.kind == "scalar":
        return item
    return syntax.shaped(type_.kind, item, type_.shape, type_.strides if type_.kind == "memref" else None)


class _Printer:
    def __init__(self, function: Op) -> None:
        self.text = Text()
        self.names: dict[Value, Name] = {}
        targets = dict.fromkeys(op.attrs["to"] for op in function.walk() if "to" in op.attrs)
        self.labels = {op: n for n, op in enumerate(targets)}

    def define(self, values: list[Value]) -> list[Name]:
        self.names.update((value, self.text.fresh(_type(value.type))) for value in values)
        return [self.names[value] for value in values]

    def op(self, op: Op) -> None:
        self.text.location = op.location
        # An attribute cannot mention a value, so the symbols of its maps follow the operands.
        symbols = [v for v in dict.fromkeys(op.uses()[len(op.operands) :]) if v not in op.results]
        attrs = dict(op.attrs)
        if op in self.labels:
            attrs["label"] = op
        if op.results and not op.regions and not maps.is_static(op.result.shape):
            attrs["shape"] = op.result.shape
        if symbols:
            attrs["symbols"] = len(symbols)
        operands = [self.names[value] for value in (*op.operands, *symbols)]
        results = self.define(op.results)
        head = f'{listed(results)}{" = " * bool(results)}"jitmlir.{op.name}"({listed(operands)})'
        entries = listed(f"{key} = {self.attribute(value, symbols)}" for key, value in attrs.items())
        tail = f" {{{entries}}}" * bool(attrs) + f" : ({types_of(operands)}) -> ({types_of(results)})"
        if not op.regions:
            self.text.op(head + tail)
            return
        with self.text.nested(head + " ({", "})" + tail):
            for region in op.regions:
                if region is not op.body:
                    self.text.line("}, {", outdent=1)
                self.region(region)

    def region(self, region: Region) -> None:
        if region.args:
            self.text.line(f"^bb0({declared(self.define(region.args))}):", outdent=1)
        for op in region.ops:
            self.op(op)

    def attribute(self, value: Any, symbols: list[Value]) -> str:
        match value:
            case Affine():
                return self.attribute((value,), symbols)
            case tuple() if affine.symbols(item for item in value if isinstance(item, Affine)):
                dims = maps.DIMS[: max(maps.dims_in(value), default=-1) + 1]
                return syntax.affine_map(value, dims, symbols)
            case tuple():
                return f"[{listed(self.attribute(item, symbols) for item in value)}]"
            case Op():
                return str(self.labels[value])
            case int():
                return str(value).lower() + " : ui64" * (value >= 1 << 63)
            case float():
                return f"{syntax.literal(value, FLOAT64)} : f64"
            case complex():
                return self.attribute((value.real, value.imag), symbols)
        return "unit" if value is None else syntax.quoted(str(value))
