"""The state of one translation to upstream dialects, and the table of what each op becomes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeAlias

from jitmlir.ir import affine, types
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Value
from jitmlir.ir.memory import Memory
from jitmlir.ir.types import BOOL, FLOAT16, DType, Type
from jitmlir.lowering.mlir import syntax
from jitmlir.lowering.mlir.syntax import Name, Text, listed, types_of

Translate: TypeAlias = Callable[["Translator", Op], "Name | None"]

TRANSLATIONS: dict[str, Translate] = {}


def translates(*names: str) -> Callable[[Translate], Translate]:
    def declare(translate: Translate) -> Translate:
        TRANSLATIONS.update(dict.fromkeys(names, translate))
        return translate

    return declare


def held(dtype: DType) -> str:
    """A float16 is only ever its bits."""
    return "i16" if dtype == FLOAT16 else syntax.element(dtype)


def stored(dtype: DType) -> str:
    """A bool is a byte in memory; MLIR would pack a vector of them into bits."""
    return "i8" if dtype == BOOL else held(dtype)


def as_real(buffer: Type) -> Type:
    """MLIR cannot view complex memory as real, so a complex buffer has a last axis of two throughout."""
    if buffer.dtype.kind != "c":
        return buffer
    strides = (*(2 * stride for stride in buffer.strides), 1)
    return types.memref(types.part_of(buffer.dtype), (*buffer.shape, 2), strides)


def upstream_type(type_: Type) -> str:
    if type_.kind == "tensor":
        return syntax.shaped("tensor", stored(type_.dtype), type_.shape)
    if type_.kind != "memref":
        return syntax.lanes_of(held(type_.dtype), type_.lanes)
    _, dtype, shape, strides = as_real(type_)
    return syntax.shaped("memref", stored(dtype), shape, strides)


class Translator:
    def __init__(self, function: Op) -> None:
        self.text, self.memory = Text(), Memory(function)
        self.names: dict[Value, Name] = {}  # an i64 may be held as an `index`
        self.functions: dict[str, str] = {}  # the text of those that are called, by name
        self._known: dict[str, list[Name]] = {}

    def translate(self, ops: Iterable[Op]) -> None:
        """Of ops that control simply passes through."""
        for op in ops:
            self.text.location = op.location or self.text.location
            result = TRANSLATIONS[op.name](self, op)
            if result is not None:
                self.names[op.result] = result

    def __getitem__(self, value: Value) -> Name:
        name = self.names[value]
        return self.cast("index_cast", name, "i64") if name.type == "index" else name

    def define(self, values: Sequence[Value]) -> list[Name]:
        self.names.update((value, self.text.fresh(upstream_type(value.type))) for value in values)
        return [self.names[value] for value in values]

    @contextmanager
    def scope(self) -> Iterator[None]:
        """What is made inside does not dominate what follows."""
        outer = dict(self._known)
        yield
        self._known = outer

    def pure_results(self, text: str, result_types: Sequence[str]) -> list[Name]:
        """An op without effects, or an equal one that is in scope already."""
        if text not in self._known:
            self._known[text], assignment = self.text.results(result_types)
            self.text.op(assignment + text)
        return self._known[text]

    def pure(self, text: str, type_: str) -> Name:
        return self.pure_results(text, [type_])[0]

    def apply(self, name: str, *operands: Name) -> Name:
        return self.pure(f"{name} {listed(operands)} : {operands[0].type}", operands[0].type)

    def cast(self, name: str, x: Name, type_: str) -> Name:
        return x if x.type == type_ else self.pure(f"arith.{name} {x} : {x.type} to {type_}", type_)

    def constant(self, literal: object, type_: str) -> Name:
        literal = f"dense<{literal}>" if type_.startswith("vector") else literal
        return self.pure(f"arith.constant {literal}" + f" : {type_}" * (type_ != "i1"), type_)

    def poison(self, type_: str) -> Name:
        return self.pure(f"ub.poison : {type_}", type_)

    def index(self, expr: Extent) -> Name:
        if isinstance(expr, int):
            return self.constant(expr, "index")
        symbols = affine.symbols([expr])
        operands = [self.cast("index_cast", self.names[symbol], "index") for symbol in symbols]
        if expr == affine.of(symbols[0]):
            return operands[0]
        return self.pure(f"affine.apply {syntax.affine_map((expr,), symbols)}({listed(operands)})", "index")

    def from_memory(self, loaded: Name, type_: Type) -> Name:
        if type_.dtype != BOOL:
            return loaded
        zero = self.constant(0, loaded.type)
        return self.pure(f"arith.cmpi ne, {loaded}, {zero} : {loaded.type}", upstream_type(type_))

    def scalar(self, loaded: Name, dtype: DType) -> Value:
        """A value of our IR that stands for an element as it is in memory."""
        value = Value(types.scalar(dtype))
        self.names[value] = self.from_memory(loaded, value.type)
        return value

    def to_memory(self, value: Value) -> Name:
        return self.cast("extui", self[value], syntax.lanes_of(stored(value.dtype), value.type.lanes))

    def call(self, callee: str, arguments: Sequence[Name], result_types: Sequence[str]) -> list[Name]:
        """Declares the callee unless it is defined. Another signature gets a numbered name."""
        signature, name, variant = f"({types_of(arguments)}) -> ({listed(result_types)})", callee, 0
        while True:
            declaration = f"func.func private {syntax.function_name(name)}{signature}"
            found = self.functions.setdefault(name, declaration)
            if found == declaration or found.endswith("}"):
                break
            variant += 1
            name = f"{callee}_{variant}"
        results, assignment = self.text.results(result_types)
        self.text.op(f"{assignment}func.call {syntax.function_name(name)}({listed(arguments)}) : {signature}")
        return results
