"""The attributes of objects: of the caller's, of those that the traced code made, and of real ones.

One of the caller's is read on entry and assigned as a shared variable, unless a real object of its class
has that attribute changed too. Then all of them go through the C API.
"""

from __future__ import annotations

import sys
import types
from contextlib import suppress

from jitmlir.ir.core import Value
from jitmlir.support.markers import MISSING, UNBOUND
from jitmlir.support.reasons import Code, NeedsConstant, Unsupported, WillRaise
from jitmlir.tracing import exits, joins, outside, registry, shared
from jitmlir.tracing.frames import Field, value_in
from jitmlir.tracing.guards import Binding, Guard, Source
from jitmlir.tracing.objects import api, boxing
from jitmlir.tracing.profiles import has_finaliser
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import (
    AVal,
    Boxed,
    Diverged,
    Instance,
    Method,
    Outside,
    Scalar,
    Union,
    Unread,
    class_of,
    is_users_class,
    python_type,
)

#: Those of slots, and of a named tuple's fields.
_PLAIN_DESCRIPTORS = (types.MemberDescriptorType, type(vars(Guard)["kind"]))


def _in_class(t: Trace, kind: type, name: str) -> Source:
    return t.guards.fetch(t.guards.constant(kind), "class_attribute", name)


def routed(t: Trace, owner: AVal, name: str) -> AVal:
    """The same object, boxed if this attribute of its class is left to run time."""
    kind = python_type(owner)
    if isinstance(owner, Outside) and not t.lessons.real.isdisjoint({(kind, name), (kind, None)}):
        return Boxed(api.held(t, owner.source), t.lessons.guess_from(owner.source.value))
    return owner


def _name(t: Trace, name: str) -> Value:
    return api.constant(t, sys.intern(name))


def get(t: Trace, owner: AVal, name: str, is_optional: bool = False) -> AVal:
    """The attribute, or `MISSING`. A real object that lacks it raises at run time."""
    guards, kind = t.guards, python_type(owner)
    getter = outside.special_method(t, kind, "__getattribute__")
    if not any(getter is plain.__getattribute__ for plain in (object, tuple, types.SimpleNamespace)):
        raise Unsupported(outside.unfit("an attribute of {}", owner))
    in_class = _in_class(t, kind, name)
    descriptor = type(in_class.value)
    if descriptor is property:
        guards.check("identity", in_class)
        is_optional |= outside.special_method(t, kind, "__getattr__") is not MISSING
        return _property(t, outside.wrap(t, guards.constant(in_class.value.fget)), owner, is_optional)
    guards.check("type", in_class)
    if name == "__class__" and in_class.value is vars(object)["__class__"]:
        return kind
    if descriptor in _PLAIN_DESCRIPTORS or not hasattr(descriptor, "__get__"):
        found = _data(t, routed(t, owner, name), name, in_class)
        is_uncertain = found is MISSING or isinstance(found, Unread)
        if is_uncertain and outside.special_method(t, kind, "__getattr__") is not MISSING:
            raise Unsupported(f"{kind.__name__}.__getattr__")
        return found
    found = outside.bound(t, in_class, owner, kind, name)
    shadow = _shadow(t, owner, name, in_class) if kind.__dictoffset__ else MISSING
    return found if shadow is MISSING else shadow


def _property(t: Trace, getter: AVal, owner: AVal, is_optional: bool) -> AVal:
    """If it `is_optional`, Python would catch an `AttributeError`, so it must have no way to leave."""
    if not is_optional:
        return t.call(t, getter, [owner], {})
    ops, start, value = t.b.ops, len(t.b.ops), MISSING
    with suppress(Diverged, WillRaise):
        value = t.call(t, getter, [owner], {})
    leaves = ("exit" in inner.attrs or inner.name == "py.call" for op in ops[start:] for inner in op.walk())
    if value is MISSING or any(leaves):
        raise Unsupported("a property that may raise an error which Python would catch")
    return value


def _data(t: Trace, owner: AVal, name: str, in_class: Source) -> AVal:
    kind = python_type(owner)
    if isinstance(owner, Outside):
        t.attributes["read"].add((kind, name))
        return shared.read(t, Binding(owner.source, name, "attribute"))
    if isinstance(owner, Boxed):
        assert owner.guess is not None
        t.attributes["got"].add((kind, name))
        profile = owner.guess.slot(f".{name}")
        if in_class.value is not MISSING and type(in_class.value) not in _PLAIN_DESCRIPTORS:
            profile.see(in_class.value)
        return Unread(api.checked_call(t, "PyObject_GenericGetAttr", owner.value, _name(t, name)), profile)

    def or_default(value: AVal) -> AVal:
        if value is not UNBOUND:
            return value
        return MISSING if type(in_class.value) in _PLAIN_DESCRIPTORS else outside.wrap(t, in_class)

    def defined(value: AVal) -> AVal:
        if (value := or_default(value)) is MISSING:
            raise WillRaise(f"there is no attribute {name}")
        return value

    value = value_in(t.shared.values, Field(owner, name))
    may_be_unset = isinstance(value, Union) and any(case is UNBOUND for _, case in value.cases())
    return joins.each_case(t, value, defined) if may_be_unset else or_default(value)


