"""Reads what `printer` writes. Anything else is a `ParseError`, with a line and a column."""

from __future__ import annotations

import difflib
import json
import re
import struct
from typing import Any

import numpy as np

from jitmlir import dialects  # noqa: F401 - importing it declares the ops
from jitmlir.ir import affine, kinds, maps
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import KINDS, Op, Region, Value
from jitmlir.ir.printer import element_name
from jitmlir.ir.scanner import LOCATION, ParseError, Scanner
from jitmlir.ir.types import INDEX, Type
from jitmlir.support.location import Location

__all__ = ["ParseError", "parse"]

_VALUE, _LABEL, _NATURAL = r"%\w+", r"\^\w+", r"[0-9]{1,40}(?![0-9])"
_FLOAT = r"-?(?:inf\b|nan\b|[0-9]+(?:\.[0-9]*(?:e[-+]?[0-9]+)?|e[-+]?[0-9]+))"
_NAMED_BY_AGE = r"%[sm]([0-9]{1,9})\b"

_ELEMENTS = {
    element_name(dtype): dtype
    for dtype in map(np.dtype, ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", *"efdFDO"])
}
_WORDS = {"true": True, "false": False, "none": None}


def parse(text: str) -> Op:
    parser = _Parser(text)
    try:
        return parser.function()
    except RecursionError:
        parser.fail("this is nested too deeply")


class _Parser(Scanner):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        ages = {found[0]: int(found[1]) for found in re.finditer(_NAMED_BY_AGE, text)}
        self.aged = {name: Value(INDEX) for name in sorted(ages, key=ages.__getitem__)}
        self.values = dict(self.aged)  # the latest of each name, in scope or not
        self.scope: set[Value] = set()
        self.defined: set[Value] = set()
        self.mentions: dict[Value, tuple[str, int]] = {}  # a type or a bound may name a symbol early
        self.labels: dict[str, Op] = {}
        self.sources: dict[str, tuple[str, str]] = {}

    # Structure

    def function(self) -> Op:
        self.skip_blank_lines()
        while self.sees("#"):
            self.source()
        self.literal("func.func")
        self.literal("@")
        name = self.string() if self.sees('"') else self.expect(r"[^\s(]+", "the function's name")
        self.sources.setdefault("#0", ("<ir>", name))
        self.literal("(")
        arguments = self.separated(self.argument, until=")")
        attrs = (self.attributes() if self.take("attributes") else {}) | {"name": name}
        function = Op("func.func", attrs=attrs, regions=[Region(arguments)])
        self.region(function.body)
        self.skip_blank_lines()
        self.expect(r"\Z", "nothing after the function")
        for symbol, (name, at) in self.mentions.items():
            if symbol not in self.defined:
                self.fail(f"{name} is not defined", at)
            if symbol.type != INDEX:
                self.fail(f"{name} is used in an affine expression, so it must be an i64", at)
        return function

    def source(self) -> None:
        alias = self.expect(r"#\w+", "a source's name")
        for word in ("=", "source", "("):
            self.literal(word)
        filename = self.string()
        self.literal(",")
        self.sources[alias] = (filename, self.string())
        self.literal(")")
        self.end_line()

    def region(self, region: Region) -> None:
        self.literal("{")
        self.end_line()
        if not region.args and self.take(r"\^bb0\("):
            region.args = self.separated(self.argument, until=")")
            self.literal(":")
            self.end_line()
        while self.take(r"symbol\b"):
            self.scope.remove(self.argument())
            self.end_line()
        while not (region.ops and region.ops[-1].kind.terminator):
            if self.sees(r"\}"):
                self.fail("a region must end with a terminator, such as a yield or func.exit")
            region.ops.append(self.op())
        self.expect(r"\}", f"'}}' after {region.ops[-1].name}")
        self.scope.difference_update(region.args, *(op.results for op in region.ops))

    def op(self) -> Op:
        names = self.separated(self.new_name) if self.sees("%") else []
        if names:
            self.literal("=")
        at, op = self.position, Op(self.expect(r"[A-Za-z_][\w.]*", "an op"))
        if op.name not in KINDS:
            nearest = "".join(f"; did you mean {n}?" for n in difflib.get_close_matches(op.name, KINDS, n=1))
            self.fail(f"{op.name} is not an op{nearest}", at)
        label, outer_labels = self.take(_LABEL), self.labels
        op.operands = self.separated(self.operand) if self.sees("%") else []
        op.attrs = self.attributes() if self.sees(r"\{[ \t]*[\w}]") else {}
        for position, name in enumerate(names):
            self.expect("," if position else ":", f"the type of {name[0]}")
            op.results.append(self.definition(*name))
            op.results[-1].op = op
        self.labels = outer_labels | ({label: op} if label else {})
        op.regions = [Region() for _ in range(op.kind.regions)]
        for region in op.regions:
            self.region(region)
        self.labels = outer_labels
        op.location = self.location()
        self.end_line()
        self.scope.update(op.results)
        self.check(op, at)
        return op

    def check(self, op: Op, at: int) -> None:
        for symbol in op.uses():
            if symbol not in self.scope:
                self.fail(f"{op.name} uses {self.mentions[symbol][0]}, which is not defined here", at)
        if problem := kinds.problem(op):
            self.fail(f"{op.name} {problem}", at)

    def location(self) -> Location | None:
        at, comment = self.position, self.take(LOCATION)
        if comment is None:
            return None
        lineno, _, alias = comment.removeprefix("// line ").partition(" of ")
        alias = alias or "#0"
        if alias not in self.sources:
            self.fail(f"{alias} is not defined", at)
        filename, function = self.sources[alias]
        return Location(filename, int(lineno), function)

    # Values and types

    def new_name(self) -> tuple[str, int]:
        at = self.position
        return self.expect(_VALUE, "a value"), at

    def argument(self) -> Value:
        name = self.new_name()
        self.literal(":")
        value = self.definition(*name)
        self.scope.add(value)
        return value

    def definition(self, name: str, at: int) -> Value:
        value = self.values.get(name)
        if value in self.scope:
            self.fail(f"{name} is already defined", at)
        if value is None or (value in self.defined and name not in self.aged):
            value = self.values[name] = Value(INDEX)
        value.type, value.lower, value.upper = self.type(), (), ()
        if self.take(r"\("):
            self.separated(lambda: self.fact(value), until=")")
        self.defined.add(value)
        return value

    def fact(self, value: Value) -> None:
        relation, at = self.expect(">=|<=|typical", "'>=', '<=' or 'typical'"), self.position
        if relation == "typical":
            value.typical = self.integer()
            return
        bound = self.extent()
        if affine.coefficient(bound, value):
            self.fail("a value cannot be bounded by itself", at)
        if relation == ">=":
            value.lower += (bound,)
        else:
            value.upper += (bound,)

    def operand(self) -> Value:
        name, at = self.new_name()
        if self.values.get(name) not in self.scope:
            self.fail(f"{name} is not defined here", at)
        return self.values[name]

    def type(self) -> Type:
        at, opening = self.position, self.take("(?:vector|tensor|memref)<")
        kind: Any = opening[:-1] if opening else "scalar"
        shape: list[Extent] = []
        while opening and self.sees(r"[-0-9(]"):
            if self.take(r"\("):
                shape.append(self.extent())
                self.literal(")")
            else:
                shape.append(self.integer())
            self.literal("x")
        element = self.expect(f"(?:{'|'.join(_ELEMENTS)})(?![0-9])", "a type such as f64 or i32")
        strides: list[Extent] = []
        if kind == "memref" and shape:
            self.expect(r",\s*strided<\[", "the strides, as in ', strided<[1]>'")
            strides = self.separated(self.extent, until="]")
            self.literal(">")
            if len(strides) != len(shape):
                self.fail("a memref needs one stride for each axis", at)
        if opening:
            self.literal(">")
        return Type(kind, _ELEMENTS[element], tuple(shape), tuple(strides))

    # Attributes

    def attributes(self) -> dict[str, Any]:
        def entry() -> tuple[str, Any]:
            key = self.expect(r"\w+", "an attribute's name")
            self.literal("=")
            return key, self.target() if key == "to" else self.attribute()

        self.literal("{")
        return dict(self.separated(entry, until="}"))

    def target(self) -> Op:
        at, label = self.position, self.expect(_LABEL, "a label")
        return self.labels.get(label) or self.fail(f"{label} does not label an op round this one", at)

    def attribute(self) -> Any:
        if self.take(r"\["):
            return tuple(self.separated(self.attribute, until="]"))
        if self.sees('"'):
            return self.string()
        if word := self.take(r"(?:true|false|none)\b"):
            return _WORDS[word]
        if self.take(r"complex\("):
            real = self.real()
            self.literal(",")
            imaginary = self.real()
            self.literal(")")
            return complex(real, imaginary)
        return self.real() if self.sees(_FLOAT) else self.extent()

    def string(self) -> str:
        at, quoted = self.position, self.expect(r'"(?:[^"\\\n]|\\.)*"', "a string in quotes")
        try:
            return str(json.loads(quoted))
        except ValueError:
            self.fail("this string has a bad escape or character", at)

    def integer(self) -> int:
        return int(self.expect(f"-?{_NATURAL}", "an integer"))

    def real(self) -> float:
        if exact := self.take(r"nan\(0x[0-9a-f]{16}\)"):
            return float(struct.unpack(">d", bytes.fromhex(exact[6:-1]))[0])
        return float(self.expect(_FLOAT, "a float"))

    def extent(self) -> Extent:
        total: Extent = 0
        sign = self.take("-") or "+"
        while sign:
            total = total + self.term() * (1 if sign == "+" else -1)
            sign = self.take("[-+]") or ""
        return total

    def term(self) -> Extent:
        at, word = self.position, self.expect(rf"{_VALUE}|d[0-9]{{1,3}}\b|{_NATURAL}", "a number or a symbol")
        if word.isdecimal():
            return int(word)
        if word.startswith("%"):
            symbol = self.values.get(word) or self.values.setdefault(word, Value(INDEX))
            self.mentions.setdefault(symbol, (word, at))
        elif int(word[1:]) < maps.MAX_RANK:
            symbol = maps.DIMS[int(word[1:])]
        else:
            self.fail(f"there are only {maps.MAX_RANK} dimensions", at)
        return affine.of(symbol) * (self.integer() if self.take(r"\*") else 1)
