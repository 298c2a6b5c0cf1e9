"""Ops, values and regions. What an op means is a table entry in `jitmlir.dialects`."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from jitmlir.ir.affine import Affine, Index
from jitmlir.ir.types import DType, Type
from jitmlir.support.location import Location

if TYPE_CHECKING:
    from jitmlir.ir.kinds import OpKind

#: By name. `jitmlir.dialects` fills it.
KINDS: dict[str, OpKind] = {}

_value_numbers = itertools.count()


class Value:
    """An SSA value. An integer that appears in affine expressions may carry inclusive bounds."""

    __slots__ = ("lower", "number", "op", "type", "typical", "upper")

    def __init__(self, type_: Type, op: Op | None = None) -> None:
        self.type, self.op, self.number = type_, op, next(_value_numbers)
        self.lower: Index = ()
        self.upper: Index = ()
        self.typical: int | None = None  # what cost models take it to be

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def shape(self) -> Index:
        return self.type.shape

    def producer(self, name: str) -> Op | None:
        return self.op if self.op is not None and self.op.name == name else None

    @property
    def constant(self) -> Any:
        """The Python number that this is, or None."""
        op = self.op
        return op.attrs["value"] if op is not None and op.name == "arith.constant" else None


class Region:
    """One block of ops. They may use any value that is defined before them or round them."""

    __slots__ = ("args", "ops")

    def __init__(self, args: Iterable[Value] = (), ops: Iterable[Op] = ()) -> None:
        self.args, self.ops = list(args), list(ops)


class Op:
    __slots__ = ("attrs", "location", "name", "operands", "regions", "results")

    def __init__(
        self,
        name: str,
        operands: Iterable[Value] = (),
        types: Iterable[Type] = (),
        attrs: dict[str, Any] | None = None,
        regions: Sequence[Region] = (),
        location: Location | None = None,
    ) -> None:
        self.name, self.operands, self.attrs = name, list(operands), attrs or {}
        self.results = [Value(type_, self) for type_ in types]
        self.regions, self.location = regions, location

    @property
    def kind(self) -> OpKind:
        return KINDS[self.name]

    @property
    def result(self) -> Value:
        return self.results[0]

    @property
    def body(self) -> Region:
        return self.regions[0]

    def add_result(self, type_: Type) -> Value:
        self.results.append(Value(type_, self))
        return self.results[-1]

    def uses(self) -> list[Value]:
        """The operands, and the symbols in the attributes and result types. Regions do not count."""
        found = list(self.operands)
        for attribute in self.attrs.values():
            _collect_symbols(attribute, found)
        for result in self.results:
            if result.type.shape:
                _collect_symbols(result.type.shape + result.type.strides, found)
        return found

    def walk(self) -> Iterator[Op]:
        """This op, then all those inside it, in order."""
        yield self
        for region in self.regions:
            for op in region.ops:
                if op.regions:
                    yield from op.walk()
                else:
                    yield op

    def all_regions(self) -> list[Region]:
        return [region for op in self.walk() for region in op.regions]

    def captures(self) -> list[Value]:
        """The values from outside that this op, or one inside it, uses."""
        if not self.regions:
            return self.uses()
        inside = {value for region in self.all_regions() for value in region.args}
        inside.update(result for op in self.walk() for result in op.results)
        return list(dict.fromkeys(value for op in self.walk() for value in op.uses() if value not in inside))


def _collect_symbols(attribute: Any, found: list[Value]) -> None:
    if type(attribute) is Affine:
        found.extend(symbol for symbol, _ in attribute.terms if symbol.number >= 0)
    elif type(attribute) is tuple:
        for item in attribute:
            if type(item) is not int:
                _collect_symbols(item, found)
