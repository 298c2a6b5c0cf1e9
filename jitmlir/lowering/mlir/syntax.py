"""How MLIR spells types, numbers, affine maps and locations, and the lines of a module."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from jitmlir.ir import affine
from jitmlir.ir.affine import Extent, Index
from jitmlir.ir.core import Value
from jitmlir.ir.types import DType
from jitmlir.support.location import Location


class Name(NamedTuple):
    """An SSA value of the exported text."""

    text: str
    type: str

    def __str__(self) -> str:
        return self.text


def listed(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def types_of(names: Iterable[Name]) -> str:
    return listed(name.type for name in names)


def declared(names: Iterable[Name]) -> str:
    return listed(f"{name}: {name.type}" for name in names)


def typed(names: Sequence[Name]) -> str:
    return f"{listed(names)} : {types_of(names)}" if names else ""


def quoted(text: str) -> str:
    data = text.encode(errors="replace")
    return '"' + "".join(chr(c) if 32 <= c < 127 and c not in b'"\\' else f"\\{c:02X}" for c in data) + '"'


def element(dtype: DType) -> str:
    """Integers are signless, as `arith` needs."""
    return "i1" if dtype.kind == "b" else f"{'f' if dtype.kind == 'f' else 'i'}{dtype.itemsize * 8}"


def shaped(kind: str, item: str, shape: Index, strides: Index | None = None) -> str:
    def static(extents: Index) -> list[str]:
        return [str(extent) if isinstance(extent, int) else "?" for extent in extents]

    layout = "" if strides is None else f", strided<[{listed(static(strides))}], offset: ?>"
    return f"{kind}<{'x'.join([*static(shape), item])}{layout}>"


def lanes_of(item: str, lanes: int) -> str:
    return item if lanes == 1 else shaped("vector", item, (lanes,))


def literal(number: Any, dtype: DType) -> str:
    if dtype.kind != "f":
        return str(bool(number)).lower() if dtype.kind == "b" else str(int(number))
    if not math.isfinite(number):
        return f"0x{int(np.array(number, dtype).view(f'u{dtype.itemsize}')):X}"
    digits, e, exponent = repr(float(number)).partition("e")
    return digits + ".0" * ("." not in digits) + e + exponent


def affine_map(exprs: Index, dims: Sequence[Value], symbols: Sequence[Value] = ()) -> str:
    names = {dim: f"d{n}" for n, dim in enumerate(dims)} | {s: f"s{n}" for n, s in enumerate(symbols)}

    def spelled(expr: Extent) -> str:
        parts = [names[s] + f" * {factor}" * (factor != 1) for s, factor in affine.terms(expr)]
        constant = expr if isinstance(expr, int) else expr.constant
        if constant == -(1 << 63):  # the parser reads the magnitude first, which would not fit
            return " + ".join([*parts, f"{constant + 1} - 1"])
        return " + ".join(parts + [str(constant)] * (bool(constant) or not parts)).replace("+ -", "- ")

    brackets = f"[{listed(names[s] for s in symbols)}]" if symbols else ""
    return f"affine_map<({listed(names[d] for d in dims)}){brackets} -> ({listed(map(spelled, exprs))})>"


class Text:
    """The lines of one function, each op tagged with the Python line that it came from."""

    def __init__(self) -> None:
        self.location: Location | None = None
        self._lines: list[str] = []
        self._aliases: dict[tuple[str, int], str] = {}
        self._depth = self._names = 0

    def fresh(self, type_: str) -> Name:
        self._names += 1
        return Name(f"%{self._names - 1}", type_)

    def line(self, text: str, outdent: int = 0) -> None:
        self._lines.append("  " * (self._depth - outdent) + text.rstrip())

    def op(self, text: str) -> None:
        self.line(text.rstrip() + self._tag())

    def define(self, text: str, type_: str) -> Name:
        name = self.fresh(type_)
        self.op(f"{name} = {text}")
        return name

    def results(self, types: Iterable[str]) -> tuple[list[Name], str]:
        """Their names, and the start of the op that gives them."""
        names = [self.fresh(type_) for type_ in types]
        return names, f"{listed(names)} = " if names else ""

    @contextmanager
    def nested(self, opening: str, closing: str = "}") -> Iterator[None]:
        location = self.location
        self.line(opening)
        self._depth += 1
        yield
        self._depth -= 1
        self.location = location
        self.op(closing)

    def _tag(self) -> str:
        if self.location is None:
            return ""
        filename, lineno, _ = self.location
        if (filename, lineno) not in self._aliases:
            namesakes = sum(line == lineno for _, line in self._aliases)
            self._aliases[filename, lineno] = f"#line{lineno}" + f"_{namesakes}" * bool(namesakes)
        return f" loc({self._aliases[filename, lineno]})"

    def module(self, declarations: Iterable[str] = ()) -> str:
        aliases = [f"{alias} = loc({quoted(file)}:{line}:1)" for (file, line), alias in self._aliases.items()]
        return "\n".join([*aliases, *declarations, *self._lines, ""])


def function_name(name: str) -> str:
    return f"@{name if name.isascii() and name.isidentifier() else quoted(name)}"
