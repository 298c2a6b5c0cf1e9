"""Safepoints: where a long loop lets Python run, and then checks again what it had read from outside.

There is one at the head of each loop of the user's that is not sure to be brief:

    scf.poll {                              // now and then
      %changed = func.safepoint ...         // store the shared variables, and let Python run
      func.exit_if %changed, ...            // Python goes on from here, with the live variables
    }
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from jitmlir.dialects.expansion import traits
from jitmlir.dialects.scf import LOOP_OPS, poll_of
from jitmlir.ir import affine, maps, types
from jitmlir.ir.affine import Extent
from jitmlir.ir.core import Op, Region, Value
from jitmlir.support.location import Location
from jitmlir.support.reasons import Unsupported
from jitmlir.tracing import exits
from jitmlir.tracing.guards import Binding, Guard
from jitmlir.tracing.objects import api
from jitmlir.tracing.templates import Handover, Store
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import HEAP_TYPE, AVal, Generator, Instance, Rows, Union, children

#: A loop that is sure to end within this many cycles needs no safepoint.
_BRIEF, _LONG_TO_HOLD_A_LOCK = 50_000_000, 1_000_000

#: An extent with no bound is counted as this at least, since polling too often costs only a look at a clock.
_UNBOUNDED_EXTENT = 1 << 14
_LOOSE_BOUND = 1 << 30


class Safepoint(NamedTuple):
    """A poll lets Python run. A call into Python has one half of that before it, and the other after."""

    kind: Literal["poll", "publish", "call", "check"]
    stores: Sequence[Store]
    callers: Sequence[Location]
    first_read: int  # the position in `Guards.reads` of the first that may be made again from here on
    guards: Sequence[Guard] = ()  # those to check again
    contested: Sequence[Binding] = ()  # the variables that compiled code stores, and Python might too


def add(t: Trace) -> None:
    """Put one here, at the head of a loop. NumPy's own functions cannot be interrupted, so ours are not."""
    if t.frame.is_in_library:
        return
    poll = t.b.add("scf.poll", regions=[Region()], work=0)
    with t.b.inside(poll.body.ops):
        changed = _emit(t, "poll")
        if t.tries:  # a signal handler's exception must come where the loop stands
            with exits.when(t, changed):
                exits.resume(t, api.take_error(t))
        else:
            exits.resume_if(t, changed)
        t.b.add("scf.yield", to=poll)


def publish(t: Trace, is_checked: bool = False) -> None:
    """Store the shared variables, since Python is about to run."""
    if t.tries and not is_checked:
        raise Unsupported("a `try` statement round work that may warn or raise through Python")
    if is_checked or t.shared.assigned():
        _emit(t, "call" if is_checked else "publish")


def has_changed(t: Trace) -> Value:
    """Whether what has run since `publish` has changed something that the code from here on relies on."""
    return _emit(t, "check")


def _emit(t: Trace, kind: Literal["poll", "publish", "call", "check"]) -> Value:
    assigned, handover = {} if kind == "check" else t.shared.assigned(), Handover(t)
    if made_here := [part for value in assigned.values() for part in _made_here(value)]:
        problem = Unsupported("a list, a dict or an object that Python can reach while a loop runs")
        raise t.heap.unless_real(problem, *made_here)
    t.shared.published.update(assigned)
    first_read = t.first_read_in_loop if t.loops_open else len(t.guards.reads)
    point = Safepoint(kind, handover.stores(assigned), exits.callers(t), first_read)
    attrs = {"site": point, "publishes": bool(assigned)} | (
        {"catches": True} if t.tries and kind == "poll" else {}
    )
    return t.b.value("func.safepoint", handover.operands, types.scalar(types.BOOL), **attrs)


def _made_here(value: AVal) -> list[AVal]:
    """The parts that exist at trace time only, and that Python could change behind the back of the trace."""
    if isinstance(value, list | dict | Instance | Generator | Rows):
        return [value, *getattr(value, "kin", ())]
    parts = value.alternatives if isinstance(value, Union) else children(value)
    return [found for part in parts for found in _made_here(part)]


