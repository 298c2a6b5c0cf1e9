"""LLVM IR for lists, heaps, queues and sets of unboxed numbers. Each helper is made for its columns.

The bytearray holds words. The first two are where the rows end and where they start, and the rows follow.
A set has its number of rows and of slots there. Each slot is a row, led by its place in the order of
insertion, or by 0 if it is free.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence

from jitmlir.ir import frame
from jitmlir.ir.core import Op
from jitmlir.ir.llvm import Function, Module, Val
from jitmlir.lowering.llvm.emitter import Emitter, emits

_END, _START, _HEADER = range(3)
_COUNT, _SLOTS = _END, _START
_FIRST_SLOTS = 16
_GOLDEN_RATIO = (math.isqrt(5 << 128) - (1 << 64)) // 2 | 1

_TYPES = {"i": "i64", "f": "double"}


class _Rows:
    """One of them, inside a helper."""

    def __init__(self, fn: Function, columns: str) -> None:
        self.fn, self.columns, self.types = fn, columns, [_TYPES[letter] for letter in columns]

    def word(self, position: Val | int) -> Val:
        return self.fn.args[0].offset(frame.BYTEARRAY_DATA).load("ptr").offset(position, "i64")

    def header(self, position: int) -> Val:
        return self.word(position).load("i64")

    def at(self, first: Val, position: Val) -> Val:
        return first.offset(position * len(self.types), "i64")

    def first(self) -> Val:
        return self.at(self.word(_HEADER), self.header(_START))

    def length(self) -> Val:
        return self.header(_END) - self.header(_START)

    def load(self, row: Val) -> list[Val]:
        return [row.offset(n, "i64").load(type_) for n, type_ in enumerate(self.types)]

    def store(self, row: Val, values: Sequence[Val]) -> None:
        for n, value in enumerate(values):
            row.offset(n, "i64").store(value)

    def resize(self, words: Val) -> None:
        with self.fn.when(self.fn.call("i32", "PyByteArray_Resize", self.fn.args[0], words * 8).ne(0)):
            self.fn.ret(-1)

    def call(self, does: str, *operands: Val) -> Val:
        name = _helper(self.fn.module, does, self.columns, [one.type for one in operands])
        return self.fn.call("i64", name, self.fn.args[0], *operands)

    def return_if_failed(self, status: Val) -> None:
        with self.fn.when(status < 0, unlikely=True):
            self.fn.ret(-1)


def _is_less(left: Sequence[Val], right: Sequence[Val]) -> Val:
    """By the first column that differs, with a branch, since ties there are rare."""
    fn = left[0].fn
    answer = fn.variable(left[0] < right[0])
    if len(left) > 1:
        with fn.when(left[0].eq(right[0]), unlikely=True):
            answer.set(_is_less(left[1:], right[1:]))
    return answer.get()


def _make_room(r: _Rows) -> None:
    """Move the rows to the front, and double the size if they fill half of it."""
    size, first = r.length() * len(r.types), r.first()
    r.fn.call("void", "llvm.memmove.p0.p0.i64", r.word(_HEADER), first, size * 8, r.fn.constant("i1", 0))
    r.word(_END).store(r.length())
    r.word(_START).store(r.fn.index(0))
    r.resize((size + len(r.types)) * 2 + 64)


def _append(r: _Rows, *row: Val) -> None:
    needed = ((r.header(_END) + 1) * len(row) + _HEADER) * 8
    with r.fn.when(needed > r.fn.args[0].offset(frame.OBJECT_SIZE).load("i64"), unlikely=True):
        r.return_if_failed(r.call("make_room"))
    end = r.header(_END)
    r.store(r.at(r.word(_HEADER), end), row)
    r.word(_END).store(end + 1)


def _sift_towards_root(r: _Rows, first: Val, start: Val, row: Sequence[Val]) -> None:
    position = r.fn.variable(start)
    with r.fn.forever() as done:
        r.fn.jump_if(position.get().eq(0), done)
        parent = r.load(r.at(first, above := (position.get() - 1) >> 1))
        r.fn.jump_if(~_is_less(row, parent), done)
        r.store(r.at(first, position.get()), parent)
        position.set(above)
    r.store(r.at(first, position.get()), row)


def _push(r: _Rows, *row: Val) -> None:
    r.return_if_failed(r.call("append", *row))
    _sift_towards_root(r, r.first(), r.length() - 1, row)


def _drop_least(r: _Rows) -> None:
    """In the steps of `heapq`, which decide the order of ties: down to a leaf, and then back up."""
    fn, first, length = r.fn, r.first(), r.length() - 1
    r.word(_END).store(r.header(_END) - 1)
    last, position = r.load(r.at(first, length)), fn.variable(fn.index(0))
    with fn.forever() as done:
        fn.jump_if((left := position.get() * 2 + 1) >= length, done)
        right = (left + 1).intrinsic("smin", length - 1)
        child = _is_less(r.load(r.at(first, left)), r.load(r.at(first, right))).select(left, right)
        r.store(r.at(first, position.get()), r.load(r.at(first, child)))
        position.set(child)
    _sift_towards_root(r, first, position.get(), last)


def _slot_for(r: _Rows, row: Sequence[Val]) -> Val:
    """The one that holds the row, or else the free one where it belongs."""
    fn, first, mask = r.fn, r.word(_HEADER), r.header(_SLOTS) - 1
    mixed = functools.reduce(lambda so_far, key: (so_far + key) * _GOLDEN_RATIO, row, fn.index(0))
    position = fn.variable(((mixed ^ mixed.binary("lshr", 32)) * _GOLDEN_RATIO).binary("lshr", 32))
    with fn.forever() as done:
        slot = first.offset((position.get() & mask) * (len(row) + 1), "i64")
        matches = (ours.eq(theirs) for ours, theirs in zip(row, r.load(slot.offset(8)), strict=True))
        fn.jump_if(slot.load("i64").eq(0) | functools.reduce(operator.and_, matches), done)
        position.set(position.get() + 1)
    return slot


def _rehash(r: _Rows) -> None:
    """The old slots wait beyond the new ones."""
    fn, old, width, never = r.fn, r.header(_SLOTS), len(r.types) + 1, r.fn.constant("i1", 0)
    new = (old * 4).intrinsic("smax", _FIRST_SLOTS)
    r.resize((new + old) * width + _HEADER)
    waiting = r.word(new * width + _HEADER)
    fn.call("void", "llvm.memmove.p0.p0.i64", waiting, r.word(_HEADER), old * (width * 8), never)
    fn.call("void", "llvm.memset.p0.i64", r.word(_HEADER), fn.constant("i8", 0), new * (width * 8), never)
    r.word(_SLOTS).store(new)
    with fn.count(old) as position:
        slot = waiting.offset(position * width, "i64")
        with fn.when((number := slot.load("i64")).ne(0)):
            r.store(_slot_for(r, row := r.load(slot.offset(8))), [number, *row])


def _add(r: _Rows, *row: Val) -> None:
    with r.fn.when(r.header(_COUNT) * 3 >= r.header(_SLOTS) * 2, unlikely=True):
        r.return_if_failed(r.call("rehash"))
    slot = _slot_for(r, row)
    with r.fn.when(slot.load("i64").eq(0)):
        r.word(_COUNT).store(number := r.header(_COUNT) + 1)
        r.store(slot, [number, *row])


def _has(r: _Rows, *row: Val) -> None:
    with r.fn.when(r.header(_COUNT).ne(0)):
        r.fn.ret(_slot_for(r, row).load("i64"))


_HELPERS: dict[str, Callable[..., None]] = {
    "length": lambda r: r.fn.ret(r.length() if r.columns else r.header(_COUNT)),
    "address": lambda r, position: r.fn.ret(r.at(r.first(), position).cast("ptrtoint", "i64")),
    "set": lambda r, position, *row: r.store(r.at(r.first(), position), row),
    "drop": lambda r: r.word(_END).store(r.header(_END) - 1),
    "drop_first": lambda r: r.word(_START).store(r.header(_START) + 1),
    **{one.__name__[1:]: one for one in (_make_room, _append, _push, _drop_least, _rehash, _add, _has)},
}


def _helper(module: Module, does: str, columns: str, parameters: list[str]) -> str:
    """A function that gives a number, which is negative if there was no memory."""
    name = f"rows.{does}.{columns}"
    if name not in module:
        is_rare = does in ("make_room", "rehash")
        fn = module.function(name, "i64", ["ptr", *parameters], attributes="noinline" * is_rare)
        _HELPERS[does](_Rows(fn, columns), *fn.args[1:])
        fn.ret(0)
    return name


@emits("py.rows")
def _rows(e: Emitter, op: Op) -> Val | None:
    fn, does, columns, operands = (
        e.fn,
        op.attrs["does"],
        op.attrs["columns"],
        [e.values[x] for x in op.operands],
    )
    name = _helper(fn.module, "address" if does == "get" else does, columns, [x.type for x in operands[1:]])
    answer = fn.call("i64", name, *operands)
    if does == "get":
        e.bind(op.results, _Rows(fn, columns).load(answer.cast("inttoptr", "ptr")))
        return None
    if does in ("append", "push", "add"):
        with fn.when(answer < 0, unlikely=True):
            e.leave(frame.RAISED)
    return answer
