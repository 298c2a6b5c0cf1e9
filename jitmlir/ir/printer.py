"""Prints IR in MLIR's style, with nothing left out: `parser` reads it back.

Proofs and the overlap test depend on which of two symbols, or of two buffers, is the older. So those
are named by age, as %s0, %s1, ... and %m0, %m1, ..., and other values by their place in the text.
"""

from __future__ import annotations

import itertools
import json
import math
import struct
from typing import Any

import numpy as np

from jitmlir.ir import affine
from jitmlir.ir.affine import Affine
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.maps import MAX_RANK
from jitmlir.ir.types import DType, Type
from jitmlir.support.location import Location


def to_text(function: Op) -> str:
    return _Printer(function).text()


def element_name(dtype: DType) -> str:
    if dtype.kind == "O":
        return "object"
    if dtype.kind == "c":
        return f"complex<f{dtype.itemsize * 4}>"
    return (
        "i1" if dtype.kind == "b" else {"i": "i", "u": "ui", "f": "f"}[dtype.kind] + str(dtype.itemsize * 8)
    )


def _float(number: float) -> str:
    if not math.isnan(number):
        return repr(number)
    bits = struct.pack(">d", number)
    usual = {struct.pack(">d", math.nan): "nan", struct.pack(">d", -math.nan): "-nan"}
    return usual.get(bits, f"nan(0x{bits.hex()})")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _symbols_in(attribute: Any) -> list[Value]:
    if isinstance(attribute, tuple):
        return [symbol for item in attribute for symbol in _symbols_in(item)]
    found = affine.symbols([attribute]) if isinstance(attribute, Affine) else []
    return [symbol for symbol in found if symbol.number >= 0]


def _symbols(function: Op, defined: list[Value]) -> list[Value]:
    """All that an attribute, a type or a bound mentions, and all that have bounds, oldest first."""
    pending = [symbol for op in function.walk() for symbol in _symbols_in(tuple(op.attrs.values()))]
    pending += [symbol for value in defined for symbol in _symbols_in(value.shape + value.type.strides)]
    pending += [value for value in defined if value.lower or value.upper]
    found: set[Value] = set()
    while pending:
        symbol = pending.pop()
        if symbol not in found:
            found.add(symbol)
            pending += _symbols_in(symbol.lower + symbol.upper)
    return sorted(found, key=lambda symbol: symbol.number)


class _Printer:
    def __init__(self, function: Op) -> None:
        self.function, arguments = function, function.body.args
        defined = [value for region in function.all_regions() for value in region.args]
        defined += [value for op in function.walk() for value in op.results]
        symbols = _symbols(function, defined)
        buffers = {value for value in defined if value.type.kind == "memref"}.difference(arguments)
        self.aged = {value: f"%arg{n}" for n, value in enumerate(arguments)}
        self.aged |= {value: f"%s{n}" for n, value in enumerate(symbols)}
        self.aged |= {value: f"%m{n}" for n, value in enumerate(sorted(buffers, key=lambda m: m.number))}
        removed = set(symbols).difference(defined)
        self.removed = [symbol for symbol in symbols if symbol in removed]  # but bounds still mention them
        self.names, self.numbers = dict(self.aged), itertools.count()
        targets = (op.attrs["to"] for op in function.walk() if "to" in op.attrs)
        self.labels = {op: f"^l{n}" for n, op in enumerate(dict.fromkeys(targets))}
        self.sources: dict[tuple[str, str], int] = {}
        self.lines: list[str] = []

    def text(self) -> str:
        attrs = dict(self.function.attrs)
        name = attrs.pop("name")
        head = f"func.func @{name if name.isidentifier() else _quoted(name)}"
        head += f"({self.arguments(self.function.body)})"
        self.lines.append(f"{head} attributes {self.attributes(attrs)} {{" if attrs else f"{head} {{")
        self.lines += [f"  symbol {self.name(symbol)}: {self.facts(symbol)}" for symbol in self.removed]
        for op in self.function.body.ops:
            self.op(op, "  ")
        sources = [
            f"#{n} = source({_quoted(filename)}, {_quoted(function)})"
            for (filename, function), n in self.sources.items()
        ]
        return "\n".join([*sources, *self.lines, "}", ""])

    def define(self, value: Value) -> str:
        """Nests may share the ops of a body, and each copy gets names of its own."""
        self.names[value] = self.aged.get(value) or f"%{next(self.numbers)}"
        return self.names[value]

    def name(self, value: Value) -> str:
        if value.number < 0:
            return f"d{value.number + MAX_RANK}"
        return self.names.get(value) or self.define(value)

    def arguments(self, region: Region) -> str:
        return ", ".join(f"{self.define(arg)}: {self.facts(arg)}" for arg in region.args)

    def facts(self, value: Value) -> str:
        """Its type, and what is known of its value."""
        known = [f">= {self.attribute(bound)}" for bound in value.lower]
        known += [f"<= {self.attribute(bound)}" for bound in value.upper]
        known += [] if value.typical is None else [f"typical {value.typical}"]
        return self.type(value.type) + (f" ({', '.join(known)})" if known else "")

    def type(self, type_: Type) -> str:
        if type_.kind == "scalar":
            return element_name(type_.dtype)
        shape = "".join(f"{n}x" if isinstance(n, int) else f"({self.attribute(n)})x" for n in type_.shape)
        layout = f", strided<{self.attribute(type_.strides)}>" if type_.strides else ""
        return f"{type_.kind}<{shape}{element_name(type_.dtype)}{layout}>"

    def attributes(self, attrs: dict[str, Any]) -> str:
        return "{" + ", ".join(f"{key} = {self.attribute(value)}" for key, value in attrs.items()) + "}"

    def attribute(self, value: Any) -> str:
        value = value.item() if isinstance(value, np.generic) else value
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
            return _quoted(value)
        if isinstance(value, complex):
            return f"complex({_float(value.real)}, {_float(value.imag)})"
        return _float(value) if isinstance(value, float) else str(value).lower()

    def location(self, location: Location | None) -> str:
        if location is None:
            return ""
        source = self.sources.setdefault((location.filename, location.function), len(self.sources))
        return f"  // line {location.lineno}" + (f" of #{source}" if source else "")

    def op(self, op: Op, indent: str) -> None:
        parts = [f"{', '.join(map(self.define, op.results))} = {op.name}" if op.results else op.name]
        if op in self.labels:
            parts.append(self.labels[op])
        if op.operands:
            parts.append(", ".join(map(self.name, op.operands)))
        if op.attrs:
            parts.append(self.attributes(op.attrs))
        if op.results:
            parts.append(": " + ", ".join(map(self.facts, op.results)))
        text = indent + " ".join(parts)
        for region in op.regions:
            self.lines.append(text + " {")
            if region.args:
                self.lines.append(f"{indent}^bb0({self.arguments(region)}):")
            for inner in region.ops:
                self.op(inner, indent + "  ")
            text = indent + "}"
        self.lines.append(text + self.location(op.location))
