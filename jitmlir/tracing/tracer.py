"""Traces one call into a function in the tensor dialect."""

from __future__ import annotations

import ast
import types
from contextlib import suppress
from typing import Any, NamedTuple

from jitmlir.dialects.expansion import flags_of
from jitmlir.dialects.scf import LOOP_OPS
from jitmlir.ir import frame, maps, rewrite
from jitmlir.ir.builder import Builder
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.memory import Memory, effects
from jitmlir.ir.types import OBJECT
from jitmlir.support.location import Location
from jitmlir.support.reasons import Code, Reason, Unsupported
from jitmlir.syntax.scope import Definition
from jitmlir.tracing import exits, outside, safepoints
from jitmlir.tracing.callbacks import Callback
from jitmlir.tracing.exits import Exit, Pending
from jitmlir.tracing.frames import Frame
from jitmlir.tracing.guards import Binding, Source

# Importing a module registers its rules, or fills in the interpreter.
from jitmlir.tracing.numpy import parts, reductions, shapes  # noqa: F401
from jitmlir.tracing.objects import separation
from jitmlir.tracing.python import (  # noqa: F401
    builtins,
    calls,
    collections,
    inlining,
    interpreter,
    iterables,
    math_module,
    statements,
)
from jitmlir.tracing.random import standard  # noqa: F401
from jitmlir.tracing.safepoints import Safepoint
from jitmlir.tracing.trace import Trace
from jitmlir.tracing.values import Diverged, Method, Outside

_NAMES_IN_WARNINGS = {"np.astype": "cast", "complex.powi": "power", "arith.signal": "scalar arithmetic"}

#: NumPy keeps the GIL for an operation on up to this many elements.
_UNDER_THE_GIL = 500


class FlagSource(NamedTuple):
    """An operation that a floating-point warning may be put down to."""

    name: str
    flags: int
    location: Location | None


class Traced(NamedTuple):
    function: Op
    exits: list[Exit]  # from `frame.FIRST_EXIT` on
    writes_outside: bool
    flag_sources: list[FlagSource]  # a `func.report_flags` names one by its position
    is_unfenced: bool  # a flag may be one that NumPy would ignore, so NumPy must be asked
    calls: list[Callback]  # as does a `func.call_python`
    safepoints: list[Safepoint]  # and a `func.safepoint`
    left_to_python: list[tuple[Reason, Location]]  # why it calls into Python, and where
    updates_shared_items: bool  # which Python would do under the GIL, so that no other thread's were lost

    @property
    def stored(self) -> set[Binding]:
        """The shared variables that it may assign."""
        stores = [one.stores for one in self.exits] + [one.stores for one in self.safepoints]
        return {store.binding for some in stores for store in some}


class Stretch(NamedTuple):
    """Statements to trace in the place of a function.

    The first argument is a real function, whose globals and closure they see.
    """

    node: ast.FunctionDef
    filename: str
    private: frozenset[str]  # the cells of that closure which no other thread can see


def trace(t: Trace, plain: Any, ignored: frozenset[int] = frozenset()) -> Traced:
    t.call, t.publish = calls.call, safepoints.publish
    with suppress(Diverged):
        _run(t, plain, ignored)
    name = (plain.node.name if isinstance(plain, Stretch) else getattr(plain, "__name__", "function")).strip(
        "<>"
    )
    function = Op(
        "func.func",
        attrs={"name": name},
        regions=[Region(ops=[*t.hints.prelude, *(routine.op for routine in t.routines), *t.b.ops])],
    )
    separation.finish(t, function)
    function.body.args += t.inputs.values()
    _splice_setups(function)
    safepoints.unlock_before_long_work(function)
    _separate_written_inputs(t, function)
    _check_apart(function)
    writes_outside = _settle_exits(t, function)
    _replace_pinned_inputs(t, function)
    callbacks, found, points = (
        _finish_calls(function),
        _number_exits(function),
        safepoints.finish(t, function),
    )
    is_unfenced = not writes_outside and any(op.attrs.get("is_ours") for op in function.walk())
    policy = {"flags_raise": t.mode.flags_may_raise, "precise": t.mode.precise, "unfenced": is_unfenced}
    function.attrs.update((name, True) for name, holds in policy.items() if holds)
    return Traced(
        function,
        found,
        writes_outside,
        _flag_sources(function),
        is_unfenced,
        callbacks,
        points,
        [*((one.reason, one.location) for one in callbacks), *t.python_calls],
        _updates_shared_items(t, function, isinstance(plain, Stretch)),
    )


def _run(t: Trace, plain: Any, ignored: frozenset[int]) -> None:
    guards = t.guards
    if (
        t.lessons.too_large
        and type(plain) is types.FunctionType
        and inlining.definition_of(t, guards.constant(plain)).key in t.lessons.too_large
    ):
        raise t.lessons.give_up([])  # whatever the arguments, so before they are guarded
    values = [None if n in ignored else outside.wrap(t, source) for n, source in enumerate(guards.arguments)]
    args = values[: guards.positional]
    kwargs = dict(zip(guards.keywords, values[guards.positional :], strict=True))
    if isinstance(plain, Stretch):
        definition, t.shared.private = Definition(plain.node, plain.filename), plain.private
        entered = Frame(definition, guards.arguments[0], None)
        entered.variables = dict(zip((arg.arg for arg in plain.node.args.args), args, strict=True))
    elif type(plain) is types.FunctionType:
        entered, arguments = inlining.enter(t, guards.constant(plain), args, kwargs)
        if entered.definition.is_generator:
            raise Unsupported(Code.ITERATOR.of("a generator"))
        entered.variables = arguments
    else:
        function = outside.wrap(t, guards.constant(plain))
        if not isinstance(function, Outside | Method):
            raise Unsupported(Code.NOT_PYTHON.of())
        exits.leave_with(t, calls.call(t, function, args, kwargs))
    entered.size_on_entry = t.size
    t.frames.append(entered)
    interpreter.run_block(t, entered.definition.body)
    exits.leave_with(t, None)