def weigh(loop: Op) -> None:
    """Tell a loop's poll how much work an iteration is, or drop it if all of them together are brief."""
    if poll := poll_of(loop):
        loop.body.ops.remove(poll)
        if _cycles(loop, at_most=True) > _BRIEF:
            poll.attrs["work"] = int(_inside(loop, at_most=False))
            loop.body.ops.insert(0, poll)


def weigh_routine(routine: Op) -> None:
    for poll in (op for op in routine.body.ops if op.name == "scf.poll"):
        poll.attrs["work"] = int(_inside(routine, at_most=False))


def unlock_before_long_work(function: Op) -> None:
    """Another thread may be waiting to draw from the same generator."""

    def locks(op: Op) -> bool:
        return any("lock_at" in inner.attrs for inner in op.walk())

    for region in function.all_regions() if locks(function) else ():
        ops, may_hold = [], region is not function.body
        for op in region.ops if any(map(locks, region.ops)) else ():
            if locks(op):
                may_hold = True
            elif may_hold and op.name != "func.define" and _cycles(op, at_most=False) > _LONG_TO_HOLD_A_LOCK:
                ops.append(Op("random.unlock", location=op.location))
                may_hold = False
            ops.append(op)
        region.ops = ops or region.ops


def _size(extent: Extent, at_most: bool) -> float:
    bound = affine.greatest(extent)
    if bound is not None and (bound < _LOOSE_BOUND or isinstance(extent, int)):
        return max(bound, 1)
    return math.inf if at_most else max(maps.estimate(extent), _UNBOUNDED_EXTENT)


def _inside(op: Op, at_most: bool) -> float:
    total = 1 + sum(_cycles(inner, at_most) for region in op.regions for inner in region.ops)
    return total if at_most else min(total, _LOOSE_BOUND)


def _cycles(op: Op, at_most: bool) -> float:
    """A bound on those that the op takes, or else an estimate of those that no poll inside it counts."""
    if op.name in LOOP_OPS:
        if poll_of(op):
            return math.inf if at_most else 0
        count = op.attrs.get("count")
        unknown = math.inf if at_most else _UNBOUNDED_EXTENT
        return (unknown if count is None else _size(count, at_most)) * _inside(op, at_most)

    def volume(shape: Sequence[Extent]) -> float:
        return math.prod(_size(extent, at_most) for extent in shape)

    if op.regions:
        return _inside(op, at_most) * volume(op.attrs.get("extents", ()))
    if op.kind.cycles:
        return op.kind.cycles(op, volume)
    tensors = [value for value in (*op.operands, *op.results) if value.type.kind == "tensor"]
    cost = traits(op).cost or 1
    return cost * volume(tensors[0].shape) / 4 if tensors else cost


def _may_change_class(value: AVal) -> bool:
    return bool(type(value).__flags__ & HEAP_TYPE)


def finish(t: Trace, function: Op) -> list[Safepoint]:
    """Number the safepoints, and tell each what to check, now that all the reads are known."""
    ops = [op for op in function.walk() if op.name == "func.safepoint"]
    stored = {store.binding for op in ops for store in op.attrs["site"].stores}
    contested = [
        binding for binding in t.shared.bindings if binding in stored and t.shared.is_contested(binding)
    ]

    # The value that a shared variable had on entry stands for it until it is assigned.
    lasting = [guard for guard in t.guards.reads if any(map(guard.reads, t.shared.bindings))]
    lasting += [
        guard for guard in t.guards.steps if guard.kind == "type" and _may_change_class(guard.source.value)
    ]
    found: list[Safepoint] = []
    for op in ops:
        point: Safepoint = op.attrs["site"]
        watched = dict.fromkeys([*lasting, *t.guards.reads[point.first_read :]])
        guards = [guard for guard in watched if not any(map(guard.reads, stored))]
        if point.kind == "check":  # a call may even reshape an array, or move its data
            guards += [guard for guard in t.guards.steps if guard.kind == "array"]
        op.attrs["site"] = len(found)
        found.append(point._replace(guards=guards, contested=contested))
    return found
