"""What is common to the values that a variable has on several paths, and how the rest is passed in IR."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from jitmlir.ir import affine, types
from jitmlir.ir.affine import Affine, Extent
from jitmlir.ir.core import Value
from jitmlir.ir.types import BOOL, INDEX, DType, Type
from jitmlir.support.reasons import NeedsConstant, Unsupported
from jitmlir.tracing.objects import api
from jitmlir.tracing.profiles import Guess
from jitmlir.tracing.trace import Origin, Trace
from jitmlir.tracing.values import (
    INT_MAX,
    INT_MIN,
    Array,
    AVal,
    Boxed,
    Closure,
    Encoded,
    Instance,
    Lazy,
    Method,
    Number,
    Outside,
    Rows,
    Scalar,
    Union,
    children,
    class_of,
    is_huge_int,
    is_users_class,
    kind_of,
    python_type,
)

# An int that starts below the first of these and only ever takes steps below the second cannot reach the
# third in any feasible time, so it needs no overflow checks.
_COUNTER_START, _COUNTER_STEP, _COUNTER_LIMIT = 2**50, 16, 2**61


#: Objects inside each other, deeper than this, are a linked structure rather than a value.
_DEEPEST = 2

_OUTLIVES = "a {} that is made in a run-time loop or branch and outlives it"


class Same:
    """The one value that every path has."""

    def __init__(self, value: AVal) -> None:
        self.value = value

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Same) and _identical(self.value, other.value)


class NumberForm(NamedTuple):
    kind: type
    low: int = INT_MIN
    high: int = INT_MAX
    is_counter: bool = False


class ArrayForm(NamedTuple):
    """None stands for whatever differs between the paths."""

    dtype: DType
    shape: tuple[Extent | None, ...]
    strides: tuple[Extent | None, ...]
    writeable: bool
    whole: bool | None


class TupleForm(NamedTuple):
    kind: type
    items: tuple[Form, ...]
    origins: Literal["none", "some", "all"]  # which of them are real objects already


class EncodedForm(NamedTuple):
    model: Same
    storage: Form


class BoxedForm(NamedTuple):
    guess: Guess | None


class InstanceForm(NamedTuple):
    """Objects that are passed by value. None of them may change from then on."""

    kind: type
    names: tuple[str, ...]
    items: tuple[Form, ...]
    kin: Same  # a list of them all


class UnionForm(NamedTuple):
    alternatives: dict[AVal, Form]


Form: TypeAlias = (
    Same | NumberForm | ArrayForm | TupleForm | EncodedForm | BoxedForm | InstanceForm | UnionForm
)


def _identical(left: Number, right: Number) -> bool:
    constants = type(left) is type(right) and type(left) in (int, float, complex, str)
    return left is right or (constants and repr(left) == repr(right))


def _is_boxed(value: AVal) -> bool:
    """Whether it is passed as a real object, where paths have different ones."""
    if not isinstance(value, Outside):
        return isinstance(value, Boxed)
    kind = python_type(value)
    return kind in (list, dict) or (is_users_class(kind) and not callable(value.source.value))


def _family(value: AVal) -> AVal:
    """Values of one family can share a form."""
    if isinstance(value, Array):
        return ("array", value.dtype.char, value.ndim, value.writeable)
    if isinstance(value, tuple):
        return (type(value), len(value))
    if isinstance(value, Encoded):
        return (value.how, value.dtype, value.model, _family(value.storage))
    if _is_boxed(value):
        return ("boxed", class_of(value))
    if isinstance(value, Instance):
        return ("instance", value.kind, *value.fields)
    if type(value) is str or is_huge_int(value):
        return value
    if type(value) is float and value != value:  # which a container finds by its identity
        return "NaN"
    return kind_of(value) or ("object", id(value))


def _cases(value: AVal) -> list[AVal]:
    return [alternative for _, alternative in value.cases()] if isinstance(value, Union) else [value]


class Unifier:
    """Finds forms for a place where paths meet, given what already existed where they parted."""

    def __init__(self, t: Trace, is_loop: bool, is_routine: bool = False) -> None:
        """A routine can use only the inputs, and those closures whose variables it is given."""
        self.t, self.is_loop, self._depth = t, is_loop, 0
        self._first_value, self._first_creation = (0, 0) if is_routine else (t.size, len(t.heap))

    def is_old(self, value: AVal) -> bool:
        """Whether it can still be used where the paths meet."""
        if isinstance(value, Value):
            return (
                value.number < self._first_value or value in self.t.hints or value in self.t.inputs.values()
            )
        if isinstance(value, Closure) and not self._first_value:
            return self.is_old((value.defaults, value.keyword_defaults))
        if self.t.heap.number(value) >= self._first_creation:
            return False
        parts: Sequence[AVal] = children(value)
        if origin := self.t.origins.get(id(value)):
            parts = [*parts, origin.item]
        if isinstance(value, Affine):
            parts = affine.symbols([value])
        elif isinstance(value, Scalar | Boxed):
            parts = [value.value]
        elif isinstance(value, Array):
            parts = [value.access.base, value.access.index, value.shape, value.strides, value.whole]
        elif isinstance(value, Encoded):
            parts = [value.storage]
        elif isinstance(value, Union):
            parts = [value.tag, *value.alternatives]
        elif isinstance(value, Lazy | Method):
            parts = value.arguments if isinstance(value, Lazy) else [value.receiver]
        return all(map(self.is_old, parts))

    def _common(self, options: Sequence[Any]) -> AVal:
        first = options[0]
        return first if all(option == first for option in options) and self.is_old(first) else None

    def form(self, values: Sequence[AVal]) -> Form:
        first = values[0]
        # A number that a loop assigns to is bound to change, so waiting to see it do so only costs a retrace.
        will_change = self.is_loop and isinstance(_family(first), type)
        will_change |= isinstance(first, Array) and not self._first_value  # as is a routine's argument
        if not will_change and all(_identical(first, value) for value in values) and self.is_old(first):
            return Same(first)
        families: dict[AVal, list[AVal]] = {}
        for case in (case for value in values for case in _cases(value)):
            families.setdefault(_family(case), []).append(case)
        if unboxed := [case for members in families.values() for case in members if isinstance(case, Rows)]:
            raise self.t.heap.unless_real(Unsupported(_OUTLIVES.format("container")), *unboxed)
        lists = [case for members in families.values() for case in members if type(case) in (list, dict)]
        if any(not self.is_old(case) for case in lists):
            reason = _OUTLIVES.format(type(lists[0]).__name__)
            raise self.t.heap.unless_real(NeedsConstant(reason), *lists)
        if len(families) > 1:
            return UnionForm({family: self.form(members) for family, members in families.items()})
        if any(isinstance(value, Union) for value in values):
            return self.form(next(iter(families.values())))
        if isinstance(first, tuple):
            return self._tuple(values)
        if isinstance(first, Array):
            shape = tuple(map(self._common, zip(*(value.shape for value in values), strict=True)))
            strides = tuple(map(self._common, zip(*(value.strides for value in values), strict=True)))
            whole = self._common([value.whole for value in values])
            return ArrayForm(
                first.dtype, shape, strides, first.writeable, whole if type(whole) is bool else None
            )
        if isinstance(first, Encoded):
            return EncodedForm(Same(first), self.form([value.storage for value in values]))
        if _is_boxed(first):
            return self._boxed(values)
        if isinstance(first, Instance) and not any(
            value.is_shared or self._depth > _DEEPEST for value in values
        ):
            return self._by_value(values)
        kind = kind_of(first)
        if kind is None:
            reason = _OUTLIVES.format(getattr(first, "kind", type(first)).__name__)
            raise self.t.heap.unless_real(NeedsConstant(reason), *values)
        if kind is int:
            return self._integer([getattr(one, "value", one) for one in values])
        return NumberForm(kind)

    def _tuple(self, tuples: Sequence[tuple[AVal, ...]]) -> TupleForm:
        """An argument that starts off a loop over numbers is no reason for that to hold objects."""
        t, items = self.t, tuple(map(self.form, zip(*tuples, strict=True)))
        origins = [t.origins.get(id(one)) for one in tuples]
        pairs = zip(tuples, origins, strict=True)
        if len(tuples) > 1 and all(
            not found.may_be_null if found else t.source_of(one) for one, found in pairs
        ):
            return TupleForm(type(tuples[0]), items, "all")
        return TupleForm(type(tuples[0]), items, "some" if any(origins) else "none")

    def _boxed(self, objects: Sequence[Boxed | Outside]) -> BoxedForm:
        guess_from = self.t.lessons.guess_from
        first, *others = (x.guess if isinstance(x, Boxed) else guess_from(x.source.value) for x in objects)
        for other in others:
            if first and other:
                first.absorb(other)
        return BoxedForm(first)

    def _by_value(self, instances: Sequence[Instance]) -> InstanceForm:
        kin = next((one.kin for one in instances if one.kin), [])
        for relative in {relative for one in instances for relative in (one, *one.kin)}.difference(kin):
            relative.kin = kin
            kin.append(relative)
        self._depth += 1
        try:
            items = tuple(map(self.form, zip(*(one.fields.values() for one in instances), strict=True)))
        except NeedsConstant as problem:
            raise self.t.heap.unless_real(problem, *kin) from None
        finally:
            self._depth -= 1
        return InstanceForm(instances[0].kind, tuple(instances[0].fields), items, Same(kin))

    def _integer(self, values: list[AVal]) -> NumberForm:
        is_counter = all(map(self._counts, values))
        if self.is_loop:
            return NumberForm(int, -_COUNTER_LIMIT, _COUNTER_LIMIT, True) if is_counter else NumberForm(int)
        low = min(INT_MIN if bound is None else bound for bound in map(affine.least, values))
        high = max(INT_MAX if bound is None else bound for bound in map(affine.greatest, values))
        return NumberForm(int, low, high, is_counter and max(-low, high) > _COUNTER_START)

    def _counts(self, value: Extent) -> bool:
        counters = [(symbol, factor) for symbol, factor in affine.terms(value) if symbol in self.t.counters]
        if len(counters) > 1 or any(abs(factor) > 1 for _, factor in counters):
            return False
        rest = affine.substitute(value, {symbol: 0 for symbol, _ in counters})
        limit = _COUNTER_STEP if counters else _COUNTER_START
        return affine.never_negative(limit + rest) and affine.never_negative(limit - rest)


def instantiate(t: Trace, form: Form, fresh: Callable[[Type], Value]) -> AVal:
    """A value of this form, made of fresh IR values."""

    def integer(low: int, high: int) -> Affine:
        symbol = fresh(INDEX)
        symbol.lower, symbol.upper = (low,), (high,)
        return affine.of(symbol)

    if isinstance(form, Same):
        return form.value
    if isinstance(form, NumberForm):
        if form.kind is not int:
            return Scalar(form.kind, fresh(types.scalar(np.dtype(form.kind))))
        value = integer(form.low, form.high)
        if form.is_counter:
            t.counters.update(affine.symbols([value]))
        return Scalar(int, value)
    if isinstance(form, TupleForm):
        parts: AVal = tuple.__new__(form.kind, [instantiate(t, item, fresh) for item in form.items])
        if form.origins != "none":
            t.origins[id(parts)] = Origin(parts, fresh(types.OBJECT), form.origins == "some")
        return parts
    if isinstance(form, EncodedForm):
        return form.model.value.holding(instantiate(t, form.storage, fresh))
    if isinstance(form, BoxedForm):
        return Boxed(fresh(types.OBJECT), form.guess)
    if isinstance(form, InstanceForm):
        fields = {
            name: instantiate(t, item, fresh) for name, item in zip(form.names, form.items, strict=True)
        }
        made = t.heap.add(Instance(form.kind, fields))
        made.kin = form.kin.value[0].kin
        made.kin.append(made)
        return made
    if isinstance(form, ArrayForm):
        shape = tuple(integer(0, _COUNTER_START) if extent is None else extent for extent in form.shape)
        strides = tuple(
            integer(-_COUNTER_START, _COUNTER_START) if step is None else step for step in form.strides
        )
        whole = fresh(types.scalar(BOOL)) if form.whole is None else form.whole
        return Array.of(fresh(types.memref(form.dtype, shape, strides)), form.dtype, form.writeable, whole)
    return Union(
        fresh(INDEX), [instantiate(t, alternative, fresh) for alternative in form.alternatives.values()]
    )


def flatten(t: Trace, form: Form, value: AVal) -> list[Value]:
    """The IR values to pass, in the order in which `instantiate` makes them."""
    b = t.b
    if isinstance(form, Same):
        return []
    if isinstance(form, UnionForm):
        return _flatten_union(t, form, value)
    (value,) = _cases(value)
    if isinstance(form, NumberForm):
        return [t.ir(value)]
    if isinstance(form, EncodedForm):
        return flatten(t, form.storage, value.storage)
    if isinstance(form, BoxedForm):
        return [value.value if isinstance(value, Boxed) else api.held(t, value.source)]
    if isinstance(form, TupleForm | InstanceForm):
        items = value.fields.values() if isinstance(value, Instance) else value
        parts = [part for pair in zip(form.items, items, strict=True) for part in flatten(t, *pair)]
        has_origin = isinstance(form, TupleForm) and form.origins != "none"
        return [*parts, _origin(t, value)] if has_origin else parts
    pairs = zip(form.shape + form.strides, value.shape + value.strides, strict=True)
    parts = [b.apply(extent) for fixed, extent in pairs if fixed is None]
    parts += [t.condition(value.whole)] if form.whole is None else []
    return [*parts, t.buffer(value)]


def _origin(t: Trace, value: tuple[AVal, ...]) -> Value:
    if origin := t.origins.get(id(value)):
        return origin.item
    source = t.source_of(value)
    return api.held(t, source) if source else t.b.value("memref.null", (), types.OBJECT)


def _flatten_union(t: Trace, form: UnionForm, value: AVal) -> list[Value]:
    b, families = t.b, list(form.alternatives)
    present = {_family(case): case for case in _cases(value)}
    tag = b.apply(families.index(next(iter(present))))
    if isinstance(value, Union):
        renumbering = [(old, families.index(_family(case))) for old, case in value.cases()]
        if all(old == new for old, new in renumbering):
            tag = value.tag
        else:
            for old, new in renumbering[1:]:
                tag = b.elementwise("np.where", (has_tag(t, value, old), b.apply(new), tag))

    def placeholder(type_: Type) -> Value:
        if type_.kind == "memref":
            parts.append(b.value("memref.null", (), types.memref(type_.dtype, (), ())))
        else:
            parts.append(b.constant(0, type_))
        return Value(type_)

    parts = [tag]
    for family, alternative in form.alternatives.items():
        if family in present:
            parts += flatten(t, alternative, present[family])
        else:
            instantiate(t, alternative, placeholder)
    return parts


def has_tag(t: Trace, union: Union, tag: int) -> Value:
    return t.b.elementwise("np.equal", (union.tag, t.b.apply(tag)), BOOL)
