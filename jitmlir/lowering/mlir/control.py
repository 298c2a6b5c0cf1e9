"""The function and its control flow: `scf` where that can say it, and `cf` where a jump leaves a region."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from jitmlir.dialects.scf import carried, without_polls
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.schedule import LoopSchedule
from jitmlir.lowering.mlir import buffers, calls, syntax, tensors
from jitmlir.lowering.mlir.syntax import Name, declared, listed, typed, types_of
from jitmlir.lowering.mlir.translator import Translator, upstream_type


def in_upstream_dialects(function: Op, name: str) -> str:
    flow = _Flow(function)
    t = flow.t
    arguments, results = declared(t.define(function.body.args)), listed(["i64", *(x for x, _ in flow.slots)])
    with t.text.nested(f"func.func {syntax.function_name(name)}({arguments}) -> ({results}) {{"):
        flow.region(function.body)
    if name in t.functions:  # the user's own `hypot` calls C's
        return in_upstream_dialects(function, name + "_")
    return t.text.module(t.functions.values())


def _handed_over(op: Op) -> list[Value]:
    return {"func.exit": op.operands, "func.exit_if": op.operands[1:]}.get(op.name, [])


def _slots(values: list[Value]) -> Iterator[tuple[str, int]]:
    """Exits share the function's results: a value takes the next one of its type."""
    seen: Counter[str] = Counter()
    for type_ in (upstream_type(value.type) for value in values):
        seen[type_] += 1
        yield type_, seen[type_]


def _is_left_by_a_jump(op: Op) -> bool:
    inside = set(without_polls(op))
    return any(_is_exit(inner) or inner.attrs.get("to", op) not in inside for inner in inside)


def _is_exit(op: Op) -> bool:
    return op.name in ("func.exit", "func.exit_if", "func.call_python") and "exit" in op.attrs


def _is_structured(op: Op) -> bool:
    """Whether the only yields to it are those that end its own regions."""
    yields = [inner for inner in op.walk() if inner.attrs.get("to") is op]
    return op.name not in ("scf.scope", "scf.while") and yields == [region.ops[-1] for region in op.regions]


class _Block(NamedTuple):
    label: str
    arguments: list[Name]


