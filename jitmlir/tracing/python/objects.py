"""Attributes and items, of whatever kind of value."""

from __future__ import annotations

import ast
import operator
import types
from collections.abc import Callable, Sequence

import numpy as np

from jitmlir.support.markers import MISSING
from jitmlir.support.reasons import Code, NeedsConstant, Unsupported, WillRaise
from jitmlir.tracing import exits, joins, library, outside, registry, shared
from jitmlir.tracing.guards import Binding, Guard, class_attribute
from jitmlir.tracing.numpy import encoded, index_arrays, indexing, intrinsics, parts
from jitmlir.tracing.objects import attributes, boxing, containers, instances, rows, streams
from jitmlir.tracing.python import calls, iteration, numbers
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    PYTHON_NUMBERS,
    Array,
    AVal,
    Boxed,
    Encoded,
    Lazy,
    Method,
    Outside,
    Reference,
    Rows,
    Scalar,
    Symbolic,
    Union,
    Unread,
    attempt,
    class_of,
    is_concrete,
    kind_of,
    python_type,
    rebuilt,
)

#: Objects that cannot change, so that their attributes may be read now.
_FROZEN = (np.dtype, np.finfo, np.iinfo, slice, range, complex, types.SimpleNamespace)


def find_attribute(t: Trace, owner: AVal, name: str, is_optional: bool = True) -> AVal:
    """The attribute, or `MISSING`."""
    if isinstance(owner, types.ModuleType):
        return shared.module_attribute(t, owner, name)
    if isinstance(owner, type):
        return outside.type_attribute(t, owner, name)
    if isinstance(owner, Encoded):
        return encoded.attribute(t, owner, name)
    if isinstance(owner, np.datetime64 | np.timedelta64) and name in ("dtype", "ndim"):
        return getattr(owner, name)
    if containers.is_real(owner) or isinstance(owner, Rows):
        return _method_of_real(owner, name)
    if isinstance(owner, Reference) and class_of(owner) not in (list, dict):
        return attributes.get(t, owner, name, is_optional)
    if isinstance(owner, Lazy) and owner.function is super:
        return attributes.inherited(t, owner.arguments[0], owner.arguments[1], name)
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
    if isinstance(owner, tuple) and type(class_attribute(kind, name)) is type(vars(Guard)["kind"]):  # a field
        return getattr(owner, name)
    if kind is str:
        return Method(getattr(str, name), owner, name)
    raise Unsupported(f"{kind.__name__}.{name}").unless_real(containers.remedy(t, owner))


def _method_of_real(owner: Boxed | Rows, name: str) -> AVal:
    kind = python_type(owner)
    if not hasattr(kind, name):
        return MISSING
    if (
        rule := registry.find(dict if issubclass(kind, dict) and name != "update" else kind, name).rule
    ) is None:
        raise Unsupported(f"{kind.__name__}.{name}")
    return Method(rule, owner, name)


def each_case(t: Trace, value: AVal, function: Callable[[AVal], AVal], node: ast.AST | None) -> AVal:
    """`function(value)`, for each type that it can have. What that fetches is unboxed before paths meet."""

    def unboxed(one: AVal) -> AVal:
        result = function(one)
        if isinstance(result, Unread) and node is not None:
            t.frame.evaluated.append((node, result))
        return boxing.unbox(t, result)

    return joins.each_case(t, value, unboxed) if isinstance(value, Union) else function(value)


def set_attribute(t: Trace, owner: AVal, name: str, value: AVal, node: ast.AST | None) -> None:
    def one_case(owner: AVal) -> None:
        t.frame.calling = node
        if isinstance(owner, Array):
            joins.distribute(t, lambda one: parts.assign(t, owner, name, one), value)
        elif type(owner) is types.ModuleType and not hasattr(types.ModuleType, name):
            t.shared.assign(Binding(t.guards.constant(vars(owner)), name, "item"), value)
        elif owner is None:
            raise WillRaise("assigning to an attribute of None")
        else:
            attributes.put(t, owner, name, value)

    each_case(t, owner, one_case, None)


def attribute(t: Trace, owner: AVal, name: str) -> AVal:
    found = find_attribute(t, owner, name, is_optional=False)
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


def _special(t: Trace, container: AVal, name: str, args: Sequence[AVal], node: ast.AST | None) -> AVal:
    if (method := instances.method(t, class_of(container), name)) is None:
        raise Unsupported(outside.unfit("a subscript of {}", container))
    return instances.call_method(t, method, [container, *args], node)


def get_item(t: Trace, container: AVal, key: AVal, node: ast.AST | None) -> AVal:
    """`node` is what the item stands for, should Python take over while it is fetched."""
    if isinstance(container, Union):
        return each_case(t, container, lambda one: get_item(t, one, key, node), node)
    if instances.is_instance(container) and not python_type(container).__module__.startswith("numpy."):
        return _special(t, container, "__getitem__", [key], node)
    if isinstance(container, Rows):
        return rows.get_item(t, container, _plain_integers(t, key))
    if container is None:
        raise WillRaise("a subscript of None")
    if containers.is_real(container):
        is_mapping = issubclass(python_type(container), dict)
        return containers.get_item(t, container, key if is_mapping else _plain_integers(t, key))
    key = _plain_integers(t, key)
    if outside.is_sequence(container) and streams.is_long(container) and t.may_leave_to_run_time:
        return containers.get_item(t, containers.for_reading(t, container), key)
    with containers.unless_real(t, container):
        return joins.distribute(t, lambda one: _get_item(t, container, one), key)


