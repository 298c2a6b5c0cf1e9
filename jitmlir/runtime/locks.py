"""The GIL, and the locks of random generators. Each is taken at a draw, and kept until Python runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from jitmlir.ir import frame
from jitmlir.ir.llvm import Module, Val
from jitmlir.runtime import system

#: The locks that compiled code holds, on any thread.
HELD: set[Any] = set()


def _free_after_a_fork() -> None:
    """The threads that held them are gone."""
    while HELD:
        HELD.pop()._at_fork_reinit()


system.at_fork(lambda: None, lambda: None, _free_after_a_fork)


def _held(cells: Val, position: Val | int) -> Val:
    return cells.offset(frame.LOCKS, "i64").offset(position, "i64")


def _call_method(name: str, lock: Val, *arguments: Val) -> Val:
    """The result is only good for its identity."""
    fn = lock.fn
    given = fn.words([lock, *arguments]), 1 + len(arguments), fn.constant("ptr", 0)
    result = fn.call("ptr", "PyObject_VectorcallMethod", fn.address(f"name_{name}"), *given)
    fn.call("void", "Py_DecRef", result)
    return result


def release_all(cells: Val) -> None:
    """With the GIL."""
    with cells.fn.when(_held(cells, 0).load("ptr").ne(0), unlikely=True):
        cells.fn.call("void", "jitmlir_unlock", cells)


def generate_unlock(module: Module) -> None:
    fn = module.function("jitmlir_unlock", "void", ["ptr"], exported=True, attributes="noinline")
    error = [fn.stack("ptr") for _ in range(3)]
    fn.call("void", "PyErr_Fetch", *error)
    with fn.count(frame.MOST_LOCKS) as position:
        lock = _held(fn.args[0], position).load("ptr")
        with fn.when(lock.ne(0)):
            _held(fn.args[0], position).store(fn.index(0))
            fn.call("i32", "PySet_Discard", fn.address("held_locks"), lock)
            _call_method("release", lock)
            fn.call("void", "Py_DecRef", lock)
    fn.call("void", "PyErr_Restore", *(part.load("ptr") for part in error))
    fn.ret()


@contextmanager
def holding_the_gil(cells: Val) -> Iterator[None]:
    fn = cells.fn
    state = cells.offset(frame.THREAD_STATE, "i64").load("ptr")
    with fn.when(state.ne(0)):
        fn.call("void", "PyEval_RestoreThread", state)
    yield
    with fn.when(state.ne(0)):
        fn.call("ptr", "PyEval_SaveThread")


@contextmanager
def letting_python_run(cells: Val) -> Iterator[None]:
    with holding_the_gil(cells):
        release_all(cells)
        yield


def generate_lock(module: Module) -> None:
    """Gives whether a signal handler raised while it waited. It holds no other then, so cannot deadlock."""
    fn = module.function("jitmlir_lock", "i64", ["ptr", "ptr"], exported=True)
    cells, lock = fn.args

    def put_first_if(wanted: Val) -> None:
        with fn.count(frame.MOST_LOCKS) as position, fn.when(_held(cells, position).load("ptr").eq(wanted)):
            _held(cells, position).store(_held(cells, 0).load("ptr"))
            _held(cells, 0).store(lock)
            fn.ret(0)

    put_first_if(lock)
    with holding_the_gil(cells):
        with fn.when(_held(cells, frame.MOST_LOCKS - 1).load("ptr").ne(0)):
            release_all(cells)
        false = fn.address("python_false")
        answer = fn.variable(_call_method("acquire", lock, false))
        with fn.when(answer.get().eq(false)):
            release_all(cells)
            answer.set(_call_method("acquire", lock))
        with fn.when(answer.get().ne(0)):
            fn.call("void", "Py_IncRef", lock)
            fn.call("i32", "PySet_Add", fn.address("held_locks"), lock)
    with fn.when(answer.get().ne(0)):
        put_first_if(fn.constant("ptr", 0))
    fn.ret(1)

    fn = module.function("jitmlir_unlock_with_the_gil", "void", ["ptr"], exported=True)
    with letting_python_run(fn.args[0]):
        pass
    fn.ret()
