"""How an op is declared. Its one entry, in `jitmlir.dialects`, says all that the compiler asks of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, NoReturn, Protocol, TypeAlias, TypeVar

from jitmlir.ir.affine import Affine, Extent, Index
from jitmlir.ir.core import KINDS, Op, Region, Value
from jitmlir.ir.maps import Access
from jitmlir.ir.types import BOOL, INDEX, OBJECT, Type


class Constraint(NamedTuple):
    """What an operand's or a result's type, or an attribute, must be."""

    description: str
    admits: Callable[[Any], bool]
    is_optional: bool = False  # the last operand or result may then be repeated too

    def __invert__(self) -> Constraint:
        """`~BUFFER` is an optional one."""
        return self._replace(is_optional=True)


def _types(description: str, admits: Callable[[Type], bool]) -> Constraint:
    return Constraint(description, admits)


ANYTHING = _types("anything", lambda type_: True)
BUFFER = _types("a memref", lambda type_: type_.kind == "memref")
PY_OBJECT = _types("an object", lambda type_: type_ == OBJECT)
TENSOR = _types("a tensor", lambda type_: type_.kind == "tensor")
SCALAR = _types("a scalar", lambda type_: type_.kind == "scalar")
LANES = _types("a vector or a scalar", lambda type_: type_.kind in ("vector", "scalar"))
NUMBERS = _types("a scalar, a vector or a tensor", lambda type_: type_.kind != "memref")
INTEGERS = _types("made of i64", lambda type_: type_.kind != "memref" and type_.dtype == INDEX.dtype)
INTEGER = _types("an i64", lambda type_: type_ == INDEX)
CONDITION = _types("an i1", lambda type_: type_.kind == "scalar" and type_.dtype == BOOL)
CONDITIONS = _types("made of i1", lambda type_: type_.kind != "memref" and type_.dtype == BOOL)

TRUTH = Constraint("true or false", lambda value: type(value) is bool)
INT = Constraint("an integer", lambda value: type(value) is int)
TEXT = Constraint("a string", lambda value: type(value) is str)
EXTENT = Constraint("an affine expression", lambda value: type(value) in (int, Affine))


def one_of(*choices: Any) -> Constraint:
    return Constraint(f"one of {', '.join(map(str, choices))}", lambda value: value in choices)


def list_of(item: Constraint) -> Constraint:
    return Constraint(
        f"a list, each item {item.description}",
        lambda value: type(value) is tuple and all(map(item.admits, value)),
    )


EXTENTS = list_of(EXTENT)


class Effect(NamedTuple):
    """One thing that an op does besides giving its results. `jitmlir.ir.memory` has the ways to make one."""

    #: What is accumulated may be in any order, like flags. To leave is for control not to reach the next op.
    how: Literal["read", "write", "accumulate", "leave"]
    places: Callable[[Op], Iterable[Any]] = lambda op: ()


class Jump(NamedTuple):
    """How a region ends, in the reference interpreter."""

    to: Op
    values: tuple[Any, ...]


class Machine(Protocol):
    """What the reference interpreter offers to an op's evaluation. Numbers and tensors are ndarrays."""

    extents: tuple[int, ...]  # of the nest that is running

    def number(self, expr: Extent) -> int: ...
    def shape(self, extents: Index) -> tuple[int, ...]: ...
    def grid(self, expr: Extent, shape: tuple[int, ...]) -> Any: ...
    def view(self, access: Access, extents: Index) -> Any: ...
    def allocate(self, value: Value, is_zeroed: bool) -> Any: ...
    def reinterpret(self, value: Value, first: Access | None) -> Any: ...
    def reduce(self, combiner: str, terms: Any, axes: Sequence[int]) -> Any: ...
    def nest(self, op: Op) -> None: ...
    def region(self, region: Region, arguments: Sequence[Any]) -> Jump: ...
    def leave(self, op: Op, values: Sequence[Any]) -> NoReturn: ...


