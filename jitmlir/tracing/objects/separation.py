"""Keeps what is read once, on entry, apart from what machine code changes or reads as it runs.

Two routes may lead to one object. Attributes are kept apart by class and name, and containers by a check
of their addresses.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable

from jitmlir.ir.core import Op
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import exits
from jitmlir.tracing.guards import Source
from jitmlir.tracing.objects import api
from jitmlir.tracing.trace import Trace, Watch
from jitmlir.tracing.values import Boxed, is_users_class

_ALIASED = "an object that is both read on entry and changed at run time"


def watch(t: Trace, container: Boxed, writes: bool) -> None:
    """Check that a real list or dict is none of those that the trace has taken as they were on entry."""
    assert container.guess is not None
    key = ("watched", container.value, writes)
    if (
        container.is_ours
        or container.guess.kind not in ((list, dict) if writes else (dict,))
        or key in t.b.symbols
    ):
        return
    t.b.symbols[key] = 0
    is_among = api.ask(t, "jitmlir_is_among", container.value, listed=1)
    with exits.when(t, api.compare(t, "ne", is_among, 0)):
        exits.mispredict(t)
    assert is_among.op is not None
    t.watches.append(Watch(is_among.op, t.b.ops[-1], container.guess, writes))


def finish(t: Trace, function: Op) -> None:
    """Now that all the reads are known, tell each watch what to look for."""
    _separate_attributes(t)
    unneeded: set[Op] = set()
    protected = functools.cache(functools.partial(_protected, t))
    for search, branch, guess, writes in t.watches:
        sources = protected(guess.kind, writes)
        if seen := [id(source.value) for source in sources if id(source.value) in guess.root.samples]:
            raise Unsupported(_ALIASED).unless_real(seen)
        search.operands += [api.held(t, source) for source in sources]
        unneeded.update(() if sources else (search, branch))
    for region in function.all_regions() if unneeded else ():
        for search in (op for op in region.ops if op in unneeded and not op.regions):
            search.name, search.operands, search.attrs = "arith.constant", [], {"value": 0}
        region.ops = [op for op in region.ops if not (op in unneeded and op.regions)]


def _separate_attributes(t: Trace) -> None:
    used = t.attributes
    clashes = (used["read"] | used["assigned"]) & used["set"] | used["assigned"] & used["got"]
    if clashes:
        raise Unsupported(_ALIASED).unless_real(clashes)
    _separate_dicts_of_instances(t)
    # A dict that is read on entry may be the one that holds an object's attributes.
    names = {name for _, name in used["set"] | used["assigned"]}
    for source, keys in list(t.keys_read.items()):
        if names and (None in keys or not keys.isdisjoint(names)):
            holders = [binding.holder for binding in t.shared.bindings if binding.how == "attribute"]
            if used["set"] or any(t.guards.same_object(source, own) for own in _dicts_of(t, holders)):
                raise Unsupported(_ALIASED).unless_real([id(source.value)])


def _separate_dicts_of_instances(t: Trace) -> None:
    """Two objects may share one."""
    known = [one for one in dict.fromkeys([*t.shared.bindings, *t.shared.on_entry]) if one.how == "attribute"]
    for ours in (one for one in t.shared.bindings if one.how == "attribute"):
        for other in (x for x in known if x.name == ours.name and x.holder.value is not ours.holder.value):
            dicts = _dicts_of(t, sorted((ours.holder, other.holder), key=lambda holder: str(holder.name)))
            if len(dicts) == 2 and t.guards.same_object(*dicts):
                raise Unsupported(_ALIASED).unless_real((type(x.holder.value), x.name) for x in (ours, other))


def _dicts_of(t: Trace, holders: Iterable[Source]) -> list[Source]:
    having = (holder for holder in holders if type(holder.value).__dictoffset__)
    return [t.guards.fetch(holder, "attribute", "__dict__") for holder in having]


def _protected(t: Trace, kind: type, writes: bool) -> list[Source]:
    """The containers of a kind that machine code must not write to, or even read."""
    reads: list[tuple[Source, str]] = [(binding.holder, binding.how) for binding in t.shared.bindings]
    for guard in t.guards.steps if writes else ():
        if guard.kind in ("fetch", "length"):
            reads.append(guard.detail[:2] if guard.kind == "fetch" else (guard.source, "length"))
    found = [source for source, _ in reads if type(source.value) is kind]
    if kind is dict:
        users = [source for source, how in reads if how == "attribute" and is_users_class(type(source.value))]
        found += _dicts_of(t, dict.fromkeys(users))
    return list(dict.fromkeys(found))