def _shadow(t: Trace, owner: AVal, name: str, in_class: Source) -> AVal:
    """What the object itself has by the name of one of its methods."""
    if isinstance(owner, Instance):
        return MISSING  # since `put` refuses
    if isinstance(owner, Outside):
        return outside.wrap(
            t, t.guards.fetch(t.guards.fetch(owner.source, "attribute", "__dict__"), "item", name)
        )
    t.attributes["got"].add((python_type(owner), name))
    if ("method", owner.value, name) not in t.b.symbols:
        t.b.symbols["method", owner.value, name] = 0
        is_shadowed = api.ask(t, "jitmlir_is_shadowed", owner.value, _name(t, name), api.held(t, in_class))
        with exits.when(t, api.compare(t, "ne", is_shadowed, 0)):
            exits.mispredict(t)
    return MISSING


def has(t: Trace, owner: Boxed, name: str) -> AVal:
    kind = python_type(owner)
    hooks = [outside.special_method(t, kind, hook) for hook in ("__getattr__", "__getattribute__")]
    if (
        hooks != [MISSING, object.__getattribute__]
        or t.guards.check("type", _in_class(t, kind, name)) is not MISSING
    ):
        raise Unsupported(outside.unfit("hasattr of {}", owner))
    t.attributes["got"].add((kind, name))
    found = api.ask(t, "PyObject_HasAttr", owner.value, _name(t, name), gives="int")
    return Scalar(bool, api.compare(t, "ne", found, 0))


def put(t: Trace, owner: AVal, name: str, value: AVal, by_object: bool = False) -> None:
    """`owner.name = value`, or else the same by way of `object.__setattr__`."""
    kind = class_of(owner)
    if kind is None or not is_users_class(kind):
        raise Unsupported(Code.ATTRIBUTE_STORE.of())
    setter = object.__setattr__ if by_object else outside.special_method(t, kind, "__setattr__")
    if setter not in (object.__setattr__, types.SimpleNamespace.__setattr__):
        raise Unsupported(f"{kind.__name__}.__setattr__")
    in_class = _in_class(t, kind, name)
    descriptor = type(t.guards.check("type", in_class))
    if descriptor is property and t.guards.check("identity", in_class).fset:
        t.call(t, outside.wrap(t, t.guards.constant(in_class.value.fset)), [owner, value], {})
        return
    is_slot = descriptor is types.MemberDescriptorType
    if not is_slot and (
        hasattr(descriptor, "__get__") or hasattr(descriptor, "__set__") or not kind.__dictoffset__
    ):
        raise Unsupported(Code.ATTRIBUTE_STORE.of())
    owner = routed(t, owner, name)
    if isinstance(owner, Instance):
        _put_field(t, owner, name, value)
    elif isinstance(owner, Outside):
        _assign(t, owner, name, value, has_default=not is_slot and in_class.value is not MISSING)
    else:
        t.attributes["set"].add((kind, name))
        owner.guess.slot(f".{name}").require_no_finalisers()
        operands = owner.value, _name(t, name), boxing.store(t, value, owner.guess.slot(f".{name}"))
        api.checked_ask(t, "PyObject_GenericSetAttr", *operands, touches="containers")


def _put_field(t: Trace, instance: Instance, name: str, value: AVal) -> None:
    if instance.kin:
        problem = NeedsConstant(Code.MUTATION.of("object that is one of several, by the path taken"))
        raise t.heap.unless_real(problem, *instance.kin)
    if instance.is_shared or t.heap.is_behind_a_join(instance):
        if name not in instance.fields:  # the order of its attributes would depend on the path
            raise t.heap.unless_real(NeedsConstant("a new attribute in a run-time loop or branch"), instance)
        instance.is_shared = True
        t.shared.values[Field(instance, name)] = value
    else:
        instance.fields[name] = value
        t.heap.mutations += 1


def _assign(t: Trace, owner: Outside, name: str, value: AVal, has_default: bool) -> None:
    kind, binding = python_type(owner), Binding(owner.source, name, "attribute")
    if has_finaliser(binding.get()):
        raise Unsupported("replacing an object that has a finaliser")
    ours = t.shared.find(binding)
    if ours is not None and (has_default or binding.get() is MISSING) and _may_be_out_of_order(t, ours):
        raise Unsupported("attributes whose order depends on the path").unless_real([(kind, None)])
    t.attributes["assigned"].add((kind, name))
    t.shared.assign(binding, value)
    if has_default:  # so that it is stored, even if it is the very object that the class has
        t.shared.published.add(ours or binding)


def _may_be_out_of_order(t: Trace, binding: Binding) -> bool:
    """Whether it may be new now, though it is stored ahead of another that has been assigned."""
    value, bindings = t.shared.values.get(binding, UNBOUND), t.shared.bindings
    cases = [case for _, case in value.cases()] if isinstance(value, Union) else [value]
    later = (
        one for one in bindings[bindings.index(binding) + 1 :] if one.holder.value is binding.holder.value
    )
    return any(case is UNBOUND for case in cases) and any(
        one in t.shared.values and one.get() is MISSING for one in later
    )


def inherited(t: Trace, after: type, receiver: AVal, name: str) -> AVal:
    """An attribute of `super(after, receiver)`."""
    kind = python_type(receiver)
    if after not in kind.__mro__:
        raise Unsupported("super() in a class method")
    for base in kind.__mro__[kind.__mro__.index(after) + 1 :]:
        found = _in_class(t, base, name)
        t.guards.check("identity", found)
        if name in vars(base) and base is object and registry.find(found.value).rule:
            return Method(found.value, receiver, name)
        if name in vars(base):
            return outside.bound(t, found, receiver, kind, name)
    return MISSING