def _get_item(t: Trace, container: AVal, key: AVal) -> AVal:
    if isinstance(container, Array):
        key = encoded.decoded(t, key)
        return (index_arrays if index_arrays.has_arrays(key) else indexing).get(t, container, key)
    if (
        isinstance(container, range | Lazy)
        and getattr(container, "function", range) is range
        and isinstance(key, Scalar)
        and t.hints.of(key) is None
    ):
        return _item_of_range(t, container, key)
    if isinstance(container, Encoded):
        return encoded.get(t, container, encoded.decoded(t, key))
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
    if not (
        containers.is_at_trace_time(container)
        or outside.is_sequence(container)
        or not isinstance(container, Symbolic)
    ):
        raise Unsupported(outside.unfit("a subscript of {}", container))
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


def _item_of_range(t: Trace, numbers_: AVal, position: Scalar) -> AVal:
    items, at = iteration.items_of(t, numbers_), numbers.extent(t, position)
    if not (t.hints.prove(at) and t.hints.prove(items.length - 1 - at)):
        is_beyond = t.b.compare("uge", at, t.b.maximum(items.length, 0))
        exits.side_exit_if(t, is_beyond, "a subscript of a range that is negative, or too large")
    return items.at(at)


def _pick(t: Trace, sequence: AVal, position: Scalar) -> AVal:
    """An item of a table of numbers, at a position known only at run time."""
    kinds = {kind_of(item) for item in sequence} if type(sequence) in (tuple, list) else {None}
    if len(kinds) != 1 or None in kinds:
        if type(sequence) is tuple and t.may_leave_to_run_time:
            return _pick_from_real(t, sequence, position)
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


def _pick_from_real(t: Trace, items: tuple[AVal, ...], position: Scalar) -> AVal:
    """Unrolling the loop round it would be better, so that is tried first."""
    if (site := (t.site(t.frame.statement), tuple)) not in t.lessons.real:
        raise NeedsConstant("a subscript of a tuple that is only known at run time").unless_real([site])
    return boxing.unbox(t, containers.get_item(t, streams.real(t, items), position))


def holds_by_reference(container: AVal, key: AVal, item: AVal) -> bool:
    """Whether storing back an array that was just updated in place would change nothing."""
    mutable = outside.is_dict(container) or (
        outside.is_sequence(container) and type(container.source.value) is list
    )
    is_view = isinstance(container, Array | Encoded) and not index_arrays.has_arrays(key)
    return isinstance(item, Array | Encoded) and (mutable or is_view or isinstance(container, list | dict))


def delete_item(t: Trace, container: AVal, key: AVal) -> None:
    if containers.is_real(container):
        containers.delete_item(t, container, key)
        return
    with containers.unless_real(t, container):
        if type(container) not in (list, dict):
            raise Unsupported(outside.unfit("deleting an item of {}", container))
        t.heap.will_mutate(container)
        attempt(operator.delitem, container, key_of(t, key))


def set_item(t: Trace, container: AVal, key: AVal, value: AVal, node: ast.AST | None) -> None:
    if isinstance(container, Union):
        joins.each_case(t, container, lambda one: set_item(t, one, key, value, node))
    elif isinstance(container, Rows):
        rows.set_item(t, container, _plain_integers(t, key), value)
    elif instances.is_instance(container):
        _special(t, container, "__setitem__", [key, value], node)
    elif containers.is_real(container):
        is_mapping = issubclass(python_type(container), dict)
        containers.set_item(t, container, key if is_mapping else _plain_integers(t, key), value)
    else:
        with containers.unless_real(t, container):
            _set_item(t, container, key, value)


def _set_item(t: Trace, container: AVal, key: AVal, value: AVal) -> None:
    if type(container) in (list, dict):
        t.heap.will_mutate(container)
        if isinstance(key, slice):
            raise Unsupported("assigning to a slice of a list")
        attempt(operator.setitem, container, key_of(t, key), value)
        return

    def one_case(container: AVal, key: AVal, value: AVal) -> None:
        if isinstance(container, Encoded):
            return encoded.put(t, container, encoded.decoded(t, key), value)
        key, value = encoded.decoded(t, key), encoded.decoded(t, value)
        if not isinstance(container, Array):
            raise Unsupported(Code.ITEM_STORE.of(outside.describe(container)))
        if not container.writeable:
            raise WillRaise("writing to a read-only array")
        (index_arrays if index_arrays.has_arrays(key) else indexing).put(t, container, key, value)

    joins.distribute(t, one_case, container, _plain_integers(t, key), value)
