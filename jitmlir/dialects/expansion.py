"""How an entry of the elementwise table is declared, and what follows from it."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from jitmlir.dialects import complex_parts, half
from jitmlir.dialects.arith import PRIMITIVES, is_small_power
from jitmlir.ir import types
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Value
from jitmlir.ir.flags import DIVIDE, INVALID, OVERFLOW
from jitmlir.ir.types import BOOL, FLOAT16, FLOAT32, DType

Expansion: TypeAlias = Callable[..., Value]


class Elementwise(NamedTuple):
    reference: Callable[..., Any]  # NumPy's own: it promotes the operands and gives the expected answer
    by_kind: dict[str, Expansion]  # by the dtype kind of the last operand


ELEMENTWISE: dict[str, Elementwise] = {}

#: How the names start of the entries for `scipy.special`, which raise no flags.
SPECIAL = "np.special."

_KINDS = {
    "bool": "b",
    "signed": "i",
    "unsigned": "u",
    "int": "iu",
    "exact": "biu",
    "float": "f",
    "all": "biuf",
}


def elementwise(function: Any, **expansions: str | Expansion) -> None:
    """Declare the op `np.<name>`. Each keyword names kinds of dtype, and gives a primitive or expansion."""
    entry = ELEMENTWISE.setdefault(f"np.{function.__name__}", Elementwise(function, {}))
    for kinds, how in expansions.items():
        for kind in _KINDS[kinds]:
            entry.by_kind[kind] = _primitive(how) if isinstance(how, str) else how


def expands(function: Any, kinds: str = "all") -> Callable[[Expansion], Expansion]:
    """`elementwise` as a decorator."""

    def declare(expansion: Expansion) -> Expansion:
        elementwise(function, **{kinds: expansion})
        return expansion

    return declare


def _primitive(name: str) -> Expansion:
    return lambda b, *operands: b.primitive(name, *operands)


class Expander:
    """Builds primitives. `b.add(x, 1)` expands `np.add`; a Python number takes the type of its neighbours."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder

    def __getattr__(self, name: str) -> Expansion:
        return functools.partial(self.expand, f"np.{name}")

    def expand(self, name: str, *operands: Value | float, **options: Any) -> Value:
        values = self._values(*operands)
        expansion = ELEMENTWISE[name].by_kind[values[-1].dtype.kind]
        if values[-1].dtype != FLOAT16 or name == "np.where":
            return expansion(self, *values, **options)
        result = expansion(self, *(half.widen(self, value) for value in values), **options)
        return half.narrow(self, result) if result.dtype == FLOAT32 and not options else result

    def _values(self, *operands: Value | float) -> list[Value]:
        model = next(operand for operand in reversed(operands) if isinstance(operand, Value))
        return [x if isinstance(x, Value) else self.like(model, x) for x in operands]

    def like(self, model: Value, number: float, dtype: DType | None = None) -> Value:
        return self.builder.constant(number, model.type if dtype is None else model.type.of(dtype))

    def primitive(
        self, name: str, *operands: Value | float, dtype: DType | None = None, **attrs: Any
    ) -> Value:
        values = self._values(*operands)
        type_ = values[-1].type
        return self.builder.value(name, values, type_ if dtype is None else type_.of(dtype), **attrs)

    def compare(self, predicate: str, x: Value, y: Value | float) -> Value:
        name = "arith.cmpf" if x.dtype.kind == "f" else "arith.cmpi"
        return self.primitive(name, x, y, dtype=BOOL, predicate=predicate)

    def signal(self, condition: Value, flag: int) -> None:
        if condition.constant is not False:
            self.builder.add("arith.signal", (condition,), flag=flag)


def expand_op(builder: Builder, op: Op, operands: list[Value]) -> Value:
    if op.name == "np.astype":
        return Expander(builder).astype(operands[0], dtype=op.result.dtype)
    return Expander(builder).expand(op.name, *operands)


def evaluate(op: Op, numbers: list[Any]) -> Any:
    """NumPy's answer to an elementwise op on these numbers."""
    arrays = [np.array([number], value.dtype) for number, value in zip(numbers, op.operands, strict=True)]
    if op.name == "np.astype":
        return arrays[0].astype(op.result.dtype)[0]
    return ELEMENTWISE[op.name].reference(*arrays)[0]


class Traits(NamedTuple):
    cost: int  # roughly, in vector additions
    flags: int  # the floating-point flags that it can raise
    size: int  # roughly, in LLVM instructions


_SMALL_POWER = Traits(10, DIVIDE | OVERFLOW, 20)

_OTHER_TRAITS = {
    "memref.gather": Traits(12, 0, 12),
    "random.uniform": Traits(24, 0, 4),
    "native.libm": Traits(60, 0, 2),
    "native.map": Traits(200, DIVIDE | OVERFLOW | INVALID, 20),
}

_traits: dict[tuple[Any, ...], Traits] = {}


def _stand_in_parts(dtype: DType) -> list[Value]:
    dtypes = [types.part_of(dtype)] * 2 if dtype.kind == "c" else [dtype]
    return [Value(types.scalar(one)) for one in dtypes]


def traits(op: Op) -> Traits:
    """What any op costs and can raise. For an elementwise op this is read off its expansion."""
    if is_small_power(op):
        return _SMALL_POWER
    if op.name in PRIMITIVES:
        primitive = PRIMITIVES[op.name]
        return Traits(primitive.cost, primitive.flags, primitive.cost if primitive.form == "math" else 1)
    if op.name in _OTHER_TRAITS:
        return _OTHER_TRAITS[op.name]
    if op.name not in ELEMENTWISE and op.name not in complex_parts.COMPLEX:
        return Traits(0, op.attrs.get("flag", 0), 0)
    key = (op.name, op.attrs.get("exponent"), op.result.dtype, *(value.dtype for value in op.operands))
    if key not in _traits:
        builder = Builder()
        if complex_parts.involves_complex(op):
            complex_parts.split_op(builder, op, [_stand_in_parts(value.dtype) for value in op.operands])
        else:
            expand_op(builder, op, [Value(types.scalar(value.dtype)) for value in op.operands])
        costs, flags, sizes = zip(Traits(0, 0, 0), *map(traits, builder.ops), strict=True)
        raised = 0 if op.name.startswith(SPECIAL) else functools.reduce(int.__or__, flags)
        _traits[key] = Traits(sum(costs), raised, sum(sizes))
    return _traits[key]


def flags_of(op: Op) -> int:
    """The floating-point flags of which a traced op may have NumPy warn."""
    if op.name == "tensor.matmul" or op.attrs.get("combiner") in ("np.add", "np.multiply"):
        return PRIMITIVES["arith.addf"].flags if op.operands[0].dtype.kind in "fc" else 0
    return 0 if op.attrs.get("python") or op.attrs.get("quiet") else traits(op).flags