def _splice_setups(function: Op) -> None:
    """A jump's operands are built once all the paths to its target are known, so after the jump itself."""
    for region in function.all_regions():
        region.ops[-1:-1] = region.ops[-1].attrs.pop("setup", ())


def _overlaps_itself(array: Any) -> bool:
    reach = array.itemsize
    axes = zip(array.strides, array.shape, strict=True)
    for stride, extent in sorted((abs(stride), extent) for stride, extent in axes if extent > 1):
        if stride < reach:
            return bool(array.size)
        reach += stride * (extent - 1)
    return False


def _written_roots(function: Op) -> set[Any]:
    memory = Memory(function)
    return {root for place in effects(function).writes for root in memory.roots(place.access.base)}


def _updates_shared_items(t: Trace, function: Op, shares_arguments: bool) -> bool:
    """Whoever decorates a function sees its arguments, but nobody has looked at those of a region."""
    memory, (reads, writes, _) = Memory(function), effects(function)
    read, written = (
        {
            root
            for one in places
            if maps.volume(one.shape) <= _UNDER_THE_GIL
            for root in memory.roots(one.access.base)
        }
        for places in (reads, writes)
    )
    shared = (value for source, value in t.inputs.items() if shares_arguments or source.path[0] != "argument")
    return not (read & written).isdisjoint(shared)


def _separate_written_inputs(t: Trace, function: Op) -> None:
    """Record which arguments share memory with a written one. Guards keep the rest apart."""
    written = _written_roots(function)
    buffers: list[tuple[int, Source, Value]] = [
        (position, source, value)
        for position, (source, value) in enumerate(t.inputs.items())
        if value.type.kind == "memref" and value.type != OBJECT
    ]
    overlaps = []
    for n, (position, source, value) in enumerate(buffers):
        if value in written and _overlaps_itself(source.value):
            raise Unsupported("writing to an array whose elements overlap each other")
        for other_position, other_source, other in buffers[:n]:
            if (value in written or other in written) and t.guards.overlapping(other_source, source):
                overlaps.append((other_position, position))
    function.attrs["overlaps"] = tuple(overlaps)


def _check_apart(function: Op) -> None:
    memory = Memory(function)
    for region in function.all_regions():
        if any(op.name == "memref.assume_apart" and memory.may_alias(*op.operands) for op in region.ops):
            raise Unsupported("assigning between arrays that may overlap, of which NumPy makes no copy")
        region.ops = [op for op in region.ops if op.name != "memref.assume_apart"]


def _settle_exits(t: Trace, function: Op) -> bool:
    """Gives whether the function does something that its caller can see, before it ends."""
    memory = Memory(function)

    def visit(region: Region, written: bool) -> bool:
        ops = []
        for op in region.ops:
            if isinstance(op.attrs.get("exit"), Exit | Pending):
                ops += exits.settle(t, op, written)
            before = written or (op.name in (*LOOP_OPS, "func.define") and memory.is_seen(op))
            written = any([visit(inner, before) for inner in op.regions] or [written or memory.is_seen(op)])
            ops.append(op)
        region.ops = ops
        return written

    return visit(function.body, False)


def _replace_pinned_inputs(t: Trace, function: Op) -> None:
    b = Builder()
    pinned = {
        value: b.constant(source.value, value.type)
        for source, value in t.inputs.items()
        if source in t.hints.pinned
    }
    rewrite.replace_uses(function, pinned)
    function.body.ops[:0] = b.ops


def _finish_calls(function: Op) -> list[Callback]:
    """An exit keeps nests apart, so a call takes over the one that checks its result if it can."""
    found = [op for op in function.walk() if op.name == "func.call_python"]
    if not found:
        return []
    written = _written_roots(function)
    for region in function.all_regions():
        for op in [op for op in region.ops if op.name == "func.exit_if"]:
            if (call := op.operands[0].producer("func.call_python")) and op.attrs["exit"].result is None:
                call.attrs["exit"] = op.attrs["exit"]
                region.ops.remove(op)
    for site, call in enumerate(found):
        # It may raise, so it counts as reading all the writes that the caller could then see.
        call.operands += [argument for argument in function.body.args if argument in written]
        call.attrs["site"] = site
    return [call.attrs.pop("callback") for call in found]


def _number_exits(function: Op) -> list[Exit]:
    found: list[Exit] = []
    in_routines = {inner for op in function.body.ops if op.name == "func.define" for inner in op.walk()}
    for op in function.walk():
        if isinstance(op.attrs.get("exit"), Exit):
            mispredicts = op.attrs.pop("mispredicts", "")
            found.append(op.attrs["exit"]._replace(mispredicts=mispredicts, is_in_routine=op in in_routines))
            op.attrs.update(exit=frame.FIRST_EXIT + len(found) - 1, kind=found[-1].kind)
    return found


def _flag_sources(function: Op) -> list[FlagSource]:
    found = []
    for op in function.walk():
        if op.name == "func.report_flags":
            found.append(FlagSource(op.attrs["of"], 0, op.location))
            op.attrs["site"] = len(found) - 1
        elif flags := flags_of(op):
            name = _NAMES_IN_WARNINGS.get(op.name, op.name.partition(".")[2])
            found.append(FlagSource(op.attrs.get("of", name), flags, op.location))
    return found
