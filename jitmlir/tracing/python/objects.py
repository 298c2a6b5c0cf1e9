"""Attributes and items, of whatever kind of value."""

from __future__ import annotations

import operator
import types

import numpy as np

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, Unsupported, WillRaise
from jitmlir.tracing import exits, joins, library, outside, registry, shared
from jitmlir.tracing.numpy import index_arrays, indexing, intrinsics
from jitmlir.tracing.python import calls, numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    PYTHON_NUMBERS,
    Array,
    AVal,
    Method,
    Outside,
    Scalar,
    Symbolic,
    Union,
    attempt,
    is_concrete,
    kind_of,
    python_type,
    rebuilt,
)

#: Objects that cannot change, so that their attributes may be read now.
_FROZEN = (np.dtype, np.finfo, np.iinfo, slice, range, complex, types.SimpleNamespace)


def find_attribute(t: Trace, owner: AVal, name: str) -> AVal:
    """The attribute, or `MISSING`."""
    if isinstance(owner, types.ModuleType):
        return shared.module_attribute(t, owner, name)
    if isinstance(owner, type):
        return outside.type_attribute(t, owner, name)
    if isinstance(owner, Outside) and not outside.is_dict(owner):
        found = outside.instance_attribute(t, owner, name)
        return calls.call(t, found, [], {}) if isinstance(found, outside.Getter) else found
    if intrinsics.is_flags(owner):
        return intrinsics.flag(t, owner, name)
    kind = python_type(owner)
    if not hasattr(kind if isinstance(owner, Symbolic) else owner, name):
        return MISSING
    numpy_like = kind is np.ndarray or (kind_of(owner) is not None and kind not in PYTHON_NUMBERS)
    rule = registry.find(kind, name).rule or (registry.find(np.generic, name).rule if numpy_like else None)
    if rule is not None:
        return rule.function(t, owner) if rule.is_property else Method(rule, owner, name)
    if isinstance(owner, Array | np.ufunc) and (found := calls.composed_method(owner, kind, name)):
        return found
    if isinstance(owner, _FROZEN) and not callable(getattr(owner, name)):
        return getattr(owner, name)
    if isinstance(owner, np.dtype) and name == "type":
        return owner.type
    if isinstance(owner, tuple) and name in getattr(kind, "_fields", ()):
        return getattr(owner, name)
    if kind is str:
        return Method(getattr(str, name), owner, name)
    raise Unsupported(f"{kind.__name__}.{name}")


def attribute(t: Trace, owner: AVal, name: str) -> AVal:
    found = find_attribute(t, owner, name)
    if found is MISSING:
        raise WillRaise(f"there is no attribute {name}")
    return found


def key_of(t: Trace, key: AVal) -> AVal:
    """A subscript of a Python container, as a constant."""
    key = rebuilt(t.hints.pin(key, "a subscript of a Python container"), lambda part: key_of(t, part))
    if not is_concrete(key) or type(key) is np.bool_:  # of which some releases of NumPy warn
        raise Unsupported(outside.unfit("{} as a subscript of a Python container", key))
    return key


def _plain_integers(t: Trace, key: AVal) -> AVal:
    """Which type of integer an index has does not matter, so a union of them need not be split."""
    if isinstance(key, Union) and all(numbers.is_integer(case) for _, case in key.cases()):
        return numbers.index(t, key)
    return rebuilt(key, lambda part: _plain_integers(t, part)) if isinstance(key, tuple | slice) else key


def get_item(t: Trace, container: AVal, key: AVal) -> AVal:
    if isinstance(container, Union):
        return joins.each_case(t, container, lambda one: get_item(t, one, key))
    return joins.distribute(t, lambda one: _get_item(t, container, one), _plain_integers(t, key))


def _get_item(t: Trace, container: AVal, key: AVal) -> AVal:
    if isinstance(container, Array):
        return (index_arrays if index_arrays.has_arrays(key) else indexing).get(t, container, key)
    if intrinsics.is_flags(container):
        return intrinsics.flag_item(t, container, key)
    if intrinsics.is_flat(container):
        return intrinsics.flat_item(t, container, key)
    if isinstance(container, Outside) and type(container.source.value).__module__.startswith("numpy"):
        helper = t.guards.check("identity", container.source)
        if composition := library.find(helper).composition:
            return calls.composed(t, composition, [key], {}, f"numpy's {type(helper).__name__}")
    if numbers.is_integer(key) and isinstance(key, Scalar) and t.hints.of(key) is None:
        return _pick(t, outside.opened(t, container), key)
    key = key_of(t, key)
    if outside.is_dict(container) or (outside.is_sequence(container) and numbers.is_integer(key)):
        found = outside.item(t, container, key if outside.is_dict(container) else int(key))
        if found is MISSING:
            raise WillRaise("there is no such item")
        return found
    container = outside.opened(t, container)
    if not isinstance(container, tuple | list | dict | str | bytes | range):
        raise Unsupported(outside.unfit("a subscript of {}", container))
    found = attempt(operator.getitem, container, key)
    return t.heap.add(found) if isinstance(key, slice) and isinstance(found, list) else found


def _pick(t: Trace, sequence: AVal, position: Scalar) -> AVal:
    """An item of a table of numbers, at a position known only at run time."""
    kinds = {kind_of(item) for item in sequence} if type(sequence) in (tuple, list) else {None}
    if len(kinds) != 1 or None in kinds:
        return _get_item(t, sequence, t.hints.pin(position, "a subscript of a Python container"))
    at, size = numbers.extent(t, position), len(sequence)
    if not (t.hints.prove(at + size) and t.hints.prove(size - 1 - at)):
        beyond = t.b.elementwise(
            "np.bitwise_or", (t.b.compare("slt", at, -size), t.b.compare("sge", at, size))
        )
        exits.raise_if(t, beyond, operator.getitem, type(sequence)(), position)
    at = indexing.from_the_start(t, at, size)
    result = sequence[0]
    for n in range(1, size):
        result = numbers.select(t, t.b.compare("eq", at, n), sequence[n], result)
    return result


def holds_by_reference(container: AVal, key: AVal, item: AVal) -> bool:
    """Whether storing back an array that was just updated in place would change nothing."""
    mutable = outside.is_dict(container) or (
        outside.is_sequence(container) and type(container.source.value) is list
    )
    is_view = isinstance(container, Array) and not index_arrays.has_arrays(key)
    return isinstance(item, Array) and (mutable or is_view or isinstance(container, list | dict))


def set_item(t: Trace, container: AVal, key: AVal, value: AVal) -> None:
    if type(container) in (list, dict):
        t.heap.will_mutate(container)
        if isinstance(key, slice):
            raise Unsupported("assigning to a slice of a list")
        attempt(operator.setitem, container, key_of(t, key), value)
        return

    def one_case(container: AVal, key: AVal, value: AVal) -> None:
        if not isinstance(container, Array):
            raise Unsupported(Code.ITEM_STORE.of(outside.describe(container)))
        if not container.writeable:
            raise WillRaise("writing to a read-only array")
        (index_arrays if index_arrays.has_arrays(key) else indexing).put(t, container, key, value)

    joins.distribute(t, one_case, container, _plain_integers(t, key), value)
