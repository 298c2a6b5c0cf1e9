"""LLVM IR for the `random` dialect."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from jitmlir.dialects.random import relies_on_the_gil
from jitmlir.ir import frame
from jitmlir.ir.core import Op, Value
from jitmlir.ir.llvm import Val
from jitmlir.ir.memory import GENERATORS
from jitmlir.lowering.llvm.arithmetic import element_type
from jitmlir.lowering.llvm.emitter import Emitter, emits
from jitmlir.lowering.random import binomial, jumping, legacy  # noqa: F401 - importing a module declares its laws
from jitmlir.lowering.random.engines import Pcg, Stream, halves, open_stream
from jitmlir.lowering.random.laws import LAWS
from jitmlir.support.builds import IS_FREE_THREADED


@contextmanager
def _in_turn(e: Emitter, op: Op) -> Iterator[None]:
    """Without a GIL, threads take turns at the standard library's generator by the object's own lock."""
    if not (IS_FREE_THREADED and relies_on_the_gil(op)):
        yield
        return
    section = e.fn.stack("[2 x i64]")
    e.fn.call("void", "PyCriticalSection_Begin", section, e.values[op.operands[0]])
    yield
    e.fn.call("void", "PyCriticalSection_End", section)


def _locked(e: Emitter, op: Op) -> Val:
    """The address of the bit generator. Its lock is kept until Python next runs."""
    fn, generator = e.fn, e.values[op.operands[0]]
    if "lock_at" in op.attrs:
        lock = generator.offset(op.attrs["lock_at"]).load("ptr", e.aliases.suffix(GENERATORS))
        with fn.when(lock.ne(e.cell(frame.LOCKS).load("ptr")), unlikely=True):
            has_raised = fn.call("i64", "jitmlir_lock", e.cells, lock).ne(0)
            with fn.when(has_raised):
                e.leave(frame.RAISED)
    return generator.offset(op.attrs["at"])


def _is_quiet(law: str) -> bool:
    return law in LAWS and LAWS[law].is_quiet


def _one(stream: Stream, law: str, type_: str, parameters: Sequence[Val]) -> Val:
    if law in LAWS:
        return LAWS[law].draw(stream, *parameters).cast("trunc", type_)
    return stream.library(law, type_, *parameters)


@emits("random.draw")
def _draw(e: Emitter, op: Op) -> Val:
    bitgen, law, type_ = _locked(e, op), op.attrs["law"], element_type(op.result.dtype)
    if not _is_quiet(law):
        out = e.fn.stack("i64")
        _call_filler(e, op, bitgen, out, op.result, e.fn.index(1), op.operands[1:])
        return out.load("i8").ne(0) if type_ == "i1" else out.load(type_)
    with _in_turn(e, op):
        stream = open_stream(op.attrs["engine"], bitgen, e.aliases.suffix(GENERATORS))
        result = _one(stream, law, type_, [e.values[value] for value in op.operands[1:]])
        stream.flush()
    return result


@emits("random.fill")
def _fill(e: Emitter, op: Op) -> None:
    _, out, *parameters = op.operands
    _call_filler(e, op, _locked(e, op), e.values[out], out, e.number(op.attrs["count"]), parameters)


def _call_filler(
    e: Emitter, op: Op, bitgen: Val, out: Val, like: Value, count: Val, parameters: Sequence[Value]
) -> None:
    """The loop is a function of its own. NumPy reports no flag that a draw raises, so it drops them."""
    engine, law, type_ = op.attrs["engine"], op.attrs["law"], element_type(like.dtype)
    arguments = [e.cells, bitgen, out, count, *(e.values[value] for value in parameters)]
    name = ".".join(["random", engine, law, type_, *(argument.type for argument in arguments[4:])])
    if name not in e.fn.module:
        fn = e.fn.module.function(name, "void", [one.type for one in arguments], attributes="noinline")
        drops_flags = e.mode.watches_flags and not _is_quiet(law)
        if drops_flags:
            ours = fn.call("i32", "PyUFunc_getfperr").cast("zext", "i64")
            with fn.when(ours.ne(0), unlikely=True):
                fn.value("i64", f"atomicrmw or {fn.args[0].offset(frame.FLAGS, 'i64')}, {ours} monotonic")
        stream = open_stream(engine, fn.args[1], ", align 4")
        _fill_loop(stream, law, type_, [element_type(value.dtype) for value in parameters])
        stream.flush()
        if drops_flags:
            fn.call("i32", "PyUFunc_getfperr")
        fn.ret()
    e.fn.call("void", name, *arguments)


def _fill_loop(stream: Stream, law: str, type_: str, parameter_types: Sequence[str]) -> None:
    fn = stream.fn
    out, count, *given = fn.args[2:]

    def parameters(n: Val) -> list[Val]:
        pairs = zip(given, parameter_types, strict=True)
        return [one.offset(n, own).load(own) if one.type == "ptr" else one for one, own in pairs]

    if "_fill" in law:  # NumPy has the whole loop, in which narrow numbers share a word
        bounds = [one.cast("trunc", type_).cast("zext", "i32") for one in given[:2]]
        stream.library(law, "void", *bounds, count, *given[2:], out)
        return
    if law == "standard_uniform":
        stream.fill_with_doubles(out, count)
        return
    if law in ("legacy_standard_normal", "legacy_normal"):
        legacy.fill_with_normals(stream, out, count)
        if given:
            with fn.count(count) as n:
                place, (mean, deviation) = out.offset(n, type_), parameters(n)
                place.store(mean + deviation * place.load(type_))
        return
    with fn.count(count) as n:
        out.offset(n, type_).store(_one(stream, law, type_, parameters(n)))


@emits("random.skip")
def _skip(e: Emitter, op: Op) -> None:
    engine = op.attrs["engine"]
    stream = Pcg(_locked(e, op), e.aliases.suffix(GENERATORS), engine)
    now, first = stream.state.get(), stream.upcoming()
    stream.state.set(jumping.jump(engine, now, stream.after(now) - now, e.number(op.attrs["count"]))[0])
    stream.flush()
    e.bind(op.results, [*halves(first), *halves(stream.after(first) - first)])


@emits("random.unlock")
def _unlock(e: Emitter, op: Op) -> None:
    with e.fn.when(e.cell(frame.LOCKS).load("ptr").ne(0)):
        e.fn.call("void", "jitmlir_unlock_with_the_gil", e.cells)


@emits("random.uniform")
def _uniform(e: Emitter, op: Op) -> Val:
    positions, *words = (e.values[value] for value in op.operands)
    return jumping.uniform(
        op.attrs["engine"], positions, *(x.extract(0) if x.lanes > 1 else x for x in words)
    )
