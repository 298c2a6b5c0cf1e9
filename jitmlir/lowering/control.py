"""LLVM IR for branches, loops, threads and exits."""

from __future__ import annotations

from jitmlir.dialects.structure import carried
from jitmlir.ir import affine, frame
from jitmlir.ir.core import Op, Value
from jitmlir.lowering import arithmetic
from jitmlir.lowering.arithmetic import OWN_MEMORY_ONLY, llvm_type
from jitmlir.lowering.emitter import EMITTERS, Emitter, Label, emits
from jitmlir.lowering.llvm import Val, Variable

_CYCLES_BETWEEN_POLLS = 1 << 22


def _open(e: Emitter, op: Op) -> Label:
    types = [
        part
        for value in carried(op)
        for part in (llvm_type(value.type), "i64")[: 1 + (value.type.kind == "memref")]
    ]
    label = e.labels[op] = Label(e.fn.label(), [Variable(e.fn, type_) for type_ in types])
    return label


def _assign(e: Emitter, label: Label, values: list[Value]) -> None:
    for variable, part in zip(
        label.variables, (part for value in values for part in e.parts(value)), strict=True
    ):
        variable.set(part)


def _fetch(e: Emitter, label: Label, values: list[Value]) -> None:
    e.bind(values, [variable.get() for variable in label.variables] if values else [])


@emits("scf.yield")
def _yield(e: Emitter, op: Op) -> None:
    label = e.labels[op.attrs["to"]]
    _assign(e, label, op.operands)
    e.fn.jump(label.name)


@emits("scf.if")
def _if(e: Emitter, op: Op) -> None:
    end, arms, mode = _open(e, op), [e.fn.label(), e.fn.label()], e.mode
    e.fn.branch(e.values[op.operands[0]], arms[0], arms[1], unlikely=op.attrs.get("rare", False))
    e.mode = mode._replace(is_conditional=True)
    for arm, region in zip(arms, op.regions, strict=True):
        e.fn.start(arm)
        e.region(region)
    # What follows is conditional too if an arm jumps past it.
    if all(region.ops[-1].attrs.get("to") is op for region in op.all_regions()):
        e.mode = mode
    e.fn.start(end.name)
    _fetch(e, end, op.results)


@emits("scf.scope")
def _scope(e: Emitter, op: Op) -> None:
    end = _open(e, op)
    e.region(op.body)
    e.fn.start(end.name)
    _fetch(e, end, op.results)


@emits("scf.while")
def _while(e: Emitter, op: Op) -> None:
    head = _open(e, op)
    _assign(e, head, op.operands)
    e.fn.start(head.name)
    _fetch(e, head, op.body.args)
    e.region(op.body)
    e.fn.start(e.fn.label())


@emits("scf.for")
def _for(e: Emitter, op: Op) -> None:
    fn, latch, count = e.fn, _open(e, op), e.number(op.attrs["count"])
    _assign(e, latch, op.operands if op.name == "scf.for" else [])
    counter, body, end = fn.variable(fn.index(0)), fn.label(), fn.label()
    fn.branch(count > 0, body, end)
    fn.start(body)
    position = e.values[op.body.args[0]] = counter.get()
    _fetch(e, latch, op.body.args[1:])
    e.region(op.body)
    fn.start(latch.name)
    following = position.binary("add nuw nsw", 1)
    counter.set(following)
    # The loops that the passes made are already as they should be, and LLVM's unroller is slow.
    hints = '!{!"llvm.loop.unroll.disable"}, !{!"llvm.loop.isvectorized", i32 1}'
    unique = f'!{{!"{fn.name}.{body}"}}'
    suffix = (
        ""
        if "of_user" in op.attrs
        else f", !llvm.loop {fn.module.metadata(f'distinct !{{{{self}}, {hints}, {unique}}}')}"
    )
    fn.terminate(f"br {following < count}, label %{body}, label %{end}{suffix}")
    fn.start(end)
    _fetch(e, latch, op.results)


