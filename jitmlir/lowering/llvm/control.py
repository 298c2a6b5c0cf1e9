"""LLVM IR for branches, loops, threads and exits."""

from __future__ import annotations

from jitmlir.dialects.scf import carried
from jitmlir.ir import affine, frame
from jitmlir.ir.core import Op, Region, Value
from jitmlir.ir.llvm import Val, Variable
from jitmlir.ir.schedule import LoopSchedule
from jitmlir.lowering.llvm import arithmetic
from jitmlir.lowering.llvm.arithmetic import llvm_type
from jitmlir.lowering.llvm.emitter import EMITTERS, Emitter, Label, emits

#: After this much work, a loop asks whether it is time for a safepoint.
_CYCLES_BETWEEN_POLLS = 1 << 19

#: A counted loop with no more work than this in an iteration polls only between strips of them.
_TIGHT = 1 << 12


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


def _has_polls(op: Op) -> bool:
    return any(inner.name == "scf.poll" for inner in op.walk())


@emits("scf.for")
def _for(e: Emitter, op: Op) -> None:
    fn, latch, count = e.fn, _open(e, op), e.number(op.attrs["count"])
    _assign(e, latch, op.operands if op.name == "scf.for" else [])
    counter, (strip, body, stripped, end) = fn.variable(fn.index(0)), (fn.label() for _ in range(4))

    def begin(label: str) -> Val:
        fn.start(label)
        e.values[op.body.args[0]] = counter.get()
        _fetch(e, latch, op.body.args[1:])
        return e.values[op.body.args[0]]

    # With no call in it, the inner loop can keep memory in registers, and be vectorised.
    poll, *others = op.body.ops
    work = poll.attrs["work"] if poll.name == "scf.poll" else None
    is_tight = isinstance(work, int) and work <= _TIGHT and not any(map(_has_polls, others))
    fn.branch(count > 0, strip if is_tight else body, end)
    stop = count
    if is_tight:
        assert work is not None
        start = begin(strip)
        length = (count - start).intrinsic("smin", _CYCLES_BETWEEN_POLLS // work + 1)
        stop = start + length
        _poll(e, poll, length * work)
    position = begin(body)
    e.region(Region(ops=others) if is_tight else op.body)
    fn.start(latch.name)
    following = position.binary("add nuw nsw", 1)
    counter.set(following)
    # The loops that the passes made are already as they should be, and LLVM's unroller is slow.
    hints = '!{!"llvm.loop.unroll.disable"}, !{!"llvm.loop.isvectorized", i32 1}'
    unique = f'!{{!"{fn.name}.{body}"}}'
    suffix = (
        ""
        if LoopSchedule(op.attrs).of_user
        else f", !llvm.loop {fn.module.metadata(f'distinct !{{{{self}}, {hints}, {unique}}}')}"
    )
    fn.terminate(f"br {following < stop}, label %{body}, label %{stripped if is_tight else end}{suffix}")
    if is_tight:
        fn.start(stripped)
        fn.branch(stop < count, strip, end)
    fn.start(end)
    _fetch(e, latch, op.results)


def outlined(e: Emitter, op: Op, given: Val, thread: Val) -> tuple[Val, Emitter]:
    """An array of what the op captures, and an emitter for the function in which that array is `given`."""
    fn, body, captured = e.fn, given.fn, op.captures()
    strides = affine.symbols([stride for value in captured for stride in value.type.strides])
    captured = list(dict.fromkeys([*captured, *strides]))
    parts = [e.cells, *(part for value in captured for part in e.parts(value))]
    context = fn.stack(f"[{len(parts)} x i64]")
    received = []
    for position, part in enumerate(parts):
        if part.text.startswith("%"):
            context.offset(position, "i64").store(part)
            received.append(given.offset(position, "i64").load(part.type))
        else:
            received.append(Val(body, part.type, part.text))
    inner = Emitter(body, received[0], thread, e.layout, e.aliases, e.mode)
    inner.bind(captured, received[1:])
    return context, inner


@emits("scf.forall")
def _forall(e: Emitter, op: Op) -> None:
    """The body becomes a function of its own, and what it captures is passed in an array."""
    if not LoopSchedule(op.attrs).threaded:
        _for(e, op)
        return
    fn = e.fn
    body = fn.module.function(f"{fn.name}.{fn.label()}", "i64", ["ptr", "i64", "i64"])
    context, inner = outlined(e, op, body.args[0], body.args[2])
    inner.values[op.body.args[0]] = body.args[1]
    done = _open(inner, op)
    inner.region(op.body)
    body.start(done.name)
    inner.leave(0)
    body.ret(inner.finish())
    worthwhile = e.values[op.operands[0]].cast("zext", "i64") if op.operands else 1
    # The caller may be left waiting for a worker whose iteration never ends.
    keeps_polling = any(inner.attrs.get("reruns") for inner in op.walk())
    if keeps_polling:
        e.cell(frame.WHILE_WAITING).store(fn.address("jitmlir_poll_on_threads"))
    status = fn.call(
        "i64",
        "jitmlir_parallel",
        e.cells,
        fn.address(body.name),
        context,
        e.number(op.attrs["count"]),
        worthwhile,
    )
    if keeps_polling:
        e.cell(frame.WHILE_WAITING).store(fn.index(0))
        stopped = e.cell(frame.STOPPED).load("i64")
        status = stopped.eq(0).select(status, stopped)
    with fn.when(status.ne(0), unlikely=True):
        e.leave(status)


def _hand_over(e: Emitter, values: list[Value]) -> None:
    for position, part in enumerate(part for value in values for part in e.parts(value)):
        e.cell(e.layout.first_result + position).store(
            part.cast("zext", "i64") if part.type == "i1" else part
        )


@emits("func.exit")
def _exit(e: Emitter, op: Op) -> None:
    _hand_over(e, op.operands)
    e.leave(op.attrs["exit"])


emits("func.thread")(lambda e, op: e.thread)
emits("func.unreachable")(lambda e, op: e.fn.terminate("unreachable"))


@emits("func.exit_if")
def _exit_if(e: Emitter, op: Op) -> None:
    with e.fn.when(e.values[op.operands[0]], unlikely=True):
        _hand_over(e, op.operands[1:])
        e.leave(op.attrs["exit"])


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


def _poll(e: Emitter, op: Op, work: Val) -> None:
    fn, total, end = e.fn, e.work_since_poll, _open(e, op)
    total.set(total.get() + work)
    with fn.when(total.get() > _CYCLES_BETWEEN_POLLS, unlikely=True):
        total.set(0)
        for is_on_threads in op.operands:
            with fn.when(e.values[is_on_threads]):
                if op.attrs["reruns"]:
                    status = fn.call("i64", "jitmlir_poll_on_threads", e.cells, e.thread)
                    with fn.when(status.ne(0)):
                        e.leave(status)
                fn.jump(end.name)
        with fn.when(fn.call("i64", "jitmlir_poll", e.cells).ne(0), unlikely=True):
            e.region(op.body)
    fn.start(end.name)


emits("scf.poll")(lambda e, op: _poll(e, op, e.number(op.attrs["work"])))


@emits("func.safepoint")
def _safepoint(e: Emitter, op: Op) -> Val:
    _hand_over(e, op.operands)
    e.flush_flags()
    status = e.fn.call("i64", "jitmlir_safepoint", e.cells, op.attrs["site"])
    if not op.attrs.get("catches"):
        with e.fn.when(status.eq(frame.RAISED)):
            e.leave(status)
    return status.ne(0)


@emits("arith.signal")
def _signal(e: Emitter, op: Op) -> None:
    if e.mode.watches_flags:
        arithmetic.signal(e.flags, e.values[op.operands[0]], op.attrs["flag"])


@emits("arith.discard_flag")
def _discard_flag(e: Emitter, op: Op) -> None:
    if e.mode.watches_flags:
        arithmetic.discard_flag(e.flags, *(e.values[value] for value in op.operands))