#: The reference evaluation. It takes a `Machine`, the op, and the values of its operands.
Evaluate: TypeAlias = Callable[..., Any]

#: Turns a shape into a number of elements: a bound or an estimate, as whoever asks needs.
Volume: TypeAlias = Callable[[Sequence[Extent]], float]


class OpKind(NamedTuple):
    name: str
    dialect: str
    operands: Sequence[Constraint]
    results: Sequence[Constraint]
    effects: Sequence[Effect]
    attributes: Mapping[str, Constraint]
    regions: int
    evaluate: Evaluate
    check: Callable[[Op], bool]  # whatever the constraints cannot say, such as that two types agree
    pure: bool  # it only reads, so it may be dropped if unused, and moved while what it reads is unchanged
    unique: bool  # each is a thing of its own, however like another
    terminator: bool
    hands_over: Callable[[Op], Sequence[Value]]  # the operands that Python gets
    cycles: Callable[[Op, Volume], float] | None  # for an op that works through whole buffers by itself
    flops: Callable[[Op], int]


E = TypeVar("E", bound=Evaluate)


def declare(
    name: str,
    operands: Sequence[Constraint] = (),
    results: Sequence[Constraint] = (),
    *,
    effects: Sequence[Effect],
    attributes: Mapping[str, Constraint] | None = None,
    regions: int = 0,
    check: Callable[[Op], bool] = lambda op: True,
    unique: bool = False,
    terminator: bool = False,
    hands_over: Callable[[Op], Sequence[Value]] = lambda op: (),
    cycles: Callable[[Op, Volume], float] | None = None,
    flops: Callable[[Op], int] = lambda op: 0,
) -> Callable[[E], E]:
    """Decorates the op's reference evaluation. Its effects must be given, even if there are none."""

    def register(evaluate: E) -> E:
        dialect = name.partition(".")[0].replace("math", "arith")
        pure = len(results) == 1 and not regions and all(effect.how == "read" for effect in effects)
        KINDS[name] = OpKind(
            name,
            dialect,
            operands,
            results,
            effects,
            attributes or {},
            regions,
            evaluate,
            check,
            pure,
            unique,
            terminator,
            hands_over,
            cycles,
            flops,
        )
        return evaluate

    return register


class NotInterpretable(Exception):
    """The function may be right, but it is beyond the reference interpreter."""


def beyond_the_interpreter(reason: str) -> Evaluate:
    def refuse(*_: Any) -> None:
        raise NotInterpretable(reason)

    return refuse


def problem(op: Op) -> str | None:
    """How an op departs from its entry, if it does."""
    kind = op.kind
    for role, values, wanted in (
        ("operand", op.operands, kind.operands),
        ("result", op.results, kind.results),
    ):
        fixed = sum(not constraint.is_optional for constraint in wanted)
        if len(values) < fixed or (len(values) > fixed == len(wanted)):
            verb, least = "takes" if role == "operand" else "gives", "at least " * (fixed < len(wanted))
            return f"{verb} {least}{fixed} {role}{'s' * (fixed != 1)}, not {len(values)}"
        for position, value in enumerate(values):
            if not (constraint := wanted[min(position, len(wanted) - 1)]).admits(value.type):
                return f"needs {role} {position + 1} to be {constraint.description}"
    for key, constraint in kind.attributes.items():
        if key not in op.attrs and not constraint.is_optional:
            return f"needs the attribute {key!r}"
        if key in op.attrs and not constraint.admits(op.attrs[key]):
            return f"needs the attribute {key!r} to be {constraint.description}"
    if unknown := op.attrs.keys() - kind.attributes.keys():
        return f"has no attribute {min(unknown)!r}"
    if len(op.regions) != kind.regions:
        return f"has {kind.regions} regions, not {len(op.regions)}"
    return None if kind.check(op) else "has operands, attributes and results that do not fit together"