@emits("scf.forall")
def _forall(e: Emitter, op: Op) -> None:
    """The body becomes a function of its own, and what it captures is passed in an array."""
    if not op.attrs["threaded"]:
        _for(e, op)
        return
    fn, captured = e.fn, op.captures()
    strides = affine.symbols([stride for value in captured for stride in value.type.strides])
    captured = list(dict.fromkeys([*captured, *strides]))
    parts = [e.cells, *(part for value in captured for part in e.parts(value))]
    context = fn.stack(f"[{len(parts)} x i64]")
    body = fn.module.function(f"{fn.name}.{fn.label()}", "i64", ["ptr", "i64", "i64"])
    received = []
    for position, part in enumerate(parts):
        if part.text.startswith("%"):
            context.offset(position, "i64").store(part)
            received.append(body.args[0].offset(position, "i64").load(part.type))
        else:
            received.append(Val(body, part.type, part.text))
    inner = Emitter(body, received[0], body.args[2], e.layout, e.aliases, e.mode)
    inner.bind([*captured, op.body.args[0]], [*received[1:], body.args[1]])
    done = _open(inner, op)
    inner.region(op.body)
    body.start(done.name)
    inner.leave(0)
    inner.finish()
    worthwhile = e.values[op.operands[0]].cast("zext", "i64") if op.operands else 1
    status = fn.call(
        "i64",
        "jitmlir_parallel",
        e.cells,
        fn.address(body.name),
        context,
        e.number(op.attrs["count"]),
        worthwhile,
    )
    with fn.when(status.ne(0), unlikely=True):
        e.leave(status)


def _hand_over(e: Emitter, op: Op, values: list[Value]) -> None:
    for position, part in enumerate(part for value in values for part in e.parts(value)):
        e.cell(e.layout.first_result + position).store(part.cast("zext", "i8") if part.type == "i1" else part)
    e.leave(op.attrs["exit"])


@emits("func.exit")
def _exit(e: Emitter, op: Op) -> None:
    _hand_over(e, op, op.operands)


emits("func.thread")(lambda e, op: e.thread)
emits("func.unreachable")(lambda e, op: e.fn.terminate("unreachable"))


@emits("func.exit_if")
def _exit_if(e: Emitter, op: Op) -> None:
    with e.fn.when(e.values[op.operands[0]], unlikely=True):
        _hand_over(e, op, op.operands[1:])


@emits("func.report_flags")
def _report_flags(e: Emitter, op: Op) -> None:
    e.flush_flags()
    with e.fn.when(e.fn.call("i64", "jitmlir_report", e.cells, op.attrs["site"]).ne(0), unlikely=True):
        e.leave(frame.RAISED)


@emits("func.take_flags")
def _take_flags(e: Emitter, op: Op) -> Val:
    in_frame = e.cell(frame.FLAGS)
    flags = e.fn.call("i32", "PyUFunc_getfperr").cast("zext", "i64") | e.flags.get() | in_frame.load("i64")
    in_frame.store(e.fn.index(0))
    e.flags.set(0)
    return flags


@emits("func.restore_flags")
def _restore_flags(e: Emitter, op: Op) -> None:
    since = EMITTERS["func.take_flags"](e, op)
    assert since is not None
    e.flags.set(e.values[op.operands[0]] | (since & ~op.attrs["ignored"]))


@emits("func.poll")
def _poll(e: Emitter, op: Op) -> None:
    work = e.work_since_poll
    work.set(work.get() + e.number(op.attrs["work"]))
    with e.fn.when(work.get() > _CYCLES_BETWEEN_POLLS, unlikely=True):
        work.set(0)
        with e.fn.when(e.fn.call("i64", "jitmlir_poll", e.cells, e.thread, attributes=OWN_MEMORY_ONLY).ne(0)):
            e.leave(frame.RAISED)


@emits("arith.signal")
def _signal(e: Emitter, op: Op) -> None:
    if e.mode.watches_flags:
        arithmetic.signal(e.flags, e.values[op.operands[0]], op.attrs["flag"])


@emits("arith.excuse")
def _excuse(e: Emitter, op: Op) -> None:
    if e.mode.watches_flags:
        arithmetic.excuse(e.flags, *(e.values[value] for value in op.operands))