class _Flow:
    def __init__(self, function: Op) -> None:
        self.t, ops = Translator(function), list(without_polls(function))
        # The last exit is the usual one, so its values come first.
        self.slots = list(dict.fromkeys(slot for op in reversed(ops) for slot in _slots(_handed_over(op))))
        passed = [x for op in ops for x in (op.operands if op.name.startswith("scf.") else _handed_over(op))]
        self._kept = {root for x in passed if x.type.kind == "memref" for root in self.t.memory.roots(x)}
        self._targets: dict[Op, _Block] = {}  # where a yield goes, for an op that became blocks
        self._reached: set[str] = set()
        self._numbers = itertools.count(1)

    def region(self, region: Region) -> None:
        t = self.t
        allocations: list[Name] = []
        overwritten = tensors.overwritten_reads(region, t.memory)
        with t.scope():
            for op in region.ops:
                t.text.location = op.location
                if op is region.ops[-1]:
                    for allocation in allocations:
                        buffers.free(t, allocation)
                if op.name == "memref.alloc":
                    allocation = buffers.allocate(t, op.result)
                    allocations += [] if op.result in self._kept else [allocation]
                elif tensors.gives_tensor(op):
                    t.names[op.result] = tensors.translate(t, op, copies=op in overwritten)
                elif not self._op(op):
                    return

    def _op(self, op: Op) -> bool:
        """Gives whether control can reach the next op."""
        t = self.t
        if op.name == "scf.poll":  # exported code has no interpreter to let in
            pass
        elif op.name == "scf.yield":
            self._yield(op)
        elif op.name == "func.exit":
            self._return(op)
        elif op.name == "func.unreachable":
            t.text.op("ub.unreachable")
        elif op.name == "func.exit_if":
            self._return_if(t[op.operands[0]], op)
        elif op.name == "func.call_python":
            failed = calls.call_python(t, op)
            t.names.update(dict.fromkeys(op.results, failed))
            if _is_exit(op):
                self._return_if(failed, op)
        elif not op.name.startswith("scf."):
            t.translate([op])
        elif _is_left_by_a_jump(op):
            return self._as_blocks(op)
        elif not _is_structured(op):
            with self._giving_results(op, "scf.execute_region"), t.scope():
                if self._as_blocks(op):
                    t.text.op(f"scf.yield {typed([t[value] for value in op.results])}")
        elif op.name == "scf.if":
            self._if(op)
        else:
            self._for(op)
        return True

    def _return(self, op: Op) -> None:
        t, values = self.t, _handed_over(op)
        given = dict(zip(_slots(values), (t[value] for value in values), strict=True))
        results = [given.get(slot) or t.poison(slot[0]) for slot in self.slots]
        t.text.op(f"return {typed([t.constant(op.attrs['exit'], 'i64'), *results])}")

    def _return_if(self, condition: Name, op: Op) -> None:
        leave, stay = self._block(), self._block()
        self.t.text.op(f"cf.cond_br {condition}, {leave.label}, {stay.label}")
        self._start(leave)
        with self.t.scope():
            self._return(op)
        self._start(stay)

    def _passed(self, values: list[Value], to: Op) -> list[Name]:
        return [buffers.converted(self.t, x, slot.type) for x, slot in zip(values, carried(to), strict=False)]

    def _yield(self, op: Op) -> None:
        to = op.attrs["to"]
        values = self._passed(op.operands, to)
        if to in self._targets:
            self._jump(self._targets[to], values)
        elif not LoopSchedule(to.attrs).threaded:
            self.t.text.op(f"scf.yield {typed(values)}")

    @contextmanager
    def _giving_results(self, op: Op, head: str) -> Iterator[None]:
        results, assignment = self.t.text.results(upstream_type(value.type) for value in op.results)
        with self.t.text.nested(assignment + head + f" -> ({types_of(results)})" * bool(results) + " {"):
            yield
        self._bind(op.results, results)

    def _if(self, op: Op) -> None:
        with self._giving_results(op, f"scf.if {self.t[op.operands[0]]}"):
            self.region(op.regions[0])
            self.t.text.line("} else {", outdent=1)
            self.region(op.regions[1])

    def _for(self, op: Op) -> None:
        t, count = self.t, self.t.index(op.attrs["count"])
        counter = t.names[op.body.args[0]] = t.text.fresh("index")
        if LoopSchedule(op.attrs).threaded:
            head = f"scf.forall ({counter}) in ({count})"
        else:
            pairs = zip(t.define(op.body.args[1:]), self._passed(op.operands, op), strict=True)
            initial = listed(f"{argument} = {value}" for argument, value in pairs)
            head = f"scf.for {counter} = {t.index(0)} to {count} step {t.index(1)}"
            head += f" iter_args({initial})" * bool(initial)
        with self._giving_results(op, head):
            self.region(op.body)

    def _block(self, values: Sequence[Value] = ()) -> _Block:
        return _Block(f"^bb{next(self._numbers)}", [self.t.text.fresh(upstream_type(x.type)) for x in values])

    def _start(self, block: _Block) -> None:
        arguments = f"({declared(block.arguments)})" * bool(block.arguments)
        self.t.text.line(f"{block.label}{arguments}:", outdent=1)

    def _jump(self, block: _Block, values: list[Name]) -> None:
        self._reached.add(block.label)
        self.t.text.op(f"cf.br {block.label}" + f"({typed(values)})" * bool(values))

    def _bind(self, values: list[Value], names: list[Name]) -> None:
        self.t.names.update(zip(values, names, strict=True))

    def _as_blocks(self, op: Op) -> bool:
        """Gives whether control can reach the next op."""
        if op.name in ("scf.for", "scf.forall"):
            self._counted_blocks(op)
            return True
        target = self._targets[op] = self._block(carried(op))
        if op.name == "scf.while":
            self._jump(target, self._passed(op.operands, op))
            self._start(target)
            self._bind(op.body.args, target.arguments)
            self.region(op.body)
            return False
        if op.name == "scf.if":
            arms = [self._block(), self._block()]
            self.t.text.op(f"cf.cond_br {self.t[op.operands[0]]}, {listed(arm.label for arm in arms)}")
            for arm, region in zip(arms, op.regions, strict=True):
                self._start(arm)
                self.region(region)
        else:
            self.region(op.body)
        if target.label in self._reached:
            self._start(target)
            self._bind(op.results, target.arguments)
        return target.label in self._reached

    def _counted_blocks(self, op: Op) -> None:
        t, count, values = self.t, self.t.index(op.attrs["count"]), op.body.args[1:]
        head, body, latch, end = self._block(values), self._block(), self._block(values), self._block()
        counter = t.text.fresh("index")
        head.arguments.insert(0, counter)
        self._targets[op] = latch
        self._jump(head, [t.index(0), *self._passed(op.operands, op)])
        self._start(head)
        going = t.pure(f"arith.cmpi slt, {counter}, {count} : index", "i1")
        t.text.op(f"cf.cond_br {going}, {body.label}, {end.label}")
        self._start(body)
        self._bind(op.body.args, head.arguments)
        self.region(op.body)
        if latch.label in self._reached:
            t.text.location = op.location
            self._start(latch)
            with t.scope():
                self._jump(head, [t.apply("arith.addi", counter, t.index(1)), *latch.arguments])
        self._start(end)
        self._bind(op.results, head.arguments[1:])
