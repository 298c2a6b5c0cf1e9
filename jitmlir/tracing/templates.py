"""Recipes for the Python objects that an exit must build from the numbers and buffers it hands over."""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import MethodType, WrapperDescriptorType
from typing import Any, NamedTuple, TypeAlias

from jitmlir.ir.core import Value
from jitmlir.ir.types import DType, part_of
from jitmlir.support.reasons import Code, Unsupported
from jitmlir.tracing import rebuilding
from jitmlir.tracing.guards import Binding, Source
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    Array,
    AVal,
    Boxed,
    Closure,
    Encoded,
    Generator,
    Instance,
    Lazy,
    Method,
    Outside,
    Rows,
    Scalar,
    Union,
    children,
    is_complex,
    is_concrete,
    is_immutable,
)

# Cells are counted from the first that the exit fills.


class Constant(NamedTuple):
    value: AVal


class Fetched(NamedTuple):
    source: Source


class Number(NamedTuple):
    kind: type
    cell: int


class Owner(NamedTuple):
    """The ndarray that owns a buffer."""

    cell: int


class View(NamedTuple):
    cell: int  # the buffer, followed by the shape and the strides in bytes
    dtype: DType
    rank: int
    writeable: bool


class Packed(NamedTuple):
    items: list[Template]


class Called(NamedTuple):
    function: Callable[..., Any]
    arguments: Packed


class Chosen(NamedTuple):
    cell: int
    cases: list[tuple[int, Template]]
    otherwise: Template | None = None


Template: TypeAlias = Constant | Fetched | Number | Owner | View | Packed | Called | Chosen


class Store(NamedTuple):
    """Sets a shared variable, unless the value turns out to be `UNBOUND`."""

    binding: Binding
    value: Template


def as_call(method: Method | Encoded) -> Lazy:
    """The call that makes it. A method that `super` found cannot be looked up by its name."""
    if isinstance(method, Encoded):
        return Lazy(rebuilding.decoded, method.how, method.storage, method.dtype, method.model)
    if isinstance(method.function, Outside | WrapperDescriptorType):
        return Lazy(MethodType, method.function, method.receiver)
    return Lazy(getattr, method.receiver, method.name)


class Handover:
    """Collects the operands of one exit."""

    def __init__(self, t: Trace, borrows: bool = False) -> None:
        """If it `borrows`, the buffers may lie in scratch memory, rather than in ndarrays of their own."""
        self.t, self._borrows = t, borrows
        self.operands: list[Value] = []
        self._cells = 0
        self._instances: set[Instance] = set()
        self._described: dict[int, tuple[AVal, Template]] = {}  # one object gives one template
        self._originals = {id(value): source for source, value in t.wrapped.items()}

    def _hand_over(self, value: Value) -> int:
        self.operands.append(value)
        cell = self._cells
        self._cells += 1 + (value.type.kind == "memref")
        return cell

    def describe(self, value: AVal) -> Template:
        if id(value) not in self._described:
            self._described[id(value)] = (value, self._describe(value))
        return self._described[id(value)][1]

    def call(self, function: Callable[..., Any], *arguments: AVal) -> Template:
        return Called(function, Packed([self.describe(argument) for argument in arguments]))

    def stores(self, assigned: dict[Binding, AVal]) -> list[Store]:
        return [Store(binding, self.describe(value)) for binding, value in assigned.items()]

    def _describe(self, value: AVal) -> Template:
        if isinstance(value, Outside):
            return Fetched(value.source)
        if id(value) in self._originals:
            return Fetched(self._originals[id(value)])
        if origin := self.t.origins.get(id(value)):
            real = Owner(self._hand_over(origin.item))
            return Chosen(real.cell + 1, [(0, self._sequence(value))], real) if origin.may_be_null else real
        if isinstance(value, Boxed):
            return Owner(self._hand_over(value.value))
        if isinstance(value, Rows):
            return self.call(
                rebuilding.unpacked,
                value.kind,
                self.t.lessons.rows.get(value.site, int),
                Boxed(value.value, None),
            )
        if isinstance(value, Instance):
            return self._instance(value)
        if is_concrete(value) and is_immutable(value):
            return Constant(value)
        if isinstance(value, Scalar) and is_complex(value):
            return self._complex(value)
        if isinstance(value, Scalar):
            return Number(value.kind, self._hand_over(self.t.ir(value)))
        if isinstance(value, Array):
            return self._array(value)
        if isinstance(value, Union):
            cases = [(tag, self.describe(alternative)) for tag, alternative in value.cases()]
            return Chosen(self._hand_over(value.tag), cases)
        if isinstance(value, Lazy) and not (value.consumed and self.t.heap.number(value) >= 0):
            return self.call(value.function, *value.arguments)
        if isinstance(value, Method | Encoded):
            making = as_call(value)
            return self.call(making.function, *making.arguments)
        if isinstance(value, Closure | Generator | Lazy):
            raise Unsupported(Code.ITERATOR.of("a function or an iterator that outlives the compiled code"))
        if type(value) is dict:
            return self.call(dict, tuple(value.items()))
        if type(value) is slice:
            return self.call(slice, *children(value))
        return self._sequence(value)

    def _sequence(self, value: AVal) -> Template:
        packed = Packed([self.describe(item) for item in value])
        if type(value) is tuple:
            return packed
        return Called(
            list if type(value) is list else functools.partial(tuple.__new__, type(value)), Packed([packed])
        )

    def _instance(self, instance: Instance) -> Template:
        if any(other in self._instances for other in instance.kin or [instance]):
            problem = Unsupported("an object that holds itself, or that paths have passed by two routes")
            raise self.t.heap.unless_real(problem, instance, *instance.kin)
        self._instances.update(instance.kin or [instance])
        return self.call(rebuilding.instance, instance.kind, tuple(self.t.shared.fields(instance).items()))

    def _complex(self, number: Scalar) -> Template:
        b, value = self.t.b, self.t.ir(number)
        parts = (b.elementwise(name, (value,), part_of(value.dtype)) for name in ("complex.re", "complex.im"))
        plain = Called(complex, Packed([Number(part.dtype.type, self._hand_over(part)) for part in parts]))
        return plain if number.kind is complex else Called(number.kind, Packed([plain]))

    def _array(self, array: Array) -> Template:
        b = self.t.b
        if array.whole is True and not self._borrows:
            return Owner(self._hand_over(array.access.base))
        cell = self._hand_over(self.t.buffer(array))
        for extent in (*array.shape, *(stride * array.dtype.itemsize for stride in array.strides)):
            self._hand_over(b.apply(extent))
        view = View(cell, array.dtype, array.ndim, array.writeable)
        whole = (
            Called(rebuilding.owner_if_same, Packed([Owner(cell), view])) if self._borrows else Owner(cell)
        )
        if isinstance(array.whole, bool):
            return whole if array.whole else view
        return Chosen(self._hand_over(array.whole), [(0, view), (1, whole)])
